/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A vGPU. It is listed from its admission until it has been revoked and has no
 * mdev. Open files may keep the structure for longer.
 */
#ifndef VGPU_INSTANCE_H
#define VGPU_INSTANCE_H

#include "aperture.h"
#include "parent.h"

struct vgpu_instance_spec {
	const struct vgpu_profile *profile;
	uuid_t uuid;
	char name[VGPU_NAME_SIZE]; /* if empty, the UUID becomes the name */
	kuid_t uid;
	kgid_t gid; /* INVALID_GID for none */
};

struct vgpu_instance {
	struct device node; /* /dev/vgpu/NAME; holds the reference count */
	struct vgpu_parent *parent;
	struct vgpu_instance_spec spec; /* never changes */
	struct vgpu_seat seat;
	struct vgpu_aperture aperture;

	/* Under vgpu_registry_lock */
	bool has_mdev;
	bool vm_open;

	struct mutex lock; /* the fields below, and each channel's state */
	bool revoked; /* changes under vgpu_registry_lock too */
	struct list_head channels;
	unsigned int channel_count;
	unsigned int live_channels; /* those that have not ended */
	u64 open_clock_ns; /* when the channels opened so far are paid for */

	atomic64_t doorbells;
	atomic64_t traps;
	atomic64_t interrupts;
	atomic64_t faults;
};

/* By minor number. */
extern struct xarray vgpu_instances;

static inline struct vgpu_instance *
vgpu_instance_get(struct vgpu_instance *instance)
{
	get_device(&instance->node);
	return instance;
}

static inline void vgpu_instance_put(struct vgpu_instance *instance)
{
	put_device(&instance->node);
}

/* Returns a reference, or NULL. */
struct vgpu_instance *vgpu_instance_get_minor(unsigned int minor);
void vgpu_instance_describe(struct vgpu_instance *instance,
			    struct vgpu_info *info);
int vgpu_instance_set_vm_open(struct vgpu_instance *instance, bool open);

/* These need vgpu_registry_lock, and hand out no reference. */
struct vgpu_instance *
vgpu_instance_create_locked(struct vgpu_parent *parent,
			    const struct vgpu_instance_spec *spec,
			    const struct vgpu_limits *limits);
int vgpu_instance_destroy_locked(struct vgpu_instance *instance, bool force);
struct vgpu_instance *vgpu_instance_find_locked(const uuid_t *uuid);
int vgpu_instance_set_limits_locked(struct vgpu_instance *instance,
				    const struct vgpu_limits *limits);

#endif
