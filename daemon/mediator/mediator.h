/* SPDX-License-Identifier: MIT */
/*
 * The userspace mediator, which speaks libvgpu/transport/socket_abi.h.
 *
 * Each device has a scheduler: a thread that reads the workers' sockets and a
 * timer, and so hands over every lease. It never allocates, frees or logs.
 * The main thread does all that may be slow: it serves clients and vgpud, and
 * makes windows. The two meet under the scheduler's lock.
 *
 * Calls go one way: request, device, instance, vm, client, channel, gate,
 * status, scheduler, spare. News goes back through struct mediator_ops and struct
 * scheduler_ops.
 */
#ifndef MEDIATOR_MEDIATOR_H
#define MEDIATOR_MEDIATOR_H

#include <event2/event.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "kmod/uapi/vgpu_netlink.h"
#include "libvgpu/base/list.h"

struct channel;
struct instance;
struct request;

struct mediator_ops {
	/* Returns 0 or a negative errno, with which vgpud is then answered. */
	int (*answer)(struct request *request);
	/* Tell vgpud of an @event. */
	void (*announce_instance)(struct instance *instance,
				  enum vgpu_cmd event);
	void (*announce_channel)(struct channel *channel, enum vgpu_cmd event);
	/* Its VM has gone. It may free the instance. */
	void (*collect_instance)(struct instance *instance);
};

/* The main thread's. */
struct mediator {
	const struct mediator_ops *ops;
	struct event_base *base;
	char dir[PATH_MAX]; /* of the instances' sockets */
	char vm_dir[PATH_MAX]; /* of their vfio-user sockets */
	struct list devices, instances, peers;
	struct evconnlistener *listener; /* for peers */
	uint64_t last_channel_id;

	struct {
		struct event *timer;
		int home; /* the runtime folder */
		struct stat socket; /* the listener's file there */
		long container; /* a process that had an instance mounted */
		bool is_over;
	} lifetime;
};

/* Serves vgpud on the socket @listener, until lifetime_end(). */
int mediator_run(struct mediator *mediator, struct event_base *base,
		 const char *runtime_dir, int listener);

#endif
