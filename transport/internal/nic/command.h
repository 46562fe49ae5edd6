// What the Go side hands to a network library in one call. It mirrors Command in nic.go.
#ifndef GINBENCH_COMMAND_H
#define GINBENCH_COMMAND_H

#include <stdint.h>

enum { NIC_PUT, NIC_PUT_VALUE, NIC_GET, NIC_ADD, NIC_PROBE };
enum { NIC_MORE = 1, NIC_FENCE = 2, NIC_CONFIRM = 4 };
enum { NIC_WINDOWS = 1024 };

struct nic_command {
	uint8_t kind, flags;
	uint16_t window, local_window;
	int32_t peer;
	uint32_t tag;
	uint64_t offset, local_offset, bytes, value;
};

// Why a call failed.
struct nic_failure {
	int32_t peer; // or -1
	char text[252];
};

#endif
