/* SPDX-License-Identifier: MIT */
/*
 * The claims for the spaces and ranges of addresses that the tenant has from the
 * resource manager, and for its mappings in them. Each function that takes a call
 * comes before the driver is asked, and fails as those of call.h do.
 */
#ifndef ISOLATED_ADDRESSES_H
#define ISOLATED_ADDRESSES_H

#include "daemon/worker/isolated/call.h"
#include "libvgpu/nvidia/objects.h"

/* What the tenant asks for, or has got. */
struct addresses {
	uint32_t class;
	uint32_t space; /* its handle, or 0 for the device's own */
	uint32_t flags;
	uint64_t start, bytes;
	uint32_t more_attributes;
};

bool addresses_has_class(uint32_t class);
/* @params are those of such a class, or NULL. */
struct addresses addresses_read(uint32_t class, const void *params);
/* Its size, once the driver has rounded that up to pages of more than 2 MiB. */
uint64_t addresses_at_most(struct addresses wanted);
bool addresses_have_room(struct tenant_call *call, struct addresses wanted);
/* As call_make(), for a call that reserves or maps @bytes. */
bool addresses_make(struct tenant_call *call, void *arg, uint64_t bytes);
void addresses_note(struct rm_object *object, struct addresses made);

/* @source may be any object, or NULL. */
bool addresses_may_copy(struct tenant_call *call,
			const struct rm_object *source);
void addresses_note_copy(struct rm_object *copy,
			 const struct rm_object *source);

/* Whether the range that it names is there. */
bool addresses_has_range(const struct rm_map_for_card *map);
/* Whether that range has a mapping at @address, through the same device. */
bool addresses_is_mapped(const struct rm_map_for_card *map, uint64_t address);
bool addresses_may_map(struct tenant_call *call,
		       const struct rm_map_for_card *map);
void addresses_note_map(const struct rm_map_for_card *map, uint64_t address);
bool addresses_may_unmap(struct tenant_call *call,
			 const struct rm_unmap_for_card *unmap);
void addresses_note_unmap(const struct rm_unmap_for_card *unmap);

#endif
