// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/vgpud/listener.h"
#include "daemon/vgpud/process.h"
#include "daemon/vgpud/userspace/userspace.h"
#include "daemon/vgpud/watch.h"
#include "daemon/vgpud/worker.h"

#define CHANNEL_WAIT_MS 60000

static enum side channel_first_side(const struct channel *channel)
{
	return channel->is_direct ? SIDE_WORKER : SIDE_CLIENT;
}

void channel_notify_locked(struct channel *channel, enum side side)
{
	/* If the socket is full, its reader has notices enough. */
	send(channel->ends[side].notice, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void channel_set_state_locked(struct channel *channel,
			      enum vgpu_channel_state state)
{
	if (channel->state == state || channel->state > VGPU_CHANNEL_LIVE)
		return;
	channel->state = state;
	for (int side = channel_first_side(channel); side < SIDES; side++)
		__atomic_store_n(&channel->ends[side].page->state, state,
				 __ATOMIC_RELEASE);
	for (int side = channel_first_side(channel); side < SIDES; side++) {
		if (state == VGPU_CHANNEL_LIVE)
			channel_notify_locked(channel, side);
		else
			shutdown(channel->ends[side].notice, SHUT_RDWR);
	}
	if (state == VGPU_CHANNEL_LIVE)
		return;
	if (channel->has_worker)
		vgpu_core_gate_close(&channel->gate, vgpu_now_ns());
	channel->tenant->vgpu.faults += vgpu_core_is_fault(state);
	arbiter_call_main_locked(channel);
}

void channel_end(struct channel *channel, enum vgpu_channel_state state)
{
	arbiter_lock(channel->tenant->arbiter);
	channel_set_state_locked(channel, state);
	arbiter_unlock(channel->tenant->arbiter);
}

void channel_lose_client(struct channel *channel)
{
	channel->has_client = false;
	arbiter_lock(channel->tenant->arbiter);
	channel_set_state_locked(channel, VGPU_CHANNEL_CLIENT_GONE);
	arbiter_call_main_locked(channel);
	arbiter_unlock(channel->tenant->arbiter);
}

static void channel_on_timeout(int fd, short what, void *data)
{
	struct channel *channel = data;

	arbiter_lock(channel->tenant->arbiter);
	if (channel->state == VGPU_CHANNEL_WAITING)
		channel_set_state_locked(channel, VGPU_CHANNEL_NO_WORKER);
	arbiter_unlock(channel->tenant->arbiter);
}

static void channel_judge(struct channel *channel)
{
	/* A stopped process has lost its lease, and keeps its life. */
	if (process_is_stopped(channel->speaker) &&
	    !worker_is_held(channel->id) &&
	    (channel->is_direct || !channel->keeps_room))
		return;
	if (channel->is_direct)
		direct_hung(channel);
	else
		channel_end(channel, VGPU_CHANNEL_HUNG);
}

void channel_attend(struct channel *channel)
{
	struct tenant *tenant = channel->tenant;
	enum vgpu_channel_state state;
	bool has_worker, overdue, asks_activity;

	arbiter_lock(tenant->arbiter);
	state = channel->state;
	has_worker = channel->has_worker;
	overdue = channel->overdue;
	asks_activity = channel->asks_activity;
	channel->overdue = channel->asks_activity = false;
	arbiter_unlock(tenant->arbiter);
	if (asks_activity)
		direct_answer_activity(channel);
	if (state <= VGPU_CHANNEL_LIVE) {
		if (overdue)
			channel_judge(channel);
		return;
	}
	if (!channel->end_announced)
		watch_channel(tenant->vgpu.uuid, state);
	channel->end_announced = true;
	worker_retire(channel->id, state);
	if (has_worker || channel->has_client)
		return;
	channel_free(channel);
	tenant_collect(tenant);
}

static void channel_close(int fd)
{
	if (fd >= 0)
		close(fd);
}

static void channel_fini_end(struct channel_end *end)
{
	if (end->page)
		munmap(end->page, VGPU_STATUS_BYTES);
	if (end->status.bytes)
		close(end->status.fd);
	channel_close(end->event);
	channel_close(end->notice);
	channel_close(end->notice_theirs);
}

void channel_free(struct channel *channel)
{
	struct tenant *tenant = channel->tenant;
	uint64_t now = arbiter_lock(tenant->arbiter);

	if (channel->has_worker)
		arbiter_detach_locked(channel, now);
	list_del(&channel->changed);
	arbiter_unlock(tenant->arbiter);

	for (uint32_t id = VGPU_WINDOW_RINGS + 1; id < VGPU_WINDOWS_MAX; id++)
		window_free(channel, id);
	if (channel->windows[VGPU_WINDOW_RINGS].bytes)
		close(channel->windows[VGPU_WINDOW_RINGS].fd);
	for (int side = 0; side < SIDES; side++)
		channel_fini_end(&channel->ends[side]);
	channel_close(channel->worker_socket);
	channel_close(channel->pidfd);
	if (channel->timeout)
		event_free(channel->timeout);
	tenant->window_bytes -= channel->windows[VGPU_WINDOW_RINGS].bytes;
	tenant->vgpu.channels--;
	list_del(&channel->node);
	free(channel);
}

static struct channel *channel_new(struct tenant *tenant, pid_t client)
{
	struct channel *channel = calloc(1, sizeof(*channel));
	static uint64_t last_id;

	if (!channel)
		return NULL;
	channel->tenant = tenant;
	channel->id = ++last_id;
	channel->client = client;
	channel->worker_socket = channel->pidfd = -1;
	for (int side = 0; side < SIDES; side++)
		channel->ends[side] = (struct channel_end){
			.event = -1, .notice = -1, .notice_theirs = -1
		};
	list_init(&channel->changed);
	list_init(&channel->paused);
	list_add_tail(&channel->node, &tenant->channels);
	tenant->vgpu.channels++;
	return channel;
}

static int channel_init_end(struct channel_end *end)
{
	int pair[2];

	end->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (end->event < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0,
		       pair))
		return -errno;
	/* We never read it, so whatever was sent would stay with us. */
	shutdown(pair[0], SHUT_RD);
	end->notice = pair[0];
	end->notice_theirs = pair[1];
	return window_make_status(&end->status, &end->page);
}

static int channel_start_worker(struct channel *channel)
{
	const struct timeval wait = timeval_ms(CHANNEL_WAIT_MS);
	const struct vgpu vgpu = tenant_snapshot(channel->tenant);
	const int on = 1;
	int pair[2], err;

	channel->timeout = evtimer_new(vgpud.base, channel_on_timeout, channel);
	if (!channel->timeout || event_add(channel->timeout, &wait))
		return -ENOMEM;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	channel->worker_socket = pair[0];
	listener_refuse_descriptors(pair[0]);
	setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
	err = arbiter_attach(channel);
	if (!err)
		worker_start(&vgpu, channel->id, pair[1]);
	close(pair[1]);
	return err;
}

static int channel_settle(struct channel *channel, int err)
{
	if (err)
		channel_free(channel);
	else
		watch_channel(channel->tenant->vgpu.uuid, VGPU_CHANNEL_WAITING);
	return err;
}

int channel_open(struct tenant *tenant, pid_t client, struct channel **made)
{
	struct channel *channel;
	int err;

	if (tenant->vgpu.channels >= VGPU_CHANNELS_MAX)
		return -EUSERS;
	if (!window_fits(tenant, VGPU_RINGS_BYTES))
		return -ENOSPC;
	channel = channel_new(tenant, client);
	if (!channel)
		return -ENOMEM;
	channel->has_client = true;
	err = window_make(&channel->windows[VGPU_WINDOW_RINGS],
			  VGPU_RINGS_BYTES);
	tenant->window_bytes += channel->windows[VGPU_WINDOW_RINGS].bytes;
	for (int side = 0; side < SIDES; side++)
		err = err ?: channel_init_end(&channel->ends[side]);
	err = err ?: channel_start_worker(channel);
	if (!err)
		*made = channel;
	return channel_settle(channel, err);
}

int channel_open_direct(struct tenant *tenant, pid_t client, int fd)
{
	struct channel *channel;
	int err;

	if (tenant->vgpu.channels >= VGPU_CHANNELS_MAX)
		return -EUSERS;
	channel = channel_new(tenant, client);
	if (!channel)
		return -ENOMEM;
	channel->is_direct = true;
	err = channel_init_end(&channel->ends[SIDE_WORKER]);
	return channel_settle(channel, err ?: direct_start(channel, fd));
}
