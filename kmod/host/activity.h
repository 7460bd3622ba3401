/* SPDX-License-Identifier: GPL-2.0 */
/* VGPU_IOC_GET_ACTIVITY: what a tenant may know of its vGPU's use. */
#ifndef VGPU_ACTIVITY_H
#define VGPU_ACTIVITY_H

#include "channel.h"

/* What @channel holds of the quota. */
u64 vgpu_activity_bytes_locked(struct vgpu_channel *channel);
int vgpu_activity_copy(struct vgpu_instance *instance,
		       struct vgpu_activity __user *user);

#endif
