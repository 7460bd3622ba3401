// SPDX-License-Identifier: GPL-2.0
#include "channel.h"
#include "file.h"
#include "instance.h"
#include "main.h"
#include "netlink.h"

DEFINE_XARRAY_ALLOC(vgpu_instances);

/* Minors go round, so that a node left in a container finds no new tenant. */
static u32 next_minor;

#define instance_of(dev) container_of(dev, struct vgpu_instance, node)

static char *instance_devnode(vgpu_devnode_const struct device *dev,
			      umode_t *mode, kuid_t *uid, kgid_t *gid)
{
	const struct vgpu_instance_spec *spec = &instance_of(dev)->spec;

	if (mode)
		*mode = gid_valid(spec->gid) ? 0660 : 0600;
	if (uid)
		*uid = spec->uid;
	if (gid && gid_valid(spec->gid))
		*gid = spec->gid;
	return NULL;
}

static void instance_release(struct device *dev)
{
	struct vgpu_instance *instance = instance_of(dev);

	put_device(&instance->parent->dev);
	mutex_destroy(&instance->lock);
	vgpu_object_free(instance);
}

static const struct device_type instance_type = {
	.name = "vgpu",
	.devnode = instance_devnode,
	.release = instance_release,
};

static struct vgpu_instance *
instance_alloc(struct vgpu_parent *parent,
	       const struct vgpu_instance_spec *spec)
{
	struct vgpu_instance *instance = vgpu_object_alloc(sizeof(*instance));

	if (!instance)
		return NULL;
	instance->parent = parent;
	instance->spec = *spec;
	if (!spec->name[0])
		snprintf(instance->spec.name, VGPU_NAME_SIZE, "%pUb",
			 &spec->uuid);
	vgpu_aperture_init(&instance->aperture);
	mutex_init(&instance->lock);
	INIT_LIST_HEAD(&instance->channels);

	device_initialize(&instance->node);
	instance->node.class = &vgpu_class;
	instance->node.type = &instance_type;
	instance->node.parent = get_device(&parent->dev);
	return instance;
}

static bool instance_clashes(const struct vgpu_instance_spec *spec)
{
	struct vgpu_instance *other;
	unsigned long minor;

	xa_for_each(&vgpu_instances, minor, other)
		if (uuid_equal(&other->spec.uuid, &spec->uuid) ||
		    !strcmp(other->spec.name, spec->name))
			return true;
	return false;
}

static int instance_list(struct vgpu_instance *instance)
{
	u32 minor;
	int err;

	err = dev_set_name(&instance->node, "vgpu/%s", instance->spec.name);
	if (err)
		return err;
	err = xa_alloc_cyclic(&vgpu_instances, &minor, instance,
			      XA_LIMIT(0, VGPU_FILE_MINORS - 1), &next_minor,
			      GFP_KERNEL);
	if (err < 0)
		return err;
	instance->node.devt = vgpu_file_devt(minor);
	err = device_add(&instance->node);
	if (err)
		xa_erase(&vgpu_instances, minor);
	return err;
}

struct vgpu_instance *
vgpu_instance_create_locked(struct vgpu_parent *parent,
			    const struct vgpu_instance_spec *spec,
			    const struct vgpu_limits *limits)
{
	struct vgpu_instance *instance;
	int err = -EEXIST;

	lockdep_assert_held(&vgpu_registry_lock);
	if (parent->closing)
		return ERR_PTR(-ENODEV);
	instance = instance_alloc(parent, spec);
	if (!instance)
		return ERR_PTR(-ENOMEM);
	if (instance_clashes(&instance->spec))
		goto err_put;
	err = vgpu_arbiter_admit(&parent->arbiter, &instance->seat, limits);
	if (err)
		goto err_put;
	err = instance_list(instance);
	if (err)
		goto err_retire;
	vgpu_netlink_notify_instance(instance, VGPU_CMD_CREATED_NTF);
	return instance;

err_retire:
	vgpu_arbiter_retire(&instance->seat);
err_put:
	vgpu_instance_put(instance);
	return ERR_PTR(err);
}

static int instance_revoke(struct vgpu_instance *instance, bool force)
{
	struct vgpu_channel *channel;

	mutex_lock(&instance->lock);
	if (!force && (instance->live_channels || instance->vm_open)) {
		mutex_unlock(&instance->lock);
		return -EBUSY;
	}
	instance->revoked = true;
	list_for_each_entry(channel, &instance->channels, link)
		vgpu_channel_end_locked(channel, VGPU_CHANNEL_DESTROYED);
	mutex_unlock(&instance->lock);

	vgpu_arbiter_retire(&instance->seat);
	device_del(&instance->node);
	if (instance->has_mdev)
		vgpu_netlink_notify_instance(instance, VGPU_CMD_CHANGED_NTF);
	return 0;
}

/* One that has an mdev stays listed, until that goes and calls this again. */
int vgpu_instance_destroy_locked(struct vgpu_instance *instance, bool force)
{
	int err;

	lockdep_assert_held(&vgpu_registry_lock);
	err = instance->revoked ? 0 : instance_revoke(instance, force);
	if (err || instance->has_mdev)
		return err;
	xa_erase(&vgpu_instances, MINOR(instance->node.devt));
	vgpu_netlink_notify_instance(instance, VGPU_CMD_DESTROYED_NTF);
	vgpu_instance_put(instance);
	return 0;
}

struct vgpu_instance *vgpu_instance_find_locked(const uuid_t *uuid)
{
	struct vgpu_instance *instance;
	unsigned long minor;

	lockdep_assert_held(&vgpu_registry_lock);
	xa_for_each(&vgpu_instances, minor, instance)
		if (uuid_equal(&instance->spec.uuid, uuid))
			return instance;
	return NULL;
}

struct vgpu_instance *vgpu_instance_get_minor(unsigned int minor)
{
	struct vgpu_instance *instance;

	mutex_lock(&vgpu_registry_lock);
	instance = xa_load(&vgpu_instances, minor);
	instance = instance && !instance->revoked ?
			   vgpu_instance_get(instance) :
			   NULL;
	mutex_unlock(&vgpu_registry_lock);
	return instance;
}

int vgpu_instance_set_limits_locked(struct vgpu_instance *instance,
				    const struct vgpu_limits *limits)
{
	int err;

	lockdep_assert_held(&vgpu_registry_lock);
	if (instance->revoked)
		return -ENODEV;
	err = vgpu_arbiter_set(&instance->seat, limits);
	if (!err)
		vgpu_netlink_notify_instance(instance, VGPU_CMD_CHANGED_NTF);
	return err;
}

int vgpu_instance_set_vm_open(struct vgpu_instance *instance, bool open)
{
	int err = -ENODEV;

	mutex_lock(&vgpu_registry_lock);
	if (!open || !instance->revoked) {
		instance->vm_open = open;
		vgpu_netlink_notify_instance(instance, VGPU_CMD_CHANGED_NTF);
		err = 0;
	}
	mutex_unlock(&vgpu_registry_lock);
	return err;
}

void vgpu_instance_describe(struct vgpu_instance *instance,
			    struct vgpu_info *info)
{
	struct vgpu_limits limits;
	struct vgpu_usage usage;

	vgpu_arbiter_read(&instance->seat, &limits, &usage);
	*info = (struct vgpu_info){
		.abi_major = VGPU_ABI_MAJOR,
		.abi_minor = VGPU_ABI_MINOR,
		.facts_bytes = instance->parent->spec.facts_bytes,
		.memory_limit_bytes = limits.memory_bytes,
		.memory_used_bytes = usage.memory_bytes,
	};
	export_uuid(info->uuid, &instance->spec.uuid);
	strscpy(info->name, instance->spec.name, sizeof(info->name));
}
