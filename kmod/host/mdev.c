// SPDX-License-Identifier: GPL-2.0
/* The mdev driver, and a vGPU's attributes in sysfs. */
#include <linux/module.h>
#include <linux/sizes.h>

#include "mdev.h"
#include "vfio.h"

static const char *const priority_names[] = {
	[VGPU_PRIORITY_LOW] = "low",
	[VGPU_PRIORITY_NORMAL] = "normal",
	[VGPU_PRIORITY_HIGH] = "high",
};

static struct vgpu_instance *vgpu_mdev_instance(struct device *dev)
{
	struct vgpu_vfio *vfio = dev_get_drvdata(dev);

	return vfio->instance;
}

static struct vgpu_limits vgpu_mdev_limits(struct device *dev)
{
	struct vgpu_limits limits;

	vgpu_arbiter_read(&vgpu_mdev_instance(dev)->seat, &limits, NULL);
	return limits;
}

static int vgpu_mdev_parse_priority(const char *text,
				    struct vgpu_limits *limits)
{
	int priority = sysfs_match_string(priority_names, text);

	limits->priority = priority;
	return min(priority, 0);
}

/* Sets the limit that @parse reads from @text, and keeps the others. */
static ssize_t
vgpu_mdev_store(struct device *dev, const char *text, size_t bytes,
		int (*parse)(const char *text, struct vgpu_limits *limits))
{
	struct vgpu_limits limits;
	int err;

	mutex_lock(&vgpu_registry_lock);
	limits = vgpu_mdev_limits(dev);
	err = parse(text, &limits);
	if (!err)
		err = vgpu_instance_set_limits_locked(vgpu_mdev_instance(dev),
						      &limits);
	mutex_unlock(&vgpu_registry_lock);
	return err ?: bytes;
}

#define NUMERIC_LIMIT(field, kstrto)                                           \
	static int field##_parse(const char *text, struct vgpu_limits *limits) \
	{                                                                      \
		return kstrto(text, 10, &limits->field);                       \
	}                                                                      \
	static ssize_t field##_store(struct device *dev,                       \
				     struct device_attribute *attr,            \
				     const char *text, size_t bytes)           \
	{                                                                      \
		return vgpu_mdev_store(dev, text, bytes, field##_parse);       \
	}                                                                      \
	static ssize_t field##_show(struct device *dev,                        \
				    struct device_attribute *attr, char *text) \
	{                                                                      \
		return sysfs_emit(text, "%llu\n",                              \
				  (u64)vgpu_mdev_limits(dev).field);           \
	}                                                                      \
	static DEVICE_ATTR_RW(field)

NUMERIC_LIMIT(memory_bytes, kstrtou64);
NUMERIC_LIMIT(weight, kstrtou32);
NUMERIC_LIMIT(cap_percent, kstrtou32);
NUMERIC_LIMIT(bandwidth, kstrtou64);

static ssize_t priority_store(struct device *dev, struct device_attribute *attr,
			      const char *text, size_t bytes)
{
	return vgpu_mdev_store(dev, text, bytes, vgpu_mdev_parse_priority);
}

static ssize_t priority_show(struct device *dev, struct device_attribute *attr,
			     char *text)
{
	return sysfs_emit(text, "%s\n",
			  priority_names[vgpu_mdev_limits(dev).priority]);
}
static DEVICE_ATTR_RW(priority);

static ssize_t name_show(struct device *dev, struct device_attribute *attr,
			 char *text)
{
	return sysfs_emit(text, "%s\n", vgpu_mdev_instance(dev)->spec.name);
}
static DEVICE_ATTR_RO(name);

static struct attribute *vgpu_mdev_attrs[] = {
	&dev_attr_name.attr,
	&dev_attr_memory_bytes.attr,
	&dev_attr_weight.attr,
	&dev_attr_cap_percent.attr,
	&dev_attr_priority.attr,
	&dev_attr_bandwidth.attr,
	NULL,
};
ATTRIBUTE_GROUPS(vgpu_mdev);

/* Finds the vGPU that netlink admitted for @mdev, or admits one. */
static struct vgpu_instance *vgpu_mdev_claim_locked(struct mdev_device *mdev)
{
	struct vgpu_instance_spec spec = {
		.profile = vgpu_profile_of(mdev->type),
		.uid = GLOBAL_ROOT_UID,
		.gid = INVALID_GID,
	};
	struct vgpu_instance *instance;
	int err;

	/* The mdev core keeps it as a GUID, whose first fields are swapped. */
	err = uuid_parse(dev_name(&mdev->dev), &spec.uuid);
	if (err)
		return ERR_PTR(err);
	instance = vgpu_instance_find_locked(&spec.uuid);
	if (!instance)
		return vgpu_instance_create_locked(vgpu_parent_of(mdev->type),
						   &spec,
						   &spec.profile->limits);
	if (instance->has_mdev || instance->spec.profile != spec.profile)
		return ERR_PTR(-EEXIST);
	return instance;
}

static void vgpu_mdev_disown(struct vgpu_instance *instance)
{
	mutex_lock(&vgpu_registry_lock);
	instance->has_mdev = false;
	vgpu_instance_destroy_locked(instance, true);
	mutex_unlock(&vgpu_registry_lock);
}

static int vgpu_mdev_probe(struct mdev_device *mdev)
{
	struct vgpu_instance *instance;
	struct vgpu_vfio *vfio;

	mutex_lock(&vgpu_registry_lock);
	instance = vgpu_mdev_claim_locked(mdev);
	if (!IS_ERR(instance))
		instance->has_mdev = true;
	mutex_unlock(&vgpu_registry_lock);
	if (IS_ERR(instance))
		return PTR_ERR(instance);

	vfio = vgpu_vfio_create(mdev, instance);
	if (IS_ERR(vfio)) {
		vgpu_mdev_disown(instance);
		return PTR_ERR(vfio);
	}
	dev_set_drvdata(&mdev->dev, vfio);
	return 0;
}

/* The vGPU works until its VM has let go, so a guest can unplug it in order. */
static void vgpu_mdev_remove(struct mdev_device *mdev)
{
	struct vgpu_instance *instance = vgpu_mdev_instance(&mdev->dev);

	vgpu_vfio_destroy(dev_get_drvdata(&mdev->dev));
	vgpu_mdev_disown(instance);
}

static unsigned int vgpu_mdev_get_available(struct mdev_type *type)
{
	return vgpu_arbiter_available(&vgpu_parent_of(type)->arbiter,
				      &vgpu_profile_of(type)->limits);
}

static ssize_t vgpu_mdev_show_description(struct mdev_type *type, char *text)
{
	const struct vgpu_limits *limits = &vgpu_profile_of(type)->limits;

	if (limits->slices)
		return sysfs_emit(text, "memory=%lluMiB, slices=%u\n",
				  limits->memory_bytes / SZ_1M, limits->slices);
	return sysfs_emit(text, "memory=%lluMiB, weight=%u, priority=%s\n",
			  limits->memory_bytes / SZ_1M, limits->weight,
			  priority_names[limits->priority]);
}

struct mdev_driver vgpu_mdev_driver = {
	.device_api = VFIO_DEVICE_API_PCI_STRING,
	.probe = vgpu_mdev_probe,
	.remove = vgpu_mdev_remove,
	.get_available = vgpu_mdev_get_available,
	.show_description = vgpu_mdev_show_description,
	.driver = {
		.name = "vgpu",
		.owner = THIS_MODULE,
		.mod_name = KBUILD_MODNAME,
		.dev_groups = vgpu_mdev_groups,
		/* Binding could hand this driver another driver's mdev. */
		.suppress_bind_attrs = true,
	},
};

int __init vgpu_mdev_init(void)
{
	return mdev_register_driver(&vgpu_mdev_driver);
}

void vgpu_mdev_uninit(void)
{
	mdev_unregister_driver(&vgpu_mdev_driver);
}
