/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Admission, memory accounting and scheduling, for both mediators.
 *
 * The core has no clock, lock or allocation. The caller embeds the objects,
 * serialises all calls for one device, and passes a monotonic time in
 * nanoseconds. After any call that takes the time, it sets its timer to
 * vgpu_core_deadline(). Callbacks run inside those calls and must not call
 * back.
 *
 * Each object has one part for each concern, which only that concern's folder
 * looks into. The files beside this one pass each call on to the parts.
 */
#ifndef VGPU_CORE_H
#define VGPU_CORE_H

#include "bandwidth/bandwidth.h"
#include "memory/memory.h"
#include "sched/sched.h"
#include "steer/steer.h"

struct vgpu_core_gate;
struct vgpu_core_instance;

struct vgpu_core_ops {
	/* Put @lease on the gate's status page, and wake its worker. */
	void (*publish)(struct vgpu_core_gate *gate,
			const struct vgpu_lease *lease);
	/*
	 * The gate's work passed the hang timeout: end its channel. For a gate
	 * that is spared, this comes again after each further timeout.
	 */
	void (*hung)(struct vgpu_core_gate *gate);
	/* Optional. On a steered device, @now may lie a little in the past. */
	void (*trace)(struct vgpu_core_instance *instance,
		      enum vgpu_core_event event, __u64 now);
};

/* A device. Callers may read what comes before its parts. */
struct vgpu_core {
	struct vgpu_core_config config;
	const struct vgpu_core_ops *ops;
	__u32 instances;

	struct vgpu_sched sched;
	struct vgpu_steer steer;
	struct vgpu_memory memory;
};

/* A vGPU. Callers may read what comes before its parts. */
struct vgpu_core_instance {
	struct vgpu_limits limits;
	struct vgpu_core *core;

	struct vgpu_sched_instance sched;
	struct vgpu_steer_instance steer;
	struct vgpu_memory_instance memory;
	struct vgpu_bandwidth_instance bandwidth;
};

/* A worker's end of a channel. Callers may read what comes before its parts. */
struct vgpu_core_gate {
	struct vgpu_core_instance *instance;
	struct vgpu_lease page; /* as last published */

	struct vgpu_sched_gate sched;
	struct vgpu_steer_gate steer;
	struct vgpu_memory_gate memory;
	struct vgpu_bandwidth_gate bandwidth;
};

/* Puts the defaults in, and brings every value into range. */
void vgpu_core_config_complete(struct vgpu_core_config *config);
void vgpu_core_init(struct vgpu_core *core, const struct vgpu_core_ops *ops,
		    const struct vgpu_core_config *config);
__u64 vgpu_core_deadline(const struct vgpu_core *core);
void vgpu_core_tick(struct vgpu_core *core, __u64 now);

/* The part of vgpu_core_promised_max() that no instance has been given. */
__u64 vgpu_core_free_bytes(const struct vgpu_core *core);
/* Slices that no space vGPU owns. */
__u32 vgpu_core_free_slices(const struct vgpu_core *core);
/* How many more of @limits fit. */
__u32 vgpu_core_available(const struct vgpu_core *core,
			  const struct vgpu_limits *limits);

/* Whether a channel that ends so counts against its vGPU. */
static inline bool vgpu_core_is_fault(enum vgpu_channel_state why)
{
	return why > VGPU_CHANNEL_CLIENT_GONE &&
	       why != VGPU_CHANNEL_DESTROYED && why != VGPU_CHANNEL_RESET;
}

bool vgpu_core_name_valid(const char *name);
bool vgpu_core_limits_valid(const struct vgpu_limits *limits);

/* -EINVAL for limits out of range, -ENOSPC if they do not fit. */
int vgpu_core_instance_add(struct vgpu_core *core,
			   struct vgpu_core_instance *instance,
			   const struct vgpu_limits *limits, __u64 now);
/* Also -EBUSY for a bandwidth limit, while a gate skips metering. */
int vgpu_core_instance_set(struct vgpu_core_instance *instance,
			   const struct vgpu_limits *limits, __u64 now);
/*
 * A suspended instance gets no lease, and its buffers go to the host: -ENOMEM
 * if they would pass the budget there. A gate that fails to page out resumes
 * it, and one that fails to page in suspends it.
 */
int vgpu_core_instance_suspend(struct vgpu_core_instance *instance,
			       bool suspended, __u64 now);
/*
 * Takes @instance to another device, with its gates and all that it has used.
 * The caller serialises both. In this order: -EOPNOTSUPP if a gate does not
 * page, -ENOSPC if it does not fit, -EBUSY until a suspension has emptied its
 * gates.
 */
int vgpu_core_instance_move(struct vgpu_core_instance *instance,
			    struct vgpu_core *to, __u64 now);
/* It has been destroyed: it keeps only the memory that its gates still hold. */
void vgpu_core_instance_retire(struct vgpu_core_instance *instance);
/* Its gates must have been removed. */
void vgpu_core_instance_remove(struct vgpu_core_instance *instance, __u64 now);
void vgpu_core_instance_usage(const struct vgpu_core_instance *instance,
			      __u64 now, struct vgpu_usage *usage);

/* Those that a space vGPU owns, a bit each, for its life; else 0. */
__u64 vgpu_core_instance_slices(const struct vgpu_core_instance *instance);
/* Those that its lease covers, loans apart; 0 for the whole device. */
__u64 vgpu_core_instance_leased_slices(
	const struct vgpu_core_instance *instance);
/* Whether it holds the lease. One that only runs beside the holder does not. */
bool vgpu_core_instance_is_holder(const struct vgpu_core_instance *instance);
/* Whether an instance that does not take turns with it has work. */
bool vgpu_core_instance_has_neighbours(
	const struct vgpu_core_instance *instance);

void vgpu_core_gate_add(struct vgpu_core_instance *instance,
			struct vgpu_core_gate *gate, __u64 now);
/*
 * Its channel has ended: revokes its lease and grants it no other. Its memory
 * stays charged, and its work in flight, until it is removed. May be repeated.
 */
void vgpu_core_gate_close(struct vgpu_core_gate *gate, __u64 now);
/* Gives back the gate's lease and all the memory that it was charged. */
void vgpu_core_gate_remove(struct vgpu_core_gate *gate, __u64 now);
/* @report is untrusted: -EINVAL if malformed, and any order is harmless. */
int vgpu_core_gate_report(struct vgpu_core_gate *gate,
			  const struct vgpu_report *report, __u64 now);
/* @use is untrusted too. -EOPNOTSUPP unless the gate is steered and open. */
int vgpu_core_gate_use(struct vgpu_core_gate *gate, const struct vgpu_use *use,
		       __u64 now);

/* Of the newest lease that it was granted; 0 before the first. */
static inline __u64 vgpu_core_gate_generation(const struct vgpu_core_gate *gate)
{
	return vgpu_sched_gate_generation(&gate->sched);
}

/* Its work goes on past the grace of its lease, so its hang timeout runs. */
static inline bool vgpu_core_gate_is_late(const struct vgpu_core_gate *gate)
{
	return vgpu_sched_gate_is_late(&gate->sched);
}

/* All the memory that it has been charged. */
static inline __u64 vgpu_core_gate_bytes(const struct vgpu_core_gate *gate)
{
	return vgpu_memory_gate_bytes(&gate->memory);
}

static inline enum vgpu_obstacle
vgpu_core_gate_obstacle(const struct vgpu_core_gate *gate)
{
	return vgpu_memory_gate_obstacle(&gate->memory);
}

/*
 * Its buffers are on their way, in or out, and until it answers no order can
 * take its room for another instance.
 */
static inline bool vgpu_core_gate_keeps_room(const struct vgpu_core_gate *gate)
{
	return vgpu_memory_gate_in_transit(&gate->memory);
}

/* What one of the ioctls that charge or uncharge memory is about. */
static inline enum vgpu_core_memory vgpu_core_memory_of(unsigned int cmd)
{
	return cmd == VGPU_IOC_CHARGE_BUFFER ||
			       cmd == VGPU_IOC_UNCHARGE_BUFFER ?
		       VGPU_MEMORY_BUFFER :
		       VGPU_MEMORY_FIXED;
}

/* -EDQUOT past the quota, and -ENOMEM if paging could not make room. */
int vgpu_core_charge_memory(struct vgpu_core_gate *gate,
			    enum vgpu_core_memory kind, __u64 bytes, __u64 now);
/* -EINVAL for more than the gate was charged of that kind. */
int vgpu_core_uncharge_memory(struct vgpu_core_gate *gate,
			      enum vgpu_core_memory kind, __u64 bytes,
			      __u64 now);
/* Returns how long the copy must wait to keep within the bandwidth limit. */
__u64 vgpu_core_charge_copy(struct vgpu_core_gate *gate, __u64 bytes,
			    __u64 now);
/* For a gate that cannot see its copies: -EBUSY under a bandwidth limit. */
int vgpu_core_skip_metering(struct vgpu_core_gate *gate);

#endif
