/* SPDX-License-Identifier: GPL-2.0 */
/* A vGPU's shared host memory, and where each window of it lies. */
#ifndef VGPU_APERTURE_H
#define VGPU_APERTURE_H

#include <linux/fs.h>
#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/rwsem.h>

#include "../core/channel/share.h"

struct vgpu_aperture {
	/* From the search for a key until its window is filled and can be found. */
	struct mutex share_lock;
	/* Inside that: all of the rest, and each extent's bar and share. */
	struct rw_semaphore lock;
	struct rb_root extents;
	struct vgpu_core_shares shares;
	u64 end; /* new windows lie below this */
	u64 bytes; /* in all of them; may be read unlocked */
};

/* A window's place and pages. */
struct vgpu_extent {
	struct rb_node node;
	pgoff_t first;
	pgoff_t count;
	struct page **pages;
	u32 flags; /* VGPU_WINDOW_IS_EXTRA and _IS_SHARED */
	struct address_space *bar; /* the BAR that shows it, if one does */
	struct vgpu_core_share share;
};

static inline u64 vgpu_extent_bytes(const struct vgpu_extent *extent)
{
	return (u64)extent->count << PAGE_SHIFT;
}

static inline u64 vgpu_extent_offset(const struct vgpu_extent *extent)
{
	return (u64)extent->first << PAGE_SHIFT;
}

void vgpu_aperture_init(struct vgpu_aperture *aperture);
/* To the size of a VM's BAR, while that is open. */
void vgpu_aperture_set_end(struct vgpu_aperture *aperture, u64 end);

/*
 * The pages are zeroed, and charged to the caller's memory cgroup. ENOSPC if
 * there is no gap, or if an instance with @quota_bytes may have no more.
 */
struct vgpu_extent *vgpu_aperture_alloc(struct vgpu_aperture *aperture,
					u64 bytes, u64 quota_bytes);
/* The same, unless a client has the extent of @name already. */
struct vgpu_extent *vgpu_aperture_share(struct vgpu_aperture *aperture,
					const struct vgpu_core_share_name *name,
					u64 quota_bytes, bool *is_joined);
/* Each of those two is undone by these: as the client lets go, and then the worker. */
void vgpu_aperture_leave(struct vgpu_aperture *aperture,
			 struct vgpu_extent *extent);
void vgpu_aperture_put(struct vgpu_aperture *aperture,
		       struct vgpu_extent *extent);

/* Shows @extent in @bar, until its last client leaves it. */
void vgpu_aperture_show(struct vgpu_aperture *aperture,
			struct vgpu_extent *extent, struct address_space *bar);
/* The page that @bar shows at @index, or NULL. */
struct page *vgpu_aperture_page_locked(struct vgpu_aperture *aperture,
				       const struct address_space *bar,
				       pgoff_t index);

#endif
