// SPDX-License-Identifier: MIT
#include "daemon/worker/opencl/backend.h"
#include "daemon/worker/opencl/output.h"
#include "daemon/worker/opencl/queue.h"

static bool greeted;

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

void backend_serve(int channel)
{
	const struct loop_backend backend = {
		.commands = &vgpu_cl_commands,
		.replies = &vgpu_cl_replies,
		.uses_processors = vendor.is_cpu,
		.handle = backend_handle,
		.full = queue_full,
		.advance = queue_advance,
		.settle = queue_settle,
	};

	output_capture();
	loop_run(channel, &backend);
}
