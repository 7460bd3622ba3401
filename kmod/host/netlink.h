/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VGPU_NETLINK_H
#define VGPU_NETLINK_H

#include "channel.h"

int vgpu_netlink_init(void);
void vgpu_netlink_uninit(void);

/* Each is called under the lock that orders its object's changes. */
void vgpu_netlink_notify_parent(struct vgpu_parent *parent,
				enum vgpu_cmd event);
void vgpu_netlink_notify_instance(struct vgpu_instance *instance,
				  enum vgpu_cmd event);
void vgpu_netlink_notify_channel(struct vgpu_channel *channel,
				 enum vgpu_cmd event);

#endif
