// SPDX-License-Identifier: MIT
/*
 * The program keeps its own streams, since calls that we have never heard of
 * use them too. Each kernel makes a detour: it runs on the stream's twin in the
 * green context, between two events that keep it in the stream's order. A graph
 * that is being captured records the detour.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/cuda/direct/partition.h"
#include "libvgpu/cuda/direct/tenant.h"
#include "libvgpu/transport/discover.h"
#include "libvgpu/util/list.h"

#define PARTITION_SLICES_MAX 64

struct twin {
	struct list link;
	void *of;
	pthread_t thread; /* for a per-thread stream */
	void *stream, *before, *after;
};

static struct {
	uint64_t slices;
	struct cuda_resource groups[PARTITION_SLICES_MAX]; /* ours */
	unsigned int group_count, sm_count;

	pthread_mutex_t lock; /* covers the rest, and spans a detour */
	void *green;
	struct list twins;
} partition = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.twins = { &partition.twins, &partition.twins },
};

bool partition_is_on(void)
{
	return partition.slices;
}

int partition_plan(const char **mps_folder)
{
	static struct vgpu_activity activity;
	static char folder[PATH_MAX];

	for (int i = 0; i < tenant.count; i++) {
		if (vgpu_endpoint_call(&tenant.cards[i].end,
				       VGPU_IOC_GET_ACTIVITY, &activity))
			return CUDA_DEVICE_UNAVAILABLE;
		partition.slices |= activity.slices;
	}
	if (!partition.slices)
		return CUDA_OK;
	if (tenant.count > 1 || !driver.cuGreenCtxStreamCreate) {
		cards_complain(
			tenant.count > 1 ?
				"a process on a space profile can have only one vGPU; use time profiles, or CUDA_VISIBLE_DEVICES" :
				"space profiles need CUDA 12.5 (driver 555) or later");
		return CUDA_NOT_SUPPORTED;
	}
	snprintf(folder, sizeof(folder), "%s/mps/%s",
		 vgpu_discover_runtime_dir(), tenant.cards[0].uuid);
	*mps_folder = folder;
	return CUDA_OK;
}

static int partition_split(void)
{
	struct cuda_resource whole, *groups = partition.groups;
	unsigned int count = PARTITION_SLICES_MAX;
	int err = driver.cuDeviceGetDevResource(0, &whole, CUDA_RESOURCE_SM);

	err = err   ?:
		      driver.cuDevSmResourceSplitByCount(
			      groups, &count, &whole, NULL, 0, CUDA_SLICE_SMS);
	for (unsigned int i = 0; !err && i < count; i++) {
		if (!(partition.slices >> i & 1))
			continue;
		partition.sm_count += groups[i].sm_count;
		groups[partition.group_count++] = groups[i];
	}
	if (!err && (int)partition.group_count !=
			    __builtin_popcountll(partition.slices))
		err = CUDA_INVALID_DEVICE;
	return err;
}

int partition_start(void)
{
	const char *name = tenant.cards[0].name;
	int served = 0, err;

	if (!partition.slices)
		return CUDA_OK;
	/* A client that cannot reach its server runs without it, unasked. */
	driver.cuDeviceGetAttribute(&served, CUDA_DEVICE_MPS_ENABLED, 0);
	if (!served) {
		cards_complain(
			"%s: cannot reach the MPS server that space profiles need (see vgpud's log; a container needs --ipc host)",
			name);
		return CUDA_MPS_CONNECTION_FAILED;
	}
	err = partition_split();
	if (err)
		cards_complain("%s: cannot split the card: CUDA error %d", name,
			       err);
	return err;
}

/* Libraries size their grids by it, and a cooperative one must fit. */
int partition_attribute(struct call *call)
{
	int err = call_vendor(call);

	if (!err && partition.slices &&
	    (int)call->args[1] == CUDA_DEVICE_SM_COUNT)
		*(int *)call_pointer(call, 0) = (int)partition.sm_count;
	return err;
}

static void twin_free(struct twin *twin)
{
	list_del(&twin->link);
	if (twin->before)
		driver.cuEventDestroy_v2(twin->before);
	if (twin->after)
		driver.cuEventDestroy_v2(twin->after);
	if (twin->stream)
		driver.cuStreamDestroy_v2(twin->stream);
	free(twin);
}

static struct twin *twin_find(void *of)
{
	struct twin *twin;

	list_for_each(twin, &partition.twins, link)
		if (twin->of == of &&
		    (of != CUDA_STREAM_PER_THREAD ||
		     pthread_equal(twin->thread, pthread_self())))
			return twin;
	return NULL;
}

static int twin_fill(struct twin *twin)
{
	int priority = 0, err = CUDA_OK;
	void *description;

	if (!partition.green) {
		err = driver.cuDevResourceGenerateDesc(
			&description, partition.groups, partition.group_count);
		err = err   ?:
			      driver.cuGreenCtxCreate(
				      &partition.green, description, 0,
				      CUDA_GREEN_DEFAULT_STREAM);
	}
	err = err ?: driver.cuStreamGetPriority(twin->of, &priority);
	err = err   ?:
		      driver.cuGreenCtxStreamCreate(&twin->stream,
						    partition.green,
						    CUDA_STREAM_NON_BLOCKING,
						    priority);
	err = err ?: driver.cuEventCreate(&twin->before, CUDA_EVENT_UNTIMED);
	return err ?: driver.cuEventCreate(&twin->after, CUDA_EVENT_UNTIMED);
}

static struct twin *twin_new(void *of, int *err)
{
	struct twin *twin = malloc(sizeof(*twin));
	int mode = CUDA_CAPTURE_RELAXED;

	*err = CUDA_OUT_OF_MEMORY;
	if (!twin)
		return NULL;
	*twin = (struct twin){ .of = of, .thread = pthread_self() };
	list_add_tail(&twin->link, &partition.twins);
	driver.cuThreadExchangeStreamCaptureMode(&mode);
	*err = twin_fill(twin);
	driver.cuThreadExchangeStreamCaptureMode(&mode);
	if (!*err)
		return twin;
	twin_free(twin);
	return NULL;
}

static int partition_hand_over(void *from, void *event, void *to)
{
	return driver.cuEventRecord(event, from) ?:
		       driver.cuStreamWaitEvent(to, event, 0);
}

static int partition_detour(struct call *call, struct twin *twin, void *named)
{
	int err = partition_hand_over(twin->of, twin->before, twin->stream);
	int back;

	if (err)
		return err;
	memcpy(named, &twin->stream, sizeof(twin->stream));
	err = call_vendor(call);
	back = partition_hand_over(twin->stream, twin->after, twin->of);
	return err ?: back;
}

int partition_launch(struct call *call, void *stream, void *named)
{
	struct twin *twin;
	int err = CUDA_OK;

	if (!partition.slices)
		return call_vendor(call);
	pthread_mutex_lock(&partition.lock);
	twin = twin_find(stream) ?: twin_new(stream, &err);
	if (twin)
		err = partition_detour(call, twin, named);
	pthread_mutex_unlock(&partition.lock);
	return err;
}

void partition_forget_stream(void *stream)
{
	struct twin *twin;

	pthread_mutex_lock(&partition.lock);
	twin = twin_find(stream);
	if (twin)
		twin_free(twin);
	pthread_mutex_unlock(&partition.lock);
}

void partition_stop(void)
{
	struct twin *twin, *ahead;

	pthread_mutex_lock(&partition.lock);
	list_for_each_safe(twin, ahead, &partition.twins, link)
		twin_free(twin);
	if (partition.green)
		driver.cuGreenCtxDestroy(partition.green);
	partition.green = NULL;
	pthread_mutex_unlock(&partition.lock);
}
