// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <unistd.h>

#include "daemon/worker/probe/context.h"
#include "libvgpu/nvidia/nvml.h"

#define CONTEXT_PROCESSES_MAX 1024
#define CONTEXT_BYTES_MAX GIB

static uint64_t context_ask_card(const struct nvml *nvml, void *card)
{
	struct nvml_memory memory;

	return nvml->nvmlDeviceGetMemoryInfo(card, &memory) ? 0 : memory.used;
}

/* 0 if the driver does not list this process, as older ones do not in a container. */
static uint64_t context_ask_process(const struct nvml *nvml, void *card)
{
	static struct nvml_process processes[CONTEXT_PROCESSES_MAX];
	unsigned int count = ARRAY_SIZE(processes);

	if (!nvml_list_processes(nvml, card, &count, processes))
		return 0;
	for (unsigned int i = 0; i < count; i++)
		if (processes[i].pid == (uint32_t)getpid() &&
		    processes[i].memory_bytes != NVML_VALUE_NOT_AVAILABLE)
			return processes[i].memory_bytes;
	return 0;
}

uint64_t context_measure(const struct vendor_device *device, const char *uuid)
{
	uint64_t before, after, own;
	cl_context context;
	struct nvml nvml;
	char name[64];
	void *card;

	snprintf(name, sizeof(name), "GPU-%s", uuid);
	if (!nvml_load(&nvml, LIBRARY_NVML) || !nvml.nvmlDeviceGetMemoryInfo ||
	    !nvml_init(&nvml) || !nvml_find_card(&nvml, name, &card))
		return 0;
	before = context_ask_card(&nvml, card);
	context = vendor_make_context(device, NULL);
	if (!context)
		return 0;
	after = context_ask_card(&nvml, card);
	own = context_ask_process(&nvml, card);
	device->cl->clReleaseContext(context);
	/* The card's own figure also moves with what others take and free meanwhile. */
	return MIN(own ?: after - MIN(before, after), CONTEXT_BYTES_MAX);
}
