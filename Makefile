GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
TESTFLAGS ?=

# ofi and ucx are built where their headers are found. Add -I to CGO_CFLAGS for headers elsewhere,
# or set TAGS to choose by hand. Neither library is linked: they are loaded when asked for.
export CGO_CFLAGS ?= -O2 -g
found = $(shell $(CC) $(CGO_CFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo $(2))
TAGS ?= $(call found,rdma/fabric.h,ofi) $(call found,ucp/api/ucp.h,ucx)

.PHONY: all bin/ginbench run test clean

all: bin/ginbench

bin/ginbench:
	$(GO) build -tags '$(TAGS)' -trimpath -ldflags '-X main.version=$(VERSION)' -o $@ ./cmd/ginbench

run: bin/ginbench
	bin/ginbench

# One package at a time: their ranks spin, and would take each other's CPUs. The run is verbose so
# that skips show; what it says of passing tests is dropped.
test: SHELL := bash
test:
	set -o pipefail; $(GO) test -tags '$(TAGS)' -v -p 1 -count 1 $(TESTFLAGS) ./... | \
		grep --line-buffered -vE '^ *(=== |--- PASS|PASS$$)|no test files'

clean:
	rm -rf bin
