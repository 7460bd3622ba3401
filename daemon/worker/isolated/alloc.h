/* SPDX-License-Identifier: MIT */
/* The tenant's calls that make the driver's objects, once they have passed their own rules. */
#ifndef ISOLATED_ALLOC_H
#define ISOLATED_ALLOC_H

#include "daemon/worker/isolated/call.h"
#include "libvgpu/nvidia/abi.h"

/* For one more object. Fails as the functions of call.h do. */
bool alloc_has_room(struct tenant_call *call);

void alloc_object(struct tenant_call *call, struct rm_request *request);
void alloc_in_heap(struct tenant_call *call, struct rm_heap *heap);
void alloc_by_old_call(struct tenant_call *call, struct rm_pin *pin);
void alloc_view(struct tenant_call *call, struct rm_view *view);

#endif
