/* SPDX-License-Identifier: MIT */
/* The connections that trace, and each mediator's source of records. */
#ifndef VGPUD_TRACER_H
#define VGPUD_TRACER_H

#include "daemon/vgpud/command.h"
#include "kmod/core/timeline.h"

struct tracer {
	struct list node;
	const struct caller *caller;
	union { /* the mediator's */
		int fd;
		__u64 cursor;
	};
};

/* These behave as /dev/vgpu-trace does. */
struct tracer_ops {
	int (*open)(struct tracer *tracer);
	/* Returns how many of @room it filled, which may be none. */
	int (*read)(struct tracer *tracer, struct vgpu_trace_record *records,
		    int room);
	void (*close)(struct tracer *tracer);
};

extern const struct tracer_ops userspace_tracer;
extern const struct tracer_ops kernel_tracer;

/* Answers with what is new for this caller, whose first request starts it. */
int tracer_collect(struct request *request);
void tracer_hang_up(const struct caller *caller);

#endif
