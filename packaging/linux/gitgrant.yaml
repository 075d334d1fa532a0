name: gitgrant
arch: ${ARCH}
version: ${VERSION}
description: Lets coding agents run plain git through a gitgrant gateway
maintainer: The gitgrant authors
license: Apache-2.0
overrides:
  deb:
    depends: ["git (>= 1:2.33)", passwd]
  rpm:
    depends: ["git-core >= 2.33", shadow-utils]
contents:
  - {src: "${FILES}/git*", dst: /usr/bin/, expand: true}
  - {src: "${MANPAGES}/clients/*", dst: /usr/share/man/man1/, expand: true}
  - {src: packaging/linux/gitgrant.service, dst: /usr/lib/systemd/system/gitgrant.service}
  - {src: LICENSE, dst: /usr/share/doc/gitgrant/copyright}
scripts:
  postinstall: packaging/linux/gitgrant.postinstall
  preremove: packaging/linux/gitgrant.preremove
