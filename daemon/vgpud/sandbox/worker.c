// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/shared/bounds.h"
#include "daemon/shared/process.h"
#include "daemon/vgpud/base/mark.h"
#include "daemon/vgpud/mediator/channel.h"
#include "daemon/vgpud/mediator/instance.h"
#include "daemon/vgpud/model/trust.h"
#include "daemon/vgpud/sandbox/cache.h"
#include "daemon/vgpud/sandbox/monitor.h"
#include "daemon/vgpud/sandbox/sandbox.h"
#include "daemon/vgpud/sandbox/worker.h"
#include "daemon/vgpud/store/rewrites.h"
#include "libvgpu/base/bucket.h"

#define WORKER_MARKS "workers"
#define WORKER_CHANNEL_FD 3
#define WORKER_CHANNEL_FD_TEXT "3"
#define WORKER_WORDS_MAX 24
#define WORKER_GRACE_MS 2000

struct worker {
	struct list node;
	struct vgpud *vgpud;
	struct member member;
	char mark[24 + UUID_STR_LEN]; /* CHANNEL.UUID */
	bool is_waiting; /* to be started */
	pid_t pid; /* 0 until then, and for one that an earlier daemon started */
	int pidfd; /* only for such a one */
	struct event *event; /* the end of its grace, or of the pidfd's process */
	bool retired, killed;
};

static struct list workers = { &workers, &workers };

static void worker_free(struct worker *worker)
{
	list_del(&worker->node);
	monitor_leave(&worker->member);
	event_free(worker->event);
	if (worker->pidfd >= 0)
		close(worker->pidfd);
	free(worker);
}

static void worker_forget(struct worker *worker)
{
	mark_clear(worker->vgpud->runtime_dir, WORKER_MARKS, worker->mark);
	worker_free(worker);
}

/*
 * A sandbox that is still being made does not end with its launcher, and would
 * hold the channel for good. Until then it is in the launcher's process group.
 */
static void worker_kill_starters(pid_t launcher)
{
	if (launcher > 1)
		kill(-launcher, SIGKILL);
}

static void worker_kill(struct worker *worker)
{
	pid_t pid = worker->pid;

	worker->killed = true;
	/* A launcher that is killed tells nothing of its sandbox's time. */
	if (worker->member.group)
		monitor_count(&worker->member);
	if (pid) {
		kill(pid, SIGKILL);
	} else if (worker->pidfd >= 0) {
		pid = process_id(worker->pidfd);
		process_kill(worker->pidfd);
	}
	worker_kill_starters(pid);
}

static void worker_on_event(int fd, short what, void *data)
{
	if (what & EV_READ)
		worker_forget(data);
	else
		worker_kill(data);
}

static struct worker *worker_new(struct vgpud *vgpud, uint64_t channel,
				 int pidfd)
{
	struct worker *worker = calloc(1, sizeof(*worker));

	if (!worker)
		return NULL;
	worker->event = event_new(vgpud->base, pidfd,
				  pidfd < 0 ? 0 : EV_READ | EV_PERSIST,
				  worker_on_event, worker);
	if (!worker->event) {
		free(worker);
		return NULL;
	}
	worker->vgpud = vgpud;
	worker->member.channel = channel;
	worker->pidfd = pidfd;
	list_add_tail(&worker->node, &workers);
	return worker;
}

static void worker_adopt(const char *mark, int pidfd, void *data)
{
	struct vgpud *vgpud = data;
	const struct vgpu *vgpu;
	struct worker *worker;
	struct snapshot snapshot;
	char *rest;

	if (pidfd < 0) {
		mark_clear(vgpud->runtime_dir, WORKER_MARKS, mark);
		return;
	}
	worker = worker_new(vgpud, strtoull(mark, &rest, 10), pidfd);
	if (!worker) {
		close(pidfd);
		return;
	}
	snprintf(worker->mark, sizeof(worker->mark), "%s", mark);
	event_add(worker->event, NULL);
	instance_list(vgpud, &snapshot);
	vgpu = snapshot_find(&snapshot, rest + !!*rest);
	if (vgpu)
		monitor_adopt(vgpud, &worker->member, vgpu, process_id(pidfd));
	snapshot_free(&snapshot);
}

void worker_recall(struct vgpud *vgpud)
{
	mark_recall(vgpud->runtime_dir, WORKER_MARKS, worker_adopt, vgpud);
}

static pid_t worker_spawn(const struct worker *worker, int fd)
{
	struct vgpud *vgpud = worker->vgpud;
	const struct vgpu *vgpu = monitor_vgpu(&worker->member);
	char cache[PATH_MAX], procs[PATH_MAX], build_ms[16];
	const char *cuda = field_string(device_cuda(vgpu->device), "library");
	const char *obstacle = cuda ? trust_obstacle(vgpu) : NULL;
	struct rewrite_text rewrites =
		rewrite_format(rewrites_in_force(vgpud, vgpu));
	char *argv[WORKER_WORDS_MAX] = {
		vgpud->worker_path,
		"--device",
		(char *)field_string(vgpu->device->probed, "id"),
		"--channel",
		WORKER_CHANNEL_FD_TEXT,
		"--cache-dir",
		cache,
		"--name",
		(char *)vgpu->name,
		"--build-ms",
		build_ms,
		"--rewrite",
		rewrites.text,
	};
	char **flag = argv;
	bool has_cgroup = monitor_cgroup(&worker->member, procs);
	pid_t pid = cache_make(vgpud, vgpu->uuid, cache);

	snprintf(build_ms, sizeof(build_ms), "%u", vgpud->config.build_ms);
	while (*flag)
		flag++;
	if (cuda) {
		*flag++ = "--cuda";
		*flag++ = (char *)cuda;
		*flag++ = "--card";
		*flag++ = (char *)field_string(vgpu->device->probed, "uuid");
	}
	if (trust_is_needed(vgpu->device))
		*flag++ = "--isolated";
	if (obstacle) {
		*flag++ = "--obstacle";
		*flag++ = (char *)obstacle;
	}
	if (device_is_cpu(vgpu->device))
		*flag++ = "--cpu";
	if (!sandbox_is_needed(vgpud, vgpu))
		*flag = "--no-sandbox";
	pid = pid ?: process_fork(fd, WORKER_CHANNEL_FD);
	if (pid)
		return pid;
	if (has_cgroup)
		file_poke(procs, "0");
	process_exec(argv);
}

/* The channel is taken only now, so that one which waits outlasts us. */
static void worker_launch(struct member *member)
{
	struct worker *worker = container_of(member, struct worker, member);
	struct vgpud *vgpud = worker->vgpud;
	int fd = vgpud->mediator->attach(vgpud, member->channel);
	pid_t pid = fd < 0 ? fd : worker_spawn(worker, fd);

	if (fd == -ENOENT) {
		worker_free(worker);
		return;
	}
	if (fd >= 0)
		close(fd);
	if (pid < 0) {
		group_log(
			member,
			"cannot start a worker for %s, with its cache in %s: %s",
			monitor_vgpu(member)->name, vgpud->state_dir,
			strerror(-pid));
		channel_abort(member->channel, VGPU_CHANNEL_NO_WORKER);
		worker_free(worker);
		return;
	}
	worker->pid = pid;
	worker->is_waiting = false;
	monitor_watch(member, pid);
	mark_set(vgpud->runtime_dir, WORKER_MARKS, worker->mark, pid);
}

/* Why @vgpu can have no worker at all, or NULL. */
static const char *worker_objection(const struct vgpu *vgpu)
{
	if (vgpu_needs_mps(vgpu))
		return "a space profile on an NVIDIA card runs under MPS, which only CUDA can join (use a time profile)";
	if (device_is_mig(vgpu->device))
		return "a MIG instance serves CUDA alone";
	return NULL;
}

static enum vgpu_channel_state worker_refuse(const struct vgpu *vgpu,
					     const char *why)
{
	static struct bucket lines;

	if (bucket_take(&lines, vgpu_now_ns(), BOUNDS_LOG_LINES,
			BOUNDS_LOG_INTERVAL_NS))
		log_line("refusing OpenCL on %s: %s", vgpu->name, why);
	return VGPU_CHANNEL_NO_WORKER;
}

/* Returns the state that the channel must end in, or VGPU_CHANNEL_WAITING. */
static enum vgpu_channel_state
worker_try(struct vgpud *vgpud, const struct vgpu *vgpu, uint64_t channel)
{
	struct worker *worker;

	if (worker_objection(vgpu))
		return worker_refuse(vgpu, worker_objection(vgpu));
	worker = worker_new(vgpud, channel, -1);
	if (!worker)
		return VGPU_CHANNEL_NO_HOST_MEMORY;
	snprintf(worker->mark, sizeof(worker->mark), "%" PRIu64 ".%s", channel,
		 UUID_TEXT(vgpu->uuid));
	worker->member.launch = worker_launch;
	worker->is_waiting = true;
	if (!monitor_admit(vgpud, &worker->member, vgpu))
		return VGPU_CHANNEL_WAITING;
	worker_free(worker);
	return VGPU_CHANNEL_NO_HOST_MEMORY;
}

void worker_start(struct vgpud *vgpud, const struct vgpu *vgpu,
		  uint64_t channel)
{
	enum vgpu_channel_state state;
	const struct worker *worker;

	/* An event and a dump may both tell of it. */
	list_for_each(worker, &workers, node)
		if (worker->member.channel == channel)
			return;
	state = worker_try(vgpud, vgpu, channel);
	if (state != VGPU_CHANNEL_WAITING)
		channel_abort(channel, state);
}

/* It may free @worker. */
static void worker_dismiss(struct worker *worker, enum vgpu_channel_state state)
{
	const struct timeval grace = timeval_ms(WORKER_GRACE_MS);

	if (worker->is_waiting) {
		worker_free(worker);
		return;
	}
	if (worker->retired && state != VGPU_CHANNEL_DESTROYED)
		return;
	worker->retired = true;
	if (state == VGPU_CHANNEL_HUNG && worker->member.group)
		group_log(
			&worker->member,
			"killing a worker of %s: its work passed the hang timeout while others waited",
			monitor_vgpu(&worker->member)->name);
	/* One that is held could not use its grace, and would keep its memory. */
	if (state >= VGPU_CHANNEL_HUNG || worker->member.held)
		worker_kill(worker);
	else
		event_add(worker->event, &grace);
}

void worker_retire(struct vgpud *vgpud, uint64_t channel,
		   enum vgpu_channel_state state)
{
	struct worker *worker, *ahead;

	if (state == VGPU_CHANNEL_NO_WORKER)
		sandbox_doubt(vgpud);
	list_for_each_safe(worker, ahead, &workers, node)
		if (worker->member.channel == channel)
			worker_dismiss(worker, state);
}

void worker_continue(const uuid_t uuid)
{
	struct worker *worker;

	list_for_each(worker, &workers, node) {
		struct member *member = &worker->member;

		if (!member->group || member->held || worker->is_waiting ||
		    uuid_compare(monitor_vgpu(member)->uuid, uuid))
			continue;
		monitor_count(member);
		usage_signal(&member->usage, BOUNDS_RELEASE_SIGNAL);
		if (member->usage.launcher > 1)
			kill(-member->usage.launcher, SIGCONT);
	}
}

void worker_retire_others(bool (*is_open)(uint64_t channel, void *data),
			  void *data)
{
	struct worker *worker, *ahead;

	list_for_each_safe(worker, ahead, &workers, node)
		if (!is_open(worker->member.channel, data))
			worker_dismiss(worker, VGPU_CHANNEL_CLIENT_GONE);
}

static uint64_t worker_ns(struct timeval time)
{
	return time.tv_sec * NSEC_PER_SEC + time.tv_usec * NSEC_PER_USEC;
}

static void worker_ended(struct worker *worker, int status,
			 const struct rusage *used)
{
	struct member *member = &worker->member;
	const char *name = monitor_vgpu(member)->name;

	monitor_count_last(member, worker_ns(used->ru_utime) +
					   worker_ns(used->ru_stime));
	if (status)
		worker_kill_starters(worker->pid);
	if (WIFSIGNALED(status) && !worker->killed)
		group_log(member, "worker %d of %s died: %s", worker->pid, name,
			  strsignal(WTERMSIG(status)));
	else if (WIFEXITED(status) && WEXITSTATUS(status))
		group_log(member, "worker %d of %s failed with status %d",
			  worker->pid, name, WEXITSTATUS(status));
	worker_forget(worker);
}

static struct worker *worker_find(pid_t pid)
{
	struct worker *worker;

	list_for_each(worker, &workers, node)
		if (worker->pid == pid)
			return worker;
	return NULL;
}

bool worker_reaped(pid_t pid, int status, const struct rusage *used)
{
	struct worker *worker = worker_find(pid);

	if (!worker)
		return false;
	worker_ended(worker, status, used);
	return true;
}

void worker_stop(struct vgpud *vgpud)
{
	struct worker *worker, *ahead;

	list_for_each_safe(worker, ahead, &workers, node) {
		if (worker->retired)
			worker_kill(worker);
		worker_free(worker);
	}
	monitor_stop(vgpud);
}
