// SPDX-License-Identifier: MIT
#include <sys/mman.h>

#include "daemon/worker/opencl/window.h"

static struct window *windows[VGPU_WINDOWS_MAX];

struct window *window_find(uint32_t id)
{
	return id < ARRAY_SIZE(windows) ? windows[id] : NULL;
}

static void window_destroy(struct object *object)
{
	struct window *window = container_of(object, struct window, object);

	if (window->pin_mapping) {
		cl->clEnqueueUnmapMemObject(vendor.service, window->pin,
					    window->pin_mapping, 0, NULL, NULL);
		cl->clFinish(vendor.service);
	}
	if (window->pin)
		cl->clReleaseMemObject(window->pin);
	munmap(window->data, window->bytes);
	backend_answer(window->ticket, CL_SUCCESS);
}

static const struct object_type window_type = { window_destroy };

/*
 * Drivers move memory by DMA if it lies in a mapped buffer of their own. The
 * client is already writing, so the mapping must not fetch anything. If this
 * fails, the driver stages copies itself.
 */
static void window_pin(struct job *job)
{
	struct window *window = container_of(job, struct window, job);

	window->pin = cl->clCreateBuffer(vendor.context, CL_MEM_USE_HOST_PTR,
					 window->bytes, window->data, NULL);
	if (window->pin)
		window->pin_mapping = cl->clEnqueueMapBuffer(
			vendor.service, window->pin, CL_TRUE,
			CL_MAP_WRITE_INVALIDATE_REGION, 0, window->bytes, 0,
			NULL, NULL, NULL);
}

static void window_pinned(struct job *job)
{
	struct window *window = container_of(job, struct window, job);

	window->ready = true;
	object_put(&window->object);
}

void handle_attach_window(const struct vgpu_cl_attach_window *message)
{
	struct vgpu_window query = { .id = message->window };
	struct window *window;
	void *data;

	if (query.id <= VGPU_WINDOW_RINGS || query.id >= ARRAY_SIZE(windows) ||
	    windows[query.id] ||
	    vgpu_endpoint_map(&loop_end, VGPU_IOC_WINDOW_QUERY, &query,
			      &data)) {
		backend_answer(message->ticket, CL_OUT_OF_HOST_MEMORY);
		return;
	}
	window = object_new(&window_type, sizeof(*window));
	window->data = data;
	window->bytes = query.bytes;
	window->ready = vendor.is_cpu;
	windows[message->window] = window;
	if (!window->ready) {
		window->job.run = window_pin;
		window->job.done = window_pinned;
		object_get(&window->object);
		loop_start_job(&window->job);
	}
	backend_answer(message->ticket, CL_SUCCESS);
}

void handle_detach_window(const struct vgpu_cl_detach_window *message)
{
	struct window *window = window_find(message->window);

	if (!window) {
		backend_answer(message->ticket, CL_INVALID_VALUE);
		return;
	}
	windows[message->window] = NULL;
	window->ticket = message->ticket;
	object_put(&window->object);
}
