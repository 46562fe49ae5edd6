GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
TESTFLAGS ?=
BIN     := bin

# ofi and ucx are built where their headers are found: on the compiler's path, or else under one of these prefixes.
# Set a prefix, or TAGS, to choose by hand. Neither library is linked: they are loaded when asked for.
CGO_CFLAGS ?= -O2 -g
pkg_prefix = $(shell pkg-config --variable=prefix $(1) 2>/dev/null)
OFI_PREFIX ?= $(call pkg_prefix,libfabric) /opt/amazon/efa $(wildcard /opt/cray/libfabric/*) $(CONDA_PREFIX)
UCX_PREFIX ?= $(call pkg_prefix,ucx) $(HPCX_UCX_DIR) $(wildcard /opt/hpcx*/ucx) $(CONDA_PREFIX)
found = $(shell $(CC) $(CGO_CFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo $(2))
prefix_of = $(if $(call found,$(1),yes),,$(patsubst %/include/$(1),%,$(firstword $(wildcard $(addsuffix /include/$(1),$(2))))))
ofi_prefix := $(call prefix_of,rdma/fabric.h,$(OFI_PREFIX))
ucx_prefix := $(call prefix_of,ucp/api/ucp.h,$(UCX_PREFIX))
# go-nvml wraps deprecated calls too, and would fill the screen with warnings.
override CGO_CFLAGS := $(strip $(filter-out -Wno-deprecated-declarations,$(CGO_CFLAGS)) -Wno-deprecated-declarations \
	$(patsubst %,-idirafter %/include,$(ofi_prefix) $(ucx_prefix)))
export CGO_CFLAGS
TAGS ?= $(call found,rdma/fabric.h,ofi) $(call found,ucp/api/ucp.h,ucx)
TRANSPORTS := github.com/ginbench/ginbench/transport/internal
LINK_FLAGS = -X main.version=$(VERSION) -X $(TRANSPORTS)/ofi.prefix=$(ofi_prefix) -X $(TRANSPORTS)/ucx.prefix=$(ucx_prefix)

# The library for --transport nccl is built where nvcc and NCCL's device headers are found.
NVCC      ?= nvcc
NCCL_HOME ?= /usr
# nvcc knows sm_100 from 12.8 on. On a GPU that is not listed, the driver compiles the last one's PTX.
GPU_ARCHS ?= $(filter 80 90 100,$(shell $(NVCC) --list-gpu-code | sed s/sm_// | sort -n))
DEVICE    := internal/gpu/device
# Releases from 2.28 on have those headers, but the kernels need 2.30.7's.
nccl_fits = $(shell awk '$$2 == "NCCL_VERSION_CODE" && $$3 >= 23007' $(NCCL_HOME)/include/nccl.h 2>/dev/null)
NCCL_LIBRARY := $(if $(and $(shell command -v $(NVCC)),$(wildcard $(NCCL_HOME)/include/nccl_device.h),$(nccl_fits)),$(BIN)/libginbench_nccl.so)

# A binding for --transport mpi is built for $(MPICC), and for each of Debian's two MPIs that is there.
# They are built every time, since mpicc may have come to mean another MPI.
MPICC ?= mpicc
MPI_SOURCE := internal/bench/mpi/binding/binding.c
MPI_FLAGS = -std=gnu11 -O2 -Wall -shared -fPIC -DSOURCE_SHA256='"$(firstword $(shell sha256sum $(MPI_SOURCE)))"'
# A wrapper can be installed without its headers.
has_mpi = $(shell $(1) -E -include mpi.h -x c /dev/null >/dev/null 2>&1 && echo $(2))
MPI_LIBRARIES := $(call has_mpi,$(MPICC),$(BIN)/libginbench_mpi.so) \
	$(foreach m,openmpi mpich,$(call has_mpi,mpicc.$(m),$(BIN)/libginbench_mpi.$(m).so))

PREFIX ?= /usr/local
COLLECTIVES := all_reduce all_gather reduce_scatter broadcast reduce alltoall alltoallv gather scatter sendrecv hypercube
PROGRAMS := $(addsuffix _perf_mpi,$(COLLECTIVES)) $(addsuffix _perf,$(COLLECTIVES) \
	ginSignalLatency_pingPong ginPutLatency_pingPong ginSignalLatency_ping ginPutLatency_ping \
	ginGetLatency_ping ginSignalBW ginPutBW ginGetBW)

.PHONY: all $(BIN)/ginbench always install dist bench run test test-all ptx gpu-bundle clean

with_cgo = $(filter 1,$(shell $(GO) env CGO_ENABLED))
all: $(BIN)/ginbench $(NCCL_LIBRARY) $(MPI_LIBRARIES)
	@echo "Built $(BIN)/ginbench with the transports $(strip shm tcp $(if $(with_cgo),verbs $(TAGS)) cuda $(if $(MPI_LIBRARIES:%=x),mpi) $(if $(NCCL_LIBRARY),nccl))."
	@$(if $(with_cgo),,echo "  verbs, ofi and ucx need cgo: install gcc.")
	@$(if $(filter ofi,$(TAGS)),,echo "  ofi, for EFA and Slingshot, needs libfabric's headers: install them or set OFI_PREFIX.")
	@$(if $(filter ucx,$(TAGS)),,echo "  ucx needs UCX's headers: install them or set UCX_PREFIX.")
	@$(if $(MPI_LIBRARIES:%=x),,echo "  mpi needs an MPI with its headers: set MPICC.")
	@$(if $(NCCL_LIBRARY),,echo "  nccl's GIN needs nvcc and NCCL 2.30.7 or newer: set NVCC and NCCL_HOME.")

$(BIN)/libginbench_mpi.so: always
	mkdir -p $(BIN)
	$(MPICC) $(MPI_FLAGS) -o $@ $(MPI_SOURCE)

$(BIN)/libginbench_mpi.%.so: always
	mkdir -p $(BIN)
	mpicc.$* $(MPI_FLAGS) -o $@ $(MPI_SOURCE)

# The kernels come in parts, by GIN back end and sharing mode, which are compiled side by side.
NCCL_PARTS = $(addprefix $(BIN)/nccl/,3_GPU.o 4_GPU.o 3_CTA.o 2_GPU.o 3_THREAD.o \
	$(if $(wildcard $(NCCL_HOME)/include/nccl_device/gin/efa_gda),5_GPU.o))
NCCL_SOURCES := $(wildcard $(DEVICE)/*.cu* $(DEVICE)/*.h)
NVCC_FLAGS = -std=c++17 -O3 -Xcompiler -fPIC -I$(NCCL_HOME)/include

# This file changes only when what it says does. Headers count by their contents, since packages keep their own dates.
$(BIN)/nccl/settings: always
	@mkdir -p $(@D)
	@{ echo '$(NVCC) $(NVCC_FLAGS) $(GPU_ARCHS)'; $(NVCC) --version; \
		find -L $(NCCL_HOME)/include/nccl* -type f | LC_ALL=C sort | xargs cat | sha256sum; } >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BIN)/libginbench_nccl.so: $(NCCL_SOURCES) $(BIN)/nccl/settings
	$(MAKE) -B -j$$(nproc) $(NCCL_PARTS)
	$(NVCC) $(NVCC_FLAGS) -arch=sm_$(firstword $(GPU_ARCHS)) -shared -o $@ $(DEVICE)/nccl_library.cu $(NCCL_PARTS) \
		-L$(NCCL_HOME)/lib -l:libnccl.so.2 -ldl -Xlinker --enable-new-dtags,-rpath,$(NCCL_HOME)/lib

# ptxas reports each kernel's registers and spills in a file beside the part.
$(BIN)/nccl/%.o:
	$(NVCC) $(NVCC_FLAGS) --threads 0 -Xptxas -v -DBACKEND=$(subst _, -DSHARING=,$*) \
		$(foreach a,$(GPU_ARCHS),-gencode arch=compute_$(a),code=sm_$(a)) \
		-gencode arch=compute_$(lastword $(GPU_ARCHS)),code=compute_$(lastword $(GPU_ARCHS)) \
		-c -o $@ $(DEVICE)/nccl_kernels.cu 2>$@.log || { cat $@.log; exit 1; }

# The PTX is committed, so that building needs no nvcc. Run this after changing the kernels.
ptx:
	NVCC=$(NVCC) $(DEVICE)/make-ptx internal/bench

gpu-bundle: $(BIN)/ginbench
	rm -rf $(BIN)/gpu-bundle
	mkdir -p $(BIN)/gpu-bundle
	cp $(BIN)/ginbench $(wildcard $(BIN)/libginbench_nccl.so) internal/gpu/check-gpu $(BIN)/gpu-bundle

$(BIN)/ginbench:
	$(GO) build -tags '$(TAGS)' $(TRIM) -ldflags '$(LINK_FLAGS)' -o $@ ./cmd/ginbench

# This installs what make has built, so that sudo needs neither Go nor the user's modules. The libraries
# must be beside the real executable. LINKS=yes adds nccl-tests' names, and leaves the real programs alone.
install: $(if $(wildcard $(BIN)/ginbench),,all)
	install -d "$(DESTDIR)$(PREFIX)/lib/ginbench" "$(DESTDIR)$(PREFIX)/bin"
	rm -f "$(DESTDIR)$(PREFIX)"/lib/ginbench/libginbench_*.so
	install -m 755 $(BIN)/ginbench $$(find $(BIN)/ -maxdepth 1 -name 'libginbench_*.so') "$(DESTDIR)$(PREFIX)/lib/ginbench"
	ln -sfT ../lib/ginbench/ginbench "$(DESTDIR)$(PREFIX)/bin/ginbench"
ifeq ($(LINKS),yes)
	@cd "$(DESTDIR)$(PREFIX)/bin" && for name in $(PROGRAMS); do \
		if [ ! -e $$name ] || [ $$name -ef ginbench ]; then ln -sfT ginbench $$name || exit; \
		else echo "$$PWD/$$name is another program, and was left alone" >&2; fi; \
	done
endif

# The archive unpacks to a folder that runs wherever it is put. Only it is built with -trimpath, so that
# make and make test share their compiled packages.
RELEASE = ginbench-$(or $(VERSION),unknown)-linux-$(shell $(GO) env GOARCH)
dist: TRIM := -trimpath
dist: all
	rm -rf $(BIN)/$(RELEASE)
	$(MAKE) install DESTDIR= PREFIX=$(BIN)/$(RELEASE)
	cp -r README.md CHANGELOG.md docs examples $(BIN)/$(RELEASE)
	tar -C $(BIN) --owner=0 --group=0 -czf $(BIN)/$(RELEASE).tar.gz $(RELEASE)
	rm -r $(BIN)/$(RELEASE)

# The peers' servers listen on every interface, so they get a network of their own where that is allowed.
TURNS ?= 7
bench: all
	$(GO) build -o $(BIN)/peers ./internal/testing/peers
	$(if $(shell unshare -rn ip link set lo up 2>/dev/null && echo yes),unshare -rn sh -c 'ip link set lo up && exec "$$@"' -) \
		$(BIN)/peers -ginbench $(BIN)/ginbench -turns $(TURNS) -only "$(ONLY)"

run: all
	$(BIN)/ginbench

# The ranks of these packages' tests spin, and would take each other's CPUs, so they run one package at a time.
SPINNING := ./transport ./internal/testing/e2e
GO_TEST = $(GO) test -tags '$(TAGS)' -vet=off -count 1 -timeout 40m $(SHORT) $(TESTFLAGS)

test: SHORT := -short
test test-all: SHELL := bash
test test-all:
	@set -o pipefail; export GINBENCH_TEST_SKIPS=$$(mktemp); status=0; \
	$(GO_TEST) $$($(GO) list ./... | grep -vxF "$$($(GO) list $(SPINNING))") | grep --line-buffered -v 'no test files' || status=1; \
	$(GO_TEST) -p 1 $(SPINNING) || status=1; \
	sort -u "$$GINBENCH_TEST_SKIPS"; rm "$$GINBENCH_TEST_SKIPS"; exit $$status

clean:
	rm -rf $(BIN)
