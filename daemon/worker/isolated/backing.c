// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "daemon/worker/isolated/backing.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/placement.h"
#include "libvgpu/nvidia/calls.h"
#include "libvgpu/nvidia/objects.h"
#include "libvgpu/wire/region.h"

/* The libraries ask for 512 KiB at most. */
#define BACKING_FOR_KERNEL_MAX (2 * MIB)

uint64_t backing_limit;
static uint64_t backing_bytes;

void backing_decline(const struct offer *offer)
{
	struct vgpu_nv_unused reply = { .header.opcode = VGPU_NV_UNUSED,
					.window = offer->window,
					.offset = offer->offset };

	if (offer->bytes)
		loop_send(&reply.header);
}

static void backing_release(void *data)
{
	struct backing *backing = data;

	backing_bytes -= backing->bytes;
	backing_decline(&(struct offer){ backing->window->query.id,
					 backing->offset, backing->bytes });
	object_put(&backing->window->object);
	free(backing);
}

bool backing_await(struct tenant_call *call, uint64_t address, uint64_t bytes)
{
	if (!bytes || bytes > backing_limit - backing_bytes)
		return call_refuse(call, RM_STATUS_NO_MEMORY,
				   "more than %llu MiB of pinned memory",
				   backing_limit / MIB);
	bytes = ALIGN_UP(bytes, VGPU_NV_PAGE);
	if (call->offer.bytes >= bytes)
		return true;
	if (call->offer.is_lacking)
		return call_refuse(call, RM_STATUS_NO_MEMORY,
				   "memory for which the client has no window");
	call_need(call, address ? VGPU_NV_NEEDS_PINNED : VGPU_NV_NEEDS_WINDOW,
		  address, bytes);
	return false;
}

struct vidmem *backing_take(struct tenant_call *call, uint64_t address,
			    uint64_t bytes)
{
	struct offer *offer = &call->offer;
	struct window *window = window_find(offer->window);
	struct backing *backing;

	if (!backing_await(call, address, bytes))
		return NULL;
	bytes = ALIGN_UP(bytes, VGPU_NV_PAGE);
	if (!window || offer->offset % VGPU_NV_PAGE ||
	    !vgpu_range_fits(offer->offset, bytes, window->bytes))
		log_fatal("the client offered memory outside of its windows");

	backing = must_have(malloc(sizeof(*backing)));
	*backing = (struct backing){ window, offer->offset, bytes,
				     window->data + offer->offset };
	object_get(&window->object);
	backing_bytes += bytes;
	offer->bytes = 0;
	return must_have(vidmem_wrap(backing_release, backing));
}

struct backing *backing_of(const struct vidmem *memory)
{
	return memory ? vidmem_unwrap(memory) : NULL;
}

void backing_put(struct vidmem *memory)
{
	pthread_mutex_lock(&vidmem_lock);
	vidmem_put(memory);
	pthread_mutex_unlock(&vidmem_lock);
}

uint32_t backing_pin(const struct backing *backing, int card_fd,
		     const struct rm_request *handle, uint32_t flags)
{
	struct rm_pin pin = {
		.client = handle->client,
		.parent = handle->parent,
		.object = handle->object,
		.class = RM_CLASS_PINNED_MEMORY,
		.flags = (flags ?: RM_PIN_SCATTERED | RM_PIN_CACHED),
		.address = (uintptr_t)backing->data,
		.limit = backing->bytes - 1,
		.fd = -1,
	};

	pin.flags = (pin.flags & ~RM_PIN_MAPPING) | RM_PIN_NO_MAPPING;
	return rm_ioctl(card_fd, RM_PIN, &pin) ? RM_STATUS_INVALID : pin.status;
}

uint32_t backing_give(struct vidmem *memory, const struct rm_request *handle,
		      uint32_t flags)
{
	struct node *node = node_of_client(handle->client);
	struct rm_object *object;
	uint32_t status;

	/* With 0 the driver would choose a handle, and not tell us. */
	if (!node || !handle->object)
		return RM_STATUS_INVALID;
	if (node->card_fd < 0)
		node->card_fd = card_open_node(node->fd);
	status = backing_pin(backing_of(memory), node->card_fd, handle, flags);
	if (status)
		return status;
	pthread_mutex_lock(&vidmem_lock);
	object = must_have(objects_add(handle->client, handle->parent,
				       handle->object, RM_CLASS_PINNED_MEMORY));
	object->memory = vidmem_get(memory);
	pthread_mutex_unlock(&vidmem_lock);
	return 0;
}

uint32_t backing_exchange(struct vidmem *memory,
			  const struct rm_request *handle, uint32_t flags)
{
	struct rm_free old = { handle->client, handle->parent, handle->object };
	const struct node *node = node_of_client(handle->client);

	if (!node || calls_foreign(node->fd, RM_FREE, &old))
		return RM_STATUS_INVALID;
	return old.status ?: backing_give(memory, handle, flags);
}

static uint32_t backing_replace_video(struct vidmem *memory,
				      struct rm_object *object)
{
	const struct rm_request place = { object->client,
					  object->device->handle,
					  object->handle };
	const struct backing *backing = backing_of(memory);
	struct placements *placements = object->note;
	uint32_t status;

	if (!placement_copy(object, backing->data, backing->bytes))
		return RM_STATUS_NO_MEMORY;
	placement_prune(placements);
	object->note = NULL;
	status = backing_exchange(memory, &place, 0);
	status = status ?: placement_restore(placements);
	free(placements);
	return status;
}

struct vidmem *backing_find(struct tenant_call *call, uint32_t client,
			    uint32_t handle)
{
	struct rm_object *object = objects_find(client, handle);
	struct vidmem *memory = object ? object->memory : NULL;
	uint32_t status;

	if (backing_of(memory))
		return vidmem_get(memory);
	if (!memory || !object->device || object->is_in_use ||
	    vidmem_is_shared(memory)) {
		call_refuse(call, RM_STATUS_UNSUPPORTED,
			    "a mapping of class %#x%s",
			    object ? object->class : 0,
			    memory ? ", which the card already uses" : "");
		return NULL;
	}
	memory = backing_take(call, 0, vidmem_bytes(memory));
	status = memory ? backing_replace_video(memory, object) : 0;
	if (!status)
		return memory;
	backing_put(memory);
	call_refuse(call, status,
		    "video memory that could not be exchanged: status %#x",
		    status);
	return NULL;
}

bool backing_suits_kernel(struct tenant_call *call, uint32_t client,
			  uint32_t handle, uint64_t limit)
{
	struct vidmem *memory;

	if (limit >= BACKING_FOR_KERNEL_MAX)
		return call_refuse(call, RM_STATUS_NO_MEMORY,
				   "so large a mapping for the kernel");
	memory = backing_find(call, client, handle);
	if (!memory)
		return false;
	backing_put(memory);
	return true;
}
