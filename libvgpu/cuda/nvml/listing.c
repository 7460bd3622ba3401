// SPDX-License-Identifier: MIT
/*
 * The driver lists only the processes in its caller's PID namespace, and an
 * isolated tenant's caller is a worker that is alone in its own.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libvgpu/base/file.h"
#include "libvgpu/cuda/nvml/listing.h"
#include "libvgpu/nvidia/abi.h"

#define LISTING_NAME_MAX 256

/* libc's open() would give the stand-in for the node. */
bool listing_is_needed(const struct card *card)
{
	long fd;

	if (!strcmp(card->path, CARDS_MONITOR))
		return true;
	fd = syscall(SYS_openat, AT_FDCWD, RM_NODE, O_RDWR | O_CLOEXEC);
	return fd < 0 || close((int)fd);
}

/* One that holds no memory only watches, as nvidia-smi itself does. */
static void listing_read(struct card *card, struct vgpu_activity *activity)
{
	unsigned int kept = 0;

	if (vgpu_endpoint_call(&card->end, VGPU_IOC_GET_ACTIVITY, activity))
		activity->process_count = 0;
	for (size_t i = 0;
	     i < MIN(activity->process_count, VGPU_ACTIVITY_PROCESSES); i++)
		if (activity->processes[i].memory_bytes)
			activity->processes[kept++] = activity->processes[i];
	activity->process_count = kept;
}

static const char *listing_name(uint32_t pid)
{
	static char name[LISTING_NAME_MAX];
	char path[PATH_MAX];

	file_path(path, "/proc/%u/cmdline", pid);
	file_read_line(path, name, sizeof(name));
	return name;
}

bool listing_print_table(struct card *card, int width)
{
	struct vgpu_activity activity;

	listing_read(card, &activity);
	for (size_t i = 0; i < activity.process_count; i++) {
		uint32_t pid = activity.processes[i].pid;
		const char *name = listing_name(pid);
		int room =
			width - printf("|    0   N/A  N/A %15u      C   ", pid);

		room = MAX(room - (int)strlen(" 1234567MiB |"), 0);
		printf("%-*s %7lluMiB |\n", room,
		       name + MAX((int)strlen(name) - room, 0),
		       activity.processes[i].memory_bytes / MIB);
	}
	return activity.process_count;
}

static void listing_print_field(const struct card *card, const char *field,
				uint32_t pid, uint64_t bytes, bool has_units)
{
	if (!strcmp(field, "pid"))
		printf("%u", pid);
	else if (!strcmp(field, "name") || !strcmp(field, "process_name"))
		fputs(listing_name(pid), stdout);
	else if (!strcmp(field, "used_memory") ||
		 !strcmp(field, "used_gpu_memory"))
		printf("%llu%s", bytes / MIB, has_units ? " MiB" : "");
	else
		fputs(strcmp(field, "gpu_uuid") ? "[N/A]" : card->uuid, stdout);
}

void listing_print_fields(struct card *card, const char *fields, bool has_units)
{
	struct vgpu_activity activity;
	char copy[LISTING_NAME_MAX];

	listing_read(card, &activity);
	for (size_t i = 0; i < activity.process_count; i++) {
		snprintf(copy, sizeof(copy), "%s", fields);
		for (char *rest = copy; rest;) {
			listing_print_field(card, strsep(&rest, ","),
					    activity.processes[i].pid,
					    activity.processes[i].memory_bytes,
					    has_units);
			fputs(rest ? ", " : "\n", stdout);
		}
	}
}
