/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Admission, memory accounting and scheduling, for both mediators.
 *
 * The core has no clock, lock or allocation. The caller embeds the objects,
 * serialises all calls for one device, and passes a monotonic time in
 * nanoseconds. After any call that takes the time, it sets its timer to
 * vgpu_core_deadline(). Callbacks run inside those calls and must not call back.
 */
#ifndef VGPU_CORE_H
#define VGPU_CORE_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdbool.h>
#endif

#include "../uapi/vgpu.h"
#include "../uapi/vgpu_netlink.h"

#define VGPU_CORE_NEVER (~0ULL)

struct vgpu_limits {
	__u64 memory_bytes;
	__u64 bandwidth; /* bytes per second; 0 for none */
	__u32 weight;
	__u32 cap_percent; /* 0 for none */
	__u32 priority; /* enum vgpu_priority */
};

struct vgpu_usage {
	__u64 memory_bytes;
	__u64 busy_ns;
	__u64 throttled_ns;
	__u64 copied_bytes;
	__u64 wait_ns;
	__u64 wait_buckets[VGPU_WAIT_BUCKETS];
};

struct vgpu_core_config {
	__u64 memory_bytes; /* what may be given to vGPUs */
	__u32 tenants_max;
	__u32 slice_us; /* 0 for the default */
	__u32 hang_ms; /* 0 for the default */
};

struct vgpu_core_gate;

struct vgpu_core_ops {
	/* Put @lease on the gate's status page, and wake its worker. */
	void (*publish)(struct vgpu_core_gate *gate,
			const struct vgpu_lease *lease);
	/* The gate's work passed the hang timeout: end its channel. */
	void (*hung)(struct vgpu_core_gate *gate);
};

/* A device. Fields are the core's; callers may read config. */
struct vgpu_core {
	struct vgpu_core_config config;
};

/* A vGPU. Fields are the core's; callers may read limits. */
struct vgpu_core_tenant {
	struct vgpu_limits limits;
};

/* A worker's end of a channel. Fields are the core's. */
struct vgpu_core_gate {
	struct vgpu_core_tenant *tenant;
};

void vgpu_core_init(struct vgpu_core *core, const struct vgpu_core_ops *ops,
		    const struct vgpu_core_config *config);
__u64 vgpu_core_deadline(const struct vgpu_core *core);
void vgpu_core_tick(struct vgpu_core *core, __u64 now);

/* Memory that no tenant has been given, and how many more of @limits fit. */
__u64 vgpu_core_free_bytes(const struct vgpu_core *core);
__u32 vgpu_core_available(const struct vgpu_core *core,
			  const struct vgpu_limits *limits);

bool vgpu_core_name_valid(const char *name);
bool vgpu_core_limits_valid(const struct vgpu_limits *limits);

/* -EINVAL for limits out of range, -ENOSPC if they do not fit. */
int vgpu_core_tenant_add(struct vgpu_core *core,
			 struct vgpu_core_tenant *tenant,
			 const struct vgpu_limits *limits, __u64 now);
int vgpu_core_tenant_set(struct vgpu_core_tenant *tenant,
			 const struct vgpu_limits *limits, __u64 now);
/* Its gates must have been removed. */
void vgpu_core_tenant_remove(struct vgpu_core_tenant *tenant, __u64 now);
void vgpu_core_tenant_usage(const struct vgpu_core_tenant *tenant, __u64 now,
			    struct vgpu_usage *usage);

void vgpu_core_gate_add(struct vgpu_core_tenant *tenant,
			struct vgpu_core_gate *gate, __u64 now);
/* Gives back the gate's lease and all the memory that it was charged. */
void vgpu_core_gate_remove(struct vgpu_core_gate *gate, __u64 now);
/* @report is untrusted: -EINVAL if malformed, and any order is harmless. */
int vgpu_core_gate_report(struct vgpu_core_gate *gate,
			  const struct vgpu_report *report, __u64 now);

/* -EDQUOT past the quota. */
int vgpu_core_charge_memory(struct vgpu_core_gate *gate, __u64 bytes);
/* -EINVAL for more than the gate was charged. */
int vgpu_core_uncharge_memory(struct vgpu_core_gate *gate, __u64 bytes);
/* Returns how long the copy must wait to keep within the bandwidth limit. */
__u64 vgpu_core_charge_copy(struct vgpu_core_gate *gate, __u64 bytes,
			    __u64 now);

#endif
