// SPDX-License-Identifier: GPL-2.0
#include "window.h"

/* Takes the hold on @extent, also on failure. */
static int window_add(struct vgpu_channel *channel, struct vgpu_extent *extent,
		      u64 quota_bytes)
{
	struct vgpu_extent *other;
	unsigned long index;
	u64 held_bytes = 0;
	int err;
	u32 id;

	if (IS_ERR(extent))
		return PTR_ERR(extent);
	down_write(&channel->windows_lock);
	xa_for_each(&channel->windows, index, other)
		held_bytes += vgpu_extent_bytes(other);
	err = vgpu_core_channel_check_window(quota_bytes, held_bytes,
					     vgpu_extent_bytes(extent));
	if (!err)
		err = xa_alloc(&channel->windows, &id, extent,
			       XA_LIMIT(VGPU_WINDOW_RINGS,
					VGPU_WINDOWS_MAX - 1),
			       GFP_KERNEL);
	up_write(&channel->windows_lock);
	if (!err)
		return id;
	vgpu_aperture_leave(&channel->instance->aperture, extent);
	vgpu_aperture_put(&channel->instance->aperture, extent);
	return err == -EBUSY ? -ENOSPC : err;
}

int vgpu_window_alloc(struct vgpu_channel *channel, u64 bytes)
{
	struct vgpu_extent *extent;
	struct vgpu_limits limits;
	int err = vgpu_core_channel_check_state(READ_ONCE(channel->state),
						VGPU_IOC_WINDOW_ALLOC);

	if (err)
		return err;
	vgpu_scheduler_read(channel->instance, &limits, NULL);
	extent = vgpu_aperture_alloc(&channel->instance->aperture, bytes,
				     limits.memory_bytes);
	return window_add(channel, extent, limits.memory_bytes);
}

int vgpu_window_share(struct vgpu_end *client, u64 bytes, u64 key, u32 *flags)
{
	const struct vgpu_core_share_name name = { key, bytes, !client->port };
	struct vgpu_channel *channel = client->channel;
	struct vgpu_extent *extent;
	struct vgpu_limits limits;
	bool is_joined;
	int err = vgpu_core_channel_check_state(READ_ONCE(channel->state),
						VGPU_IOC_WINDOW_SHARE);

	if (err)
		return err;
	vgpu_scheduler_read(channel->instance, &limits, NULL);
	extent = vgpu_aperture_share(&channel->instance->aperture, &name,
				     limits.memory_bytes, &is_joined);
	*flags = is_joined ? VGPU_WINDOW_IS_JOINED : 0;
	return window_add(channel, extent, limits.memory_bytes);
}

/* Only the client changes them, so they need no lock here. */
void vgpu_window_leave_all(struct vgpu_channel *channel)
{
	struct vgpu_extent *extent;
	unsigned long id;

	xa_for_each(&channel->windows, id, extent)
		vgpu_aperture_leave(&channel->instance->aperture, extent);
}

/*
 * A tenant decides how long an unmap takes, by how often it maps the window. So
 * no lock that vgpud or another tenant needs is held over one.
 */
int vgpu_window_free(struct vgpu_end *client, u32 id)
{
	struct vgpu_channel *channel = client->channel;
	struct vgpu_extent *extent;
	struct vgpu_end *worker;

	if (id <= VGPU_WINDOW_RINGS)
		return -EINVAL;
	down_write(&channel->windows_lock);
	extent = xa_erase(&channel->windows, id);
	up_write(&channel->windows_lock);
	if (!extent)
		return -ENOENT;

	/* No fault can find it now, so what is unmapped stays unmapped. */
	mutex_lock(&channel->worker_port_lock);
	spin_lock(&channel->ends_lock);
	worker = channel->ends[VGPU_SIDE_WORKER];
	spin_unlock(&channel->ends_lock);
	if (worker)
		vgpu_port_unmap(worker->port, id);
	mutex_unlock(&channel->worker_port_lock);
	if (client->port)
		vgpu_port_unmap(client->port, id);
	vgpu_aperture_leave(&channel->instance->aperture, extent);
	vgpu_aperture_put(&channel->instance->aperture, extent);
	return 0;
}

u64 vgpu_window_bytes(struct vgpu_channel *channel, unsigned long id,
		      u32 *flags)
{
	struct vgpu_extent *extent;
	u64 bytes;

	if (id == VGPU_WINDOW_STATUS)
		return PAGE_SIZE;
	down_read(&channel->windows_lock);
	extent = xa_load(&channel->windows, id);
	bytes = extent ? vgpu_extent_bytes(extent) : 0;
	if (extent && flags)
		*flags = extent->flags;
	up_read(&channel->windows_lock);
	return bytes;
}
