// SPDX-License-Identifier: MIT
/* The start and the end of a link. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libvgpu/opencl/device.h"

/* GPU drivers spin for as long as they wait, and waking costs five launches. */
#define CONNECT_SPIN_SPARE_NS (10 * NSEC_PER_MSEC)
#define CONNECT_SPIN_SHARED_NS (150 * NSEC_PER_USEC)

#define CONNECT_STAGING_MAX (64 * MIB)
#define CONNECT_PINNED_MAX (VGPU_APERTURE_BYTES * 3 / 4)

/* An OpenCL error cannot name its cause. */
void link_complain(cl_device_id device, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "vgpu: %s: %s\n", device->info.name, text);
}

static void connect_init_locks(struct link *link)
{
	pthread_mutex_init(&link->lock, NULL);
	pthread_cond_init(&link->changed, NULL);
	pthread_cond_init(&link->wanted, NULL);
}

static struct link *connect_new(cl_device_id device)
{
	struct link *link = calloc(1, sizeof(*link));
	bool spare = !device_is_cpu(device) && vgpu_spin_processors() >= 4;

	if (!link)
		return NULL;
	connect_init_locks(link);
	link->device = device;
	link->is_remote = device_number(device, VGPU_FACT_REMOTE);
	link->poke = -1;
	link->spin_ns = spare ? CONNECT_SPIN_SPARE_NS : CONNECT_SPIN_SHARED_NS;
	vgpu_spin_init(&link->spin, spare);
	list_init(&link->tickets);
	list_init(&link->held_queues);
	list_init(&link->staged_reads);
	list_init(&link->due);
	heap_init(&link->staging, link, CONNECT_STAGING_MAX);
	/* Only staging knows when the program's data is ready to be sent. */
	heap_init(&link->pinned, link,
		  link->is_remote ? 0 : CONNECT_PINNED_MAX);
	return link;
}

/* A guest cannot ask, and learns it from the refusal of its channel. */
static bool connect_is_cuda_only(struct link *link)
{
	struct vgpu_activity activity = { 0 };

	return !device_is_cpu(link->device) &&
	       !vgpu_endpoint_call(&link->end, VGPU_IOC_GET_ACTIVITY,
				   &activity) &&
	       activity.slices;
}

static int connect_channel(struct link *link)
{
	int err = vgpu_endpoint_open(&link->end, link->device->path);

	if (!err && connect_is_cuda_only(link))
		return -EMEDIUMTYPE;
	err = err   ?:
		      vgpu_endpoint_call(&link->end, VGPU_IOC_OPEN_CHANNEL,
					 NULL);
	err = err ?: vgpu_endpoint_start(&link->end);
	if (err)
		return err;
	link->poke = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (link->poke < 0)
		return -errno;
	vgpu_stream_init(&link->stream, link->end.rings, VGPU_SIDE_CLIENT,
			 &vgpu_cl_commands, &vgpu_cl_replies);
	vgpu_stream_set_awake(&link->stream, VGPU_AWAKE);
	return 0;
}

static cl_int connect_greet(struct link *link)
{
	struct vgpu_cl_hello hello = {
		.header.opcode = VGPU_CL_HELLO,
		.major = VGPU_CL_MAJOR,
		.minor = VGPU_CL_MINOR,
		.features = link->is_remote ? VGPU_CL_FEATURE_PUSH : 0,
	};
	struct ticket result = { 0 };
	uint32_t major = 0;
	cl_int err;

	LINK_GUARD(link);
	err = link_request(link, &hello, &result);
	if (result.bytes >= sizeof(major))
		memcpy(&major, result.data, sizeof(major));
	free(result.data);
	if (err == VGPU_CL_WRONG_MAJOR)
		link_complain(
			link->device,
			"the host speaks protocol %u and this library %u; upgrade the older one",
			major, VGPU_CL_MAJOR);
	if (err == VGPU_CL_NO_ROOM_FOR_CONTEXT) {
		link_complain(
			link->device,
			"a process needs %llu MiB of the memory quota, and less is free (see 'vgpuctl show')",
			device_number(link->device, VGPU_FACT_CONTEXT_BYTES) /
				MIB);
		return CL_OUT_OF_RESOURCES;
	}
	if (err)
		return CL_DEVICE_NOT_AVAILABLE;
	/* Transfers then work however full others make the aperture. */
	heap_reserve(&link->staging);
	return CL_SUCCESS;
}

static void connect_close(struct link *link)
{
	heap_uninit(&link->staging);
	heap_uninit(&link->pinned);
	vgpu_stream_uninit(&link->stream);
	vgpu_endpoint_close(&link->end);
	if (link->poke >= 0)
		close(link->poke);
	link->poke = -1;
}

struct link *link_open(cl_device_id device, cl_int *err)
{
	struct link *link = connect_new(device);
	int failure;

	*err = CL_OUT_OF_HOST_MEMORY;
	if (!link)
		return NULL;
	failure = connect_channel(link);
	if (failure == -EUSERS)
		link_complain(device, "it already serves %d processes",
			      VGPU_CHANNELS_MAX);
	else if (failure == -EMEDIUMTYPE)
		link_complain(
			device,
			"a space profile on this card runs under MPS, which only CUDA can join; use a time profile for OpenCL");
	else if (failure)
		link_complain(device, "cannot open %s: %s", device->path,
			      strerror(-failure));
	*err = failure ? CL_DEVICE_NOT_AVAILABLE : connect_greet(link);
	if (!*err)
		return link;
	connect_close(link);
	free(link);
	return NULL;
}

void link_tidy(struct link *link)
{
	LINK_GUARD(link);
	if (link->lost && !link->contexts && !link->sleeping &&
	    !link->spinning && link->poke >= 0)
		connect_close(link);
}

/* The parent's threads, and whatever they were in the middle of, are gone. */
void link_abandon(struct link *link)
{
	if (link->poke < 0)
		return;
	connect_init_locks(link);
	vgpu_endpoint_abandon(&link->end);
	close(link->poke);
	link->poke = -1;
	link->lost = true;
	link->has_thread = false;
	link->sleeping = false;
	link->destructors = NULL;
	list_init(&link->due);
	list_init(&link->tickets);
	list_init(&link->held_queues);
}
