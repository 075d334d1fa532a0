#!/usr/bin/env bash
# Builds the archives and packages. Run it as `make dist`. Usage: dist.sh VERSION FOLDER OS/ARCH...
set -euo pipefail
export VERSION=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [[ $* == *windows* ]] && ! hash wixl msibuild zip; then
	echo "Install Debian's wixl, msitools and zip, or leave Windows out of TARGETS." >&2
	exit 1
fi

linux_packages() {
	[[ -x $work/nfpm ]] || GOBIN=$work go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
	for package in gitgrant gitgrant-gateway; do
		for format in deb rpm; do
			"$work/nfpm" package --config "packaging/linux/$package.yaml" --packager $format --target "$out/${package}_${VERSION}_$ARCH.$format"
		done
	done
}

windows_installer() {
	local msi=$out/gitgrant_${VERSION}_$ARCH.msi
	wixl --arch x64 -D "Version=${VERSION%%[+-]*}" -D "Files=$(realpath --relative-to=packaging/windows "$FILES")" -o "$msi" packaging/windows/gitgrant.wxs
	# wixl has no element for PATH, so the table is added afterwards.
	while IFS= read -r statement; do msibuild "$msi" -q "$statement"; done <packaging/windows/path.sql
}

# The programs' tests hold their command trees, so no program has to link the generator.
manpages() {
	[[ ! -d $MANPAGES ]] || return 0
	go test -trimpath ./clients/gitgrant ./clients/gitgrantctl -run TestCommandReference -manpages "$MANPAGES/clients"
	go test -trimpath ./caddymodules -run TestCommandReference -manpages "$MANPAGES/gateway"
	gzip -9nr "$MANPAGES"
}
export MANPAGES=$work/man

for target; do
	system=${target%/*}
	export ARCH=${target#*/}
	name=gitgrant_${VERSION}_${system}_$ARCH
	export FILES=$work/$name GATEWAY=$work/gateway-$ARCH
	GOOS=$system GOARCH=$ARCH make --no-print-directory BIN="$FILES" BUILDFLAGS= CGO_ENABLED=0 clients
	rm "$FILES/.version"
	cp LICENSE "$FILES"
	if [[ $system != windows ]]; then
		manpages
		cp -r "$MANPAGES/clients" "$FILES/man1"
	fi
	case $system in
	linux)
		GOOS=linux GOARCH=$ARCH make --no-print-directory BIN="$GATEWAY" BUILDFLAGS= CGO_ENABLED=0 "$GATEWAY/caddy"
		linux_packages
		;;
	darwin) cp packaging/macos/* "$FILES" ;;
	windows) [[ $ARCH != amd64 ]] || windows_installer ;;
	esac
	if [[ $system == windows ]]; then
		rm -f "$out/$name.zip" && (cd "$work" && zip -qr "$out/$name.zip" "$name")
	else
		tar -czf "$out/$name.tar.gz" --owner=0 --group=0 -C "$work" "$name"
	fi
done
cd "$out" && sha256sum gitgrant*_"$VERSION"_* >SHA256SUMS
