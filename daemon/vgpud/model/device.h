/* SPDX-License-Identifier: MIT */
/* The devices that were found, and the profiles of each. */
#ifndef VGPUD_DEVICE_H
#define VGPUD_DEVICE_H

#include <uuid.h>

#include "daemon/shared/profile.h"
#include "daemon/vgpud/model/vgpud.h"
#include "libvgpu/base/field.h"

/* What a device offers. parent_survey() brings it up to date. */
struct capacity {
	struct vgpu_core_config core;
	uint64_t free_bytes;
	uint32_t free_slices;
	bool isolated; /* the mediator refuses direct channels that need trust */
	/* With vgpu.ko, its types are mdev_bus/PARENT/.../PREFIX-PROFILE. */
	char mdev_parent[VGPU_NAME_SIZE], mdev_prefix[VGPU_NAME_SIZE];
	unsigned int profile_count;
	struct profile profiles[VGPU_PROFILES_MAX];
};

struct device {
	struct list node;
	struct vgpud *vgpud;
	char name[VGPU_NAME_SIZE];
	uuid_t uuid;
	struct json_object *probed; /* its entry in the probe's output */
	uint8_t capabilities[VGPU_CAPABILITIES_MAX];
	size_t capabilities_bytes;
	bool sandboxed; /* a worker that starts at all is in one */
	bool had_sandbox;
	struct error sandbox_error; /* why not, and how to mend that */
	struct config_device config;
	struct capacity wanted; /* by the configuration */
	struct capacity capacity;
	bool waiting; /* to be empty, before it can offer what it wants */
};

#define device_for_each(device, vgpud) \
	list_for_each(device, &(vgpud)->devices, node)

/* Adds an entry of the probe's list, if it is new, with no name and no settings. */
int device_add(struct vgpud *vgpud, struct json_object *probed,
	       struct error *error);
/* Its entry in such a list, or NULL. */
struct json_object *device_entry(const struct device *device,
				 struct json_object *found);
/* Takes it off the list. It is not freed: old events still point to it. */
void device_retire(struct device *device);
void device_free_all(struct vgpud *vgpud);

/* Logs a new device, or one that is back. */
void device_announce(const struct device *device);
void device_set_waiting(struct device *device, bool waiting);

bool device_is_cpu(const struct device *device);
bool device_is_mig(const struct device *device);
/* Whether its settings and its driver let any of CUDA's memory be paged. */
bool device_pages_cuda(const struct device *device);
/* What the probe found of NVIDIA's driver for @device, or NULL. */
static inline struct json_object *device_cuda(const struct device *device)
{
	return field_get(device->probed, "cuda", json_type_object);
}

/* Then it can have no space profiles. */
bool device_lacks_mps(const struct device *device);
struct device *device_find_uuid(struct vgpud *vgpud, const uuid_t uuid);
struct device *device_find(struct vgpud *vgpud, const char *name);
const struct profile *device_profile(const struct device *device,
				     const char *name);

#endif
