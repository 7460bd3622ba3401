// SPDX-License-Identifier: MIT
/* A program on the runtime API, which resets its device and starts again. */
#include <cooperative_groups.h>
#include <initializer_list>
#include <stdio.h>

__global__ void count(int *total)
{
	atomicAdd(total, 1);
}

__global__ void count_together(int *total)
{
	atomicAdd(total, 1);
	cooperative_groups::this_grid().sync();
	if (!blockIdx.x && !threadIdx.x)
		*total *= 2;
}

/* As libraries do, one launch has all the blocks that the card is said to hold. */
static void count_on_all(int *total)
{
	cudaLaunchAttribute together = { cudaLaunchAttributeCooperative };
	cudaLaunchConfig_t launch = { .blockDim = 1024,
				      .attrs = &together,
				      .numAttrs = 1 };
	void *args[] = { &total };
	int units, each;

	together.val.cooperative = 1;
	cudaDeviceGetAttribute(&units, cudaDevAttrMultiProcessorCount, 0);
	cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, count_together,
						      1024, 0);
	for (int used : { 1, min(units, 24), units }) {
		launch.gridDim = used * each;
		cudaLaunchCooperativeKernel((void *)count_together,
					    launch.gridDim, 1024, args);
		cudaLaunchKernelEx(&launch, count_together, total);
	}
}

int main(void)
{
	for (int round = 0; round < 2; round++) {
		int *total, seen = 0;

		cudaMalloc(&total, sizeof(*total));
		cudaMemset(total, 0, sizeof(*total));
		count<<<100, 64>>>(total);
		count_on_all(total);
		cudaMemcpy(&seen, total, sizeof(seen), cudaMemcpyDeviceToHost);
		if (cudaGetLastError() || cudaDeviceReset())
			return 1;
		printf("ok round %d %d\n", round, seen);
	}
	return 0;
}
