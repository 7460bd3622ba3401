/* SPDX-License-Identifier: MIT */
/* The vGPUs, as either mediator holds them. No call waits for a tenant. */
#ifndef VGPUD_INSTANCE_H
#define VGPUD_INSTANCE_H

#include "daemon/vgpud/mediator/netlink.h"
#include "daemon/vgpud/model/snapshot.h"

/* False for a vGPU on a device that we did not find. */
bool instance_read(struct vgpud *vgpud, struct nlattr **attrs,
		   struct vgpu *vgpu);
int instance_get(struct vgpud *vgpud, const uuid_t uuid, struct vgpu *vgpu);
/* All of them, by name. After a failure @snapshot is empty. */
int instance_list(struct vgpud *vgpud, struct snapshot *snapshot);
int instance_create(struct vgpud *vgpud, const struct vgpu *vgpu,
		    struct error *error);
int instance_set(const uuid_t uuid, const struct vgpu_limits *limits);
/* The same, but if only the bandwidth is refused, with EBUSY, the rest is still set. */
int instance_set_most(const uuid_t uuid, const struct vgpu_limits *limits);
/* The mediator then ends the direct channels that @vgpu may not have. */
int instance_tell_trust(struct vgpud *vgpud, const struct vgpu *vgpu);
/* Begins to suspend or resume. -ENOMEM past the budget for paging. */
int instance_suspend(const uuid_t uuid, bool suspended);
/* It fails as vgpu_core_instance_move() does. */
int instance_move(const uuid_t uuid, struct device *to);
/* Gives the vGPU with that UUID the name and the owner of @vgpu. */
int instance_identify(struct vgpud *vgpud, const struct vgpu *vgpu,
		      struct error *error);
int instance_revoke(const uuid_t uuid, bool force);
/* The same, with a line in the log. */
int instance_destroy(struct vgpud *vgpud, const uuid_t uuid, bool force);

#endif
