// SPDX-License-Identifier: MIT
/* vgpu-gemm: CLBlast's single-precision GEMM, as a line of "gflops VALUE". */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "selftests/bench/device.h"

#include <clblast_c.h>

#define BATCH 4
#define SAMPLING_NS (2 * NSEC_PER_SEC)

static void multiply(struct device *device, size_t n, cl_mem in, cl_mem out)
{
	CHECK((cl_int)CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo,
				   CLBlastTransposeNo, n, n, n, 1, in, 0, n, in,
				   0, n, 0, out, 0, n, &device->queue, NULL));
}

/* Small whole numbers keep every sum exact. */
static float element(size_t row, size_t column)
{
	return (float)((row * 3 + column) % 7);
}

static void verify_diagonal(const float *product, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		float sum = 0;

		for (size_t k = 0; k < n; k++)
			sum += element(i, k) * element(k, i);
		if (product[i * n + i] != sum)
			errx(1, "wrong result in row %zu", i);
	}
}

static double time_batches(struct device *device, size_t n, cl_mem in,
			   cl_mem out)
{
	uint64_t start, ns, count = 0;

	multiply(device, n, in, out);
	CHECK(clFinish(device->queue));
	start = vgpu_now_ns();
	do {
		for (int i = 0; i < BATCH; i++, count++)
			multiply(device, n, in, out);
		CHECK(clFinish(device->queue));
		ns = vgpu_now_ns() - start;
	} while (ns < SAMPLING_NS);
	return 2.0 * n * n * n * count / ns;
}

int main(int argc, char **argv)
{
	struct device device;
	size_t n, bytes;
	cl_mem in, out;
	double gflops;
	float *host;

	if (argc != 3)
		errx(2, "usage: vgpu-gemm SIZE PLATFORM:DEVICE");
	n = parse_number("SIZE", argv[1], 1, 16384);
	bytes = n * n * sizeof(*host);
	host = malloc(bytes);
	if (!host)
		err(1, "cannot allocate %zu bytes", bytes);
	for (size_t i = 0; i < n * n; i++)
		host[i] = element(i / n, i % n);

	device_open(&device, argv[2]);
	in = device_buffer(&device, 0, bytes);
	out = device_buffer(&device, 0, bytes);
	CHECK(clEnqueueWriteBuffer(device.queue, in, CL_TRUE, 0, bytes, host, 0,
				   NULL, NULL));
	CHECK(clEnqueueWriteBuffer(device.queue, out, CL_TRUE, 0, bytes, host,
				   0, NULL, NULL));
	gflops = time_batches(&device, n, in, out);
	CHECK(clEnqueueReadBuffer(device.queue, out, CL_TRUE, 0, bytes, host, 0,
				  NULL, NULL));
	verify_diagonal(host, n);
	printf("gflops %f\n", gflops);

	CHECK(clReleaseMemObject(in));
	CHECK(clReleaseMemObject(out));
	CLBlastClearCache();
	device_close(&device);
	free(host);
	return 0;
}
