// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libvgpu/transport/endpoint.h"
#include "libvgpu/transport/huge.h"
#include "libvgpu/base/descriptor.h"

static void endpoint_init(struct vgpu_endpoint *end, int fd)
{
	*end = (struct vgpu_endpoint){ .fd = fd, .events = { -1, -1, -1 } };
}

int vgpu_endpoint_adopt(struct vgpu_endpoint *end, int fd)
{
	struct stat info;

	endpoint_init(end, fd);
	if (fstat(fd, &info) ||
	    !(S_ISSOCK(info.st_mode) || S_ISCHR(info.st_mode))) {
		vgpu_endpoint_abandon(end);
		return -ENODEV;
	}
	end->ops = S_ISSOCK(info.st_mode) ? &vgpu_socket_ops :
					    &vgpu_chardev_ops;
	return 0;
}

static int endpoint_open(struct vgpu_endpoint *end, const char *path, int flags)
{
	int fd = vgpu_descriptor_lift(
		open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));

	/* That is how opening a socket fails, in Linux and in gVisor. */
	if (fd < 0)
		fd = errno == ENXIO || errno == EOPNOTSUPP ?
			     vgpu_socket_connect(path, flags) :
			     -errno;
	if (fd >= 0)
		return vgpu_endpoint_adopt(end, fd);
	endpoint_init(end, -1);
	return fd;
}

int vgpu_endpoint_open(struct vgpu_endpoint *end, const char *path)
{
	return endpoint_open(end, path, 0);
}

int vgpu_endpoint_open_nowait(struct vgpu_endpoint *end, const char *path)
{
	return endpoint_open(end, path, SOCK_NONBLOCK);
}

int vgpu_endpoint_map(struct vgpu_endpoint *end, unsigned int cmd,
		      struct vgpu_window *window, void **address)
{
	bool is_new = cmd == VGPU_IOC_WINDOW_ALLOC ||
		      cmd == VGPU_IOC_WINDOW_SHARE;
	bool is_status = cmd == VGPU_IOC_WINDOW_QUERY &&
			 window->id == VGPU_WINDOW_STATUS;
	int fd = end->ops->get_window(end, cmd, window);
	void *mapping;
	int err;

	if (fd < 0)
		return fd;
	if (cmd == VGPU_IOC_WINDOW_ALLOC && end->wants_huge_pages)
		vgpu_huge_fill(fd, window);
	mapping = mmap(NULL, window->bytes,
		       is_status ? PROT_READ : PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_POPULATE, fd, (off_t)window->offset);
	err = errno;
	close(fd);
	if (mapping == MAP_FAILED) {
		struct vgpu_window unused = { .id = window->id };

		if (is_new)
			vgpu_endpoint_call(end, VGPU_IOC_WINDOW_FREE, &unused);
		return -err;
	}
	madvise(mapping, window->bytes, MADV_DONTFORK);
	*address = mapping;
	return 0;
}

static int endpoint_map_fixed(struct vgpu_endpoint *end, uint32_t id,
			      size_t bytes, void **address)
{
	struct vgpu_window window = { .id = id };
	void *mapping = NULL;
	int err = vgpu_endpoint_map(end, VGPU_IOC_WINDOW_QUERY, &window,
				    &mapping);

	if (err)
		return err;
	if (window.bytes < bytes) {
		munmap(mapping, window.bytes);
		return -EPROTO;
	}
	*address = mapping;
	return 0;
}

int vgpu_endpoint_start_direct(struct vgpu_endpoint *end)
{
	void *status = NULL;
	int err;

	err = endpoint_map_fixed(end, VGPU_WINDOW_STATUS, VGPU_STATUS_BYTES,
				 &status);
	end->status = status;
	return err ?: end->ops->get_events(end);
}

int vgpu_endpoint_start(struct vgpu_endpoint *end)
{
	return vgpu_endpoint_start_direct(end) ?:
		       endpoint_map_fixed(end, VGPU_WINDOW_RINGS,
					  VGPU_RINGS_BYTES, &end->rings);
}

void vgpu_endpoint_abandon(struct vgpu_endpoint *end)
{
	for (int i = 0; i < VGPU_SOCKET_EVENTS; i++)
		if (end->events[i] >= 0)
			close(end->events[i]);
	if (end->fd >= 0)
		close(end->fd);
	endpoint_init(end, -1);
}

void vgpu_endpoint_close(struct vgpu_endpoint *end)
{
	if (end->rings)
		munmap(end->rings, VGPU_RINGS_BYTES);
	if (end->status)
		munmap((void *)end->status, VGPU_STATUS_BYTES);
	if (end->spare)
		munmap((void *)end->spare, VGPU_SOCKET_SPARE_BYTES);
	vgpu_endpoint_abandon(end);
}

void vgpu_endpoint_tell_rationed(const struct vgpu_endpoint *end)
{
	static bool told;

	if (end->status &&
	    (__atomic_load_n(&end->status->flags, __ATOMIC_RELAXED) &
	     VGPU_STATUS_RATIONED) &&
	    !__atomic_exchange_n(&told, true, __ATOMIC_RELAXED))
		dprintf(STDERR_FILENO,
			"vgpu: this vGPU's requests are being slowed, as they took over 5%% of the mediator's time (start fewer programs, or use buffers again)\n");
}

int vgpu_endpoint_wait(struct vgpu_endpoint *end, int poke, uint64_t timeout_ns)
{
	struct pollfd fds[] = {
		{ .fd = end->events[VGPU_SOCKET_EVENT_OWN], .events = POLLIN },
		{ .fd = end->events[VGPU_SOCKET_EVENT_NOTICE],
		  .events = POLLIN },
		{ .fd = poke, .events = POLLIN },
	};
	struct timespec timeout = vgpu_timespec(timeout_ns);
	int err = 0;

	if (ppoll(fds, ARRAY_SIZE(fds),
		  timeout_ns == VGPU_FOREVER ? NULL : &timeout, NULL) <= 0)
		return 0;

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		uint64_t taken[8];
		/* A count is one word, and notices are bytes. */
		size_t bytes = i == 1 ? sizeof(taken) : sizeof(taken[0]);

		if ((fds[i].revents & (POLLHUP | POLLERR | POLLNVAL)) ||
		    (fds[i].revents && !read(fds[i].fd, taken, bytes)))
			err = -EPIPE;
	}
	/* A mediator that was killed has left it open. */
	if (err && end->spare)
		*end->spare = 0;
	vgpu_endpoint_tell_rationed(end);
	return err;
}

const char *vgpu_endpoint_cause(const struct vgpu_endpoint *end)
{
	switch (end->status->state) {
	case VGPU_CHANNEL_CLIENT_GONE:
		return "its client has gone";
	case VGPU_CHANNEL_WORKER_GONE:
		return "its worker died (see vgpud's log)";
	case VGPU_CHANNEL_NO_WORKER:
		return "no worker started (is vgpud running? see its log)";
	case VGPU_CHANNEL_HUNG:
		return "a kernel ran past the hang timeout while others waited";
	case VGPU_CHANNEL_DESTROYED:
		return "it was destroyed";
	case VGPU_CHANNEL_RESET:
		return "it was reset";
	case VGPU_CHANNEL_NO_HOST_MEMORY:
		return "the host has no memory to spare for its worker (run fewer programs at once, or see vgpud's log)";
	case VGPU_CHANNEL_EXPELLED:
		/* Only a direct channel has no rings. */
		if (!end->rings)
			return "its card isolates containers, and the vGPU is not trusted (start the container anew, or have an operator run 'vgpuctl set --trusted')";
		return "its worker broke out of its share, or passed a limit on threads, processes or files (see vgpud's log)";
	case VGPU_CHANNEL_DISCONNECTED:
		return "the connection to its host has ended";
	default:
		return "its mediator has gone (see vgpud's log)";
	}
}
