/* SPDX-License-Identifier: MIT */
/*
 * One end of a channel, on either mediator. Calls are the ioctls of
 * kmod/uapi/vgpu.h. The caller serialises everything but kicking, waiting and
 * vgpu_endpoint_call().
 */
#ifndef VGPU_ENDPOINT_H
#define VGPU_ENDPOINT_H

#include <poll.h>
#include <pthread.h>

#include "libvgpu/transport/socket_abi.h"
#include "libvgpu/wire/capabilities.h"

#define VGPU_FOREVER UINT64_MAX
/* A program that waits for so long is told why. */
#define VGPU_LONG_WAIT_SECONDS 5
#define VGPU_LONG_WAIT_NS (VGPU_LONG_WAIT_SECONDS * NSEC_PER_SEC)

struct vgpu_endpoint;

struct vgpu_endpoint_ops {
	int (*call)(struct vgpu_endpoint *end, unsigned int cmd, void *arg);
	int (*get_capabilities)(struct vgpu_endpoint *end,
				struct vgpu_capability_list *capabilities);
	/*
	 * WINDOW_ALLOC, _SHARE, _QUERY or GET_SPARE; returns a descriptor to close.
	 * For _SHARE, @window is that of a struct vgpu_shared_window.
	 */
	int (*get_window)(struct vgpu_endpoint *end, unsigned int cmd,
			  struct vgpu_window *window);
	int (*get_events)(struct vgpu_endpoint *end);
	void (*kick)(struct vgpu_endpoint *end);
};

extern const struct vgpu_endpoint_ops vgpu_chardev_ops, vgpu_socket_ops;

struct vgpu_endpoint {
	const struct vgpu_endpoint_ops *ops;
	int fd;
	int events[VGPU_SOCKET_EVENTS]; /* -1 where a mediator has none */
	const struct vgpu_status *status;
	void *rings;
	pthread_mutex_t reply_lock; /* from a request to its reply, on a socket */
	_Atomic uint64_t *_Atomic spare; /* see VGPU_SOCKET_GET_SPARE; or NULL */
	_Atomic bool has_asked_for_spare;
	bool wants_huge_pages; /* in the windows that it makes; the owner's to set */
};

/* Returns a descriptor for the socket at @path, or a negative errno. */
int vgpu_socket_connect(const char *path, int flags);

/* @path is a vGPU's character device or socket. */
int vgpu_endpoint_open(struct vgpu_endpoint *end, const char *path);
/* -EAGAIN if the socket's backlog is full. For the process that serves it. */
int vgpu_endpoint_open_nowait(struct vgpu_endpoint *end, const char *path);
/* Takes @fd over, also on failure. */
int vgpu_endpoint_adopt(struct vgpu_endpoint *end, int fd);
/* Once it is a channel's end: maps the status page and the rings. */
int vgpu_endpoint_start(struct vgpu_endpoint *end);
/* After VGPU_IOC_OPEN_DIRECT: the same, without rings. */
int vgpu_endpoint_start_direct(struct vgpu_endpoint *end);
void vgpu_endpoint_close(struct vgpu_endpoint *end);
/* Closes only the descriptors: the child of a fork has no mappings. */
void vgpu_endpoint_abandon(struct vgpu_endpoint *end);

/* @cmd is one that get_window() takes. munmap() undoes the mapping. */
int vgpu_endpoint_map(struct vgpu_endpoint *end, unsigned int cmd,
		      struct vgpu_window *window, void **address);
/*
 * Sleeps until an event, @timeout_ns or a count on the eventfd @poke (-1 for
 * none), and may return early. -EPIPE if the mediator has hung up.
 */
int vgpu_endpoint_wait(struct vgpu_endpoint *end, int poke,
		       uint64_t timeout_ns);
/* Says so on standard error, once, if the mediator has slowed its requests. */
void vgpu_endpoint_tell_rationed(const struct vgpu_endpoint *end);
/* Why the channel ended, for a person. */
const char *vgpu_endpoint_cause(const struct vgpu_endpoint *end);

static inline int vgpu_endpoint_call(struct vgpu_endpoint *end,
				     unsigned int cmd, void *arg)
{
	return end->ops->call(end, cmd, arg);
}

static inline void vgpu_endpoint_kick(struct vgpu_endpoint *end)
{
	end->ops->kick(end);
}

static inline bool vgpu_endpoint_ended(const struct vgpu_endpoint *end)
{
	return __atomic_load_n(&end->status->state, __ATOMIC_ACQUIRE) >
	       VGPU_CHANNEL_LIVE;
}

#endif
