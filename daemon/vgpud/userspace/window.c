// SPDX-License-Identifier: MIT
/*
 * A window is a memfd, sealed so that neither end can shrink it under the other.
 * We never touch its pages: the client faults them in, and its cgroup pays.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/vgpud/userspace/userspace.h"

/* Each keeps a descriptor of ours. */
#define WINDOWS_PER_VGPU 2048
#define WINDOW_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static int window_fail(int fd)
{
	int err = -errno;

	close(fd);
	return err;
}

static int window_open(uint64_t bytes)
{
	int fd = memfd_create("vgpu-window", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	return ftruncate(fd, (off_t)bytes) ? window_fail(fd) : fd;
}

int window_make(struct window *window, uint64_t bytes)
{
	int fd = window_open(bytes);

	if (fd < 0)
		return fd;
	if (fcntl(fd, F_ADD_SEALS, WINDOW_SEALS))
		return window_fail(fd);
	*window = (struct window){ fd, bytes };
	return 0;
}

/* For a kernel without F_SEAL_FUTURE_WRITE. Takes @fd. */
static int window_reopen_read_only(int fd)
{
	char path[PATH_MAX];
	int reader;

	file_path(path, "/proc/self/fd/%d", fd);
	if (fcntl(fd, F_ADD_SEALS, WINDOW_SEALS))
		return window_fail(fd);
	reader = open(path, O_RDONLY | O_CLOEXEC);
	if (reader < 0)
		return window_fail(fd);
	close(fd);
	return reader;
}

int window_make_status(struct window *window, struct vgpu_status **page)
{
	int fd = window_open(VGPU_STATUS_BYTES);
	void *mapping;

	if (fd < 0)
		return fd;
	mapping = mmap(NULL, VGPU_STATUS_BYTES, PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_POPULATE, fd, 0);
	if (mapping == MAP_FAILED)
		return window_fail(fd);
	*page = mapping;
	if (fcntl(fd, F_ADD_SEALS, WINDOW_SEALS | F_SEAL_FUTURE_WRITE))
		fd = window_reopen_read_only(fd);
	if (fd < 0)
		return fd;
	*window = (struct window){ fd, VGPU_STATUS_BYTES };
	return 0;
}

bool window_fits(const struct tenant *tenant, uint64_t bytes)
{
	uint64_t quota = tenant_snapshot(tenant).limits.memory_bytes;
	uint64_t limit = MIN(MIN(quota, VGPU_APERTURE_BYTES) +
				     VGPU_WINDOW_ALLOWANCE_BYTES,
			     VGPU_APERTURE_BYTES);

	return bytes <= limit - MIN(limit, tenant->window_bytes);
}

static void window_put(struct channel *channel, uint32_t id,
		       struct window window)
{
	struct tenant *tenant = channel->tenant;

	tenant->window_count += window.bytes ? 1 : -1;
	tenant->window_bytes += window.bytes - channel->windows[id].bytes;
	arbiter_lock(tenant->arbiter);
	channel->windows[id] = window;
	arbiter_unlock(tenant->arbiter);
}

int window_alloc(struct channel *channel, struct call *call)
{
	uint64_t bytes = call->window.bytes;
	uint32_t id = VGPU_WINDOW_RINGS + 1;
	struct window window = {};
	int err;

	if (call->window.flags || !bytes || bytes % getpagesize())
		return -EINVAL;
	while (id < VGPU_WINDOWS_MAX && channel->windows[id].bytes)
		id++;
	if (id == VGPU_WINDOWS_MAX ||
	    channel->tenant->window_count == WINDOWS_PER_VGPU ||
	    !window_fits(channel->tenant, bytes))
		return -ENOSPC;
	err = window_make(&window, bytes);
	if (err)
		return err;
	window_put(channel, id, window);
	call->window.id = id;
	call->window.offset = 0;
	call->fds[call->fd_count++] = window.fd;
	return 0;
}

int window_free(struct channel *channel, uint32_t id)
{
	struct window window;

	if (id <= VGPU_WINDOW_RINGS || id >= VGPU_WINDOWS_MAX)
		return -EINVAL;
	window = channel->windows[id];
	if (!window.bytes)
		return -ENOENT;
	window_put(channel, id, (struct window){});
	close(window.fd);
	return 0;
}
