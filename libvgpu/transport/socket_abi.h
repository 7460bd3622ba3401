/* SPDX-License-Identifier: MIT */
/*
 * The userspace mediator's stand-in for the character device: a SOCK_SEQPACKET
 * socket per vGPU, at $VGPU_RUNTIME_DIR/vgpus/NAME. A connection stands for an
 * open descriptor, and a worker inherits a connection too.
 *
 * A request is a header and the ioctl's argument, of _IOC_SIZE(cmd) bytes. Its
 * reply has the same form, also on failure. The differences from the ioctls:
 *
 * - REPORT, REPORT_USE, UNCHARGE_MEMORY and UNCHARGE_BUFFER get no reply.
 * - The reply to GET_CAPABILITIES has the capabilities after the argument.
 * - The replies to WINDOW_ALLOC, _SHARE and _QUERY carry a sealed memfd, to be
 *   mapped at the reply's offset. That of a status page cannot be mapped for writing.
 * - There is no KICK: VGPU_SOCKET_GET_EVENTS hands out eventfds.
 */
#ifndef VGPU_SOCKET_ABI_H
#define VGPU_SOCKET_ABI_H

#include "kmod/uapi/vgpu.h"

#define VGPU_SOCKET_DIR "vgpus"

struct vgpu_socket_header {
	__u32 cmd; /* VGPU_IOC_* or VGPU_SOCKET_* */
	__s32 result; /* in a reply, 0 or a negative errno */
};

#define VGPU_SOCKET_GET_EVENTS _IO(VGPU_IOC_TYPE, 0x80)

/*
 * A flag in the reply to a worker's WINDOW_QUERY: the window is a part of a VM's
 * aperture. No other can take its place until the worker has called _UNMAPPED.
 */
#define VGPU_SOCKET_WINDOW_PLACED (1U << 31)
#define VGPU_SOCKET_WINDOW_UNMAPPED \
	_IOW(VGPU_IOC_TYPE, 0x81, struct vgpu_window)

/*
 * For a worker or a direct client. The reply is as that to WINDOW_QUERY, and its page
 * starts with the spare: a word of 64 bits, which both sides change atomically. It
 * holds bytes that the channel has been charged and no longer uses.
 *
 * While it has the bit _OPEN, adding to it stands for UNCHARGE_MEMORY, and taking
 * from it for a CHARGE_MEMORY that succeeds. The mediator may open it after an
 * UNCHARGE_MEMORY. It may swap it for 0 at any time, and uncharges what it held.
 */
#define VGPU_SOCKET_GET_SPARE _IOWR(VGPU_IOC_TYPE, 0x83, struct vgpu_window)
#define VGPU_SOCKET_SPARE_OPEN (1ULL << 63)
#define VGPU_SOCKET_SPARE_BYTES 4096

/* See vgpu_discover_ask_for_pass(). */
#define VGPU_SOCKET_ASK_FOR_PASS _IO(VGPU_IOC_TYPE, 0x8f)

/*
 * The descriptors in the reply to GET_EVENTS. A tenant can make a write to an
 * eventfd block, so the mediator never writes to one. It sends a byte on the
 * notice socket after it changes the status page, and closes that socket when
 * the channel ends.
 */
enum vgpu_socket_event {
	VGPU_SOCKET_EVENT_OWN, /* non-blocking eventfd that the peer counts */
	VGPU_SOCKET_EVENT_PEER,
	VGPU_SOCKET_EVENT_NOTICE, /* stream socket */
	VGPU_SOCKET_EVENTS
};

#endif
