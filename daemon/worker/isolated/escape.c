// SPDX-License-Identifier: MIT
#include <string.h>

#include "daemon/worker/isolated/addresses.h"
#include "daemon/worker/isolated/alloc.h"
#include "daemon/worker/isolated/backing.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/visible.h"
#include "daemon/worker/isolated/doorbell.h"
#include "daemon/worker/isolated/escape.h"
#include "daemon/worker/isolated/passing.h"
#include "daemon/worker/isolated/placement.h"
#include "daemon/worker/isolated/share.h"
#include "daemon/worker/isolated/version.h"
#include "libvgpu/nvidia/objects.h"
#include "libvgpu/wire/region.h"

#define ESCAPE_STATUS_PAGE_MAX (64 * KIB)

/* The kernel passes these to the card's firmware unread, so they hold no pointer. */
static bool escape_is_for_firmware(uint32_t command)
{
	return command & RM_CONTROL_FIRMWARE ||
	       command >> 16 == RM_CLASS_FIRMWARE;
}

static bool escape_starts_channels(uint32_t command)
{
	return command == RM_GROUP_SCHEDULE || command == RM_CHANNEL_SCHEDULE ||
	       command == RM_CHANNEL_RESET;
}

static void escape_control(struct tenant_call *call, struct rm_control *control)
{
	static const struct allowed firmware = { .name = "a firmware control" };
	const struct allowed *allowed =
		escape_is_for_firmware(control->command) ?
			&firmware :
			call_look_up(ALLOWED_CONTROL, control->command,
				     control->bytes);
	void *params = NULL;

	if (!allowed || control->flags & RM_CONTROL_SERIALISED) {
		call_refuse(call, RM_STATUS_UNSUPPORTED, "control %#x",
			    control->command);
		return;
	}
	if (allowed->is_refused)
		control->status = RM_STATUS_UNSUPPORTED;
	if (allowed->is_refused || allowed->is_ignored)
		return;
	if (control->bytes) {
		params = call_fetch(call, call_original(call, &control->params),
				    control->bytes);
		if (!params || !call_check(call, allowed, params))
			return;
	}
	control->params = (uintptr_t)params;
	if (allowed->rules->kind == RULE_EXPORT)
		return passing_control(call, control,
				       params + allowed->rules->offset);
	if (!call_make(call, control))
		return;
	if (allowed->lists_cards)
		visible_filter_control(control);
	if (control->command == RM_CHANNEL_GET_TOKEN && params &&
	    control->bytes == sizeof(uint32_t))
		doorbell_set_token(control->client, control->object,
				   *(uint32_t *)params);
	if (escape_starts_channels(control->command))
		share_restate();
}

static void escape_free(struct tenant_call *call, struct rm_free *request)
{
	const struct rm_object *object =
		objects_find(request->client, request->object);

	/* The steerer has forgotten it by now. */
	if (!call_make(call, request) && object && !object->memory)
		log_fatal("the driver does not free an object of class %#x",
			  object->class);
	if (call->result || request->status)
		return;
	if (request->object == request->client)
		node_remove_client(request->client);
	doorbell_forget_freed();
	share_restate();
}

/* The steerer would not know the channels below a copy. */
static void escape_duplicate(struct tenant_call *call,
			     struct rm_duplicate *request)
{
	const struct rm_object *source =
		objects_find(request->source_client, request->source);

	if (!node_of_client(request->source_client))
		passing_duplicate(call, request);
	else if (source && (source->class == RM_CLASS_DEVICE ||
			    source->class == RM_CLASS_GROUP ||
			    RM_KIND(source->class) == RM_KIND_CHANNEL))
		call_refuse(call, RM_STATUS_UNSUPPORTED, "a copy of class %#x",
			    source->class);
	else if (alloc_has_room(call) && addresses_may_copy(call, source) &&
		 call_make(call, request))
		addresses_note_copy(
			objects_find(request->client, request->object), source);
}

/*
 * The real one tells of the neighbours' use of the card. This says that no error has
 * been contained, and that its other figures are not to be had.
 */
static struct vidmem *escape_make_status_page(struct tenant_call *call,
					      const struct rm_map *map)
{
	const struct rm_status_page page = { .errors_stamp = RM_STAMP_STEADY };
	struct vidmem *memory;

	if (map->offset || map->bytes > ESCAPE_STATUS_PAGE_MAX) {
		call_refuse(call, RM_STATUS_INVALID,
			    "a part of the status page");
		return NULL;
	}
	memory = backing_take(call, 0, map->bytes);
	if (memory)
		memcpy(backing_of(memory)->data, &page, sizeof(page));
	return memory;
}

static void escape_map(struct tenant_call *call, struct rm_map *map)
{
	const struct rm_object *object = objects_find(map->client, map->memory);
	struct vidmem *memory;
	struct node *mapper;

	if (!call_find_file(call, map->fd, &mapper))
		return;
	if (!object || !mapper) {
		call_refuse(call, RM_STATUS_INVALID, "a mapping of nothing");
		return;
	}
	/* The library names the mapping by this, and reads its offset in a page. */
	call_set_original(call, &map->address,
			  (uint64_t)map->memory << 32 | (uint32_t)map->offset);
	if (RM_KIND(object->class) == RM_KIND_DOORBELL) {
		node_prepare_map(mapper, NULL, 0, RM_DOORBELL_BYTES);
		mapper->maps_doorbell = true;
		return;
	}
	memory = object->class == RM_CLASS_STATUS_PAGE ?
			 escape_make_status_page(call, map) :
			 backing_find(call, map->client, map->memory);
	if (!memory)
		return;
	if (!vgpu_range_fits(map->offset, map->bytes,
			     backing_of(memory)->bytes)) {
		backing_put(memory);
		call_refuse(call, RM_STATUS_INVALID,
			    "a mapping outside of its memory");
		return;
	}
	node_prepare_map(mapper, memory,
			 map->offset / VGPU_NV_PAGE * VGPU_NV_PAGE,
			 map->offset % VGPU_NV_PAGE + map->bytes);
}

static void escape_attach_cards(struct tenant_call *call, uint32_t *ids,
				size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(*ids); i++) {
		if (ids[i] && ids[i] != card.id) {
			call_refuse(call, RM_STATUS_FORBIDDEN, "another card");
			return;
		}
	}
	call_make(call, ids);
}

static void escape_dispatch(struct tenant_call *call, void *arg, size_t bytes)
{
	switch (_IOC_NR(call->request)) {
	case _IOC_NR(RM_CONTROL):
		return escape_control(call, arg);
	case _IOC_NR(RM_ALLOC):
		return alloc_object(call, arg);
	case _IOC_NR(RM_HEAP):
		return alloc_in_heap(call, arg);
	case _IOC_NR(RM_PIN):
		return alloc_by_old_call(call, arg);
	case _IOC_NR(RM_MAKE_VIEW):
		return alloc_view(call, arg);
	case _IOC_NR(RM_FREE):
		return escape_free(call, arg);
	case _IOC_NR(RM_MAP):
		return escape_map(call, arg);
	case RM_MAP_FOR_CARD_NUMBER:
		return placement_add(call, arg);
	case RM_UNMAP_FOR_CARD_NUMBER:
		return placement_remove(call, arg);
	case _IOC_NR(RM_LIST_CARDS):
		if (call_make(call, arg))
			visible_filter_cards(arg, bytes);
		return;
	case _IOC_NR(RM_VERSION):
		return version_check(call, arg);
	case RM_ATTACH_CARDS_NUMBER:
		return escape_attach_cards(call, arg, bytes);
	case RM_OPEN_EVENT_NUMBER:
		if (call_make(call, arg))
			call->result = node_poll(call->node);
		return;
	case _IOC_NR(RM_DUPLICATE):
		return escape_duplicate(call, arg);
	default:
		call_make(call, arg);
	}
}

void escape_call(struct tenant_call *call, uint64_t argument)
{
	unsigned int number = _IOC_NR(call->request);
	size_t bytes = _IOC_SIZE(call->request);
	const struct allowed *allowed =
		call_look_up(ALLOWED_ESCAPE, number, bytes);
	void *arg;

	if (!allowed) {
		call_refuse(call, 0, "escape %#x of %zu bytes", number, bytes);
		return;
	}
	/* The driver heeds only these two, and the ledger must know the call too. */
	call->request =
		_IOC(_IOC_READ | _IOC_WRITE, RM_IOCTL_TYPE, number, bytes);
	arg = call_fetch(call, argument, bytes);
	if (!arg || !call_check(call, allowed, arg) || allowed->is_ignored)
		return;
	/* The steerer goes on using the file on which a client's objects were made. */
	if (number < _IOC_NR(RM_LIST_CARDS))
		call->node = node_of_client(*(uint32_t *)arg) ?: call->node;
	escape_dispatch(call, arg, bytes);
}
