// SPDX-License-Identifier: MIT
#include <string.h>

#include "daemon/worker/isolated/backing.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/placeholder.h"
#include "libvgpu/nvidia/objects.h"
#include "libvgpu/wire/region.h"

/* The driver keeps the handle for us, in an empty range of addresses. */
void placeholder_make(struct tenant_call *call, struct rm_request *request)
{
	const struct rm_object *parent =
		objects_find(request->client, request->parent);
	struct rm_addresses_params nothing = { .space = RM_NO_SPACE };
	struct rm_alloc alloc = { { request->client, 0, request->object,
				    RM_CLASS_ADDRESSES, (uintptr_t)&nothing },
				  sizeof(nothing) };

	if (!parent || !parent->device) {
		call_refuse(call, RM_STATUS_INVALID, "class %#x on no card",
			    request->class);
		return;
	}
	alloc.request.parent = parent->device->handle;
	call->request = RM_ALLOC;
	if (!call_make(call, &alloc))
		return;
	request->object = alloc.request.object;
	*call->status = alloc.status;
}

/* An unprivileged caller can use neither of them with the driver itself. */
void placeholder_make_region(struct tenant_call *call, struct rm_pin *pin)
{
	struct rm_request request = { pin->client, pin->parent, pin->object,
				      pin->class };
	struct vgpu_info info = { 0 };

	placeholder_make(call, &request);
	pin->object = request.object;
	pin->limit = UINT32_MAX;
	if (pin->class == RM_CLASS_VIDEO_MEMORY &&
	    !vgpu_endpoint_call(&loop_end, VGPU_IOC_GET_INFO, &info))
		pin->limit = info.memory_limit_bytes - 1;
}

/* The card interrupts the host whenever a semaphore reaches its threshold. */
static void placeholder_raise_thresholds(const struct backing *backing)
{
	struct rm_semaphore_layout layout = { 0 };

	if (rm_call(&card.own, card.own.subdevice,
		    RM_SUBDEVICE_SEMAPHORE_LAYOUT, &layout) ||
	    !(layout.abilities & RM_SEMAPHORE_HAS_THRESHOLD) ||
	    !vgpu_range_fits(layout.threshold, sizeof(uint64_t), layout.bytes))
		return;
	for (uint64_t i = 0; i < backing->bytes / layout.bytes; i++)
		memset(backing->data + i * layout.bytes + layout.threshold,
		       0xff, sizeof(uint64_t));
}

/*
 * The driver cannot keep semaphores in pinned memory. The library and the card reach
 * them without it, and it would only serve those who wait for one in the kernel.
 */
void placeholder_make_semaphores(struct tenant_call *call,
				 struct rm_request *request,
				 const struct rm_semaphores_params *params)
{
	const struct rm_object *object =
		params ? objects_find(request->client, params->memory) : NULL;
	const struct backing *backing = object ? backing_of(object->memory) :
						 NULL;

	if (!backing) {
		call_refuse(call, RM_STATUS_INVALID,
			    "semaphores that are not in host memory");
		return;
	}
	placeholder_make(call, request);
	if (!call->result && !*call->status)
		placeholder_raise_thresholds(backing);
}
