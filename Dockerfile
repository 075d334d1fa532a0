# The gateway. Mount a Caddyfile and the App's key under /etc/gitgrant, and a volume at /data.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
RUN make bin/caddy bin/gitgrantctl

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git tini && rm -rf /var/lib/apt/lists/* \
	&& useradd --system --uid 900 --home-dir /data gitgrant && install -d -o gitgrant -m 700 /data /run/gitgrant
COPY --from=build /src/bin/caddy /src/bin/gitgrantctl /usr/local/bin/
USER 900
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data
VOLUME /data
EXPOSE 80 443
# tini collects the children of a git that was killed.
ENTRYPOINT ["tini", "--"]
CMD ["caddy", "run", "--config", "/etc/gitgrant/Caddyfile"]
