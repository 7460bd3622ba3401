/* SPDX-License-Identifier: MIT */
/*
 * The few numbers and layouts of the CUDA driver's ABI that we need, so that
 * building needs no CUDA toolkit. Handles are plain pointers, a device is an
 * int, and so is a result.
 */
#ifndef VGPU_CUDA_ABI_H
#define VGPU_CUDA_ABI_H

#include "libvgpu/base/util.h"

enum cuda_result {
	CUDA_OK = 0,
	CUDA_INVALID_VALUE = 1,
	CUDA_OUT_OF_MEMORY = 2,
	CUDA_NOT_INITIALIZED = 3,
	CUDA_STUB_LIBRARY = 34,
	CUDA_DEVICE_UNAVAILABLE = 46,
	CUDA_NO_DEVICE = 100,
	CUDA_INVALID_DEVICE = 101,
	CUDA_INVALID_IMAGE = 200,
	CUDA_INVALID_CONTEXT = 201,
	CUDA_FILE_NOT_FOUND = 301,
	CUDA_INVALID_HANDLE = 400,
	CUDA_ILLEGAL_STATE = 401,
	CUDA_NOT_FOUND = 500,
	CUDA_NOT_READY = 600,
	CUDA_LAUNCH_OUT_OF_RESOURCES = 701,
	CUDA_CONTEXT_DESTROYED = 709,
	CUDA_NOT_SUPPORTED = 801,
	CUDA_DRIVER_MISMATCH = 803,
	CUDA_MPS_CONNECTION_FAILED = 805,
	CUDA_CAPTURE_UNSUPPORTED = 900,
	CUDA_CAPTURE_INVALIDATED = 901,
};

/* What a kernel has caused, and its context gives for every call from then on. */
static inline bool cuda_is_fault(int result)
{
	return result >= 700 && result < 800 &&
	       result != CUDA_LAUNCH_OUT_OF_RESOURCES;
}

#define CUDA_STREAM_LEGACY ((void *)1)
#define CUDA_STREAM_PER_THREAD ((void *)2)
#define CUDA_STREAM_NON_BLOCKING 1
#define CUDA_EVENT_UNTIMED 2
#define CUDA_CAPTURE_RELAXED 2
#define CUDA_LOOKUP_LEGACY 1
#define CUDA_LOOKUP_PER_THREAD 2

#define CUDA_DEVICE_SM_COUNT 16
#define CUDA_DEVICE_MAJOR 75
#define CUDA_DEVICE_MINOR 76
#define CUDA_DEVICE_SM_THREADS 39
#define CUDA_DEVICE_MAPS_MEMORY 102
#define CUDA_DEVICE_MPS_ENABLED 133
#define CUDA_POINTER_MEMORY_TYPE 2
#define CUDA_POOL_RESERVED 5
#define CUDA_POOL_USED 7
#define CUDA_GRAPH_MEMORY_RESERVED 2
#define CUDA_NODE_ALLOC 10
#define CUDA_NODE_FREE 11
#define CUDA_LOCATION_DEVICE 1
#define CUDA_ALLOCATION_PINNED 1
#define CUDA_ALLOCATION_MANAGED 2
#define CUDA_OPERAND_POINTER 1
#define CUDA_ACCESS_READ_WRITE 3
#define CUDA_RESOURCE_SM 1
#define CUDA_GREEN_DEFAULT_STREAM 1
#define CUDA_ARRAY_LAYERS 0x05 /* layered, or a cube's faces */
#define CUDA_ARRAY_UNBACKED 0xc0 /* sparse, or mapped later */

enum cuda_memory_type {
	CUDA_MEMORY_HOST = 1,
	CUDA_MEMORY_DEVICE,
	CUDA_MEMORY_ARRAY,
	CUDA_MEMORY_UNIFIED,
};

struct cuda_launch {
	uint32_t grid[3], block[3], shared_bytes;
	void *stream;
	void *attributes;
	uint32_t attribute_count;
};

#define CUDA_LAUNCH_COOPERATIVE 2
#define CUDA_LAUNCH_CLUSTER 4

struct cuda_launch_attribute {
	uint32_t id, reserved;
	uint32_t value[16];
};

/* The first form ends before @kernel. */
struct cuda_kernel_node {
	void *function;
	uint32_t grid[3], block[3], shared_bytes;
	void **args, **extra;
	void *kernel, *context;
};

struct cuda_fill_node {
	uint64_t address;
	size_t pitch;
	uint32_t value, element_bytes;
	size_t width, rows;
};

struct cuda_update {
	uint32_t result;
	void *nodes[2];
};

enum cuda_jit_option {
	CUDA_JIT_INFO_LOG = 3,
	CUDA_JIT_INFO_BYTES,
	CUDA_JIT_ERROR_LOG,
	CUDA_JIT_ERROR_BYTES,
};

/* Options that are plain numbers, and only go in: a bit for each. */
#define CUDA_JIT_NUMBERS 0x7f81

struct cuda_device_launch {
	void *function;
	uint32_t grid[3], block[3], shared_bytes;
	void *stream;
	void **parameters;
};

struct cuda_copy_memory {
	uint32_t type;
	void *host;
	uint64_t device;
	void *array;
};

struct cuda_plane_copy {
	struct {
		size_t origin[2];
		struct cuda_copy_memory memory;
		size_t pitch;
	} sides[2];
	size_t size[2];
};

struct cuda_volume_copy {
	struct {
		size_t origin[3], level;
		struct cuda_copy_memory memory;
		void *context;
		size_t pitch, height;
	} sides[2];
	size_t size[3];
};

/* Its size is in bytes, or in elements if either side is an array. */
struct cuda_box_copy {
	struct cuda_operand {
		uint32_t type;
		uint64_t address, layout[3];
	} sides[2];
	size_t size[3];
	uint32_t order, flags;
};

struct cuda_flat_array {
	size_t size[2];
	uint32_t format, channels;
};

struct cuda_array {
	size_t size[3];
	uint32_t format, channels, flags;
};

struct cuda_location {
	uint32_t type;
	int32_t device;
};

/* How the properties of an allocation, and those of a pool, start. */
struct cuda_placement {
	uint32_t type, handle_types;
	uint32_t location;
	int32_t device;
};

struct cuda_allocation {
	struct cuda_placement placement;
	uint64_t other_properties[2];
};

struct cuda_access {
	uint32_t location;
	int32_t device;
	uint32_t flags;
};

struct cuda_alloc_node {
	struct cuda_placement placement;
	uint64_t other_properties[9];
	const void *access;
	size_t access_count;
	size_t bytes;
	uint64_t address;
};

struct cuda_node {
	uint32_t type, reserved[3];
	struct cuda_alloc_node alloc; /* if it is of that type */
};

struct cuda_resource {
	uint32_t type;
	uint8_t internal[92];
	uint32_t sm_count;
	uint8_t reserved[44];
};

enum cuda_process_state {
	CUDA_PROCESS_RUNNING,
	CUDA_PROCESS_LOCKED,
	CUDA_PROCESS_CHECKPOINTED,
	CUDA_PROCESS_FAILED,
};

#define CUDA_UUID_SIZE 16

struct cuda_card_pair {
	uint8_t from[CUDA_UUID_SIZE], to[CUDA_UUID_SIZE];
};

struct cuda_no_options {
	uint64_t reserved[8];
};

struct cuda_lock_options {
	uint32_t timeout_ms, reserved[15];
};

struct cuda_restore_options {
	const struct cuda_card_pair *pairs;
	uint32_t pair_count, reserved[13];
};

/* A slice of an NVIDIA card is one of its groups of at least this many SMs. */
#define CUDA_SLICE_SMS 8

#endif
