// SPDX-License-Identifier: MIT
/* Plain allocations, and how much memory the program is told that it has. */
#include "libvgpu/cuda/direct/memory/ledger.h"
#include "libvgpu/cuda/direct/memory/memory.h"
#include "libvgpu/cuda/direct/memory/pool.h"
#include "libvgpu/cuda/direct/runtime/capture.h"
#include "libvgpu/cuda/direct/runtime/paging.h"
#include "libvgpu/cuda/direct/runtime/reclaim.h"
#include "libvgpu/cuda/direct/runtime/throttle.h"
#include "libvgpu/cuda/driver/pageable.h"

/* The driver cuts small allocations from pages, and gives large ones their own. */
#define MEMORY_GRAIN 512
#define MEMORY_PAGE PAGEABLE_GRAIN

static uint64_t memory_footprint(uint64_t bytes)
{
	uint64_t grain = bytes > MEMORY_PAGE / 2 ? MEMORY_PAGE : MEMORY_GRAIN;

	return bytes > UINT64_MAX - grain ? bytes : ALIGN_UP(bytes, grain);
}

static int memory_allocate(struct call *call, uint64_t bytes)
{
	int err;
	struct holding *holding = ledger_reserve_here(
		HOLDING_ADDRESS, memory_footprint(bytes), &err);

	return holding ? ledger_allocate(call, holding) : err;
}

static int memory_allocate_pageable(uint64_t *address, uint64_t bytes)
{
	int err;
	struct holding *holding = ledger_reserve_here(
		HOLDING_PAGEABLE, memory_footprint(bytes), &err);

	err = err ?: paging_fetch();
	if (err) {
		ledger_cancel(holding);
		return err;
	}
	err = pageable_new(&holding->pageable, holding->bytes, address);
	pthread_mutex_lock(&process.lock);
	if (err)
		ledger_drop(holding);
	else
		ledger_insert(holding, *address);
	pthread_mutex_unlock(&process.lock);
	paging_release();
	return err;
}

/* We would not hear of the end of any other, such as a green one. */
static bool memory_knows_context(void)
{
	const struct holding *primary;
	void *context = NULL;

	driver.cuCtxGetCurrent(&context);
	PROCESS_GUARD();
	primary = ledger_find(HOLDING_PRIMARY_CONTEXT, 0);
	return (primary && primary->context == context) ||
	       ledger_find(HOLDING_CONTEXT, (uintptr_t)context);
}

int memory_alloc(struct call *call)
{
	uint64_t *address = call_pointer(call, 0), bytes = call_size(call);

	if (address && bytes > MEMORY_PAGE / 2 && paging_is_on() &&
	    memory_knows_context())
		return memory_allocate_pageable(address, bytes);
	return memory_allocate(call, bytes);
}

static int memory_manage(struct call *call)
{
	int err;
	struct holding *holding = ledger_reserve_here(
		HOLDING_ADDRESS, memory_footprint(call_size(call)), &err);

	if (!holding)
		return err;
	return ledger_make_managed(holding) ? ledger_allocate(call, holding) :
					      CUDA_OUT_OF_MEMORY;
}

int memory_alloc_managed(struct call *call)
{
	return reclaim_pin(call, memory_manage, VGPU_OBSTACLE_MANAGED);
}

/* No card aligns its rows to more than the grain. */
int memory_alloc_pitched(struct call *call)
{
	uint64_t width = call->args[2], bytes;

	if (width > UINT64_MAX - MEMORY_GRAIN ||
	    __builtin_mul_overflow(ALIGN_UP(width, MEMORY_GRAIN), call->args[3],
				   &bytes))
		return CUDA_OUT_OF_MEMORY;
	return memory_allocate(call, bytes);
}

/* NULL unless pageable memory starts at @address. */
static void *memory_pageable_context(uint64_t address)
{
	const struct holding *holding;

	PROCESS_GUARD();
	holding = ledger_find(HOLDING_PAGEABLE, address);
	return holding ? holding->context : NULL;
}

/* Like the driver, it waits for all work first. */
static int memory_free_pageable(uint64_t address, void *context)
{
	int err = driver.cuCtxPushCurrent_v2(context);
	struct holding *holding;

	if (err)
		return err;
	err = capture_any() ? throttle_drain() : driver.cuCtxSynchronize();
	driver.cuCtxPopCurrent_v2(&context);
	if (err)
		return err;
	paging_hold();
	pthread_mutex_lock(&process.lock);
	holding = ledger_find(HOLDING_PAGEABLE, address);
	if (holding)
		ledger_take(holding);
	pthread_mutex_unlock(&process.lock);
	if (holding) {
		pageable_free(holding->pageable);
		holding->pageable = NULL;
	}
	ledger_cancel(holding);
	paging_release();
	return CUDA_OK;
}

int memory_free(struct call *call)
{
	void *context =
		paging_is_on() ? memory_pageable_context(call->args[0]) : NULL;

	return context ? memory_free_pageable(call->args[0], context) :
			 ledger_free(call, HOLDING_ADDRESS);
}

static int memory_ask(int device, struct vgpu_info *info)
{
	if (!process_has(device))
		return CUDA_INVALID_DEVICE;
	PROCESS_GUARD();
	pool_recount();
	ledger_review(device);
	return vgpu_endpoint_call(&process.cards[device].end, VGPU_IOC_GET_INFO,
				  info) ?
		       CUDA_DEVICE_UNAVAILABLE :
		       CUDA_OK;
}

int memory_total(struct call *call)
{
	size_t *total = call_pointer(call, 0);
	struct vgpu_info info = { 0 };
	int err = call_vendor(call) ?: memory_ask((int)call->args[1], &info);

	if (!err)
		*total = info.memory_limit_bytes;
	return err;
}

int memory_info(struct call *call)
{
	size_t *unused = call_pointer(call, 0), *total = call_pointer(call, 1);
	struct vgpu_info info = { 0 };
	int device, err = call_vendor(call);
	uint64_t left;

	err = err ?: driver.cuCtxGetDevice(&device);
	err = err ?: memory_ask(device, &info);
	if (err)
		return err;
	left = vgpu_account_left(&info);
	/* What neighbours have on the card can be paged out of the way. */
	if (unused)
		*unused = paging_is_on() || reclaim_makes_room() ?
				  left :
				  MIN(*unused, left);
	if (total)
		*total = info.memory_limit_bytes;
	return CUDA_OK;
}

bool memory_is_pageable(uint64_t address)
{
	const struct holding *holding;

	PROCESS_GUARD();
	list_for_each(holding, &ledger_holdings, link)
		if (holding->pageable &&
		    address - holding->key < holding->bytes)
			return true;
	return false;
}

int memory_export(struct call *call)
{
	if (!paging_is_on() || !memory_is_pageable(call->args[1]))
		return reclaim_share(call);
	cards_complain(
		"%s: memory that can be paged cannot be shared with another process; its operator can turn page_cuda off",
		process.cards[0].name);
	return CUDA_NOT_SUPPORTED;
}
