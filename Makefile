# Builds, installs and tests pg_trickle. docs/DEVELOPMENT.md lists the targets.

PG_CONFIG ?= pg_config
export PG_CONFIG

VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" pg_trickle.control)

# Each PostgreSQL installation has a build directory of its own, so switching
# PG_CONFIG never links objects made for another.
BUILD = build/$(shell $(PG_CONFIG) | cksum | cut -d' ' -f1)
PGXS_MAKE = mkdir -p $(BUILD)/ext && flock build/lock $(MAKE) --no-print-directory -C $(BUILD) \
	-f $(CURDIR)/pgxs/extension.mk VPATH=$(CURDIR) EXTENSION_VERSION=$(VERSION) \
	PG_CONFIG=$(abspath $(shell command -v $(PG_CONFIG))) DESTDIR=$(abspath $(DESTDIR))

.PHONY: all install uninstall installcheck clean deps test test-go test-regress psql

all install uninstall installcheck:
	+@$(PGXS_MAKE) $@

clean:
	rm -rf build

test: test-regress test-go

test-regress:
	+pgxs/cluster run $(MAKE) --no-print-directory installcheck

test-go: all
	go test -count=1 -timeout 15m ./...

psql:
	+pgxs/cluster run psql
