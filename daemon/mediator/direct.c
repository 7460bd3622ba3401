// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/mediator/activity.h"
#include "daemon/mediator/direct.h"
#include "daemon/mediator/gate.h"
#include "daemon/mediator/status.h"
#include "daemon/shared/log.h"
#include "daemon/shared/process.h"
#include "libvgpu/base/file.h"

/* No link of the process's own leads out of its root. */
static int direct_open_as(pid_t pid, const char *dir)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT |
					   RESOLVE_NO_MAGICLINKS };
	char path[PATH_MAX];
	int root, fd;

	file_path(path, "/proc/%d/root", pid);
	root = open(path, O_PATH | O_CLOEXEC);
	if (root < 0)
		return -1;
	fd = (int)syscall(SYS_openat2, root, dir, &how, sizeof(how));
	close(root);
	return fd;
}

/*
 * Whether it has our folder of sockets where we do. A container is given only its
 * vGPU's socket. False also if that cannot be told.
 */
static bool direct_has_folder(const struct mediator *mediator, pid_t pid)
{
	int fd = direct_open_as(pid, mediator->dir);
	struct stat ours, theirs;
	bool is_same;

	if (fd < 0)
		return false;
	is_same = !stat(mediator->dir, &ours) && !fstat(fd, &theirs) &&
		  ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
	close(fd);
	return is_same;
}

int direct_check_trust(struct channel *channel, const struct device *device)
{
	if (!channel->is_direct)
		return 0;
	/* The look can wait for any file system that the process has mounted. */
	if (device->spec.isolated && channel->on_host && !channel->has_folder) {
		channel->has_folder = direct_has_folder(
			channel->instance->mediator, channel->client);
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
