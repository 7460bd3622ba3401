// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libvgpu/nvidia/groups.h"
#include "libvgpu/nvidia/steerer.h"
#include "libvgpu/base/descriptor.h"
#include "libvgpu/base/thread.h"

/* Until the mediator has answered the first report. */
#define STEERER_REPORT_NS (10 * NSEC_PER_MSEC)
/* Neighbours keep their short turns for a process that pauses for less. */
#define STEERER_REST_AFTER_NS NSEC_PER_SEC
#define STEERER_RETRY_NS (100 * NSEC_PER_MSEC)
/* The trace holds the switches of twice as long. */
#define STEERER_LOOK_NS (200 * NSEC_PER_MSEC)
/* A program may make a decoder for each clip, and its last samples come late. */
#define STEERER_VIDEO_LINGER_NS (2 * NSEC_PER_SEC)

#define steerer_order(steerer, field)                                  \
	__atomic_load_n(&(steerer)->end->status->lease.steering.field, \
			__ATOMIC_ACQUIRE)

void steerer_begin_wait(struct steerer *steerer)
{
	/* Its work may have started with no launch, when an event came. */
	if (__atomic_load_n(&steerer->asleep, __ATOMIC_RELAXED))
		steerer_record_launch(steerer);
	pthread_mutex_lock(&steerer->demand_lock);
	demand_begin_wait(&steerer->demand, vgpu_now_ns());
	pthread_mutex_unlock(&steerer->demand_lock);
}

void steerer_end_wait(struct steerer *steerer, enum steerer_wait kind)
{
	uint64_t now = vgpu_now_ns();

	pthread_mutex_lock(&steerer->demand_lock);
	demand_end_wait(&steerer->demand, kind != STEERER_NO_WAIT, now);
	if (kind == STEERER_WAIT_FOR_ALL && !steerer->demand.blind) {
		demand_begin_lull(&steerer->demand, now);
		__atomic_store_n(&steerer->launched, false, __ATOMIC_RELAXED);
	}
	pthread_mutex_unlock(&steerer->demand_lock);
}

void steerer_record_launch(struct steerer *steerer)
{
	bool wakes;

	pthread_mutex_lock(&steerer->demand_lock);
	wakes = steerer->asleep && !steerer->demand.sums.launched;
	demand_launch(&steerer->demand, vgpu_now_ns());
	__atomic_store_n(&steerer->launched, true, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&steerer->demand_lock);
	if (wakes)
		eventfd_write(steerer->poke, 1);
}

void steerer_go_blind(struct steerer *steerer)
{
	pthread_mutex_lock(&steerer->demand_lock);
	__atomic_store_n(&steerer->demand.blind, true, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&steerer->demand_lock);
	steerer_record_launch(steerer);
}

void steerer_note_ring(struct steerer *steerer, uint64_t now)
{
	pthread_mutex_lock(&steerer->demand_lock);
	rings_add(steerer->demand.rings, now);
	pthread_mutex_unlock(&steerer->demand_lock);
	steerer_note_launch(steerer);
}

void steerer_note_video(struct steerer *steerer)
{
	eventfd_write(steerer->poke, 1);
}

/* Brings the sums up to date, and returns them. From now on, @stopped holds. */
static struct demand_sums steerer_clock(struct steerer *steerer, bool stopped)
{
	struct demand_sums sums;

	pthread_mutex_lock(&steerer->demand_lock);
	demand_clock(&steerer->demand, vgpu_now_ns());
	steerer->demand.stopped = stopped;
	sums = steerer->demand.sums;
	pthread_mutex_unlock(&steerer->demand_lock);
	return sums;
}

/* A context that is destroyed leaves no record. */
static void steerer_note_destruction(struct steerer *steerer)
{
	struct residency *residency = &steerer->residency;
	uint64_t until =
		residency->resident ?
			groups_owned_until(steerer->monitor.card.instance,
					   steerer->context) :
			UINT64_MAX;

	if (until == UINT64_MAX)
		return;
	pthread_mutex_lock(&steerer->demand_lock);
	residency_end(residency, &steerer->demand, until);
	pthread_mutex_unlock(&steerer->demand_lock);
	residency_skip(residency, until);
}

/* Returns the time until which they have been read. */
static uint64_t steerer_read_switches(struct steerer *steerer)
{
	uint64_t time = monitor_catch_up(&steerer->monitor);
	uint32_t card = steerer->monitor.card.instance;
	struct residency *residency = &steerer->residency;
	struct rm_switch record;

	while (monitor_next(&steerer->monitor, &record)) {
		if (record.tag == RM_SWITCH_END && residency->resident) {
			pthread_mutex_lock(&steerer->demand_lock);
			residency_end(residency, &steerer->demand,
				      record.time_ns);
			pthread_mutex_unlock(&steerer->demand_lock);
		} else if (record.tag == RM_SWITCH_START &&
			   record.time_ns <
				   groups_owned_until(card, record.context)) {
			steerer_note_destruction(steerer);
			steerer->context = record.context;
			pthread_mutex_lock(&steerer->demand_lock);
			residency_begin(residency, &steerer->demand,
					record.time_ns);
			pthread_mutex_unlock(&steerer->demand_lock);
		} else {
			steerer_note_destruction(steerer);
			residency_displace(residency);
		}
	}
	steerer_note_destruction(steerer);
	return time;
}

/* False if some group is not as it should be. */
static bool steerer_set_stopped(struct steerer *steerer, uint64_t now)
{
	bool stopped = steerer->halted || now < steerer->paused_until;
	void (*cannot_stop)(void);
	int err;

	if (steerer->demand.stopped && !stopped)
		residency_skip(&steerer->residency,
			       steerer_read_switches(steerer));
	err = groups_set_stopped(steerer->monitor.card.instance, stopped);
	cannot_stop = steerer->cannot_stop;
	if (err && stopped && cannot_stop)
		cannot_stop();
	steerer_clock(steerer, stopped);
	return !err;
}

static bool steerer_obey(struct steerer *steerer, uint64_t now)
{
	uint64_t turn_ns = steerer_order(steerer, turn_us) * NSEC_PER_USEC;
	uint32_t pauses = steerer_order(steerer, pauses);
	bool done;

	if (pauses != steerer->pauses) {
		steerer->pauses = pauses;
		steerer->paused_until =
			now + steerer_order(steerer, pause_us) * NSEC_PER_USEC;
	}
	done = steerer_set_stopped(steerer, now);
	if (turn_ns)
		steerer->residency.turn_ns = groups_set_turn(
			steerer->monitor.card.instance, turn_ns);
	return done;
}

static void steerer_set_asleep(struct steerer *steerer, bool asleep)
{
	pthread_mutex_lock(&steerer->demand_lock);
	__atomic_store_n(&steerer->asleep, asleep, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&steerer->demand_lock);
}

static bool steerer_is_told(const struct steerer *steerer, uint32_t flags)
{
	return __atomic_load_n(&steerer->end->status->lease.flags,
			       __ATOMIC_ACQUIRE) &
	       flags;
}

static bool steerer_is_blind(const struct steerer *steerer)
{
	return __atomic_load_n(&steerer->demand.blind, __ATOMIC_RELAXED);
}

static struct vgpu_use steerer_take(struct steerer *steerer, uint64_t now)
{
	struct vgpu_use use;

	pthread_mutex_lock(&steerer->demand_lock);
	if (steerer->demand.sums.launched || steerer->demand.sums.waited_ns)
		steerer->active_at = now;
	use = residency_take(&steerer->residency, &steerer->demand, now);
	__atomic_store_n(&steerer->launched, false, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&steerer->demand_lock);
	return use;
}

/* Work can start unseen in a context that is on the card, so a blind one first leaves it. */
static bool steerer_try_to_sleep(struct steerer *steerer)
{
	uint32_t card = steerer->monitor.card.instance;
	bool is_blind = steerer_is_blind(steerer);

	if (is_blind && steerer->residency.resident) {
		groups_set_stopped(card, true);
		groups_set_stopped(card, false);
		return false;
	}
	if (steerer_is_told(steerer, VGPU_LEASE_WARY | VGPU_LEASE_WANTS_LOAD))
		return false;
	steerer->leaves_a_trace = is_blind;
	steerer_set_asleep(steerer, true);
	return true;
}

static struct vgpu_use steerer_sum_up(struct steerer *steerer)
{
	uint64_t now = steerer_read_switches(steerer);
	struct vgpu_use use = steerer_take(steerer, now);

	steerer->residency.wants_load =
		steerer_is_told(steerer, VGPU_LEASE_WANTS_LOAD);
	if (residency_need_load(&steerer->residency, &use, now)) {
		steerer->busy_permille =
			monitor_busy_permille(&steerer->monitor);
		use.flags |= VGPU_USE_FRESH;
	}
	use.busy_permille = steerer->busy_permille;
	if (use.switch_ns || (steerer->residency.resident && use.busy_permille))
		steerer->active_at = now;
	if (now - steerer->active_at >= STEERER_REST_AFTER_NS &&
	    steerer_try_to_sleep(steerer))
		use.flags |= VGPU_USE_RESTING;
	return use;
}

/* Returns its first report. Without a trace, its context may have idled on the card. */
static struct vgpu_use steerer_wake(struct steerer *steerer)
{
	uint64_t now = steerer_read_switches(steerer);
	struct vgpu_use use;

	steerer_set_asleep(steerer, false);
	use = steerer_take(steerer, now);
	residency_skip(&steerer->residency, now);
	steerer->active_at = now;
	steerer->residency.load_read_at = 0;
	return steerer->leaves_a_trace ? residency_found(&use) :
					 (struct vgpu_use){ 0 };
}

static bool steerer_must_wake(struct steerer *steerer)
{
	steerer_read_switches(steerer);
	return steerer->residency.use.switch_ns ||
	       steerer_is_told(steerer, VGPU_LEASE_WARY);
}

/* It may block, if the mediator is stopped, so it never comes in a pause. */
static void steerer_report(struct steerer *steerer, struct vgpu_use use)
{
	pthread_mutex_unlock(&steerer->lock);
	vgpu_endpoint_call(steerer->end, VGPU_IOC_REPORT_USE, &use);
	pthread_mutex_lock(&steerer->lock);
}

/* These return how long the thread may sleep, which is 0 after a report. */

static uint64_t steerer_step_video(struct steerer *steerer, uint64_t now)
{
	struct video *video = &steerer->video;
	const struct rm_load *load = NULL;
	uint64_t running_ns, ns;

	if (groups_have_video(steerer->monitor.card.instance))
		steerer->video_until = now + STEERER_VIDEO_LINGER_NS;
	if (now >= steerer->video_until) {
		*video = (struct video){ 0 };
		return VGPU_FOREVER;
	}
	pthread_mutex_lock(&steerer->demand_lock);
	running_ns = steerer->demand.running_ns;
	pthread_mutex_unlock(&steerer->demand_lock);
	ns = video_wait_ns(video, running_ns, steerer->paused_until, now);
	if (ns)
		return ns;
	if (video_need_load(video, now))
		load = monitor_load(&steerer->monitor);
	steerer_report(steerer,
		       video_take(video, load, getpid(), running_ns, now));
	return 0;
}

static uint64_t steerer_step_processors(struct steerer *steerer, uint64_t most)
{
	struct demand_sums sums = steerer_clock(steerer, false);
	uint64_t report_ns;

	if (steerer->asleep) {
		if (!sums.launched && !steerer_is_blind(steerer))
			return most;
		if (!sums.launched && !steerer_must_wake(steerer))
			return MIN(most, STEERER_LOOK_NS);
		steerer_report(steerer, steerer_wake(steerer));
		return 0;
	}
	report_ns = steerer_order(steerer, report_us) * NSEC_PER_USEC;
	report_ns = report_ns ?: STEERER_REPORT_NS;
	if (sums.passed_ns < report_ns)
		return report_ns - sums.passed_ns;
	steerer_report(steerer, steerer_sum_up(steerer));
	return 0;
}

static uint64_t steerer_step(struct steerer *steerer)
{
	uint64_t most, video_ns, ns, now = vgpu_now_ns();

	if (!steerer->attached)
		return VGPU_FOREVER;
	most = steerer_obey(steerer, now) ? VGPU_FOREVER : STEERER_RETRY_NS;
	/* A group that loses a channel has been started for that. */
	if (steerer->halted)
		return STEERER_RETRY_NS;
	now = vgpu_now_ns();
	if (steerer->demand.stopped)
		return steerer->paused_until - MIN(steerer->paused_until, now);

	ns = steerer_step_processors(steerer, most);
	if (!ns)
		return 0;
	video_ns = steerer_step_video(steerer, now);
	return MIN(ns, video_ns);
}

static void *steerer_run(void *data)
{
	struct steerer *steerer = data;
	struct pollfd poke = { .fd = steerer->poke, .events = POLLIN };

	prctl(PR_SET_NAME, "vgpu-steer");
	for (;;) {
		struct timespec time;
		eventfd_t count;
		uint64_t ns;

		pthread_mutex_lock(&steerer->lock);
		ns = steerer_step(steerer);
		pthread_mutex_unlock(&steerer->lock);
		time = vgpu_timespec(ns);
		if (ns && ppoll(&poke, 1, ns == VGPU_FOREVER ? NULL : &time,
				NULL) > 0)
			eventfd_read(poke.fd, &count);
	}
	return NULL;
}

bool steerer_start(struct steerer *steerer, struct vgpu_endpoint *end)
{
	*steerer = (struct steerer){
		.asleep = true,
		.end = end,
		.poke = vgpu_descriptor_lift(
			eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
		.demand_lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	return steerer->poke >= 0 && vgpu_thread_start(steerer_run, steerer);
}

void steerer_follow(struct steerer *steerer)
{
	struct vgpu_steering *old = &steerer->forwarded;
	struct vgpu_steering orders = {
		.turn_us = steerer_order(steerer, turn_us),
		.report_us = steerer_order(steerer, report_us),
		.pauses = steerer_order(steerer, pauses),
	};

	if (orders.turn_us == old->turn_us &&
	    orders.report_us == old->report_us && orders.pauses == old->pauses)
		return;
	*old = orders;
	eventfd_write(steerer->poke, 1);
}

/* It proves the controls, and takes a context off the card that came untraced. */
static int steerer_try_pause(uint32_t card, char why[RM_WHY_SIZE])
{
	int err;

	if (!groups_count(card)) {
		snprintf(why, RM_WHY_SIZE,
			 "its context has no channel group of its own");
		return -ENODEV;
	}
	err = groups_set_stopped(card, true);
	err = groups_set_stopped(card, false) ?: err;
	return rm_explain(why, "stop its channel group", err);
}

static bool steerer_open(struct steerer *steerer, const char *uuid,
			 bool has_started, char why[RM_WHY_SIZE])
{
	if (monitor_open(&steerer->monitor, uuid, why))
		return false;
	if (has_started &&
	    steerer_try_pause(steerer->monitor.card.instance, why)) {
		monitor_close(&steerer->monitor);
		return false;
	}
	steerer->residency = (struct residency){ .turn_ns = VGPU_FOREVER };
	steerer->leaves_a_trace = false;
	steerer->video = (struct video){ 0 };
	eventfd_write(steerer->poke, 1);
	return true;
}

bool steerer_attach(struct steerer *steerer, const char *uuid, bool has_started,
		    char why[RM_WHY_SIZE])
{
	bool attached;

	pthread_mutex_lock(&steerer->lock);
	attached = steerer->attached ||
		   steerer_open(steerer, uuid, has_started, why);
	steerer->attached = attached;
	pthread_mutex_unlock(&steerer->lock);
	return attached;
}

void steerer_detach(struct steerer *steerer)
{
	pthread_mutex_lock(&steerer->lock);
	if (steerer->attached) {
		groups_set_stopped(steerer->monitor.card.instance, false);
		monitor_close(&steerer->monitor);
	}
	steerer->attached = false;
	steerer_clock(steerer, false);
	steerer_set_asleep(steerer, true);
	pthread_mutex_unlock(&steerer->lock);
}

void steerer_restate(struct steerer *steerer)
{
	pthread_mutex_lock(&steerer->lock);
	if (steerer->attached && (steerer->halted || steerer->demand.stopped)) {
		groups_doubt();
		steerer_set_stopped(steerer, vgpu_now_ns());
	}
	pthread_mutex_unlock(&steerer->lock);
}

bool steerer_is_stopped(struct steerer *steerer)
{
	bool stopped;

	pthread_mutex_lock(&steerer->demand_lock);
	stopped = steerer->demand.stopped;
	pthread_mutex_unlock(&steerer->demand_lock);
	return stopped;
}

void steerer_halt(struct steerer *steerer, bool halted)
{
	if (halted == steerer->halted)
		return;
	pthread_mutex_lock(&steerer->lock);
	steerer->halted = halted;
	if (steerer->attached)
		steerer_set_stopped(steerer, vgpu_now_ns());
	pthread_mutex_unlock(&steerer->lock);
	eventfd_write(steerer->poke, 1);
}
