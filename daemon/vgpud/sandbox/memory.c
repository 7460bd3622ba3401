// SPDX-License-Identifier: MIT
#include <errno.h>

#include "daemon/vgpud/base/host.h"
#include "daemon/vgpud/sandbox/cgroup.h"
#include "daemon/vgpud/sandbox/memory.h"

/* What a worker that has work may soon need: a compiler takes about this. */
#define MEMORY_NEED_BYTES (128 * MIB)
/* A worker has no work once that many of the monitor's looks found none. */
#define MEMORY_IDLE_LOOKS 8
#define MEMORY_DEFAULT_PART 4
#define MEMORY_DEFAULT_MIN_BYTES (2 * GIB)

static uint64_t memory_allowance(struct vgpud *vgpud)
{
	uint64_t host = host_memory_bytes();

	return size_bytes(&vgpud->config.worker_memory, host) ?:
		       MAX(host / MEMORY_DEFAULT_PART,
			   MEMORY_DEFAULT_MIN_BYTES);
}

/* The workers hold the vGPU's buffers on a CPU device, and any paged copies. */
uint64_t memory_limit(const struct worker_group *group)
{
	const struct vgpu *vgpu = &group->vgpu;
	bool pages = group->may_page || vgpu->usage.suspended ||
		     vgpu->usage.paging ||
		     vgpu->device->capacity.core.overcommit_bytes ||
		     vgpu->device->capacity.core.idle_ms;

	return memory_allowance(group->vgpud) +
	       (device_is_cpu(vgpu->device) + pages) *
		       MAX(vgpu->limits.memory_bytes, vgpu->usage.memory_bytes);
}

/* What its workers have not taken yet, and must be able to. */
static uint64_t memory_promised(const struct worker_group *group)
{
	const struct member *member;
	uint64_t bytes = 0;

	group_for_each_member(member, group)
		if (member->held || member->looks_idle < MEMORY_IDLE_LOOKS)
			bytes += MEMORY_NEED_BYTES -
				 MIN(MEMORY_NEED_BYTES,
				     member->usage.memory_bytes);
	return bytes;
}

static uint64_t memory_taken(const struct worker_group *group)
{
	const struct member *member;
	uint64_t bytes = 0;

	group_for_each_member(member, group)
		bytes += member->usage.memory_bytes;
	return bytes;
}

int memory_admit(const struct worker_group *group, struct error *why)
{
	struct vgpud *vgpud = group->vgpud;
	uint64_t room = cgroup_room(vgpud);
	uint64_t promised = 2 * MEMORY_NEED_BYTES;
	const struct worker_group *other;

	if (!list_empty(&group->members) &&
	    memory_taken(group) + memory_promised(group) + MEMORY_NEED_BYTES >
		    memory_limit(group))
		return error_set(
			why, -ENOMEM,
			"its workers need all of their %s of host memory (raise worker_memory)",
			SIZE_TEXT(memory_limit(group)));
	group_for_each(other, vgpud)
		promised += memory_promised(other);
	/* A vGPU's first worker is not kept out by what the others might do. */
	if (room < (list_empty(&group->members) ? MEMORY_NEED_BYTES : promised))
		return error_set(why, -ENOMEM,
				 "the host has only %s of memory to spare",
				 SIZE_TEXT(room));
	return 0;
}

static struct member *memory_find_largest(struct worker_group *group)
{
	struct member *member, *largest = NULL;

	group_for_each_member(member, group)
		if (!member->expelled &&
		    (!largest ||
		     member->usage.memory_bytes > largest->usage.memory_bytes))
			largest = member;
	return largest;
}

/* A child that is about to run the linker seems to double its parent. */
static bool memory_is_surely_over(struct worker_group *group)
{
	const struct member *member;
	uint64_t bytes = 0;

	group->looks_over += !group->held;
	group_for_each_member(member, group)
		bytes += member->expelled ? 0 : member->usage.surely_bytes;
	return bytes > memory_limit(group) || group->looks_over > 1;
}

void memory_review(struct worker_group *group)
{
	uint64_t limit = memory_limit(group), taken = group->memory_bytes;
	struct member *member;

	if (taken <= limit) {
		group->looks_over = 0;
		return;
	}
	if (!memory_is_surely_over(group))
		return;
	while (taken > limit && (member = memory_find_largest(group))) {
		group_expel(
			member, VGPU_CHANNEL_NO_HOST_MEMORY,
			"the vGPU's workers hold %s of host memory, and may have %s (raise worker_memory)",
			SIZE_TEXT(taken), SIZE_TEXT(limit));
		taken -= member->usage.memory_bytes;
	}
}
