// SPDX-License-Identifier: MIT
/* A context takes memory itself, and its end frees what was allocated in it. */
#include "libvgpu/cuda/direct/memory/ledger.h"
#include "libvgpu/cuda/direct/memory/pool.h"
#include "libvgpu/cuda/direct/runtime/capture.h"
#include "libvgpu/cuda/direct/runtime/paging.h"
#include "libvgpu/cuda/direct/runtime/placement.h"
#include "libvgpu/cuda/direct/runtime/steering.h"

/* Spans the calls that start and end contexts, whose addresses are used again. */
static pthread_mutex_t context_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int retains[CARDS_MAX];

static struct holding *context_reserve(enum holding_kind kind, int device)
{
	const struct card *card = &process.cards[device];
	struct holding *holding =
		ledger_reserve(kind, device, card->context_bytes);

	if (!holding)
		cards_complain(
			"%s: a context needs %llu MiB of the memory quota, and less is free (see 'vgpuctl show')",
			card->name, card->context_bytes / MIB);
	return holding;
}

/* Under MPS, or with a driver that we do not know, the estimate is all there is. */
static int context_make(struct call *call, struct holding *holding)
{
	struct vgpu_account *account = &process.accounts[holding->device];
	uint64_t before = vgpu_account_seen(account);
	int err = call_vendor(call);

	holding->is_seen = vgpu_account_seen(account) >
			   before + holding->bytes / 2;
	return err;
}

static int context_steer(int device)
{
	PROCESS_GUARD();
	return steering_attach(device);
}

static void context_before_end(void *context)
{
	PROCESS_GUARD();
	inflight_forget_context(&process.inflight, context);
}

static void context_ended(void *context)
{
	PROCESS_GUARD();
	capture_forget_context(context);
	ledger_drop_context(context);
	pool_recount();
}

int context_create(struct call *call)
{
	const struct placement *placement = process.placement;
	int device = (int)call->args[call->hook->at], err;
	struct holding *holding;

	if (!process_has(device))
		return CUDA_INVALID_DEVICE;
	if (placement && placement->has_space_profile) {
		cards_complain(
			"%s: a space profile has only the primary context; use cuDevicePrimaryCtxRetain, or a time profile",
			process.cards[device].name);
		return CUDA_NOT_SUPPORTED;
	}
	holding = context_reserve(HOLDING_CONTEXT, device);
	if (!holding)
		return CUDA_OUT_OF_MEMORY;
	pthread_mutex_lock(&context_lock);
	err = ledger_settle(call, holding, context_make(call, holding));
	pthread_mutex_unlock(&context_lock);
	return err ?: context_steer(device);
}

int context_destroy(struct call *call)
{
	int err;

	pthread_mutex_lock(&context_lock);
	paging_hold();
	context_before_end(call_pointer(call, 0));
	err = ledger_free(call, HOLDING_CONTEXT);
	if (!err)
		context_ended(call_pointer(call, 0));
	paging_release();
	pthread_mutex_unlock(&context_lock);
	return err;
}

static int context_start_primary(struct call *call, int device)
{
	struct holding *holding =
		context_reserve(HOLDING_PRIMARY_CONTEXT, device);
	int err = holding ? context_make(call, holding) : CUDA_OUT_OF_MEMORY;

	PROCESS_GUARD();
	if (err) {
		ledger_drop(holding);
		return err;
	}
	process.primaries[device] = *(void **)call_pointer(call, 0);
	holding->context = process.primaries[device];
	ledger_insert(holding, device);
	return CUDA_OK;
}

int context_retain(struct call *call)
{
	int device = (int)call->args[1], err;

	if (!process_has(device))
		return CUDA_INVALID_DEVICE;
	pthread_mutex_lock(&context_lock);
	err = process.primaries[device] ? call_vendor(call) :
					  context_start_primary(call, device);
	if (!err)
		retains[device]++;
	pthread_mutex_unlock(&context_lock);
	return err ?: context_steer(device);
}

static int context_end_primary(struct call *call, bool resets)
{
	int device = (int)call->args[0], active = 1, err;
	unsigned int flags;

	if (!process_has(device))
		return CUDA_INVALID_DEVICE;
	pthread_mutex_lock(&context_lock);
	paging_hold();
	if (resets || retains[device] <= 1) {
		context_before_end(process.primaries[device]);
		if (process.placement)
			process.placement->forget_primary();
	}
	err = call_vendor(call);
	if (!err && !resets && retains[device])
		retains[device]--;
	driver.cuDevicePrimaryCtxGetState(device, &flags, &active);
	if (!active) {
		context_ended(process.primaries[device]);
		process.primaries[device] = NULL;
	}
	paging_release();
	pthread_mutex_unlock(&context_lock);
	return err;
}

int context_release(struct call *call)
{
	return context_end_primary(call, false);
}

int context_reset(struct call *call)
{
	return context_end_primary(call, true);
}

int context_set_limit(struct call *call)
{
	int device, err = call_vendor(call);

	if (driver.cuCtxGetDevice(&device) || !process_has(device))
		return err;
	PROCESS_GUARD();
	ledger_review(device);
	return err;
}
