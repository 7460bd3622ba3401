/* SPDX-License-Identifier: MIT */
/* All the workers of one vGPU, which answer together for what they take. */
#ifndef VGPUD_GROUP_H
#define VGPUD_GROUP_H

#include "daemon/vgpud/model/mediator.h"
#include "daemon/vgpud/sandbox/usage.h"
#include "libvgpu/base/bucket.h"

/* A worker, as the monitor knows it. */
struct member {
	struct list link;
	struct worker_group *group;
	uint64_t channel;
	/* It calls monitor_watch(), or leaves. */
	void (*launch)(struct member *member);

	struct usage usage; /* its launcher is 0 until it has started */
	uint64_t looks_idle; /* since it last ran, but for those while held */
	bool held, expelled;
	uint64_t held_cpu_ns; /* used since its hold took effect */
	unsigned int looks_hiding;
};

/* What the driver and the mediator said of a group at the last audit. */
struct audit_mark {
	uint64_t at;
	uint64_t charged_ns, driver_ns;
	uint64_t charged_bytes; /* the most since then */
	unsigned int differences; /* in a row */
};

struct worker_group {
	struct list node;
	struct vgpud *vgpud;
	struct list members;
	struct vgpu vgpu; /* as it was last seen */
	uint64_t empty_since;
	struct bucket starts, log_lines;

	uint64_t memory_bytes;
	uint64_t cgroup_bytes; /* the limit that its cgroup has, or 0 */
	bool may_page; /* its vGPU has been suspended in its time */
	unsigned int looks_over; /* in a row, past its memory */

	/* Since the last look */
	uint64_t cpu_ns, leased_ns;
	bool wanted_device;

	uint64_t overdraft_ns; /* processor time past its share */
	bool held;
	unsigned int fresh_starts; /* since the last look */
	uint64_t start_debt_ns; /* of the overdraft, what recent starts have spent */

	struct audit_mark audit;
};

#define group_for_each(group, vgpud) \
	list_for_each(group, &(vgpud)->worker_groups, node)
#define group_for_each_member(member, group) \
	list_for_each(member, &(group)->members, link)

/* A line in the log, unless that vGPU has caused too many. */
void group_log(const struct member *member, const char *format, ...)
	VGPU_PRINTF(2, 3);
/* Ends the channel of @member, and logs why. */
void group_expel(struct member *member, enum vgpu_channel_state state,
		 const char *format, ...) VGPU_PRINTF(3, 4);

#endif
