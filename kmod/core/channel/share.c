// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/errno.h>

#include "share.h"

int vgpu_core_share_join(struct vgpu_core_shares *shares,
			 const struct vgpu_core_share_name *name,
			 struct vgpu_core_share **joined)
{
	struct vgpu_core_share *share;

	if (!name->key)
		return -EINVAL;
	for (share = shares->first; share; share = share->next) {
		if (!share->clients || share->name.key != name->key ||
		    share->name.is_of_vm != name->is_of_vm)
			continue;
		if (share->name.bytes != name->bytes)
			return -EINVAL;
		share->holders++;
		share->clients++;
		*joined = share;
		return 0;
	}
	return shares->count < VGPU_SHARED_WINDOWS_MAX ? -ENOENT : -ENOSPC;
}

void vgpu_core_share_add(struct vgpu_core_shares *shares,
			 const struct vgpu_core_share_name *name,
			 struct vgpu_core_share *share)
{
	*share = (struct vgpu_core_share){
		.next = shares->first,
		.name = *name,
		.holders = 1,
		.clients = 1,
	};
	shares->first = share;
	shares->count++;
}

bool vgpu_core_share_leave(struct vgpu_core_share *share)
{
	return !share->name.key || !--share->clients;
}

bool vgpu_core_share_put(struct vgpu_core_shares *shares,
			 struct vgpu_core_share *share)
{
	struct vgpu_core_share **link = &shares->first;

	if (!share->name.key)
		return true;
	if (--share->holders)
		return false;
	while (*link != share)
		link = &(*link)->next;
	*link = share->next;
	shares->count--;
	return true;
}
