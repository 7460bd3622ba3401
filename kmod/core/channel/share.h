/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Windows that several channels of one instance have, with either mediator. Such a
 * window is made and charged once, and goes with the last channel that holds it.
 * A worker maps each id, so a channel's ids together must also pass
 * vgpu_core_channel_check_window(): joining gives it no more than making could.
 * The caller serialises all calls for one instance.
 */
#ifndef VGPU_CORE_SHARE_H
#define VGPU_CORE_SHARE_H

#include "channel.h"

/* A VM's keys and those of the host's programs never meet. */
struct vgpu_core_share_name {
	__u64 key;
	__u64 bytes;
	bool is_of_vm;
};

/* All zero in a window that is not shared. */
struct vgpu_core_share {
	struct vgpu_core_share *next;
	struct vgpu_core_share_name name;
	__u32 holders; /* ids that stand for it, in any channel */
	__u32 clients; /* those of them whose channel still has its client */
};

/* Starts as all zero. */
struct vgpu_core_shares {
	struct vgpu_core_share *first;
	__u32 count;
};

/*
 * Gives a client a hold on the window of @name. -ENOENT if there is none, and the
 * caller may make one; -ENOSPC if it may not.
 */
int vgpu_core_share_join(struct vgpu_core_shares *shares,
			 const struct vgpu_core_share_name *name,
			 struct vgpu_core_share **joined);

/* After that -ENOENT and before any other add, for zeroes. The client has a hold. */
void vgpu_core_share_add(struct vgpu_core_shares *shares,
			 const struct vgpu_core_share_name *name,
			 struct vgpu_core_share *share);

/*
 * A hold's client has freed the window, or has gone. True if no client has it now.
 * Its key is then free, so a later VM never finds what only a worker has kept.
 */
bool vgpu_core_share_leave(struct vgpu_core_share *share);

/* Ends a hold that its client has left. True if the window must now be freed. */
bool vgpu_core_share_put(struct vgpu_core_shares *shares,
			 struct vgpu_core_share *share);

#endif
