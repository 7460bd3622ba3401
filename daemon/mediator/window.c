// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/mediator/window.h"
#include "kmod/uapi/vgpu_pci.h"
#include "libvgpu/base/thread.h"
#include "libvgpu/wire/region.h"

/* Each keeps a descriptor of ours. Rings are bounded by the count of channels. */
#define WINDOWS_PER_INSTANCE 2048
#define WINDOW_LARGE (32 * MIB)

/* Each channel that holds it has a copy of @window, with the same descriptor. */
struct window_share {
	struct vgpu_core_share core;
	struct window window;
};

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

/* Makes the memory for @id, and charges it. @offset counts only for a VM. */
static int window_create(struct channel *channel, uint32_t id, uint64_t offset,
			 uint64_t bytes, struct window *window)
{
	struct instance *instance = channel->instance;
	int err = vgpu_core_channel_check_window(
		instance->core.limits.memory_bytes, instance->window_bytes,
		bytes);

	if (err)
		return err;
	if (id != VGPU_WINDOW_RINGS &&
	    instance->window_count == WINDOWS_PER_INSTANCE)
		return -ENOSPC;
	err = channel->aperture ?
		      window_place(window, channel->aperture, offset, bytes) :
		      window_make(window, bytes);
	if (err)
		return err;
	instance->window_count += id != VGPU_WINDOW_RINGS;
	instance->window_bytes += bytes;
	if (instance->window_bytes > VGPU_APERTURE_MIN)
		window->flags |= VGPU_WINDOW_IS_EXTRA;
	return 0;
}

static void window_destroy(struct channel *channel, uint32_t id,
			   const struct window *window)
{
	channel->instance->window_count -= id != VGPU_WINDOW_RINGS;
	channel->instance->window_bytes -= window->bytes;
	/* While its VM is here, the aperture's last descriptor is not this one. */
	if (!channel->aperture &&
	    (window->offset || window->bytes > WINDOW_LARGE))
		window_close_aside(window->fd);
	else
		close(window->fd);
}

static void window_set(struct channel *channel, uint32_t id,
		       const struct window *window)
{
	instance_lock(channel->instance);
	channel->windows[id] = *window;
	instance_unlock(channel->instance);
}

static int window_add(struct channel *channel, uint32_t id, uint64_t offset,
		      uint64_t bytes)
{
	struct window window;
	int err = window_create(channel, id, offset, bytes, &window);

	if (!err)
		window_set(channel, id, &window);
	return err;
}

static int window_add_shared(struct channel *channel, uint32_t id,
			     struct vgpu_shared_window *request)
{
	struct vgpu_core_shares *shares = &channel->instance->shares;
	const struct vgpu_core_share_name name = { request->key,
						   request->window.bytes,
						   channel->aperture };
	struct vgpu_core_share *joined;
	struct window_share *share;
	int err = vgpu_core_share_join(shares, &name, &joined);

	if (!err) {
		share = container_of(joined, struct window_share, core);
		request->window.flags = VGPU_WINDOW_IS_JOINED;
	} else if (err == -ENOENT &&
		   (!channel->aperture || request->window.offset)) {
		share = malloc(sizeof(*share));
		if (!share)
			return -ENOMEM;
		err = window_create(channel, id, request->window.offset,
				    name.bytes, &share->window);
		if (err) {
			free(share);
			return err;
		}
		share->window.flags |= VGPU_WINDOW_IS_SHARED;
		vgpu_core_share_add(shares, &name, &share->core);
	} else {
		return err;
	}
	channel->shares[id] = share;
	window_set(channel, id, &share->window);
	return 0;
}

static int window_remove(struct channel *channel, uint32_t id)
{
	struct instance *instance = channel->instance;
	struct window_share *share = channel->shares[id];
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
	channel->shares[id] = NULL;
	if (share && channel->has_client)
		vgpu_core_share_leave(&share->core);
	if (share && !vgpu_core_share_put(&instance->shares, &share->core))
		return 0;
	free(share);
	window_destroy(channel, id, &window);
	return 0;
}

int window_alloc_rings(struct channel *channel, uint64_t offset)
{
	return window_add(channel, VGPU_WINDOW_RINGS, offset, VGPU_RINGS_BYTES);
}

/* Returns an id that @channel may use for @bytes more. */
static int window_find_id(const struct channel *channel, uint64_t bytes)
{
	uint64_t quota_bytes = channel->instance->core.limits.memory_bytes;
	uint64_t held_bytes = 0;
	int unused = -ENOSPC;

	for (int id = VGPU_WINDOWS_MAX - 1; id >= VGPU_WINDOW_RINGS; id--) {
		held_bytes += channel->windows[id].bytes;
		if (!channel->windows[id].bytes)
			unused = id;
	}
	return vgpu_core_channel_check_window(quota_bytes, held_bytes, bytes) ?:
		       unused;
}

int window_alloc(struct channel *channel, struct call *call)
{
	uint64_t bytes = call->window.bytes;
	int id, err;

	if (call->window.flags || !bytes || bytes % getpagesize())
		return -EINVAL;
	instance_lock(channel->instance);
	err = vgpu_core_channel_check_state(channel->state, call->header.cmd);
	instance_unlock(channel->instance);
	id = err ?: window_find_id(channel, bytes);
	if (id < 0)
		return id;
	if (call->header.cmd == VGPU_IOC_WINDOW_SHARE)
		err = window_add_shared(channel, id, &call->shared);
	else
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

void window_leave_all(struct channel *channel)
{
	for (uint32_t id = 0; id < VGPU_WINDOWS_MAX; id++)
		if (channel->shares[id])
			vgpu_core_share_leave(&channel->shares[id]->core);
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
