name: gitgrant-gateway
arch: ${ARCH}
version: ${VERSION}
description: Caddy with the gitgrant modules
maintainer: The gitgrant authors
license: Apache-2.0
overrides:
  deb:
    depends: ["git (>= 1:2.33)", passwd, ca-certificates]
  rpm:
    depends: ["git-core >= 2.33", shadow-utils, ca-certificates]
contents:
  - {src: "${GATEWAY}/caddy", dst: /usr/bin/gitgrant-caddy, expand: true}
  - {src: "${MANPAGES}/gateway/*", dst: /usr/share/man/man1/, expand: true}
  - {src: Caddyfile.example, dst: /usr/share/gitgrant/Caddyfile.example}
  - {src: packaging/linux/gitgrant-gateway.service, dst: /usr/lib/systemd/system/gitgrant-gateway.service}
  - {src: LICENSE, dst: /usr/share/doc/gitgrant-gateway/copyright}
scripts:
  postinstall: packaging/linux/gitgrant-gateway.postinstall
  preremove: packaging/linux/gitgrant-gateway.preremove
