/* SPDX-License-Identifier: MIT */
/*
 * Our libcuda.so.1 has the vendor's as a dependency, under another name. So the
 * dynamic linker and dlsym() find here the calls of cuda.spec, and there all
 * the rest, which cost nothing and may be newer than this library.
 */
#ifndef CUDA_DRIVER_H
#define CUDA_DRIVER_H

#include "libvgpu/cuda/abi.h"

#define CALL_ARGS_MAX 11

/* A line of cuda.spec. A role that it does not have is -1. */
struct hook {
	const char *symbol, *name;
	int since;
	void *own;
	bool per_thread;
	int stream, size[2], at;
	void *vendors;
};

/* Only the low half of an argument that is an int means anything. */
struct call {
	const struct hook *hook;
	uint64_t args[CALL_ARGS_MAX];
};

extern struct hook hooks[];

#include "libvgpu/cuda/direct/handlers.h"

/* The vendor's functions that we call ourselves. */
#define DRIVER_NEEDED(X)                                                    \
	X(cuCtxGetCurrent, void **context)                                  \
	X(cuCtxGetDevice, int *device)                                      \
	X(cuCtxPopCurrent_v2, void **context)                               \
	X(cuCtxPushCurrent_v2, void *context)                               \
	X(cuDeviceGetAttribute, int *value, int which, int device)          \
	X(cuDeviceGetCount, int *count)                                     \
	X(cuDeviceGetDefaultMemPool, void **pool, int device)               \
	X(cuDeviceGetGraphMemAttribute, int device, int which, void *value) \
	X(cuDeviceGetMemPool, void **pool, int device)                      \
	X(cuDeviceGraphMemTrim, int device)                                 \
	X(cuDevicePrimaryCtxGetState, int device, unsigned int *flags,      \
	  int *active)                                                      \
	X(cuDriverGetVersion, int *version)                                 \
	X(cuEventCreate, void **event, unsigned int flags)                  \
	X(cuEventDestroy_v2, void *event)                                   \
	X(cuEventQuery, void *event)                                        \
	X(cuEventRecord, void *event, void *stream)                         \
	X(cuGetProcAddress, const char *name, void **address, int version,  \
	  uint64_t flags)                                                   \
	X(cuGraphUpload, void *graph, void *stream)                         \
	X(cuMemFreeAsync, uint64_t address, void *stream)                   \
	X(cuMemFree_v2, uint64_t address)                                   \
	X(cuMemPoolGetAttribute, void *pool, int which, void *value)        \
	X(cuMemPoolTrimTo, void *pool, size_t bytes)                        \
	X(cuPointerGetAttribute, void *value, int which, uint64_t address)  \
	X(cuStreamDestroy_v2, void *stream)                                 \
	X(cuStreamGetCtx, void *stream, void **context)                     \
	X(cuStreamGetPriority, void *stream, int *priority)                 \
	X(cuStreamIsCapturing, void *stream, int *status)                   \
	X(cuStreamSynchronize, void *stream)                                \
	X(cuStreamWaitEvent, void *stream, void *event, unsigned int flags) \
	X(cuThreadExchangeStreamCaptureMode, int *mode)

/* Only space profiles need these, which came with CUDA 12.5. */
#define DRIVER_OPTIONAL(X)                                                    \
	X(cuDevResourceGenerateDesc, void **description,                      \
	  struct cuda_resource *groups, unsigned int count)                   \
	X(cuDevSmResourceSplitByCount, struct cuda_resource *groups,          \
	  unsigned int *count, const struct cuda_resource *whole,             \
	  struct cuda_resource *rest, unsigned int flags, unsigned int least) \
	X(cuDeviceGetDevResource, int device, struct cuda_resource *whole,    \
	  int type)                                                           \
	X(cuGreenCtxCreate, void **green, void *description, int device,      \
	  unsigned int flags)                                                 \
	X(cuGreenCtxDestroy, void *green)                                     \
	X(cuGreenCtxStreamCreate, void **stream, void *green,                 \
	  unsigned int flags, int priority)

#define DRIVER_MEMBER(name, ...) int (*name)(__VA_ARGS__);

extern struct driver {
	DRIVER_NEEDED(DRIVER_MEMBER)
	DRIVER_OPTIONAL(DRIVER_MEMBER)
} driver;

/* The result for a call that cannot go to its handler, or 0. */
int driver_admit(const struct call *call);

/* The C calling conventions that CUDA runs on ignore spare arguments. */
static inline int call_vendor(const struct call *call)
{
	int (*vendors)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
		       uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
		       uint64_t) = call->hook->vendors;
	const uint64_t *a = call->args;

	return vendors(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8],
		       a[9], a[10]);
}

static inline void *call_pointer(const struct call *call, int index)
{
	return (void *)call->args[index];
}

/* Spells out which default stream a NULL means. */
static inline void *call_name_stream(const struct call *call, void *stream)
{
	if (stream)
		return stream;
	return call->hook->per_thread ? CUDA_STREAM_PER_THREAD :
					CUDA_STREAM_LEGACY;
}

static inline void *call_stream(const struct call *call)
{
	int index = call->hook->stream;

	return call_name_stream(call,
				index < 0 ? NULL : call_pointer(call, index));
}

static inline uint64_t call_size(const struct call *call)
{
	const int *size = call->hook->size;

	return (size[0] < 0 ? 1 : call->args[size[0]]) *
	       (size[1] < 0 ? 1 : call->args[size[1]]);
}

#endif
