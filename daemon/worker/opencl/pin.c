// SPDX-License-Identifier: MIT
#include "daemon/worker/opencl/pin.h"
#include "daemon/worker/opencl/vendor.h"

/*
 * Drivers move memory by DMA if it lies in a mapped buffer of their own. The
 * client is already writing, so the mapping must not fetch anything. If this
 * fails, the driver stages copies itself.
 */
static void pin_window(struct window *window)
{
	/* NVIDIA's takes as much of the card for it, which no quota covers. */
	if (window->query.flags &
	    (VGPU_WINDOW_IS_EXTRA | VGPU_WINDOW_IS_SHARED))
		return;
	window->pin = cl->clCreateBuffer(vendor.context, CL_MEM_USE_HOST_PTR,
					 window->bytes, window->data, NULL);
	if (window->pin)
		window->pin_mapping = cl->clEnqueueMapBuffer(
			vendor.service, window->pin, CL_TRUE,
			CL_MAP_WRITE_INVALIDATE_REGION, 0, window->bytes, 0,
			NULL, NULL, NULL);
}

static void pin_undo(struct window *window)
{
	if (window->pin_mapping) {
		cl->clEnqueueUnmapMemObject(vendor.service, window->pin,
					    window->pin_mapping, 0, NULL, NULL);
		cl->clFinish(vendor.service);
	}
	if (window->pin)
		cl->clReleaseMemObject(window->pin);
	window->pin = NULL;
	window->pin_mapping = NULL;
}

const struct window_pinning pin_buffers = { pin_window, pin_undo };
