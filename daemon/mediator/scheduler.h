/* SPDX-License-Identifier: MIT */
/* A device's core, with the thread, the lock and the timer that it lacks. */
#ifndef MEDIATOR_SCHEDULER_H
#define MEDIATOR_SCHEDULER_H

#include <event2/event.h>
#include <pthread.h>

#include "kmod/core/core.h"
#include "libvgpu/base/list.h"

struct channel;
struct instance;

struct scheduler_ops {
	const struct vgpu_core_ops *core;
	/* On the scheduler's thread, unlocked: the gate's socket is ready. */
	void (*serve)(struct channel *channel, bool hung_up);
	/* On the main thread, after scheduler_call_main_locked(). */
	void (*attend)(struct channel *channel);
};

struct scheduler {
	const struct scheduler_ops *ops;
	bool shares_processors; /* with the device */

	pthread_t thread;
	bool started;
	int epoll, timer;
	int bell; /* an eventfd that calls the main thread to @changed */
	struct event *called;
	uint64_t charged_ns; /* of its thread's time, so far */

	pthread_mutex_t lock;
	struct vgpu_core core;
	uint64_t armed; /* the timer's deadline */
	struct list changed; /* channels that need the main thread */
	struct list paused; /* channels whose requests must wait */
	struct list spares; /* channels whose spare is open */
	bool stopping;
};

/* The caller has set @ops and @shares_processors. Even a failure needs scheduler_fini(). */
int scheduler_start(struct scheduler *scheduler, struct event_base *base,
		    const struct vgpu_core_config *config);
/* Ends its thread, until scheduler_restart(). */
void scheduler_halt(struct scheduler *scheduler);
int scheduler_restart(struct scheduler *scheduler);
void scheduler_fini(struct scheduler *scheduler);

/*
 * Collects the spares, so that the core's figures are exact, and returns the time.
 * Unlocking sets the timer to the core's deadline.
 */
uint64_t scheduler_lock(struct scheduler *scheduler);
/* For the scheduler's thread, which collects only where it must. */
uint64_t scheduler_lock_lightly(struct scheduler *scheduler);
void scheduler_unlock(struct scheduler *scheduler);

/* Begin and end the serving of @channel's worker socket. */
int scheduler_watch_locked(struct scheduler *scheduler,
			   struct channel *channel);
void scheduler_unwatch_locked(struct scheduler *scheduler,
			      struct channel *channel);
void scheduler_call_main_locked(struct channel *channel);

/* Whether the time that we spend for @instance now comes out of nobody's but its own. */
bool scheduler_is_at_own_cost_locked(const struct instance *instance);
/* For the request just served. Returns true if the channel's next ones must wait. */
bool scheduler_charge_locked(struct scheduler *scheduler,
			     struct channel *channel);

#endif
