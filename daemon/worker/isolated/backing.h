/* SPDX-License-Identifier: MIT */
/*
 * Whatever the tenant would map from the driver is a part of one of its windows
 * instead, which the card gets as pinned host memory. So only plain memory crosses
 * to the tenant. The ledger's references keep a backing, as they do video memory.
 */
#ifndef ISOLATED_BACKING_H
#define ISOLATED_BACKING_H

#include "daemon/worker/isolated/call.h"
#include "daemon/worker/runtime/window.h"
#include "libvgpu/nvidia/abi.h"

struct backing {
	struct window *window;
	uint64_t offset, bytes;
	char *data;
};

/* One worker's backings have this many bytes at most. */
extern uint64_t backing_limit;

/*
 * Takes the call's offer, or asks for one: for new memory, or with @address for
 * that of the tenant. Fails as the functions of call.h do.
 */
struct vidmem *backing_take(struct tenant_call *call, uint64_t address,
			    uint64_t bytes);
/* The same, but it leaves the offer with the call. */
bool backing_await(struct tenant_call *call, uint64_t address, uint64_t bytes);
/* NULL for video memory, or for none. */
struct backing *backing_of(const struct vidmem *memory);
void backing_put(struct vidmem *memory);
/* Gives back an offer that the call has not taken. */
void backing_decline(const struct offer *offer);

/*
 * Makes @handle the pinned @backing, through @card_fd. @flags are the driver's, or
 * 0 for cached memory. Returns the driver's status.
 */
uint32_t backing_pin(const struct backing *backing, int card_fd,
		     const struct rm_request *handle, uint32_t flags);
/* The same in one of the tenant's clients, which then has a reference to @memory. */
uint32_t backing_give(struct vidmem *memory, const struct rm_request *handle,
		      uint32_t flags);
/* The same in place of an object that nothing has used yet, which is freed. */
uint32_t backing_exchange(struct vidmem *memory,
			  const struct rm_request *handle, uint32_t flags);

/*
 * A reference to the backing of one of the tenant's objects. Video memory becomes
 * one, unless something but the card's own mappings has it.
 * Fails as the functions of call.h do.
 */
struct vidmem *backing_find(struct tenant_call *call, uint32_t client,
			    uint32_t handle);
/*
 * Before the driver maps @limit + 1 bytes for itself. They must be in a window: video
 * memory would fill the card's BAR, which the neighbours need.
 */
bool backing_suits_kernel(struct tenant_call *call, uint32_t client,
			  uint32_t handle, uint64_t limit);

#endif
