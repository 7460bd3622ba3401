/* SPDX-License-Identifier: GPL-2.0 */
/* A channel's windows. */
#ifndef VGPU_WINDOW_H
#define VGPU_WINDOW_H

#include "channel.h"

/* These two return the window's id. */
int vgpu_window_alloc(struct vgpu_channel *channel, u64 bytes);
int vgpu_window_share(struct vgpu_end *client, u64 bytes, u64 key, u32 *flags);
/* As its client goes. The channel keeps them for its worker. */
void vgpu_window_leave_all(struct vgpu_channel *channel);
int vgpu_window_free(struct vgpu_end *client, u32 id);
/* Returns 0 if there is no such window. @flags may be NULL. */
u64 vgpu_window_bytes(struct vgpu_channel *channel, unsigned long id,
		      u32 *flags);

#endif
