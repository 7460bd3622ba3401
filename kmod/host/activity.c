// SPDX-License-Identifier: GPL-2.0
#include <linux/pid.h>
#include <linux/slab.h>

#include "../core/channel/activity.h"
#include "activity.h"

u64 vgpu_activity_bytes_locked(struct vgpu_channel *channel)
{
	lockdep_assert_held(&channel->instance->lock);
	if (!channel->ends[VGPU_SIDE_WORKER])
		return 0;
	return vgpu_scheduler_gate_bytes(&channel->gate);
}

static void activity_add_locked(struct vgpu_activity *activity,
				struct vgpu_channel *channel)
{
	enum vgpu_side held = channel->is_direct ? VGPU_SIDE_WORKER :
						   VGPU_SIDE_CLIENT;
	u32 pid = pid_vnr(channel->client);

	if (pid && channel->ends[held])
		vgpu_core_activity_add(activity, pid,
				       vgpu_activity_bytes_locked(channel));
}

int vgpu_activity_copy(struct vgpu_instance *instance,
		       struct vgpu_activity __user *user)
{
	struct vgpu_activity *activity =
		kvzalloc(sizeof(*activity), GFP_KERNEL_ACCOUNT);
	struct vgpu_channel *channel;
	struct vgpu_usage usage;
	int err;

	if (!activity)
		return -ENOMEM;
	vgpu_scheduler_read_as_tenant(instance, &usage);
	activity->busy_ns = usage.busy_ns;
	activity->slices = vgpu_core_instance_slices(&instance->core);
	mutex_lock(&instance->lock);
	list_for_each_entry(channel, &instance->channels, link)
		activity_add_locked(activity, channel);
	mutex_unlock(&instance->lock);
	err = copy_to_user(user, activity, sizeof(*activity)) ? -EFAULT : 0;
	kvfree(activity);
	return err;
}
