/* SPDX-License-Identifier: MIT */
/*
 * A client's end of a channel, for any API. One lock covers it and all of its
 * objects. There is no thread for replies: whoever waits for one reads them all.
 */
#ifndef VGPU_CONNECTION_H
#define VGPU_CONNECTION_H

#include <pthread.h>

#include "libvgpu/transport/endpoint.h"
#include "libvgpu/base/list.h"
#include "libvgpu/wire/common.h"
#include "libvgpu/wire/spin.h"
#include "libvgpu/wire/stream.h"

struct connection;

/* The functions may be NULL, and are called under the lock. */
struct connection_api {
	const struct vgpu_layouts *commands, *replies;
	uint32_t hello, major, minor;
	int lost, no_memory; /* the API's errors */
	/* Takes a reply that is not in common.spec. */
	void (*take)(struct connection *conn, const struct vgpu_header *reply);
	void (*after_replies)(struct connection *conn);
	void (*before_waiting)(struct connection *conn);
	void (*after_loss)(struct connection *conn);
};

struct connection {
	pthread_mutex_t lock;
	const struct connection_api *api;
	const char *name; /* the vGPU's */
	struct vgpu_endpoint end;
	struct vgpu_stream stream;
	struct list tickets;
	uint32_t last_ticket;
	bool lost;
	uint64_t worker_due; /* if it has none by then, it says so */
	bool is_remote; /* windows are copies, so data must be pushed */
	uint64_t features; /* to ask for; once it is open, those that it got */

	/* Waiting: see connection.c */
	pthread_cond_t changed;
	_Atomic unsigned int changes;
	struct vgpu_spin spin;
	uint64_t spin_ns;
	int poke; /* -1 unless it is open */
	bool spinning, sleeping;
	bool listening; /* the thread that sleeps waits for no result */
	unsigned int behind; /* threads that wait on @changed */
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
	void (*answered)(struct connection *conn, struct ticket *ticket);
};

void connection_init(struct connection *conn, const struct connection_api *api,
		     const char *name);
/*
 * Starts a worker and greets it, under the lock. Says why if that fails, with
 * -ENOMEM if the quota is too small, and must be closed all the same.
 */
int connection_open(struct connection *conn, const char *path,
		    const struct vgpu_capability_list *capabilities);
/* Under the lock, with nobody waiting. It can be opened again. */
void connection_close(struct connection *conn);
/* In the child of a fork. */
void connection_abandon(struct connection *conn);

/* These need the lock, and keep it. */
int connection_send(struct connection *conn, const struct vgpu_header *message);
/* Has the worker look at what was sent, now. */
void connection_announce(struct connection *conn);
/* Handles the replies that have come; true if anything changed. */
bool connection_pump(struct connection *conn);
/* Has those who wait look again. */
void connection_changed(struct connection *conn);
uint32_t connection_add_ticket(struct connection *conn, struct ticket *ticket);
/* Answers each with api->lost. */
void connection_fail_tickets(struct connection *conn);

/* These need the lock, and drop it while they wait. False or api->lost if lost. */
bool connection_wait(struct connection *conn, bool (*ready)(void *data),
		     void *data);
void connection_sleep(struct connection *conn);
/* The same, but a result that another thread spins for does not wake it. */
void connection_listen(struct connection *conn);
bool connection_wait_for_room(struct connection *conn);
int connection_wait_for_ticket(struct connection *conn, struct ticket *ticket);
/* @result may be NULL. */
int connection_request(struct connection *conn, void *request,
		       struct ticket *result);

/* On standard error, since an error code cannot name its cause. */
void connection_complain(const struct connection *conn, const char *format, ...)
	VGPU_PRINTF(2, 3);

#endif
