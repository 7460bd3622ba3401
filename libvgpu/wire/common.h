/* SPDX-License-Identifier: MIT */
/* What every API's wire protocol has, then the messages of common.spec. */
#ifndef VGPU_WIRE_COMMON_H
#define VGPU_WIRE_COMMON_H

#include "libvgpu/wire/message.h"

/* There is no shared memory: what is read from the device must be pushed. */
#define VGPU_WIRE_FEATURE_PUSH (1ULL << 0)
/* OpenCL: how queues get partitions, an enum vgpu_plan_mode in these two bits */
#define VGPU_WIRE_FEATURE_PLAN_SHIFT 1
#define VGPU_WIRE_FEATURE_PLAN (3ULL << VGPU_WIRE_FEATURE_PLAN_SHIFT)
/* OpenCL: the worker knows the command "stages" */
#define VGPU_WIRE_FEATURE_STAGES (1ULL << 3)

/* Ids of objects and of unfinished events are below this. */
#define VGPU_WIRE_IDS_MAX (1U << 20)

/* Statuses of a hello, outside every API's range. */
#define VGPU_WIRE_WRONG_MAJOR (-20000)
#define VGPU_WIRE_NO_ROOM_FOR_CONTEXT (-20001)
/* Those of attaching and detaching a window */
#define VGPU_WIRE_CANNOT_MAP (-6)
#define VGPU_WIRE_NO_WINDOW (-30)

/* How every request starts. */
struct __attribute__((may_alias)) vgpu_wire_request {
	struct vgpu_header header;
	uint32_t ticket;
};

/* Every API's hello is laid out so. */
struct __attribute__((may_alias)) vgpu_wire_hello {
	struct vgpu_header header;
	uint32_t ticket, major, minor, reserved;
	uint64_t features;
};

#include "libvgpu/wire/common_messages.h"

#endif
