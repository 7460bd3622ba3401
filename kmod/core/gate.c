// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The calls about a gate, each passed on to its parts in the order that they
 * need.
 */
#include "base/util.h"
#include "core.h"

void vgpu_core_gate_add(struct vgpu_core_instance *instance,
			struct vgpu_core_gate *gate, __u64 now)
{
	bool suspended = vgpu_memory_instance_is_suspended(&instance->memory);

	gate->instance = instance;
	gate->page = (struct vgpu_lease){ 0 };
	vgpu_bandwidth_gate_add(&instance->bandwidth, &gate->bandwidth);
	vgpu_memory_gate_add(&instance->memory, &gate->memory);
	vgpu_steer_gate_add(&instance->steer, &gate->steer);
	/* It publishes the page, so it comes after the other parts. */
	vgpu_sched_gate_add(&instance->sched, &gate->sched, suspended, now);
}

/* Steering and memory go by what the scheduler has made of it. */
void vgpu_core_gate_close(struct vgpu_core_gate *gate, __u64 now)
{
	vgpu_sched_gate_close(&gate->sched, now);
	vgpu_steer_gate_close(&gate->steer, now);
	vgpu_memory_gate_close(&gate->memory, now);
	vgpu_bandwidth_gate_close(&gate->bandwidth, now);
}

/* Whoever gets the gate's room also competes for its lease. */
void vgpu_core_gate_remove(struct vgpu_core_gate *gate, __u64 now)
{
	vgpu_sched_gate_stop(&gate->sched, now);
	vgpu_steer_gate_remove(&gate->steer, now);
	vgpu_memory_gate_remove(&gate->memory, now);
	vgpu_bandwidth_gate_remove(&gate->bandwidth, now);
	vgpu_sched_gate_remove(&gate->sched);
}

int vgpu_core_gate_report(struct vgpu_core_gate *gate,
			  const struct vgpu_report *report, __u64 now)
{
	bool is_obstacle = report->report == VGPU_GATE_OBSTACLE;

	if (report->flags || report->report > VGPU_GATE_OBSTACLE ||
	    (is_obstacle && report->generation >= __VGPU_OBSTACLE_MAX))
		return -EINVAL;
	vgpu_bandwidth_gate_count(&gate->bandwidth, report->copied_bytes);
	if (is_obstacle) {
		vgpu_memory_gate_obstruct(&gate->memory, report->generation,
					  now);
		return 0;
	}
	if (report->report >= VGPU_GATE_PAGED) {
		vgpu_memory_gate_answer(
			&gate->memory, report->generation,
			report->report == VGPU_GATE_PAGING_FAILED, now);
		return 0;
	}
	if (vgpu_sched_gate_report(&gate->sched, report, now))
		vgpu_memory_gate_drained(&gate->memory, now);
	vgpu_memory_gate_ask(&gate->memory, vgpu_sched_report_asks(report),
			     now);
	return 0;
}

int vgpu_core_gate_use(struct vgpu_core_gate *gate, const struct vgpu_use *use,
		       __u64 now)
{
	return vgpu_steer_gate_use(&gate->steer, use, now);
}

int vgpu_core_charge_memory(struct vgpu_core_gate *gate,
			    enum vgpu_core_memory kind, __u64 bytes, __u64 now)
{
	return vgpu_memory_gate_charge(&gate->memory, kind, bytes, now);
}

int vgpu_core_uncharge_memory(struct vgpu_core_gate *gate,
			      enum vgpu_core_memory kind, __u64 bytes,
			      __u64 now)
{
	return vgpu_memory_gate_uncharge(&gate->memory, kind, bytes, now);
}

__u64 vgpu_core_charge_copy(struct vgpu_core_gate *gate, __u64 bytes, __u64 now)
{
	return vgpu_bandwidth_gate_charge(&gate->bandwidth, bytes, now);
}

int vgpu_core_skip_metering(struct vgpu_core_gate *gate)
{
	return vgpu_bandwidth_gate_skip_metering(&gate->bandwidth);
}
