// SPDX-License-Identifier: MIT
/* Prints cards' power, temperature and failures for vgpud, as one JSON object. */
#include <glob.h>
#include <json.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/sensors/sensors.h"
#include "libvgpu/nvidia/nvml.h"

#define SENSORS_PROCESSES_MAX 4096

static const char usage[] =
	"usage: vgpu-sensors NVML CARD...\n"
	"NVML is that library's path, or empty. A CARD is GPU- and a UUID, or a\n"
	"device's folder in sysfs.\n";

static void add_value(struct json_object *card, const char *key, int64_t value)
{
	json_object_object_add(card, key, json_object_new_int64(value));
}

static void add_failure(struct json_object *card, const char *why)
{
	json_object_object_add(card, "failure", json_object_new_string(why));
}

static void nvidia_list_processes(const struct nvml *nvml, void *handle,
				  struct json_object *card)
{
	static struct nvml_process found[SENSORS_PROCESSES_MAX];
	unsigned int count = SENSORS_PROCESSES_MAX;
	struct json_object *list;

	if (!nvml_list_processes(nvml, handle, &count, found))
		return;
	list = json_object_new_array();
	for (unsigned int i = 0; i < count; i++) {
		struct json_object *process = json_object_new_object();

		add_value(process, "pid", found[i].pid);
		if (found[i].memory_bytes != NVML_VALUE_NOT_AVAILABLE)
			add_value(process, "memory_bytes",
				  (int64_t)found[i].memory_bytes);
		json_object_array_add(list, process);
	}
	json_object_object_add(card, "processes", list);
}

static void nvidia_read(const struct nvml *nvml, const char *uuid,
			struct json_object *card)
{
	int result = NVML_NO_FUNCTION;
	unsigned int value;
	void *handle;

	if (!nvml_find_card(nvml, uuid, &handle)) {
		add_failure(card, "NVIDIA's driver no longer finds it");
		return;
	}
	if (nvml->nvmlDeviceGetPowerUsage)
		result = nvml->nvmlDeviceGetPowerUsage(handle, &value);
	if (result == NVML_OK)
		add_value(card, "milliwatts", value);
	else if (result == NVML_GPU_IS_LOST)
		add_failure(card, "NVIDIA's driver has lost it");
	else if (result == NVML_RESET_REQUIRED)
		add_failure(card, "NVIDIA's driver says that it needs a reset");
	if (nvml->nvmlDeviceGetTemperature &&
	    !nvml->nvmlDeviceGetTemperature(handle, NVML_TEMPERATURE_GPU,
					    &value))
		add_value(card, "millicelsius", 1000LL * value);
	nvidia_list_processes(nvml, handle, card);
}

static bool file_number(const char *path, int64_t *value)
{
	FILE *file = fopen(path, "re");
	char text[32], *end = text;

	if (!file)
		return false;
	if (fgets(text, sizeof(text), file))
		*value = strtoll(text, &end, 10);
	fclose(file);
	return end != text;
}

/* The first of @files that can be read: a card that sleeps refuses. */
static bool hwmon_number(const char *device, const char *files, int64_t *value)
{
	char pattern[PATH_MAX];
	bool known = false;
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/hwmon/hwmon*/%s", device, files);
	if (glob(pattern, GLOB_BRACE, NULL, &found))
		return false;
	for (size_t i = 0; !known && i < found.gl_pathc; i++)
		known = file_number(found.gl_pathv[i], value);
	globfree(&found);
	return known;
}

static void hwmon_read(const char *device, struct json_object *card)
{
	int64_t value;

	if (hwmon_number(device, "power1_{average,input}", &value))
		add_value(card, "milliwatts", value / 1000);
	if (hwmon_number(device, "temp[1-9]_input", &value))
		add_value(card, "millicelsius", value);
}

/* A card that has fallen off the bus stays in sysfs, and reads as all ones. */
static void pci_check(const char *device, struct json_object *card)
{
	char path[PATH_MAX];
	uint32_t header[3] = {};
	FILE *config;

	if (access(device, F_OK)) {
		/* A sandbox may hide the whole bus. */
		if (!access(dirname(strdupa(device)), F_OK))
			add_failure(card, "it is gone from the PCI bus");
		return;
	}
	snprintf(path, sizeof(path), "%s/config", device);
	config = fopen(path, "re");
	if (!config)
		return;
	setvbuf(config, NULL, _IONBF, 0);
	/* This word has its class. A virtual function's vendor is always all ones. */
	if (fread(header, sizeof(header), 1, config) && header[2] == UINT32_MAX)
		add_failure(card, "it does not answer on the PCI bus");
	fclose(config);
}

int main(int argc, char **argv)
{
	struct json_object *report;
	struct nvml nvml;
	bool has_nvml;

	if (argc < 3) {
		fputs(usage, stderr);
		return 2;
	}
	alarm(SENSORS_TIMEOUT_S);
	has_nvml = nvml_load(&nvml, argv[1]) && nvml_init(&nvml);
	report = json_object_new_object();
	for (int i = 2; i < argc; i++) {
		struct json_object *card = json_object_new_object();

		if (!report || !card)
			return EXIT_FAILURE;
		if (strncmp(argv[i], "GPU-", 4) != 0) {
			pci_check(argv[i], card);
			hwmon_read(argv[i], card);
		} else if (has_nvml) {
			nvidia_read(&nvml, argv[i], card);
		} else {
			add_failure(card, "NVIDIA's driver does not answer");
		}
		json_object_object_add(report, argv[i], card);
	}
	puts(json_object_to_json_string(report));
	json_object_put(report);
	return EXIT_SUCCESS;
}
