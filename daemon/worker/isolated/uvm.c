// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/claim.h"
#include "daemon/worker/isolated/uvm.h"
#include "libvgpu/nvidia/calls.h"
#include "libvgpu/nvidia/mappings.h"
#include "libvgpu/nvidia/objects.h"
#include "libvgpu/wire/region.h"

/* Calls that leave something of the driver's behind, until UVM_CALL_FREE. */
#define UVM_RANGES_MAX 65536
/* For its spans. Those of the resource manager start with a client. */
#define UVM_SPACE 0

/* A backing that the card has at the tenant's address. */
struct area {
	struct list link;
	uint64_t base;
	struct vidmem *memory;
	uint32_t handle; /* in the worker's own client */
	bool is_managed;
};

static struct list areas = { &areas, &areas };
/*
 * The ledger knows one space of addresses: that of the first file to use one, which
 * stays to the worker's end. NVML starts UVM too, but only starts it.
 */
static struct node *space;
static unsigned int range_count;

static uint64_t area_bytes(const struct area *area)
{
	return backing_of(area->memory)->bytes;
}

static struct area *area_find(uint64_t address, uint64_t bytes)
{
	struct area *area;

	list_for_each(area, &areas, link)
		if (vgpu_range_fits(address - area->base, bytes,
				    area_bytes(area)))
			return area;
	return NULL;
}

static void area_free(struct area *area)
{
	struct rm_free request = { card.own.client, card.own.device,
				   area->handle };

	rm_ioctl(card.own.fd, RM_FREE, &request);
	backing_put(area->memory);
	list_del(&area->link);
	free(area);
}

static uint32_t uvm_free_range(uint64_t base, uint64_t bytes)
{
	union {
		struct uvm_free_570 old;
		char bytes[sizeof(struct uvm_free_570)];
	} request = { { base, bytes } };
	uint32_t status;

	if (calls_foreign(space->fd, UVM_CALL_FREE, &request))
		return RM_STATUS_INVALID;
	memcpy(&status, request.bytes + card.branch->uvm_free_status,
	       sizeof(status));
	range_count -= !status;
	return status;
}

/* The driver has made it, so its addresses do not wrap. */
static void uvm_claim(uint64_t base, uint64_t bytes, enum span_pages pages,
		      bool is_mapping)
{
	struct list *home = mappings_ties(base);

	if (home)
		claim_add(&(struct claim_model){
			{ UVM_SPACE, base, base + bytes, pages },
			is_mapping,
			{ home } });
}

static uint32_t area_place(const struct area *area)
{
	struct uvm_make_range range = { area->base, area_bytes(area) };
	struct uvm_map map = { .base = range.base,
			       .bytes = range.bytes,
			       .placements = { { card.uuid, UVM_MAP_ATOMIC } },
			       .count = 1,
			       .fd = card.own.fd,
			       .client = card.own.client,
			       .memory = area->handle };

	if (calls_foreign(space->fd, UVM_CALL_MAKE_RANGE, &range))
		return RM_STATUS_INVALID;
	if (range.status)
		return range.status;
	range_count++;
	if (rm_ioctl(space->fd, UVM_CALL_MAP, &map) || map.status) {
		uvm_free_range(range.base, range.bytes);
		return map.status ?: RM_STATUS_INVALID;
	}
	uvm_claim(range.base, range.bytes, SPAN_NO_PAGES, false);
	uvm_claim(range.base, range.bytes, SPAN_ANY_PAGES, true);
	return 0;
}

static bool uvm_has_room(struct tenant_call *call, uint64_t bytes,
			 enum span_pages pages)
{
	if (range_count >= UVM_RANGES_MAX)
		return call_refuse(call, RM_STATUS_NO_MEMORY,
				   "too many ranges");
	return claim_has_room(call, bytes, pages);
}

static bool uvm_claim_space(struct tenant_call *call)
{
	if (!space) {
		space = call->node;
		object_get(&space->object);
	}
	return call->node == space ||
	       call_refuse(call, RM_STATUS_UNSUPPORTED, "a second space");
}

static struct area *area_new(struct tenant_call *call, uint64_t base,
			     uint64_t bytes)
{
	struct rm_request place = { card.own.client, card.own.device };
	struct vidmem *memory;
	struct area *area;
	uint32_t status;

	memory = uvm_has_room(call, bytes, SPAN_ANY_PAGES) ?
			 backing_take(call, 0, bytes) :
			 NULL;
	if (!memory)
		return NULL;
	place.object = ++card.own.last_handle;
	area = must_have(malloc(sizeof(*area)));
	*area = (struct area){ .base = base,
			       .memory = memory,
			       .handle = place.object };
	list_add_tail(&area->link, &areas);
	status = backing_pin(backing_of(memory), card.pin_fd, &place, 0);
	status = status ?: area_place(area);
	if (!status)
		return area;
	area_free(area);
	call_refuse(call, status, "memory for UVM: status %#x", status);
	return NULL;
}

const struct backing *uvm_map(struct tenant_call *call, uint64_t address,
			      uint64_t bytes)
{
	struct area *area = area_find(address, bytes);

	if (!uvm_claim_space(call))
		return NULL;
	/* The word of its end is still to come, and would free the new one. */
	if (area && area->is_managed) {
		call_refuse(call, 0, "managed memory in place of other");
		return NULL;
	}
	if (!area || area->base != address) {
		area = area_new(call, address, bytes);
		if (!area)
			return NULL;
		area->is_managed = true;
	}
	return backing_of(area->memory);
}

void uvm_unmap(uint64_t address, uint64_t bytes)
{
	struct area *area, *ahead;

	list_for_each_safe(area, ahead, &areas, link)
		if (area->is_managed &&
		    vgpu_range_fits(area->base - address, area_bytes(area),
				    bytes) &&
		    !uvm_free_range(area->base, area_bytes(area)))
			area_free(area);
	claim_settle();
}

/* Without these flags, a kernel could read and write all of the worker's memory. */
static void uvm_initialize(struct tenant_call *call,
			   struct uvm_initialize *params)
{
	uint64_t flags = params->flags;

	params->flags |= UVM_WITHOUT_HMM | UVM_WITHOUT_PROCESS;
	call_make(call, params);
	params->flags = flags;
}

/* Nothing moves, but a stream may be waiting for the word that it has. */
static void uvm_migrate(const struct uvm_migrate *params)
{
	const struct area *area =
		area_find(params->semaphore, sizeof(uint32_t));

	if (area && !(params->semaphore % sizeof(uint32_t)))
		__atomic_store_n((uint32_t *)(backing_of(area->memory)->data +
					      (params->semaphore - area->base)),
				 params->payload, __ATOMIC_RELEASE);
}

static void uvm_free(struct tenant_call *call, const uint64_t *base)
{
	struct area *area = area_find(*base, 1);

	if (!call_make(call, (void *)base))
		return;
	range_count -= !!range_count;
	if (area)
		area_free(area);
}

/* A range for launches is one page, of any size. Another has no tables of its own. */
static void uvm_make_range(struct tenant_call *call,
			   struct uvm_make_range *range)
{
	enum span_pages pages = call->request == UVM_CALL_MAKE_RANGE ?
					SPAN_NO_PAGES :
					SPAN_ANY_PAGES;

	if (!uvm_has_room(call, VGPU_NV_PAGE, pages) || !call_make(call, range))
		return;
	range_count++;
	uvm_claim(range->base, VGPU_NV_PAGE, pages, false);
}

/* UVM takes the largest pages that the memory has, and that all three numbers fit. */
static enum span_pages uvm_pages(const struct uvm_map *map)
{
	const struct rm_object *object = objects_find(map->client, map->memory);
	bool fits =
		!((map->base | map->bytes | map->offset) % TABLES_LARGE_PAGE);

	return fits && object && object->has_large_pages ? SPAN_LARGE_PAGES :
							   SPAN_ANY_PAGES;
}

/* A mapping that fails may have cut into the old ones or not, so we make sure. */
static bool uvm_clear(const struct uvm_map *map)
{
	struct uvm_unmap unmap = { map->base, map->bytes, card.uuid };

	return !calls_foreign(space->fd, UVM_CALL_UNMAP, &unmap) &&
	       !unmap.status;
}

static void uvm_map_memory(struct tenant_call *call, struct uvm_map *map)
{
	struct list *home = mappings_ties(map->base);
	uint64_t end = map->base + map->bytes;
	enum span_pages pages = uvm_pages(map);
	bool is_made;

	if (!claim_has_room(call, map->bytes, pages))
		return;
	is_made = call_make(call, map);
	if (home && (is_made || (claim_overlaps(home, NULL, map->base, end) &&
				 uvm_clear(map))))
		claim_cut(home, NULL, map->base, end);
	if (is_made)
		uvm_claim(map->base, map->bytes, pages, true);
}

static void uvm_unmap_memory(struct tenant_call *call, struct uvm_unmap *unmap)
{
	struct list *home = mappings_ties(unmap->base);
	uint64_t end = unmap->base + unmap->bytes;

	if ((!home || claim_may_cut(call, home, NULL, unmap->base, end)) &&
	    call_make(call, unmap) && home)
		claim_cut(home, NULL, unmap->base, end);
}

static void uvm_dispatch(struct tenant_call *call, void *params)
{
	const struct uvm_make_range *range = params;

	switch (call->request) {
	case UVM_CALL_INITIALIZE:
		return uvm_initialize(call, params);
	case UVM_CALL_MAKE_POOL:
		area_new(call, range->base, range->bytes);
		return;
	case UVM_CALL_FREE:
		return uvm_free(call, params);
	case UVM_CALL_MAKE_RANGE:
	case UVM_CALL_MAKE_LAUNCH_RANGE:
		return uvm_make_range(call, params);
	case UVM_CALL_MAP:
		return uvm_map_memory(call, params);
	case UVM_CALL_UNMAP:
		return uvm_unmap_memory(call, params);
	default:
		call_make(call, params);
	}
}

static bool uvm_uses_space(unsigned int request)
{
	return request != UVM_CALL_INITIALIZE &&
	       request != UVM_CALL_TIE_PROCESS &&
	       request != UVM_CALL_ASK_PAGEABLE;
}

void uvm_call(struct tenant_call *call, uint64_t argument)
{
	const struct allowed *allowed =
		call_look_up(ALLOWED_UVM, call->request, ALLOWED_ANY_SIZE);
	void *params;

	if (!allowed) {
		call_refuse(call, 0, "UVM's call %#x", call->request);
		return;
	}
	if (!allowed->bytes)
		return;
	params = call_fetch(call, argument, allowed->bytes);
	if (!params || !call_check(call, allowed, params) ||
	    (uvm_uses_space(call->request) && !uvm_claim_space(call)))
		return;
	if (call->request == UVM_CALL_MIGRATE)
		uvm_migrate(params);
	if (!allowed->is_ignored)
		uvm_dispatch(call, params);
}
