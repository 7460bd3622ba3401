/* SPDX-License-Identifier: MIT */
/*
 * Commands wait in their queue until the gate lets them through to the driver.
 * queue.c takes them that far, and flight.c finds out when they have ended.
 */
#ifndef WORKER_QUEUE_H
#define WORKER_QUEUE_H

#include "daemon/worker/opencl/command.h"
#include "daemon/worker/opencl/move.h"
#include "libvgpu/gate/plan.h"

struct queue {
	struct object object;
	cl_command_queue queue;
	struct recipe recipe;
	cl_command_queue_properties properties;
	bool out_of_order, profiled;
	struct vgpu_span span; /* where the driver's queue is */
	struct list link; /* among the queues that have commands */
	struct list pending, in_flight;

	/*
	 * A driver's event costs about as much as a small launch, so only some
	 * commands are tracked by one. The end of one ends those before it.
	 */
	struct list tracked;
	unsigned int tail_count; /* commands after the last tracked one */
	uint64_t tail_ns;

	uint64_t polled_at, landed_at;
	bool needs_flush;
	bool watched; /* a job waits for its oldest tracked command, or for all */
};

/* These two are the loop's: see struct loop_backend. */
bool queue_advance(uint64_t now);
uint64_t queue_settle(uint64_t now, bool quiet);

/* The driver has a command, or the next advance may release a queue. */
bool queue_any_is_live(void);

void queue_add(const struct command_type *type,
	       const struct vgpu_cl_enqueue *message);
/* A command of the worker's own, to be put in flight or dropped. */
struct command *queue_new_own_command(struct queue *queue);
void queue_drop_own_command(struct command *command);
void queue_flush(struct queue *queue);
/* Has the driver signal the end of the commands that no event tracks. */
void queue_track_tail(struct queue *queue, uint64_t now);

/* Before @command is submitted: sets its cost, and says whether to track it. */
bool flight_plan(struct command *command);
void flight_add(struct command *command, uint64_t now);
/* Ends what the driver has finished, without waiting; true if there was any. */
bool flight_poll(struct queue *queue, uint64_t now);
/* Starts a job that waits for the oldest tracked command, or else for all. */
void flight_watch(struct queue *queue);
/* Starts a job that waits for @command, if nothing else would see it end. */
void flight_await(struct command *command);

#endif
