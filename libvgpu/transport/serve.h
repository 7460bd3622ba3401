/* SPDX-License-Identifier: MIT */
/* The serving end of socket_abi.h: its requests, and the windows it hands out. */
#ifndef VGPU_SERVE_H
#define VGPU_SERVE_H

#include <sys/uio.h>

#include "libvgpu/base/rights.h"
#include "libvgpu/transport/socket_abi.h"
#include "libvgpu/base/util.h"

/* A request, which is turned into its reply. */
struct call {
	struct vgpu_socket_header header;
	union {
		struct vgpu_info info;
		struct vgpu_capabilities capabilities;
		struct vgpu_window window;
		struct vgpu_shared_window shared;
		struct vgpu_report report;
		struct vgpu_use use;
		struct vgpu_charge charge;
		struct vgpu_activity activity;
	};
	struct iovec tail;
	struct vgpu_rights rights;
};

/* -EAGAIN if there is none, -EPIPE at the end, -EPROTO if it is malformed. */
int call_receive(int fd, struct call *call);
/* Who sent the next request, or 0. Needs SO_PASSCRED, and turns that off. */
pid_t call_peek_sender(int fd);
/* Never waits: it fails if the peer does not read its replies. */
int call_reply(int fd, struct call *call, int result);

/* A memfd, sealed so that neither end can shrink it under the other. */
struct window {
	int fd;
	uint64_t bytes; /* 0 for an unused id */
	uint64_t offset; /* not 0 if the file is a VM's aperture */
	uint32_t flags; /* for its worker's WINDOW_QUERY */
};

int window_make(struct window *window, uint64_t bytes);
int window_make_status(struct window *window, struct vgpu_status **page);

#endif
