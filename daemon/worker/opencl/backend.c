// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/worker/opencl/backend.h"
#include "daemon/worker/opencl/output.h"
#include "daemon/worker/opencl/program.h"
#include "daemon/worker/opencl/queue.h"

#define BACKEND_KEPT_MAX 16384
#define BACKEND_KEPT_BYTES_MAX (256 * MIB)

bool backend_pushes;
static bool greeted;
static size_t kept_count, kept_bytes;

void backend_keep(const struct vgpu_header *message)
{
	kept_count++;
	kept_bytes += message->bytes;
}

void backend_let_go(const struct vgpu_header *message)
{
	kept_count--;
	kept_bytes -= message->bytes;
}

static bool backend_full(void)
{
	return kept_count >= BACKEND_KEPT_MAX ||
	       kept_bytes >= BACKEND_KEPT_BYTES_MAX;
}

void backend_complain(const char *format, ...)
{
	char text[256];
	struct vgpu_cl_complaint reply = { .header.opcode = VGPU_CL_COMPLAINT,
					   .text = text };
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	reply.text_count = strlen(text);
	loop_send(&reply.header);
}

void backend_answer_data(uint32_t ticket, cl_int status, uint64_t value,
			 const void *data, size_t bytes)
{
	struct vgpu_cl_result result = {
		.header.opcode = VGPU_CL_RESULT,
		.ticket = ticket,
		.status = status,
		.value = value,
		.data = data,
		.data_count = bytes,
	};

	if (ticket)
		loop_send(&result.header);
}

bool backend_charge(uint64_t bytes)
{
	struct vgpu_charge charge = { .bytes = bytes };

	return !bytes ||
	       !vgpu_endpoint_call(&loop_end, VGPU_IOC_CHARGE_MEMORY, &charge);
}

void backend_uncharge(uint64_t bytes)
{
	struct vgpu_charge charge = { .bytes = bytes };

	if (bytes)
		vgpu_endpoint_call(&loop_end, VGPU_IOC_UNCHARGE_MEMORY,
				   &charge);
}

static bool backend_charge_context(void)
{
	static struct vgpu_fact_list facts;

	return !loop_end.ops->get_facts(&loop_end, &facts) &&
	       backend_charge(
		       vgpu_facts_number(&facts, VGPU_FACT_CONTEXT_BYTES));
}

void handle_hello(const struct vgpu_cl_hello *message)
{
	static const uint32_t version[] = { VGPU_CL_MAJOR, VGPU_CL_MINOR };
	cl_int status = CL_SUCCESS;

	if (message->major != VGPU_CL_MAJOR)
		status = VGPU_CL_WRONG_MAJOR;
	else if (!greeted && !backend_charge_context())
		status = VGPU_CL_NO_ROOM_FOR_CONTEXT;
	greeted |= !status;
	backend_pushes = message->features & VGPU_CL_FEATURE_PUSH;
	backend_answer_data(message->ticket, status,
			    message->features & VGPU_CL_FEATURES, version,
			    sizeof(version));
}

void handle_release(const struct vgpu_cl_release *message)
{
	object_forget(message->id);
}

#define BACKEND_HANDLE(name, opcode)                  \
	case opcode:                                  \
		handle_##name((const void *)message); \
		break;

#define BACKEND_ENQUEUE(name, opcode)                              \
	case opcode:                                               \
		queue_add(&name##_command, (const void *)message); \
		break;

static void backend_handle(const struct vgpu_header *message)
{
	if (!greeted && message->opcode != VGPU_CL_HELLO)
		log_fatal("the client sent a command before its hello");
	switch (message->opcode) {
		VGPU_CL_FOR_EACH_NOTICE(BACKEND_HANDLE)
		VGPU_CL_FOR_EACH_REQUEST(BACKEND_HANDLE)
		VGPU_CL_FOR_EACH_ENQUEUE(BACKEND_ENQUEUE)
	}
}

static uint64_t backend_settle(uint64_t now, bool quiet)
{
	uint64_t queues = queue_settle(now, quiet),
		 builds = program_settle(now);

	return MIN(queues, builds);
}

void backend_serve(int channel, unsigned int build_ms)
{
	const struct loop_backend backend = {
		.commands = &vgpu_cl_commands,
		.replies = &vgpu_cl_replies,
		.uses_processors = vendor.is_cpu,
		.handle = backend_handle,
		.full = backend_full,
		.advance = queue_advance,
		.settle = backend_settle,
	};

	program_limit_builds(build_ms);
	output_capture();
	loop_run(channel, &backend);
}
