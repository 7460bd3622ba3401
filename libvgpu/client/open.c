// SPDX-License-Identifier: MIT
/* The start and the end of a connection. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libvgpu/client/connection.h"
#include "libvgpu/base/descriptor.h"

/* GPU drivers spin for as long as they wait, and waking costs five launches. */
#define OPEN_SPIN_SPARE_NS (10 * NSEC_PER_MSEC)
#define OPEN_SPIN_SHARED_NS (150 * NSEC_PER_USEC)

void connection_complain(const struct connection *conn, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "vgpu: %s: %s\n", conn->name, text);
}

void connection_init(struct connection *conn, const struct connection_api *api,
		     const char *name)
{
	pthread_mutex_init(&conn->lock, NULL);
	pthread_cond_init(&conn->changed, NULL);
	conn->api = api;
	conn->name = name;
	conn->poke = -1;
	conn->sleeping = false;
	conn->behind = 0;
	list_init(&conn->tickets);
}

/* A guest is not told, and learns it from the refusal of its channel. */
static bool open_is_under_mps(struct connection *conn)
{
	struct vgpu_activity activity = { 0 };

	return !vgpu_endpoint_call(&conn->end, VGPU_IOC_GET_ACTIVITY,
				   &activity) &&
	       activity.slices;
}

static int open_channel(struct connection *conn, const char *path, bool is_cpu)
{
	int err = vgpu_endpoint_open(&conn->end, path);

	if (!err && !is_cpu && open_is_under_mps(conn))
		return -EMEDIUMTYPE;
	if (!err)
		err = vgpu_endpoint_call(&conn->end, VGPU_IOC_OPEN_CHANNEL,
					 NULL);
	err = err ?: vgpu_endpoint_start(&conn->end);
	if (err)
		return err;
	conn->poke =
		vgpu_descriptor_lift(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (conn->poke < 0)
		return -errno;
	vgpu_stream_init(&conn->stream, conn->end.rings, VGPU_SIDE_CLIENT,
			 conn->api->commands, conn->api->replies);
	vgpu_stream_set_awake(&conn->stream, VGPU_AWAKE);
	return 0;
}

static int open_greet(struct connection *conn, uint64_t context_bytes)
{
	struct vgpu_wire_hello hello = {
		.header.opcode = conn->api->hello,
		.major = conn->api->major,
		.minor = conn->api->minor,
		.features = conn->features |
			    (conn->is_remote ? VGPU_WIRE_FEATURE_PUSH : 0),
	};
	struct ticket result = { 0 };
	int status = connection_request(conn, &hello, &result);
	uint32_t major = 0;

	conn->worker_due = 0;
	if (result.bytes >= sizeof(major))
		memcpy(&major, result.data, sizeof(major));
	free(result.data);
	conn->features &= result.value;
	if (status == VGPU_WIRE_WRONG_MAJOR)
		connection_complain(
			conn,
			"the host speaks protocol %u and this library %u; upgrade the older one",
			major, conn->api->major);
	if (status != VGPU_WIRE_NO_ROOM_FOR_CONTEXT)
		return status ? -ECONNREFUSED : 0;
	connection_complain(
		conn,
		"a process needs %llu MiB of the memory quota, and less is free (see 'vgpuctl show')",
		context_bytes / MIB);
	return -ENOMEM;
}

int connection_open(struct connection *conn, const char *path,
		    const struct vgpu_capability_list *capabilities)
{
	bool is_cpu =
		vgpu_capabilities_number(capabilities, VGPU_CAPABILITY_TYPE) &
		VGPU_CAPABILITY_TYPE_CPU;
	bool spare = !is_cpu && vgpu_spin_processors() >= 4;
	int err;

	conn->lost = false;
	conn->worker_due = vgpu_now_ns() + VGPU_LONG_WAIT_NS;
	conn->is_remote =
		vgpu_capabilities_number(capabilities, VGPU_CAPABILITY_REMOTE);
	conn->spin_ns = spare ? OPEN_SPIN_SPARE_NS : OPEN_SPIN_SHARED_NS;
	vgpu_spin_init(&conn->spin, spare);
	err = open_channel(conn, path, is_cpu);
	if (!err)
		return open_greet(conn, vgpu_capabilities_number(
						capabilities,
						VGPU_CAPABILITY_CONTEXT_BYTES));
	if (err == -EUSERS)
		connection_complain(conn, "it already serves %d processes",
				    VGPU_CHANNELS_MAX);
	else if (err == -EMEDIUMTYPE)
		connection_complain(
			conn,
			"a space profile on this card runs under MPS, which only CUDA can join, and only directly; use a time profile for OpenCL and forwarded CUDA");
	else
		connection_complain(conn, "cannot open %s: %s", path,
				    strerror(-err));
	return -ECONNREFUSED;
}

void connection_close(struct connection *conn)
{
	conn->lost = true;
	connection_fail_tickets(conn);
	vgpu_stream_uninit(&conn->stream);
	conn->stream = (struct vgpu_stream){ 0 };
	vgpu_endpoint_close(&conn->end);
	if (conn->poke >= 0)
		close(conn->poke);
	conn->poke = -1;
}

/* The parent's threads, and whatever they were in the middle of, are gone. */
void connection_abandon(struct connection *conn)
{
	if (conn->poke >= 0) {
		vgpu_endpoint_abandon(&conn->end);
		close(conn->poke);
	}
	connection_init(conn, conn->api, conn->name);
	conn->lost = true;
}
