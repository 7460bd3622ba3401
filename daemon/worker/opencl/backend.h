/* SPDX-License-Identifier: MIT */
/*
 * The OpenCL backend. A notice or a request goes to handle_NAME(), and an
 * enqueued command to NAME_command, wherever its object lives. All of them
 * run under the loop's lock.
 */
#ifndef WORKER_BACKEND_H
#define WORKER_BACKEND_H

#include "daemon/worker/log.h"
#include "daemon/worker/loop.h"
#include "daemon/worker/object.h"
#include "daemon/worker/opencl/vendor.h"
#include "libvgpu/wire/opencl.h"

#define BACKEND_DECLARE(name, opcode) \
	void handle_##name(const struct vgpu_cl_##name *message);
VGPU_CL_FOR_EACH_NOTICE(BACKEND_DECLARE)
VGPU_CL_FOR_EACH_REQUEST(BACKEND_DECLARE)

/* The client is remote: see struct vgpu_push. */
extern bool backend_pushes;

_Noreturn void backend_serve(int channel, unsigned int build_ms);

/* Has the client print a line. */
void backend_complain(const char *format, ...) VGPU_PRINTF(1, 2);

/* Sends a result, unless @ticket is 0. */
void backend_answer_data(uint32_t ticket, cl_int status, uint64_t value,
			 const void *data, size_t bytes);

static inline void backend_answer(uint32_t ticket, cl_int status)
{
	backend_answer_data(ticket, status, 0, NULL, 0);
}

/* Counts messages that are kept. While there is too much, none is decoded. */
void backend_keep(const struct vgpu_header *message);
void backend_let_go(const struct vgpu_header *message);

/* Against the vGPU's quota. */
bool backend_charge(uint64_t bytes);
void backend_uncharge(uint64_t bytes);

#endif
