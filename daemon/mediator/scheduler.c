// SPDX-License-Identifier: MIT
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/mediator/channel.h"
#include "daemon/mediator/scheduler.h"
#include "daemon/shared/service.h"
#include "daemon/shared/topology.h"

#define SCHEDULER_EVENTS 32
#define SCHEDULER_PAUSE_MS 10
/* Not real time: a worker that floods us must not take a CPU from the host. */
#define SCHEDULER_NICE (-15)

uint64_t scheduler_lock_lightly(struct scheduler *scheduler)
{
	pthread_mutex_lock(&scheduler->lock);
	return vgpu_now_ns();
}

uint64_t scheduler_lock(struct scheduler *scheduler)
{
	uint64_t now = scheduler_lock_lightly(scheduler);

	spare_collect_locked(scheduler, now);
	return now;
}

/* A timerfd has no slack, unlike the timeout of a poll. */
static void scheduler_arm(struct scheduler *scheduler, uint64_t deadline)
{
	struct itimerspec when = {};

	if (deadline != VGPU_CORE_NEVER)
		when.it_value = vgpu_timespec(deadline);
	timerfd_settime(scheduler->timer, TFD_TIMER_ABSTIME, &when, NULL);
	scheduler->armed = deadline;
}

void scheduler_unlock(struct scheduler *scheduler)
{
	uint64_t deadline = vgpu_core_deadline(&scheduler->core);

	/* Setting the timer also takes back an expiry, so it is never read. */
	if (deadline != scheduler->armed && !scheduler->stopping)
		scheduler_arm(scheduler, deadline);
	pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_call_main_locked(struct channel *channel)
{
	struct scheduler *scheduler = &channel->instance->device->scheduler;

	if (!list_empty(&channel->changed))
		return;
	list_add_tail(&channel->changed, &scheduler->changed);
	eventfd_write(scheduler->bell, 1);
}

static void scheduler_on_bell(int fd, short what, void *data)
{
	struct scheduler *scheduler = data;
	struct channel *channel;
	eventfd_t rung;

	eventfd_read(fd, &rung);
	for (;;) {
		scheduler_lock(scheduler);
		channel = list_first(&scheduler->changed, struct channel,
				     changed);
		if (channel)
			list_del(&channel->changed);
		scheduler_unlock(scheduler);
		if (!channel)
			return;
		scheduler->ops->attend(channel);
	}
}

int scheduler_watch_locked(struct scheduler *scheduler, struct channel *channel)
{
	struct epoll_event watch = { .events = EPOLLIN, .data.ptr = channel };

	if (epoll_ctl(scheduler->epoll, EPOLL_CTL_ADD, channel->worker_socket,
		      &watch))
		return -errno;
	return 0;
}

void scheduler_unwatch_locked(struct scheduler *scheduler,
			      struct channel *channel)
{
	epoll_ctl(scheduler->epoll, EPOLL_CTL_DEL, channel->worker_socket,
		  NULL);
	list_del(&channel->paused);
}

static void scheduler_listen(struct channel *channel, uint32_t events)
{
	struct epoll_event watch = { .events = events, .data.ptr = channel };

	epoll_ctl(channel->instance->device->scheduler.epoll, EPOLL_CTL_MOD,
		  channel->worker_socket, &watch);
}

/* Our threads keep to no slices, but mostly run where a caller waits for them. */
static bool scheduler_is_on(uint64_t slices)
{
	cpu_set_t set;

	return slices && topology_processors(slices, &set) &&
	       CPU_ISSET(sched_getcpu(), &set);
}

bool scheduler_is_at_own_cost_locked(const struct instance *instance)
{
	const struct vgpu_core_instance *own = &instance->core;

	if (!vgpu_core_instance_is_holder(own))
		return false;
	if (!instance->device->scheduler.shares_processors)
		return true;
	return !vgpu_core_instance_has_neighbours(own) ||
	       scheduler_is_on(vgpu_core_instance_leased_slices(own));
}

/* On a CPU device our time comes out of the device's, so a flood must wait. */
bool scheduler_charge_locked(struct scheduler *scheduler,
			     struct channel *channel)
{
	struct bucket *party = &channel->instance->scheduling;

	if (!scheduler_is_at_own_cost_locked(channel->instance))
		service_charge(party, scheduler->charged_ns);
	scheduler->charged_ns = bucket_thread_ns();
	if (!channel->has_worker || !list_empty(&channel->paused) ||
	    !service_wait_ms(party))
		return false;
	list_add_tail(&channel->paused, &scheduler->paused);
	scheduler_listen(channel, 0);
	return true;
}

/* Returns the timeout for the next wait. */
static int scheduler_resume(struct scheduler *scheduler)
{
	struct channel *channel, *ahead;
	int timeout;

	scheduler_lock_lightly(scheduler);
	list_for_each_safe(channel, ahead, &scheduler->paused, paused) {
		if (service_wait_ms(&channel->instance->scheduling))
			continue;
		list_del(&channel->paused);
		scheduler_listen(channel, EPOLLIN);
	}
	timeout = list_empty(&scheduler->paused) ? -1 : SCHEDULER_PAUSE_MS;
	scheduler_unlock(scheduler);
	return timeout;
}

static bool scheduler_tick(struct scheduler *scheduler)
{
	uint64_t now = scheduler_lock_lightly(scheduler);
	bool stopping = scheduler->stopping;

	vgpu_core_tick(&scheduler->core, now);
	if (scheduler->shares_processors)
		scheduler->charged_ns = bucket_thread_ns();
	scheduler_unlock(scheduler);
	return !stopping;
}

static void *scheduler_run(void *data)
{
	struct epoll_event ready[SCHEDULER_EVENTS];
	struct scheduler *scheduler = data;

	pthread_setname_np(pthread_self(), "vgpu-leases");
	setpriority(PRIO_PROCESS, gettid(), SCHEDULER_NICE);
	for (;;) {
		int timeout = scheduler->shares_processors ?
				      scheduler_resume(scheduler) :
				      -1;
		int count = epoll_wait(scheduler->epoll, ready,
				       SCHEDULER_EVENTS, timeout);

		for (int i = 0; i < count; i++) {
			if (ready[i].data.ptr)
				scheduler->ops->serve(ready[i].data.ptr,
						      ready[i].events &
							      EPOLLHUP);
			else if (!scheduler_tick(scheduler))
				return NULL;
		}
	}
}

static int scheduler_spawn(struct scheduler *scheduler)
{
	sigset_t all, before;
	int err;

	scheduler->charged_ns = 0;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = pthread_create(&scheduler->thread, NULL, scheduler_run,
			     scheduler);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	scheduler->started = !err;
	return -err;
}

int scheduler_start(struct scheduler *scheduler, struct event_base *base,
		    const struct vgpu_core_config *config)
{
	struct epoll_event watch = { .events = EPOLLIN };

	scheduler->epoll = epoll_create1(EPOLL_CLOEXEC);
	scheduler->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	scheduler->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	scheduler->lock =
		(pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	scheduler->armed = VGPU_CORE_NEVER;
	list_init(&scheduler->changed);
	list_init(&scheduler->paused);
	list_init(&scheduler->spares);
	vgpu_core_init(&scheduler->core, scheduler->ops->core, config);
	if (scheduler->epoll < 0 || scheduler->timer < 0 ||
	    scheduler->bell < 0 ||
	    epoll_ctl(scheduler->epoll, EPOLL_CTL_ADD, scheduler->timer,
		      &watch))
		return -errno;
	scheduler->called = event_new(base, scheduler->bell,
				      EV_READ | EV_PERSIST, scheduler_on_bell,
				      scheduler);
	if (!scheduler->called || event_add(scheduler->called, NULL))
		return -ENOMEM;
	return scheduler_spawn(scheduler);
}

void scheduler_halt(struct scheduler *scheduler)
{
	if (!scheduler->started)
		return;
	scheduler_arm(scheduler, scheduler_lock(scheduler));
	scheduler->stopping = true;
	scheduler_unlock(scheduler);
	pthread_join(scheduler->thread, NULL);
	scheduler->started = false;
}

int scheduler_restart(struct scheduler *scheduler)
{
	scheduler_lock(scheduler);
	scheduler->stopping = false;
	scheduler_unlock(scheduler);
	return scheduler_spawn(scheduler);
}

void scheduler_fini(struct scheduler *scheduler)
{
	scheduler_halt(scheduler);
	if (scheduler->called)
		event_free(scheduler->called);
	close(scheduler->bell);
	close(scheduler->timer);
	close(scheduler->epoll);
}
