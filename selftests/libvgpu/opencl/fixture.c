// SPDX-License-Identifier: MIT
#include "selftests/libvgpu/opencl/fixture.h"

#define KEPT_MAX 1024

cl_device_id device;
cl_context context;
cl_command_queue queue;

static struct {
	cl_event events[KEPT_MAX];
	cl_kernel kernels[KEPT_MAX];
	size_t event_count, kernel_count;
} kept;

int fixture_open(void **state)
{
	cl_platform_id platform;
	cl_int err;

	OK(clGetPlatformIDs(1, &platform, NULL));
	OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	context = clCreateContext(NULL, 1, &device, NULL, NULL, &err);
	OK(err);
	queue = make_queue(0);
	return 0;
}

cl_event keep_event(cl_event event)
{
	assert_non_null(event);
	assert_true(kept.event_count < KEPT_MAX);
	kept.events[kept.event_count++] = event;
	return event;
}

cl_kernel keep_kernel(cl_kernel kernel)
{
	assert_true(kept.kernel_count < KEPT_MAX);
	kept.kernels[kept.kernel_count++] = kernel;
	return kernel;
}

/* It forgets them too, so that a leak checker sees any that we fail to free. */
int fixture_close(void **state)
{
	for (size_t i = 0; i < kept.event_count; i++)
		OK(clReleaseEvent(kept.events[i]));
	for (size_t i = 0; i < kept.kernel_count; i++)
		OK(clReleaseKernel(kept.kernels[i]));
	memset(&kept, 0, sizeof(kept));
	OK(clReleaseCommandQueue(queue));
	OK(clReleaseContext(context));
	return 0;
}

cl_command_queue make_queue(cl_command_queue_properties properties)
{
	cl_command_queue_properties offered;
	cl_command_queue made;
	cl_int err;

	/* What holds for an out-of-order queue holds for an ordered one. */
	OK(clGetDeviceInfo(device, CL_DEVICE_QUEUE_PROPERTIES, sizeof(offered),
			   &offered, NULL));
	made = clCreateCommandQueue(context, device, properties & offered,
				    &err);
	OK(err);
	return made;
}

cl_mem make_buffer(cl_mem_flags flags, size_t bytes, void *host)
{
	cl_int err;
	cl_mem buffer = clCreateBuffer(context, flags, bytes, host, &err);

	OK(err);
	return buffer;
}

cl_program make_source(const char *source)
{
	cl_int err;
	cl_program program =
		clCreateProgramWithSource(context, 1, &source, NULL, &err);

	OK(err);
	return program;
}

cl_program make_program(const char *source, const char *options)
{
	cl_program program = make_source(source);
	char log[16384] = "";

	if (clBuildProgram(program, 0, NULL, options, NULL, NULL)) {
		clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG,
				      sizeof(log), log, NULL);
		fail_msg("the build failed: %s", log);
	}
	return program;
}

cl_kernel make_kernel(cl_program program, const char *name)
{
	cl_int err;
	cl_kernel kernel = clCreateKernel(program, name, &err);

	OK(err);
	return kernel;
}

cl_event make_user_event(void)
{
	cl_int err;
	cl_event event = clCreateUserEvent(context, &err);

	OK(err);
	return event;
}

cl_int read_int(cl_mem buffer, size_t index)
{
	cl_int value;

	OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof(value),
			       sizeof(value), &value, 0, NULL, NULL));
	return value;
}

cl_int run_for_int(cl_program program)
{
	cl_kernel kernel = make_kernel(program, "k");
	cl_mem out = make_buffer(0, sizeof(cl_int), NULL);
	cl_int value;

	OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &out));
	OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
	value = read_int(out, 0);
	OK(clReleaseKernel(kernel));
	OK(clReleaseMemObject(out));
	return value;
}

cl_int status_of(cl_event event)
{
	cl_int status;

	OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS,
			  sizeof(status), &status, NULL));
	return status;
}
