/* SPDX-License-Identifier: MIT */
/* The file behind a VM's aperture, and where its windows lie. Only jobs change it. */
#ifndef VFIO_APERTURE_H
#define VFIO_APERTURE_H

#include <pthread.h>

#include "kmod/core/pci/pci.h"
#include "libvgpu/base/list.h"

struct aperture {
	int fd;
	uint64_t bytes;
	pthread_mutex_t fill_lock;
	struct list
		extents; /* by offset; a shared window has one for each hold */
};

struct extent {
	struct list node;
	const void *owner;
	struct vgpu_pci_place place;
};

void aperture_init(struct aperture *aperture, int fd, uint64_t bytes);
/* Takes the first gap that is large enough, and zeroes it. It has no pages yet. */
int aperture_take(struct aperture *aperture, const void *owner, uint64_t bytes,
		  struct extent **taken);
/* Takes @extent, from malloc(), as another hold on the window that has its place. */
void aperture_join(struct aperture *aperture, struct extent *extent);
/* Gives it pages, or the worker would be charged for them as it maps it. */
int aperture_fill(struct aperture *aperture, const struct extent *extent);
struct extent *aperture_find(struct aperture *aperture, const void *owner,
			     uint32_t window);
/* The last hold on a window clears it. */
void aperture_give(struct aperture *aperture, struct extent *extent);
void aperture_give_all(struct aperture *aperture, const void *owner);
/* Zeroes all that lies between the extents. */
void aperture_wipe(struct aperture *aperture);
/*
 * For any thread, as the process ends. The VMM may keep the file, but not pages that
 * are charged to us.
 */
void aperture_clear_for_good(struct aperture *aperture);

#endif
