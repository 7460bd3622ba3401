// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/mediator/client.h"
#include "daemon/mediator/direct.h"
#include "daemon/mediator/gate.h"
#include "daemon/mediator/instance.h"
#include "daemon/mediator/vm.h"
#include "daemon/shared/listener.h"
#include "libvgpu/base/file.h"

static void instance_announce(struct instance *instance, enum vgpu_cmd event)
{
	instance->mediator->ops->announce_instance(instance, event);
}

struct instance *instance_find(struct mediator *mediator, const uuid_t uuid)
{
	struct instance *instance;

	list_for_each(instance, &mediator->instances, node)
		if (!uuid_compare(instance->uuid, uuid))
			return instance;
	return NULL;
}

static struct instance *instance_find_name(struct mediator *mediator,
					   const char *name)
{
	struct instance *instance;

	list_for_each(instance, &mediator->instances, node)
		if (!strcmp(instance->label.name, name))
			return instance;
	return NULL;
}

static void instance_path(const struct mediator *mediator,
			  const struct label *label, char path[PATH_MAX])
{
	file_path(path, "%s/%s", mediator->dir, label->name);
}

struct vgpu_usage instance_usage(const struct instance *instance)
{
	struct vgpu_usage usage;

	vgpu_core_instance_usage(&instance->core, instance_lock(instance),
				 &usage);
	instance_unlock(instance);
	return usage;
}

bool instance_is_in_use(const struct instance *instance)
{
	struct channel *channel;

	list_for_each(channel, &instance->channels, node)
		if (!vgpu_core_channel_has_ended(channel_state(channel)))
			return true;
	return instance->vm;
}

bool instance_has_direct(const struct instance *instance)
{
	const struct channel *channel;

	list_for_each(channel, &instance->channels, node)
		if (channel->is_direct)
			return true;
	return false;
}

static void instance_close_socket(struct instance *instance)
{
	char path[PATH_MAX];

	if (instance->listener) {
		instance_path(instance->mediator, &instance->label, path);
		unlink(path);
		listener_close(instance->listener);
		instance->listener = NULL;
	}
	vm_stop_listening(instance);
	client_close_all(instance);
}

static void instance_free(struct instance *instance)
{
	vgpu_core_instance_remove(&instance->core, instance_lock(instance));
	instance_unlock(instance);
	list_del(&instance->node);
	free(instance);
}

void instance_collect(struct instance *instance)
{
	if (!instance->revoked || instance->channel_count || instance->vm)
		return;
	instance_announce(instance, VGPU_CMD_DESTROYED_NTF);
	instance_free(instance);
}

void instance_attend(struct channel *channel)
{
	struct instance *instance = channel->instance;

	channel_attend(channel);
	instance_collect(instance);
}

void instance_destroy(struct instance *instance)
{
	struct channel *channel;

	if (instance->revoked)
		return;
	instance->revoked = true;
	instance_announce(instance, VGPU_CMD_CHANGED_NTF);
	list_for_each(channel, &instance->channels, node)
		channel_end(channel, VGPU_CHANNEL_DESTROYED);
	instance_close_socket(instance);
	instance_lock(instance);
	vgpu_core_instance_retire(&instance->core);
	instance_unlock(instance);
	instance_collect(instance);
}

static int instance_give_file(const struct label *label, const char *path,
			      struct error *error)
{
	if (chown(path, label->uid,
		  label->open_to_group ? label->gid : (gid_t)-1) ||
	    chmod(path, label->open_to_group ? 0660 : 0600))
		return error_set(
			error, -errno,
			"cannot give it to that owner: %m (run vgpud as root)");
	return 0;
}

/* Both of its sockets. */
static int instance_give(const struct instance *instance,
			 const struct label *label, struct error *error)
{
	char path[PATH_MAX], vm[PATH_MAX];

	instance_path(instance->mediator, &instance->label, path);
	vm_path(instance, vm);
	return instance_give_file(label, path, error) ?:
		       instance_give_file(label, vm, error);
}

static int instance_open(struct instance *instance, struct error *error)
{
	int err = client_listen(instance);
	char path[PATH_MAX];

	instance_path(instance->mediator, &instance->label, path);
	if (!err) {
		err = vm_listen(instance);
		vm_path(instance, path);
	}
	/* ENOSPC would be taken to mean the device. */
	if (err)
		return error_set(error, err == -ENOSPC ? -EIO : err,
				 "cannot listen on %s: %s", path,
				 strerror(-err));
	return instance_give(instance, &instance->label, error);
}

int instance_create(const struct instance *plan, struct error *error)
{
	struct scheduler *scheduler = &plan->device->scheduler;
	struct mediator *mediator = plan->mediator;
	struct instance *instance;
	int err;

	if (instance_find(mediator, plan->uuid) ||
	    instance_find_name(mediator, plan->label.name))
		return -EEXIST;
	instance = malloc(sizeof(*instance));
	if (!instance)
		return -ENOMEM;
	*instance = *plan;
	err = vgpu_core_instance_add(&scheduler->core, &instance->core,
				     &plan->core.limits,
				     scheduler_lock(scheduler));
	scheduler_unlock(scheduler);
	if (err) {
		free(instance);
		return err;
	}
	list_init(&instance->clients);
	list_init(&instance->channels);
	list_add_tail(&instance->node, &mediator->instances);
	err = instance_open(instance, error);
	if (err) {
		instance_close_socket(instance);
		instance_free(instance);
		return err;
	}
	instance_announce(instance, VGPU_CMD_CREATED_NTF);
	return 0;
}

/* A socket goes on listening under its new name. */
int instance_relabel(struct instance *instance, const struct label *label,
		     struct error *error)
{
	struct instance *other =
		instance_find_name(instance->mediator, label->name);
	char old[PATH_MAX], path[PATH_MAX];
	int err;

	if (other && other != instance)
		return -EEXIST;
	instance_path(instance->mediator, &instance->label, old);
	instance_path(instance->mediator, label, path);
	err = instance_give(instance, label, error);
	if (!err && rename(old, path))
		err = error_set(error, -errno, "cannot rename %s: %m", old);
	if (err)
		return err;
	instance_lock(instance);
	instance->label = *label;
	instance_unlock(instance);
	return 0;
}

int instance_set(struct instance *instance, const struct vgpu_limits *limits)
{
	int err = vgpu_core_instance_set(&instance->core, limits,
					 instance_lock(instance));

	instance_unlock(instance);
	return err;
}

void instance_trust(struct instance *instance, bool trusted)
{
	struct channel *channel;

	instance->trusted = trusted;
	list_for_each(channel, &instance->channels, node)
		if (direct_check_trust(channel, instance->device))
			channel_end(channel, VGPU_CHANNEL_EXPELLED);
}

int instance_check_trust(const struct instance *instance,
			 const struct device *device)
{
	struct channel *channel;
	int err = 0;

	list_for_each(channel, &instance->channels, node)
		if (!vgpu_core_channel_has_ended(channel_state(channel)))
			err = err ?: direct_check_trust(channel, device);
	return err;
}

int instance_suspend(struct instance *instance, bool suspended)
{
	int err = vgpu_core_instance_suspend(&instance->core, suspended,
					     instance_lock(instance));

	instance_unlock(instance);
	return err;
}

int instance_move(struct instance *instance, struct device *to)
{
	struct scheduler *from = &instance->device->scheduler;
	uint64_t now = scheduler_lock(&to->scheduler);
	int err = vgpu_core_instance_move(&instance->core, &to->scheduler.core,
					  now);
	struct channel *channel;

	if (!err) {
		instance->device = to;
		list_for_each(channel, &instance->channels, node)
			gate_move_locked(channel, from, now);
	}
	scheduler_unlock(&to->scheduler);
	return err;
}
