// SPDX-License-Identifier: MIT
/*
 * vgpu-hold: holds device memory as its standard input says, and answers each
 * line with a line.
 *
 *   sizes      the device's memory and its largest buffer, in bytes
 *   alloc MIB  makes and marks a buffer; OpenCL's status
 *   free       releases the newest buffer; OpenCL's status
 *   block      makes the queue wait for a user event; OpenCL's status
 *   fire       completes that event; OpenCL's status
 *   check      reads the marks back; OpenCL's status
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "selftests/bench/device.h"

#define BUFFERS_MAX 64

static struct device device;
static struct buffer {
	cl_mem mem;
	size_t last_word;
} buffers[BUFFERS_MAX];
static cl_uint count;
static cl_event blocker;

static cl_ulong size_of(cl_device_info name)
{
	cl_ulong bytes;

	CHECK(clGetDeviceInfo(device.id, name, sizeof(bytes), &bytes, NULL));
	return bytes;
}

static cl_int hold_alloc(size_t bytes)
{
	struct buffer *buffer = &buffers[count];
	cl_int status;

	buffer->mem = clCreateBuffer(device.context, 0, bytes, NULL, &status);
	if (status)
		return status;
	buffer->last_word = bytes - sizeof(count);
	count++;
	return clEnqueueWriteBuffer(device.queue, buffer->mem, CL_TRUE,
				    buffer->last_word, sizeof(count), &count, 0,
				    NULL, NULL);
}

static cl_int hold_check(void)
{
	for (cl_uint i = 0; i < count; i++) {
		cl_uint mark;
		cl_int status =
			clEnqueueReadBuffer(device.queue, buffers[i].mem,
					    CL_TRUE, buffers[i].last_word,
					    sizeof(mark), &mark, 0, NULL, NULL);

		if (status)
			return status;
		if (mark != i + 1)
			errx(1, "buffer %u has lost its contents", i);
	}
	return CL_SUCCESS;
}

/* Device work that waits for the event, and leaves the marks alone. */
static cl_int hold_block(void)
{
	cl_int status;

	blocker = clCreateUserEvent(device.context, &status);
	device_check(status, "clCreateUserEvent");
	CHECK(clEnqueueCopyBuffer(device.queue, buffers[0].mem, buffers[0].mem,
				  0, sizeof(count), sizeof(count), 1, &blocker,
				  NULL));
	return clFlush(device.queue);
}

static void obey(const char *line)
{
	if (!strcmp(line, "sizes"))
		printf("%lu %lu\n", size_of(CL_DEVICE_GLOBAL_MEM_SIZE),
		       size_of(CL_DEVICE_MAX_MEM_ALLOC_SIZE));
	else if (!strncmp(line, "alloc ", 6) && count < BUFFERS_MAX)
		printf("%d\n",
		       hold_alloc(parse_number("alloc", line + 6, 1, 1e6) *
				  MIB));
	else if (!strcmp(line, "free") && count)
		printf("%d\n", clReleaseMemObject(buffers[--count].mem));
	else if (!strcmp(line, "block") && count && !blocker)
		printf("%d\n", hold_block());
	else if (!strcmp(line, "fire") && blocker)
		printf("%d\n", clSetUserEventStatus(blocker, CL_COMPLETE));
	else if (!strcmp(line, "check"))
		printf("%d\n", hold_check());
	else
		errx(2, "cannot '%s' with %u buffers", line, count);
}

int main(void)
{
	char line[64];

	setvbuf(stdout, NULL, _IOLBF, 0);
	device_open(&device, "0:0");
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		obey(line);
	}
	return 0;
}
