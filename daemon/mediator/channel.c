// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/mediator/channel.h"
#include "daemon/mediator/direct.h"
#include "daemon/mediator/gate.h"
#include "daemon/mediator/pidns.h"
#include "daemon/mediator/status.h"
#include "daemon/mediator/window.h"
#include "daemon/shared/process.h"
#include "daemon/shared/service.h"

/* What a channel costs vgpud, which counts as our own time. */
#define CHANNEL_DAEMON_NS (500 * NSEC_PER_USEC)

static void channel_announce(struct channel *channel, enum vgpu_cmd event)
{
	channel->instance->mediator->ops->announce_channel(channel, event);
}

enum vgpu_channel_state channel_state(const struct channel *channel)
{
	enum vgpu_channel_state state;

	instance_lock(channel->instance);
	state = channel->state;
	instance_unlock(channel->instance);
	return state;
}

void channel_end(struct channel *channel, enum vgpu_channel_state state)
{
	instance_lock(channel->instance);
	status_set_locked(channel, state);
	instance_unlock(channel->instance);
}

void channel_lose_client(struct channel *channel)
{
	window_leave_all(channel);
	channel->has_client = false;
	channel->aperture = NULL;
	instance_lock(channel->instance);
	status_set_locked(channel, VGPU_CHANNEL_CLIENT_GONE);
	scheduler_call_main_locked(channel);
	instance_unlock(channel->instance);
}

static void channel_on_timeout(int fd, short what, void *data)
{
	struct channel *channel = data;

	instance_lock(channel->instance);
	if (channel->state == VGPU_CHANNEL_WAITING)
		status_set_locked(channel, VGPU_CHANNEL_NO_WORKER);
	instance_unlock(channel->instance);
}

static void channel_judge(struct channel *channel,
			  const struct vgpu_core_hang *hang)
{
	struct vgpu_core_process process = {};
	enum vgpu_core_verdict verdict;

	process.is_stopped = process_is_stopped(channel->gate_pid);
	if (process.is_stopped)
		process.sleeps = process_sleeps(channel->gate_pid);
	process.is_opener = direct_has_opener(channel);
	verdict = vgpu_core_watchdog_judge(&channel->watchdog, hang, &process);
	if (verdict != VGPU_VERDICT_SPARE)
		channel_end(channel, VGPU_CHANNEL_HUNG);
	if (verdict == VGPU_VERDICT_KILL)
		direct_kill(channel);
}

/* Its gate is not in the core. */
static void channel_free(struct channel *channel)
{
	struct instance *instance = channel->instance;

	instance_lock(instance);
	list_del(&channel->changed);
	instance_unlock(instance);

	window_free_all(channel);
	for (int side = 0; side < SIDES; side++)
		status_fini(&channel->ends[side]);
	spare_fini(&channel->spare);
	if (channel->worker_socket >= 0)
		close(channel->worker_socket);
	if (channel->pidfd >= 0)
		close(channel->pidfd);
	if (channel->farewell >= 0)
		close(channel->farewell);
	if (channel->timeout)
		event_free(channel->timeout);
	instance->channel_count--;
	list_del(&channel->node);
	free(channel);
}

void channel_attend(struct channel *channel)
{
	struct instance *instance = channel->instance;
	enum vgpu_channel_state state;
	struct vgpu_core_hang hang;
	bool has_worker, overdue, asks_activity;

	instance_lock(instance);
	state = channel->state;
	has_worker = channel->has_worker;
	overdue = channel->overdue;
	hang = channel->hang;
	asks_activity = channel->asks_activity;
	channel->overdue = channel->asks_activity = false;
	instance_unlock(instance);
	if (asks_activity)
		direct_answer_activity(channel);
	if (!vgpu_core_channel_has_ended(state)) {
		if (overdue)
			channel_judge(channel, &hang);
		return;
	}
	if (!channel->end_announced)
		channel_announce(channel, VGPU_CMD_CHANNEL_ENDED_NTF);
	channel->end_announced = true;
	if (!has_worker && !channel->has_client)
		channel_free(channel);
}

static struct channel *channel_new(struct instance *instance, pid_t client)
{
	struct channel *channel = calloc(1, sizeof(*channel));

	if (!channel)
		return NULL;
	channel->instance = instance;
	channel->id = ++instance->mediator->last_channel_id;
	channel->client = client;
	process_identity(client, channel->client_identity);
	channel->worker_socket = channel->pidfd = channel->farewell = -1;
	for (int side = 0; side < SIDES; side++)
		channel->ends[side] = (struct channel_end){
			.event = -1, .notice = -1, .notice_theirs = -1
		};
	list_init(&channel->changed);
	list_init(&channel->paused);
	list_add_tail(&channel->node, &instance->channels);
	instance->channel_count++;
	return channel;
}

void channel_prepare_socket(int fd)
{
	const int on = 1;

	vgpu_rights_allow(fd, false);
	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
}

void channel_attach(struct channel *channel, int fd)
{
	channel->worker_socket = fd;
	if (gate_attach(channel))
		channel_end(channel, VGPU_CHANNEL_NO_WORKER);
}

static int channel_await_worker(struct channel *channel)
{
	const struct timeval wait = timeval_ms(VGPU_CORE_CHANNEL_WAIT_MS);

	channel->timeout = evtimer_new(channel->instance->mediator->base,
				       channel_on_timeout, channel);
	return !channel->timeout || event_add(channel->timeout, &wait) ?
		       -ENOMEM :
		       0;
}

static int channel_settle(struct channel *channel, int err)
{
	if (err) {
		channel_free(channel);
		return err;
	}
	bucket_spend(&channel->instance->service, vgpu_now_ns(),
		     SERVICE_PARTS * CHANNEL_DAEMON_NS);
	channel_announce(channel, VGPU_CMD_CHANNEL_OPENED_NTF);
	return 0;
}

int channel_open(struct instance *instance, pid_t client,
		 const struct window *aperture, uint64_t offset,
		 struct channel **made)
{
	struct channel *channel;
	int err = vgpu_core_channel_check_open(instance->channel_count);

	if (err)
		return err;
	channel = channel_new(instance, client);
	if (!channel)
		return -ENOMEM;
	channel->has_client = true;
	channel->aperture = aperture;
	err = window_alloc_rings(channel, offset);
	for (int side = 0; side < SIDES; side++)
		err = err ?: status_init(&channel->ends[side]);
	err = err ?: spare_init(&channel->spare);
	err = err ?: channel_await_worker(channel);
	if (!err)
		*made = channel;
	return channel_settle(channel, err);
}

int channel_open_direct(struct instance *instance, pid_t client, uid_t user,
			int fd)
{
	struct channel *channel;
	int err = vgpu_core_channel_check_open(instance->channel_count);

	if (err)
		return err;
	channel = channel_new(instance, client);
	if (!channel)
		return -ENOMEM;
	channel->is_direct = true;
	channel->user = user;
	channel->on_host = pidns_is_ours(client);
	err = direct_check_trust(channel, instance->device);
	err = err ?: status_init(&channel->ends[SIDE_WORKER]);
	err = err ?: spare_init(&channel->spare);
	return channel_settle(channel, err ?: direct_start(channel, fd));
}
