// SPDX-License-Identifier: MIT
/* Commands that only order others. They need no lease. */
#include "daemon/worker/opencl/command.h"

static cl_int marker_prepare(struct command *command)
{
	const struct vgpu_cl_marker *marker = command->message;

	command->follows_all = !marker->order.waits_count;
	command->is_barrier = marker->barrier;
	return CL_SUCCESS;
}

static cl_int marker_submit(struct command *command, const struct order *order)
{
	if (command->is_barrier)
		return cl->clEnqueueBarrierWithWaitList(order->queue,
							ORDER(order));
	return cl->clEnqueueMarkerWithWaitList(order->queue, ORDER(order));
}

const struct command_type marker_command = {
	.prepare = marker_prepare,
	.submit = marker_submit,
};

static cl_int finish_prepare(struct command *command)
{
	command->follows_all = true;
	return CL_SUCCESS;
}

/* The queue ends it, when nothing is left in flight. */
const struct command_type finish_command = { .prepare = finish_prepare };
