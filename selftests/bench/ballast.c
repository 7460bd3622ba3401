// SPDX-License-Identifier: MIT
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "selftests/bench/ballast.h"

#define BALLAST_CHUNK_WORDS (MIB / sizeof(uint64_t))

static uint64_t wanted[BALLAST_CHUNK_WORDS], found[BALLAST_CHUNK_WORDS];

static void ballast_fill_chunk(size_t offset)
{
	uint64_t first = (uint64_t)getpid() << 40 | offset;

	for (size_t i = 0; i < BALLAST_CHUNK_WORDS; i++)
		wanted[i] = (first + i) * 0x9e3779b97f4a7c15ULL;
}

cl_mem ballast_make(struct device *device, size_t bytes)
{
	cl_mem ballast = device_buffer(device, CL_MEM_READ_WRITE, bytes);

	for (size_t offset = 0; offset < bytes; offset += MIB) {
		ballast_fill_chunk(offset);
		CHECK(clEnqueueWriteBuffer(device->queue, ballast, CL_TRUE,
					   offset, MIN(bytes - offset, MIB),
					   wanted, 0, NULL, NULL));
	}
	return ballast;
}

void ballast_check(struct device *device, cl_mem ballast, size_t bytes)
{
	for (size_t offset = 0; offset < bytes; offset += MIB) {
		size_t count = MIN(bytes - offset, MIB);

		ballast_fill_chunk(offset);
		CHECK(clEnqueueReadBuffer(device->queue, ballast, CL_TRUE,
					  offset, count, found, 0, NULL, NULL));
		if (memcmp(found, wanted, count) != 0)
			errx(1,
			     "wrong result: the held data has changed past byte %zu",
			     offset);
	}
	CHECK(clReleaseMemObject(ballast));
}
