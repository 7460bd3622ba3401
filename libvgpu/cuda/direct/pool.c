// SPDX-License-Identifier: MIT
/*
 * A pool, and the memory of a device's graphs, grows and shrinks as the driver
 * sees fit. So it is charged for what the driver says that it holds.
 */
#include <stdlib.h>

#include "libvgpu/cuda/direct/lane.h"
#include "libvgpu/cuda/direct/ledger.h"
#include "libvgpu/cuda/direct/submit.h"
#include "libvgpu/cuda/direct/tenant.h"

struct pool {
	struct list link;
	void *handle; /* NULL for the graphs' */
	int device; /* -1 if its memory is the host's */
	uint64_t charged;
	uint64_t promised; /* of that, for allocations under way */
};

static struct list pools = { &pools, &pools };
static bool graphs_allocate;

static struct pool *pool_get(void *handle, int device)
{
	struct pool *pool;

	list_for_each(pool, &pools, link)
		if (pool->handle == handle &&
		    (handle || pool->device == device))
			return pool;
	pool = malloc(sizeof(*pool));
	if (pool) {
		*pool = (struct pool){ .handle = handle, .device = device };
		list_add_tail(&pool->link, &pools);
	}
	return pool;
}

static uint64_t pool_read(const struct pool *pool, int which)
{
	uint64_t bytes = 0;

	if (pool->handle)
		driver.cuMemPoolGetAttribute(pool->handle, which, &bytes);
	else
		driver.cuDeviceGetGraphMemAttribute(
			pool->device, CUDA_GRAPH_MEMORY_RESERVED, &bytes);
	return bytes;
}

/* False if it holds more than the quota allows. */
static bool pool_count(struct pool *pool)
{
	uint64_t due = pool_read(pool, CUDA_POOL_RESERVED) + pool->promised;

	if (pool->device < 0)
		return true;
	if (due < pool->charged)
		ledger_uncharge(pool->device, pool->charged - due);
	else if (!ledger_charge(pool->device, due - pool->charged))
		return false;
	pool->charged = due;
	return true;
}

/* Asking could spoil a capture, and can wait until that is over. */
void pool_recount(void)
{
	struct pool *pool;

	list_for_each(pool, &pools, link)
		if (!lane_captures)
			pool_count(pool);
}

void pool_squeeze(void)
{
	struct pool *pool;

	if (lane_captures)
		return;
	list_for_each(pool, &pools, link) {
		if (pool->handle)
			driver.cuMemPoolTrimTo(pool->handle, 0);
		else
			driver.cuDeviceGraphMemTrim(pool->device);
	}
	pool_recount();
}

/* A graph gets its memory when it runs, but what cannot fit is refused now. */
static int pool_note_graph_alloc(int device, uint64_t bytes)
{
	struct vgpu_info info = { 0 };
	struct pool *pool;

	if (!tenant_has(device))
		return CUDA_OK;
	TENANT_GUARD();
	pool = pool_get(NULL, device);
	if (!pool ||
	    vgpu_endpoint_call(&tenant.cards[device].end, VGPU_IOC_GET_INFO,
			       &info) ||
	    bytes > info.memory_limit_bytes)
		return CUDA_OUT_OF_MEMORY;
	__atomic_store_n(&graphs_allocate, true, __ATOMIC_RELAXED);
	return CUDA_OK;
}

static int pool_note_node(const struct cuda_alloc_node *node)
{
	if (!node || node->placement.location != CUDA_LOCATION_DEVICE)
		return CUDA_OK;
	return pool_note_graph_alloc(node->placement.device, node->bytes);
}

int pool_add_alloc_node(struct call *call)
{
	return pool_note_node(call_pointer(call, call->hook->at)) ?:
		       call_vendor(call);
}

int pool_add_node(struct call *call)
{
	const struct cuda_node *node = call_pointer(call, call->hook->at);

	return pool_note_node(node && node->type == CUDA_NODE_ALLOC ? &node->alloc : NULL) ?:
		       call_vendor(call);
}

static bool pool_count_graphs(void)
{
	struct pool *pool;
	bool fits = true;

	TENANT_GUARD();
	list_for_each(pool, &pools, link)
		if (!pool->handle)
			fits &= pool_count(pool);
	return fits;
}

static int pool_give_up(void *stream)
{
	driver.cuStreamSynchronize(stream);
	TENANT_GUARD();
	pool_squeeze();
	return CUDA_OUT_OF_MEMORY;
}

int pool_prepare_graph(void *graph, void *stream)
{
	int err;

	if (!__atomic_load_n(&graphs_allocate, __ATOMIC_RELAXED))
		return CUDA_OK;
	err = driver.cuGraphUpload(graph, stream);
	return err || pool_count_graphs() ? err : pool_give_up(stream);
}

int pool_upload_graph(struct call *call)
{
	int err = call_vendor(call);

	return err || pool_count_graphs() ? err :
					    pool_give_up(call_stream(call));
}

static uint64_t pool_shortfall(const struct pool *pool, uint64_t bytes)
{
	uint64_t spare = pool->charged - pool->promised;
	uint64_t used = pool_read(pool, CUDA_POOL_USED);

	spare -= MIN(spare, used);
	return pool->device < 0 ? 0 : bytes - MIN(bytes, spare);
}

/* Charges beforehand for what the pool cannot have room for. */
static struct pool *pool_promise(void *handle, int device, uint64_t bytes,
				 uint64_t *promised)
{
	struct pool *pool;

	TENANT_GUARD();
	pool = pool_get(handle, device);
	if (!pool)
		return NULL;
	*promised = pool_shortfall(pool, bytes);
	if (!ledger_charge(pool->device, *promised)) {
		pool_squeeze();
		*promised = pool_shortfall(pool, bytes);
		if (!ledger_charge(pool->device, *promised))
			return NULL;
	}
	pool->promised += *promised;
	pool->charged += *promised;
	return pool;
}

static bool pool_settle(struct pool *pool, uint64_t promised)
{
	TENANT_GUARD();
	pool->promised -= promised;
	return pool_count(pool);
}

static int pool_allocate(struct call *call, void *handle, int device)
{
	uint64_t *address = call_pointer(call, 0), promised;
	void *stream = call_stream(call);
	struct pool *pool;
	int err;

	if (submit_is_captured(stream))
		return pool_note_graph_alloc(device, call->args[1]) ?:
			       call_vendor(call);
	if (!handle)
		return call_vendor(call);
	pool = pool_promise(handle, device, call->args[1], &promised);
	if (!pool)
		return CUDA_OUT_OF_MEMORY;
	err = call_vendor(call);
	if (pool_settle(pool, promised) || err)
		return err;
	/* It grew by more than was asked for, and that was too much. */
	driver.cuMemFreeAsync(*address, stream);
	*address = 0;
	return pool_give_up(stream);
}

/* A stream may belong to another context than the current one. */
static int pool_stream_device(void *stream, int *device)
{
	void *context;
	int err;

	*device = 0;
	if (tenant.count == 1)
		return CUDA_OK;
	err = driver.cuStreamGetCtx(stream, &context);
	err = err ?: driver.cuCtxPushCurrent_v2(context);
	if (err)
		return err;
	err = driver.cuCtxGetDevice(device);
	driver.cuCtxPopCurrent_v2(&context);
	return err;
}

int pool_alloc(struct call *call)
{
	int device, err = pool_stream_device(call_stream(call), &device);

	return err ?: pool_allocate(call, call_pointer(call, 2), device);
}

int pool_alloc_default(struct call *call)
{
	int device, err = pool_stream_device(call_stream(call), &device);
	void *handle = NULL;

	if (!err && !submit_is_captured(call_stream(call)))
		err = driver.cuDeviceGetMemPool(&handle, device);
	return err ?: pool_allocate(call, handle, device);
}

int pool_create(struct call *call)
{
	const struct cuda_placement *where = call_pointer(call, 1);
	int err = call_vendor(call);

	TENANT_GUARD();
	if (!err)
		pool_get(*(void **)call_pointer(call, 0),
			 where->location == CUDA_LOCATION_DEVICE ?
				 where->device :
				 -1);
	return err;
}

int pool_destroy(struct call *call)
{
	void *handle = call_pointer(call, 0);
	struct pool *pool;
	int err;

	TENANT_GUARD();
	pool = handle ? pool_get(handle, -1) : NULL;
	err = call_vendor(call);
	if (!pool || (err && pool->device >= 0))
		return err;
	ledger_uncharge(pool->device, pool->charged);
	list_del(&pool->link);
	free(pool);
	return err;
}

int pool_trim(struct call *call)
{
	int err = call_vendor(call);

	TENANT_GUARD();
	pool_recount();
	return err;
}
