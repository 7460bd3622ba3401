/* SPDX-License-Identifier: MIT */
/* Compiles kernels.cu as C, and runs each block's threads in turns on one CPU. */
#include <math.h>
#include <string.h>
#include <ucontext.h>

#define KERNEL static void
#define FUNCTION static inline
#define SHARED static
#define __expf expf
#define __fdividef(a, b) ((float)(a) / (b))
#define rsqrtf(x) (1 / sqrtf(x))

static struct {
	unsigned int x, y, z;
} blockIdx, threadIdx;
static ucontext_t scheduler, threads[256];
static int running;

union half {
	unsigned short bits;
	_Float16 value;
};

static float widen(unsigned short bits)
{
	return (union half){ .bits = bits }.value;
}

static unsigned short narrow(double value)
{
	return (union half){ .value = value }.bits;
}

static unsigned int fma_pairs(unsigned int a, unsigned int b, unsigned int c)
{
	return narrow(fma(widen(a), widen(b), widen(c))) |
	       (unsigned int)narrow(fma(widen(a >> 16), widen(b >> 16), widen(c >> 16))) << 16;
}

static void __syncthreads(void)
{
	swapcontext(&threads[threadIdx.x], &scheduler);
}

static void run_block(void (*thread)(void))
{
	static char stacks[256][32768];

	for (running = 0; running < 256; running++) {
		getcontext(&threads[running]);
		threads[running].uc_link = &scheduler;
		threads[running].uc_stack = (stack_t){ stacks[running], 0, sizeof(stacks[0]) };
		makecontext(&threads[running], thread, 0);
	}
	while (running)
		for (threadIdx.x = 0; threadIdx.x < 256; threadIdx.x++)
			swapcontext(&scheduler, &threads[threadIdx.x]);
}

#define EXPORT(name, type)                                                 \
	static struct type name##_argument;                                \
	static void name##_thread(void)                                    \
	{                                                                  \
		name(name##_argument);                                     \
		running--;                                                 \
	}                                                                  \
	int run_##name(int x, int y, int z, const void *argument, int size) \
	{                                                                  \
		if (size != sizeof(name##_argument))                       \
			return 1;                                          \
		memcpy(&name##_argument, argument, size);                  \
		for (int i = 0; i < x * y * z; i++) {                      \
			blockIdx.x = i % x;                                \
			blockIdx.y = i / x % y;                            \
			blockIdx.z = i / x / y;                            \
			run_block(name##_thread);                          \
		}                                                          \
		return 0;                                                  \
	}

#include "kernels.cu"

EXPORT(multiply, product)
EXPORT(convolve, product)
EXPORT(normalise, rows)
EXPORT(soften, scores)
EXPORT(activate, values)
