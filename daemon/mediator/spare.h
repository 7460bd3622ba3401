/* SPDX-License-Identifier: MIT */
/*
 * Memory that a gate has freed, and may take again without a call: see
 * VGPU_SOCKET_GET_SPARE. The core counts it as used until it is collected.
 */
#ifndef MEDIATOR_SPARE_H
#define MEDIATOR_SPARE_H

#include "libvgpu/base/list.h"
#include "libvgpu/transport/serve.h"

struct channel;
struct scheduler;

struct spare {
	struct window window;
	_Atomic uint64_t *word; /* the gate may write anything there */
	struct list open; /* under the lock */
};

/* @spare is all zeroes. Even a failure needs spare_fini(), as does no attempt. */
int spare_init(struct spare *spare);
void spare_fini(struct spare *spare);

/* Opens it, unless somebody may come to wait for the memory. */
void spare_offer_locked(struct channel *channel, uint64_t now);
/* Closes all of a device's, and uncharges what they held. False if none was open. */
bool spare_collect_locked(struct scheduler *scheduler, uint64_t now);

#endif
