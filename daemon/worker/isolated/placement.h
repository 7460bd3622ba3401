/* SPDX-License-Identifier: MIT */
/*
 * Where the card has been given a piece of video memory. Graphics maps memory for the
 * card first and for itself later, so a window must be able to take all those places.
 */
#ifndef ISOLATED_PLACEMENT_H
#define ISOLATED_PLACEMENT_H

#include "daemon/worker/isolated/call.h"
#include "libvgpu/nvidia/objects.h"

struct placements;

/* The tenant's two calls, once they have passed their rules. */
void placement_add(struct tenant_call *call, struct rm_map_for_card *map);
void placement_remove(struct tenant_call *call,
		      struct rm_unmap_for_card *unmap);

/* Copies what the card may have written to @object. False if it cannot. */
bool placement_copy(const struct rm_object *object, char *data, uint64_t bytes);
/* Drops those that ended with their range or device. Comes before the memory is freed. */
void placement_prune(struct placements *placements);
/* Gives them, or none for NULL, to what now has their handle. Returns the driver's status. */
uint32_t placement_restore(const struct placements *placements);

#endif
