/* SPDX-License-Identifier: MIT */
/*
 * A client's end of a channel, for any API. One lock covers it and all of its
 * objects. There is no thread for replies: whoever waits for one reads them all.
 */
#ifndef VGPU_LINE_H
#define VGPU_LINE_H

#include <pthread.h>

#include "libvgpu/transport/endpoint.h"
#include "libvgpu/util/list.h"
#include "libvgpu/wire/common.h"
#include "libvgpu/wire/spin.h"
#include "libvgpu/wire/stream.h"

struct line;

/* The functions may be NULL, and are called under the lock. */
struct line_api {
	const struct vgpu_layouts *commands, *replies;
	uint32_t hello, major, minor;
	int lost, no_memory; /* the API's errors */
	/* Takes a reply that is not in common.spec. */
	void (*take)(struct line *line, const struct vgpu_header *reply);
	void (*after_replies)(struct line *line);
	void (*before_waiting)(struct line *line);
	void (*after_loss)(struct line *line);
};

struct line {
	pthread_mutex_t lock;
	const struct line_api *api;
	const char *name; /* the vGPU's */
	struct vgpu_endpoint end;
	struct vgpu_stream stream;
	struct list tickets;
	uint32_t last_ticket;
	bool lost;
	uint64_t worker_due; /* if it has none by then, it says so */
	bool is_remote; /* windows are copies, so data must be pushed */
	uint64_t features; /* to ask for; once it is open, those that it got */

	/* Waiting: see line.c */
	pthread_cond_t changed;
	_Atomic unsigned int changes;
	struct vgpu_spin spin;
	uint64_t spin_ns;
	int poke; /* -1 unless it is open */
	bool spinning, sleeping;
	bool unannounced; /* a napping worker has not been told of a message */
	bool after_sync; /* the device may be idle, so the next command hurries */
};

struct ticket {
	struct list link;
	uint32_t id;
	bool done;
	int status;
	uint64_t value;
	void *data; /* the owner frees it; a NUL follows it */
	size_t bytes;
	void (*answered)(struct line *line, struct ticket *ticket);
};

void line_init(struct line *line, const struct line_api *api, const char *name);
/*
 * Starts a worker and greets it, under the lock. Says why if that fails, with
 * -ENOMEM if the quota is too small, and must be closed all the same.
 */
int line_open(struct line *line, const char *path,
	      const struct vgpu_fact_list *facts);
/* Under the lock, with nobody waiting. It can be opened again. */
void line_close(struct line *line);
/* In the child of a fork. */
void line_abandon(struct line *line);

/* These need the lock, and keep it. */
int line_send(struct line *line, const struct vgpu_header *message);
/* Has the worker look at what was sent, now. */
void line_announce(struct line *line);
/* Handles the replies that have come; true if anything changed. */
bool line_pump(struct line *line);
/* Has those who wait look again. */
void line_changed(struct line *line);
uint32_t line_add_ticket(struct line *line, struct ticket *ticket);
/* Answers each with api->lost. */
void line_fail_tickets(struct line *line);

/* These need the lock, and drop it while they wait. False or api->lost if lost. */
bool line_wait(struct line *line, bool (*ready)(void *data), void *data);
void line_sleep(struct line *line);
bool line_wait_for_room(struct line *line);
int line_wait_for_ticket(struct line *line, struct ticket *ticket);
/* @result may be NULL. */
int line_request(struct line *line, void *request, struct ticket *result);

/* On standard error, since an error code cannot name its cause. */
void line_complain(const struct line *line, const char *format, ...)
	VGPU_PRINTF(2, 3);

#endif
