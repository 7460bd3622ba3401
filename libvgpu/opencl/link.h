/* SPDX-License-Identifier: MIT */
/*
 * A process's channel to one vGPU. One lock covers it and all of its objects.
 * There is no thread for replies: whoever waits for one reads them all.
 */
#ifndef ICD_LINK_H
#define ICD_LINK_H

#include <pthread.h>

#include "libvgpu/opencl/handles.h"
#include "libvgpu/opencl/heap.h"
#include "libvgpu/opencl/ids.h"
#include "libvgpu/transport/endpoint.h"
#include "libvgpu/wire/opencl.h"
#include "libvgpu/wire/spin.h"
#include "libvgpu/wire/stream.h"

/* What every call gets once the channel has ended. */
#define LINK_LOST CL_OUT_OF_RESOURCES

struct link {
	pthread_mutex_t lock;
	cl_device_id device;
	struct link *older; /* of the same device, and lost */
	struct vgpu_endpoint end;
	struct vgpu_stream stream;
	struct ids ids;
	struct handles handles;
	struct list tickets;
	uint32_t last_ticket;
	unsigned int contexts;
	bool lost;
	bool is_remote; /* windows are copies, so data must be pushed */

	/* Waiting: see link.c */
	pthread_cond_t changed;
	_Atomic unsigned int changes;
	struct vgpu_spin spin;
	uint64_t spin_ns;
	int poke;
	bool spinning, sleeping;
	bool unannounced; /* a napping worker has not been told of a message */
	bool after_sync; /* the device may be idle, so the next command hurries */

	/* Commands: see order.h and transfer.c */
	struct list held_queues;
	bool starved; /* a held transfer waits for replies */
	struct heap staging, pinned;
	struct list staged_reads;
	cl_command_queue service; /* fills new buffers */

	/* Callbacks: see callback.h */
	pthread_cond_t wanted;
	struct list due;
	struct list *destructors; /* if set, due destructors go here */
	unsigned int awaited_callbacks;
	bool has_thread;
};

struct ticket {
	struct list link;
	uint32_t id;
	bool done;
	cl_int status;
	uint64_t value;
	void *data; /* the owner frees it; a NUL follows it */
	size_t bytes;
	void (*answered)(struct link *link, struct ticket *ticket);
};

/* Returns a link that has greeted its worker, or NULL. */
struct link *link_open(cl_device_id device, cl_int *err);
/* Frees what the host holds for a link that is lost and unused. */
void link_tidy(struct link *link);
/* In the child of a fork. */
void link_abandon(struct link *link);

static inline struct link *link_enter(struct link *link)
{
	pthread_mutex_lock(&link->lock);
	return link;
}

void link_leave(struct link **link);

/* Holds the lock to the end of the scope. */
#define LINK_GUARD(of)       \
	struct link *guarded \
		__attribute__((cleanup(link_leave), unused)) = link_enter(of)

/* These need the lock, and keep it. */
cl_int link_send(struct link *link, const struct vgpu_header *message);
/* Has the worker look at what was sent, now. */
void link_announce(struct link *link);
/* Handles the replies that have come; true if anything changed. */
bool link_pump(struct link *link);
/* Has those who wait look again. */
void link_changed(struct link *link);
uint32_t link_add_ticket(struct link *link, struct ticket *ticket);

/* These need the lock, and drop it while they wait. False or LINK_LOST if lost. */
bool link_wait(struct link *link, bool (*ready)(void *data), void *data);
void link_sleep(struct link *link);
bool link_wait_for_room(struct link *link);
cl_int link_wait_for_ticket(struct link *link, struct ticket *ticket);
/* @result may be NULL. */
cl_int link_request(struct link *link, void *request, struct ticket *result);

void link_complain(cl_device_id device, const char *format, ...)
	VGPU_PRINTF(2, 3);

#endif
