/* SPDX-License-Identifier: MIT */
/* The first device, reached through the ICD loader as any program would. */
#ifndef VGPU_FIXTURE_H
#define VGPU_FIXTURE_H

#include <CL/cl.h>
#include <string.h>

#include "selftests/lib/seeded.h"

#define OK(call) assert_int_equal(call, CL_SUCCESS)

extern cl_device_id device;
extern cl_context context;
extern cl_command_queue queue;

int fixture_open(void **state);
int fixture_close(void **state);

cl_command_queue make_queue(cl_command_queue_properties properties);
cl_mem make_buffer(cl_mem_flags flags, size_t bytes, void *host);
cl_program make_source(const char *source);
cl_program make_program(const char *source, const char *options);
cl_kernel make_kernel(cl_program program, const char *name);
cl_event make_user_event(void);

/* Each returns its argument, which fixture_close() will release. */
cl_event keep_event(cl_event event);
cl_kernel keep_kernel(cl_kernel kernel);

/* Runs "kernel void k(global int *out)" of @program once; returns out[0]. */
cl_int run_for_int(cl_program program);
cl_int read_int(cl_mem buffer, size_t index);
cl_int status_of(cl_event event);

#endif
