// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/worker/isolated/addresses.h"
#include "daemon/worker/isolated/backing.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/doorbell.h"
#include "daemon/worker/isolated/placement.h"

/* Memory with more of them stays video memory. */
#define PLACEMENTS_MAX 4
#define PLACEMENT_CALL_MAX 64

union placement {
	struct rm_map_for_card map;
	char call[PLACEMENT_CALL_MAX];
};

/* The end of that call, wherever the branch has it */
struct placement_end {
	uint64_t address;
	uint32_t status;
};

struct placements {
	unsigned int request;
	uint64_t rings; /* of the doorbell, before the first */
	size_t count;
	union placement all[PLACEMENTS_MAX];
	uint64_t reach; /* the card has had nothing from here on */
};

static struct placement_end *placement_end(union placement *placement,
					   unsigned int request)
{
	return (void *)(placement->call + _IOC_SIZE(request) -
			sizeof(struct placement_end));
}

void placement_add(struct tenant_call *call, struct rm_map_for_card *map)
{
	uint64_t rings = doorbell_count_rings();
	struct placements *placements;
	struct rm_object *object;

	if (map->flags & RM_PLACE_FOR_KERNEL &&
	    !backing_suits_kernel(call, map->client, map->memory,
				  map->bytes - 1))
		return;
	if (!addresses_may_map(call, map) ||
	    !addresses_make(call, map, map->bytes))
		return;
	addresses_note_map(map,
			   placement_end((void *)map, call->request)->address);
	object = objects_find(map->client, map->memory);
	if (!object || !object->memory || backing_of(object->memory))
		return;
	placements = object->note;
	if (!placements) {
		placements = must_have(malloc(sizeof(*placements)));
		*placements = (struct placements){ call->request, rings };
		object->note = placements;
	}
	placements->reach = MAX(placements->reach, map->offset + map->bytes);
	if (placements->count == PLACEMENTS_MAX ||
	    _IOC_SIZE(call->request) > PLACEMENT_CALL_MAX)
		object->is_in_use = true;
	else
		memcpy(&placements->all[placements->count++], map,
		       _IOC_SIZE(call->request));
}

/* False if @object has no mapping that @unmap touches. */
static bool placement_forget(struct rm_object *object,
			     const struct rm_unmap_for_card *unmap)
{
	struct placements *placements = object->note;
	bool is_touched = false;

	for (size_t i = placements ? placements->count : 0; i--;) {
		union placement *one = &placements->all[i];
		uint64_t start =
			placement_end(one, placements->request)->address;

		if (one->map.space != unmap->space ||
		    (unmap->address - start >= one->map.bytes &&
		     start - unmap->address >= unmap->bytes))
			continue;
		/* Only a part of it may have gone. */
		if (start != unmap->address ||
		    (unmap->bytes && unmap->bytes != one->map.bytes))
			object->is_in_use = true;
		*one = placements->all[--placements->count];
		is_touched = true;
	}
	return is_touched;
}

/* The driver goes by the address, and graphics does not name the memory. */
void placement_remove(struct tenant_call *call, struct rm_unmap_for_card *unmap)
{
	struct rm_object *object = objects_find(unmap->client, unmap->memory);
	struct rm_object *device = objects_find(unmap->client, unmap->device);

	if (!addresses_may_unmap(call, unmap) || !call_make(call, unmap))
		return;
	addresses_note_unmap(unmap);
	if (!device || !device->device ||
	    (object && placement_forget(object, unmap)))
		return;
	list_for_each(object, &device->device->children, sibling)
		if (placement_forget(object, unmap) && !unmap->bytes)
			return;
}

/* The processor reads video memory very slowly, so fresh memory is left unread. */
bool placement_copy(const struct rm_object *object, char *data, uint64_t bytes)
{
	const struct placements *placements = object->note;
	struct rm_map map = { object->client, object->device->handle,
			      object->handle };
	void *video;

	if (!placements || placements->rings == doorbell_count_rings())
		return true;
	map.bytes = MIN(placements->reach, bytes);
	video = card_map(node_of_client(object->client)->fd, &map);
	if (!video)
		return false;
	memcpy(data, video, map.bytes);
	munmap(video, map.bytes);
	return true;
}

/* Another range may have the handle by now, and nothing has been charged there. */
void placement_prune(struct placements *placements)
{
	for (size_t i = placements ? placements->count : 0; i--;) {
		union placement *one = &placements->all[i];
		uint64_t start =
			placement_end(one, placements->request)->address;

		if (!addresses_is_mapped(&one->map, start))
			*one = placements->all[--placements->count];
	}
}

uint32_t placement_restore(const struct placements *placements)
{
	for (size_t i = 0; placements && i < placements->count; i++) {
		union placement one = placements->all[i];
		const struct placement_end *end =
			placement_end(&one, placements->request);

		/* To free a range of addresses ends the mappings in it. */
		if (!addresses_has_range(&one.map))
			continue;
		one.map.flags |= RM_PLACE_FIXED;
		if (rm_ioctl(node_of_client(one.map.client)->fd,
			     placements->request, &one))
			return RM_STATUS_INVALID;
		if (end->status)
			return end->status;
		addresses_note_map(&one.map, end->address);
	}
	return 0;
}
