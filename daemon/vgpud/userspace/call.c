// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/vgpud/userspace/userspace.h"

/* The header and the largest argument */
#define CALL_BYTES_MAX offsetof(struct call, tail)

static size_t call_bytes(const struct call *call)
{
	return sizeof(call->header) + _IOC_SIZE(call->header.cmd);
}

int call_receive(int fd, struct call *call)
{
	struct iovec part = { call, CALL_BYTES_MAX };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	ssize_t got;

	*call = (struct call){};
	got = recvmsg(fd, &message, MSG_DONTWAIT);
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return -EAGAIN;
	if (got <= 0)
		return -EPIPE;
	if ((message.msg_flags & MSG_TRUNC) || (size_t)got != call_bytes(call))
		return -EPROTO;
	return 0;
}

pid_t call_peek_sender(int fd)
{
	union {
		struct cmsghdr head;
		char room[CMSG_SPACE(sizeof(struct ucred))];
	} control = { .room = {} };
	char byte;
	struct iovec part = { &byte, sizeof(byte) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	struct ucred sender = {};
	const int off = 0;

	if (recvmsg(fd, &message, MSG_DONTWAIT | MSG_PEEK) > 0 &&
	    control.head.cmsg_type == SCM_CREDENTIALS)
		memcpy(&sender, CMSG_DATA(&control.head), sizeof(sender));
	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &off, sizeof(off));
	return sender.pid;
}

int call_reply(int fd, struct call *call, int result)
{
	union {
		struct cmsghdr head;
		char room[CMSG_SPACE(sizeof(call->fds))];
	} control = { .room = {} };
	struct iovec parts[] = { { call, call_bytes(call) }, call->tail };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts) };
	size_t fd_bytes = call->fd_count * sizeof(int);

	call->header.result = result;
	if (fd_bytes) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_bytes);
		control.head.cmsg_level = SOL_SOCKET;
		control.head.cmsg_type = SCM_RIGHTS;
		control.head.cmsg_len = CMSG_LEN(fd_bytes);
		memcpy(CMSG_DATA(&control.head), call->fds, fd_bytes);
	}
	return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno :
									0;
}

static int call_get_info(struct call *call, const struct tenant *tenant)
{
	struct vgpu_usage usage;

	vgpu_core_tenant_usage(&tenant->core, vgpu_now_ns(), &usage);
	call->info = (struct vgpu_info){
		.abi_major = VGPU_ABI_MAJOR,
		.abi_minor = VGPU_ABI_MINOR,
		.facts_bytes = tenant->vgpu.device->facts_bytes,
		.memory_limit_bytes = tenant->core.limits.memory_bytes,
		.memory_used_bytes = usage.memory_bytes,
	};
	memcpy(call->info.uuid, tenant->vgpu.uuid, VGPU_UUID_SIZE);
	memcpy(call->info.name, tenant->vgpu.name, VGPU_NAME_SIZE);
	return 0;
}

static int call_get_facts(struct call *call, struct device *device)
{
	bool fits = call->facts.bytes >= device->facts_bytes;

	if (call->facts.flags)
		return -EINVAL;
	call->facts.bytes = device->facts_bytes;
	if (!fits)
		return -ENOSPC;
	call->tail = (struct iovec){ device->facts, device->facts_bytes };
	return 0;
}

static int call_query_window(struct call *call, const struct channel *channel,
			     enum side side)
{
	uint32_t id = call->window.id;
	const struct window *window;

	if (call->window.flags || id >= VGPU_WINDOWS_MAX)
		return -EINVAL;
	window = id == VGPU_WINDOW_STATUS ? &channel->ends[side].status :
					    &channel->windows[id];
	if (!window->bytes)
		return -ENOENT;
	call->window.bytes = window->bytes;
	call->window.offset = 0;
	call->fds[call->fd_count++] = window->fd;
	return 0;
}

static int call_get_events(struct call *call, const struct channel *channel,
			   enum side side)
{
	call->fds[VGPU_SOCKET_EVENT_OWN] = channel->ends[side].event;
	call->fds[VGPU_SOCKET_EVENT_PEER] =
		channel->ends[channel->is_direct ? side : !side].event;
	call->fds[VGPU_SOCKET_EVENT_NOTICE] = channel->ends[side].notice_theirs;
	call->fd_count = VGPU_SOCKET_EVENTS;
	return 0;
}

int call_answer(struct call *call, struct tenant *tenant,
		struct channel *channel, enum side side)
{
	switch (call->header.cmd) {
	case VGPU_IOC_GET_INFO:
		return call_get_info(call, tenant);
	case VGPU_IOC_GET_FACTS:
		return call_get_facts(call, tenant->vgpu.device);
	case VGPU_IOC_WINDOW_QUERY:
		return channel ? call_query_window(call, channel, side) :
				 -ENOTCONN;
	case VGPU_SOCKET_GET_EVENTS:
		return channel ? call_get_events(call, channel, side) :
				 -ENOTCONN;
	default:
		return -ENOTTY;
	}
}
