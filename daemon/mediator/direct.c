// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>

#include "daemon/mediator/activity.h"
#include "daemon/mediator/direct.h"
#include "daemon/mediator/folder.h"
#include "daemon/mediator/gate.h"
#include "daemon/mediator/status.h"
#include "daemon/shared/log.h"
#include "daemon/shared/process.h"

int direct_check_trust(struct channel *channel, const struct device *device)
{
	if (!channel->is_direct)
		return 0;
	if (device->spec.isolated && channel->on_host && !channel->has_folder) {
		channel->has_folder = folder_is_seen_by(
			channel->instance->mediator->dir, channel->client);
		channel->on_host = channel->has_folder;
	}
	return vgpu_core_channel_check_direct(device->spec.isolated,
					      channel->instance->trusted,
					      channel->on_host);
}

int direct_start(struct channel *channel, int fd)
{
	const struct instance *instance = channel->instance;
	int err;

	channel->is_identified = true;
	channel->gate_pid = channel->client;
	vgpu_core_watchdog_init_direct(&channel->watchdog,
				       instance->device->spec.kills_hung_direct,
				       instance->core.limits.slices);
	if (channel->watchdog.may_kill)
		channel->pidfd = process_open(channel->client);
	channel->worker_socket = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (channel->worker_socket < 0)
		return -errno;
	err = gate_attach(channel);
	if (err)
		return err;
	instance_lock(channel->instance);
	status_set_locked(channel, VGPU_CHANNEL_LIVE);
	instance_unlock(channel->instance);
	return 0;
}

void direct_answer_activity(struct channel *channel)
{
	struct call call = { .header.cmd = VGPU_IOC_GET_ACTIVITY };

	call_reply(channel->worker_socket, &call,
		   activity_answer(&call, channel->instance, channel->client));
}

bool direct_has_opener(const struct channel *channel)
{
	return channel->pidfd >= 0 &&
	       process_user(channel->client) == channel->user;
}

void direct_kill(const struct channel *channel)
{
	log_line(
		"killing process %d of %s: its work passed the hang timeout while others waited",
		channel->client, channel->instance->label.name);
	process_kill(channel->pidfd);
}
