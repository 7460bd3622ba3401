/* SPDX-License-Identifier: MIT */
/* The first OpenCL device, which is the probe's vGPU. A failure to use it is fatal. */
#ifndef PROBE_RIG_H
#define PROBE_RIG_H

#include <CL/cl.h>

#include "daemon/probe/fail.h"

extern struct rig {
	cl_device_id device;
	cl_context context;
	cl_command_queue queue;
	bool is_cpu;
	uint64_t units, megahertz;
} rig;

void rig_check(cl_int err, const char *doing);

void rig_open(void);
uint64_t rig_number(cl_device_info name);
/* It lasts until the next call. */
const char *rig_text(cl_device_info name);
bool rig_has(const char *extension);
cl_mem rig_buffer(cl_mem_flags flags, size_t bytes);
/* The kernel "probe" of @text, or NULL if the driver does not take it. */
cl_kernel rig_build(const char *text);
/* Waits for @event, releases it, and returns how long its command ran. */
double rig_seconds(cl_event event);
/* What the card draws now, or 0 if the driver does not say. */
double rig_watts(void);
/* Tells vgpud about @device, or if that is NULL about ours. Returns any failure. */
const char *rig_advise(const char *device, const char *rewrites);

#endif
