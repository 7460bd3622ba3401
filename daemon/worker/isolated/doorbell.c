// SPDX-License-Identifier: MIT
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/doorbell.h"
#include "daemon/worker/isolated/polling.h"
#include "daemon/worker/runtime/backend.h"
#include "libvgpu/base/thread.h"
#include "libvgpu/nvidia/objects.h"
#include "libvgpu/wire/nvidia.h"
#include "libvgpu/wire/spin.h"

#define DOORBELL_CHANNELS_MAX 256
/* Between two yields, each of which can delay a launch by a microsecond */
#define DOORBELL_SPIN_NS (30 * NSEC_PER_USEC)
/* A client that cannot trap is looked after in naps. */
#define DOORBELL_NAP_US 200
/* A pass that takes this long has lost its processor to another thread. */
#define DOORBELL_CROWDED_NS NSEC_PER_MSEC
#define DOORBELL_CROWDED_MIN_NS (10 * NSEC_PER_MSEC)
#define DOORBELL_CROWDED_MAX_NS (2 * NSEC_PER_SEC)
/* After so long a silence, a nap delays the next launch by under 1% of that. */
#define DOORBELL_QUIET_NS (5 * NSEC_PER_MSEC)
#define DOORBELL_SHORT_NAP_US 20
#define DOORBELL_SLACK_NS (10 * NSEC_PER_USEC)

enum doorbell_state {
	DOORBELL_SPINNING,
	DOORBELL_ASKING, /* for a rest */
	DOORBELL_RESTING,
};

struct ring {
	uint32_t client, channel;
	struct vidmem *memory;
	const uint32_t *put;
	uint32_t seen, token;
	bool has_token;
};

static struct {
	/* Inside the loop's. The thread lets go of it for any waiter. */
	pthread_mutex_t lock;
	pthread_cond_t woken;
	_Atomic unsigned int waiters;
	enum doorbell_state state;
	struct polling polling;
	uint64_t rung;
	struct ring rings[DOORBELL_CHANNELS_MAX];
	size_t count;

	uint32_t *real;
	struct steerer *steerer;
} doorbell = { .lock = PTHREAD_MUTEX_INITIALIZER,
	       .woken = PTHREAD_COND_INITIALIZER };

/* The thread would take a plain mutex back before any waiter had woken. */
static void doorbell_lock(void)
{
	doorbell.waiters++;
	pthread_mutex_lock(&doorbell.lock);
	doorbell.waiters--;
}

static bool doorbell_look(void)
{
	bool has_rung = false;

	for (size_t i = 0; i < doorbell.count; i++) {
		struct ring *ring = &doorbell.rings[i];
		uint32_t put = __atomic_load_n(ring->put, __ATOMIC_ACQUIRE);

		if (!ring->has_token || put == ring->seen)
			continue;
		ring->seen = put;
		has_rung = true;
		__atomic_store_n(&doorbell.rung, doorbell.rung + 1,
				 __ATOMIC_RELAXED);
		/* A stronger store is an exchange, which would lock the bus and read. */
		__atomic_store_n(doorbell.real, ring->token, __ATOMIC_RELEASE);
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		polling_note_ring(&doorbell.polling, vgpu_now_ns());
		steerer_note_ring(doorbell.steerer, doorbell.polling.rung_at);
	}
	return has_rung;
}

static bool doorbell_has_news(void *unused)
{
	return doorbell_look() || doorbell.waiters;
}

/*
 * A thread that spins waits for a whole timeslice whenever another gets its processor,
 * and one that naps wakes on a free one. So it naps for a while, and for longer each time.
 * Returns until when.
 */
static uint64_t doorbell_back_off(uint64_t last_until, uint64_t now)
{
	static uint64_t ns;

	ns = now < last_until + DOORBELL_CROWDED_MAX_NS / 4 ?
		     MIN(2 * ns, DOORBELL_CROWDED_MAX_NS) :
		     DOORBELL_CROWDED_MIN_NS;
	return now + ns;
}

/* Returns for how long the thread is to nap, in us. After a rest, it sets @since anew. */
static useconds_t doorbell_watch(struct vgpu_spin *spin, bool is_crowded,
				 uint64_t *since)
{
	useconds_t nap_us = 0;
	uint64_t silent_ns;

	pthread_mutex_lock(&doorbell.lock);
	if (spin->hold_ns && !is_crowded &&
	    doorbell.state == DOORBELL_SPINNING &&
	    *since < doorbell.polling.rung_at + DOORBELL_QUIET_NS)
		vgpu_spin_until(spin, DOORBELL_SPIN_NS, doorbell_has_news,
				NULL);
	else
		doorbell_look();
	if (doorbell.state == DOORBELL_RESTING) {
		pthread_cond_wait(&doorbell.woken, &doorbell.lock);
		*since = vgpu_now_ns();
	}
	silent_ns = vgpu_now_ns() - doorbell.polling.rung_at;
	if (is_crowded || silent_ns > DOORBELL_QUIET_NS)
		nap_us = DOORBELL_SHORT_NAP_US;
	if (doorbell.state == DOORBELL_ASKING && silent_ns > POLLING_MAX_NS)
		nap_us = DOORBELL_NAP_US;
	pthread_mutex_unlock(&doorbell.lock);
	return nap_us;
}

static void *doorbell_run(void *unused)
{
	uint64_t crowded_until = 0;
	struct vgpu_spin spin;

	prctl(PR_SET_NAME, "vgpu-doorbell");
	prctl(PR_SET_TIMERSLACK, DOORBELL_SLACK_NS);
	vgpu_spin_init(&spin, vgpu_spin_processors() >= 4);
	for (;;) {
		uint64_t start = vgpu_now_ns(), now;
		useconds_t nap_us =
			doorbell_watch(&spin, start < crowded_until, &start);

		if (nap_us)
			usleep(nap_us);
		else
			sched_yield();
		now = vgpu_now_ns();
		if (!nap_us && now > start + DOORBELL_CROWDED_NS)
			crowded_until = doorbell_back_off(crowded_until, now);
		while (doorbell.waiters)
			sched_yield();
	}
	return NULL;
}

bool doorbell_open(uint32_t class, struct steerer *steerer)
{
	struct rm_map map = { .client = card.own.client,
			      .parent = card.own.subdevice,
			      .bytes = RM_DOORBELL_BYTES };
	char *page;

	if (doorbell.real)
		return true;
	if (rm_alloc(&card.own, card.own.subdevice, class, NULL, 0,
		     &map.memory))
		return false;
	page = card_map(card.own.fd, &map);
	if (!page)
		log_fatal("cannot map the card's doorbell: status %#x",
			  map.status);
	doorbell.real = (void *)(page + RM_DOORBELL_OFFSET);
	doorbell.steerer = steerer;
	doorbell.polling = polling_start(vgpu_now_ns());
	if (!vgpu_thread_start(doorbell_run, NULL))
		log_fatal("cannot start a thread");
	return true;
}

bool doorbell_has_room(void)
{
	return doorbell.count < ARRAY_SIZE(doorbell.rings);
}

void doorbell_add(uint32_t client, uint32_t channel, struct vidmem *memory,
		  const uint32_t *put)
{
	doorbell_lock();
	doorbell.rings[doorbell.count++] =
		(struct ring){ client, channel, memory, put };
	pthread_mutex_unlock(&doorbell.lock);
}

void doorbell_set_token(uint32_t client, uint32_t channel, uint32_t token)
{
	doorbell_lock();
	for (size_t i = 0; i < doorbell.count; i++) {
		struct ring *ring = &doorbell.rings[i];

		if (ring->client != client || ring->channel != channel)
			continue;
		ring->token = token;
		ring->has_token = true;
	}
	pthread_mutex_unlock(&doorbell.lock);
}

uint64_t doorbell_count_rings(void)
{
	return __atomic_load_n(&doorbell.rung, __ATOMIC_ACQUIRE);
}

void doorbell_forget_freed(void)
{
	doorbell_lock();
	pthread_mutex_lock(&vidmem_lock);
	for (size_t i = doorbell.count; i--;) {
		struct ring *ring = &doorbell.rings[i];

		if (objects_find(ring->client, ring->channel))
			continue;
		vidmem_put(ring->memory);
		*ring = doorbell.rings[--doorbell.count];
	}
	pthread_mutex_unlock(&vidmem_lock);
	pthread_mutex_unlock(&doorbell.lock);
}

/* The thread looks once more before it sleeps, for work from before the trap. */
void doorbell_armed(void)
{
	doorbell_lock();
	if (doorbell.state == DOORBELL_ASKING)
		doorbell.state = DOORBELL_RESTING;
	pthread_mutex_unlock(&doorbell.lock);
}

void doorbell_wake(void)
{
	doorbell_lock();
	if (doorbell.real)
		doorbell_look();
	doorbell.state = DOORBELL_SPINNING;
	polling_note_ring(&doorbell.polling, vgpu_now_ns());
	pthread_cond_signal(&doorbell.woken);
	pthread_mutex_unlock(&doorbell.lock);
}

uint64_t doorbell_review(uint64_t now)
{
	const struct vgpu_nv_rest rest = { .header.opcode = VGPU_NV_REST };
	uint64_t due;
	bool asks;

	if (!doorbell.real || doorbell.state != DOORBELL_SPINNING)
		return VGPU_FOREVER;
	doorbell_lock();
	due = polling_ends_at(&doorbell.polling);
	asks = now >= due;
	if (asks)
		doorbell.state = DOORBELL_ASKING;
	pthread_mutex_unlock(&doorbell.lock);
	if (asks)
		loop_send(&rest.header);
	return asks ? VGPU_FOREVER : due;
}
