// SPDX-License-Identifier: GPL-2.0
#include "channel.h"
#include "instance.h"
#include "object.h"

/*
 * Minors go round, and change with the owner, so that a node left in a container
 * finds no new tenant. Under vgpu_registry_lock.
 */
static DEFINE_XARRAY_ALLOC(minors);
static u32 next_minor, next_index;

static void instance_announce(struct vgpu_instance *instance,
			      enum vgpu_cmd event)
{
	instance->parent->ops->announce_instance(instance, event);
}

static void instance_release(struct kref *ref)
{
	struct vgpu_instance *instance =
		container_of(ref, struct vgpu_instance, ref);

	put_device(&vgpu_instance_host(instance)->dev);
	put_device(&instance->parent->dev);
	mutex_destroy(&instance->lock);
	vgpu_object_free(instance);
}

void vgpu_instance_put(struct vgpu_instance *instance)
{
	kref_put(&instance->ref, instance_release);
}

static struct vgpu_instance *
instance_alloc(struct vgpu_parent *parent,
	       const struct vgpu_instance_spec *spec)
{
	struct vgpu_instance *instance = vgpu_object_alloc(sizeof(*instance));

	if (!instance)
		return NULL;
	kref_init(&instance->ref);
	get_device(&parent->dev);
	instance->parent = parent;
	get_device(&parent->dev);
	instance->scheduler = &parent->scheduler;
	spin_lock_init(&instance->move_lock);
	instance->core_users = 1;
	instance->profile = spec->profile;
	instance->uuid = spec->uuid;
	instance->label = spec->label;
	instance->trusted = spec->trusted;
	if (!spec->label.name[0])
		snprintf(instance->label.name, VGPU_NAME_SIZE, "%pUb",
			 &spec->uuid);
	vgpu_aperture_init(&instance->aperture);
	mutex_init(&instance->lock);
	init_llist_head(&instance->dead_channels);
	INIT_WORK(&instance->free_work, vgpu_channels_free_dead);
	INIT_LIST_HEAD(&instance->channels);
	return instance;
}

static bool instance_name_taken(const struct vgpu_instance *instance,
				const char *name)
{
	struct vgpu_instance *other;
	unsigned long index;

	xa_for_each(&vgpu_instances, index, other)
		if (other != instance && !strcmp(other->label.name, name))
			return true;
	return false;
}

/* A vGPU is looked up by name or UUID, so one must not pass for the other. */
static int instance_check_name(const struct vgpu_instance *instance,
			       const char *name)
{
	uuid_t lookalike;

	if (!vgpu_core_name_valid(name) ||
	    (strlen(name) == UUID_STRING_LEN && !uuid_parse(name, &lookalike) &&
	     !uuid_equal(&lookalike, &instance->uuid)))
		return -EINVAL;
	return instance_name_taken(instance, name) ? -EEXIST : 0;
}

static int instance_take_minor(struct vgpu_instance *instance, u32 *minor)
{
	int err = xa_alloc_cyclic(&minors, minor, instance,
				  XA_LIMIT(0, VGPU_NODE_MINORS - 1),
				  &next_minor, GFP_KERNEL);

	return min(err, 0);
}

static int instance_add_node(struct vgpu_instance *instance, u32 minor,
			     const struct vgpu_label *label)
{
	struct device *node =
		vgpu_node_create(&instance->parent->dev, minor, label);

	if (IS_ERR(node))
		return PTR_ERR(node);
	instance->node = node;
	return 0;
}

static void instance_del_node(struct vgpu_instance *instance)
{
	if (instance->node)
		device_unregister(instance->node);
	instance->node = NULL;
}

static int instance_list(struct vgpu_instance *instance)
{
	int err = xa_alloc_cyclic(&vgpu_instances, &instance->index, instance,
				  xa_limit_31b, &next_index, GFP_KERNEL);

	if (err < 0)
		return err;
	err = instance_take_minor(instance, &instance->minor);
	if (err)
		goto err_index;
	err = instance_add_node(instance, instance->minor, &instance->label);
	if (err)
		goto err_minor;
	return 0;

err_minor:
	xa_erase(&minors, instance->minor);
err_index:
	xa_erase(&vgpu_instances, instance->index);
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
	if (vgpu_instance_find_locked(&instance->uuid))
		goto err_put;
	err = instance_check_name(instance, instance->label.name);
	if (err)
		goto err_put;
	err = vgpu_scheduler_admit(instance, limits);
	if (err)
		goto err_put;
	err = instance_list(instance);
	if (err)
		goto err_retire;
	instance_announce(instance, VGPU_CMD_CREATED_NTF);
	return instance;

err_retire:
	vgpu_scheduler_retire(instance);
err_put:
	vgpu_instance_put(instance);
	return ERR_PTR(err);
}

static int instance_revoke(struct vgpu_instance *instance, bool force)
{
	struct vgpu_channel *channel;

	mutex_lock(&instance->lock);
	if (!force && (instance->live_channels || instance->unplug)) {
		mutex_unlock(&instance->lock);
		return -EBUSY;
	}
	instance->revoked = true;
	list_for_each_entry(channel, &instance->channels, link)
		vgpu_channel_end_locked(channel, VGPU_CHANNEL_DESTROYED);
	mutex_unlock(&instance->lock);

	vgpu_scheduler_retire(instance);
	instance_del_node(instance);
	if (instance->has_mdev)
		instance_announce(instance, VGPU_CMD_CHANGED_NTF);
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
	xa_erase(&minors, instance->minor);
	xa_erase(&vgpu_instances, instance->index);
	instance_announce(instance, VGPU_CMD_DESTROYED_NTF);
	vgpu_instance_put(instance);
	return 0;
}

struct vgpu_instance *vgpu_instance_find_locked(const uuid_t *uuid)
{
	struct vgpu_instance *instance;
	unsigned long index;

	lockdep_assert_held(&vgpu_registry_lock);
	xa_for_each(&vgpu_instances, index, instance)
		if (uuid_equal(&instance->uuid, uuid))
			return instance;
	return NULL;
}

struct vgpu_instance *vgpu_instance_get_minor(unsigned int minor)
{
	struct vgpu_instance *instance;

	mutex_lock(&vgpu_registry_lock);
	instance = xa_load(&minors, minor);
	instance = instance && !instance->revoked ?
			   vgpu_instance_get(instance) :
			   NULL;
	mutex_unlock(&vgpu_registry_lock);
	return instance;
}

static bool instance_has_owner(const struct vgpu_instance *instance,
			       const struct vgpu_label *label)
{
	return uid_eq(instance->label.uid, label->uid) &&
	       gid_eq(instance->label.gid, label->gid);
}

static bool instance_has_label(const struct vgpu_instance *instance,
			       const struct vgpu_label *label)
{
	return instance->node && !strcmp(instance->label.name, label->name) &&
	       instance_has_owner(instance, label);
}

/* Open files go on. The nodes may share a name or a number, so the old goes first. */
static int instance_relabel(struct vgpu_instance *instance,
			    const struct vgpu_label *label)
{
	u32 spare = instance->minor;
	int err = 0;

	if (!instance_has_owner(instance, label))
		err = instance_take_minor(instance, &spare);
	if (err)
		return err;
	instance_del_node(instance);
	err = instance_add_node(instance, spare, label);
	if (err)
		instance_add_node(instance, instance->minor, &instance->label);
	else
		swap(instance->minor, spare);
	if (spare != instance->minor)
		xa_erase(&minors, spare);
	if (err)
		return err;
	vgpu_scheduler_lock(instance);
	instance->label = *label;
	vgpu_scheduler_unlock(instance);
	return 0;
}

int vgpu_instance_change_locked(struct vgpu_instance *instance,
				const struct vgpu_limits *limits,
				const struct vgpu_label *label)
{
	struct vgpu_limits old;
	int err = 0;

	lockdep_assert_held(&vgpu_registry_lock);
	if (instance->revoked)
		return -ENODEV;
	if (label && strcmp(label->name, instance->label.name))
		err = instance_check_name(instance, label->name);
	vgpu_scheduler_read(instance, &old, NULL);
	if (!err && limits)
		err = vgpu_scheduler_set(instance, limits);
	if (err)
		return err;
	if (label && !instance_has_label(instance, label))
		err = instance_relabel(instance, label);
	/* Admission is under our lock, so what the old limits took is free. */
	if (err && !vgpu_scheduler_set(instance, &old))
		return err;
	/* But a worker may have skipped metering while there was no bandwidth limit. */
	if (err) {
		old.bandwidth = 0;
		vgpu_scheduler_set(instance, &old);
	}
	instance_announce(instance, VGPU_CMD_CHANGED_NTF);
	return err;
}

void vgpu_instance_trust_locked(struct vgpu_instance *instance, bool trusted)
{
	struct vgpu_parent *host = vgpu_instance_host(instance);
	bool changes = instance->trusted != trusted;
	struct vgpu_channel *channel;

	lockdep_assert_held(&vgpu_registry_lock);
	mutex_lock(&instance->lock);
	instance->trusted = trusted;
	list_for_each_entry(channel, &instance->channels, link)
		if (vgpu_channel_check_trust_locked(channel, host))
			vgpu_channel_end_locked(channel, VGPU_CHANNEL_EXPELLED);
	mutex_unlock(&instance->lock);
	if (changes)
		instance_announce(instance, VGPU_CMD_CHANGED_NTF);
}

/* The lock keeps a channel from opening between the check and the move. */
static int instance_move(struct vgpu_instance *instance, struct vgpu_parent *to)
{
	struct vgpu_channel *channel;
	int err = 0;

	mutex_lock(&instance->lock);
	list_for_each_entry(channel, &instance->channels, link)
		err = err ?: vgpu_channel_check_trust_locked(channel, to);
	if (!err)
		err = vgpu_scheduler_move(instance, &to->scheduler);
	mutex_unlock(&instance->lock);
	return err;
}

int vgpu_instance_move_locked(struct vgpu_instance *instance,
			      struct vgpu_parent *to)
{
	struct vgpu_parent *from = vgpu_instance_host(instance);
	int err;

	lockdep_assert_held(&vgpu_registry_lock);
	if (instance->revoked || to->closing)
		return -ENODEV;
	if (to == from)
		return 0;
	err = instance_move(instance, to);
	if (err)
		return err;
	get_device(&to->dev);
	put_device(&from->dev);
	instance_announce(instance, VGPU_CMD_CHANGED_NTF);
	return 0;
}

struct vgpu_parent *vgpu_instance_get_host(struct vgpu_instance *instance)
{
	struct vgpu_parent *host;

	spin_lock_bh(&instance->move_lock);
	host = vgpu_instance_host(instance);
	get_device(&host->dev);
	spin_unlock_bh(&instance->move_lock);
	return host;
}

void vgpu_instance_read_name(struct vgpu_instance *instance,
			     char name[VGPU_NAME_SIZE])
{
	spin_lock_bh(&instance->move_lock);
	strscpy_pad(name, instance->label.name, VGPU_NAME_SIZE);
	spin_unlock_bh(&instance->move_lock);
}

int vgpu_instance_set_vm(struct vgpu_instance *instance,
			 struct vgpu_irq *unplug)
{
	int err = -ENODEV;

	mutex_lock(&vgpu_registry_lock);
	if (!unplug || !instance->revoked) {
		instance->unplug = unplug;
		instance_announce(instance, VGPU_CMD_CHANGED_NTF);
		err = 0;
	}
	mutex_unlock(&vgpu_registry_lock);
	return err;
}

void vgpu_instance_describe(struct vgpu_instance *instance,
			    struct vgpu_info *info)
{
	struct vgpu_parent *host = vgpu_instance_get_host(instance);
	struct vgpu_limits limits;
	struct vgpu_usage usage;

	vgpu_scheduler_read(instance, &limits, NULL);
	vgpu_scheduler_read_as_tenant(instance, &usage);
	*info = (struct vgpu_info){
		.abi_major = VGPU_ABI_MAJOR,
		.abi_minor = VGPU_ABI_MINOR,
		.capabilities_bytes = host->spec.capabilities_bytes,
		.memory_limit_bytes = limits.memory_bytes,
		.memory_used_bytes = usage.memory_bytes,
	};
	put_device(&host->dev);
	export_uuid(info->uuid, &instance->uuid);
	vgpu_instance_read_name(instance, info->name);
}
