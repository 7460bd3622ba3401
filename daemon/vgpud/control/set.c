// SPDX-License-Identifier: MIT
/* The set command: new limits, and a new name or owner, for a vGPU. */
#include <errno.h>
#include <string.h>

#include "daemon/vgpud/control/allow.h"
#include "daemon/vgpud/control/command.h"
#include "daemon/vgpud/control/waiting.h"
#include "daemon/vgpud/mediator/instance.h"
#include "daemon/vgpud/metrics/accounts.h"
#include "daemon/vgpud/model/pod.h"
#include "daemon/vgpud/model/shortage.h"
#include "daemon/vgpud/model/term.h"
#include "daemon/vgpud/model/trust.h"
#include "daemon/vgpud/service/reuse.h"
#include "daemon/vgpud/service/temporary.h"
#include "daemon/vgpud/store/rewrites.h"
#include "daemon/vgpud/store/store.h"

static int set_full(struct request *request, const struct vgpu *vgpu,
		    const struct vgpu_limits *limits)
{
	const struct device *device = vgpu->device;
	uint32_t spare = shortage_free_weight(&request->snapshot, device);

	if (device->capacity.core.overcommit_bytes &&
	    limits->memory_bytes > device->capacity.core.memory_bytes)
		return error_set(
			&request->error, -ENOSPC,
			"cannot give %s %s: overcommitted or not, a vGPU must fit in the %s of %s",
			vgpu->name, SIZE_TEXT(limits->memory_bytes),
			SIZE_TEXT(device->capacity.core.memory_bytes),
			device->name);
	if (device->capacity.core.policy == VGPU_POLICY_FIXED &&
	    !limits->slices && limits->weight > vgpu->limits.weight + spare)
		return error_set(
			&request->error, -ENOSPC,
			"cannot give %s a weight of %u: it has %u, and under the fixed policy %u more is free on %s (see 'vgpuctl list')",
			vgpu->name, limits->weight, vgpu->limits.weight, spare,
			device->name);
	return error_set(
		&request->error, -ENOSPC,
		"cannot give %s %s: it has %s, and %s more is free on %s (see 'vgpuctl list')",
		vgpu->name, SIZE_TEXT(limits->memory_bytes),
		SIZE_TEXT(vgpu->limits.memory_bytes),
		SIZE_TEXT(device->capacity.free_bytes), device->name);
}

/* What @limits take more of, among what a device can run out of; or NULL. */
static const char *set_growth(const struct vgpu *vgpu,
			      const struct vgpu_limits *limits)
{
	if (limits->memory_bytes > vgpu->limits.memory_bytes)
		return "memory";
	if (vgpu->device->capacity.core.policy == VGPU_POLICY_FIXED &&
	    !limits->slices && limits->weight > vgpu->limits.weight)
		return "weight";
	return NULL;
}

/* Or a small vGPU could grow into the room that builds up for another. */
static int set_check_turn(struct request *request, const struct vgpu *vgpu,
			  const struct vgpu_limits *limits)
{
	const char *growth = set_growth(vgpu, limits);

	if (request->caller->may_manage || !growth ||
	    !waiting_check_turn(request, vgpu->device))
		return 0;
	return error_set(&request->error, -ENOSPC,
			 "cannot give %s more %s: %s (try again later)",
			 vgpu->name, growth, request->error.text);
}

static int set_lifetime(struct request *request, const struct vgpu *vgpu,
			uint32_t seconds)
{
	const struct term term = term_new(seconds);

	if (term_of(request->vgpud, vgpu->uuid).ended)
		return error_set(
			&request->error, -ETIME,
			"cannot change the lifetime of %s: it has ended, and its programs have been told to stop",
			vgpu->name);
	return term_set(request->vgpud, vgpu->uuid, &term, &request->error);
}

static int set_limits(struct request *request, const struct vgpu *old,
		      const struct vgpu_limits *limits)
{
	int err = instance_set(old->uuid, limits);

	if (err == -ENOSPC && request_memory_is_returning(request))
		return -EINPROGRESS;
	if (err == -ENOSPC)
		return set_full(request, old, limits);
	if (err == -EBUSY)
		return error_set(&request->error, err,
				 "cannot limit the bandwidth of %s: %s",
				 old->name, TRUST_UNMETERED);
	return err ? request_mediator_failed(request, err) : 0;
}

static bool set_is_relabelled(const struct vgpu *old, const struct vgpu *new)
{
	return strcmp(old->name, new->name) != 0 || !vgpu_same_owner(old, new);
}

/* An old owner's credentials and compiler cache would be a way in. */
static int set_label_and_store(struct request *request, const struct spec *spec,
			       const struct vgpu *old, const struct vgpu *new)
{
	bool persistent = spec->has_persistent ? spec->persistent :
						 store_is_persistent(old->uuid);
	struct vgpud *vgpud = request->vgpud;
	struct error *error = &request->error;
	struct error unused;
	int err = 0;

	if (set_is_relabelled(old, new)) {
		/* What it has used so far counts for the old name and owner. */
		accounts_update(vgpud, &request->snapshot);
		err = instance_identify(vgpud, new, error);
	}
	if (!err && old->uid != new->uid)
		err = reuse_destroy(vgpud, old->uuid, error);
	err = err   ?:
		      store_move(vgpud, new, spec->limits.memory, persistent,
				 error);
	if (!err)
		return 0;
	if (set_is_relabelled(old, new))
		instance_identify(vgpud, old, &unused);
	instance_set_most(old->uuid, &old->limits);
	return error_set(error, err, "cannot change %s: %s", old->name,
			 error->text);
}

/* The notes come first, since the record is made from them. */
static int set_apply(struct request *request, const struct spec *spec,
		     const struct vgpu *old, const struct vgpu *new)
{
	const struct asked_limits *asked = &spec->limits;
	struct vgpud *vgpud = request->vgpud;
	const struct term term = term_of(vgpud, old->uuid);
	uint32_t rewrites = rewrites_setting(vgpud, old->uuid);
	bool trusted = trust_is_marked(vgpud, old->uuid);
	struct error unused;
	int err = spec_give_trust(spec, vgpud, old, &request->error);

	if (!err && asked->has_rewrites)
		err = rewrites_choose(vgpud, old, asked->rewrites,
				      &request->error);
	if (!err && asked->has_lifetime)
		err = set_lifetime(request, old, asked->lifetime_s);
	err = err ?: set_limits(request, old, &new->limits);
	err = err ?: set_label_and_store(request, spec, old, new);
	if (err) {
		rewrites_set(vgpud, old->uuid, rewrites);
		term_set(vgpud, old->uuid, &term, &unused);
		trust_mark(vgpud, old->uuid, trusted, &unused);
		return err;
	}
	vgpud_changed(vgpud);
	/* Last, since the channels that it ends cannot be put back. */
	err = spec->has_trusted ? instance_tell_trust(vgpud, old) : 0;
	return err ? request_mediator_failed(request, err) : 0;
}

static const char *set_objection(const struct request *request,
				 const struct spec *spec,
				 const struct vgpu *old, const struct vgpu *new)
{
	const struct snapshot *snapshot = &request->snapshot;
	uuid_t lookalike;

	if (spec->has_uuid || spec->device || spec->pod)
		return "its UUID and its pod are fixed, and 'vgpuctl move' changes its device";
	if (set_is_relabelled(old, new) &&
	    pod_of(request->vgpud, old->uuid).name)
		return "a pod's vGPU keeps its name and its owner";
	if (spec->persistent && temporary_is(old->uuid))
		return "it is temporary, so it cannot be persistent";
	if (!vgpu_same_owner(old, new) && (old->channels || old->vm_open))
		return "it is in use, and the old owner's programs would keep it (stop them first)";
	if (!strcmp(old->name, new->name))
		return NULL;
	if (!uuid_parse(new->name, lookalike) &&
	    uuid_compare(lookalike, new->uuid))
		return "that name would be taken for a UUID";
	if ((snapshot_find(snapshot, new->name) ?: old) != old ||
	    store_find_missing(snapshot, new->name))
		return "another vGPU has that name";
	return NULL;
}

/* @new is @old as the request wants it. */
static int set_decide(struct request *request, const struct spec *spec,
		      const struct vgpu *old, struct vgpu *new)
{
	const char *objection;
	int err;

	*new = *old;
	spec_give_identity(spec, new);
	objection = set_objection(request, spec, old, new);
	if (objection)
		return error_set(&request->error, -EINVAL,
				 "cannot change %s: %s", old->name, objection);
	err = request_survey(request);
	err = err   ?:
		      asked_apply(&spec->limits, old->device, &new->limits,
				  &request->error);
	err = err ?: allow_change(request, old, &new->limits, &spec->limits);
	return err ?: set_check_turn(request, old, &new->limits);
}

int set_vgpu(struct request *request)
{
	const struct vgpu *old = request_find_vgpu(request);
	struct spec spec;
	struct vgpu new;
	int err;

	if (!old)
		return -ENOENT;
	if (old->revoked)
		return error_set(&request->error, -ENOENT,
				 "cannot change %s: it has been destroyed",
				 old->name);
	err = allow_owner(request, old);
	err = err ?: spec_parse(&spec, request->json, &request->error);
	/* Even their own name would close it to its group. */
	if (!err && spec.has_uid && !request->caller->may_manage)
		err = request_refuse_user(request, "choose a vGPU's owner");
	err = err ?: allow_identity(request, &spec);
	err = err ?: set_decide(request, &spec, old, &new);
	return err ?: set_apply(request, &spec, old, &new);
}
