GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
TESTFLAGS ?=

# ofi and ucx are built where their headers are found. Add -I to CGO_CFLAGS for headers elsewhere,
# or set TAGS to choose by hand. Neither library is linked: they are loaded when asked for.
CGO_CFLAGS ?= -O2 -g
# go-nvml wraps deprecated calls too, and would fill the screen with warnings.
export CGO_CFLAGS := $(filter-out -Wno-deprecated-declarations,$(CGO_CFLAGS)) -Wno-deprecated-declarations
found = $(shell $(CC) $(CGO_CFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo $(2))
TAGS ?= $(call found,rdma/fabric.h,ofi) $(call found,ucp/api/ucp.h,ucx)

# The library for --transport nccl is built where nvcc and NCCL's device headers are found.
NVCC      ?= nvcc
NCCL_HOME ?= /usr
GPU_ARCHS ?= 80 90
DEVICE    := internal/gpu/device
NCCL_LIBRARY := $(if $(and $(shell command -v $(NVCC)),$(wildcard $(NCCL_HOME)/include/nccl_device.h)),bin/libginbench_nccl.so)

.PHONY: all bin/ginbench run test ptx gpu-bundle clean

all: bin/ginbench $(NCCL_LIBRARY)

bin/libginbench_nccl.so: $(wildcard $(DEVICE)/*.cu* $(DEVICE)/*.h)
	mkdir -p bin
	$(NVCC) -std=c++17 -O3 --threads 0 -shared -Xcompiler -fPIC -I$(NCCL_HOME)/include \
		$(foreach a,$(GPU_ARCHS),-gencode arch=compute_$(a),code=sm_$(a)) \
		-gencode arch=compute_$(lastword $(GPU_ARCHS)),code=compute_$(lastword $(GPU_ARCHS)) \
		-L$(NCCL_HOME)/lib -l:libnccl.so.2 -Xlinker --enable-new-dtags,-rpath,$(NCCL_HOME)/lib -o $@ $(DEVICE)/nccl_library.cu

# The PTX is committed, so that building needs no nvcc. Run this after changing the kernels.
ptx:
	NVCC=$(NVCC) $(DEVICE)/make-ptx internal/gpu

gpu-bundle: bin/ginbench
	rm -rf bin/gpu-bundle
	mkdir -p bin/gpu-bundle
	cp bin/ginbench $(wildcard bin/libginbench_nccl.so) internal/gpu/check-gpu bin/gpu-bundle

bin/ginbench:
	$(GO) build -tags '$(TAGS)' -trimpath -ldflags '-X main.version=$(VERSION)' -o $@ ./cmd/ginbench

run: all
	bin/ginbench

# One package at a time: their ranks spin, and would take each other's CPUs. The run is verbose so
# that skips show; what it says of passing tests is dropped.
test: SHELL := bash
test:
	set -o pipefail; $(GO) test -tags '$(TAGS)' -v -p 1 -count 1 $(TESTFLAGS) ./... | \
		grep --line-buffered -vE '^ *(=== |--- PASS|PASS$$)|no test files'

clean:
	rm -rf bin
