// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/vgpud/mediator/instance.h"
#include "daemon/vgpud/model/problem.h"
#include "daemon/vgpud/model/trust.h"
#include "daemon/vgpud/service/section.h"
#include "libvgpu/base/paths.h"

/* A file for each vGPU, with a digest of the section that it has had. */
#define SECTION_MARKS "%s/sections"

struct digest {
	char text[20];
};

void section_give_identity(struct vgpud *vgpud, struct vgpu *vgpu)
{
	const struct config_vgpu *section =
		config_for_vgpu(&vgpud->config, vgpu->uuid);

	if (section && *section->name)
		memcpy(vgpu->name, section->name, sizeof(vgpu->name));
	if (section && section->has_owner) {
		vgpu->uid = section->owner.uid;
		vgpu->gid = section->owner.gid;
		vgpu->open_to_group = section->owner.has_group;
	}
}

void section_give_limits(struct vgpud *vgpud, struct vgpu *vgpu)
{
	const struct config_vgpu *section =
		config_for_vgpu(&vgpud->config, vgpu->uuid);
	struct limit_patch patch;

	if (!section)
		return;
	patch = section->limits;
	patch.values.memory_bytes = size_bytes(
		&section->memory, vgpu->device->capacity.core.memory_bytes);
	limit_patch_apply(&patch, &vgpu->limits);
}

static struct digest section_digest(const struct config_vgpu *section)
{
	struct digest digest;
	struct error words;

	error_format(&words, "%s %d %u %d %u %x", section->name,
		     section->has_owner, section->owner.uid,
		     section->owner.has_group, section->owner.gid,
		     section->limits.given);
	for (enum limit_id id = 0; id < LIMITS; id++)
		error_format(&words, "%s %llu", words.text,
			     (unsigned long long)limit_get(
				     &section->limits.values, id));
	snprintf(digest.text, sizeof(digest.text), "%016llx",
		 paths_hash(words.text));
	return digest;
}

static void section_path(struct vgpud *vgpud, const uuid_t uuid,
			 char path[PATH_MAX])
{
	file_path(path, SECTION_MARKS "/%s", vgpud->runtime_dir,
		  UUID_TEXT(uuid));
}

void section_mark(struct vgpud *vgpud, const uuid_t uuid)
{
	const struct config_vgpu *section =
		config_for_vgpu(&vgpud->config, uuid);
	char path[PATH_MAX];

	if (!section)
		return;
	file_path(path, SECTION_MARKS, vgpud->runtime_dir);
	file_make_dir(path, 0700);
	section_path(vgpud, uuid, path);
	file_replace(path, section_digest(section).text, false);
}

void section_forget(struct vgpud *vgpud, const uuid_t uuid)
{
	char path[PATH_MAX];

	problem_clear(vgpud, "section", UUID_TEXT(uuid));
	section_path(vgpud, uuid, path);
	unlink(path);
}

/* It may have taken the place of a marked one while no daemon ran. */
static bool section_is_untouched(const struct vgpu *vgpu)
{
	const struct profile *profile =
		device_profile(vgpu->device, vgpu->profile);
	struct limit_patch unused = {};

	return profile && !vgpu->uid &&
	       !strcmp(vgpu->name, UUID_TEXT(vgpu->uuid)) &&
	       !limit_patch_extend(&unused, &profile->limits, &vgpu->limits);
}

static bool section_is_due(struct vgpud *vgpud, const struct vgpu *vgpu,
			   bool may_be_new)
{
	const struct config_vgpu *section =
		config_for_vgpu(&vgpud->config, vgpu->uuid);
	char path[PATH_MAX];
	struct digest had;

	if (!section || vgpu->revoked)
		return false;
	section_path(vgpud, vgpu->uuid, path);
	file_read_line(path, had.text, sizeof(had.text));
	return strcmp(had.text, section_digest(section).text) != 0 ||
	       (may_be_new && section_is_untouched(vgpu));
}

static int section_impose(struct vgpud *vgpud, const struct vgpu *vgpu,
			  struct error *why)
{
	struct vgpu wanted = *vgpu;
	int err = 0;

	section_give_identity(vgpud, &wanted);
	section_give_limits(vgpud, &wanted);
	if (strcmp(wanted.name, vgpu->name) != 0 ||
	    !vgpu_same_owner(&wanted, vgpu))
		err = instance_identify(vgpud, &wanted, why);
	if (err == -EEXIST)
		error_format(why, "another vGPU is named %s", wanted.name);
	if (err)
		return err;
	err = instance_set_most(wanted.uuid, &wanted.limits);
	if (err == -EBUSY)
		error_format(why, "its bandwidth is left out, since %s",
			     TRUST_UNMETERED);
	else if (err)
		error_format(why, "%s",
			     err == -ENOSPC ?
				     "its limits do not fit the device" :
				     strerror(-err));
	return err;
}

void section_apply(struct vgpud *vgpud, const struct vgpu *vgpu,
		   bool may_be_new)
{
	struct error why;

	if (!section_is_due(vgpud, vgpu, may_be_new))
		return;
	if (section_impose(vgpud, vgpu, &why)) {
		/* A part may be in effect, so the section before it is due too. */
		section_forget(vgpud, vgpu->uuid);
		problem_set(
			vgpud, "section", UUID_TEXT(vgpu->uuid),
			"[vgpu %s] is not in effect: %s (mend that, then run 'vgpuctl reload')",
			UUID_TEXT(vgpu->uuid), why.text);
	} else {
		section_mark(vgpud, vgpu->uuid);
	}
	vgpud_changed(vgpud);
}

void section_apply_all(struct vgpud *vgpud, bool may_be_new)
{
	const struct vgpu *vgpu;
	struct snapshot snapshot;

	problem_clear(vgpud, "section", NULL);
	instance_list(vgpud, &snapshot);
	snapshot_for_each(vgpu, &snapshot)
		section_apply(vgpud, vgpu, may_be_new);
	snapshot_free(&snapshot);
}
