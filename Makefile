# The developer's chores. Running and testing Postern needs only Go: see the README.
TOOLS ?= $(CURDIR)/bin/tools
export PATH := $(TOOLS):$(PATH)

.PHONY: build test generate lint tools

build:
	go build -o bin/postern ./cmd/postern

test:
	go test ./...

tools:
	cd tools && GOWORK=off GOBIN=$(TOOLS) go install tool

generate: tools
	rm -rf gen/postern gen/jsonschema/*.json
	buf generate

lint: tools
	buf lint
	golangci-lint run ./...
