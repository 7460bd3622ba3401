// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "daemon/worker/isolated/addresses.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/claim.h"

/* What a call may leave in the pool. No recorded program asks for more. */
#define ADDRESSES_POOL_MAX (16 * MIB)

static struct list *addresses_ties(uint32_t client, uint32_t handle)
{
	struct rm_object *object = objects_find(client, handle);

	return object ? &object->ties : NULL;
}

static uint64_t addresses_key(uint32_t client, uint32_t handle)
{
	return (uint64_t)client << 32 | handle;
}

static uint64_t addresses_end(uint64_t start, uint64_t bytes)
{
	return start + MIN(bytes, UINT64_MAX - start);
}

static uint64_t addresses_bytes(const struct claim_model *range)
{
	return range->span.end - range->span.start;
}

bool addresses_has_class(uint32_t class)
{
	return class == RM_CLASS_SPACE || class == RM_CLASS_ADDRESSES ||
	       class == RM_CLASS_RESERVATION;
}

/*
 * A space has a few tables from the start. A range of RM_CLASS_ADDRESSES has none:
 * each mapping there gets addresses of its own, and gives them back.
 */
struct addresses addresses_read(uint32_t class, const void *params)
{
	const struct rm_addresses_params *range = params;
	const struct rm_memory_params *memory = params;

	if (class == RM_CLASS_SPACE)
		return (struct addresses){ class, .bytes = VGPU_NV_PAGE };
	if (class == RM_CLASS_RESERVATION && params)
		return (struct addresses){
			class,		 memory->space, memory->flags,
			memory->address, memory->bytes, memory->more_attributes
		};
	return (struct addresses){ class, params ? range->space : 0 };
}

/* The driver sets the tables of a reservation aside at once, unless that is lazy. */
static enum span_pages addresses_pages(struct addresses range)
{
	return !range.bytes || (range.flags & RM_MEMORY_LAZY &&
				!(range.flags & RM_MEMORY_SPARSE)) ?
		       SPAN_NO_PAGES :
		       SPAN_ANY_PAGES;
}

uint64_t addresses_at_most(struct addresses wanted)
{
	uint32_t pages = wanted.more_attributes & RM_MEMORY_PAGE_KIND;

	if (pages < RM_MEMORY_PAGES_OF_512M)
		return wanted.bytes;
	return wanted.bytes |
	       ((pages == RM_MEMORY_PAGES_OF_512M ? 512 * MIB : 256 * GIB) - 1);
}

bool addresses_have_room(struct tenant_call *call, struct addresses wanted)
{
	return claim_has_room(call, addresses_at_most(wanted),
			      addresses_pages(wanted));
}

/*
 * Before a call, the driver fills the card's one pool with all the tables that it
 * might take. What it did not take stays there until some table is freed.
 */
static void addresses_trim_pool(void)
{
	const struct allowed *allowed =
		call_look_up(ALLOWED_CLASS, RM_CLASS_SPACE, ALLOWED_ANY_SIZE);
	struct rm_free request = { card.own.client, card.own.device };
	void *params = must_have(calloc(1, allowed->bytes));

	if (!rm_alloc(&card.own, card.own.device, RM_CLASS_SPACE, params,
		      allowed->bytes, &request.object))
		rm_ioctl(card.own.fd, RM_FREE, &request);
	free(params);
}

bool addresses_make(struct tenant_call *call, void *arg, uint64_t bytes)
{
	bool is_made = call_make(call, arg);

	if (tables_at_most(bytes, SPAN_ANY_PAGES) > ADDRESSES_POOL_MAX)
		addresses_trim_pool();
	return is_made;
}

void addresses_note(struct rm_object *object, struct addresses made)
{
	const struct rm_object *home = made.class != RM_CLASS_SPACE &&
						       object->device ?
					       object->device :
					       object;
	uint32_t space = made.space ?: home->handle;

	claim_add(&(struct claim_model){
		{ addresses_key(object->client, space), made.start,
		  addresses_end(made.start, made.bytes),
		  addresses_pages(made) },
		.owners = { &object->ties,
			    addresses_ties(object->client, made.space) } });
}

bool addresses_may_copy(struct tenant_call *call,
			const struct rm_object *source)
{
	const struct claim_model *range = source ? claim_of(&source->ties) :
						   NULL;

	return !range ||
	       claim_has_room(call, addresses_bytes(range), SPAN_ANY_PAGES);
}

/* It keeps whatever tables the source comes to have, so it counts them all again. */
void addresses_note_copy(struct rm_object *copy, const struct rm_object *source)
{
	const struct claim_model *range = source ? claim_of(&source->ties) :
						   NULL;

	if (copy && range)
		claim_add(&(struct claim_model){
			{ addresses_key(copy->client, copy->handle),
			  range->span.start, range->span.end, SPAN_ANY_PAGES },
			.owners = { &copy->ties } });
}

bool addresses_has_range(const struct rm_map_for_card *map)
{
	const struct list *home = addresses_ties(map->client, map->space);

	return home && claim_of(home);
}

bool addresses_is_mapped(const struct rm_map_for_card *map, uint64_t address)
{
	const struct list *home = addresses_ties(map->client, map->space);

	return home &&
	       claim_overlaps(home, addresses_ties(map->client, map->device),
			      address, addresses_end(address, 1));
}

/*
 * The tables in a reservation stay when a mapping goes, so a lazy one counts whole
 * from its first mapping on.
 */
bool addresses_may_map(struct tenant_call *call,
		       const struct rm_map_for_card *map)
{
	const struct list *home = addresses_ties(map->client, map->space);
	const struct claim_model *range = home ? claim_of(home) : NULL;

	if (!range || !map->bytes)
		return call_refuse(call, RM_STATUS_INVALID,
				   "a mapping for the card in no range");
	/* The driver fills its pool for that length before it finds it too long. */
	if (map->bytes > addresses_bytes(range) &&
	    !claim_has_room(call, map->bytes, SPAN_ANY_PAGES))
		return false;
	if (!addresses_bytes(range) || range->span.pages != SPAN_NO_PAGES)
		return claim_has_room(call, 0, SPAN_NO_PAGES);
	if (!claim_has_room(call, addresses_bytes(range), SPAN_ANY_PAGES))
		return false;
	claim_fill(home);
	return true;
}

void addresses_note_map(const struct rm_map_for_card *map, uint64_t address)
{
	struct list *home = addresses_ties(map->client, map->space);
	const struct claim_model *range = claim_of(home);

	claim_add(&(struct claim_model){
		{ range->span.space, address,
		  addresses_end(address, map->bytes),
		  addresses_bytes(range) ? SPAN_NO_PAGES : SPAN_ANY_PAGES },
		.is_mapping = true,
		.owners = { home, range->owners[CLAIM_SPACE],
			    addresses_ties(map->client, map->memory),
			    addresses_ties(map->client, map->device) } });
}

bool addresses_may_unmap(struct tenant_call *call,
			 const struct rm_unmap_for_card *unmap)
{
	const struct list *home = addresses_ties(unmap->client, unmap->space);

	return !home ||
	       claim_may_cut(call, home,
			     addresses_ties(unmap->client, unmap->device),
			     unmap->address,
			     addresses_end(unmap->address, unmap->bytes));
}

void addresses_note_unmap(const struct rm_unmap_for_card *unmap)
{
	struct list *home = addresses_ties(unmap->client, unmap->space);
	struct list *device = addresses_ties(unmap->client, unmap->device);

	if (home && unmap->bytes)
		claim_cut(home, device, unmap->address,
			  addresses_end(unmap->address, unmap->bytes));
	else if (home)
		claim_cut_whole(home, device, unmap->address);
}
