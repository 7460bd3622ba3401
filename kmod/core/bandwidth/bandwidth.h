/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The limit on copies between host and device. Fields are this folder's. */
#ifndef VGPU_CORE_BANDWIDTH_H
#define VGPU_CORE_BANDWIDTH_H

#include "../base/usage.h"

struct vgpu_bandwidth_instance {
	struct vgpu_bandwidth_gate *gates;
	__u64 rate; /* bytes per second; 0 for no limit */
	__u64 copy_clock; /* when its copies so far are paid for */
	__u64 last_copy_ns;
	__u64 copied_bytes;
};

struct vgpu_bandwidth_gate {
	struct vgpu_bandwidth_instance *instance;
	struct vgpu_bandwidth_gate *next, **link;
	__u64 copy_until; /* when its last copy may start */
	bool is_unmetered;
};

void vgpu_bandwidth_instance_init(struct vgpu_bandwidth_instance *instance,
				  __u64 rate, __u64 now);
/* False if some gate could not keep to @rate. */
bool vgpu_bandwidth_instance_may_set(
	const struct vgpu_bandwidth_instance *instance, __u64 rate);
/* What is still owed is paid at the new @rate. */
void vgpu_bandwidth_instance_set(struct vgpu_bandwidth_instance *instance,
				 __u64 rate, __u64 now);
/* From here on it owes nothing, and has no credit. */
void vgpu_bandwidth_instance_restart(struct vgpu_bandwidth_instance *instance,
				     __u64 now);
void vgpu_bandwidth_instance_usage(
	const struct vgpu_bandwidth_instance *instance,
	struct vgpu_usage *usage);

void vgpu_bandwidth_gate_add(struct vgpu_bandwidth_instance *instance,
			     struct vgpu_bandwidth_gate *gate);
/* Either one forgives the copies that the gate was still paying for. */
void vgpu_bandwidth_gate_close(struct vgpu_bandwidth_gate *gate, __u64 now);
void vgpu_bandwidth_gate_remove(struct vgpu_bandwidth_gate *gate, __u64 now);
/* -EBUSY under a limit. */
int vgpu_bandwidth_gate_skip_metering(struct vgpu_bandwidth_gate *gate);
/* For copies that were made without asking, as they are under no limit. */
void vgpu_bandwidth_gate_count(struct vgpu_bandwidth_gate *gate, __u64 bytes);
/* Returns how long the copy must wait. */
__u64 vgpu_bandwidth_gate_charge(struct vgpu_bandwidth_gate *gate, __u64 bytes,
				 __u64 now);
void vgpu_bandwidth_gate_show(const struct vgpu_bandwidth_gate *gate,
			      struct vgpu_lease *page);

#endif
