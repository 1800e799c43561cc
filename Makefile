# The developer's chores. Running and testing Postern needs only Go: see the README.
TOOLS ?= $(CURDIR)/bin/tools
export PATH := $(TOOLS):$(PATH)

# Built if they are not on PATH. CI takes the same versions from conda-forge, which saves it minutes.
BUF = 1.66.0
GOLANGCI_LINT = 2.12.2

# The released commit. e2e/released reads this line: see docs/compatibility.md.
RELEASE = e6563d07aff1fd4031ea71b728c9f903c8ae5d5d

.PHONY: help admin agent-cost browsers build build-race test test-race compat dist e2e faults fuzz hosts neighbours soak test-js typescript generate format lint lint-admin lint-go lint-proto lint-js lint-typescript tools

help: ## List the chores
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/postern
	go build -o bin/postern ./cmd/postern

dist: ## Build the archives, their bills of materials, the npm package and the chart into dist/; needs npm and helm; TARGETS=linux/arm64 picks one
	rm -rf dist
	cd tools && GOWORK=off go run ./dist $(if $(TARGETS),-targets '$(TARGETS)')

test: ## Run the Go tests of the product's own packages
	go test -count=1 ./...

e2e: ## Drive the binary from outside: in a browser, as a cluster, under faults and overload
	go test -count=1 -timeout 18m ./e2e/...

# SQLite's C, translated to Go, is left out, since watching it is slow. Its driver must stay in: it would hide sync.Map's ordering from the detector.
RACE = -race -gcflags=modernc.org/sqlite/lib=-race=false

build-race: ## Build bin/postern-race, with the race detector
	go build $(RACE) -o bin/postern-race ./cmd/postern

# The detector is twenty times slower on large bodies, hence -short.
# A test with two forms runs in one: on SQLite and not PostgreSQL, or on two replicas (and so PostgreSQL) and not one.
test-race: build-race ## Run the Go tests outside e2e, and the short fault round, with the race detector; CI has no time for this
	GOGC=300 go test $(RACE) -short -skip './^(postgres|one)$$' -count=1 -timeout 15m ./...
	POSTERN_TEST_BINARY=$(CURDIR)/bin/postern-race go test -count=1 ./e2e/faults -run ShortRound

compat: tools node_modules ## Check the interfaces, programs and data of the release against today's
	go test -count=1 ./e2e/released

FUZZTIME ?= 10s
fuzz: node_modules ## Run each fuzz target, and the page library's property tests, for FUZZTIME
	@git grep --untracked -oE '^func Fuzz[A-Za-z0-9]+' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		echo "$$target in $$file"; go test "./$${file%/*}" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x || exit 1; \
	done
	FUZZTIME=$(FUZZTIME) node --test web/page/test/fuzz.test.js

SOAK ?= 20m
soak: ## Soak the single binary and the cluster for SOAK, and check that memory, files and tables level off
	go test -count=1 -timeout 0 -parallel 2 -v ./e2e/limits -run '^TestSoak$$' -soak $(SOAK)

neighbours: ## Time a quiet tenant beside one that floods, has a damaged log, or reconnects 10,000 pages
	go test -timeout 60m ./e2e/bench -run '^$$' -bench Neighbour -benchtime 1x -count 3

faults: ## Run the long fault round, then take each guard out; FLAGS=-seed=N repeats one
	go test -count=1 -v -timeout 120m ./e2e/faults -run 'LongRound|WithoutAGuard' -long $(FLAGS)

test-js: node_modules ## Run the page library's tests
	npm test

browsers: node_modules ## Run the page library's browser tests in Firefox, and one story in WebKit; needs firefox-esr, webkit2gtk-driver and xvfb
	CI=true POSTERN_TEST_BROWSER=firefox node --test --test-concurrency=1 $$(grep -l '"./browser.js"' web/page/test/*.test.js) web/page/test/webkit/page.test.js

admin: build node_modules examples/admin/node_modules ## Run the shop of examples/admin, with a gateway and a sign-in provider
	@node examples/admin/scripts/start.js

agent-cost: build node_modules examples/admin/node_modules ## Count an agent's tokens against Playwright's MCP server; FIXTURE=todo or admin picks one
	cd e2e/agentcost && npm ci --silent --no-audit --no-fund && npm run --silent typecheck
	node e2e/agentcost/main.js $(FIXTURE)

hosts: e2e/hosts/node_modules ## Run Codex, Gemini CLI and other MCP hosts against Postern, with a scripted model
	go test -count=1 -v ./e2e/hosts

typescript: examples/typescript/gen ## Run the Connect client and the NATS consumer of examples/typescript against Postern
	go test -count=1 ./e2e -run TypeScriptExamples

generate: tools node_modules ## Write gen/ from proto/, and the page library's bundle and types from its source
	rm -rf gen/postern gen/jsonschema/*.json
	buf generate
	npm run --silent bundle
	npm run --silent types

format: tools ## Format Go and protobuf
	golangci-lint fmt ./... ./e2e/...
	buf format --write

lint: lint-proto lint-js lint-admin lint-typescript lint-go ## Run every linter

lint-go: tools
	golangci-lint run ./... ./e2e/...

lint-proto: tools
	buf lint
	buf format --diff --exit-code
	fresh=$$(mktemp -d) && trap 'rm -rf $$fresh' EXIT && buf generate --output $$fresh && diff -r --exclude=embed.go gen $$fresh/gen

lint-js: node_modules
	npm run --silent lint
	npm run --silent typecheck
	npm run --silent types:check
	npm run --silent bundle:check

lint-admin: examples/admin/node_modules
	cd examples/admin && npm run --silent check

lint-typescript: examples/typescript/gen
	cd examples/typescript && npm run --silent check

# They are outside the workspace, since their dependencies would change the product's.
tools:
	cd tools && GOWORK=off GOBIN=$(TOOLS) go install tool
	command -v buf >/dev/null || GOBIN=$(TOOLS) go install github.com/bufbuild/buf/cmd/buf@v$(BUF)
	command -v golangci-lint >/dev/null || GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT)

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch node_modules

e2e/hosts/node_modules examples/admin/node_modules examples/typescript/node_modules: %/node_modules: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
	touch $@

examples/typescript/gen: examples/typescript/node_modules examples/typescript/buf.gen.yaml $(wildcard proto/postern/*/*/*.proto)
	cd examples/typescript && npm run --silent generate
	touch $@
