// SPDX-License-Identifier: MIT
/* The endpoint of the userspace mediator. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "libvgpu/base/rights.h"
#include "libvgpu/transport/endpoint.h"
#include "libvgpu/base/descriptor.h"

/* A receive blocks for so long, and then socket_wait() takes over. */
#define SOCKET_BLOCK_SECONDS 1

/* What a reply brings besides the argument. */
struct extras {
	struct iovec tail; /* its length is set to what came */
	int *fds;
	size_t fd_count;
};

int vgpu_socket_connect(const char *path, int flags)
{
	static const struct timeval patience = { SOCKET_BLOCK_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd, err, node = -1;

	if (strlen(path) < sizeof(address.sun_path)) {
		memcpy(address.sun_path, path, strlen(path));
	} else {
		node = open(path, O_PATH | O_CLOEXEC);
		if (node < 0)
			return -errno;
		snprintf(address.sun_path, sizeof(address.sun_path),
			 "/proc/self/fd/%d", node);
	}

	fd = vgpu_descriptor_lift(
		socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
	err = fd < 0 ? errno : EINTR;
	if (fd >= 0)
		setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience,
			   sizeof(patience));
	while (err == EINTR)
		err = connect(fd, (void *)&address, sizeof(address)) ? errno :
								       0;
	if (node >= 0)
		close(node);
	if (err && fd >= 0)
		close(fd);
	return err ? -err : fd;
}

static void socket_wait(int fd, short direction)
{
	struct pollfd ready = { .fd = fd, .events = direction };
	static bool told;

	if (poll(&ready, 1,
		 (VGPU_LONG_WAIT_SECONDS - SOCKET_BLOCK_SECONDS) * 1000))
		return;
	if (!__atomic_exchange_n(&told, true, __ATOMIC_RELAXED))
		dprintf(STDERR_FILENO,
			"vgpu: waiting for the mediator, or the link to it, to answer (see 'vgpuctl doctor')\n");
	poll(&ready, 1, -1);
}

/* Whether to try again. We block even if the descriptor was handed over not to. */
static bool socket_retry(int fd, ssize_t result, short direction)
{
	if (result == -EAGAIN)
		socket_wait(fd, direction);
	return result == -EAGAIN || result == -EINTR;
}

static int socket_send(int fd, struct iovec *parts, size_t count)
{
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = count };
	int err;

	do
		err = sendmsg(fd, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
	while (socket_retry(fd, err, POLLOUT));
	return err;
}

static ssize_t socket_receive(int fd, struct iovec *parts, size_t count,
			      struct vgpu_rights *rights)
{
	ssize_t bytes;

	do
		bytes = vgpu_rights_receive(fd, parts, count, rights);
	while (socket_retry(fd, bytes, POLLIN));
	return bytes ?: -EPIPE;
}

static int socket_take_fds(struct vgpu_rights *rights, struct extras *extras,
			   int err)
{
	for (size_t i = 0; i < rights->count; i++) {
		rights->fds[i] = vgpu_descriptor_lift(rights->fds[i]);
		if (rights->fds[i] < 0)
			err = -EMFILE;
	}
	if (!err && rights->count != extras->fd_count)
		err = rights->is_truncated ? -EMFILE : -EPROTO;
	if (err)
		vgpu_rights_close(rights);
	for (size_t i = 0; i < rights->count; i++)
		extras->fds[i] = rights->fds[i];
	return err;
}

static bool socket_has_reply(unsigned int cmd)
{
	return cmd != VGPU_IOC_REPORT && cmd != VGPU_IOC_REPORT_USE &&
	       cmd != VGPU_IOC_UNCHARGE_MEMORY &&
	       cmd != VGPU_IOC_UNCHARGE_BUFFER;
}

static int socket_ask(struct vgpu_endpoint *end, unsigned int cmd, void *arg,
		      struct extras *extras)
{
	struct vgpu_socket_header header = { .cmd = cmd };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { arg, _IOC_SIZE(cmd) },
				 extras->tail };
	ssize_t fixed = (ssize_t)(sizeof(header) + _IOC_SIZE(cmd));
	ssize_t bytes = socket_send(end->fd, parts, 2);
	struct vgpu_rights rights;
	unsigned int plugs;

	if (bytes < 0)
		return (int)bytes;
	if (!socket_has_reply(cmd))
		return 0;

	/* Or another thread could print into a window before it is lifted. */
	plugs = extras->fd_count ? vgpu_descriptor_plug() : 0;
	bytes = socket_receive(end->fd, parts, ARRAY_SIZE(parts), &rights);
	vgpu_descriptor_unplug(plugs);
	vgpu_endpoint_tell_rationed(end);
	if (bytes < 0)
		return (int)bytes;
	if (bytes < fixed || header.cmd != cmd || header.result > 0)
		header.result = -EPROTO;
	else
		extras->tail.iov_len = bytes - fixed;
	return socket_take_fds(&rights, extras, header.result);
}

static int socket_exchange(struct vgpu_endpoint *end, unsigned int cmd,
			   void *arg, struct extras *extras)
{
	int err, cancels;

	if (!socket_has_reply(cmd))
		return socket_ask(end, cmd, arg, extras);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels);
	pthread_mutex_lock(&end->reply_lock);
	err = socket_ask(end, cmd, arg, extras);
	pthread_mutex_unlock(&end->reply_lock);
	pthread_setcancelstate(cancels, NULL);
	return err;
}

/* Without it, each charge and uncharge is a call. */
static void socket_map_spare(struct vgpu_endpoint *end)
{
	struct vgpu_window window = { 0 };
	void *page;
	int cancels;

	if (atomic_exchange(&end->has_asked_for_spare, true))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels);
	if (!vgpu_endpoint_map(end, VGPU_SOCKET_GET_SPARE, &window, &page))
		end->spare = page;
	pthread_setcancelstate(cancels, NULL);
}

/* False if the mediator must be called. */
static bool socket_use_spare(struct vgpu_endpoint *end, bool takes,
			     const struct vgpu_charge *charge)
{
	_Atomic uint64_t *spare = end->spare;
	uint64_t word = spare ? *spare : 0, bytes = charge->bytes;

	while (word & VGPU_SOCKET_SPARE_OPEN) {
		if (bytes > (takes ? word - VGPU_SOCKET_SPARE_OPEN : ~word))
			break;
		if (atomic_compare_exchange_weak(
			    spare, &word, takes ? word - bytes : word + bytes))
			return true;
	}
	return false;
}

static int socket_call(struct vgpu_endpoint *end, unsigned int cmd, void *arg)
{
	bool is_charge = cmd == VGPU_IOC_CHARGE_MEMORY;
	struct extras none = { 0 };

	if ((is_charge || cmd == VGPU_IOC_UNCHARGE_MEMORY) &&
	    socket_use_spare(end, is_charge, arg))
		return 0;
	if (is_charge)
		socket_map_spare(end);
	return socket_exchange(end, cmd, arg, &none);
}

static int socket_get_capabilities(struct vgpu_endpoint *end,
				   struct vgpu_capability_list *capabilities)
{
	struct vgpu_capabilities request = { .bytes = sizeof(
						     capabilities->data) };
	struct extras extras = { .tail = { capabilities->data,
					   sizeof(capabilities->data) } };
	int err = socket_exchange(end, VGPU_IOC_GET_CAPABILITIES, &request,
				  &extras);

	capabilities->bytes = err ? 0 : extras.tail.iov_len;
	return err;
}

static int socket_get_window(struct vgpu_endpoint *end, unsigned int cmd,
			     struct vgpu_window *window)
{
	int fd = -EPROTO;
	struct extras extras = { .fds = &fd, .fd_count = 1 };

	return socket_exchange(end, cmd, window, &extras) ?: fd;
}

static int socket_get_events(struct vgpu_endpoint *end)
{
	struct extras extras = { .fds = end->events,
				 .fd_count = VGPU_SOCKET_EVENTS };

	return socket_exchange(end, VGPU_SOCKET_GET_EVENTS, NULL, &extras);
}

static void socket_kick(struct vgpu_endpoint *end)
{
	eventfd_write(end->events[VGPU_SOCKET_EVENT_PEER], 1);
}

const struct vgpu_endpoint_ops vgpu_socket_ops = {
	.call = socket_call,
	.get_capabilities = socket_get_capabilities,
	.get_window = socket_get_window,
	.get_events = socket_get_events,
	.kick = socket_kick,
};
