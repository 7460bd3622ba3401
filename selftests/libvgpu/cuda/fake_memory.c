// SPDX-License-Identifier: MIT
/* The fake's memory: addresses with nothing behind them. */
#include <pthread.h>
#include <stdlib.h>

#include "selftests/libvgpu/cuda/fake.h"

#define POOL_GRAIN (32 * MIB)
#define POOLED_MAX 4096

/* Each sanitizer keeps most addresses for its shadow. */
#ifdef __SANITIZE_ADDRESS__
#define FIRST_ADDRESS (1ULL << 45)
#else
#define FIRST_ADDRESS (1ULL << 37)
#endif

struct pool {
	uint64_t used, reserved;
};

static struct pool default_pool, orphans;
static uint64_t next_address = FIRST_ADDRESS;
/* A pooled allocation's address is its place here. */
static struct {
	struct pool *pool;
	uint64_t bytes;
} pooled[POOLED_MAX];

int fake_reserve(uint64_t *address, uint64_t bytes)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	if (!bytes || bytes > FAKE_MEMORY_BYTES)
		return bytes ? CUDA_OUT_OF_MEMORY : CUDA_INVALID_VALUE;
	pthread_mutex_lock(&lock);
	*address = next_address;
	next_address += ALIGN_UP(bytes, fake_has_data() ? 64 * KIB : 1);
	if (fake_has_data() && bytes > MIB)
		next_address = ALIGN_UP(next_address, 2 * MIB);
	pthread_mutex_unlock(&lock);
	return CUDA_OK;
}

static int fake_allocate(uint64_t *address, uint64_t bytes)
{
	return fake_reserve(address, bytes) ?:
		       (fake_has_data() ? fake_back(*address, bytes) : CUDA_OK);
}

#define FAKE_ALLOC(name)                              \
	FAKE(name, uint64_t *address, size_t bytes)   \
	{                                             \
		return fake_allocate(address, bytes); \
	}
#define FAKE_OBJECT(name)                         \
	FAKE(name, uint64_t *handle)              \
	{                                         \
		return fake_allocate(handle, 16); \
	}
#define FAKE_NOTHING(name)      \
	FAKE(name, void)        \
	{                       \
		return CUDA_OK; \
	}

FAKE_ALLOC(cuMemAlloc_v2)
FAKE_OBJECT(cuMemAllocPitch_v2)
FAKE_OBJECT(cuArrayCreate_v2)
FAKE_OBJECT(cuMipmappedArrayCreate)
FAKE_NOTHING(cuArrayDestroy)
FAKE_NOTHING(cuFuncSetAttribute)
FAKE_NOTHING(cuFuncSetCacheConfig)
FAKE_NOTHING(cuGraphAddDependencies)
FAKE_NOTHING(cuMemHostRegister_v2)
FAKE_NOTHING(cuMemHostUnregister)
FAKE_NOTHING(cuMipmappedArrayDestroy)

FAKE(cuMemAllocManaged, uint64_t *address, size_t bytes)
{
	fake_has_unmovable = true;
	return fake_allocate(address, bytes);
}

FAKE(cuMemFree_v2, uint64_t address)
{
	fake_note_free(address);
	return fake_kernel_fault;
}

FAKE(cuCtxGetLimit, size_t *value, int which)
{
	*value = KIB;
	return CUDA_OK;
}

FAKE(cuCtxGetStreamPriorityRange, int *least, int *greatest)
{
	*least = 0;
	*greatest = -5;
	return CUDA_OK;
}

FAKE(cuMemGetInfo_v2, size_t *unused, size_t *total)
{
	*unused = FAKE_MEMORY_BYTES - fake_module_bytes;
	*total = FAKE_MEMORY_BYTES;
	return CUDA_OK;
}

FAKE(cuDeviceTotalMem_v2, size_t *total, int device)
{
	*total = FAKE_MEMORY_BYTES;
	return CUDA_OK;
}

FAKE(cuPointerGetAttribute, unsigned int *type, int which, uint64_t address)
{
	if (address < FIRST_ADDRESS || address >= next_address ||
	    (fake_has_data() && !fake_is_backed(address)))
		return CUDA_INVALID_VALUE;
	*type = CUDA_MEMORY_DEVICE;
	return CUDA_OK;
}

/* Copies and fills take a nanosecond for each byte or element. */
#define FAKE_MOVE(name)                                           \
	FAKE(name, uint64_t target, uint64_t source, size_t size) \
	{                                                         \
		fake_run(NULL, size);                             \
		return CUDA_OK;                                   \
	}

FAKE_MOVE(cuMemcpy)
FAKE_MOVE(cuMemcpyHtoD_v2)
FAKE_MOVE(cuMemcpyWithAttributesAsync)

FAKE(cuMemcpy3DBatchAsync_v2, size_t count, const struct cuda_box_copy *copies)
{
	for (size_t i = 0; i < count; i++) {
		const size_t *size = copies[i].size;

		fake_run(NULL, size[0] * size[1] * size[2]);
	}
	return CUDA_OK;
}

FAKE(cuMemcpy3DWithAttributesAsync, const struct cuda_box_copy *copy)
{
	return cuMemcpy3DBatchAsync_v2(1, copy);
}

/* These take a microsecond for each range. */
FAKE(cuMemDiscardBatchAsync, void *addresses, void *sizes, size_t count)
{
	fake_run(NULL, count * NSEC_PER_USEC);
	return CUDA_OK;
}

FAKE(cuMemMapArrayAsync, void *mappings, unsigned int count)
{
	return cuMemDiscardBatchAsync(NULL, NULL, count);
}

FAKE(cuMemsetD32_v2, uint32_t *target, uint32_t value, size_t count)
{
	bool is_backed = fake_has_data() && (uintptr_t)target >= POOLED_MAX;

	for (size_t i = 0; is_backed && i < count; i++)
		target[i] = value;
	fake_run(NULL, count);
	return CUDA_OK;
}

FAKE(cuDeviceGetMemPool, struct pool **pool, int device)
{
	*pool = &default_pool;
	return CUDA_OK;
}

FAKE(cuDeviceGetDefaultMemPool, struct pool **pool, int device)
{
	return cuDeviceGetMemPool(pool, device);
}

FAKE(cuMemGetDefaultMemPool, struct pool **pool,
     const struct cuda_location *where, uint32_t type)
{
	static struct pool others[4][2];
	bool managed = type == CUDA_ALLOCATION_MANAGED;

	if (!where || where->type >= ARRAY_SIZE(others))
		return CUDA_INVALID_VALUE;
	*pool = where->type == CUDA_LOCATION_DEVICE && !managed ?
			&default_pool :
			&others[where->type][managed];
	return CUDA_OK;
}

FAKE(cuMemGetMemPool, struct pool **pool, const struct cuda_location *where,
     uint32_t type)
{
	return cuMemGetDefaultMemPool(pool, where, type);
}

FAKE(cuMemPoolCreate, struct pool **pool, const void *properties)
{
	*pool = calloc(1, sizeof(**pool));
	return CUDA_OK;
}

FAKE(cuMemPoolDestroy, struct pool *pool)
{
	for (size_t i = 0; i < POOLED_MAX; i++)
		if (pooled[i].pool == pool)
			pooled[i].pool = &orphans;
	free(pool);
	return CUDA_OK;
}

FAKE(cuMemPoolGetAttribute, struct pool *pool, int which, uint64_t *bytes)
{
	*bytes = which == CUDA_POOL_USED ? pool->used : pool->reserved;
	return CUDA_OK;
}

FAKE(cuMemPoolTrimTo, struct pool *pool, size_t bytes)
{
	pool->reserved = ALIGN_UP(pool->used, POOL_GRAIN);
	return CUDA_OK;
}

void fake_synchronized(void)
{
	cuMemPoolTrimTo(&default_pool, 0);
}

FAKE(cuMemAllocFromPoolAsync, uint64_t *address, size_t bytes,
     struct pool *pool, struct stream *stream)
{
	*address = 0;
	if (fake_stream(stream)->capture)
		return fake_capture_alloc(stream->capture, address, bytes);
	while (++*address < POOLED_MAX && pooled[*address].pool)
		continue;
	if (*address == POOLED_MAX)
		return CUDA_OUT_OF_MEMORY;
	pooled[*address].pool = pool;
	pooled[*address].bytes = bytes;
	pool->used += bytes;
	pool->reserved = MAX(pool->reserved, ALIGN_UP(pool->used, POOL_GRAIN));
	return CUDA_OK;
}

FAKE(cuMemAllocAsync, uint64_t *address, size_t bytes, struct stream *stream)
{
	return cuMemAllocFromPoolAsync(address, bytes, &default_pool, stream);
}

FAKE(cuMemFreeAsync, uint64_t address, struct stream *stream)
{
	if (fake_stream(stream)->capture)
		return fake_capture_free(stream->capture, address);
	if (address < POOLED_MAX && pooled[address].pool) {
		pooled[address].pool->used -= pooled[address].bytes;
		pooled[address].pool = NULL;
	}
	return CUDA_OK;
}
