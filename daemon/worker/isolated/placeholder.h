/* SPDX-License-Identifier: MIT */
/*
 * Objects that graphics makes as it starts, and then never uses. The tenant gets a
 * handle that has nothing behind it. The caller has seen to it that there is room.
 */
#ifndef ISOLATED_PLACEHOLDER_H
#define ISOLATED_PLACEHOLDER_H

#include "daemon/worker/isolated/call.h"
#include "libvgpu/nvidia/abi.h"

void placeholder_make(struct tenant_call *call, struct rm_request *request);
/* For the card's registers, or for all of its memory. It also tells their size. */
void placeholder_make_region(struct tenant_call *call, struct rm_pin *pin);
void placeholder_make_semaphores(struct tenant_call *call,
				 struct rm_request *request,
				 const struct rm_semaphores_params *params);

#endif
