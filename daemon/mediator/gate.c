// SPDX-License-Identifier: MIT
#include <errno.h>

#include "daemon/mediator/call.h"
#include "daemon/mediator/gate.h"
#include "daemon/mediator/status.h"
#include "daemon/mediator/trace.h"
#include "kmod/core/channel/lease.h"

static void gate_publish(struct vgpu_core_gate *gate,
			 const struct vgpu_lease *lease)
{
	struct channel *channel = container_of(gate, struct channel, gate);

	vgpu_core_lease_publish(&channel->ends[SIDE_WORKER].page->lease, lease);
	status_notify_locked(channel, SIDE_WORKER);
}

static void gate_hung(struct vgpu_core_gate *gate)
{
	struct channel *channel = container_of(gate, struct channel, gate);

	channel->overdue = true;
	channel->hang.generation = vgpu_core_gate_generation(gate);
	channel->hang.keeps_room = vgpu_core_gate_keeps_room(gate);
	scheduler_call_main_locked(channel);
}

const struct vgpu_core_ops gate_core_ops = {
	.publish = gate_publish,
	.hung = gate_hung,
	.trace = trace_event,
};

int gate_attach(struct channel *channel)
{
	struct instance *instance = channel->instance;
	uint64_t now = instance_lock(instance);
	int err = scheduler_watch_locked(&instance->device->scheduler, channel);

	if (!err) {
		channel->has_worker = true;
		vgpu_core_gate_add(&instance->core, &channel->gate, now);
	}
	instance_unlock(instance);
	return err;
}

static void gate_lose_worker(struct channel *channel)
{
	if (channel->is_direct)
		status_set_locked(channel, VGPU_CHANNEL_CLIENT_GONE);
	else if (channel->state == VGPU_CHANNEL_WAITING)
		status_set_locked(channel, VGPU_CHANNEL_NO_WORKER);
	else
		status_set_locked(channel, VGPU_CHANNEL_WORKER_GONE);
}

/* Only for the scheduler's thread while that runs, as it holds epoll's results. */
static void gate_detach_locked(struct channel *channel, uint64_t now)
{
	vgpu_core_gate_remove(&channel->gate, now);
	scheduler_unwatch_locked(&channel->instance->device->scheduler,
				 channel);
	channel->has_worker = false;
	gate_lose_worker(channel);
	scheduler_call_main_locked(channel);
}

/* A channel that the new scheduler cannot watch ends, as one without a worker. */
void gate_move_locked(struct channel *channel, struct scheduler *from,
		      uint64_t now)
{
	list_del(&channel->changed);
	scheduler_call_main_locked(channel);
	if (!channel->has_worker)
		return;
	scheduler_unwatch_locked(from, channel);
	if (scheduler_watch_locked(&channel->instance->device->scheduler,
				   channel))
		gate_detach_locked(channel, now);
}

static int gate_charge_memory(struct channel *channel, const struct call *call,
			      uint64_t now)
{
	enum vgpu_core_memory kind = vgpu_core_memory_of(call->header.cmd);
	struct vgpu_core_gate *gate = &channel->gate;
	uint64_t bytes = call->charge.bytes;
	int err = vgpu_core_charge_memory(gate, kind, bytes, now);

	if (err &&
	    spare_collect_locked(&channel->instance->device->scheduler, now))
		err = vgpu_core_charge_memory(gate, kind, bytes, now);
	return err;
}

static int gate_charge(struct channel *channel, struct call *call, uint64_t now)
{
	const struct vgpu_core *core =
		&channel->instance->device->scheduler.core;
	struct vgpu_charge *charge = &call->charge;
	unsigned int cmd = call->header.cmd;
	int err = vgpu_core_channel_check_state(channel->state, cmd);

	err = err   ?:
		      vgpu_core_channel_check_charge(
			      channel->is_direct, core->config.page_all, cmd);
	if (err)
		return err;
	if (cmd == VGPU_IOC_SKIP_METERING)
		return vgpu_core_skip_metering(&channel->gate);
	if (cmd != VGPU_IOC_CHARGE_COPY)
		return gate_charge_memory(channel, call, now);
	charge->delay_ns =
		vgpu_core_charge_copy(&channel->gate, charge->bytes, now);
	return 0;
}

static int gate_give_spare(struct channel *channel, struct call *call)
{
	const struct window *window = &channel->spare.window;

	call->window = (struct vgpu_window){ .bytes = window->bytes };
	call->rights.fds[call->rights.count++] = window->fd;
	return call_reply(channel->worker_socket, call, 0);
}

static int gate_answer(struct channel *channel, struct call *call, uint64_t now)
{
	enum vgpu_core_memory kind = vgpu_core_memory_of(call->header.cmd);
	struct vgpu_core_gate *gate = &channel->gate;

	if (channel->is_direct && call->header.cmd == VGPU_IOC_GET_ACTIVITY) {
		channel->asks_activity = true;
		scheduler_call_main_locked(channel);
		return 0;
	}
	if (call->header.cmd == VGPU_IOC_GET_INFO)
		spare_collect_locked(&channel->instance->device->scheduler,
				     now);
	switch (call->header.cmd) {
	case VGPU_IOC_REPORT:
		vgpu_core_gate_report(gate, &call->report, now);
		return 0;
	case VGPU_IOC_REPORT_USE:
		vgpu_core_gate_use(gate, &call->use, now);
		return 0;
	case VGPU_IOC_UNCHARGE_MEMORY:
	case VGPU_IOC_UNCHARGE_BUFFER:
		vgpu_core_uncharge_memory(gate, kind, call->charge.bytes, now);
		spare_offer_locked(channel, now);
		return 0;
	case VGPU_SOCKET_GET_SPARE:
		return gate_give_spare(channel, call);
	case VGPU_IOC_CHARGE_MEMORY:
	case VGPU_IOC_CHARGE_BUFFER:
	case VGPU_IOC_CHARGE_COPY:
	case VGPU_IOC_SKIP_METERING:
		return call_reply(channel->worker_socket, call,
				  gate_charge(channel, call, now));
	case VGPU_IOC_OPEN_CHANNEL:
	case VGPU_IOC_OPEN_DIRECT:
		return call_reply(channel->worker_socket, call,
				  channel->is_direct ? -EBUSY : -ENOTTY);
	default:
		/* Under the lock, so that a window's descriptor stays open. */
		return call_reply(channel->worker_socket, call,
				  call_answer(call, channel->instance, channel,
					      SIDE_WORKER));
	}
}

/* One request at a time, so that no worker can keep us from the others. */
void gate_serve(struct channel *channel, bool hung_up)
{
	struct scheduler *scheduler = &channel->instance->device->scheduler;
	struct call call;
	uint64_t now;
	bool gone;
	int err;

	/* The first request comes before any of the tenant's code has run. */
	if (!channel->is_identified) {
		channel->gate_pid = call_peek_sender(channel->worker_socket);
		channel->is_identified = true;
	}
	err = call_receive(channel->worker_socket, &call);
	gone = err == -EPIPE;
	now = scheduler_lock_lightly(scheduler);
	if (!err) {
		status_set_locked(channel, VGPU_CHANNEL_LIVE);
		err = gate_answer(channel, &call, now);
	} else if (err == -EAGAIN) {
		err = 0;
	}
	/* No spare outlasts its channel. */
	if (err)
		spare_collect_locked(scheduler, now);
	/* A worker's memory stays charged until it has been killed. */
	if (err && (channel->is_direct || (gone && hung_up)))
		gate_detach_locked(channel, now);
	else if (err && err != -EAGAIN)
		gate_lose_worker(channel);
	if (scheduler->shares_processors &&
	    scheduler_charge_locked(scheduler, channel))
		status_tell_rationed(channel);
	scheduler_unlock(scheduler);
}
