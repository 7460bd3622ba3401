/* SPDX-License-Identifier: MIT */
/* The part of NVML's binary interface that MIG needs. */
#ifndef VGPU_MIG_NVML_H
#define VGPU_MIG_NVML_H

#include "daemon/mig/mig.h"

enum nvml_result {
	NVML_OK = 0,
	NVML_INVALID_ARGUMENT = 2,
	NVML_NOT_SUPPORTED = 3,
	NVML_NO_PERMISSION = 4,
	NVML_NOT_FOUND = 6,
	NVML_INSUFFICIENT_SIZE = 7,
	NVML_IN_USE = 19,
	NVML_INSUFFICIENT_RESOURCES = 23,
};

struct nvml_pci {
	char old_address[16];
	uint32_t domain, bus, slot, device_id, subsystem_id;
	char address[32];
};

struct nvml_attributes {
	uint32_t multiprocessors, engines[5], gpu_slices, compute_slices;
	uint64_t memory_mib;
};

#define NVML_GPU_PROFILE_VERSION (sizeof(struct nvml_gpu_profile) | 2U << 24)

struct nvml_gpu_profile {
	uint32_t version, id, peer_to_peer, slices, instances, multiprocessors;
	uint32_t engines[5];
	uint64_t memory_mib;
	char name[MIG_TEXT_SIZE];
};

struct nvml_compute_profile {
	uint32_t id, slices, instances, multiprocessors, engines[5];
};

/* Each returns an enum nvml_result. */
#define NVML_FUNCTIONS(F)                                                      \
	F(nvmlInit_v2, void)                                                   \
	F(nvmlShutdown, void)                                                  \
	F(nvmlSystemGetDriverVersion, char *, unsigned int)                    \
	F(nvmlDeviceGetCount_v2, unsigned int *)                               \
	F(nvmlDeviceGetHandleByIndex_v2, unsigned int, void **)                \
	F(nvmlDeviceGetPciInfo_v3, void *, struct nvml_pci *)                  \
	F(nvmlDeviceGetUUID, void *, char *, unsigned int)                     \
	F(nvmlDeviceGetName, void *, char *, unsigned int)                     \
	F(nvmlDeviceGetMinorNumber, void *, int *)                             \
	F(nvmlDeviceGetComputeRunningProcesses_v3, void *, unsigned int *,     \
	  void *)                                                              \
	F(nvmlDeviceGetMigMode, void *, unsigned int *, unsigned int *)        \
	F(nvmlDeviceSetMigMode, void *, unsigned int, int *)                   \
	F(nvmlDeviceGetMigDeviceHandleByIndex, void *, unsigned int, void **)  \
	F(nvmlDeviceGetAttributes_v2, void *, struct nvml_attributes *)        \
	F(nvmlDeviceGetGpuInstanceId, void *, unsigned int *)                  \
	F(nvmlDeviceGetComputeInstanceId, void *, unsigned int *)              \
	F(nvmlDeviceGetGpuInstanceProfileInfoV, void *, unsigned int,          \
	  struct nvml_gpu_profile *)                                           \
	F(nvmlDeviceGetGpuInstanceRemainingCapacity, void *, unsigned int,     \
	  unsigned int *)                                                      \
	F(nvmlDeviceCreateGpuInstance, void *, unsigned int, void **)          \
	F(nvmlDeviceGetGpuInstanceById, void *, unsigned int, void **)         \
	F(nvmlGpuInstanceDestroy, void *)                                      \
	F(nvmlGpuInstanceGetComputeInstanceProfileInfo, void *, unsigned int,  \
	  unsigned int, struct nvml_compute_profile *)                         \
	F(nvmlGpuInstanceCreateComputeInstance, void *, unsigned int, void **) \
	F(nvmlGpuInstanceGetComputeInstanceById, void *, unsigned int,         \
	  void **)                                                             \
	F(nvmlComputeInstanceDestroy, void *)

#define NVML_MEMBER(name, ...) int (*(name))(__VA_ARGS__);

/* Filled by mig_open(). */
extern struct nvml {
	NVML_FUNCTIONS(NVML_MEMBER)
} nvml;

/* Sets @error to @what and NVML's reason, and returns a negative errno. */
int nvml_fail(struct error *error, int result, const char *what);

#endif
