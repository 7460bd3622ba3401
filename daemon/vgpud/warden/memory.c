// SPDX-License-Identifier: MIT
/* The host memory of a vGPU's workers. */
#include <errno.h>

#include "daemon/vgpud/cgroup.h"
#include "daemon/vgpud/warden/crew.h"

/* What a worker that has work may soon need: a compiler takes about this. */
#define MEMORY_NEED_BYTES (128 * MIB)
#define MEMORY_ACTIVE_NS (2 * NSEC_PER_SEC)
#define MEMORY_DEFAULT_PART 4
#define MEMORY_DEFAULT_MIN_BYTES (2 * GIB)

static uint64_t memory_allowance(void)
{
	uint64_t host = cgroup_host_bytes();

	return size_bytes(&vgpud.config.worker_memory, host) ?:
		       MAX(host / MEMORY_DEFAULT_PART,
			   MEMORY_DEFAULT_MIN_BYTES);
}

/* The workers hold the vGPU's buffers on a CPU device, and any paged copies. */
uint64_t memory_limit(const struct crew *crew)
{
	const struct vgpu *vgpu = &crew->vgpu;
	bool pages = crew->may_page || vgpu->usage.suspended ||
		     vgpu->usage.paging ||
		     vgpu->device->offer.core.overcommit_bytes;

	return memory_allowance() +
	       (device_is_cpu(vgpu->device) + pages) *
		       MAX(vgpu->limits.memory_bytes, vgpu->usage.memory_bytes);
}

/* What its workers have not taken yet, and must be able to. */
static uint64_t memory_promised(const struct crew *crew, uint64_t now)
{
	const struct ward *ward;
	uint64_t bytes = 0;

	crew_for_each_ward(ward, crew)
		if (!ward->census.launcher || ward->held ||
		    now - ward->active_at < MEMORY_ACTIVE_NS)
			bytes += MEMORY_NEED_BYTES -
				 MIN(MEMORY_NEED_BYTES,
				     ward->census.memory_bytes);
	return bytes;
}

static uint64_t memory_taken(const struct crew *crew)
{
	const struct ward *ward;
	uint64_t bytes = 0;

	crew_for_each_ward(ward, crew)
		bytes += ward->census.memory_bytes;
	return bytes;
}

int memory_admit(const struct crew *crew, struct error *why)
{
	uint64_t now = vgpu_now_ns(), room = cgroup_room();
	uint64_t promised = 2 * MEMORY_NEED_BYTES;
	const struct crew *other;

	if (!list_empty(&crew->wards) &&
	    memory_taken(crew) + memory_promised(crew, now) +
			    MEMORY_NEED_BYTES >
		    memory_limit(crew))
		return error_set(
			why, -ENOMEM,
			"its workers need all of their %s of host memory (raise worker_memory)",
			SIZE_TEXT(memory_limit(crew)));
	crew_for_each(other)
		promised += memory_promised(other, now);
	/* A vGPU's first worker is not kept out by what the others might do. */
	if (room < (list_empty(&crew->wards) ? MEMORY_NEED_BYTES : promised))
		return error_set(why, -ENOMEM,
				 "the host has only %s of memory to spare",
				 SIZE_TEXT(room));
	return 0;
}

static struct ward *memory_find_largest(struct crew *crew)
{
	struct ward *ward, *largest = NULL;

	crew_for_each_ward(ward, crew)
		if (!ward->expelled &&
		    (!largest ||
		     ward->census.memory_bytes > largest->census.memory_bytes))
			largest = ward;
	return largest;
}

/* A child that is about to run the linker seems to double its parent. */
static bool memory_is_surely_over(struct crew *crew)
{
	const struct ward *ward;
	uint64_t bytes = 0;

	crew->looks_over += !crew->held;
	crew_for_each_ward(ward, crew)
		bytes += ward->expelled ? 0 : ward->census.surely_bytes;
	return bytes > memory_limit(crew) || crew->looks_over > 1;
}

void memory_review(struct crew *crew)
{
	uint64_t limit = memory_limit(crew), taken = crew->memory_bytes;
	struct ward *ward;

	if (taken <= limit) {
		crew->looks_over = 0;
		return;
	}
	if (!memory_is_surely_over(crew))
		return;
	while (taken > limit && (ward = memory_find_largest(crew))) {
		warden_expel(
			ward, VGPU_CHANNEL_NO_HOST_MEMORY,
			"the vGPU's workers hold %s of host memory, and may have %s (raise worker_memory)",
			SIZE_TEXT(taken), SIZE_TEXT(limit));
		taken -= ward->census.memory_bytes;
	}
}
