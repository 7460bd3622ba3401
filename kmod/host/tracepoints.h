/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vgpu

#if !defined(VGPU_TRACEPOINTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define VGPU_TRACEPOINTS_H

#include <linux/tracepoint.h>

#include "instance.h"

/* clang-format off */
DECLARE_EVENT_CLASS(vgpu_sched,
	TP_PROTO(const struct vgpu_instance *instance),
	TP_ARGS(instance),
	TP_STRUCT__entry(__array(char, device, VGPU_NAME_SIZE)
			 __array(char, name, VGPU_NAME_SIZE)),
	TP_fast_assign(memcpy(__entry->device, vgpu_instance_host(instance)->spec.name,
			      VGPU_NAME_SIZE);
		       memcpy(__entry->name, instance->label.name,
			      VGPU_NAME_SIZE);),
	TP_printk("device=%s name=%s", __entry->device, __entry->name));

#define VGPU_SCHED_EVENT(name)						\
	DEFINE_EVENT(vgpu_sched, name,					\
		     TP_PROTO(const struct vgpu_instance *instance),	\
		     TP_ARGS(instance))
/* clang-format on */

VGPU_SCHED_EVENT(vgpu_wait_begin);
VGPU_SCHED_EVENT(vgpu_wait_end);
VGPU_SCHED_EVENT(vgpu_lease_begin);
VGPU_SCHED_EVENT(vgpu_lease_end);
VGPU_SCHED_EVENT(vgpu_throttle_begin);
VGPU_SCHED_EVENT(vgpu_throttle_end);
VGPU_SCHED_EVENT(vgpu_overrun_begin);
VGPU_SCHED_EVENT(vgpu_overrun_end);
VGPU_SCHED_EVENT(vgpu_revoke);
VGPU_SCHED_EVENT(vgpu_hang);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE tracepoints
#include <trace/define_trace.h>
