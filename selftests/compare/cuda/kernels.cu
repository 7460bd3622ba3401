// SPDX-License-Identifier: MIT
// For driver.cpp and scripted.py.
#ifndef __CUDACC_RTC__
#include <stdio.h>
#endif

struct table {
	float values[300];
};

__constant__ float scale;
__device__ unsigned int calls;

extern "C" __global__ void apply(char shift, table by, float *data, double add)
{
	extern __shared__ float shared[];
	unsigned int at = blockIdx.x * blockDim.x + threadIdx.x;

	shared[threadIdx.x] = data[at] * scale + by.values[at % 300] + shift;
	__syncthreads();
	data[at] = shared[blockDim.x - 1 - threadIdx.x] + add;
	if (!at)
		printf("ok printed %u\n", ++calls);
}

extern "C" __global__ void square(float *data, unsigned long long count)
{
	unsigned int at = blockIdx.x * blockDim.x + threadIdx.x;

	if (at < count)
		data[at] *= data[at];
}
