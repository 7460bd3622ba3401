// SPDX-License-Identifier: MIT
/* Every call that gives the device work. */
#include "libvgpu/cuda/direct/memory/memory.h"
#include "libvgpu/cuda/direct/memory/pool.h"
#include "libvgpu/cuda/direct/runtime/placement.h"
#include "libvgpu/cuda/direct/runtime/work.h"
#include "libvgpu/gate/estimate.h"

static int submit_perform(struct call *call, struct work *work)
{
	return work->copy_bytes ? steering_wait_for_some(call) :
				  call_vendor_work(call);
}

static int submit(struct call *call, struct work *work)
{
	return work_submit(call, work, submit_perform);
}

static int submit_sized(struct call *call, uint64_t size, bool crosses_bus)
{
	struct work work = {
		.stream = call_stream(call),
		.key = vgpu_estimate_key((uintptr_t)call->hook + crosses_bus,
					 size),
		.copy_bytes = crosses_bus ? size : 0,
	};

	return submit(call, &work);
}

int submit_work(struct call *call)
{
	return submit_sized(call, call_size(call), false);
}

int submit_host_copy(struct call *call)
{
	return submit_sized(call, call_size(call), true);
}

/* The driver fails to describe ordinary memory, and memory that is away. */
static bool submit_is_host(uint64_t address)
{
	unsigned int type = CUDA_MEMORY_HOST;

	if (driver.cuPointerGetAttribute(&type, CUDA_POINTER_MEMORY_TYPE,
					 address))
		return !paging_is_on() || !memory_is_pageable(address);
	return type == CUDA_MEMORY_HOST;
}

static bool submit_crosses(uint64_t one, uint64_t other)
{
	return submit_is_host(one) != submit_is_host(other);
}

int submit_any_copy(struct call *call)
{
	return submit_sized(call, call_size(call),
			    submit_crosses(call->args[0], call->args[1]));
}

static bool submit_side_is_host(const struct cuda_copy_memory *memory)
{
	return memory->type == CUDA_MEMORY_UNIFIED ?
		       submit_is_host(memory->device) :
		       memory->type == CUDA_MEMORY_HOST;
}

int submit_plane_copy(struct call *call)
{
	const struct cuda_plane_copy *copy = call_pointer(call, 0);

	if (!copy)
		return CUDA_INVALID_VALUE;
	return submit_sized(
		call, copy->size[0] * copy->size[1],
		submit_side_is_host(&copy->sides[0].memory) !=
			submit_side_is_host(&copy->sides[1].memory));
}

int submit_volume_copy(struct call *call)
{
	const struct cuda_volume_copy *copy = call_pointer(call, 0);

	if (!copy)
		return CUDA_INVALID_VALUE;
	return submit_sized(
		call, copy->size[0] * copy->size[1] * copy->size[2],
		submit_side_is_host(&copy->sides[0].memory) !=
			submit_side_is_host(&copy->sides[1].memory));
}

int submit_copies(struct call *call)
{
	const uint64_t *targets = call_pointer(call, 0);
	const uint64_t *sources = call_pointer(call, 1);
	const size_t *sizes = call_pointer(call, 2);
	struct work work = { .stream = call_stream(call) };
	uint64_t bytes = 0;

	for (size_t i = 0; targets && sources && sizes && i < call->args[3];
	     i++) {
		bytes += sizes[i];
		if (submit_crosses(targets[i], sources[i]))
			work.copy_bytes += sizes[i];
	}
	work.key = vgpu_estimate_key((uintptr_t)call->hook, bytes);
	return submit(call, &work);
}

static bool submit_operand_is_host(const struct cuda_operand *side)
{
	return side->type == CUDA_OPERAND_POINTER &&
	       submit_is_host(side->address);
}

/* An element of an array counts as one byte. */
int submit_box_copies(struct call *call)
{
	const struct cuda_box_copy *copies = call_pointer(call, call->hook->at);
	struct work work = { .stream = call_stream(call) };
	uint64_t bytes = 0;

	for (size_t i = 0; copies && i < call_size(call); i++) {
		const struct cuda_box_copy *copy = &copies[i];
		uint64_t own = copy->size[0] * copy->size[1] * copy->size[2];

		bytes += own;
		if (submit_operand_is_host(&copy->sides[0]) !=
		    submit_operand_is_host(&copy->sides[1]))
			work.copy_bytes += own;
	}
	work.key = vgpu_estimate_key((uintptr_t)call->hook, bytes);
	return submit(call, &work);
}

static int submit_launch(struct call *call, struct work *work,
			 enum launch_form form)
{
	const struct placement *placement = process.placement;

	return placement ? placement->launch(call, work, form) :
			   submit(call, work);
}

static int submit_grid(struct call *call, enum launch_form form)
{
	const uint64_t *args = call->args;
	struct work work = {
		.stream = call_stream(call),
		.key = vgpu_estimate_key(args[0], work_volume(args[1], args[2],
							      args[3])),
	};

	return submit_launch(call, &work, form);
}

int submit_kernel(struct call *call)
{
	return throttle_lets_pass() ? throttle_pass(call) :
				      submit_grid(call, LAUNCH_PLAIN);
}

int submit_cooperative_kernel(struct call *call)
{
	return submit_grid(call, LAUNCH_COOPERATIVE);
}

int submit_configured_kernel(struct call *call)
{
	const struct cuda_launch *launch = call_pointer(call, 0);
	struct work work = { 0 };

	if (throttle_lets_pass())
		return throttle_pass(call);
	if (!launch)
		return CUDA_INVALID_VALUE;
	work.stream = call_name_stream(call, launch->stream);
	work.key = vgpu_estimate_key(
		call->args[1],
		work_volume(launch->grid[0], launch->grid[1], launch->grid[2]));
	return submit_launch(call, &work, LAUNCH_CONFIGURED);
}

/* One grid on several cards: they end together, so the first stands for all. */
int submit_kernels(struct call *call)
{
	const struct cuda_device_launch *first = call_pointer(call, 0);
	struct work work = { 0 };

	if (!first || !(uint32_t)call->args[1])
		return CUDA_INVALID_VALUE;
	work.stream = call_name_stream(call, first->stream);
	work.key =
		vgpu_estimate_key((uintptr_t)first->function, first->grid[0]);
	return submit(call, &work);
}

int submit_graph(struct call *call)
{
	struct work work = { .stream = call_stream(call),
			     .key = vgpu_estimate_key(call->args[0], 1) };
	int err =
		capture_has(work.stream) ?
			CUDA_OK :
			pool_prepare_graph(call_pointer(call, 0), work.stream);

	return err ?: submit_launch(call, &work, LAUNCH_GRAPH);
}

/* A mark behind a wait for the host would keep the gate from draining. */
int submit_wait(struct call *call)
{
	pthread_mutex_lock(&process.lock);
	inflight_mark_all(&process.inflight, true);
	pthread_mutex_unlock(&process.lock);
	return paging_touch(call);
}

int submit_destroy_stream(struct call *call)
{
	if (process.placement)
		process.placement->forget_stream(call_stream(call));
	pthread_mutex_lock(&process.lock);
	inflight_forget_stream(&process.inflight, call_stream(call));
	capture_forget_stream(call_stream(call));
	pthread_mutex_unlock(&process.lock);
	return call_vendor(call);
}
