// SPDX-License-Identifier: MIT
/* The statuses that a forwarded call can return. */
#include "libvgpu/cuda/forward/entry.h"

static const struct error {
	int status;
	const char *name, *text;
} errors[] = {
	{ 0, "CUDA_SUCCESS", "no error" },
	{ 1, "CUDA_ERROR_INVALID_VALUE", "an argument is not valid" },
	{ 2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory" },
	{ 3, "CUDA_ERROR_NOT_INITIALIZED", "cuInit has not succeeded" },
	{ 46, "CUDA_ERROR_DEVICE_UNAVAILABLE",
	  "the vGPU is lost or cannot be opened" },
	{ 100, "CUDA_ERROR_NO_DEVICE", "there is no vGPU with CUDA" },
	{ 101, "CUDA_ERROR_INVALID_DEVICE", "there is no such device" },
	{ 200, "CUDA_ERROR_INVALID_IMAGE", "the image is no valid module" },
	{ 201, "CUDA_ERROR_INVALID_CONTEXT", "there is no valid context" },
	{ 209, "CUDA_ERROR_NO_BINARY_FOR_GPU",
	  "the module has no code for this card" },
	{ 214, "CUDA_ERROR_ECC_UNCORRECTABLE", "the card's memory has failed" },
	{ 215, "CUDA_ERROR_UNSUPPORTED_LIMIT", "the card has no such limit" },
	{ 218, "CUDA_ERROR_INVALID_PTX", "the PTX does not compile" },
	{ 221, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND",
	  "the host lacks the compiler for PTX" },
	{ 222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
	  "the PTX is newer than the host's driver" },
	{ 300, "CUDA_ERROR_INVALID_SOURCE",
	  "the module's source is not valid" },
	{ 301, "CUDA_ERROR_FILE_NOT_FOUND", "the file cannot be read" },
	{ 302, "CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND",
	  "a symbol of the module is not defined" },
	{ 304, "CUDA_ERROR_OPERATING_SYSTEM",
	  "a system call has failed on the host" },
	{ 400, "CUDA_ERROR_INVALID_HANDLE", "a handle is not valid" },
	{ 401, "CUDA_ERROR_ILLEGAL_STATE", "the object is in the wrong state" },
	{ 500, "CUDA_ERROR_NOT_FOUND", "there is no such symbol" },
	{ 600, "CUDA_ERROR_NOT_READY", "the work has not ended" },
	{ 700, "CUDA_ERROR_ILLEGAL_ADDRESS",
	  "a kernel has used a bad address" },
	{ 701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
	  "the launch needs more than the card has" },
	{ 702, "CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel has run for too long" },
	{ 709, "CUDA_ERROR_CONTEXT_IS_DESTROYED",
	  "the context has been destroyed" },
	{ 710, "CUDA_ERROR_ASSERT", "a kernel's assertion has failed" },
	{ 714, "CUDA_ERROR_HARDWARE_STACK_ERROR",
	  "a kernel has spoilt its stack" },
	{ 715, "CUDA_ERROR_ILLEGAL_INSTRUCTION",
	  "a kernel has run a bad instruction" },
	{ 716, "CUDA_ERROR_MISALIGNED_ADDRESS",
	  "a kernel has used a misaligned address" },
	{ 717, "CUDA_ERROR_INVALID_ADDRESS_SPACE",
	  "a kernel has used the wrong address space" },
	{ 718, "CUDA_ERROR_INVALID_PC", "a kernel has jumped out of its code" },
	{ 719, "CUDA_ERROR_LAUNCH_FAILED", "a kernel has failed" },
	{ 720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
	  "the blocks do not all fit at once" },
	{ 800, "CUDA_ERROR_NOT_PERMITTED", "that is not permitted" },
	{ 801, "CUDA_ERROR_NOT_SUPPORTED", "that is not supported" },
	{ 900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
	  "that cannot be captured" },
	{ 901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
	  "an earlier error has spoilt the capture" },
	{ 902, "CUDA_ERROR_STREAM_CAPTURE_MERGE",
	  "that would merge two captures" },
	{ 903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED",
	  "the capture began in another stream" },
	{ 904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED",
	  "a branch of the capture has not joined it" },
	{ 905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION",
	  "that would reach outside the capture" },
	{ 906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT",
	  "the legacy stream would wait for a capture" },
	{ 907, "CUDA_ERROR_CAPTURED_EVENT", "the event is part of a capture" },
	{ 910, "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE",
	  "the graph differs too much for an update" },
	{ 912, "CUDA_ERROR_INVALID_CLUSTER_SIZE",
	  "the cluster's size is not valid" },
	{ 999, "CUDA_ERROR_UNKNOWN", "the cause is unknown" },
};

static int error_give(struct call *call, bool name)
{
	for (const struct error *at = errors; at < errors + ARRAY_SIZE(errors);
	     at++)
		if (at->status == (int)call->args[0])
			return CALL_GIVE(call, 1, const char *,
					 name ? at->name : at->text);
	(void)CALL_GIVE(call, 1, const char *, NULL);
	return CUDA_INVALID_VALUE;
}

int error_name(struct call *call)
{
	return error_give(call, true);
}

int error_text(struct call *call)
{
	return error_give(call, false);
}
