/* SPDX-License-Identifier: MIT */
/* What this process has been charged, and for what. */
#ifndef CUDA_LEDGER_H
#define CUDA_LEDGER_H

#include "libvgpu/base/list.h"
#include "libvgpu/cuda/direct/runtime/vendor.h"

enum holding_kind {
	HOLDING_ADDRESS,
	HOLDING_ARRAY,
	HOLDING_CONTEXT,
	HOLDING_PRIMARY_CONTEXT, /* by device */
	HOLDING_GRAPH, /* an executable one, which its pool pays for */
	HOLDING_HANDLE,
	HOLDING_MAPPING,
	HOLDING_PAGEABLE,
};

struct holding {
	enum holding_kind kind;
	uint64_t key;
	struct list link;
	int device;
	uint64_t bytes; /* charged */
	bool is_managed;
	bool is_seen; /* a context that the kernel's ledger has too */
	void *context; /* whose end frees it, or NULL */
	struct pageable *pageable; /* freed with it, under a hold */

	/* Virtual memory lasts while it has a handle or a mapping. */
	unsigned int handles, mappings;
	struct holding *mapped;
	uint64_t length; /* of a mapping, or of what a pool pays for */
	void *pool;
};

/* These take the process's lock. */

/*
 * Charges for a holding that is not in the ledger yet, and waits for room on a
 * oversubscribed device; NULL past the quota.
 */
struct holding *ledger_reserve(enum holding_kind kind, int device,
			       uint64_t bytes);
/* For an allocation in the current context; NULL, with a result in @err. */
struct holding *ledger_reserve_here(enum holding_kind kind, uint64_t bytes,
				    int *err);
/* For one that has been reserved. It drops the holding if it fails, past the quota. */
bool ledger_make_managed(struct holding *holding);
/* After the allocating @call has given @err. Its first argument points at the new key. */
int ledger_settle(const struct call *call, struct holding *holding, int err);
/* Ends the freeing @call, whose first argument is the key. */
int ledger_free(struct call *call, enum holding_kind kind);
/* Gives back what was reserved, or was taken out. */
void ledger_cancel(struct holding *holding);

static inline int ledger_allocate(struct call *call, struct holding *holding)
{
	return ledger_settle(call, holding, call_vendor(call));
}

/* These need the lock. */
extern struct list ledger_holdings;
bool ledger_charge(int device, uint64_t bytes, bool is_managed);
void ledger_uncharge(int device, uint64_t bytes, bool is_managed);
/* Brings the charge up to date with what the kernel driver has been seen to do. */
void ledger_review(int device);
void ledger_insert(struct holding *holding, uint64_t key);
struct holding *ledger_find(enum holding_kind kind, uint64_t key);
void ledger_take(struct holding *holding);
/* Takes out, uncharges and frees. */
void ledger_drop(struct holding *holding);
void ledger_drop_context(void *context);

#endif
