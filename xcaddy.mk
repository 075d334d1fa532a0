MODULE  := github.com/gitgrant/gitgrant
CADDY   := v2.11.9
CADDY_MODULE := github.com/caddyserver/caddy/v2
VERSION ?= $(shell git describe --tags --always 2>/dev/null || echo dev)
LDFLAGS := -s -w -X $(MODULE)/internal/version.Build=$(VERSION)

export CGO_ENABLED := 0

sources  = go.mod go.sum xcaddy.mk $(shell find $(1) -type f ! -name '*_test.go' ! -path '*/testdata/*')
go_build = go build -trimpath -ldflags '$(LDFLAGS)' -o $@

.PHONY: build demo test bench clean
build: bin/caddy bin/git-remote-gitgrant bin/gitgrant bin/gitgrantctl bin/gitgrant-demo

# This module is not published, and xcaddy would stop at the proxy's refusal. So it gets the module
# cache as its only proxy, which a scratch module that resolves the same imports has filled.
bin/caddy: $(call sources,caddymodules endpoint grantissuer internal)
	@echo "Building Caddy with gitgrant. The first build takes a few minutes."
	@go mod download
	@rm -rf bin/resolve && mkdir -p bin/resolve && cp go.sum bin/resolve && cd bin/resolve && { \
	echo 'package main; import (_ "$(CADDY_MODULE)/modules/standard"; _ "$(MODULE)/caddymodules")' >main.go && \
	go mod init caddy && go get $(CADDY_MODULE)@$(CADDY) && \
	go mod edit -replace $(MODULE)=../.. && go list -mod=mod -deps; } >log 2>&1 || { cat log; exit 1; }
	@GOPROXY="file://$$(go env GOMODCACHE)/cache/download" GOSUMDB=off \
	XCADDY_GO_BUILD_FLAGS="-trimpath -tags nobadger,nomysql,nopgx -ldflags '$(LDFLAGS)'" \
	go tool xcaddy build $(CADDY) --output $@ --with $(MODULE)/caddymodules --replace $(MODULE)=. \
	>bin/xcaddy.log 2>&1 || { cat bin/xcaddy.log; exit 1; }
	@rm -r bin/xcaddy.log bin/resolve

bin/git-remote-gitgrant: $(call sources,helper internal)
	$(go_build) ./helper

bin/gitgrant bin/gitgrantctl: bin/%: $(call sources,clients internal)
	$(go_build) ./clients/$*

bin/gitgrant-demo: $(call sources,tests/demo tests/stack tests/standin clients internal)
	$(go_build) ./tests/demo

demo: build
	@bin/gitgrant-demo tour

# The summary names each skipped test and its reason.
test: build
	go tool gotestsum --format pkgname -- -trimpath -count=1 -timeout 30m $(TESTFLAGS) ./...

# For example: make bench BENCHFLAGS="-repo ~/src/caddy -only clone"
bench: build
	go run -trimpath ./tests/bench $(BENCHFLAGS)

clean:
	rm -rf bin
