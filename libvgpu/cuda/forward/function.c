// SPDX-License-Identifier: MIT
/* What a program asks about a function, and sets. */
#include <string.h>

#include "libvgpu/cuda/forward/session.h"

#define FUNCTION_THREADS_MAX 0 /* an attribute */
#define FUNCTION_WARP 32

static int function_ask(struct item *function, enum vgpu_cu_question question,
			const uint64_t values[3], int *answer)
{
	struct vgpu_cu_ask ask = { .question = question, .id = function->id };
	uint64_t number;
	int err;

	if (!answer)
		return CUDA_INVALID_VALUE;
	memcpy(ask.values, values, sizeof(ask.values));
	err = session_ask(function->session, ask, &number);
	if (!err)
		*answer = (int)number;
	return err;
}

int function_get(struct call *call)
{
	return CALL_GIVE(call, 0, uint64_t, call->subject->handle);
}

int function_module(struct call *call)
{
	return CALL_GIVE(call, 0, uint64_t, call->subject->parent->handle);
}

int function_name(struct call *call)
{
	return CALL_GIVE(call, 0, const char *, call->subject->name);
}

int function_parameter(struct call *call)
{
	const struct vgpu_cu_parameter *list = call->subject->parameters;

	if (call->args[1] >= call->subject->parameter_count)
		return CUDA_INVALID_VALUE;
	(void)CALL_GIVE(call, 3, size_t, list[call->args[1]].bytes);
	return CALL_GIVE(call, 2, size_t, list[call->args[1]].offset);
}

int function_get_attribute(struct call *call)
{
	return function_ask(call->subject, VGPU_CU_GET_ATTRIBUTE,
			    (uint64_t[3]){ call->args[1] },
			    call_pointer(call, 0));
}

/* The attribute and its value come after a function, and before a kernel. */
int function_set_attribute(struct call *call)
{
	const uint64_t *given = call->args + !call->hook->at;

	memset(call->subject->shapes, 0, sizeof(call->subject->shapes));
	return function_ask(call->subject, VGPU_CU_SET_ATTRIBUTE,
			    (uint64_t[3]){ given[0], given[1] }, &(int){ 0 });
}

int function_set_cache(struct call *call)
{
	return function_ask(call->subject, VGPU_CU_SET_CACHE,
			    (uint64_t[3]){ call->args[1] }, &(int){ 0 });
}

int function_occupancy(struct call *call)
{
	return function_ask(call->subject, VGPU_CU_OCCUPANCY, call->args + 2,
			    call_pointer(call, 0));
}

/* The largest block with which the most threads run at once. */
int function_best_block(struct call *call)
{
	size_t (*shared_bytes)(int threads) = call_pointer(call, 3);
	struct session *session = call->subject->session;
	int limit = (int)call->args[5], most = 0, best = 0, best_count = 0;
	int err = function_ask(call->subject, VGPU_CU_GET_ATTRIBUTE,
			       (uint64_t[3]){ FUNCTION_THREADS_MAX }, &most);

	limit = limit > 0 ? MIN(limit, most) : most;
	for (int threads = limit; !err && threads > 0;
	     threads = (threads - 1) / FUNCTION_WARP * FUNCTION_WARP) {
		uint64_t values[3] = { threads,
				       shared_bytes ? shared_bytes(threads) :
						      call->args[4],
				       call->args[6] };
		int count = 0;

		err = function_ask(call->subject, VGPU_CU_OCCUPANCY, values,
				   &count);
		if ((int64_t)count * threads > (int64_t)best_count * best) {
			best = threads;
			best_count = count;
		}
	}
	best_count *= device_number(session, CUDA_DEVICE_SM_COUNT);
	err = err ?: CALL_GIVE(call, 0, int, best_count);
	return err ?: CALL_GIVE(call, 1, int, best);
}
