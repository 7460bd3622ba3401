// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/shared/topology.h"
#include "daemon/worker/runtime/affinity.h"
#include "daemon/worker/runtime/log.h"
#include "daemon/worker/runtime/loop.h"
#include "libvgpu/base/bucket.h"
#include "libvgpu/wire/common.h"
#include "libvgpu/wire/spin.h"

#define LOOP_THREADS_MAX 32
#define LOOP_MESSAGES_PER_STEP 32
/* Replies that the client has not taken, past which no message is decoded. */
#define LOOP_BACKLOG_MAX (16 * MIB)

#define LOOP_SPIN_SPARE_NS (500 * NSEC_PER_USEC)
#define LOOP_SPIN_SHARED_NS (30 * NSEC_PER_USEC)
/* After a message, the worker looks for more unasked: see enum vgpu_awake. */
#define LOOP_NAP_NS NSEC_PER_MSEC
#define LOOP_NAPPING_NS (50 * NSEC_PER_MSEC)
/* How long a job that was thought short can keep the client from being heard. */
#define LOOP_WATCHDOG_NS (4 * NSEC_PER_MSEC)
/* Doorbells that bring nothing: so many at once, and then one for each nap. */
#define LOOP_EMPTY_DOORBELLS 1000

struct vgpu_endpoint loop_end;
struct vgpu_gate loop_gate;
struct vgpu_account loop_account;

static struct {
	pthread_mutex_t lock;
	pthread_cond_t needed; /* idle threads wait here */
	const struct loop_backend *backend;
	const struct loop_observer *observer; /* or NULL */
	struct vgpu_stream stream;
	struct vgpu_spin spin;
	uint64_t spin_ns;
	struct list jobs;
	int wakeup; /* wakes the listener */

	unsigned int in_jobs;
	unsigned int sleepers;
	unsigned int idle; /* sleepers that nobody has called */
	unsigned int active; /* threads that will look at the ring again */
	bool spinning, listening, napping;
	bool has_watchdog; /* an idle thread will see if nobody listens */
	bool lacked_listener; /* doorbells may have piled up since anyone listened */
	uint64_t listen_until;
	struct bucket empty_doorbells;
	bool throttled; /* those have run out */

	uint64_t heard_at; /* the last message */
	bool expects_silence; /* after it */
	uint64_t deadline; /* the backend's */
	enum vgpu_awake
		needed_awake; /* the client, to see what was sent unkicked */
} loop = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.needed = PTHREAD_COND_INITIALIZER,
};

/* What a thread had seen when it last found nothing to do. */
struct snapshot {
	struct vgpu_stream_mark mark;
	uint64_t stamp;
};

static void *loop_thread(void *unused);

static bool loop_wants_input(void)
{
	return vgpu_stream_backlog(&loop.stream) < LOOP_BACKLOG_MAX &&
	       !loop.backend->full();
}

static struct snapshot loop_snapshot(uint64_t stamp)
{
	struct snapshot snapshot = { vgpu_stream_mark(&loop.stream), stamp };

	snapshot.mark.wants_input = loop_wants_input();
	return snapshot;
}

static bool loop_has_news(void *data)
{
	const struct snapshot *snapshot = data;

	return vgpu_stream_has_news(&loop.stream, &snapshot->mark) ||
	       vgpu_gate_stamp(&loop_gate) != snapshot->stamp;
}

void loop_send(const struct vgpu_header *reply)
{
	enum vgpu_awake need =
		reply->opcode == VGPU_WIRE_RESULT ? VGPU_NAPPING : VGPU_AWAKE;

	if (vgpu_stream_send(&loop.stream, reply))
		log_fatal("cannot send a reply");
	loop.needed_awake = MAX(loop.needed_awake, need);
}

void loop_expect_silence(void)
{
	loop.expects_silence = true;
}

void loop_start_job(struct job *job)
{
	list_add_tail(&job->link, &loop.jobs);
}

bool loop_has_jobs(void)
{
	return loop.in_jobs || !list_empty(&loop.jobs);
}

void loop_wake_by(uint64_t deadline)
{
	loop.deadline = MIN(loop.deadline, deadline);
}

static void loop_kick_client(void)
{
	bool kick = vgpu_stream_release(&loop.stream);

	if (kick || (loop.needed_awake &&
		     vgpu_stream_must_kick(&loop.stream, loop.needed_awake)))
		vgpu_endpoint_kick(&loop_end);
	loop.needed_awake = VGPU_ASLEEP;
}

/* A client that does not read gets no more, or the backlog would have no end. */
void loop_send_from_outside(const struct vgpu_header *reply)
{
	pthread_mutex_lock(&loop.lock);
	if (vgpu_stream_backlog(&loop.stream) < LOOP_BACKLOG_MAX)
		loop_send(reply);
	loop_kick_client();
	if (vgpu_stream_backlog(&loop.stream))
		eventfd_write(loop.wakeup, 1);
	pthread_mutex_unlock(&loop.lock);
}

static bool loop_decode(void)
{
	const struct vgpu_header *message;
	uint32_t before = loop.stream.read;

	for (int i = 0; i < LOOP_MESSAGES_PER_STEP && loop_wants_input(); i++) {
		message = vgpu_stream_receive(&loop.stream);
		if (!message)
			break;
		loop.expects_silence = false;
		loop.backend->handle(message);
	}
	if (loop.stream.error)
		log_fatal("the client's commands cannot be decoded: %s",
			  strerror(-loop.stream.error));
	return loop.stream.read != before;
}

static _Noreturn void loop_exit(void)
{
	if (loop.observer)
		loop.observer->stop();
	_exit(0);
}

static bool loop_step(void)
{
	bool moved = vgpu_stream_flush(&loop.stream), heard;
	uint64_t now;

	if (vgpu_endpoint_ended(&loop_end))
		loop_exit();
	if (loop.backend->uses_processors)
		affinity_enter_slices(vgpu_gate_slices(&loop_gate));
	if (moved)
		loop.needed_awake = VGPU_AWAKE;
	heard = loop_decode();
	now = vgpu_now_ns();
	if (heard)
		loop.heard_at = now;
	moved |= loop.backend->advance(now);
	if (loop.observer)
		loop.observer->step(heard);
	loop_kick_client();
	return moved || heard;
}

static void loop_settle(bool quiet)
{
	loop.deadline = loop.backend->settle(vgpu_now_ns(), quiet);
	loop_kick_client();
}

static void loop_activate(void)
{
	if (!loop.active++)
		vgpu_stream_set_awake(&loop.stream, VGPU_AWAKE);
}

/* Fails if this is the last active thread and there is news. */
static bool loop_deactivate(struct snapshot *snapshot)
{
	if (--loop.active)
		return true;
	vgpu_stream_set_awake(&loop.stream,
			      loop.napping ? VGPU_NAPPING : VGPU_ASLEEP);
	if (loop_has_news(snapshot)) {
		loop_activate();
		return false;
	}
	if (loop.deadline < loop.listen_until) {
		loop.listen_until = loop.deadline;
		eventfd_write(loop.wakeup, 1);
	}
	return true;
}

/* The thread counts as active from now, so nobody calls for a second one. */
static void loop_call_thread(void)
{
	pthread_t thread;

	loop.active++;
	if (loop.idle) {
		loop.idle--;
		pthread_cond_signal(&loop.needed);
		return;
	}
	if (pthread_create(&thread, NULL, loop_thread, NULL))
		log_fatal("cannot start a thread");
	pthread_detach(thread);
}

static struct job *loop_next_job(void)
{
	if (loop.in_jobs >= LOOP_THREADS_MAX - 1)
		return NULL;
	return list_first(&loop.jobs, struct job, link);
}

/* Waking a listener would take a good part of the processors from a short kernel. */
static bool loop_needs_no_listener(void)
{
	return loop.has_watchdog && loop_gate.inflight &&
	       loop_gate.inflight_ns < LOOP_NAP_NS;
}

static void loop_run_job(struct job *job, struct snapshot *snapshot)
{
	list_del(&job->link);
	loop.in_jobs++;
	if (loop.active == 1 &&
	    (loop_next_job() || (!loop.listening && !loop_needs_no_listener())))
		loop_call_thread();
	loop.lacked_listener |= loop.active == 1 && !loop.listening;
	if (!loop_deactivate(snapshot)) {
		loop.active--;
		loop_call_thread();
	}
	pthread_mutex_unlock(&loop.lock);
	job->run(job);
	pthread_mutex_lock(&loop.lock);
	loop.in_jobs--;
	loop_activate();
	job->done(job);
	loop_kick_client();
}

static bool loop_spin(struct snapshot *snapshot)
{
	uint64_t now = vgpu_now_ns();
	uint64_t limit =
		MIN(loop.spin_ns, loop.deadline - MIN(loop.deadline, now));
	bool has_news;

	loop.spinning = true;
	pthread_mutex_unlock(&loop.lock);
	has_news = vgpu_spin_until(&loop.spin, limit, loop_has_news, snapshot);
	pthread_mutex_lock(&loop.lock);
	loop.spinning = false;
	return has_news;
}

static void loop_listen(struct snapshot *snapshot)
{
	uint64_t now = vgpu_now_ns(), until = loop.deadline;
	int err;

	loop.napping = !loop.expects_silence &&
		       now - loop.heard_at < LOOP_NAPPING_NS;
	if (loop.napping)
		until = MIN(until, now + LOOP_NAP_NS);
	loop.listen_until = until;
	if (!loop_deactivate(snapshot))
		return;
	loop.listening = true;
	pthread_mutex_unlock(&loop.lock);
	if (loop.throttled)
		usleep(LOOP_NAP_NS / NSEC_PER_USEC);
	err = vgpu_endpoint_wait(
		&loop_end, loop.wakeup,
		until == VGPU_FOREVER ? until : until - MIN(until, now));
	if (err)
		loop_exit();
	pthread_mutex_lock(&loop.lock);
	loop.listening = false;
	now = vgpu_now_ns();
	loop.throttled = now < until && !loop.lacked_listener &&
			 !loop_has_news(snapshot) &&
			 !bucket_take(&loop.empty_doorbells, now,
				      LOOP_EMPTY_DOORBELLS, 2 * LOOP_NAP_NS);
	loop.lacked_listener = false;
	loop_activate();
}

static void loop_run_watchdog(void)
{
	struct timespec until = vgpu_timespec(vgpu_now_ns() + LOOP_WATCHDOG_NS);

	loop.has_watchdog = true;
	pthread_cond_clockwait(&loop.needed, &loop.lock, CLOCK_MONOTONIC,
			       &until);
	loop.has_watchdog = false;
	if (loop.idle == loop.sleepers && !loop.active && !loop.listening) {
		loop.idle--;
		loop_activate();
	}
}

static void loop_idle(struct snapshot *snapshot)
{
	if (!loop_deactivate(snapshot))
		return;
	loop.sleepers++;
	loop.idle++;
	while (loop.idle == loop.sleepers) {
		if (loop.backend->uses_processors && loop_gate.light &&
		    loop.napping && !loop.has_watchdog)
			loop_run_watchdog();
		else
			pthread_cond_wait(&loop.needed, &loop.lock);
	}
	loop.sleepers--;
}

static void *loop_thread(void *unused)
{
	bool worked = false;

	/* Caps and lingering need timers that are not rounded by 50 us. */
	prctl(PR_SET_TIMERSLACK, NSEC_PER_USEC);
	pthread_mutex_lock(&loop.lock);
	for (;;) {
		uint64_t stamp = vgpu_gate_stamp(&loop_gate);
		bool moved = loop_step();
		struct snapshot snapshot;
		struct job *job;

		worked |= moved;
		if (!moved)
			loop_settle(!worked && !loop.spinning);
		job = loop_next_job();
		if (moved && !job)
			continue;

		snapshot = loop_snapshot(stamp);
		if (job) {
			/* What moved may have left more to do. */
			if (moved)
				loop_call_thread();
			loop_run_job(job, &snapshot);
			worked = true;
		} else if (worked) {
			worked = !loop.spinning && !loop.expects_silence &&
				 loop_spin(&snapshot);
		} else if (loop.listening) {
			loop_idle(&snapshot);
		} else {
			loop_listen(&snapshot);
		}
	}
	return NULL;
}

static void loop_open(int fd)
{
	int err;

	if (loop_end.rings)
		return;
	err = vgpu_endpoint_adopt(&loop_end, fd) ?:
						   vgpu_endpoint_start(&loop_end);
	if (err)
		log_fatal("cannot open the channel: %s", strerror(-err));
}

static uint32_t loop_first_opcode(int fd)
{
	const struct vgpu_header *first;
	struct vgpu_rings *rings;

	loop_open(fd);
	rings = loop_end.rings;
	first = (const void *)rings->commands;
	/* A relay may ring for a part of it, and not again for the rest. */
	while (rings->sides[VGPU_SIDE_CLIENT].written.value < sizeof(*first)) {
		if (vgpu_endpoint_ended(&loop_end) ||
		    vgpu_endpoint_wait(&loop_end, -1, LOOP_NAPPING_NS))
			_exit(0);
		if (!bucket_take(&loop.empty_doorbells, vgpu_now_ns(),
				 LOOP_EMPTY_DOORBELLS, 2 * LOOP_NAP_NS))
			usleep(LOOP_NAP_NS / NSEC_PER_USEC);
	}
	return __atomic_load_n(&first->opcode, __ATOMIC_RELAXED);
}

const struct backend *
loop_choose_backend(int fd, const struct backend *backends, size_t count)
{
	for (size_t i = 0; fd >= 0 && i + 1 < count; i++)
		if (backends[i].library &&
		    backends[i].hello == loop_first_opcode(fd))
			return &backends[i];
	return &backends[count - 1];
}

void loop_observe(const struct loop_observer *observer)
{
	loop.observer = observer;
}

void loop_run(int fd, const struct loop_backend *backend)
{
	bool spare = !backend->uses_processors && vgpu_spin_processors() >= 4;

	loop_open(fd);
	loop.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (loop.wakeup < 0)
		log_fatal("cannot make an eventfd");
	if (backend->uses_processors) {
		topology_init();
		affinity_batch_other_threads();
	}
	loop.backend = backend;
	loop.spin_ns = spare ? LOOP_SPIN_SPARE_NS : LOOP_SPIN_SHARED_NS;
	loop.deadline = VGPU_FOREVER;
	list_init(&loop.jobs);
	vgpu_spin_init(&loop.spin, spare);
	vgpu_gate_init(&loop_gate, &loop_end);
	loop_gate.account = &loop_account;
	vgpu_account_open(&loop_account, &loop_end);
	vgpu_stream_init(&loop.stream, loop_end.rings, VGPU_SIDE_WORKER,
			 backend->replies, backend->commands);
	loop_activate();
	loop_thread(NULL);
	_exit(1);
}
