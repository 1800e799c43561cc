FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS source
WORKDIR /src
ENV CGO_ENABLED=0 GOWORK=off GOTOOLCHAIN=auto
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN mkdir -p /out/data

FROM source AS build-todo
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /out/todo ./examples/todo/cmd/todo

FROM source AS build
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w -X main.release=$VERSION" -o /out/postern ./cmd/postern

# The example application, for docker-compose.yml.
FROM scratch AS todo
COPY --from=build-todo /out/todo /usr/local/bin/todo
COPY --from=build-todo --chown=65532:65532 /out/data /data
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["/usr/local/bin/todo"]

FROM scratch AS postern
LABEL org.opencontainers.image.title="Postern" \
      org.opencontainers.image.source="https://github.com/postern/postern" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/postern /usr/local/bin/postern
COPY --from=build --chown=65532:65532 /out/data /data
COPY LICENSE /LICENSE
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
WORKDIR /data
# There is no /tmp, and SQLite needs somewhere to sort what does not fit in memory.
ENV PATH=/usr/local/bin POSTERN_HOST=0.0.0.0 POSTERN_DATA_DIR=/data SQLITE_TMPDIR=/data
EXPOSE 5219
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["/usr/local/bin/postern", "health"]
ENTRYPOINT ["/usr/local/bin/postern"]
CMD ["serve"]
