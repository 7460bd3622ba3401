// SPDX-License-Identifier: MIT
/*
 * A pool, and the memory of a device's graphs, grows and shrinks as the driver
 * sees fit. So it is charged for what the driver says that it holds.
 */
#include <stdlib.h>

#include "libvgpu/cuda/direct/memory/graph.h"
#include "libvgpu/cuda/direct/memory/ledger.h"
#include "libvgpu/cuda/direct/memory/pool.h"
#include "libvgpu/cuda/direct/runtime/capture.h"
#include "libvgpu/cuda/direct/runtime/paging.h"
#include "libvgpu/cuda/direct/runtime/process.h"
#include "libvgpu/cuda/direct/runtime/reclaim.h"
#include "libvgpu/cuda/direct/runtime/throttle.h"

struct pool {
	struct list link;
	void *handle; /* NULL for the graphs' */
	int device; /* -1 if its memory is the host's */
	bool managed; /* with no device, it takes that of its first stream */
	uint64_t charged;
	bool growing; /* an allocation is under way, and has been charged */
	bool proven; /* the driver knows the handle */
};

/* Spans an allocation, so that each is charged for its own growth. */
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list pools = { &pools, &pools };

static struct pool *pool_find(void *handle, int device)
{
	struct pool *pool;

	list_for_each(pool, &pools, link)
		if (pool->handle == handle &&
		    (handle || pool->device == device))
			return pool;
	return NULL;
}

static struct pool *pool_get(void *handle, int device)
{
	struct pool *pool = pool_find(handle, device);

	if (pool)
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
	uint64_t due = pool_read(pool, CUDA_POOL_RESERVED);

	if (pool->device < 0 || pool->growing)
		return true;
	if (due < pool->charged)
		ledger_uncharge(pool->device, pool->charged - due,
				pool->managed);
	else if (!ledger_charge(pool->device, due - pool->charged,
				pool->managed))
		return false;
	pool->charged = due;
	return true;
}

/* Asking could spoil a capture, and can wait until that is over. */
bool pool_recount(void)
{
	bool may_shrink = false;
	struct pool *pool;

	if (capture_any())
		return true;
	list_for_each(pool, &pools, link) {
		pool_count(pool);
		may_shrink |= pool->charged > pool_read(pool, CUDA_POOL_USED);
	}
	return may_shrink;
}

void pool_squeeze(void)
{
	struct pool *pool;

	if (capture_any())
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

	if (!process_has(device))
		return CUDA_OK;
	PROCESS_GUARD();
	pool = pool_get(NULL, device);
	if (!pool ||
	    vgpu_endpoint_call(&process.cards[device].end, VGPU_IOC_GET_INFO,
			       &info) ||
	    bytes > info.memory_limit_bytes)
		return CUDA_OUT_OF_MEMORY;
	graph_any_allocates = true;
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

	PROCESS_GUARD();
	list_for_each(pool, &pools, link)
		if (!pool->handle)
			fits &= pool_count(pool);
	return fits;
}

static int pool_give_up(void *stream)
{
	driver.cuStreamSynchronize(stream);
	PROCESS_GUARD();
	pool_squeeze();
	return CUDA_OUT_OF_MEMORY;
}

static bool pool_has_room(int device, uint64_t need)
{
	const struct pool *pool = pool_find(NULL, device);
	uint64_t charged = pool ? pool->charged : 0;
	struct vgpu_info info = { 0 };

	if (need <= charged)
		return true;
	ledger_review(device);
	vgpu_endpoint_call(&process.cards[device].end, VGPU_IOC_GET_INFO,
			   &info);
	return need - charged <= vgpu_account_left(&info);
}

/* An upload that runs out of memory in driver 580 never gives back what it has got. */
static bool pool_may_upload(void *graph)
{
	uint64_t need;
	int device = 0;

	PROCESS_GUARD();
	need = graph_need(graph, &device);
	if (pool_has_room(device, need))
		return true;
	pool_squeeze();
	return pool_has_room(device, need);
}

static int pool_end_upload(int err, void *stream)
{
	if (err == CUDA_OUT_OF_MEMORY || (!err && !pool_count_graphs()))
		return pool_give_up(stream);
	return err;
}

int pool_prepare_graph(void *graph, void *stream)
{
	int err;

	if (!graph_any_allocates)
		return CUDA_OK;
	err = pool_may_upload(graph) ? paging_fetch() : CUDA_OUT_OF_MEMORY;
	if (err)
		return err;
	err = driver.cuGraphUpload(graph, stream);
	paging_release();
	return pool_end_upload(err, stream);
}

int pool_upload_graph(struct call *call)
{
	if (!pool_may_upload(call_pointer(call, 0)))
		return CUDA_OUT_OF_MEMORY;
	return pool_end_upload(paging_look(call), call_stream(call));
}

static bool pool_charge_growth(struct pool *pool, uint64_t bytes)
{
	uint64_t used = pool_read(pool, CUDA_POOL_USED);
	uint64_t spare = pool->charged - MIN(pool->charged, used);
	uint64_t more = pool->device < 0 ? 0 : bytes - MIN(bytes, spare);

	pool->growing = ledger_charge(pool->device, more, pool->managed);
	if (pool->growing)
		pool->charged += more;
	return pool->growing;
}

/* Charges beforehand for what the pool cannot have room for. */
static struct pool *pool_promise(void *handle, int device, uint64_t bytes)
{
	struct pool *pool;

	PROCESS_GUARD();
	pool = pool_get(handle, device);
	if (pool && pool->managed && pool->device < 0)
		pool->device = device;
	if (!pool || pool_charge_growth(pool, bytes))
		return pool;
	pool_squeeze();
	return pool_charge_growth(pool, bytes) ? pool : NULL;
}

static void pool_forget(struct pool *pool)
{
	ledger_uncharge(pool->device, pool->charged, pool->managed);
	list_del(&pool->link);
	free(pool);
}

/* Ends @call, which gave @err. False if the pool has grown past the quota. */
static bool pool_settle(struct pool *pool, struct holding *piece,
			const struct call *call, int err)
{
	bool fits;

	PROCESS_GUARD();
	pool->growing = false;
	pool->proven |= !err;
	fits = pool_count(pool);
	if (err || !fits) {
		ledger_drop(piece);
	} else {
		piece->pool = pool;
		piece->length = call->args[1];
		ledger_insert(piece, *(uint64_t *)call_pointer(call, 0));
	}
	if (!pool->proven)
		pool_forget(pool);
	return fits;
}

/* A graph's allocation is of the kind of the pool that it names. */
static int pool_note_captured(void *handle, int device, uint64_t bytes)
{
	const struct pool *pool;

	pthread_mutex_lock(&process.lock);
	pool = handle ? pool_find(handle, device) : NULL;
	if (pool && (pool->device >= 0 || !pool->managed))
		device = pool->device;
	pthread_mutex_unlock(&process.lock);
	return pool_note_graph_alloc(device, bytes);
}

static int pool_allocate(struct call *call, void *handle, int device)
{
	uint64_t *address = call_pointer(call, 0);
	void *stream = call_stream(call);
	int err = CUDA_OUT_OF_MEMORY;
	struct holding *piece;
	struct pool *pool;
	bool fits = true;

	if (capture_has(stream))
		return pool_note_captured(handle, device, call->args[1]) ?:
			       call_vendor(call);
	if (!handle)
		return call_vendor(call);
	piece = ledger_reserve(HOLDING_ADDRESS, device, 0);
	if (!piece)
		return CUDA_OUT_OF_MEMORY;
	pthread_mutex_lock(&pool_lock);
	pool = pool_promise(handle, device, call->args[1]);
	if (pool) {
		err = throttle_await_room() ?: call_vendor(call);
		fits = pool_settle(pool, piece, call, err);
	} else {
		ledger_cancel(piece);
	}
	pthread_mutex_unlock(&pool_lock);
	if (fits || err)
		return err;
	/* It grew by more than was asked for, and that was too much. */
	driver.cuMemFreeAsync(*address, stream);
	*address = 0;
	return pool_give_up(stream);
}

int pool_free(struct call *call)
{
	int err = memory_free(call);

	PROCESS_GUARD();
	throttle_recount_soon(pool_recount);
	return err;
}

/* A stream may belong to another context than the current one. */
static int pool_stream_device(void *stream, int *device)
{
	void *context;
	int err;

	*device = 0;
	if (process.count == 1)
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
	void *own;

	/* The pool may be another card's than the stream's. */
	for (int card = 0; process.count > 1 && card < process.count; card++)
		if (!driver.cuDeviceGetDefaultMemPool(&own, card) &&
		    own == call_pointer(call, 2))
			device = card;
	return err ?: pool_allocate(call, call_pointer(call, 2), device);
}

int pool_alloc_default(struct call *call)
{
	int device, err = pool_stream_device(call_stream(call), &device);
	void *handle = NULL;

	if (!err && !capture_has(call_stream(call)))
		err = driver.cuDeviceGetMemPool(&handle, device);
	return err ?: pool_allocate(call, handle, device);
}

/* After a @call whose first argument has been given the pool. */
static int pool_learn(const struct call *call, uint32_t type,
		      struct cuda_location where)
{
	struct pool *pool;

	PROCESS_GUARD();
	pool = pool_get(*(void **)call_pointer(call, 0),
			where.type == CUDA_LOCATION_DEVICE ? where.device : -1);
	if (pool) {
		pool->managed = type == CUDA_ALLOCATION_MANAGED;
		pool->proven = true;
	}
	if (type == CUDA_ALLOCATION_MANAGED)
		reclaim_pin_for_good(VGPU_OBSTACLE_MANAGED);
	return CUDA_OK;
}

int pool_create(struct call *call)
{
	const struct cuda_placement *kind = call_pointer(call, 1);

	return call_vendor(call) ?:
				   pool_learn(call, kind->type,
					      (struct cuda_location){ kind->location,
								      kind->device });
}

int pool_look_up(struct call *call)
{
	const struct cuda_location *where = call_pointer(call, 1);

	return call_vendor(call) ?:
		       pool_learn(call, (uint32_t)call->args[2], *where);
}

/* What was allocated from a pool outlives it, and takes its charge along. */
static void pool_bequeath(struct pool *pool)
{
	struct holding *piece;

	list_for_each(piece, &ledger_holdings, link) {
		if (piece->pool != pool)
			continue;
		piece->pool = NULL;
		piece->device = pool->device;
		piece->is_managed = pool->managed;
		piece->bytes = MIN(piece->length, pool->charged);
		pool->charged -= piece->bytes;
	}
	pool_forget(pool);
}

int pool_destroy(struct call *call)
{
	void *handle = call_pointer(call, 0);
	struct pool *pool;
	int err;

	pthread_mutex_lock(&pool_lock);
	pthread_mutex_lock(&process.lock);
	pool = handle ? pool_get(handle, -1) : NULL;
	err = call_vendor(call);
	if (pool && (!err || !pool->proven))
		pool_bequeath(pool);
	pthread_mutex_unlock(&process.lock);
	pthread_mutex_unlock(&pool_lock);
	return err;
}

int pool_trim(struct call *call)
{
	int err = call_vendor(call);

	PROCESS_GUARD();
	pool_recount();
	return err;
}
