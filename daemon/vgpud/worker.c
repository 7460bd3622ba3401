// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/vgpud/cache.h"
#include "daemon/vgpud/mps.h"
#include "daemon/vgpud/process.h"
#include "daemon/vgpud/worker.h"
#include "libvgpu/control/paths.h"

#define WORKER_MARKS "workers"
#define WORKER_CHANNEL_FD 3
#define WORKER_CHANNEL_FD_TEXT "3"
#define WORKER_GRACE_MS 2000

struct worker {
	struct list node;
	uint64_t channel;
	char mark[24];
	char vgpu[VGPU_NAME_SIZE];
	pid_t pid; /* 0 for one that an earlier daemon started */
	int pidfd; /* only for such a one */
	struct event *event; /* the end of its grace, or of the pidfd's process */
	bool retired, killed;
};

static struct list workers = { &workers, &workers };
static char worker_path[PATH_MAX];

int worker_locate(struct error *error)
{
	int err = paths_sibling(worker_path, "vgpu-worker");

	if (!err && access(worker_path, X_OK))
		err = -errno;
	if (err)
		error_format(error, "cannot run %s: %s (install vgpu again)",
			     worker_path, strerror(-err));
	return err;
}

char *worker_program(void)
{
	return worker_path;
}

static void worker_free(struct worker *worker)
{
	list_del(&worker->node);
	event_free(worker->event);
	if (worker->pidfd >= 0)
		close(worker->pidfd);
	free(worker);
}

static void worker_forget(struct worker *worker)
{
	if (vgpud.mediator->outlives_daemon)
		process_unmark(WORKER_MARKS, worker->mark);
	worker_free(worker);
}

static void worker_kill(struct worker *worker)
{
	worker->killed = true;
	if (worker->pid)
		kill(worker->pid, SIGKILL);
	else
		process_kill(worker->pidfd);
}

static void worker_on_event(int fd, short what, void *data)
{
	if (what & EV_READ)
		worker_forget(data);
	else
		worker_kill(data);
}

static struct worker *worker_new(uint64_t channel, int pidfd)
{
	struct worker *worker = calloc(1, sizeof(*worker));

	if (!worker)
		return NULL;
	worker->event = event_new(vgpud.base, pidfd,
				  pidfd < 0 ? 0 : EV_READ | EV_PERSIST,
				  worker_on_event, worker);
	if (!worker->event) {
		free(worker);
		return NULL;
	}
	worker->channel = channel;
	worker->pidfd = pidfd;
	snprintf(worker->mark, sizeof(worker->mark), "%" PRIu64, channel);
	list_add_tail(&worker->node, &workers);
	return worker;
}

static void worker_adopt(const char *mark, int pidfd)
{
	struct worker *worker;

	if (pidfd < 0) {
		process_unmark(WORKER_MARKS, mark);
		return;
	}
	worker = worker_new(strtoull(mark, NULL, 10), pidfd);
	if (worker)
		event_add(worker->event, NULL);
	else
		close(pidfd);
}

void worker_recall(void)
{
	process_recall(WORKER_MARKS, worker_adopt);
}

bool worker_has_cgroup(void)
{
	struct statfs mounted;

	return vgpud.mediator->outlives_daemon &&
	       !statfs(WORKER_CGROUP_ROOT, &mounted) &&
	       mounted.f_type == CGROUP2_SUPER_MAGIC &&
	       !file_make_dir(WORKER_CGROUP, 0755);
}

static pid_t worker_spawn(const struct vgpu *vgpu, int fd)
{
	char cache[PATH_MAX];
	char *const argv[] = {
		worker_path,
		"--device",
		(char *)field_string(vgpu->device->probed, "id"),
		"--channel",
		WORKER_CHANNEL_FD_TEXT,
		"--cache-dir",
		cache,
		vgpu->device->sandboxed ? NULL : "--no-sandbox",
		NULL,
	};
	bool has_cgroup = worker_has_cgroup();
	pid_t pid = cache_make(vgpu->uuid, cache);

	pid = pid ?: process_fork(fd, WORKER_CHANNEL_FD);
	if (pid)
		return pid;
	if (has_cgroup)
		file_poke(WORKER_CGROUP "/cgroup.procs", "0");
	process_exec(argv);
}

int worker_start(const struct vgpu *vgpu, uint64_t channel, int fd)
{
	struct worker *worker;
	pid_t pid;

	if (mps_serves(vgpu)) {
		log_line(
			"refusing OpenCL on %s: a space profile on an NVIDIA card runs under MPS, which only CUDA can join (use a time profile)",
			vgpu->name);
		return -EOPNOTSUPP;
	}
	if (device_is_mig(vgpu->device)) {
		log_line(
			"refusing OpenCL on %s: a MIG instance serves CUDA alone",
			vgpu->name);
		return -EOPNOTSUPP;
	}
	worker = worker_new(channel, -1);
	pid = worker ? worker_spawn(vgpu, fd) : -ENOMEM;
	if (pid < 0) {
		log_line(
			"cannot start a worker for %s, with its cache in %s: %s",
			vgpu->name, vgpud.state_dir, strerror(-pid));
		if (worker)
			worker_free(worker);
		return pid;
	}
	worker->pid = pid;
	memcpy(worker->vgpu, vgpu->name, sizeof(worker->vgpu));
	if (vgpud.mediator->outlives_daemon)
		process_mark(WORKER_MARKS, worker->mark, pid);
	return 0;
}

static void worker_dismiss(struct worker *worker, enum vgpu_channel_state state)
{
	const struct timeval grace = timeval_ms(WORKER_GRACE_MS);

	if (worker->retired && state != VGPU_CHANNEL_DESTROYED)
		return;
	worker->retired = true;
	if (state == VGPU_CHANNEL_HUNG)
		log_line(
			"killing a worker of %s: its work passed the hang timeout while others waited",
			worker->pid ? worker->vgpu : "an earlier vgpud");
	if (state == VGPU_CHANNEL_HUNG || state == VGPU_CHANNEL_DESTROYED ||
	    state == VGPU_CHANNEL_RESET)
		worker_kill(worker);
	else
		event_add(worker->event, &grace);
}

void worker_retire(uint64_t channel, enum vgpu_channel_state state)
{
	struct worker *worker;

	list_for_each(worker, &workers, node)
		if (worker->channel == channel)
			worker_dismiss(worker, state);
}

void worker_retire_others(bool (*is_open)(uint64_t channel, void *data),
			  void *data)
{
	struct worker *worker;

	list_for_each(worker, &workers, node)
		if (!is_open(worker->channel, data))
			worker_dismiss(worker, VGPU_CHANNEL_CLIENT_GONE);
}

static void worker_ended(struct worker *worker, int status)
{
	if (WIFSIGNALED(status) && !worker->killed)
		log_line("worker %d of %s died: %s", worker->pid, worker->vgpu,
			 strsignal(WTERMSIG(status)));
	else if (WIFEXITED(status) && WEXITSTATUS(status))
		log_line("worker %d of %s failed with status %d", worker->pid,
			 worker->vgpu, WEXITSTATUS(status));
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

bool worker_reap(void)
{
	int status;
	pid_t pid = waitpid(-1, &status, WNOHANG);
	struct worker *worker = pid > 0 ? worker_find(pid) : NULL;

	if (worker)
		worker_ended(worker, status);
	else if (pid > 0)
		mps_reaped(pid, status);
	return pid > 0;
}

void worker_stop(void)
{
	struct worker *worker, *ahead;

	list_for_each_safe(worker, ahead, &workers, node) {
		if (worker->retired || !vgpud.mediator->outlives_daemon)
			worker_kill(worker);
		worker_free(worker);
	}
}
