/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One client's connection to a vGPU. It ends when either end leaves, and keeps
 * its windows until both have, so that the survivor's mappings stay good.
 */
#ifndef VGPU_CHANNEL_H
#define VGPU_CHANNEL_H

#include <linux/kref.h>
#include <linux/workqueue.h>

#include "../core/channel/watchdog.h"
#include "../port.h"
#include "instance.h"

enum vgpu_side {
	VGPU_SIDE_CLIENT,
	VGPU_SIDE_WORKER,
	VGPU_SIDES
};

struct vgpu_end;

/* Neither may sleep. */
struct vgpu_end_ops {
	void (*set_state)(struct vgpu_end *end, u32 state);
	void (*signal)(struct vgpu_end *end);
};

/* Embedded in a file or a vm, which fills in @ops and @port. */
struct vgpu_end {
	const struct vgpu_end_ops *ops;
	struct vgpu_port *port; /* NULL in a vm */
	enum vgpu_side side;
	struct vgpu_channel *channel; /* stored last, with release ordering */
};

struct vgpu_channel {
	struct kref ref;
	u64 id;
	struct vgpu_instance *instance;
	struct vgpu_core_gate gate; /* in the core while a worker is here */
	struct delayed_work timeout; /* of the wait for a worker */
	struct work_struct hang_work;
	struct llist_node dead_link;
	bool is_direct; /* its one end is the worker's, and the client holds it */
	bool by_own_node; /* that client came as vgpu_node_is_own() asks */
	struct pid *client; /* who opened it; NULL for a VM */
	kuid_t client_euid; /* as it was then */
	struct pid *worker; /* who reported first; set once */

	/* Under the scheduler's lock: the gate at its last hang timeout */
	struct vgpu_core_hang hang;
	u64 hang_order; /* to page */

	/* Under the instance's lock */
	struct list_head link;
	enum vgpu_channel_state state;

	spinlock_t ends_lock; /* this or the instance's to read; both to write */
	struct vgpu_end *ends[VGPU_SIDES];
	struct mutex worker_port_lock; /* keeps that end while it is unmapped */

	struct rw_semaphore windows_lock; /* keeps a window in use */
	struct xarray windows; /* struct vgpu_extent by id */
};

extern const struct vgpu_core_ops vgpu_channel_core_ops;

int vgpu_channels_init(void);
void vgpu_channels_uninit(void);
void vgpu_channels_free_dead(struct work_struct *work);

int vgpu_channel_open(struct vgpu_instance *instance, struct vgpu_end *client);
int vgpu_channel_open_direct(struct vgpu_instance *instance,
			     struct vgpu_end *end, bool by_own_node);
int vgpu_channel_attach(u64 id, struct vgpu_end *worker);
/* @why is what the channel ends with, unless it has ended already. */
void vgpu_channel_leave(struct vgpu_end *end, enum vgpu_channel_state why);
int vgpu_channel_abort(u64 id, enum vgpu_channel_state why);
/* vgpud attaches a worker's end, so its process is known only once it reports. */
void vgpu_channel_note_worker(struct vgpu_channel *channel);
void vgpu_channel_end_locked(struct vgpu_channel *channel,
			     enum vgpu_channel_state why);
/* -EACCES for an open direct channel that its vGPU may not have on @host. */
int vgpu_channel_check_trust_locked(const struct vgpu_channel *channel,
				    const struct vgpu_parent *host);

/* Returns a reference, or NULL. */
struct vgpu_channel *vgpu_channel_get(u64 id);
/* Returns a reference to the first channel from @id on, or NULL. */
struct vgpu_channel *vgpu_channel_get_next(unsigned long id);
void vgpu_channel_put(struct vgpu_channel *channel);

/* Whether the worker's end is open, and so keeps what it has charged. */
bool vgpu_channel_has_gate(struct vgpu_channel *channel);
void vgpu_channel_kick(struct vgpu_end *end);
/* Sets VGPU_STATUS_RATIONED where the tenant's program sees it. */
void vgpu_channel_tell_rationed(struct vgpu_channel *channel);

/* The process that runs its gate, or NULL if that is not known yet. */
static inline struct pid *
vgpu_channel_gate_pid(const struct vgpu_channel *channel)
{
	return channel->is_direct ? channel->client :
				    READ_ONCE(channel->worker);
}

/* Unlocked, for callers to whom the answer may come a moment late. */
static inline bool vgpu_channel_ended(const struct vgpu_channel *channel)
{
	return vgpu_core_channel_has_ended(READ_ONCE(channel->state));
}

#endif
