// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "daemon/vfio/aperture.h"

void aperture_init(struct aperture *aperture, int fd, uint64_t bytes)
{
	aperture->fd = fd;
	aperture->bytes = bytes;
	pthread_mutex_init(&aperture->fill_lock, NULL);
	list_init(&aperture->extents);
}

static int aperture_clear(struct aperture *aperture, uint64_t offset,
			  uint64_t bytes)
{
	const int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

	if (bytes && fallocate(aperture->fd, mode, (off_t)offset, (off_t)bytes))
		return -errno;
	return 0;
}

static uint64_t extent_end(const struct extent *extent)
{
	return extent->place.offset + extent->place.bytes;
}

int aperture_take(struct aperture *aperture, const void *owner, uint64_t bytes,
		  struct extent **taken)
{
	uint64_t offset = VGPU_PCI_SHARED_BYTES;
	struct extent *next, *extent;

	list_for_each(next, &aperture->extents, node) {
		if (next->place.offset >= offset &&
		    next->place.offset - offset >= bytes)
			break;
		offset = ALIGN_UP(extent_end(next), VGPU_PCI_WINDOW_ALIGN);
	}
	if (bytes > aperture->bytes - offset)
		return -ENOSPC;
	/* The guest can write where there is no window. */
	if (aperture_clear(aperture, offset, bytes))
		return -ENOMEM;
	extent = malloc(sizeof(*extent));
	if (!extent)
		return -ENOMEM;
	extent->owner = owner;
	extent->place =
		(struct vgpu_pci_place){ .offset = offset, .bytes = bytes };
	list_add_tail(&extent->node, &next->node);
	*taken = extent;
	return 0;
}

void aperture_join(struct aperture *aperture, struct extent *extent)
{
	struct extent *next;

	list_for_each(next, &aperture->extents, node)
		if (next->place.offset >= extent->place.offset)
			break;
	list_add_tail(&extent->node, &next->node);
}

int aperture_fill(struct aperture *aperture, const struct extent *extent)
{
	int failed;

	pthread_mutex_lock(&aperture->fill_lock);
	failed = fallocate(aperture->fd, 0, (off_t)extent->place.offset,
			   (off_t)extent->place.bytes);
	pthread_mutex_unlock(&aperture->fill_lock);
	return failed ? -ENOMEM : 0;
}

void aperture_clear_for_good(struct aperture *aperture)
{
	pthread_mutex_lock(&aperture->fill_lock);
	aperture_clear(aperture, 0, aperture->bytes);
}

struct extent *aperture_find(struct aperture *aperture, const void *owner,
			     uint32_t window)
{
	struct extent *extent;

	list_for_each(extent, &aperture->extents, node)
		if (extent->owner == owner && extent->place.window == window)
			return extent;
	return NULL;
}

static bool extent_is_twin(const struct aperture *aperture,
			   const struct extent *extent, struct list *node)
{
	return node != &aperture->extents &&
	       list_entry(node, struct extent, node)->place.offset ==
		       extent->place.offset;
}

void aperture_give(struct aperture *aperture, struct extent *extent)
{
	if (!extent_is_twin(aperture, extent, extent->node.prev) &&
	    !extent_is_twin(aperture, extent, extent->node.next))
		aperture_clear(aperture, extent->place.offset,
			       extent->place.bytes);
	list_del(&extent->node);
	free(extent);
}

void aperture_give_all(struct aperture *aperture, const void *owner)
{
	struct extent *extent, *ahead;

	list_for_each_safe(extent, ahead, &aperture->extents, node)
		if (extent->owner == owner)
			aperture_give(aperture, extent);
}

void aperture_wipe(struct aperture *aperture)
{
	uint64_t offset = VGPU_PCI_SHARED_BYTES;
	struct extent *extent;

	list_for_each(extent, &aperture->extents, node) {
		if (extent->place.offset > offset)
			aperture_clear(aperture, offset,
				       extent->place.offset - offset);
		offset = extent_end(extent);
	}
	aperture_clear(aperture, offset, aperture->bytes - offset);
}
