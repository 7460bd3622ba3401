/* SPDX-License-Identifier: MIT */
/*
 * The userspace mediator, which speaks libvgpu/transport/socket_abi.h.
 *
 * Each device has an arbiter: a thread that reads the workers' sockets and a
 * timer, and so hands over every lease. It never allocates, frees or logs.
 * The main thread does all that may be slow: it serves clients, makes windows,
 * and starts workers. The two meet under the arbiter's lock.
 */
#ifndef VGPUD_USERSPACE_H
#define VGPUD_USERSPACE_H

#include <pthread.h>

#include "daemon/vgpud/mediator.h"
#include "daemon/vgpud/service.h"
#include "libvgpu/transport/serve.h"

struct arbiter {
	pthread_t thread;
	bool started;
	int epoll, timer;
	int bell; /* an eventfd that calls the main thread to @changed */
	struct event *called;
	bool shares_processors; /* with the device */
	uint64_t charged_ns; /* of its thread's time, so far */

	pthread_mutex_t lock;
	struct vgpu_core core;
	uint64_t armed; /* the timer's deadline */
	struct list changed; /* channels that need the main thread */
	struct list paused; /* channels whose requests must wait */
	bool stopping;
};

struct tenant {
	struct list node;
	struct vgpu
		vgpu; /* only .faults is under the lock; limits are in .core */
	struct arbiter *arbiter;
	struct vgpu_core_tenant core; /* under the lock */
	uint32_t trace_state; /* under the lock */
	struct evconnlistener *listener;
	struct list clients, channels;
	unsigned int client_count;
	unsigned int window_count;
	uint64_t window_bytes;
	struct allowance service; /* of the main thread's time */
	struct allowance arbitration; /* of the arbiter's; that thread's alone */
	struct event *served_again;
};

enum side {
	SIDE_CLIENT,
	SIDE_WORKER,
	SIDES
};

struct channel_end {
	struct window status;
	struct vgpu_status *page;
	int event;
	int notice, notice_theirs;
};

/* It is freed by the main thread, once both client and worker have gone. */
struct channel {
	struct list node;
	struct tenant *tenant;
	uint64_t id;
	struct channel_end ends[SIDES];
	struct event *timeout; /* of the wait for a worker */
	bool has_client;
	bool end_announced;
	int worker_socket;
	pid_t client; /* or 0, if we cannot see it */
	bool is_direct; /* the client plays the worker, and @has_client is false */
	int pidfd; /* of a direct client that may be killed; else negative */
	uid_t user; /* of such a client; it is spared if that changes */

	/* The arbiter writes these once, before the gate can get a lease. */
	bool has_spoken;
	pid_t speaker; /* the process in the sandbox that uses the socket */

	/* Under the lock. Only the main thread changes windows. */
	struct list changed, paused;
	enum vgpu_channel_state state;
	bool has_worker; /* the gate is in the core, the socket in the epoll set */
	bool overdue; /* past the hang timeout; the main thread judges */
	_Atomic bool keeps_room; /* then, which another vGPU waited for */
	bool asks_activity; /* a direct client awaits the main thread's reply */
	struct vgpu_core_gate gate;
	struct window windows[VGPU_WINDOWS_MAX];
};

/* What both ends may ask. Needs the lock; @channel may be NULL. */
int call_answer(struct call *call, struct tenant *tenant,
		struct channel *channel, enum side side);

int arbiter_start(struct arbiter *arbiter, const struct device *device);
/* Gives the core new settings. False if it has a tenant. */
bool arbiter_renew(struct arbiter *arbiter,
		   const struct vgpu_core_config *config);
/* Ends the thread. Channels can be freed between the two. */
void arbiter_halt(struct arbiter *arbiter);
void arbiter_fini(struct arbiter *arbiter);
/* Returns the time. Unlocking sets the timer to the core's deadline. */
uint64_t arbiter_lock(struct arbiter *arbiter);
void arbiter_unlock(struct arbiter *arbiter);
/* Whether the time that we spend for @tenant now comes out of nobody's but its own. */
bool arbiter_is_at_own_cost_locked(const struct tenant *tenant);
int arbiter_attach(struct channel *channel);
/* Hands @tenant and its channels to the arbiter of @device. */
int arbiter_move(struct tenant *tenant, struct device *device);
void arbiter_detach_locked(struct channel *channel, uint64_t now);
void arbiter_call_main_locked(struct channel *channel);

int offer_configure(struct device *device, struct error *error);
/* Applies changed settings, if they waited for the device to empty. */
void offer_retry(struct device *device);
int offer_survey(struct device *device);
int offer_withdraw(struct device *device);

int activity_answer(struct call *call, struct tenant *tenant, pid_t caller);

int direct_start(struct channel *channel, int fd);
void direct_answer_activity(struct channel *channel);
void direct_hung(struct channel *channel);

int channel_open(struct tenant *tenant, pid_t client, struct channel **made);
/* Serves a copy of the client's socket @fd. */
int channel_open_direct(struct tenant *tenant, pid_t client, int fd);
void channel_notify_locked(struct channel *channel, enum side side);
/* The first cause stays. */
void channel_set_state_locked(struct channel *channel,
			      enum vgpu_channel_state state);
void channel_end(struct channel *channel, enum vgpu_channel_state state);
void channel_lose_client(struct channel *channel);
/* Acts on a change. It may free the channel, and with it a revoked tenant. */
void channel_attend(struct channel *channel);
void channel_free(struct channel *channel);

bool window_fits(const struct tenant *tenant, uint64_t bytes);
int window_alloc(struct channel *channel, struct call *call);
int window_free(struct channel *channel, uint32_t id);

int client_listen(struct tenant *tenant, const char *dir);
void client_close_all(struct tenant *tenant);

struct vgpu tenant_snapshot(const struct tenant *tenant);
/* Frees a revoked tenant that has no channel left. */
void tenant_collect(struct tenant *tenant);
void tenant_for_each(void (*visit)(struct tenant *tenant));

/* The core's trace callback. */
void trace_event(struct vgpu_core_tenant *core, enum vgpu_core_event event,
		 __u64 now);

#endif
