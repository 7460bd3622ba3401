/* SPDX-License-Identifier: MIT */
/* A vGPU, from its admission until its last channel has gone. */
#ifndef MEDIATOR_INSTANCE_H
#define MEDIATOR_INSTANCE_H

#include "daemon/mediator/device.h"
#include "kmod/core/channel/share.h"
#include "libvgpu/base/bucket.h"
#include "libvgpu/base/error.h"

struct label {
	char name[VGPU_NAME_SIZE];
	uid_t uid;
	gid_t gid;
	bool open_to_group;
};

/* "The lock" is that of its device's scheduler. */
struct instance {
	struct list node;
	struct mediator *mediator;
	struct device *device;
	uuid_t uuid;
	char profile[VGPU_PROFILE_NAME_SIZE];
	struct label label; /* the main thread changes it under the lock */
	bool revoked; /* destroyed, and not yet let go of */
	bool trusted;
	_Atomic uint64_t faults;
	/* Under the lock, but for reading its limits. */
	struct vgpu_core_instance core;
	uint32_t trace_state; /* under the lock */
	struct evconnlistener *listener;
	struct list clients, channels;
	unsigned int client_count, channel_count;
	unsigned int window_count;
	uint64_t window_bytes;
	struct vgpu_core_shares shares;
	struct bucket service; /* of the main thread's time */
	struct bucket scheduling; /* of the scheduler's; that thread's alone */
	struct event *served_again;

	struct evconnlistener *vm_listener;
	struct event *vm_listens_again;
	struct vm *vm; /* while a VMM is connected */
	uint64_t past_traps, past_interrupts; /* of the VMs before it */
	bool has_had_bad_vmm; /* which the log tells only once */
};

/* Returns the time. */
static inline uint64_t instance_lock(const struct instance *instance)
{
	return scheduler_lock(&instance->device->scheduler);
}

static inline void instance_unlock(const struct instance *instance)
{
	scheduler_unlock(&instance->device->scheduler);
}

struct instance *instance_find(struct mediator *mediator, const uuid_t uuid);
/* Reads the mediator, device, UUID, profile, label, trust and limits of @plan. */
int instance_create(const struct instance *plan, struct error *error);
int instance_relabel(struct instance *instance, const struct label *label,
		     struct error *error);
int instance_set(struct instance *instance, const struct vgpu_limits *limits);
/* Ends the channels that it may not have, even if @trusted is as before. */
void instance_trust(struct instance *instance, bool trusted);
/* -EACCES if it has a channel that it may not have on @device. */
int instance_check_trust(const struct instance *instance,
			 const struct device *device);
int instance_suspend(struct instance *instance, bool suspended);
/* With its channels. The scheduler that it leaves must have been halted. */
int instance_move(struct instance *instance, struct device *to);
struct vgpu_usage instance_usage(const struct instance *instance);
/* It has a VM, or a channel that has not ended. */
bool instance_is_in_use(const struct instance *instance);
/* Such a channel keeps its memory until its process ends. */
bool instance_has_direct(const struct instance *instance);
/* Revokes it, and may free it. */
void instance_destroy(struct instance *instance);
/* Frees it if it is revoked, and has no VM and no channel left. */
void instance_collect(struct instance *instance);
/* Acts on a change. It may free @channel, and with it a revoked instance. */
void instance_attend(struct channel *channel);

#endif
