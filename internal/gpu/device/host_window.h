// Host memory that NCCL can register as a window, which must come from the driver's virtual memory API.
#pragma once
#include <cuda.h>
#include <dlfcn.h>

// The library must load on a machine without a driver, so it is not linked to one. ginbench has loaded it.
#define DRIVER(function, ...) \
	if (auto call = (decltype(&function))dlsym(RTLD_DEFAULT, #function); (result = call ? call(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND)) return #function

// Its methods return the name of the call that failed, or NULL.
struct HostWindow {
	CUdeviceptr address;
	size_t bytes;
	CUresult result;

	const char *allocate(size_t least, int device) {
		int node = -1;
		DRIVER(cuDeviceGetAttribute, &node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, device);
		CUmemAllocationProp kind = {};
		kind.type = CU_MEM_ALLOCATION_TYPE_PINNED, kind.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
		kind.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, node < 0 ? 0 : node};
		size_t unit;
		DRIVER(cuMemGetAllocationGranularity, &unit, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
		bytes = (least + unit - 1) / unit * unit;
		CUmemGenericAllocationHandle memory;
		DRIVER(cuMemAddressReserve, &address, bytes, unit, 0, 0);
		DRIVER(cuMemCreate, &memory, bytes, &kind, 0);
		DRIVER(cuMemMap, address, bytes, 0, memory, 0);
		DRIVER(cuMemRelease, memory); // the mapping keeps it
		const CUmemAccessDesc users[] = {{{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
		                                 {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
		for (const CUmemAccessDesc &user : users) DRIVER(cuMemSetAccess, address, bytes, &user, 1);
		return NULL;
	}

	const char *free() {
		if (!address) return NULL;
		DRIVER(cuMemUnmap, address, bytes);
		DRIVER(cuMemAddressFree, address, bytes);
		return NULL;
	}
};
