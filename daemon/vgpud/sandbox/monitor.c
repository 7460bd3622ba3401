// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "daemon/shared/bounds.h"
#include "daemon/vgpud/mediator/instance.h"
#include "daemon/vgpud/sandbox/audit.h"
#include "daemon/vgpud/sandbox/cgroup.h"
#include "daemon/vgpud/sandbox/memory.h"
#include "daemon/vgpud/sandbox/monitor.h"
#include "daemon/vgpud/sandbox/processors.h"

#define MONITOR_PERIOD_MS 250
#define MONITOR_START_INTERVAL_NS (20 * NSEC_PER_MSEC)
/* What a group owes outlasts its workers, or leaving would pay it. */
#define MONITOR_MEMORY_NS (60 * NSEC_PER_SEC)
/* A process that is on its way out looks like that too, but not for long. */
#define MONITOR_HIDING_LOOKS 8
/* A cgroup's limit is for what grows between two looks. */
#define MONITOR_CGROUP_SLACK_BYTES (512 * MIB)
/* Beside a worker's own: its launcher, bwrap and its init. */
#define MONITOR_OTHER_TASKS 3

static struct event *monitor_timer;
static uint64_t monitor_looked_at;

const struct vgpu *monitor_vgpu(const struct member *member)
{
	return &member->group->vgpu;
}

static void monitor_limit_cgroup(struct worker_group *group)
{
	uint64_t bytes = memory_limit(group) + MONITOR_CGROUP_SLACK_BYTES;

	if (bytes != group->cgroup_bytes)
		cgroup_limit(UUID_TEXT(group->vgpu.uuid), bytes,
			     VGPU_CHANNELS_MAX * bounds_tasks());
	group->cgroup_bytes = bytes;
}

bool monitor_cgroup(const struct member *member, char procs[PATH_MAX])
{
	if (!cgroup_make(member->group->vgpud,
			 UUID_TEXT(member->group->vgpu.uuid), procs))
		return false;
	monitor_limit_cgroup(member->group);
	return true;
}

void monitor_allow_paging(struct vgpud *vgpud, const uuid_t uuid)
{
	struct worker_group *group;

	group_for_each(group, vgpud) {
		if (uuid_compare(group->vgpu.uuid, uuid))
			continue;
		group->may_page = true;
		if (group->cgroup_bytes)
			monitor_limit_cgroup(group);
	}
}

static void monitor_free_group(struct worker_group *group)
{
	audit_forget(group);
	cgroup_remove(group->vgpud, UUID_TEXT(group->vgpu.uuid));
	list_del(&group->node);
	free(group);
}

void monitor_count(struct member *member)
{
	uint64_t before = member->usage.cpu_ns, used;

	if (member->usage.launcher)
		usage_take(&member->usage);
	used = member->usage.cpu_ns - before;
	if (used)
		member->looks_idle = 0;
	member->group->cpu_ns += used;
	member->held_cpu_ns += used;
}

void monitor_count_last(struct member *member, uint64_t cpu_ns)
{
	member->group->cpu_ns += cpu_ns - MIN(cpu_ns, member->usage.cpu_ns);
}

static void monitor_check_tasks(struct member *member)
{
	const struct usage *usage = &member->usage;

	member->looks_hiding = usage->is_hiding ? member->looks_hiding + 1 : 0;
	if (member->looks_hiding > MONITOR_HIDING_LOOKS)
		group_expel(member, VGPU_CHANNEL_EXPELLED,
			    "it hides its memory from /proc");
	else if (usage->processes > BOUNDS_PROCESSES ||
		 usage->tasks > bounds_tasks() + MONITOR_OTHER_TASKS)
		group_expel(member, VGPU_CHANNEL_EXPELLED,
			    "it has over %d processes or %u threads",
			    BOUNDS_PROCESSES, bounds_tasks());
}

static void monitor_count_group(struct worker_group *group)
{
	struct member *member, *writer = NULL;
	uint64_t written = 0;

	group->memory_bytes = 0;
	group_for_each_member(member, group) {
		member->looks_idle += member->usage.launcher && !member->held;
		monitor_count(member);
		monitor_check_tasks(member);
		if (member->expelled)
			continue;
		group->memory_bytes += member->usage.memory_bytes;
		written += member->usage.written_bytes;
		if (!writer ||
		    member->usage.written_bytes > writer->usage.written_bytes)
			writer = member;
	}
	if (writer && written > BOUNDS_WRITTEN_BYTES)
		group_expel(writer, VGPU_CHANNEL_EXPELLED,
			    "the vGPU's workers have written over %s to disk",
			    SIZE_TEXT(BOUNDS_WRITTEN_BYTES));
}

/* A vGPU that has taken the UUID of another counts from zero. */
static uint64_t monitor_growth(uint64_t now, uint64_t before)
{
	return now - MIN(now, before);
}

static void monitor_follow(struct worker_group *group, const struct vgpu *vgpu)
{
	const struct vgpu_usage *old = &group->vgpu.usage;

	group->leased_ns =
		monitor_growth(vgpu->usage.leased_ns, old->leased_ns);
	group->wanted_device = group->leased_ns ||
			       vgpu->usage.wait_ns != old->wait_ns;
	group->vgpu = *vgpu;
	group->audit.charged_bytes =
		MAX(group->audit.charged_bytes, vgpu->usage.memory_bytes);
	if (group->cgroup_bytes)
		monitor_limit_cgroup(group);
}

/* Asking the mediator costs more than all the rest, so idle groups are spared. */
static void monitor_follow_all(struct vgpud *vgpud, bool is_active)
{
	struct snapshot snapshot = {};
	const struct vgpu *vgpu;
	struct worker_group *group;

	if (is_active)
		instance_list(vgpud, &snapshot);
	group_for_each(group, vgpud) {
		group->leased_ns = 0;
		group->wanted_device = false;
		vgpu = snapshot_find_uuid(&snapshot, group->vgpu.uuid);
		if (vgpu)
			monitor_follow(group, vgpu);
	}
	snapshot_free(&snapshot);
}

static void monitor_launch_waiting(struct worker_group *group)
{
	struct member *member, *ahead;

	list_for_each_safe(member, ahead, &group->members, link) {
		if (member->usage.launcher || !processors_allow_start(group) ||
		    !bucket_take(&group->starts, vgpu_now_ns(),
				 VGPU_CHANNELS_MAX, MONITOR_START_INTERVAL_NS))
			continue;
		processors_charge_start(group);
		member->launch(member);
	}
}

static void monitor_look(int fd, short what, void *data)
{
	struct vgpud *vgpud = data;
	uint64_t now = vgpu_now_ns();
	struct worker_group *group, *ahead;
	bool is_active = audit_wants_counts(vgpud, now);

	group_for_each(group, vgpud) {
		monitor_count_group(group);
		is_active |= group->cpu_ns || group->held ||
			     group->memory_bytes > memory_limit(group);
	}
	monitor_follow_all(vgpud, is_active);
	group_for_each(group, vgpud)
		memory_review(group);
	processors_review(vgpud, now - monitor_looked_at);
	group_for_each(group, vgpud)
		group->cpu_ns = 0;
	monitor_looked_at = now;
	audit_tick(vgpud, now);
	list_for_each_safe(group, ahead, &vgpud->worker_groups, node) {
		monitor_launch_waiting(group);
		if (list_empty(&group->members) &&
		    now > group->empty_since + MONITOR_MEMORY_NS)
			monitor_free_group(group);
	}
	if (list_empty(&vgpud->worker_groups))
		event_del(monitor_timer);
}

static struct worker_group *monitor_new_group(struct vgpud *vgpud,
					      const struct vgpu *vgpu)
{
	const struct timeval period = timeval_ms(MONITOR_PERIOD_MS);
	struct worker_group *group;

	monitor_timer = monitor_timer ?:
					event_new(vgpud->base, -1, EV_PERSIST,
						  monitor_look, vgpud);
	group = monitor_timer ? calloc(1, sizeof(*group)) : NULL;
	if (!group)
		return NULL;
	if (list_empty(&vgpud->worker_groups)) {
		monitor_looked_at = vgpu_now_ns();
		event_add(monitor_timer, &period);
	}
	group->vgpud = vgpud;
	group->vgpu = *vgpu;
	group->empty_since = vgpu_now_ns();
	list_init(&group->members);
	list_add_tail(&group->node, &vgpud->worker_groups);
	return group;
}

static struct worker_group *monitor_group_of(struct vgpud *vgpud,
					     const struct vgpu *vgpu)
{
	struct worker_group *group;

	group_for_each(group, vgpud) {
		if (!uuid_compare(group->vgpu.uuid, vgpu->uuid)) {
			struct vgpu_usage seen = group->vgpu.usage;

			group->vgpu = *vgpu;
			group->vgpu.usage = seen;
			return group;
		}
	}
	return monitor_new_group(vgpud, vgpu);
}

static int monitor_join(struct vgpud *vgpud, struct member *member,
			const struct vgpu *vgpu)
{
	usage_init(&member->usage, 0);
	list_init(&member->link);
	member->group = monitor_group_of(vgpud, vgpu);
	return member->group ? 0 : -ENOMEM;
}

int monitor_admit(struct vgpud *vgpud, struct member *member,
		  const struct vgpu *vgpu)
{
	int err = monitor_join(vgpud, member, vgpu);
	struct error why;

	if (err)
		return err;
	err = memory_admit(member->group, &why);
	if (err) {
		group_log(member, "refusing a worker for %s: %s", vgpu->name,
			  why.text);
		return err;
	}
	list_add_tail(&member->link, &member->group->members);
	monitor_launch_waiting(member->group);
	return 0;
}

int monitor_adopt(struct vgpud *vgpud, struct member *member,
		  const struct vgpu *vgpu, pid_t launcher)
{
	char procs[PATH_MAX];
	int err = launcher ? monitor_join(vgpud, member, vgpu) : -ESRCH;

	if (err)
		return err;
	list_add_tail(&member->link, &member->group->members);
	monitor_cgroup(member, procs);
	monitor_watch(member, launcher);
	/* What it used before is not news. */
	usage_take(&member->usage);
	return 0;
}

void monitor_watch(struct member *member, pid_t launcher)
{
	usage_init(&member->usage, launcher);
}

void monitor_leave(struct member *member)
{
	if (!member->group)
		return;
	if (member->held)
		usage_signal(&member->usage, BOUNDS_RELEASE_SIGNAL);
	usage_fini(&member->usage);
	list_del(&member->link);
	member->group->empty_since = vgpu_now_ns();
}

void monitor_stop(struct vgpud *vgpud)
{
	struct worker_group *group, *ahead;

	audit_stop();
	list_for_each_safe(group, ahead, &vgpud->worker_groups, node)
		monitor_free_group(group);
	if (monitor_timer)
		event_free(monitor_timer);
	monitor_timer = NULL;
}
