MODULE := github.com/gitgrant/gitgrant
CADDY  := v2.11.9
CADDY_MODULE := github.com/caddyserver/caddy/v2
VERSION ?= $(shell (echo "0.1.$$(git rev-list --count HEAD)+g$$(git rev-parse --short HEAD)") 2>/dev/null | sed 's/\.+g$$/.0/')
LDFLAGS := -s -w -X $(MODULE)/internal/support/version.Build=$(VERSION)
BIN ?= bin
# Further Caddy modules, each as PACKAGE or PACKAGE@VERSION.
WITH ?=
EXE := $(shell go env GOEXE)

export CGO_ENABLED ?= 0

sources  = $(BIN)/.version go.mod go.sum xcaddy.mk $(shell find $(1) -type f ! -name '*_test.go' ! -path '*/testdata/*')
go_build = go build -trimpath $(BUILDFLAGS) -ldflags '$(LDFLAGS)' -o $@

.PHONY: build clients demo docs lint test fuzz soak bench dist clean always
build: $(BIN)/caddy clients $(BIN)/gitgrant-demo
clients: $(BIN)/git-remote-gitgrant$(EXE) $(BIN)/gitgrant$(EXE) $(BIN)/gitgrantctl$(EXE)

$(BIN)/.version: always
	@mkdir -p $(BIN) && echo '$(VERSION) $(BUILDFLAGS) $(WITH)' | cmp -s - $@ || echo '$(VERSION) $(BUILDFLAGS) $(WITH)' >$@

# This module is not published, and xcaddy would stop at the proxy's refusal. So it gets the module
# cache as its only proxy, which a scratch module that resolves the same imports has filled.
$(BIN)/caddy: $(call sources,caddymodules endpoint grantissuer internal clients/simcli)
	@echo "Building Caddy with gitgrant. The first build takes a few minutes."
	@go mod download
	@rm -rf $(BIN)/resolve && mkdir $(BIN)/resolve && cp go.sum $(BIN)/resolve && cd $(BIN)/resolve && { \
	echo 'package main; import (_ "$(CADDY_MODULE)/modules/standard"; _ "$(MODULE)/caddymodules")' >main.go && \
	go mod init caddy && go get $(CADDY_MODULE)@$(CADDY) $(WITH) && \
	for module in $(WITH); do echo "import _ \"$${module%@*}\"" >>main.go; done && \
	go mod edit -replace '$(MODULE)=$(CURDIR)' && go list -mod=mod -deps; } >log 2>&1 || { cat log; exit 1; }
	@GOOS= GOARCH= go build -trimpath -o $(BIN)/resolve/xcaddy github.com/caddyserver/xcaddy/cmd/xcaddy
	@GOPROXY="file://$$(go env GOMODCACHE)/cache/download" GOSUMDB=off \
	XCADDY_GO_BUILD_FLAGS="-trimpath $(BUILDFLAGS) -tags nobadger,nomysql,nopgx -ldflags '$(LDFLAGS)'" \
	$(BIN)/resolve/xcaddy build $(CADDY) --output $@ --with $(MODULE)/caddymodules --replace $(MODULE)=. $(WITH:%=--with %) \
	>$(BIN)/xcaddy.log 2>&1 || { cat $(BIN)/xcaddy.log; exit 1; }
	@rm -r $(BIN)/xcaddy.log $(BIN)/resolve

$(BIN)/git-remote-gitgrant$(EXE): $(call sources,helper internal)
	$(go_build) ./helper

$(BIN)/gitgrant$(EXE) $(BIN)/gitgrantctl$(EXE): $(BIN)/%$(EXE): $(call sources,clients internal)
	$(go_build) ./clients/$*

$(BIN)/gitgrant-demo: $(call sources,tests/demo tests/stack tests/standin clients internal)
	$(go_build) ./tests/demo

demo: build
	@$(BIN)/gitgrant-demo tour

# Writes docs/commands again from the programs' own help.
docs:
	go test -trimpath ./clients/gitgrant ./clients/gitgrantctl ./caddymodules -run TestCommandReference -update

# The second run holds only new and changed lines to the style. It needs the repository's history.
LINTED ?= ./...
lint:
	golangci-lint run --allow-serial-runners --timeout 30m $(LINTED)
	@git cat-file -e $$(sed -n 's/.*new-from-rev: //p' .golangci.style.yml) || { echo 'Run git fetch --unshallow.'; exit 1; }
	golangci-lint run --allow-serial-runners --timeout 30m --config .golangci.style.yml $(LINTED)

# The summary names each skipped test and its reason.
test: build
	go tool gotestsum --format pkgname -- -trimpath $(BUILDFLAGS) -count=1 -parallel 4 -timeout 60m $(TESTFLAGS) ./...

FUZZTIME ?= 20s
fuzz:
	@for file in $$(git grep -l '^func Fuzz'); do for name in $$(grep -o '^func Fuzz[A-Za-z]*' $$file | cut -c6-); do \
	echo $$name && go test -trimpath -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) ./$$(dirname $$file) || exit 1; done; done

# make test runs a short form. For example: make soak SOAKFLAGS="-soak.seed 7"
soak: build
	go test -trimpath $(BUILDFLAGS) -count=1 -timeout 60m -v ./tests/soak -soak.agents 200 -soak.rounds 5 $(SOAKFLAGS)

# For example: make bench BENCHFLAGS="-repo ~/src/caddy -only clone"
bench: build
	go run -trimpath ./tests/bench $(BENCHFLAGS)

DIST ?= dist
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
dist:
	@packaging/dist.sh '$(VERSION)' '$(DIST)' $(TARGETS)

clean:
	rm -rf bin dist
