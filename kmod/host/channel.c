// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>

#include "../core/channel/lease.h"
#include "channel.h"
#include "object.h"
#include "trace.h"
#include "watchdog.h"
#include "window.h"

static unsigned int worker_timeout_ms = VGPU_CORE_CHANNEL_WAIT_MS;
module_param(worker_timeout_ms, uint, 0644);
MODULE_PARM_DESC(worker_timeout_ms, "How long a channel waits for a worker");

/* By id. An entry holds no reference, and is erased before it is freed. */
static DEFINE_XARRAY(channels);
static atomic64_t last_id;
static struct workqueue_struct *free_queue;

#define channel_of(pointer, member) \
	container_of(pointer, struct vgpu_channel, member)

static void channel_announce(struct vgpu_channel *channel, enum vgpu_cmd event)
{
	channel->instance->parent->ops->announce_channel(channel, event);
}

static void channel_set_state_locked(struct vgpu_channel *channel,
				     enum vgpu_channel_state state)
{
	int side;

	lockdep_assert_held(&channel->instance->lock);
	WRITE_ONCE(channel->state, state);
	for (side = 0; side < VGPU_SIDES; side++) {
		struct vgpu_end *end = channel->ends[side];

		if (end) {
			end->ops->set_state(end, state);
			end->ops->signal(end);
		}
	}
}

static void channel_set_end_locked(struct vgpu_channel *channel,
				   enum vgpu_side side, struct vgpu_end *end)
{
	lockdep_assert_held(&channel->instance->lock);
	spin_lock(&channel->ends_lock);
	channel->ends[side] = end;
	spin_unlock(&channel->ends_lock);
}

void vgpu_channel_end_locked(struct vgpu_channel *channel,
			     enum vgpu_channel_state why)
{
	struct vgpu_instance *instance = channel->instance;

	if (vgpu_channel_ended(channel))
		return;
	WRITE_ONCE(instance->live_channels, instance->live_channels - 1);
	if (vgpu_core_is_fault(why))
		atomic64_inc(&instance->faults);
	if (channel->ends[VGPU_SIDE_WORKER])
		vgpu_scheduler_close_gate(&channel->gate);
	channel_set_state_locked(channel, why);
	channel_announce(channel, VGPU_CMD_CHANNEL_ENDED_NTF);
}

void vgpu_channel_note_worker(struct vgpu_channel *channel)
{
	struct pid *pid;

	if (READ_ONCE(channel->worker))
		return;
	pid = get_pid(task_tgid(current));
	if (cmpxchg(&channel->worker, NULL, pid))
		put_pid(pid);
}

/* Holds no reference: the release cancels it and waits. */
static void channel_time_out(struct work_struct *work)
{
	struct vgpu_channel *channel = channel_of(work, timeout.work);

	mutex_lock(&channel->instance->lock);
	if (channel->state == VGPU_CHANNEL_WAITING)
		vgpu_channel_end_locked(channel, VGPU_CHANNEL_NO_WORKER);
	mutex_unlock(&channel->instance->lock);
}

/* The worker's end is set for as long as its gate is in the core. */
static void channel_publish(struct vgpu_core_gate *gate,
			    const struct vgpu_lease *lease)
{
	struct vgpu_port *port =
		channel_of(gate, gate)->ends[VGPU_SIDE_WORKER]->port;

	vgpu_core_lease_publish(&port->status->lease, lease);
	vgpu_port_signal(port);
}

const struct vgpu_core_ops vgpu_channel_core_ops = {
	.publish = channel_publish,
	.hung = vgpu_watchdog_note_hang,
	.trace = vgpu_trace_event,
};

static void channel_unlist(struct vgpu_channel *channel)
{
	struct vgpu_instance *instance = channel->instance;

	cancel_delayed_work_sync(&channel->timeout);
	cancel_work_sync(&channel->hang_work);
	mutex_lock(&instance->lock);
	if (!list_empty(&channel->link)) {
		list_del(&channel->link);
		instance->channel_count--;
	}
	mutex_unlock(&instance->lock);
	xa_erase(&channels, channel->id);
}

static void channel_free(struct vgpu_channel *channel)
{
	struct vgpu_instance *instance = channel->instance;
	struct vgpu_extent *extent;
	unsigned long id;

	xa_for_each(&channel->windows, id, extent)
		vgpu_aperture_put(&instance->aperture, extent);
	xa_destroy(&channel->windows);
	mutex_destroy(&channel->worker_port_lock);
	put_pid(channel->client);
	put_pid(channel->worker);
	vgpu_object_free(channel);
	vgpu_instance_put(instance);
}

/* The last of them may free the instance, and @work with it. */
void vgpu_channels_free_dead(struct work_struct *work)
{
	struct vgpu_instance *instance =
		container_of(work, struct vgpu_instance, free_work);
	struct llist_node *dead = llist_del_all(&instance->dead_channels);
	struct vgpu_channel *channel, *ahead;

	llist_for_each_entry_safe(channel, ahead, dead, dead_link)
		channel_free(channel);
}

static void channel_release(struct kref *ref)
{
	struct vgpu_channel *channel = channel_of(ref, ref);

	channel_unlist(channel);
	channel_free(channel);
}

static void channel_release_later(struct kref *ref)
{
	struct vgpu_channel *channel = channel_of(ref, ref);
	struct vgpu_instance *instance = channel->instance;

	channel_unlist(channel);
	/* One work for each vGPU, so that none can fill the queue. */
	if (llist_add(&channel->dead_link, &instance->dead_channels))
		queue_work(free_queue, &instance->free_work);
}

/* Freeing windows takes as long as the tenant likes, so only it may wait for that. */
static void channel_put_as_tenant(struct vgpu_channel *channel)
{
	kref_put(&channel->ref, channel_release);
}

void vgpu_channel_put(struct vgpu_channel *channel)
{
	kref_put(&channel->ref, channel_release_later);
}

static struct vgpu_channel *channel_alloc(struct vgpu_instance *instance,
					  const struct vgpu_end *opener)
{
	struct vgpu_channel *channel = vgpu_object_alloc(sizeof(*channel));

	if (!channel)
		return NULL;
	kref_init(&channel->ref);
	channel->id = atomic64_inc_return(&last_id);
	channel->instance = vgpu_instance_get(instance);
	if (opener->port)
		channel->client = get_pid(task_tgid(current));
	channel->client_euid = current_euid();
	INIT_DELAYED_WORK(&channel->timeout, channel_time_out);
	INIT_WORK(&channel->hang_work, vgpu_watchdog_announce);
	mutex_init(&channel->worker_port_lock);
	INIT_LIST_HEAD(&channel->link);
	spin_lock_init(&channel->ends_lock);
	init_rwsem(&channel->windows_lock);
	xa_init_flags(&channel->windows, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	return channel;
}

static struct vgpu_channel *channel_get_between(unsigned long first,
						unsigned long last)
{
	struct vgpu_channel *channel;
	unsigned long id = first;

	xa_lock(&channels);
	channel = xa_find(&channels, &id, last, XA_PRESENT);
	while (channel && !kref_get_unless_zero(&channel->ref))
		channel = xa_find_after(&channels, &id, last, XA_PRESENT);
	xa_unlock(&channels);
	return channel;
}

struct vgpu_channel *vgpu_channel_get(u64 id)
{
	return channel_get_between(id, id);
}

struct vgpu_channel *vgpu_channel_get_next(unsigned long id)
{
	return channel_get_between(id, ULONG_MAX);
}

static void channel_hand_over(struct vgpu_channel *channel,
			      struct vgpu_end *end, enum vgpu_side side)
{
	end->side = side;
	/* Pairs with file_channel(), which takes no lock. */
	smp_store_release(&end->channel, channel);
}

static int channel_check_room_locked(const struct vgpu_instance *instance)
{
	if (instance->revoked)
		return -ENODEV;
	return vgpu_core_channel_check_open(instance->channel_count);
}

static int channel_take_turn(struct vgpu_instance *instance)
{
	u64 now = ktime_get_ns();
	int err;

	mutex_lock(&instance->lock);
	err = channel_check_room_locked(instance);
	if (!err)
		err = vgpu_core_channel_throttle_open(&instance->open_clock_ns,
						      now);
	mutex_unlock(&instance->lock);
	return err;
}

static int channel_wait_for_turn(struct vgpu_instance *instance)
{
	long pause = nsecs_to_jiffies(VGPU_CORE_CHANNEL_OPEN_INTERVAL_NS);
	int err;

	while ((err = channel_take_turn(instance)) == -EAGAIN) {
		schedule_timeout_killable(pause + 1);
		if (fatal_signal_pending(current))
			return -EINTR;
	}
	return err;
}

static int channel_list_locked(struct vgpu_channel *channel)
{
	struct vgpu_instance *instance = channel->instance;
	int err = channel_check_room_locked(instance);

	if (!err)
		err = xa_insert(&channels, channel->id, channel, GFP_KERNEL);
	if (err)
		return err;
	list_add_tail(&channel->link, &instance->channels);
	instance->channel_count++;
	WRITE_ONCE(instance->live_channels, instance->live_channels + 1);
	return 0;
}

static void channel_await_worker_locked(struct vgpu_channel *channel,
					struct vgpu_end *client)
{
	client->ops->set_state(client, VGPU_CHANNEL_WAITING);
	channel_set_end_locked(channel, VGPU_SIDE_CLIENT, client);
	channel_hand_over(channel, client, VGPU_SIDE_CLIENT);
	schedule_delayed_work(&channel->timeout,
			      msecs_to_jiffies(READ_ONCE(worker_timeout_ms)));
	channel_announce(channel, VGPU_CMD_CHANNEL_OPENED_NTF);
}

static void channel_go_live_locked(struct vgpu_channel *channel,
				   struct vgpu_end *worker)
{
	channel_set_end_locked(channel, VGPU_SIDE_WORKER, worker);
	vgpu_scheduler_add_gate(channel->instance, &channel->gate);
	channel_hand_over(channel, worker, VGPU_SIDE_WORKER);
	channel_set_state_locked(channel, VGPU_CHANNEL_LIVE);
}

int vgpu_channel_open(struct vgpu_instance *instance, struct vgpu_end *client)
{
	int err = channel_wait_for_turn(instance);
	struct vgpu_channel *channel;

	if (err)
		return err;
	channel = channel_alloc(instance, client);
	if (!channel)
		return -ENOMEM;
	err = vgpu_window_alloc(channel, VGPU_RINGS_BYTES);
	if (err == VGPU_WINDOW_RINGS) {
		mutex_lock(&instance->lock);
		err = channel_list_locked(channel);
		if (!err)
			channel_await_worker_locked(channel, client);
		mutex_unlock(&instance->lock);
	}
	if (err)
		channel_put_as_tenant(channel);
	return err;
}

/* The host is the initial namespace, wherever vgpud runs. */
int vgpu_channel_check_trust_locked(const struct vgpu_channel *channel,
				    const struct vgpu_parent *host)
{
	lockdep_assert_held(&channel->instance->lock);
	if (!channel->is_direct || vgpu_channel_ended(channel))
		return 0;
	return vgpu_core_channel_check_direct(
		READ_ONCE(host->spec.isolated), channel->instance->trusted,
		channel->by_own_node &&
			ns_of_pid(channel->client) == &init_pid_ns);
}

static int channel_list_direct_locked(struct vgpu_channel *channel)
{
	struct vgpu_parent *host = vgpu_instance_get_host(channel->instance);
	int err = vgpu_channel_check_trust_locked(channel, host);

	put_device(&host->dev);
	return err ?: channel_list_locked(channel);
}

int vgpu_channel_open_direct(struct vgpu_instance *instance,
			     struct vgpu_end *end, bool by_own_node)
{
	int err = channel_wait_for_turn(instance);
	struct vgpu_channel *channel;

	if (err)
		return err;
	channel = channel_alloc(instance, end);
	if (!channel)
		return -ENOMEM;
	channel->is_direct = true;
	channel->by_own_node = by_own_node;
	mutex_lock(&instance->lock);
	err = channel_list_direct_locked(channel);
	if (!err) {
		channel_go_live_locked(channel, end);
		channel_announce(channel, VGPU_CMD_CHANNEL_OPENED_NTF);
	}
	mutex_unlock(&instance->lock);
	if (err)
		channel_put_as_tenant(channel);
	return err;
}

/* Returns a reference, with the instance locked, unless it is past @latest. */
static struct vgpu_channel *channel_lock(u64 id, enum vgpu_channel_state latest)
{
	struct vgpu_channel *channel = vgpu_channel_get(id);

	if (!channel)
		return NULL;
	mutex_lock(&channel->instance->lock);
	if (channel->state <= latest)
		return channel;
	mutex_unlock(&channel->instance->lock);
	vgpu_channel_put(channel);
	return NULL;
}

int vgpu_channel_attach(u64 id, struct vgpu_end *worker)
{
	struct vgpu_channel *channel = channel_lock(id, VGPU_CHANNEL_WAITING);

	if (!channel)
		return -ENOENT;
	cancel_delayed_work(&channel->timeout);
	channel_go_live_locked(channel, worker);
	mutex_unlock(&channel->instance->lock);
	return 0;
}

int vgpu_channel_abort(u64 id, enum vgpu_channel_state why)
{
	struct vgpu_channel *channel = channel_lock(id, VGPU_CHANNEL_LIVE);

	if (!channel)
		return -ENOENT;
	vgpu_channel_end_locked(channel, why);
	mutex_unlock(&channel->instance->lock);
	vgpu_channel_put(channel);
	return 0;
}

void vgpu_channel_leave(struct vgpu_end *end, enum vgpu_channel_state why)
{
	struct vgpu_channel *channel = end->channel;

	if (end->side == VGPU_SIDE_CLIENT)
		vgpu_window_leave_all(channel);
	mutex_lock(&channel->instance->lock);
	if (end->side == VGPU_SIDE_WORKER)
		vgpu_scheduler_remove_gate(&channel->gate);
	channel_set_end_locked(channel, end->side, NULL);
	vgpu_channel_end_locked(channel, why);
	mutex_unlock(&channel->instance->lock);
	if (end->side == VGPU_SIDE_WORKER) {
		/* Waits for an unmap of its port, which has no mappings left. */
		mutex_lock(&channel->worker_port_lock);
		mutex_unlock(&channel->worker_port_lock);
	}
	end->channel = NULL;
	/* vgpud opened a worker's end, and may be the last to close it. */
	if (end->side == VGPU_SIDE_WORKER && !channel->is_direct)
		vgpu_channel_put(channel);
	else
		channel_put_as_tenant(channel);
}

bool vgpu_channel_has_gate(struct vgpu_channel *channel)
{
	bool has_gate;

	spin_lock(&channel->ends_lock);
	has_gate = channel->ends[VGPU_SIDE_WORKER];
	spin_unlock(&channel->ends_lock);
	return has_gate;
}

void vgpu_channel_kick(struct vgpu_end *end)
{
	struct vgpu_channel *channel = end->channel;
	struct vgpu_end *peer;

	if (end->side == VGPU_SIDE_CLIENT)
		atomic64_inc(&channel->instance->doorbells);
	spin_lock(&channel->ends_lock);
	peer = channel->ends[!end->side];
	if (peer)
		peer->ops->signal(peer);
	spin_unlock(&channel->ends_lock);
}

/* A guest's status page is its own driver's, so there the worker is told. */
void vgpu_channel_tell_rationed(struct vgpu_channel *channel)
{
	struct vgpu_end *end;

	spin_lock(&channel->ends_lock);
	end = channel->ends[VGPU_SIDE_CLIENT];
	if (!end || !end->port)
		end = channel->ends[VGPU_SIDE_WORKER];
	if (end)
		WRITE_ONCE(end->port->status->flags, VGPU_STATUS_RATIONED);
	spin_unlock(&channel->ends_lock);
}

int __init vgpu_channels_init(void)
{
	free_queue = alloc_workqueue("vgpu-free", WQ_UNBOUND, 0);
	return free_queue ? 0 : -ENOMEM;
}

void vgpu_channels_uninit(void)
{
	destroy_workqueue(free_queue);
}
