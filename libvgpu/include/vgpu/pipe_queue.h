/* SPDX-License-Identifier: MIT */
/*
 * The device's side of a pipe. Include pipe.clh or pipe.cuh, and not this.
 * All threads of a group call each function together, with the same arguments.
 */
#ifndef VGPU_PIPE_QUEUE_H
#define VGPU_PIPE_QUEUE_H

#include "pipe_layout.h"

typedef volatile VGPU_GLOBAL unsigned int *vgpu_pipe;

/* A group's hold on a slot. It must be in the group's local or shared memory. */
struct vgpu_slot {
	unsigned int tag; /* what its producer gave, once it is taken */
	unsigned int ticket, is_held;
};

#define VGPU_PIPE_FREE 0U
#define VGPU_PIPE_FULL 1U

VGPU_DEVICE unsigned int vgpu_pipe_index(vgpu_pipe queue, unsigned int ticket)
{
	return ticket % queue[VGPU_PIPE_SLOTS];
}

VGPU_DEVICE unsigned int vgpu_pipe_turn(vgpu_pipe queue, unsigned int ticket,
					unsigned int state)
{
	return 2 * (ticket / queue[VGPU_PIPE_SLOTS]) + state;
}

VGPU_DEVICE bool vgpu_pipe_ends_before(vgpu_pipe queue, unsigned int ticket)
{
	if (queue[VGPU_PIPE_CLOSED] != queue[VGPU_PIPE_PRODUCERS])
		return false;
	VGPU_FENCE();
	return ticket >= queue[VGPU_PIPE_TICKETS];
}

/* For one thread: whether the slot of @ticket has come into @state. */
VGPU_DEVICE bool vgpu_pipe_await(vgpu_pipe queue, unsigned int ticket,
				 unsigned int state)
{
	vgpu_pipe turn =
		queue + VGPU_PIPE_TURNS + vgpu_pipe_index(queue, ticket);
	unsigned int wanted = vgpu_pipe_turn(queue, ticket, state), rounds = 0;
	unsigned int stalled = 0, seen = 0;

	while (*turn != wanted && !queue[VGPU_PIPE_BROKEN] &&
	       !vgpu_pipe_ends_before(queue, ticket)) {
		/* A late ticket waits long in a pipe that flows. */
		unsigned int given =
			queue[VGPU_PIPE_TICKETS] + queue[2 * VGPU_PIPE_TICKETS];

		for (int i = 0;
		     i < VGPU_PIPE_POLLS_PER_ROUND && *turn != wanted; i++)
			continue;
		rounds++;
		stalled = given == seen ? stalled + 1 : 0;
		seen = given;
		if (stalled == queue[VGPU_PIPE_PATIENCE])
			queue[VGPU_PIPE_BROKEN] = 1;
	}
	if (rounds)
		VGPU_ADD(queue + VGPU_PIPE_WAITED + state, rounds);
	return *turn == wanted && !queue[VGPU_PIPE_BROKEN];
}

VGPU_DEVICE VGPU_GLOBAL void *vgpu_pipe_hold(vgpu_pipe queue,
					     VGPU_LOCAL struct vgpu_slot *slot,
					     unsigned int state)
{
	size_t index;

	VGPU_BARRIER();
	if (VGPU_LEADS()) {
		slot->ticket =
			VGPU_ADD(queue + VGPU_PIPE_TICKETS * (1 + state), 1);
		slot->is_held = vgpu_pipe_await(queue, slot->ticket, state);
		VGPU_FENCE();
		slot->tag = queue[VGPU_PIPE_TAGS +
				  vgpu_pipe_index(queue, slot->ticket)];
	}
	VGPU_BARRIER();
	index = vgpu_pipe_index(queue, slot->ticket);
	return slot->is_held ? (VGPU_GLOBAL char *)(queue + VGPU_PIPE_WORDS) +
				       index * queue[VGPU_PIPE_SLOT_BYTES] :
			       0;
}

VGPU_DEVICE void vgpu_pipe_pass_on(vgpu_pipe queue,
				   VGPU_LOCAL struct vgpu_slot *slot,
				   unsigned int state, unsigned int tag)
{
	VGPU_BARRIER();
	if (VGPU_LEADS()) {
		unsigned int index = vgpu_pipe_index(queue, slot->ticket);

		queue[VGPU_PIPE_TAGS + index] = tag;
		VGPU_FENCE();
		queue[VGPU_PIPE_TURNS + index] =
			vgpu_pipe_turn(queue, slot->ticket, state) + 1;
	}
	VGPU_BARRIER();
}

/* Returns a slot to fill and then commit, or NULL if the pipe is broken. */
VGPU_DEVICE VGPU_GLOBAL void *
vgpu_pipe_reserve(vgpu_pipe queue, VGPU_LOCAL struct vgpu_slot *slot)
{
	return vgpu_pipe_hold(queue, slot, VGPU_PIPE_FREE);
}

VGPU_DEVICE void vgpu_pipe_commit(vgpu_pipe queue,
				  VGPU_LOCAL struct vgpu_slot *slot,
				  unsigned int tag)
{
	vgpu_pipe_pass_on(queue, slot, VGPU_PIPE_FREE, tag);
}

/* Each group of the producer calls this once, last. */
VGPU_DEVICE void vgpu_pipe_close(vgpu_pipe queue)
{
	if (VGPU_LEADS()) {
		VGPU_FENCE();
		VGPU_ADD(queue + VGPU_PIPE_CLOSED, 1);
	}
}

/* Returns a slot to read and then release, or NULL if no more will come. */
VGPU_DEVICE VGPU_GLOBAL const void *
vgpu_pipe_take(vgpu_pipe queue, VGPU_LOCAL struct vgpu_slot *slot)
{
	return vgpu_pipe_hold(queue, slot, VGPU_PIPE_FULL);
}

VGPU_DEVICE void vgpu_pipe_release(vgpu_pipe queue,
				   VGPU_LOCAL struct vgpu_slot *slot)
{
	vgpu_pipe_pass_on(queue, slot, VGPU_PIPE_FULL, 0);
}

#endif
