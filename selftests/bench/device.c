// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/bench/device.h"

#define LISTED_MAX 64

void device_check(cl_int status, const char *what)
{
	if (status != CL_SUCCESS)
		errx(1, "%.*s failed with OpenCL error %d",
		     (int)strcspn(what, "("), what, status);
}

static cl_device_id find_device(const char *place)
{
	cl_platform_id platforms[LISTED_MAX];
	cl_device_id devices[LISTED_MAX];
	unsigned long platform, device;
	cl_uint count = 0;
	char *end;

	platform = strtoul(place, &end, 10);
	device = *end == ':' ? strtoul(end + 1, &end, 10) : 0;
	if (*end || end == place)
		errx(2, "--device takes PLATFORM:DEVICE, as in 0:0, not '%s'",
		     place);

	if (clGetPlatformIDs(LISTED_MAX, platforms, &count) ||
	    platform >= MIN(count, LISTED_MAX))
		errx(1, "there is no OpenCL platform %lu (see 'clinfo -l')",
		     platform);
	if (clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, LISTED_MAX,
			   devices, &count) ||
	    device >= MIN(count, LISTED_MAX))
		errx(1, "platform %lu has no device %lu (see 'clinfo -l')",
		     platform, device);
	return devices[device];
}

void device_open(struct device *device, const char *place)
{
	cl_int status;

	device->id = find_device(place);
	device->context =
		clCreateContext(NULL, 1, &device->id, NULL, NULL, &status);
	device_check(status, "clCreateContext");
	device->queue =
		clCreateCommandQueue(device->context, device->id, 0, &status);
	device_check(status, "clCreateCommandQueue");
}

void device_close(struct device *device)
{
	CHECK(clReleaseCommandQueue(device->queue));
	CHECK(clReleaseContext(device->context));
}

cl_kernel device_build(struct device *device, const char *source,
		       const char *name)
{
	cl_program program;
	cl_kernel kernel;
	cl_int status;

	program = clCreateProgramWithSource(device->context, 1, &source, NULL,
					    &status);
	device_check(status, "clCreateProgramWithSource");
	status = clBuildProgram(program, 1, &device->id, "", NULL, NULL);
	if (status) {
		char log[4096] = "";

		clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG,
				      sizeof(log) - 1, log, NULL);
		errx(1, "cannot build %s: OpenCL error %d\n%s", name, status,
		     log);
	}
	kernel = clCreateKernel(program, name, &status);
	device_check(status, "clCreateKernel");
	CHECK(clReleaseProgram(program));
	return kernel;
}

cl_mem device_buffer(struct device *device, cl_mem_flags flags, size_t bytes)
{
	cl_int status;
	cl_mem buffer =
		clCreateBuffer(device->context, flags, bytes, NULL, &status);

	device_check(status, "clCreateBuffer");
	return buffer;
}

static int compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

double quantile(double *samples, size_t count, double fraction)
{
	qsort(samples, count, sizeof(*samples), compare);
	return samples[(size_t)(count * fraction)];
}

double parse_number(const char *option, const char *text, double least,
		    double most)
{
	char *end;
	double value = strtod(text, &end);

	if (*end || end == text || !(value >= least && value <= most))
		errx(2, "%s takes a number from %g to %.0f, not '%s'", option,
		     least, most, text);
	return value;
}
