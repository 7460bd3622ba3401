/* SPDX-License-Identifier: MIT */
/*
 * The handles that this process has from the driver, as the trees that they form
 * there: freeing one frees all below it. Needs vidmem_lock.
 */
#ifndef NVIDIA_OBJECTS_H
#define NVIDIA_OBJECTS_H

#include "libvgpu/nvidia/rm.h"
#include "libvgpu/nvidia/tie.h"
#include "libvgpu/nvidia/vidmem.h"

struct rm_object {
	uint32_t client, handle, class;
	struct list children, sibling;
	struct rm_object *device; /* that it is, or lies below; or NULL */
	struct vidmem *memory; /* a reference, or NULL */
	bool is_in_use; /* the owner's to set: the card has been given it */
	bool has_large_pages; /* the owner's too */
	struct list ties;
	void *note; /* the owner's, from malloc(); it is freed with the object */

	/* A device's */
	struct list device_link;
	uint32_t card; /* the driver's number */
	struct lot *lot; /* from its first memory on */
};

struct rm_object *objects_find(uint32_t client, uint32_t handle);
/* False for a handle that is on no card, as far as we have seen. */
bool objects_locate(int fd, uint32_t client, uint32_t handle,
		    struct rm_place *place);
/* It takes the place of one with the same handle. NULL without memory. */
struct rm_object *objects_add(uint32_t client, uint32_t parent, uint32_t handle,
			      uint32_t class);
/* Takes NULL. */
void objects_remove(struct rm_object *object);
/*
 * Removes the clients whose file was closed with their memory still in it, but not
 * that of the device @spared. False if there were none.
 */
bool objects_remove_closed(const struct rm_object *spared);
unsigned int objects_count(void);
void objects_forked(void);

#endif
