// SPDX-License-Identifier: MIT
/* A program on the runtime API, which resets its device and starts again. */
#include <cooperative_groups.h>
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

int main(void)
{
	for (int round = 0; round < 2; round++) {
		int *total, seen = 0;
		void *args[] = { &total };

		cudaMalloc(&total, sizeof(*total));
		cudaMemset(total, 0, sizeof(*total));
		count<<<100, 64>>>(total);
		cudaLaunchCooperativeKernel((void *)count_together, 4, 32,
					    args);
		cudaMemcpy(&seen, total, sizeof(seen), cudaMemcpyDeviceToHost);
		if (cudaGetLastError() || cudaDeviceReset())
			return 1;
		printf("ok round %d %d\n", round, seen);
	}
	return 0;
}
