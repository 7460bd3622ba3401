// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "../uapi/vgpu_pci.h"
#include "aperture.h"
#include "object.h"

/* A tenant that asks for too much gets an error, and nobody is killed. */
#define APERTURE_GFP (__GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

#define extent_of(entry) rb_entry(entry, struct vgpu_extent, node)

void vgpu_aperture_init(struct vgpu_aperture *aperture)
{
	mutex_init(&aperture->share_lock);
	init_rwsem(&aperture->lock);
	aperture->extents = RB_ROOT;
	aperture->end = VGPU_APERTURE_MAX;
}

void vgpu_aperture_set_end(struct vgpu_aperture *aperture, u64 end)
{
	down_write(&aperture->lock);
	aperture->end = end;
	up_write(&aperture->lock);
}

static bool aperture_less(struct rb_node *a, const struct rb_node *b)
{
	return extent_of(a)->first < extent_of(b)->first;
}

static int aperture_compare(const void *key, const struct rb_node *node)
{
	const struct vgpu_extent *extent = extent_of(node);
	pgoff_t index = *(const pgoff_t *)key;

	if (index < extent->first)
		return -1;
	return index - extent->first >= extent->count;
}

/* Takes the first gap that is large enough. */
static int aperture_place(struct vgpu_aperture *aperture,
			  struct vgpu_extent *extent, u64 quota_bytes)
{
	u64 bytes = vgpu_extent_bytes(extent);
	pgoff_t first = PFN_UP(VGPU_PCI_SHARED_BYTES);
	struct rb_node *node;
	int err = -ENOSPC;

	down_write(&aperture->lock);
	for (node = rb_first(&aperture->extents); node; node = rb_next(node)) {
		if (extent_of(node)->first - first >= extent->count)
			break;
		first = ALIGN(extent_of(node)->first + extent_of(node)->count,
			      PFN_UP(VGPU_PCI_WINDOW_ALIGN));
	}
	if (first + extent->count <= PFN_DOWN(aperture->end) &&
	    !vgpu_core_channel_check_window(quota_bytes, aperture->bytes,
					    bytes)) {
		WRITE_ONCE(aperture->bytes, aperture->bytes + bytes);
		extent->first = first;
		if (aperture->bytes > VGPU_APERTURE_MIN)
			extent->flags = VGPU_WINDOW_IS_EXTRA;
		rb_add(&extent->node, &aperture->extents, aperture_less);
		err = 0;
	}
	up_write(&aperture->lock);
	return err;
}

static int aperture_fill(struct vgpu_extent *extent)
{
	pgoff_t i;

	extent->pages = kvcalloc(extent->count, sizeof(*extent->pages),
				 GFP_KERNEL_ACCOUNT | APERTURE_GFP);
	if (!extent->pages)
		return -ENOMEM;
	for (i = 0; i < extent->count; i++) {
		if (fatal_signal_pending(current))
			return -EINTR;
		extent->pages[i] =
			alloc_page(GFP_HIGHUSER | __GFP_ACCOUNT | APERTURE_GFP);
		if (!extent->pages[i])
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

static void aperture_free(struct vgpu_aperture *aperture,
			  struct vgpu_extent *extent)
{
	pgoff_t i;

	/* A page that a worker's driver has pinned lives on until unpinned. */
	for (i = 0; extent->pages && i < extent->count; i++) {
		if (extent->pages[i])
			put_page(extent->pages[i]);
		cond_resched();
	}
	kvfree(extent->pages);

	down_write(&aperture->lock);
	WRITE_ONCE(aperture->bytes,
		   aperture->bytes - vgpu_extent_bytes(extent));
	rb_erase(&extent->node, &aperture->extents);
	up_write(&aperture->lock);
	vgpu_object_free(extent);
}

struct vgpu_extent *vgpu_aperture_alloc(struct vgpu_aperture *aperture,
					u64 bytes, u64 quota_bytes)
{
	struct vgpu_extent *extent;
	int err;

	if (!bytes || !PAGE_ALIGNED(bytes))
		return ERR_PTR(-EINVAL);
	extent = vgpu_object_alloc(sizeof(*extent));
	if (!extent)
		return ERR_PTR(-ENOMEM);
	extent->count = PFN_DOWN(bytes);

	/* The place comes first, so that the aperture bounds racing callers. */
	err = aperture_place(aperture, extent, quota_bytes);
	if (err) {
		vgpu_object_free(extent);
		return ERR_PTR(err);
	}
	err = aperture_fill(extent);
	if (err) {
		aperture_free(aperture, extent);
		return ERR_PTR(err);
	}
	return extent;
}

static struct vgpu_extent *
aperture_share_locked(struct vgpu_aperture *aperture,
		      const struct vgpu_core_share_name *name, u64 quota_bytes,
		      bool *is_joined)
{
	struct vgpu_core_share *joined;
	struct vgpu_extent *made;
	int err;

	down_write(&aperture->lock);
	err = vgpu_core_share_join(&aperture->shares, name, &joined);
	up_write(&aperture->lock);
	*is_joined = !err;
	if (!err)
		return container_of(joined, struct vgpu_extent, share);
	if (err != -ENOENT)
		return ERR_PTR(err);

	made = vgpu_aperture_alloc(aperture, name->bytes, quota_bytes);
	if (IS_ERR(made))
		return made;
	made->flags |= VGPU_WINDOW_IS_SHARED;
	down_write(&aperture->lock);
	vgpu_core_share_add(&aperture->shares, name, &made->share);
	up_write(&aperture->lock);
	return made;
}

struct vgpu_extent *vgpu_aperture_share(struct vgpu_aperture *aperture,
					const struct vgpu_core_share_name *name,
					u64 quota_bytes, bool *is_joined)
{
	struct vgpu_extent *extent;

	*is_joined = false;
	if (mutex_lock_killable(&aperture->share_lock))
		return ERR_PTR(-EINTR);
	extent = aperture_share_locked(aperture, name, quota_bytes, is_joined);
	mutex_unlock(&aperture->share_lock);
	return extent;
}

static void aperture_show_locked(struct vgpu_extent *extent,
				 struct address_space *bar)
{
	struct address_space *changed = bar ?: extent->bar;

	if (bar == extent->bar)
		return;
	extent->bar = bar;
	/* Drops the window's pages, or the scratch page that stood for them. */
	unmap_mapping_range(changed, vgpu_extent_offset(extent),
			    vgpu_extent_bytes(extent), true);
}

void vgpu_aperture_show(struct vgpu_aperture *aperture,
			struct vgpu_extent *extent, struct address_space *bar)
{
	down_write(&aperture->lock);
	aperture_show_locked(extent, bar);
	up_write(&aperture->lock);
}

void vgpu_aperture_leave(struct vgpu_aperture *aperture,
			 struct vgpu_extent *extent)
{
	down_write(&aperture->lock);
	if (vgpu_core_share_leave(&extent->share))
		aperture_show_locked(extent, NULL);
	up_write(&aperture->lock);
}

void vgpu_aperture_put(struct vgpu_aperture *aperture,
		       struct vgpu_extent *extent)
{
	bool is_last;

	down_write(&aperture->lock);
	is_last = vgpu_core_share_put(&aperture->shares, &extent->share);
	up_write(&aperture->lock);
	if (is_last)
		aperture_free(aperture, extent);
}

struct page *vgpu_aperture_page_locked(struct vgpu_aperture *aperture,
				       const struct address_space *bar,
				       pgoff_t index)
{
	struct rb_node *node;

	lockdep_assert_held(&aperture->lock);
	node = rb_find(&index, &aperture->extents, aperture_compare);
	if (!node || extent_of(node)->bar != bar)
		return NULL;
	return extent_of(node)->pages[index - extent_of(node)->first];
}
