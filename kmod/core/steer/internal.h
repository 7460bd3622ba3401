/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What steering's files share. Each calls only those listed before it, and
 * steer.c comes last.
 */
#ifndef VGPU_CORE_STEER_INTERNAL_H
#define VGPU_CORE_STEER_INTERNAL_H

#include "../base/util.h"
#include "steer.h"

#define VGPU_RATE_WHOLE 1000000ULL
#define VGPU_STEER_DEBT_MAX_NS (2 * VGPU_SECOND)

static inline bool vgpu_is_outranked(const struct vgpu_steer_instance *instance,
				     const struct vgpu_steer_load *load)
{
	return instance->member->priority < load->light_priority;
}

/* blind.c: work that a gate may have done unseen. */
/* Before the first report after a rest is counted. */
void vgpu_blind_wake(struct vgpu_steer_gate *gate, const struct vgpu_use *use,
		     __u64 now);
/* @used has been charged for @use. Returns what it owes from earlier reports. */
__u64 vgpu_blind_settle(struct vgpu_steer_gate *gate,
			const struct vgpu_use *use, __u64 used, __u64 now);
/* Returns the time that is in doubt, which no report will settle. */
__u64 vgpu_blind_close(struct vgpu_steer_gate *gate, __u64 now);
__u32 vgpu_blind_flags(const struct vgpu_steer_gate *gate);

/* use.c: what gates have used, and would use. */
bool vgpu_use_valid(const struct vgpu_use *use);
/* Returns the device time that counts against its limits. @late_ns adds to its cap's. */
__u64 vgpu_use_count(struct vgpu_steer_gate *gate, const struct vgpu_use *use,
		     __u64 *late_ns, __u64 now);
/* With work, it would have had a turn by now. */
bool vgpu_use_missed_turn(const struct vgpu_steer_gate *gate, __u64 now);
/* Forgets what the gate's silence has outdated. */
void vgpu_use_expire(struct vgpu_steer_gate *gate, __u64 now);
/* Its use is about to change, which the device's figure and our rates follow apart. */
void vgpu_use_distrust_load(struct vgpu_steer_gate *gate, __u64 now);
void vgpu_use_rest(struct vgpu_steer_gate *gate);
/* An instance's events keep their order, so @time may be moved forward. */
void vgpu_use_trace(struct vgpu_steer_instance *instance,
		    enum vgpu_core_event event, __u64 time);

/* pause.c: the two reasons for which an instance is stopped. */
void vgpu_pause_set_held(struct vgpu_steer_instance *instance, bool held,
			 __u64 now);
void vgpu_pause_charge_cap(struct vgpu_steer_gate *gate, __u64 ns, __u64 now);
/* For work that shows late. The next charge brings the pause. */
void vgpu_pause_add_debt(struct vgpu_steer_instance *instance, __u64 ns,
			 __u64 now);
void vgpu_pause_end_throttle(struct vgpu_steer_instance *instance, __u64 now);

/* turn.c: the orders for each gate. */
__u64 vgpu_turn_report_ns(const struct vgpu_steer *steer);
/* Only the instance's pauses. */
void vgpu_turn_pause(struct vgpu_steer_instance *instance,
		     const struct vgpu_steer_load *load, __u64 now);
/* Returns how long the instance's turns are together. */
__u64 vgpu_turn_order(struct vgpu_steer_instance *instance,
		      const struct vgpu_steer_load *load, __u64 now);

/* review.c: each instance's share, and who is held for being ahead of it. */
void vgpu_review_charge(struct vgpu_steer_instance *instance,
			const struct vgpu_use *use, __u64 used);
void vgpu_review_forgive(struct vgpu_steer *steer);
void vgpu_review_instance(struct vgpu_steer_instance *instance, __u64 now);
void vgpu_review_device(struct vgpu_steer *steer);

/* video.c: caps and weights on the video engines. */
bool vgpu_video_valid(const struct vgpu_video_use *use);
/* Returns whether the gate is to pause, until its @video_until. */
bool vgpu_video_charge(struct vgpu_steer_gate *gate,
		       const struct vgpu_video_use *use, __u64 now);
void vgpu_video_forgive(struct vgpu_steer_video *video);

#endif
