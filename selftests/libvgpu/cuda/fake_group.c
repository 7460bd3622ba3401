// SPDX-License-Identifier: MIT
/* What the fake asks of its kernel driver for a context, through its import of ioctl(). */
#include <stdlib.h>

#include "libvgpu/nvidia/abi.h"
#include "libvgpu/nvidia/uvm_abi.h"
#include "selftests/libvgpu/cuda/fake.h"

#define FAKE_COPIER 0x5c000100
#define FAKE_STACKS (FAKE_COPIER + 2)
#define FAKE_HEAP (FAKE_COPIER + 3)

#define FAKE_LIMIT_STACK 0
#define FAKE_LIMIT_HEAP 2
#define FAKE_THREADS (256 * KIB)

static uint64_t heap_to_take;

static uint32_t fake_ask(uint32_t parent, uint32_t object, uint32_t class,
			 const void *params)
{
	struct rm_alloc_with_rights alloc = {
		.request = { FAKE_CLIENT, parent, object, class,
			     (uintptr_t)params },
	};

	ioctl(-1, RM_ALLOC_WITH_RIGHTS, &alloc);
	return alloc.status;
}

/* Memory that the driver takes for any reason: for a module, a stack or a heap. */
FAKE(cuFakeTake, uint32_t handle, uint64_t bytes)
{
	struct rm_memory_params params = { .bytes = bytes };

	return fake_ask(FAKE_DEVICE, handle, RM_CLASS_VIDEO_MEMORY, &params) ?
		       CUDA_OUT_OF_MEMORY :
		       CUDA_OK;
}

FAKE(cuFakeGiveBack, uint32_t handle)
{
	struct rm_free request = { FAKE_CLIENT, FAKE_DEVICE, handle };

	return ioctl(-1, RM_FREE, &request);
}

/* As on an H200, the old stacks go first, and are not taken back. */
FAKE(cuCtxSetLimit, int limit, size_t bytes)
{
	if (!getenv("CUDA_FAKE_CONTEXT_TAKES"))
		return CUDA_OK;
	if (limit == FAKE_LIMIT_HEAP)
		heap_to_take = bytes;
	if (limit != FAKE_LIMIT_STACK)
		return CUDA_OK;
	cuFakeGiveBack(FAKE_STACKS);
	return cuFakeTake(FAKE_STACKS, bytes * FAKE_THREADS);
}

int fake_take_heap(void)
{
	if (heap_to_take && cuFakeTake(FAKE_HEAP, heap_to_take))
		return CUDA_LAUNCH_OUT_OF_RESOURCES;
	heap_to_take = 0;
	return CUDA_OK;
}

void fake_make_group(int device)
{
	struct rm_device_params params = { .instance = device + 1 };
	const char *taken = getenv("CUDA_FAKE_CONTEXT_TAKES");

	/* A client of MPS has none of its own. */
	if (!getenv("CUDA_FAKE_RM") || getenv("CUDA_FAKE_NO_GROUP"))
		return;
	fake_has_group = true;
	ioctl(-1, UVM_CALL_INITIALIZE, &(struct uvm_initialize){ 0 });
	fake_ask(FAKE_CLIENT, FAKE_DEVICE, RM_CLASS_DEVICE, &params);
	fake_ask(FAKE_DEVICE, FAKE_DEVICE - 1, RM_CLASS_SUBDEVICE, NULL);
	fake_ask(FAKE_DEVICE, FAKE_GROUP, RM_CLASS_GROUP, NULL);
	fake_ask(FAKE_GROUP, FAKE_CHANNEL, 0xc86f, NULL);
	fake_ask(FAKE_CHANNEL, FAKE_COMPUTE, 0xcbc0, NULL);
	fake_ask(FAKE_DEVICE, FAKE_COPIER, RM_CLASS_GROUP, NULL);
	fake_ask(FAKE_COPIER, FAKE_COPIER + 1, 0xc86f, NULL);
	if (taken)
		cuFakeTake(FAKE_STACKS, strtoull(taken, NULL, 10));
}

void fake_free_group(void)
{
	struct rm_free request = { FAKE_CLIENT, FAKE_CLIENT, FAKE_DEVICE };

	fake_has_group = false;
	if (getenv("CUDA_FAKE_RM"))
		ioctl(-1, RM_FREE, &request);
}
