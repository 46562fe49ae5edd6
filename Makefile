GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
TESTFLAGS ?=

.PHONY: all bin/ginbench run test clean

all: bin/ginbench

bin/ginbench:
	$(GO) build -trimpath -ldflags '-X main.version=$(VERSION)' -o $@ ./cmd/ginbench

run: bin/ginbench
	bin/ginbench

# One package at a time: their ranks spin, and would take each other's CPUs. The run is verbose so
# that skips show; what it says of passing tests is dropped.
test: SHELL := bash
test:
	set -o pipefail; $(GO) test -v -p 1 -count 1 $(TESTFLAGS) ./... | \
		grep --line-buffered -vE '^ *(=== |--- PASS|PASS$$)|no test files'

clean:
	rm -rf bin
