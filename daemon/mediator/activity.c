// SPDX-License-Identifier: MIT
#include "daemon/mediator/activity.h"
#include "daemon/mediator/pidns.h"
#include "kmod/core/channel/activity.h"

static void activity_read(struct vgpu_activity *activity,
			  struct instance *instance)
{
	uint64_t now = instance_lock(instance);
	const struct channel *channel;
	struct vgpu_usage usage;

	vgpu_core_instance_usage(&instance->core, now, &usage);
	activity->busy_ns = usage.busy_ns;
	activity->slices = vgpu_core_instance_slices(&instance->core);
	list_for_each(channel, &instance->channels, node)
		if (channel->is_direct ? channel->has_worker :
					 channel->has_client)
			vgpu_core_activity_add(
				activity, channel->client,
				vgpu_core_gate_bytes(&channel->gate));
	instance_unlock(instance);
}

int activity_answer(struct call *call, struct instance *instance, pid_t caller)
{
	struct vgpu_activity all = {};
	struct pidns viewer;

	activity_read(&all, instance);
	call->activity = (struct vgpu_activity){ .busy_ns = all.busy_ns,
						 .slices = all.slices };
	if (pidns_of(&viewer, caller))
		return 0;
	for (uint32_t i = 0; i < all.process_count; i++) {
		pid_t pid =
			pidns_translate(&viewer, (pid_t)all.processes[i].pid);

		if (pid)
			vgpu_core_activity_add(&call->activity, pid,
					       all.processes[i].memory_bytes);
	}
	return 0;
}

void activity_of_channel(struct vgpu_activity *activity,
			 struct instance *instance,
			 const struct channel *channel)
{
	uint64_t now = instance_lock(instance);
	struct vgpu_usage usage;

	vgpu_core_instance_usage(&instance->core, now, &usage);
	*activity = (struct vgpu_activity){ .busy_ns = usage.busy_ns };
	if (channel && channel->has_worker)
		vgpu_core_activity_add(activity, 0,
				       vgpu_core_gate_bytes(&channel->gate));
	instance_unlock(instance);
}
