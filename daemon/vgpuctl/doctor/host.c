// SPDX-License-Identifier: MIT
/* The checks on a host. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/shared/pass.h"
#include "daemon/vgpuctl/doctor/doctor.h"
#include "libvgpu/base/paths.h"
#include "libvgpu/base/size.h"

#define HOST_READING_TRIES 30
#define HOST_READING_PAUSE_US 100000

/* Returns its status, or -1. The caller frees @said, its standard error. */
static int host_run(char *const argv[], char **said)
{
	posix_spawn_file_actions_t actions;
	int output[2], status = -1, failed;
	size_t length;
	pid_t pid;

	*said = NULL;
	if (pipe2(output, O_CLOEXEC))
		return -1;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output[1], STDERR_FILENO);
	failed = posix_spawn(&pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(output[1]);
	file_read_fd(output[0], 64 * KIB, said, &length);
	close(output[0]);
	if (!failed)
		waitpid(pid, &status, 0);
	return status;
}

static void host_check_configuration(struct json_object *findings,
				     const char *path)
{
	char program[PATH_MAX], *said;
	char *const argv[] = { program, "--check", path ? "--config" : NULL,
			       (char *)path, NULL };

	if (paths_sibling(program, "vgpud")) {
		finding_add(
			findings, "installation", VERDICT_FAULT,
			"install vgpu-host; or if this is a VM, give it a vGPU",
			"there is no %s", program);
		return;
	}
	if (!host_run(argv, &said))
		finding_add(findings, "configuration", VERDICT_OK, NULL,
			    "it has no fault");
	else
		finding_add(findings, "configuration", VERDICT_FAULT,
			    "edit the file, then run 'vgpuctl reload'", "%.*s",
			    said ? (int)strcspn(said, "\n") : 0, said ?: "");
	free(said);
}

static void host_check_vms(struct json_object *findings,
			   const struct vgpu_record *daemon)
{
	const char *mediator = vgpu_record_string(daemon, "mediator") ?:
									"kernel";

	if (access("/sys/module/vgpu", F_OK)) {
		finding_add(
			findings, "module", VERDICT_WARNING,
			finding_module_remedy(false),
			"vgpu.ko is not loaded, so VMs need vfio-user (QEMU 10.1 or later)");
		return;
	}
	if (strcmp(mediator, "kernel") != 0)
		finding_add(
			findings, "module", VERDICT_WARNING,
			"restart vgpud as root, without 'mediator = userspace'",
			"vgpu.ko is loaded and vgpud does not use it, so VMs need vfio-user (QEMU 10.1 or later)");
	else
		finding_add(findings, "module", VERDICT_OK, NULL,
			    "vgpu.ko is loaded");
	if (access("/dev/kvm", F_OK))
		finding_add(
			findings, "kvm", VERDICT_WARNING,
			"turn on virtualisation in the firmware, and load kvm_intel or kvm_amd",
			"there is no /dev/kvm, so VMs are emulated and slow");
	else
		finding_add(findings, "kvm", VERDICT_OK, NULL,
			    "/dev/kvm is there");
}

static void host_check_scheduler(struct json_object *findings,
				 const struct vgpu_record *device)
{
	const char *scheduler = vgpu_record_string(device, "scheduler") ?: "";
	const char *why = vgpu_record_string(device, "steering_error");
	const char *name = vgpu_record_string(device, "name");

	if (!strcmp(scheduler, "steered"))
		finding_add(findings, "scheduler", VERDICT_OK, NULL,
			    "vgpu steers the card's own scheduler on %s", name);
	else if (why)
		finding_add(
			findings, "scheduler", VERDICT_WARNING,
			"tenants that do not fill the card run slower so; remove that cause, then restart vgpud",
			"the gate shares %s, one vGPU at a time: %s", name,
			why);
	else
		finding_add(findings, "scheduler", VERDICT_OK, NULL,
			    "the gate shares %s, one vGPU at a time", name);
}

static void host_check_interface(struct json_object *findings,
				 const struct vgpu_record *device)
{
	const char *why = vgpu_record_string(device, "interface_error");

	if (why)
		finding_add(
			findings, "limits", VERDICT_WARNING,
			"install a driver of a branch that vgpu knows, or upgrade vgpu; then restart vgpud",
			"quotas on %s miss loaded code, stacks and exported memory, and Vulkan, EGL, video and other copies of libcuda have no limits: %s",
			vgpu_record_string(device, "name"), why);
}

/* A card that can be steered is without isolation only by its operator's choice. */
static void host_check_isolation(struct json_object *findings,
				 const struct vgpu_record *device)
{
	const char *container = vgpu_record_string(device, "container") ?: "";

	if (!strcmp(container, "direct") &&
	    vgpu_record_string(device, "steering_error"))
		finding_add(
			findings, "isolation", VERDICT_WARNING,
			"remove what keeps the card from being steered, or set 'isolated = yes' to refuse containers that are not trusted",
			"containers on %s get the card's nodes, so a hostile one can pass its limits",
			vgpu_record_string(device, "name"));
}

static void host_check_paging(struct json_object *findings,
			      const struct vgpu_record *device)
{
	static const char mend[] =
		"use driver 580 or later and leave checkpoint_cuda on, or set page_cuda";
	const char *name = vgpu_record_string(device, "name");

	if (!vgpu_record_number(device, "cuda") ||
	    vgpu_record_number(device, "pages_cuda"))
		return;
	if (vgpu_record_number(device, "idle_timeout_ms"))
		finding_add(findings, "paging", VERDICT_WARNING, mend,
			    "idle_timeout has no effect on CUDA on %s", name);
	if (vgpu_record_number(device, "memory_overcommit_bytes"))
		finding_add(
			findings, "paging", VERDICT_WARNING, mend,
			"%s is overcommitted and does not page CUDA, so a program can be refused memory within its quota",
			name);
}

static void host_check_outside(struct json_object *findings,
			       const struct vgpu_record *device)
{
	const struct vgpu_record *list = vgpu_record_list(device, "outside");
	const struct vgpu_record *process;

	for (size_t i = 0; (process = vgpu_record_at(list, i)); i++)
		finding_add(
			findings, "outside", VERDICT_WARNING,
			"no limit holds it, and vGPUs may not find their memory; have it started through 'vgpuctl run', which 'vgpus_only = yes' makes ordinary users do",
			"%s (process %u) of %s holds %s of %s outside any vGPU",
			vgpu_record_string(process, "command"),
			(unsigned int)vgpu_record_number(process, "pid"),
			vgpu_record_string(process, "owner"),
			SIZE_TEXT(vgpu_record_number(process,
						     "memory_used_bytes")),
			vgpu_record_string(device, "name"));
}

static void host_check_device(struct json_object *findings,
			      const struct vgpu_record *device)
{
	const char *name = vgpu_record_string(device, "name");
	const char *why = vgpu_record_string(device, "sandbox_error");
	bool is_cpu = !strcmp(vgpu_record_string(device, "kind") ?: "", "cpu");

	finding_add(
		findings, "device", is_cpu ? VERDICT_WARNING : VERDICT_OK,
		is_cpu ?
			"install the GPU's OpenCL driver until 'clinfo' lists it, then run 'vgpuctl rescan'" :
			NULL,
		"%s is %s%s, with %s of %s free", name,
		is_cpu ? "no GPU but the CPU " : "",
		vgpu_record_string(device, "model"),
		SIZE_TEXT(vgpu_record_number(device, "memory_free_bytes")),
		SIZE_TEXT(vgpu_record_number(device, "memory_bytes")));
	host_check_scheduler(findings, device);
	host_check_interface(findings, device);
	host_check_isolation(findings, device);
	host_check_paging(findings, device);
	host_check_outside(findings, device);
	if (why)
		finding_add(findings, "sandbox", VERDICT_WARNING, NULL,
			    "the workers of %s are not sandboxed: %s", name,
			    why);
	else if (!vgpu_record_number(device, "mig"))
		finding_add(findings, "sandbox", VERDICT_OK, NULL,
			    "the workers of %s are sandboxed", name);
	if (vgpu_record_number(device, "cuda") &&
	    !vgpu_record_number(device, "slices") &&
	    !vgpu_record_number(device, "mig"))
		finding_add(
			findings, "space", VERDICT_WARNING,
			"install nvidia-cuda-mps-control and a driver for CUDA 12.4 or later, then restart vgpud",
			"%s has no space profiles", name);
}

static bool host_lacks_reading(const struct vgpu_record *devices)
{
	const struct vgpu_record *device;

	for (size_t i = 0; (device = vgpu_record_at(devices, i)); i++)
		if (vgpu_record_number(device, "cuda") &&
		    !vgpu_record_number(device, "mig") &&
		    !vgpu_record_list(device, "outside"))
			return true;
	return false;
}

/* The first request after a pause only makes vgpud ask the driver. */
static int host_list_devices(struct vgpu_manager *manager,
			     struct vgpu_record **devices)
{
	int err = vgpu_manager_devices(manager, devices);

	for (int i = 0;
	     !err && i < HOST_READING_TRIES && host_lacks_reading(*devices);
	     i++) {
		vgpu_record_free(*devices);
		usleep(HOST_READING_PAUSE_US);
		err = vgpu_manager_devices(manager, devices);
	}
	return err;
}

static void host_check_devices(struct json_object *findings,
			       struct vgpu_manager *manager)
{
	struct vgpu_record *devices;

	if (host_list_devices(manager, &devices)) {
		finding_add(findings, "device", VERDICT_FAULT, NULL, "%s",
			    vgpu_manager_error(manager));
		return;
	}
	if (!vgpu_record_count(devices))
		finding_add(findings, "device", VERDICT_FAULT,
			    "see 'vgpuctl inventory', and run 'vgpuctl rescan'",
			    "vgpud has no device");
	for (size_t i = 0; i < vgpu_record_count(devices); i++)
		host_check_device(findings, vgpu_record_at(devices, i));
	vgpu_record_free(devices);
}

static void host_check_problems(struct json_object *findings,
				struct vgpu_manager *manager)
{
	struct vgpu_record *problems;

	if (vgpu_manager_problems(manager, &problems)) {
		finding_add(findings, "state", VERDICT_WARNING, NULL, "%s",
			    vgpu_manager_error(manager));
		return;
	}
	if (!vgpu_record_count(problems))
		finding_add(findings, "state", VERDICT_OK, NULL,
			    "every vGPU and setting is in effect");
	for (size_t i = 0; i < vgpu_record_count(problems); i++) {
		const struct vgpu_record *problem = vgpu_record_at(problems, i);

		finding_add(findings, vgpu_record_string(problem, "topic"),
			    VERDICT_FAULT, NULL, "%s",
			    vgpu_record_string(problem, "message"));
	}
	vgpu_record_free(problems);
}

static void host_check_daemon(struct json_object *findings,
			      struct vgpu_manager *manager)
{
	int err = vgpu_manager_connect(manager, NULL);
	const struct vgpu_record *daemon = vgpu_manager_daemon(manager);
	const char *version = vgpu_record_string(daemon, "version") ?: "";
	const char *metrics = vgpu_record_string(daemon, "metrics");

	if (err == -ECONNREFUSED)
		finding_add(
			findings, "daemon", VERDICT_FAULT,
			"run 'systemctl start vgpud', and see 'journalctl -u vgpud'; or start 'vgpud' yourself",
			"vgpud is not running");
	else if (err)
		finding_add(findings, "daemon", VERDICT_FAULT, NULL, "%s",
			    vgpu_manager_error(manager));
	else if (strcmp(version, VGPU_VERSION) != 0)
		finding_add(findings, "daemon", VERDICT_WARNING,
			    "run 'systemctl restart vgpud'",
			    "vgpud %s is running, and vgpuctl is " VGPU_VERSION,
			    version);
	else
		finding_add(findings, "daemon", VERDICT_OK, NULL,
			    "vgpud %s is running, with the %s mediator",
			    version, vgpu_record_string(daemon, "mediator"));
	if (err)
		return;
	if (metrics)
		finding_add(findings, "metrics", VERDICT_OK, NULL,
			    "they are at http://%s/metrics", metrics);
	host_check_devices(findings, manager);
	host_check_problems(findings, manager);
}

/* It outlasts vgpud, and then only root can see it. */
static void host_check_lockout(struct json_object *findings,
			       const struct vgpu_record *daemon)
{
	if (vgpu_record_number(daemon, "vgpus_only") ||
	    !access(PASS_LINK, F_OK))
		finding_add(
			findings, "vgpus_only", VERDICT_OK, NULL,
			"it is in force: ordinary users reach the cards only through vGPUs");
	else if (vgpu_record_string(daemon, "version") &&
		 !vgpu_record_number(daemon, "private"))
		finding_add(
			findings, "vgpus_only", VERDICT_OK, NULL,
			"it is not in force: any user may open the cards without a vGPU");
}

void doctor_host(struct json_object *findings, const struct invocation *call)
{
	host_check_configuration(findings, call->config);
	host_check_daemon(findings, call->manager);
	host_check_lockout(findings, vgpu_manager_daemon(call->manager));
	host_check_vms(findings, vgpu_manager_daemon(call->manager));
}
