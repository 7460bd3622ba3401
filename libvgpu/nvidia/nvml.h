/* SPDX-License-Identifier: MIT */
/*
 * Loads NVML. It stays loaded, and once it has been initialised it holds every
 * card open, until nvmlShutdown() or the end of the process.
 */
#ifndef NVIDIA_NVML_H
#define NVIDIA_NVML_H

#include "libvgpu/nvidia/library.h"
#include "libvgpu/nvidia/nvml_abi.h"

#define NVML_MEMBER(name, ...) int (*(name))(__VA_ARGS__);

/* A function that the library lacks is NULL. */
struct nvml {
	void *library;
	const char *(*nvmlErrorString)(int result);
	NVML_FUNCTIONS(NVML_MEMBER)
};

/* Each is false if there is no such library, and neither initialises it. */
bool nvml_load(struct nvml *nvml, const char *file);
/* NVIDIA's own, even where ours stands before it. */
bool nvml_load_vendor(struct nvml *nvml);

/* False if no driver answers. */
bool nvml_init(const struct nvml *nvml);
/* After nvml_init(). @uuid is as NVIDIA writes it: "GPU-" and a UUID. */
bool nvml_find_card(const struct nvml *nvml, const char *uuid, void **card);

/* Those that compute. *@count is the room, and then their number. False if it cannot. */
static inline bool nvml_list_processes(const struct nvml *nvml, void *card,
				       unsigned int *count,
				       struct nvml_process *list)
{
	return nvml->nvmlDeviceGetComputeRunningProcesses_v3 &&
	       !nvml->nvmlDeviceGetComputeRunningProcesses_v3(card, count,
							      list);
}

#endif
