# `make test` needs only Go. The other targets say what else they need.

GOLANGCI_LINT := v2.14.0
APIDIFF       := v0.0.0-20261211212107-2c960c75c82f
MODULES       := . $(patsubst %/go.mod,%,$(wildcard bench/go.mod contrib/*/go.mod test/*/go.mod))
BIN           := $(CURDIR)/.cache/bin
RELEASED      := 5180f57
FUZZTIME      ?= 2m

# The race detector needs a C compiler.
RACE := $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v "$$(go env CC)" >/dev/null && echo -race)
# By default it keeps each process alive for a second after its end.
export GORACE ?= atexit_sleep_ms=0

each = for module in $(1); do (cd $$module && $(2)) || exit 1; done

.PHONY: test test-limits test-browser test-contrib test-model lint lint-python cross api interop conformance bench bench-step bench-check fuzz soak

# Many tests wait for other processes, so more packages run at once than there may
# be cores. The race detector makes the bulk in test/limits ten times slower, so it
# watches that package in test-limits.
test:
	go test $(RACE) -p 4 -timeout 20m $$(go list ./... | grep -v /test/limits$$)
	go test -timeout 20m ./test/limits
	@[ -d "$${PATCHBAY_TESTDATA:-../shared/data}" ] || echo "There is no outside test data, so the checks that need it were left out: see docs/architecture.md."

# The limits under the race detector, and then gigabytes under a memory cap, and 1,000 users at a gateway. Needs Linux.
test-limits:
	@[ "$$(go env GOOS)" = linux ] || { echo "make test-limits needs Linux"; exit 1; }
	go test $(RACE) -count=1 -timeout 20m ./test/limits
	go test -tags capped -count=1 -timeout 20m -run '^TestCapped' ./test/limits
	go test -count=1 -timeout 20m -run '^TestACrowd$$' ./gateway -users 1000

# The web chatbot in a browser. Needs Node 22 and Chromium on PATH.
test-browser:
	test/browser/run.sh

# Needs redis-server, PostgreSQL's initdb and temporal on PATH.
test-contrib:
	$(call each,$(filter contrib/%,$(MODULES)),go test $(RACE) -timeout 20m ./...)

# Needs Python, and llama-server or conda. It downloads a small model.
test-model:
	test/model/run.sh

lint: $(BIN)/golangci-lint-$(GOLANGCI_LINT)
	@unformatted=$$(git ls-files -z '*.go' | xargs -0 gofmt -l); [ -z "$$unformatted" ] || { echo "gofmt: $$unformatted"; exit 1; }
	$(call each,$(MODULES),go mod tidy -diff && go vet -tags capped ./... && $< run --config $(CURDIR)/.golangci.yml ./...)

# Needs Python.
lint-python:
	test/model/lint.sh

# The published modules only: the peers of the others take many minutes to compile.
cross:
	$(call each,. $(filter contrib/%,$(MODULES)),GOOS=windows GOARCH=amd64 go vet ./... && GOOS=darwin GOARCH=arm64 go vet ./...)

# Fails on a change that would break a program written against the released commit.
api: $(BIN)/apidiff-$(APIDIFF)
	scripts/api.sh $< $(RELEASED)

# These two need Node 22 on PATH; interop also needs Python 3.10 or later.
interop:
	test/interop/setup.sh
	cd test/interop && npm run --silent check && go test -count=1 -timeout 20m ./...

conformance:
	cd test/conformance && npm ci --ignore-scripts
	go run ./test/conformance/run

bench:
	cd bench && go run . $(BENCHFLAGS)

bench-step:
	cd bench && go run ./step

# Shows that every benchmark works, and asserts the allocation counts.
bench-check:
	cd bench && go test -count=1 ./... && go run . -rounds 1 -time 20ms -protocols 2026-07-28 && go run ./step -rounds 1 -turns 1
	go test -run '^$$' -bench . -benchtime 1x ./...

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

soak:
	go run ./test/soak

$(BIN)/golangci-lint-%:
	GOBIN=$(BIN) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv $(BIN)/golangci-lint $@

$(BIN)/apidiff-%:
	GOBIN=$(BIN) go install golang.org/x/exp/cmd/apidiff@$*
	mv $(BIN)/apidiff $@
