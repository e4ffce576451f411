# Builds, installs and tests pg_trickle. docs/DEVELOPMENT.md lists the targets.

PG_CONFIG ?= pg_config
export PG_CONFIG

VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" pg_trickle.control)

# Each PostgreSQL installation has a build directory of its own, so switching
# PG_CONFIG never links objects made for another.
BUILD = build/$(shell $(PG_CONFIG) | cksum | cut -d' ' -f1)
PGXS_MAKE = $(MAKE) --no-print-directory -C $(BUILD) -f $(CURDIR)/pgxs/extension.mk \
	VPATH=$(CURDIR) EXTENSION_VERSION=$(VERSION) DESTDIR=$(abspath $(DESTDIR)) \
	PG_CONFIG=$(abspath $(shell command -v $(PG_CONFIG)))

TEST_PACKAGES ?= ./...
FUZZ_CASES ?= 12000
FUZZ_SEED ?= 0
FUZZ_TIME ?= 5m
CHAOS_KILLS ?= 200
CHAOS_ROUNDS ?= 25
CHAOS_SEED ?= 0
SOAK_TIME ?= 10m

.PHONY: all install uninstall installcheck clean deps package
.PHONY: test test-regress test-go test-race lint fuzz chaos demo psql bench soak

# Test packages run side by side, and each stages the build: hence the lock.
all install uninstall:
	@pgxs/deps --check
	+@mkdir -p $(addprefix $(BUILD)/,$(wildcard ext/*/)) && flock build/lock $(PGXS_MAKE) $@

installcheck: deps
	+@mkdir -p $(BUILD) && $(PGXS_MAKE) $@

clean:
	rm -rf build

deps:
	@pgxs/deps

package: deps
	+pgxs/package $(VERSION)

test: deps
	$(MAKE) --no-print-directory test-regress
	$(MAKE) --no-print-directory test-go

test-regress: deps
	+pgxs/cluster run $(MAKE) --no-print-directory installcheck

test-go: deps
	go test -count=1 -timeout 30m $(TEST_FLAGS) $(TEST_PACKAGES)

# The packages outside regress/ and bench/ are tested without a server.
test-race:
	go test -race $$(go list ./... | grep -vE '/(regress|bench)(/|$$)')

lint:
	set -e; linter=$$(pgxs/toolchain golangci-lint 2.12)/golangci-lint; \
	for module in . bench/tpch/dbgen; do (cd $$module && go vet ./... && $$linter run --allow-parallel-runners ./...); done

fuzz: deps
	go test -count=1 -timeout 0 ./regress/cases -every-mode
	go test -count=1 -timeout 0 -v ./regress/random \
		-rapid.checks=$(FUZZ_CASES) -rapid.seed=$(FUZZ_SEED) -rapid.shrinktime=3m
	go test ./compiler -run '^$$' -fuzz . -fuzztime $(FUZZ_TIME)

chaos: deps
	go test -count=1 -timeout 0 -v ./regress/chaos -kills=$(CHAOS_KILLS) -rounds=$(CHAOS_ROUNDS) -seed=$(CHAOS_SEED)

demo: deps
	+@pgxs/cluster run bench/demo/run

psql: deps
	+@pgxs/cluster run psql

bench: deps
	go run ./bench $(BENCH)

soak: deps
	go run ./bench/soak -duration $(SOAK_TIME)
