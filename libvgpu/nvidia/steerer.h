/* SPDX-License-Identifier: MIT */
/*
 * A gate's side of a steered card: a thread that reports what this process uses,
 * and gives its channel groups the turns and pauses that the mediator orders.
 * It is apart from its owner's threads, since those may wait for the very work
 * that it has stopped. Without work it sleeps.
 */
#ifndef NVIDIA_STEERER_H
#define NVIDIA_STEERER_H

#include <pthread.h>

#include "libvgpu/nvidia/monitor.h"
#include "libvgpu/nvidia/residency.h"
#include "libvgpu/nvidia/video.h"
#include "libvgpu/transport/endpoint.h"

struct steerer {
	/* Written under @demand_lock, and read without it too */
	bool launched; /* since the last report, or the start of a lull */
	bool asleep;

	struct vgpu_endpoint *end;
	int poke;
	struct vgpu_steering forwarded; /* the owner's */
	/* The owner's to set. Without it, a stop is tried again. */
	void (*_Atomic cannot_stop)(void);

	/* Inside @lock. The program's threads take it, so no call is made in it. */
	pthread_mutex_t demand_lock;
	struct demand demand; /* either lock serves to read .stopped */

	/* Covers the rest, and is not held while the mediator is called. */
	pthread_mutex_t lock;
	_Atomic bool attached;
	bool halted; /* the owner, who sets both, may read them */
	struct monitor monitor;
	struct residency residency;
	uint32_t context; /* of the last residency */
	uint32_t pauses;
	uint64_t paused_until;
	uint64_t active_at;
	bool leaves_a_trace; /* any work in its sleep, and it looks for that */
	uint32_t busy_permille;
	struct video video;
	uint64_t video_until; /* a little after its last video channel */
};

/* Whether the mediator wants the gate at @end to steer. */
static inline bool steerer_is_needed(const struct vgpu_endpoint *end)
{
	return __atomic_load_n(&end->status->lease.flags, __ATOMIC_ACQUIRE) &
	       VGPU_LEASE_STEERED;
}

/* Starts the thread, for the life of the process. False if it cannot. */
bool steerer_start(struct steerer *steerer, struct vgpu_endpoint *end);
/*
 * Once the process has a context on the card that NVIDIA calls @uuid, and until
 * steerer_detach(). May be repeated. If it fails, no limit would hold. If the
 * context @has_started, a pause is tried on it.
 */
bool steerer_attach(struct steerer *steerer, const char *uuid, bool has_started,
		    char why[RM_WHY_SIZE]);
/* Leaves every group running. */
void steerer_detach(struct steerer *steerer);
/* Stops the groups with no end, or lifts that. It has happened on return. */
void steerer_halt(struct steerer *steerer, bool halted);
bool steerer_is_stopped(struct steerer *steerer);
/* After a call that may have started a channel which is to stand still. */
void steerer_restate(struct steerer *steerer);
/* After each event on the endpoint. The owner serialises these calls. */
void steerer_follow(struct steerer *steerer);

/*
 * From now on work may also come with no note of a launch, as Vulkan's does. The
 * thread then looks for it now and then, where it would have slept.
 */
void steerer_go_blind(struct steerer *steerer);

/* With each submission, for an owner that has set demand.rings before it attached. */
void steerer_note_ring(struct steerer *steerer, uint64_t now);

/* After a channel has been given a video engine. */
void steerer_note_video(struct steerer *steerer);

void steerer_record_launch(struct steerer *steerer);

/* With each submission of work. */
static inline void steerer_note_launch(struct steerer *steerer)
{
	if (!__atomic_load_n(&steerer->launched, __ATOMIC_RELAXED))
		steerer_record_launch(steerer);
}

enum steerer_wait {
	STEERER_NO_WAIT, /* it was none after all */
	STEERER_WAIT_FOR_SOME,
	STEERER_WAIT_FOR_ALL, /* of its work, as far as is known */
};

/* Around a thread's wait for the card. */
void steerer_begin_wait(struct steerer *steerer);
void steerer_end_wait(struct steerer *steerer, enum steerer_wait kind);

#endif
