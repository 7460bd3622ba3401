// SPDX-License-Identifier: MIT
/*
 * Our libnvidia-ml.so.1 shows a tenant its own vGPUs as the machine's cards. As
 * with our libcuda, any call that is not here is found in the vendor's library.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "libvgpu/cuda/nvml/nvml.h"
#include "libvgpu/nvidia/library.h"
#include "libvgpu/transport/discover.h"

static struct {
	pthread_mutex_t lock;
	void *library;
	struct card cards[CARDS_MAX];
	size_t count;
	bool inherited; /* the connections are the parent's */
	bool is_lost; /* the next start looks for the vGPUs again */
} nvml = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void nvml_forked(void)
{
	pthread_mutex_init(&nvml.lock, NULL);
	for (size_t i = 0; i < nvml.count; i++)
		vgpu_endpoint_abandon(&nvml.cards[i].end);
	nvml.inherited = true;
}

static void nvml_load(void)
{
	nvml.library = cards_open_vendor(LIBRARY_VENDOR_NVML, "nvmlInit_v2");
	nvml.count = nvml.library ? cards_find_monitored(nvml.cards) : 0;
	pthread_atfork(NULL, NULL, nvml_forked);
}

void *nvml_vendor(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, nvml_load);
	return nvml.library ? dlsym(nvml.library, name) : NULL;
}

static void nvml_find_again_locked(void)
{
	for (size_t i = 0; i < nvml.count; i++)
		vgpu_endpoint_close(&nvml.cards[i].end);
	nvml.count = cards_find_monitored(nvml.cards);
	nvml.inherited = false;
}

static int nvml_ask(size_t index, unsigned int cmd, void *answer)
{
	bool failed;

	pthread_mutex_lock(&nvml.lock);
	if (nvml.inherited && nvml.count)
		nvml_find_again_locked();
	failed = index >= nvml.count ||
		 vgpu_endpoint_call(&nvml.cards[index].end, cmd, answer);
	nvml.is_lost |= failed;
	pthread_mutex_unlock(&nvml.lock);
	return failed ? NVML_GPU_IS_LOST : NVML_OK;
}

/* nvidia-smi may start the vendor's library through its private interface. */
static __attribute__((constructor)) void nvml_ask_for_pass(void)
{
	vgpu_discover_ask_for_pass();
}

/* An exporter may start before its vGPU is there, and outlast it. */
static bool nvml_start(void)
{
	/* The child of a fork needs a pass of its own. */
	nvml_ask_for_pass();
	if (!nvml_vendor("nvmlInit_v2"))
		return false;
	pthread_mutex_lock(&nvml.lock);
	if (nvml.is_lost)
		nvml_find_again_locked();
	nvml.is_lost = !nvml.count;
	pthread_mutex_unlock(&nvml.lock);
	return true;
}

NVML_CALL(nvmlInitWithFlags, unsigned int flags)
{
	return nvml_start() ? NVML_PASS(nvmlInitWithFlags, flags) :
			      NVML_DRIVER_NOT_LOADED;
}

NVML_CALL(nvmlInit_v2, void)
{
	return nvml_start() ? NVML_PASS(nvmlInit_v2) : NVML_DRIVER_NOT_LOADED;
}

NVML_CALL(nvmlDeviceGetCount_v2, unsigned int *count)
{
	int err = NVML_PASS(nvmlDeviceGetCount_v2, count);

	if (!err)
		*count = nvml.count;
	return err;
}

NVML_CALL(nvmlDeviceGetCount, unsigned int *count)
{
	return nvmlDeviceGetCount_v2(count);
}

static int nvml_handle(size_t index, void **device)
{
	int (*find)(const char *uuid, void **device) =
		nvml_vendor("nvmlDeviceGetHandleByUUID");

	if (!find)
		return NVML_UNINITIALIZED;
	return index < nvml.count ? find(nvml.cards[index].uuid, device) :
				    NVML_INVALID_ARGUMENT;
}

NVML_CALL(nvmlDeviceGetHandleByIndex_v2, unsigned int index, void **device)
{
	return nvml_handle(index, device);
}

NVML_CALL(nvmlDeviceGetHandleByIndex, unsigned int index, void **device)
{
	return nvml_handle(index, device);
}

NVML_CALL(nvmlDeviceGetIndex, void *device, unsigned int *index)
{
	void *own = NULL;
	int err = index ? NVML_OK : NVML_INVALID_ARGUMENT;

	for (unsigned int i = 0; !err; i++) {
		err = nvml_handle(i, &own);
		if (!err && own == device) {
			*index = i;
			break;
		}
	}
	return err;
}

static int nvml_only_ours(int err, void **device)
{
	unsigned int index;

	return !err && nvmlDeviceGetIndex(*device, &index) ? NVML_NOT_FOUND :
							     err;
}

#define NVML_LOOKUP(name, type)                                              \
	NVML_CALL(name, const type *key, void **device)                      \
	{                                                                    \
		return nvml_only_ours(NVML_PASS(name, key, device), device); \
	}

NVML_LOOKUP(nvmlDeviceGetHandleByPciBusId, char)
NVML_LOOKUP(nvmlDeviceGetHandleByPciBusId_v2, char)
NVML_LOOKUP(nvmlDeviceGetHandleBySerial, char)
NVML_LOOKUP(nvmlDeviceGetHandleByUUID, char)
NVML_LOOKUP(nvmlDeviceGetHandleByUUIDV, void)

NVML_CALL(nvmlDeviceGetMemoryInfo, void *device, struct nvml_memory *memory)
{
	struct vgpu_info info = { 0 };
	unsigned int index = 0;
	int err = memory ? nvmlDeviceGetIndex(device, &index) :
			   NVML_INVALID_ARGUMENT;

	err = err ?: nvml_ask(index, VGPU_IOC_GET_INFO, &info);
	if (err)
		return err;
	memory->total = info.memory_limit_bytes;
	memory->used = info.memory_used_bytes;
	memory->free = memory->total - MIN(memory->used, memory->total);
	return NVML_OK;
}

NVML_CALL(nvmlDeviceGetMemoryInfo_v2, void *device,
	  struct nvml_memory_v2 *memory)
{
	struct nvml_memory own = { 0 };
	int err = NVML_PASS(nvmlDeviceGetMemoryInfo_v2, device, memory) ?:
			  nvmlDeviceGetMemoryInfo(device, &own);

	if (!err)
		*memory = (struct nvml_memory_v2){ memory->version, own.total,
						   0, own.free, own.used };
	return err;
}

int nvml_activity(void *device, struct vgpu_activity *activity)
{
	unsigned int index = 0;
	int err;

	*activity = (struct vgpu_activity){ 0 };
	err = nvmlDeviceGetIndex(device, &index) ?:
		      nvml_ask(index, VGPU_IOC_GET_ACTIVITY, activity);
	activity->process_count =
		MIN(activity->process_count, VGPU_ACTIVITY_PROCESSES);
	return err;
}

/*
 * These tell of the whole card's load, or of the guests of NVIDIA's own
 * hypervisor, and no part of their answers is a vGPU's.
 */
#define NVML_REFUSE(name)                  \
	NVML_CALL(name, void)              \
	{                                  \
		return NVML_NOT_SUPPORTED; \
	}

NVML_REFUSE(nvmlDeviceGetActiveVgpus)
NVML_REFUSE(nvmlDeviceGetDynamicPstatesInfo)
NVML_REFUSE(nvmlDeviceGetVgpuInstancesUtilizationInfo)
NVML_REFUSE(nvmlDeviceGetVgpuProcessUtilization)
NVML_REFUSE(nvmlDeviceGetVgpuProcessesUtilizationInfo)
NVML_REFUSE(nvmlDeviceGetVgpuUtilization)
NVML_REFUSE(nvmlGpmMigSampleGet)
NVML_REFUSE(nvmlGpmSampleGet)
NVML_REFUSE(nvmlGpuInstanceGetActiveVgpus)
NVML_REFUSE(nvmlVgpuInstanceGetAccountingPids)
NVML_REFUSE(nvmlVgpuInstanceGetAccountingStats)
NVML_REFUSE(nvmlVgpuInstanceGetEncoderSessions)
NVML_REFUSE(nvmlVgpuInstanceGetFBCSessions)

NVML_CALL(nvmlGpmQueryDeviceSupport, void *device,
	  struct nvml_counter_support *support)
{
	int err = NVML_PASS(nvmlGpmQueryDeviceSupport, device, support);

	if (!err)
		support->supported = false;
	return err;
}
