// SPDX-License-Identifier: MIT
/* The start and the end of a line. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libvgpu/line/line.h"
#include "libvgpu/util/descriptor.h"

/* GPU drivers spin for as long as they wait, and waking costs five launches. */
#define OPEN_SPIN_SPARE_NS (10 * NSEC_PER_MSEC)
#define OPEN_SPIN_SHARED_NS (150 * NSEC_PER_USEC)

void line_complain(const struct line *line, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "vgpu: %s: %s\n", line->name, text);
}

void line_init(struct line *line, const struct line_api *api, const char *name)
{
	pthread_mutex_init(&line->lock, NULL);
	pthread_cond_init(&line->changed, NULL);
	line->api = api;
	line->name = name;
	line->poke = -1;
	line->sleeping = false;
	list_init(&line->tickets);
}

/* A guest cannot ask, and learns it from the refusal of its channel. */
static bool open_is_under_mps(struct line *line)
{
	struct vgpu_activity activity = { 0 };

	return !vgpu_endpoint_call(&line->end, VGPU_IOC_GET_ACTIVITY,
				   &activity) &&
	       activity.slices;
}

static int open_channel(struct line *line, const char *path, bool is_cpu)
{
	int err = vgpu_endpoint_open(&line->end, path);

	if (!err && !is_cpu && open_is_under_mps(line))
		return -EMEDIUMTYPE;
	if (!err)
		err = vgpu_endpoint_call(&line->end, VGPU_IOC_OPEN_CHANNEL,
					 NULL);
	err = err ?: vgpu_endpoint_start(&line->end);
	if (err)
		return err;
	line->poke =
		vgpu_descriptor_lift(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (line->poke < 0)
		return -errno;
	vgpu_stream_init(&line->stream, line->end.rings, VGPU_SIDE_CLIENT,
			 line->api->commands, line->api->replies);
	vgpu_stream_set_awake(&line->stream, VGPU_AWAKE);
	return 0;
}

static int open_greet(struct line *line, uint64_t context_bytes)
{
	struct vgpu_wire_hello hello = {
		.header.opcode = line->api->hello,
		.major = line->api->major,
		.minor = line->api->minor,
		.features = line->features |
			    (line->is_remote ? VGPU_WIRE_FEATURE_PUSH : 0),
	};
	struct ticket result = { 0 };
	int status = line_request(line, &hello, &result);
	uint32_t major = 0;

	line->worker_due = 0;
	if (result.bytes >= sizeof(major))
		memcpy(&major, result.data, sizeof(major));
	free(result.data);
	line->features &= result.value;
	if (status == VGPU_WIRE_WRONG_MAJOR)
		line_complain(
			line,
			"the host speaks protocol %u and this library %u; upgrade the older one",
			major, line->api->major);
	if (status != VGPU_WIRE_NO_ROOM_FOR_CONTEXT)
		return status ? -ECONNREFUSED : 0;
	line_complain(
		line,
		"a process needs %llu MiB of the memory quota, and less is free (see 'vgpuctl show')",
		context_bytes / MIB);
	return -ENOMEM;
}

int line_open(struct line *line, const char *path,
	      const struct vgpu_fact_list *facts)
{
	bool is_cpu = vgpu_facts_number(facts, VGPU_FACT_TYPE) &
		      VGPU_FACT_TYPE_CPU;
	bool spare = !is_cpu && vgpu_spin_processors() >= 4;
	int err;

	line->lost = false;
	line->worker_due = vgpu_now_ns() + VGPU_LONG_WAIT_NS;
	line->is_remote = vgpu_facts_number(facts, VGPU_FACT_REMOTE);
	line->spin_ns = spare ? OPEN_SPIN_SPARE_NS : OPEN_SPIN_SHARED_NS;
	vgpu_spin_init(&line->spin, spare);
	err = open_channel(line, path, is_cpu);
	if (!err)
		return open_greet(line,
				  vgpu_facts_number(facts,
						    VGPU_FACT_CONTEXT_BYTES));
	if (err == -EUSERS)
		line_complain(line, "it already serves %d processes",
			      VGPU_CHANNELS_MAX);
	else if (err == -EMEDIUMTYPE)
		line_complain(
			line,
			"a space profile on this card runs under MPS, which only CUDA can join, and only directly; use a time profile for OpenCL and forwarded CUDA");
	else
		line_complain(line, "cannot open %s: %s", path, strerror(-err));
	return -ECONNREFUSED;
}

void line_close(struct line *line)
{
	line->lost = true;
	line_fail_tickets(line);
	vgpu_stream_uninit(&line->stream);
	line->stream = (struct vgpu_stream){ 0 };
	vgpu_endpoint_close(&line->end);
	if (line->poke >= 0)
		close(line->poke);
	line->poke = -1;
}

/* The parent's threads, and whatever they were in the middle of, are gone. */
void line_abandon(struct line *line)
{
	if (line->poke >= 0) {
		vgpu_endpoint_abandon(&line->end);
		close(line->poke);
	}
	line_init(line, line->api, line->name);
	line->lost = true;
}
