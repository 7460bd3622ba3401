// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/mediator/window.h"
#include "kmod/uapi/vgpu_pci.h"
#include "libvgpu/base/thread.h"
#include "libvgpu/wire/region.h"

/* Each keeps a descriptor of ours. Rings are bounded by the count of channels. */
#define WINDOWS_PER_INSTANCE 2048
#define WINDOW_LARGE (32 * MIB)

static void *window_close(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

void window_close_aside(int fd)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	if (!vgpu_thread_start(window_close, (void *)(intptr_t)fd))
		close(fd);
}

static int window_place(struct window *window, const struct window *aperture,
			uint64_t offset, uint64_t bytes)
{
	if (offset < VGPU_PCI_SHARED_BYTES || offset % VGPU_PCI_WINDOW_ALIGN ||
	    !vgpu_range_fits(offset, bytes, aperture->bytes))
		return -EINVAL;
	*window = (struct window){ fcntl(aperture->fd, F_DUPFD_CLOEXEC, 0),
				   bytes, offset, VGPU_SOCKET_WINDOW_PLACED };
	return window->fd < 0 ? -errno : 0;
}

/* @offset counts only for a VM. */
static int window_add(struct channel *channel, uint32_t id, uint64_t offset,
		      uint64_t bytes)
{
	struct instance *instance = channel->instance;
	int err = vgpu_core_channel_check_window(
		instance->core.limits.memory_bytes, instance->window_bytes,
		bytes);
	struct window window = {};

	if (channel->aperture)
		err = err   ?:
			      window_place(&window, channel->aperture, offset,
					   bytes);
	else
		err = err ?: window_make(&window, bytes);
	if (err)
		return err;
	instance->window_count += id != VGPU_WINDOW_RINGS;
	instance->window_bytes += bytes;
	if (instance->window_bytes > VGPU_APERTURE_MIN)
		window.flags |= VGPU_WINDOW_IS_EXTRA;
	instance_lock(instance);
	channel->windows[id] = window;
	instance_unlock(instance);
	return 0;
}

static int window_remove(struct channel *channel, uint32_t id)
{
	struct instance *instance = channel->instance;
	struct window window = channel->windows[id];
	bool is_mapped;

	if (!window.bytes)
		return -ENOENT;
	instance_lock(instance);
	is_mapped = channel->has_worker && channel->worker_maps[id];
	if (!is_mapped)
		channel->windows[id] = (struct window){};
	instance_unlock(instance);
	if (is_mapped)
		return -EBUSY;
	instance->window_count -= id != VGPU_WINDOW_RINGS;
	instance->window_bytes -= window.bytes;
	/* While its VM is here, the aperture's last descriptor is not this one. */
	if (!channel->aperture &&
	    (window.offset || window.bytes > WINDOW_LARGE))
		window_close_aside(window.fd);
	else
		close(window.fd);
	return 0;
}

int window_alloc_rings(struct channel *channel, uint64_t offset)
{
	return window_add(channel, VGPU_WINDOW_RINGS, offset, VGPU_RINGS_BYTES);
}

int window_alloc(struct channel *channel, struct call *call)
{
	uint64_t bytes = call->window.bytes;
	uint32_t id = VGPU_WINDOW_RINGS + 1;
	int err;

	if (call->window.flags || !bytes || bytes % getpagesize())
		return -EINVAL;
	instance_lock(channel->instance);
	err = vgpu_core_channel_check_state(channel->state,
					    VGPU_IOC_WINDOW_ALLOC);
	instance_unlock(channel->instance);
	if (err)
		return err;
	while (id < VGPU_WINDOWS_MAX && channel->windows[id].bytes)
		id++;
	if (id == VGPU_WINDOWS_MAX ||
	    channel->instance->window_count == WINDOWS_PER_INSTANCE)
		return -ENOSPC;
	err = window_add(channel, id, call->window.offset, bytes);
	if (err)
		return err;
	call->window.id = id;
	call->window.offset = channel->windows[id].offset;
	if (!channel->aperture)
		call->rights.fds[call->rights.count++] =
			channel->windows[id].fd;
	return 0;
}

static const struct window *window_find_key(struct instance *instance,
					    uint64_t key, uint64_t bytes)
{
	struct channel *channel;

	list_for_each(channel, &instance->channels, node)
		for (uint32_t id = 0; id < VGPU_WINDOWS_MAX; id++)
			if (channel->windows[id].key == key &&
			    channel->windows[id].bytes == bytes)
				return &channel->windows[id];
	return NULL;
}

int window_share(struct channel *channel, struct call *call)
{
	uint64_t key = call->window.offset;
	const struct window *twin =
		window_find_key(channel->instance, key, call->window.bytes);
	int err = key ? window_alloc(channel, call) : -EINVAL;
	struct window *window;

	if (err)
		return err;
	window = &channel->windows[call->window.id];
	if (twin && dup3(twin->fd, window->fd, O_CLOEXEC) < 0) {
		err = -errno;
		call->rights.count = 0;
		window_remove(channel, call->window.id);
		return err;
	}
	window->key = key;
	call->window.flags = twin ? VGPU_SOCKET_WINDOW_JOINED : 0;
	return 0;
}

int window_free(struct channel *channel, uint32_t id)
{
	if (id <= VGPU_WINDOW_RINGS || id >= VGPU_WINDOWS_MAX)
		return -EINVAL;
	return window_remove(channel, id);
}

void window_free_all(struct channel *channel)
{
	for (uint32_t id = VGPU_WINDOW_RINGS; id < VGPU_WINDOWS_MAX; id++)
		window_remove(channel, id);
}
