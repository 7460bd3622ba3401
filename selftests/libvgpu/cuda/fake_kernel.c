// SPDX-License-Identifier: MIT
/* The fake's modules, whose one kernel is `advance` of selftests/lib/libcuda.py. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/libvgpu/cuda/fake.h"

#define FAKE_INVALID_PTX 218

uint64_t fake_module_bytes, fake_kernels_until;

/* A module is the memory that it takes, which its text says. */
FAKE(cuModuleLoadData, uint64_t **module, const char *image)
{
	const char *ballast = strstr(image, "ballast[");

	if (!strstr(image, ".entry"))
		return FAKE_INVALID_PTX;
	*module = malloc(sizeof(**module));
	**module = ballast ? strtoull(strchr(ballast, '[') + 1, NULL, 10) : 0;
	fake_module_bytes += **module;
	return CUDA_OK;
}

FAKE(cuModuleLoadDataEx, uint64_t **module, const char *image,
     unsigned int count, const int *options, char **values)
{
	int err = cuModuleLoadData(module, image);

	for (unsigned int i = 0; err && i < count; i++)
		if (options[i] == CUDA_JIT_ERROR_LOG)
			snprintf(values[i], (size_t)values[i + 1],
				 "ptxas fatal: no entry");
	return err;
}

FAKE(cuModuleUnload, uint64_t *module)
{
	fake_module_bytes -= *module;
	free(module);
	return CUDA_OK;
}

FAKE(cuModuleGetFunction, void **function, void *module, const char *name)
{
	*function = module;
	return strcmp(name, "advance") != 0 ? CUDA_NOT_FOUND : CUDA_OK;
}

FAKE(cuModuleGetGlobal_v2, void)
{
	return CUDA_NOT_FOUND;
}

FAKE(cuFuncGetParamInfo, void *function, size_t index, size_t *offset,
     size_t *bytes)
{
	*offset = 8 * index;
	*bytes = index ? 4 : 8;
	return index < 2 ? CUDA_OK : CUDA_INVALID_VALUE;
}

FAKE(cuFuncGetAttribute, int *value, int which, void *function)
{
	*value = which ? 0 : 1024;
	return CUDA_OK;
}

FAKE(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int *blocks,
     void *function, int threads)
{
	*blocks = 2048 / threads;
	return CUDA_OK;
}

static struct operation fake_kernel(const uint32_t grid[3],
				    const uint32_t block[3], uint32_t **args)
{
	return (struct operation){ .kernel = { *(uint32_t **)args[0],
					       (uint64_t)grid[0] * block[0],
					       *args[1] } };
}

/* A kernel's second argument is its length in microseconds. */
int fake_launch(struct stream *stream, const uint32_t grid[3],
		const uint32_t block[3], uint32_t **args)
{
	struct operation operation;
	int err = fake_take_heap();

	if (err)
		return err;
	if (fake_has_data()) {
		if (block[0] > 1024)
			return CUDA_INVALID_VALUE;
		operation = fake_kernel(grid, block, args);
		fake_perform(stream, &operation);
	}
	fake_run(stream, *args[1] * NSEC_PER_USEC);
	fake_kernels_until =
		MAX(fake_kernels_until, fake_stream(stream)->busy_until);
	return CUDA_OK;
}

#define FAKE_LAUNCH(name)                                                 \
	FAKE(name, void *function, unsigned int gx, unsigned int gy,      \
	     unsigned int gz, unsigned int bx, unsigned int by,           \
	     unsigned int bz, unsigned int shared, struct stream *stream, \
	     uint32_t **args)                                             \
	{                                                                 \
		return fake_launch(stream, (uint32_t[]){ gx, gy, gz },    \
				   (uint32_t[]){ bx, by, bz }, args);     \
	}

FAKE_LAUNCH(cuLaunchKernel)
FAKE_LAUNCH(cuLaunchKernel_ptsz)
FAKE_LAUNCH(cuLaunchCooperativeKernel)

FAKE(cuLaunchKernelEx, const struct cuda_launch *launch, void *function,
     uint32_t **args)
{
	return fake_launch(launch->stream, launch->grid, launch->block, args);
}

FAKE(cuGraphExecKernelNodeSetParams_v2, struct graph *graph, size_t node,
     const struct cuda_kernel_node *kernel)
{
	graph->operations[node - 1] = fake_kernel(kernel->grid, kernel->block,
						  (uint32_t **)kernel->args);
	return CUDA_OK;
}

FAKE(cuGraphAddKernelNode_v2, size_t *node, struct graph *graph, void *after,
     size_t count, const struct cuda_kernel_node *kernel)
{
	*node = ++graph->count;
	return cuGraphExecKernelNodeSetParams_v2(graph, *node, kernel);
}
