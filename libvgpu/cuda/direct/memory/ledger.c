// SPDX-License-Identifier: MIT
#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "libvgpu/cuda/direct/memory/ledger.h"
#include "libvgpu/cuda/direct/memory/pool.h"
#include "libvgpu/cuda/direct/runtime/process.h"
#include "libvgpu/cuda/direct/runtime/reclaim.h"
#include "libvgpu/cuda/direct/runtime/throttle.h"
#include "libvgpu/cuda/driver/pageable.h"
#include "libvgpu/nvidia/calls.h"

static void *tree;
struct list ledger_holdings = { &ledger_holdings, &ledger_holdings };

static int ledger_compare(const void *one, const void *other)
{
	const struct holding *a = one, *b = other;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

static bool ledger_tell(int device, unsigned int cmd, uint64_t bytes)
{
	int err;

	if (!bytes || !process_has(device))
		return !bytes;
	err = vgpu_account_tell(&process.accounts[device], cmd, bytes);
	if (err == -ENOMEM)
		reclaim_explain_shortage(device);
	return !err;
}

/* The kernel's ledger never sees managed memory, which would hide as much of it. */
bool ledger_charge(int device, uint64_t bytes, bool is_managed)
{
	if (!ledger_tell(device, VGPU_IOC_CHARGE_MEMORY, bytes))
		return false;
	if (!is_managed || !bytes ||
	    vgpu_account_take(&process.accounts[device], bytes))
		return true;
	ledger_tell(device, VGPU_IOC_UNCHARGE_MEMORY, bytes);
	return false;
}

void ledger_uncharge(int device, uint64_t bytes, bool is_managed)
{
	if (is_managed && bytes && process_has(device))
		vgpu_account_add(&process.accounts[device], -(int64_t)bytes);
	ledger_tell(device, VGPU_IOC_UNCHARGE_MEMORY, bytes);
}

static bool ledger_try_charge(const struct holding *holding)
{
	if (holding->kind == HOLDING_PAGEABLE)
		return ledger_tell(holding->device, VGPU_IOC_CHARGE_BUFFER,
				   holding->bytes);
	return ledger_charge(holding->device, holding->bytes, false);
}

/* Most of a context is its threads' stacks, which the driver resizes. */
void ledger_review(int device)
{
	struct holding *holding;

	calls_review(&process.payers[device]);
	list_for_each(holding, &ledger_holdings, link)
		if (holding->device == device && holding->is_seen)
			holding->bytes = vgpu_account_correct(
				&process.accounts[device], holding->bytes,
				process.cards[device].context_bytes);
}

static bool ledger_charge_for(const struct holding *holding)
{
	PROCESS_GUARD();
	if (ledger_try_charge(holding))
		return true;
	pool_squeeze();
	ledger_review(holding->device);
	return ledger_try_charge(holding);
}

struct holding *ledger_reserve(enum holding_kind kind, int device,
			       uint64_t bytes)
{
	struct holding *holding = malloc(sizeof(*holding));

	if (!holding)
		return NULL;
	*holding = (struct holding){ kind, .device = device, .bytes = bytes };
	list_init(&holding->link);
	if (!ledger_charge_for(holding)) {
		free(holding);
		return NULL;
	}
	if (!bytes || !throttle_await_room())
		return holding;
	ledger_cancel(holding);
	return NULL;
}

struct holding *ledger_reserve_here(enum holding_kind kind, uint64_t bytes,
				    int *err)
{
	struct holding *holding;
	int device;

	*err = driver.cuCtxGetDevice(&device);
	if (*err)
		return NULL;
	holding = ledger_reserve(kind, device, bytes);
	if (holding)
		driver.cuCtxGetCurrent(&holding->context);
	else
		*err = CUDA_OUT_OF_MEMORY;
	return holding;
}

bool ledger_make_managed(struct holding *holding)
{
	holding->is_managed = vgpu_account_take(
		&process.accounts[holding->device], holding->bytes);
	if (holding->is_managed)
		return true;
	ledger_cancel(holding);
	return false;
}

struct holding *ledger_find(enum holding_kind kind, uint64_t key)
{
	struct holding **found =
		tfind(&(struct holding){ kind, key }, &tree, ledger_compare);

	return found ? *found : NULL;
}

void ledger_take(struct holding *holding)
{
	if (!list_empty(&holding->link))
		tdelete(holding, &tree, ledger_compare);
	list_del(&holding->link);
}

void ledger_drop(struct holding *holding)
{
	if (!holding)
		return;
	ledger_take(holding);
	if (holding->pageable)
		pageable_free(holding->pageable);
	if (holding->kind == HOLDING_PAGEABLE)
		ledger_tell(holding->device, VGPU_IOC_UNCHARGE_BUFFER,
			    holding->bytes);
	else
		ledger_uncharge(holding->device, holding->bytes,
				holding->is_managed);
	free(holding);
}

void ledger_insert(struct holding *holding, uint64_t key)
{
	/* A key that is handed out again was freed by a call that we lack. */
	ledger_drop(ledger_find(holding->kind, key));
	holding->key = key;
	/* With no memory to note it in, it stays charged for good. */
	if (tsearch(holding, &tree, ledger_compare))
		list_add_tail(&holding->link, &ledger_holdings);
}

void ledger_drop_context(void *context)
{
	struct holding *holding, *ahead;

	pageable_forget_context(context);
	list_for_each_safe(holding, ahead, &ledger_holdings, link)
		if (context && holding->context == context)
			ledger_drop(holding);
}

void ledger_cancel(struct holding *holding)
{
	PROCESS_GUARD();
	ledger_drop(holding);
}

int ledger_settle(const struct call *call, struct holding *holding, int err)
{
	PROCESS_GUARD();
	if (err)
		ledger_drop(holding);
	else
		ledger_insert(holding, *(uint64_t *)call_pointer(call, 0));
	return err;
}

/* The holding goes first: another thread may get its key as soon as it is free. */
int ledger_free(struct call *call, enum holding_kind kind)
{
	struct holding *holding;
	int err;

	pthread_mutex_lock(&process.lock);
	holding = ledger_find(kind, call->args[0]);
	if (holding)
		ledger_take(holding);
	pthread_mutex_unlock(&process.lock);
	err = call_vendor(call);

	PROCESS_GUARD();
	if (err && holding)
		ledger_insert(holding, holding->key);
	else
		ledger_drop(holding);
	return err;
}
