/* SPDX-License-Identifier: MIT */
/*
 * The calls to /dev/nvidia-uvm that we follow, or make for an isolated tenant. Their
 * numbers hold no size. abi.txt has NVIDIA's name for each thing here.
 */
#ifndef NVIDIA_UVM_ABI_H
#define NVIDIA_UVM_ABI_H

#include "libvgpu/base/util.h"

#define UVM_NODE "/dev/nvidia-uvm"

#define UVM_CALL_INITIALIZE 0x30000001
#define UVM_CALL_MAP 33
#define UVM_CALL_FREE 34
#define UVM_CALL_ASK_PAGEABLE 39
#define UVM_CALL_MIGRATE 51
#define UVM_CALL_MAKE_LAUNCH_RANGE 65
#define UVM_CALL_UNMAP 66
#define UVM_CALL_MAKE_POOL 68
#define UVM_CALL_MAKE_RANGE 73
#define UVM_CALL_MAP_SPARSE 74
#define UVM_CALL_TIE_PROCESS 75
/* All of its calls but the first two have a number below this. */
#define UVM_CALLS 128

#define UVM_CARDS_MAX 256

struct uvm_card {
	uint8_t uuid[16];
};

#define UVM_WITHOUT_HMM 1
#define UVM_WITHOUT_PROCESS 2

struct uvm_initialize {
	uint64_t flags;
	uint32_t status;
};

/* Only its start. When it has ended, @payload is written at @semaphore. */
struct uvm_migrate {
	uint64_t unused[5];
	uint64_t semaphore;
	uint32_t payload;
};

/* The call that makes a pool starts with the same two. */
struct uvm_make_range {
	uint64_t base, bytes;
	uint32_t status;
};

#define UVM_MAP_ATOMIC 1

struct uvm_map {
	uint64_t base, bytes, offset;
	struct uvm_placement {
		struct uvm_card card;
		uint32_t access, unused[4];
	} placements[UVM_CARDS_MAX];
	uint64_t count;
	int32_t fd;
	uint32_t client, memory;
	uint32_t status;
};

/* A range for launches takes the same. So does a sparse mapping, which replaces too. */
struct uvm_unmap {
	uint64_t base, bytes;
	struct uvm_card card;
	uint32_t status;
};

struct uvm_free_570 {
	uint64_t base, bytes;
	uint32_t status;
};

struct uvm_free_590 {
	uint64_t base;
	uint32_t status;
};

#endif
