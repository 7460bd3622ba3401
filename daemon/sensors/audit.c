// SPDX-License-Identifier: MIT
/* Prints what GPU drivers say of workers' use, for vgpud, as one JSON object. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/sensors/fdinfo.h"
#include "daemon/sensors/sensors.h"
#include "libvgpu/base/field.h"
#include "libvgpu/base/file.h"
#include "libvgpu/base/stamp.h"
#include "libvgpu/nvidia/nvml.h"

#define AUDIT_FILE_MAX (16 * KIB)
#define AUDIT_DEPTH_MAX 1024
#define AUDIT_ENTRIES_MAX 65536

static const char usage[] =
	"usage: vgpu-audit NVML PROC PERIOD_MS PID...\n"
	"NVML is that library's path, or empty, and PROC is /proc. Each PID is\n"
	"counted with its descendants. NVML's samples are of the last PERIOD_MS.\n";

static const char *proc;
static struct json_object *report;

static long audit_parent(long pid)
{
	char path[PATH_MAX], *text, *at;
	long parent = 0;
	size_t length;

	if (file_path(path, "%s/%ld/stat", proc, pid) ||
	    file_read(path, AUDIT_FILE_MAX, &text, &length))
		return 0;
	at = strrchr(text, ')');
	if (at && strlen(at) > strlen(") S "))
		parent = strtol(at + strlen(") S "), NULL, 10);
	free(text);
	return parent;
}

/* The entry of the worker that @pid belongs to, or NULL. */
static struct json_object *audit_entry(long pid)
{
	struct json_object *entry = NULL;
	char key[24];

	for (int depth = 0; !entry && pid > 0 && depth < AUDIT_DEPTH_MAX;
	     depth++, pid = audit_parent(pid)) {
		snprintf(key, sizeof(key), "%ld", pid);
		entry = field_get(report, key, json_type_object);
	}
	return entry;
}

static void audit_add(struct json_object *entry, const char *key, uint64_t more)
{
	if (entry)
		field_add_number(entry, key, field_number(entry, key) + more);
}

static void audit_drm_file(const char *path, struct json_object *entry,
			   struct json_object *seen)
{
	struct fdinfo info;
	size_t length;
	char *text;

	if (file_read(path, AUDIT_FILE_MAX, &text, &length))
		return;
	if (fdinfo_parse(text, &info) && !field_bool(seen, info.client)) {
		field_add_bool(seen, info.client, true);
		audit_add(entry, "memory_bytes", info.memory_bytes);
		audit_add(entry, "busy_ns", info.busy_ns);
	}
	free(text);
}

static void audit_drm_process(const char *folder, struct json_object *seen)
{
	struct json_object *entry =
		audit_entry(strtol(strrchr(folder, '/') + 1, NULL, 10));
	char pattern[PATH_MAX];
	glob_t files;

	if (!entry || file_path(pattern, "%s/fdinfo/*", folder) ||
	    glob(pattern, GLOB_NOSORT, NULL, &files))
		return;
	for (size_t i = 0; i < files.gl_pathc; i++)
		audit_drm_file(files.gl_pathv[i], entry, seen);
	globfree(&files);
}

static void audit_drm(void)
{
	struct json_object *seen = json_object_new_object();
	char pattern[PATH_MAX];
	glob_t all;

	if (seen && !file_path(pattern, "%s/[0-9]*", proc) &&
	    !glob(pattern, GLOB_NOSORT, NULL, &all)) {
		for (size_t i = 0; i < all.gl_pathc; i++)
			audit_drm_process(all.gl_pathv[i], seen);
		globfree(&all);
	}
	json_object_put(seen);
}

static void audit_nvml_memory(const struct nvml *nvml, void *card)
{
	static struct nvml_process processes[AUDIT_ENTRIES_MAX];
	unsigned int count = ARRAY_SIZE(processes);

	if (!nvml_list_processes(nvml, card, &count, processes))
		return;
	for (unsigned int i = 0; i < count; i++)
		if (processes[i].memory_bytes != NVML_VALUE_NOT_AVAILABLE)
			audit_add(audit_entry(processes[i].pid), "memory_bytes",
				  processes[i].memory_bytes);
}

/* A process may have several samples. Their mean is taken, at the first. */
static void audit_nvml_mean(struct nvml_sample *samples, unsigned int count)
{
	uint64_t sum = 0, found = 0;
	uint32_t pid = samples->pid;

	for (unsigned int i = 0; pid && i < count; i++) {
		if (samples[i].pid != pid)
			continue;
		sum += samples[i].busy_percent;
		found++;
		samples[i].pid = 0;
	}
	if (found)
		audit_add(audit_entry(pid), "busy_percent", sum / found);
}

static void audit_nvml_time(const struct nvml *nvml, void *card,
			    uint64_t period_ms)
{
	static struct nvml_sample samples[AUDIT_ENTRIES_MAX];
	unsigned int count = ARRAY_SIZE(samples);

	if (!nvml->nvmlDeviceGetProcessUtilization ||
	    nvml->nvmlDeviceGetProcessUtilization(
		    card, samples, &count, stamp_now_us() - period_ms * 1000))
		return;
	for (unsigned int i = 0; i < count; i++)
		audit_nvml_mean(samples + i, count - i);
}

static void audit_nvml(const struct nvml *nvml, uint64_t period_ms)
{
	unsigned int count;
	void *card;

	if (!nvml->nvmlDeviceGetHandleByIndex_v2 ||
	    !nvml->nvmlDeviceGetCount_v2 || nvml->nvmlDeviceGetCount_v2(&count))
		return;
	for (unsigned int i = 0; i < count; i++) {
		if (nvml->nvmlDeviceGetHandleByIndex_v2(i, &card))
			continue;
		audit_nvml_memory(nvml, card);
		audit_nvml_time(nvml, card, period_ms);
	}
}

int main(int argc, char **argv)
{
	struct nvml nvml;

	if (argc < 5) {
		fputs(usage, stderr);
		return 2;
	}
	alarm(SENSORS_TIMEOUT_S);
	proc = argv[2];
	report = json_object_new_object();
	if (!report)
		return EXIT_FAILURE;
	for (int i = 4; i < argc; i++)
		json_object_object_add(report, argv[i],
				       json_object_new_object());
	audit_drm();
	if (nvml_load(&nvml, argv[1]) && nvml_init(&nvml))
		audit_nvml(&nvml, strtoull(argv[3], NULL, 10));
	puts(field_print(report));
	json_object_put(report);
	return EXIT_SUCCESS;
}
