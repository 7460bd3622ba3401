// SPDX-License-Identifier: MIT
/*
 * vgpu-offload: one job on two of this machine's cores, and then on an OpenCL
 * device with its transfers, as lines of "NAME VALUE".
 */
#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/bench/device.h"

#define ROUNDS 3
#define LONG_MS 2000 /* a job that takes so long is timed once */
#define TILE 16 /* of the kernel's matrices */
#define BLOCK 256 /* of the processor's */
#define PARTICLES 128 /* in a box */
#define BOX_FLOATS (4 * PARTICLES)

#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/*
 * The second is of LavaMD's kind: each particle feels all those in the 27 boxes
 * around it. A box holds its particles' x, y, z and charge, in four rows.
 */
static const char source[] =
	"kernel void matmul(global const float *in, global float *out, int n) {\n"
	"	local float a[16][16], b[16][16];\n"
	"	int x = get_local_id(0), y = get_local_id(1);\n"
	"	size_t column = get_global_id(0), row = get_global_id(1);\n"
	"	float sum = 0;\n"
	"	for (size_t at = 0; at < n; at += 16) {\n"
	"		a[y][x] = in[row * n + at + x];\n"
	"		b[y][x] = in[(n + at + y) * n + column];\n"
	"		barrier(CLK_LOCAL_MEM_FENCE);\n"
	"		for (int k = 0; k < 16; k++)\n"
	"			sum += a[y][k] * b[k][x];\n"
	"		barrier(CLK_LOCAL_MEM_FENCE);\n"
	"	}\n"
	"	out[row * n + column] = sum;\n"
	"}\n"
	"float4 particle(global const float *at) {\n"
	"	return (float4)(at[0], at[128], at[256], at[384]);\n"
	"}\n"
	"kernel void lavamd(global const float *in, global float *out, int n) {\n"
	"	int box = get_group_id(0), own = box * 512 + get_local_id(0);\n"
	"	int3 home = (int3)(box % n, box / n % n, box / n / n);\n"
	"	float4 p = particle(in + own), sum = 0;\n"
	"	for (int near = 0; near < 27; near++) {\n"
	"		int3 step = (int3)(near % 3, near / 3 % 3, near / 9) - 1;\n"
	"		int3 at = home + step;\n"
	"		if (any(at < 0) || any(at >= n))\n"
	"			continue;\n"
	"		int first = ((at.z * n + at.y) * n + at.x) * 512;\n"
	"		for (int j = 0; j < 128; j++) {\n"
	"			float4 q = particle(in + first + j);\n"
	"			float3 d = p.xyz - q.xyz - convert_float3(step);\n"
	"			sum += q.w * exp(-0.5f * dot(d, d)) * (float4)(2 * d, 1);\n"
	"		}\n"
	"	}\n"
	"	out[own] = sum.x, out[own + 128] = sum.y;\n"
	"	out[own + 256] = sum.z, out[own + 384] = sum.w;\n"
	"}\n";

static struct {
	int n;
	size_t in_floats, out_floats;
	float *in, *expected;
	/* Computes the first or the second half of @expected. */
	void (*compute)(size_t half);
	size_t global[2], local[2];
} job;

VECTORISED static void matmul_block(size_t row, size_t first, size_t last)
{
	size_t n = job.n;
	float *restrict out = job.expected + row * n;

	for (size_t k = first; k < last; k += 4) {
		const float *a = job.in + row * n + k;
		const float *restrict b = job.in + (n + k) * n;

		for (size_t j = 0; j < n; j++)
			out[j] += a[0] * b[j] + a[1] * b[n + j] +
				  a[2] * b[2 * n + j] + a[3] * b[3 * n + j];
	}
}

static void matmul_compute(size_t half)
{
	size_t n = job.n, step = MAX(BLOCK * BLOCK / n / 4, 1) * 4;

	for (size_t k = 0; k < n; k += step)
		for (size_t row = half * n / 2; row < (half + 1) * n / 2; row++)
			matmul_block(row, k, MIN(k + step, n));
}

VECTORISED static void lavamd_pair(size_t box, size_t other, const int step[3])
{
	const float *restrict p = job.in + box * BOX_FLOATS;
	float *restrict out = job.expected + box * BOX_FLOATS;

	for (int j = 0; j < PARTICLES; j++) {
		const float *q = job.in + other * BOX_FLOATS + j;
		float x = q[0] + step[0], y = q[PARTICLES] + step[1];
		float z = q[2 * PARTICLES] + step[2], charge = q[3 * PARTICLES];

		for (int i = 0; i < PARTICLES; i++) {
			float dx = p[i] - x, dy = p[PARTICLES + i] - y;
			float dz = p[2 * PARTICLES + i] - z;
			float v = charge *
				  expf(-0.5f * (dx * dx + dy * dy + dz * dz));

			out[i] += 2 * v * dx;
			out[PARTICLES + i] += 2 * v * dy;
			out[2 * PARTICLES + i] += 2 * v * dz;
			out[3 * PARTICLES + i] += v;
		}
	}
}

static void lavamd_compute(size_t half)
{
	int n = job.n;

	for (int box = (int)half; box < n * n * n; box += 2)
		for (int near = 0; near < 27; near++) {
			int step[] = { near % 3 - 1, near / 3 % 3 - 1,
				       near / 9 - 1 };
			int x = box % n + step[0], y = box / n % n + step[1];
			int z = box / n / n + step[2];

			if (MIN(MIN(x, y), z) >= 0 && MAX(MAX(x, y), z) < n)
				lavamd_pair(box, (z * n + y) * n + x, step);
		}
}

static void plan(const char *name, const char *size)
{
	bool is_matmul = !strcmp(name, "matmul");
	size_t n = parse_number("SIZE", size, 1, is_matmul ? 8192 : 40);

	if (is_matmul ? n % TILE : strcmp(name, "lavamd") != 0)
		errx(2, "give lavamd, or matmul with a multiple of %d", TILE);
	job.n = (int)n;
	job.compute = is_matmul ? matmul_compute : lavamd_compute;
	job.out_floats = is_matmul ? n * n : n * n * n * BOX_FLOATS;
	job.in_floats = job.out_floats * (is_matmul ? 2 : 1);
	job.global[0] = is_matmul ? n : n * n * n * PARTICLES;
	job.global[1] = is_matmul ? n : 1;
	job.local[0] = is_matmul ? TILE : PARTICLES;
	job.local[1] = is_matmul ? TILE : 1;
}

static float *make_floats(size_t count)
{
	float *floats = calloc(count, sizeof(*floats));

	if (!floats)
		err(1, "cannot allocate %zu floats", count);
	return floats;
}

static void *compute_second_half(void *unused)
{
	job.compute(1);
	return NULL;
}

static double time_here(void)
{
	uint64_t start;
	pthread_t other;

	memset(job.expected, 0, job.out_floats * sizeof(float));
	start = vgpu_now_ns();
	if (pthread_create(&other, NULL, compute_second_half, NULL))
		errx(1, "cannot start a thread");
	job.compute(0);
	pthread_join(other, NULL);
	return (vgpu_now_ns() - start) / 1e6;
}

static double time_there(struct device *device, cl_kernel kernel, float *result)
{
	size_t in_bytes = job.in_floats * sizeof(float);
	size_t out_bytes = job.out_floats * sizeof(float);
	uint64_t start = vgpu_now_ns(), ns;
	cl_mem in = device_buffer(device, 0, in_bytes);
	cl_mem out = device_buffer(device, 0, out_bytes);

	CHECK(clEnqueueWriteBuffer(device->queue, in, CL_FALSE, 0, in_bytes,
				   job.in, 0, NULL, NULL));
	CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &in));
	CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &out));
	CHECK(clSetKernelArg(kernel, 2, sizeof(job.n), &job.n));
	CHECK(clEnqueueNDRangeKernel(device->queue, kernel, 2, NULL, job.global,
				     job.local, 0, NULL, NULL));
	CHECK(clEnqueueReadBuffer(device->queue, out, CL_TRUE, 0, out_bytes,
				  result, 0, NULL, NULL));
	ns = vgpu_now_ns() - start;
	CHECK(clReleaseMemObject(in));
	CHECK(clReleaseMemObject(out));
	return ns / 1e6;
}

/* Under -ffast-math, isfinite() is always true. */
static bool is_number(const float *value)
{
	uint32_t bits;

	memcpy(&bits, value, sizeof(bits));
	return (bits >> 23 & 0xff) != 0xff;
}

static void verify(const float *result)
{
	for (size_t i = 0; i < job.out_floats; i++)
		if (!is_number(&result[i]) ||
		    fabsf(result[i] - job.expected[i]) >
			    0.01f + 1e-3f * fabsf(job.expected[i]))
			errx(1, "wrong result: element %zu is %g, and not %g",
			     i, result[i], job.expected[i]);
}

int main(int argc, char **argv)
{
	double here[ROUNDS], there[ROUNDS];
	struct device device;
	size_t rounds = 0;
	cl_kernel kernel;
	float *result;

	if (argc != 4)
		errx(2,
		     "usage: vgpu-offload matmul|lavamd SIZE PLATFORM:DEVICE");
	plan(argv[1], argv[2]);
	job.in = make_floats(job.in_floats);
	job.expected = make_floats(job.out_floats);
	result = make_floats(job.out_floats);
	for (size_t i = 0; i < job.in_floats; i++)
		job.in[i] = (float)drand48();

	device_open(&device, argv[3]);
	kernel = device_build(&device, source, argv[1]);
	time_there(&device, kernel, result);
	do {
		here[rounds] = time_here();
		there[rounds] = time_there(&device, kernel, result);
		verify(result);
	} while (++rounds < ROUNDS && here[0] < LONG_MS);
	printf("here_ms %f\nthere_ms %f\n", quantile(here, rounds, 0.5),
	       quantile(there, rounds, 0.5));
	CHECK(clReleaseKernel(kernel));
	device_close(&device);
	free(result);
	return 0;
}
