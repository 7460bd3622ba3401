// SPDX-License-Identifier: MIT
#include "daemon/worker/isolated/addresses.h"
#include "daemon/worker/isolated/alloc.h"
#include "daemon/worker/isolated/backing.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/debt.h"
#include "daemon/worker/isolated/doorbell.h"
#include "daemon/worker/isolated/placeholder.h"
#include "daemon/worker/isolated/share.h"
#include "libvgpu/nvidia/calls.h"
#include "libvgpu/nvidia/objects.h"
#include "libvgpu/wire/region.h"

/* Each takes some of the host's kernel memory. */
#define ALLOC_OBJECTS_MAX 65536

static void alloc_client(struct tenant_call *call, struct rm_request *request)
{
	if (!node_has_room_for_client()) {
		call_refuse(call, RM_STATUS_NO_MEMORY, "too many clients");
		return;
	}
	/* A handle of its own choice could be one that another process is to get. */
	request->client = request->parent = request->object = 0;
	if (call_make(call, request))
		node_add_client(call->node, request->object);
}

/* CUDA has the card cache some, and a launch takes it twice as long without that. */
static uint32_t alloc_pin_flags(uint32_t more_attributes)
{
	if ((more_attributes & RM_MEMORY_CARD_CACHING) != RM_MEMORY_CARD_CACHES)
		return 0;
	return RM_PIN_SCATTERED | RM_PIN_CACHED | RM_PIN_CARD_CACHES;
}

/*
 * The driver makes it first, so that the tenant gets its answers. It writes through
 * the last three, and may round *@bytes up past what has been offered.
 */
static void alloc_host_memory(struct tenant_call *call, void *arg,
			      struct rm_request place, const uint32_t *handle,
			      const uint64_t *bytes,
			      const uint32_t *more_attributes)
{
	struct vidmem *memory;

	if (!backing_await(call, 0, *bytes) || !call_make(call, arg))
		return;
	place.object = *handle;
	memory = backing_take(call, 0, *bytes);
	if (memory)
		*call->status = backing_exchange(
			memory, &place, alloc_pin_flags(*more_attributes));
	else
		calls_foreign(call->node->fd, RM_FREE,
			      &(struct rm_free){ place.client, place.parent,
						 place.object });
	backing_put(memory);
}

/* The driver writes to *@handle and *@attributes. */
static void alloc_video_memory(struct tenant_call *call, void *arg,
			       uint32_t client, const uint32_t *handle,
			       const uint32_t *attributes)
{
	struct rm_object *object;

	if (!debt_is_settled()) {
		call_wait(call);
		return;
	}
	if (call_make(call, arg)) {
		object = objects_find(client, *handle);
		if (object)
			object->has_large_pages =
				!(~*attributes & RM_MEMORY_LARGE_PAGES);
	} else if (*call->status == RM_STATUS_NO_MEMORY && debt_collect()) {
		call_wait(call);
	}
}

static void alloc_addresses(struct tenant_call *call,
			    struct rm_request *request, const void *params)
{
	struct addresses wanted = addresses_read(request->class, params);

	if (addresses_have_room(call, wanted) &&
	    addresses_make(call, request, addresses_at_most(wanted)))
		addresses_note(objects_find(request->client, request->object),
			       addresses_read(request->class, params));
}

static void alloc_channel(struct tenant_call *call, struct rm_request *request,
			  const struct rm_channel_params *params)
{
	uint64_t offset = params->control_offset + RM_CHANNEL_PUT_OFFSET;
	struct vidmem *memory;

	if (!doorbell_has_room()) {
		call_refuse(call, RM_STATUS_NO_MEMORY, "too many channels");
		return;
	}
	memory = backing_find(call, request->client, params->control_memory);
	if (!memory)
		return;
	if (offset % sizeof(uint32_t) ||
	    !vgpu_range_fits(offset, sizeof(uint32_t),
			     backing_of(memory)->bytes)) {
		call_refuse(call, RM_STATUS_INVALID,
			    "a channel outside of its memory");
	} else if (call_make(call, request)) {
		doorbell_add(request->client, request->object, memory,
			     (void *)(backing_of(memory)->data + offset));
		return;
	}
	backing_put(memory);
}

/* The driver would take the class from the parameters, where it could be any. */
static void alloc_any_event(struct tenant_call *call,
			    struct rm_request *request)
{
	request->class = RM_CLASS_FILE_EVENT;
	call_make(call, request);
	request->class = RM_CLASS_ANY_EVENT;
}

static void alloc_view_by_class(struct tenant_call *call,
				struct rm_request *request,
				const struct rm_view_params *params)
{
	if (!params || !(params->flags & RM_VIEW_FOR_KERNEL) ||
	    backing_suits_kernel(call, request->client, params->memory,
				 params->limit))
		call_make(call, request);
}

static bool alloc_is_on_own_card(struct tenant_call *call,
				 const struct rm_device_params *params)
{
	return (params ? params->instance : 0) == card.own.instance ||
	       call_refuse(call, RM_STATUS_FORBIDDEN, "another card");
}

bool alloc_has_room(struct tenant_call *call)
{
	return objects_count() < ALLOC_OBJECTS_MAX ||
	       call_refuse(call, RM_STATUS_NO_MEMORY, "too many objects");
}

/* For what the ledger does not note. */
static void alloc_count(uint32_t client, uint32_t parent, uint32_t handle,
			uint32_t class)
{
	pthread_mutex_lock(&vidmem_lock);
	must_have(objects_add(client, parent, handle, class));
	pthread_mutex_unlock(&vidmem_lock);
}

static void alloc_checked(struct tenant_call *call, struct rm_request *request,
			  void *params)
{
	struct rm_memory_params *memory = params;
	uint32_t class = request->class;

	if (class == RM_CLASS_HOST_MEMORY && params)
		alloc_host_memory(call, request, *request, &request->object,
				  &memory->bytes, &memory->more_attributes);
	else if (class == RM_CLASS_VIDEO_MEMORY && params)
		alloc_video_memory(call, request, request->client,
				   &request->object, &memory->attributes);
	else if (addresses_has_class(class))
		alloc_addresses(call, request, params);
	else if (class == RM_CLASS_SEMAPHORES)
		placeholder_make_semaphores(call, request, params);
	else if (class == RM_CLASS_MAPPER)
		placeholder_make(call, request);
	else if (class == RM_CLASS_VIEW)
		alloc_view_by_class(call, request, params);
	else if (class == RM_CLASS_ANY_EVENT)
		alloc_any_event(call, request);
	else if (RM_KIND(class) == RM_KIND_CHANNEL && params)
		alloc_channel(call, request, params);
	else if (class == RM_CLASS_HOST_MEMORY ||
		 class == RM_CLASS_VIDEO_MEMORY ||
		 RM_KIND(class) == RM_KIND_CHANNEL)
		call_refuse(call, RM_STATUS_INVALID, "missing parameters");
	else if ((class != RM_CLASS_DEVICE ||
		  alloc_is_on_own_card(call, params)) &&
		 call_make(call, request) &&
		 RM_KIND(class) == RM_KIND_DOORBELL &&
		 !doorbell_open(class, &share_steerer))
		log_fatal("cannot have a doorbell of class %#x", class);
}

void alloc_object(struct tenant_call *call, struct rm_request *request)
{
	const struct allowed *allowed =
		call_look_up(ALLOWED_CLASS, request->class, ALLOWED_ANY_SIZE);
	uint64_t address = call_original(call, &request->params);
	struct rm_alloc_with_rights *rights = (void *)request;
	struct rm_alloc *plain = (void *)request;
	bool has_rights = call->request == RM_ALLOC_WITH_RIGHTS;
	void *params = NULL;

	if (!allowed || (has_rights && rights->flags)) {
		call_refuse(call, RM_STATUS_UNSUPPORTED, "class %#x",
			    request->class);
		return;
	}
	if (allowed->is_refused) {
		*call->status = RM_STATUS_FORBIDDEN;
		return;
	}
	if (address && allowed->bytes) {
		params = call_fetch(call, address, allowed->bytes);
		if (!params || !call_check(call, allowed, params))
			return;
	}
	request->params = (uintptr_t)params;
	*(has_rights ? &rights->bytes : &plain->bytes) =
		params ? allowed->bytes : 0;
	if (rm_is_client_class(request->class))
		alloc_client(call, request);
	else if (alloc_has_room(call))
		alloc_checked(call, request, params);
}

/* At a fixed address, the driver takes more than it tells. */
static void alloc_video_in_heap(struct tenant_call *call, struct rm_heap *heap)
{
	heap->plain.flags &= ~RM_MEMORY_FIXED;
	alloc_video_memory(call, heap, heap->client, &heap->plain.memory,
			   &heap->plain.attributes);
}

static struct addresses alloc_read_addresses(const struct rm_heap *heap)
{
	return (struct addresses){
		RM_CLASS_RESERVATION, heap->space,
		heap->plain.flags,    heap->plain.address,
		heap->plain.bytes,    heap->plain.more_attributes
	};
}

static void alloc_addresses_in_heap(struct tenant_call *call,
				    struct rm_heap *heap)
{
	struct addresses wanted = alloc_read_addresses(heap);

	if (!addresses_have_room(call, wanted) ||
	    !addresses_make(call, heap, addresses_at_most(wanted)))
		return;
	alloc_count(heap->client, heap->parent, heap->plain.memory,
		    RM_CLASS_RESERVATION);
	addresses_note(objects_find(heap->client, heap->plain.memory),
		       alloc_read_addresses(heap));
}

/* Of its other functions some have pointers, and the libraries need none. */
void alloc_in_heap(struct tenant_call *call, struct rm_heap *heap)
{
	const struct rm_request place = { heap->client, heap->parent };

	if (heap->function == RM_HEAP_INFO)
		call_make(call, heap);
	else if (heap->function != RM_HEAP_ALLOC ||
		 heap->plain.more_attributes & RM_MEMORY_EXTENDED)
		call_refuse(call, RM_STATUS_UNSUPPORTED,
			    "function %u of the heap", heap->function);
	else if (!alloc_has_room(call))
		return;
	else if (heap->plain.flags & RM_MEMORY_VIRTUAL)
		alloc_addresses_in_heap(call, heap);
	else if (heap->plain.attributes & RM_MEMORY_NOT_VIDEO)
		alloc_host_memory(call, heap, place, &heap->plain.memory,
				  &heap->plain.bytes,
				  &heap->plain.more_attributes);
	else
		alloc_video_in_heap(call, heap);
}

static void alloc_pinned(struct tenant_call *call, struct rm_pin *pin)
{
	const struct rm_request place = { pin->client, pin->parent,
					  pin->object };
	bool is_new = pin->class == RM_CLASS_HOST_MEMORY;
	uint64_t address = is_new ? 0 : call_original(call, &pin->address);
	struct vidmem *memory;
	struct node *mapper;

	if (!call_find_file(call, is_new ? pin->fd : -1, &mapper))
		return;
	if (!is_new && (pin->class != RM_CLASS_PINNED_MEMORY || !address ||
			address % VGPU_NV_PAGE)) {
		call_refuse(call, RM_STATUS_UNSUPPORTED,
			    "memory of class %#x, by its old call", pin->class);
		return;
	}
	memory = alloc_has_room(call) ?
			 backing_take(call, address, pin->limit + 1) :
			 NULL;
	if (!memory)
		return;
	pin->status = backing_give(memory, &place, is_new ? 0 : pin->flags);
	if (is_new)
		call_set_original(call, &pin->address,
				  (uint64_t)pin->object << 32);
	if (mapper && !pin->status)
		node_prepare_map(mapper, memory, 0, backing_of(memory)->bytes);
	else
		backing_put(memory);
}

void alloc_by_old_call(struct tenant_call *call, struct rm_pin *pin)
{
	if (pin->class != RM_CLASS_REGISTERS &&
	    pin->class != RM_CLASS_VIDEO_MEMORY)
		alloc_pinned(call, pin);
	else if (alloc_has_room(call))
		placeholder_make_region(call, pin);
}

/* The driver would free it with its memory, so that cannot be exchanged any more. */
void alloc_view(struct tenant_call *call, struct rm_view *view)
{
	struct rm_object *memory;

	/* The driver would make an object of any class that is named here. */
	if (view->class != RM_CLASS_VIEW) {
		call_refuse(call, RM_STATUS_UNSUPPORTED, "a view of class %#x",
			    view->class);
		return;
	}
	if (view->flags & RM_VIEW_FOR_KERNEL &&
	    !backing_suits_kernel(call, view->client, view->memory,
				  view->limit))
		return;
	memory = objects_find(view->client, view->memory);
	if (!memory || !memory->device) {
		call_refuse(call, RM_STATUS_INVALID, "a view of nothing");
		return;
	}
	if (!alloc_has_room(call) || !call_make(call, view))
		return;
	memory->is_in_use = true;
	alloc_count(view->client, memory->device->handle, view->object,
		    RM_CLASS_VIEW);
}
