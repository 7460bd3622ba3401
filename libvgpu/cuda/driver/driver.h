/* SPDX-License-Identifier: MIT */
/* The vendor's functions that the direct library and the worker call. */
#ifndef CUDA_DRIVER_H
#define CUDA_DRIVER_H

#include "libvgpu/cuda/abi.h"

#define DRIVER_NEEDED(X)                                                     \
	X(cuCtxGetCurrent, void **context)                                   \
	X(cuCtxGetDevice, int *device)                                       \
	X(cuCtxPopCurrent_v2, void **context)                                \
	X(cuCtxPushCurrent_v2, void *context)                                \
	X(cuCtxSynchronize, void)                                            \
	X(cuDeviceGetAttribute, int *value, int which, int device)           \
	X(cuDeviceGetCount, int *count)                                      \
	X(cuDeviceGetDefaultMemPool, void **pool, int device)                \
	X(cuDeviceGetGraphMemAttribute, int device, int which, void *value)  \
	X(cuDeviceGetMemPool, void **pool, int device)                       \
	X(cuDeviceGraphMemTrim, int device)                                  \
	X(cuDevicePrimaryCtxGetState, int device, unsigned int *flags,       \
	  int *active)                                                       \
	X(cuDriverGetVersion, int *version)                                  \
	X(cuEventCreate, void **event, unsigned int flags)                   \
	X(cuEventDestroy_v2, void *event)                                    \
	X(cuEventQuery, void *event)                                         \
	X(cuEventRecord, void *event, void *stream)                          \
	X(cuGetProcAddress, const char *name, void **address, int version,   \
	  uint64_t flags)                                                    \
	X(cuGraphGetNodes, void *graph, void **nodes, size_t *count)         \
	X(cuGraphMemAllocNodeGetParams, void *node,                          \
	  struct cuda_alloc_node *alloc)                                     \
	X(cuGraphMemFreeNodeGetParams, void *node, uint64_t *address)        \
	X(cuGraphNodeGetType, void *node, int *type)                         \
	X(cuGraphUpload, void *graph, void *stream)                          \
	X(cuLaunchKernel, void *function, uint32_t gx, uint32_t gy,          \
	  uint32_t gz, uint32_t bx, uint32_t by, uint32_t bz,                \
	  uint32_t shared_bytes, void *stream, void **args, void **extra)    \
	X(cuMemAddressFree, uint64_t address, size_t bytes)                  \
	X(cuMemAddressReserve, uint64_t *address, size_t bytes,              \
	  size_t alignment, uint64_t hint, uint64_t flags)                   \
	X(cuMemCreate, uint64_t *handle, size_t bytes,                       \
	  const struct cuda_allocation *kind, uint64_t flags)                \
	X(cuMemFreeAsync, uint64_t address, void *stream)                    \
	X(cuMemFreeHost, void *data)                                         \
	X(cuMemFree_v2, uint64_t address)                                    \
	X(cuMemGetAllocationGranularity, size_t *bytes,                      \
	  const struct cuda_allocation *kind, int which)                     \
	X(cuMemHostAlloc, void **data, size_t bytes, unsigned int flags)     \
	X(cuMemMap, uint64_t address, size_t bytes, size_t offset,           \
	  uint64_t handle, uint64_t flags)                                   \
	X(cuMemPoolGetAttribute, void *pool, int which, void *value)         \
	X(cuMemPoolTrimTo, void *pool, size_t bytes)                         \
	X(cuMemRelease, uint64_t handle)                                     \
	X(cuMemSetAccess, uint64_t address, size_t bytes,                    \
	  const struct cuda_access *access, size_t count)                    \
	X(cuMemUnmap, uint64_t address, size_t bytes)                        \
	X(cuMemcpyDtoHAsync_v2, void *to, uint64_t from, size_t bytes,       \
	  void *stream)                                                      \
	X(cuMemcpyHtoDAsync_v2, uint64_t to, const void *from, size_t bytes, \
	  void *stream)                                                      \
	X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int *blocks, \
	  void *function, int threads, size_t shared_bytes,                  \
	  unsigned int flags)                                                \
	X(cuPointerGetAttribute, void *value, int which, uint64_t address)   \
	X(cuStreamDestroy_v2, void *stream)                                  \
	X(cuStreamGetCtx, void *stream, void **context)                      \
	X(cuStreamGetPriority, void *stream, int *priority)                  \
	X(cuStreamIsCapturing, void *stream, int *status)                    \
	X(cuStreamQuery, void *stream)                                       \
	X(cuStreamSynchronize, void *stream)                                 \
	X(cuStreamWaitEvent, void *stream, void *event, unsigned int flags)  \
	X(cuThreadExchangeStreamCaptureMode, int *mode)

/* Only space profiles and checkpoints need these, and for them CUDA 12.5. */
#define DRIVER_OPTIONAL(X)                                                    \
	X(cuDeviceGetUuid_v2, uint8_t *uuid, int device)                      \
	X(cuLibraryGetModule, void **module, void *library)                   \
	X(cuLibraryUnload, void *library)                                     \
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

/* Only a worker needs these, and for them CUDA 12.4. */
#define DRIVER_FORWARDED(X)                                                   \
	X(cuCtxGetLimit, size_t *value, int which)                            \
	X(cuCtxGetStreamPriorityRange, int *least, int *greatest)             \
	X(cuCtxSetCurrent, void *context)                                     \
	X(cuCtxSetLimit, int which, size_t value)                             \
	X(cuDevicePrimaryCtxRetain, void **context, int device)               \
	X(cuEventElapsedTime, float *ms, void *start, void *end)              \
	X(cuEventRecordWithFlags, void *event, void *stream,                  \
	  unsigned int flags)                                                 \
	X(cuFuncGetAttribute, int *value, int which, void *function)          \
	X(cuFuncGetParamInfo, void *function, size_t index, size_t *offset,   \
	  size_t *bytes)                                                      \
	X(cuFuncSetAttribute, void *function, int which, int value)           \
	X(cuFuncSetCacheConfig, void *function, int config)                   \
	X(cuGraphAddDependencies, void *graph, void *const *from,             \
	  void *const *to, size_t count)                                      \
	X(cuGraphAddEmptyNode, void **node, void *graph, void *const *after,  \
	  size_t count)                                                       \
	X(cuGraphAddKernelNode_v2, void **node, void *graph,                  \
	  void *const *after, size_t count,                                   \
	  const struct cuda_kernel_node *kernel)                              \
	X(cuGraphAddMemcpyNode, void **node, void *graph, void *const *after, \
	  size_t count, const struct cuda_volume_copy *copy, void *context)   \
	X(cuGraphAddMemsetNode, void **node, void *graph, void *const *after, \
	  size_t count, const struct cuda_fill_node *fill, void *context)     \
	X(cuGraphCreate, void **graph, unsigned int flags)                    \
	X(cuGraphDestroy, void *graph)                                        \
	X(cuGraphExecDestroy, void *executable)                               \
	X(cuGraphExecKernelNodeSetParams_v2, void *executable, void *node,    \
	  const struct cuda_kernel_node *kernel)                              \
	X(cuGraphExecUpdate_v2, void *executable, void *graph,                \
	  struct cuda_update *result)                                         \
	X(cuGraphInstantiateWithFlags, void **executable, void *graph,        \
	  uint64_t flags)                                                     \
	X(cuGraphLaunch, void *executable, void *stream)                      \
	X(cuInit, unsigned int flags)                                         \
	X(cuLaunchKernelEx, const struct cuda_launch *launch, void *function, \
	  void **args, void **extra)                                          \
	X(cuMemAlloc_v2, uint64_t *address, size_t bytes)                     \
	X(cuMemGetInfo_v2, size_t *unused, size_t *total)                     \
	X(cuMemHostGetDevicePointer_v2, uint64_t *address, void *data,        \
	  unsigned int flags)                                                 \
	X(cuMemHostRegister_v2, void *data, size_t bytes, unsigned int flags) \
	X(cuMemHostUnregister, void *data)                                    \
	X(cuMemcpy3DAsync_v2, const struct cuda_volume_copy *copy,            \
	  void *stream)                                                       \
	X(cuMemcpyDtoDAsync_v2, uint64_t to, uint64_t from, size_t bytes,     \
	  void *stream)                                                       \
	X(cuMemsetD2D16Async, uint64_t to, size_t pitch, uint16_t value,      \
	  size_t width, size_t rows, void *stream)                            \
	X(cuMemsetD2D32Async, uint64_t to, size_t pitch, uint32_t value,      \
	  size_t width, size_t rows, void *stream)                            \
	X(cuMemsetD2D8Async, uint64_t to, size_t pitch, uint8_t value,        \
	  size_t width, size_t rows, void *stream)                            \
	X(cuMemsetD16Async, uint64_t to, uint16_t value, size_t count,        \
	  void *stream)                                                       \
	X(cuMemsetD32Async, uint64_t to, uint32_t value, size_t count,        \
	  void *stream)                                                       \
	X(cuMemsetD8Async, uint64_t to, uint8_t value, size_t count,          \
	  void *stream)                                                       \
	X(cuModuleGetFunction, void **function, void *module,                 \
	  const char *name)                                                   \
	X(cuModuleGetGlobal_v2, uint64_t *address, size_t *bytes,             \
	  void *module, const char *name)                                     \
	X(cuModuleLoadDataEx, void **module, const void *image,               \
	  unsigned int count, int *options, uintptr_t *values)                \
	X(cuModuleUnload, void *module)                                       \
	X(cuStreamBeginCapture_v2, void *stream, int mode)                    \
	X(cuStreamCreateWithPriority, void **stream, unsigned int flags,      \
	  int priority)                                                       \
	X(cuStreamEndCapture, void *stream, void **graph)

#define DRIVER_MEMBER(name, ...) int (*name)(__VA_ARGS__);

extern struct driver {
	void *library; /* as dlopen() gave it */
	DRIVER_NEEDED(DRIVER_MEMBER)
	DRIVER_OPTIONAL(DRIVER_MEMBER)
	DRIVER_FORWARDED(DRIVER_MEMBER)
} driver;

/* Fills the table. Returns the name of a function that it needs and lacks, or NULL. */
const char *driver_bind(void *library, bool for_worker);

/* 90 for sm_90. */
static inline unsigned int driver_arch(int device)
{
	int major = 0, minor = 0;

	driver.cuDeviceGetAttribute(&major, CUDA_DEVICE_MAJOR, device);
	driver.cuDeviceGetAttribute(&minor, CUDA_DEVICE_MINOR, device);
	return 10 * major + minor;
}

#endif
