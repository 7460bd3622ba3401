// SPDX-License-Identifier: GPL-2.0
/*
 * CUDA's events between processes lie in a file of tmpfs, which each of them maps and
 * pins. All who pin it get one window in its place. The file itself is only read.
 */
#include <linux/jhash.h>
#include <linux/magic.h>
#include <linux/slab.h>

#include "nvidia.h"

struct vgpu_share {
	struct list_head link;
	struct path path; /* holds the inode, and its file system */
	u64 key;
	s64 checksum; /* of what the window was filled with; negative without that */
	unsigned int windows; /* ids that stand for it, in any channel */
};

/* Held while a window is joined or filled, but never while a worker is awaited. */
static DEFINE_MUTEX(shares_lock);
static LIST_HEAD(shares);
static u64 shares_last_key;

bool vgpu_share_is_possible(struct vm_area_struct *vma)
{
	struct dentry *dentry = vma->vm_file->f_path.dentry;
	bool is_named;

	spin_lock(&dentry->d_lock);
	is_named = strstarts(dentry->d_name.name, "cuda.shm.");
	spin_unlock(&dentry->d_lock);
	return is_named && dentry->d_sb->s_magic == TMPFS_MAGIC &&
	       !vma->vm_pgoff &&
	       vma_pages(vma) == PFN_UP(i_size_read(d_inode(dentry)));
}

/* Returns the checksum of @file, or an error. The same bytes go to @copy, if any. */
static s64 share_read(struct file *file, u64 bytes, void *copy)
{
	void *page = kmalloc(PAGE_SIZE, GFP_KERNEL);
	ssize_t got = page ? PAGE_SIZE : -ENOMEM;
	u32 checksum = 0;
	loff_t at = 0;

	while (got == PAGE_SIZE && at < bytes) {
		got = kernel_read(file, page, PAGE_SIZE, &at);
		if (got > 0)
			checksum = jhash(page, got, checksum);
		if (got > 0 && copy)
			memcpy(copy + at - got, page, got);
		cond_resched();
	}
	kfree(page);
	return got < 0 ? (s64)got : checksum;
}

static struct vgpu_share *share_get_locked(struct file *file)
{
	struct vgpu_share *share;

	list_for_each_entry(share, &shares, link)
		if (d_inode(share->path.dentry) == file_inode(file))
			goto out;
	share = kzalloc(sizeof(*share), GFP_KERNEL_ACCOUNT);
	if (!share)
		return NULL;
	share->path = file->f_path;
	path_get(&share->path);
	share->key = ++shares_last_key;
	list_add(&share->link, &shares);
out:
	share->windows++;
	return share;
}

static void share_put_locked(struct vgpu_share *share)
{
	if (--share->windows)
		return;
	list_del(&share->link);
	path_put(&share->path);
	kfree(share);
}

static int share_join_locked(struct vgpu_share *share,
			     struct vgpu_client *client, struct file *file,
			     struct vgpu_window *request)
{
	int err = vgpu_client_window(client, VGPU_IOC_WINDOW_ALLOC, request,
				     share->key);
	void *window;

	if (err || request->flags & VGPU_WINDOW_IS_JOINED)
		return err;
	/* It is new. If others have had it, then a reset has taken theirs. */
	share->checksum = -EPIPE;
	down_read(&client->device->lock);
	window = vgpu_client_address_locked(client, request->id);
	if (window && share->windows == 1)
		share->checksum = share_read(file, request->bytes, window);
	up_read(&client->device->lock);
	return 0;
}

struct vgpu_share *vgpu_share_join(struct vgpu_client *client,
				   struct file *file,
				   struct vgpu_window *request)
{
	struct vgpu_share *share;
	int err;

	if (request->bytes > VGPU_SHARE_BYTES_MAX)
		return ERR_PTR(-EFBIG);
	if (mutex_lock_killable(&shares_lock))
		return ERR_PTR(-EINTR);
	share = share_get_locked(file);
	err = share ? share_join_locked(share, client, file, request) : -ENOMEM;
	if (share && err)
		share_put_locked(share);
	mutex_unlock(&shares_lock);
	return err ? ERR_PTR(err) : share;
}

int vgpu_share_check(struct vgpu_share *share, struct file *file, u64 bytes)
{
	s64 first = READ_ONCE(share->checksum);
	s64 now = first < 0 ? first : share_read(file, bytes, NULL);

	if (now < 0)
		return now;
	return now == first ? 0 : -EINVAL;
}

void vgpu_share_leave(struct vgpu_share *share, struct vgpu_client *client)
{
	struct path path = share->path;
	struct inode *inode = d_inode(path.dentry);

	/* The file may have grown, and is not freed while others wait. */
	path_get(&path);
	mutex_lock(&shares_lock);
	if (share->windows == 1 &&
	    (inode->i_nlink || mapping_mapped(inode->i_mapping)))
		dev_info_ratelimited(
			&client->device->node,
			"%pd outlasts its window, and lacks what was written there\n",
			path.dentry);
	share_put_locked(share);
	mutex_unlock(&shares_lock);
	path_put(&path);
}
