/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Steering, for a device that switches between its instances by itself, and
 * lets each gate set the length of its turn and stop it. It takes weights and
 * caps from the policy, and knows nothing of leases. Fields are this folder's.
 */
#ifndef VGPU_CORE_STEER_H
#define VGPU_CORE_STEER_H

#include "../base/usage.h"
#include "../policy/policy.h"

struct vgpu_steer_gate;
struct vgpu_steer_instance;

struct vgpu_steer_ops {
	/* What vgpu_steer_gate_show() gives may have changed. */
	void (*changed)(struct vgpu_steer_gate *gate);
	/* Nobody is held for an instance that cannot run. */
	bool (*is_suspended)(const struct vgpu_steer_instance *instance);
	/* @time may lie a little in the past. */
	void (*trace)(struct vgpu_steer_instance *instance,
		      enum vgpu_core_event event, __u64 time);
};

/* Parts of the device's time, in VGPU_RATE_WHOLE, averaged over a while. */
struct vgpu_steer_rates {
	__u64 sure; /* work and switches, in which the device was busy */
	__u64 unsure; /* residencies in which it may have idled */
	__u64 idle; /* and those in which it seemed to */
};

/* The instances that are awake. One that is not greedy is light. */
struct vgpu_steer_load {
	__u32 awake, greedy;
	__u32 gates; /* those at rest too */
	bool short_round; /* some gate needs one */
	__u32 light_priority; /* the highest */
	__u32 backlogged_priority; /* and the highest of one that is backlogged */
	__u64 light_share; /* the largest */
	__u64 greedy_shares;
	bool capped;
	bool contended; /* one is backlogged, greedy, capped, or of another class */
};

/* A device. */
struct vgpu_steer {
	const struct vgpu_steer_ops *ops;
	__u64 timeslice_ns;

	struct vgpu_steer_instance *instances;
	__u32 awake_gates;
	__u64 awake_since;
	struct vgpu_steer_rates rates; /* of all those gates */
	__u64 charged_ns; /* to anyone, with the switches */

	__u64 now;
	__u64 reviewed_at, review_at;
	struct vgpu_steer_load load;
	__u64 min_vtime; /* of the backlogged instances */
	__u64 round_ns; /* all turns together */
	__u64 report_ns;
	__u64 holding_since, held_at;
	__u64 reported_ns; /* since the last review */
	__u64 unreported_ns; /* of the time in which instances were held */

	/*
	 * The one backlogged instance that runs below a light one of a higher
	 * class
	 */
	struct vgpu_steer_instance *solo;
	__u64 solo_until;
};

/* An instance's accounts for one kind of video engine. */
struct vgpu_steer_engines {
	__u64 used_ns; /* since the last review */
	__u64 cap_debt, share_debt;
	__u64 contends_until;
};

struct vgpu_steer_video {
	struct vgpu_steer_engines kinds[VGPU_VIDEO_KINDS];
	__u64 reviewed_at;
	__u64 cap_pause_ns, share_pause_ns; /* after each run */
	__u64 paused_until; /* some gate */
	__u64 matched_ns; /* busy time that hides no more video */
};

struct vgpu_steer_instance {
	struct vgpu_steer *steer;
	struct vgpu_steer_instance *next, **link;
	const struct vgpu_policy_member *member; /* NULL unless it is steered */
	struct vgpu_steer_gate *gates;
	struct vgpu_usage_times usage;

	__u32 awake_gates, greedy_gates;
	bool backlogged;
	bool short_round; /* one of its gates needs one */
	bool only_watches; /* none of its gates that are awake has had work lately */
	bool steady; /* greedy, and it has not missed a turn: it keeps its credit */
	bool held; /* stopped, so that another may catch up or answer sooner */
	__u64 held_at;
	__u64 share; /* in VGPU_RATE_WHOLE of what the backlogged instances use */
	__u64 vtime; /* device time, divided by that */
	__u64 cap_clock;
	__u64 throttled_since;
	__u64 throttled_until; /* 0 unless its cap has stopped it */
	__u64 wary_until;
	__u64 traced_at, untraced_ns;
	struct vgpu_steer_video video;
};

/* What a gate's reports of use have shown since it last woke. */
struct vgpu_steer_meter {
	bool awake; /* it is sending them */
	bool backlogged; /* it has work whenever the device is free, just now */
	bool greedy; /* and has had for a while, so long turns do it no harm */
	__u64 demand; /* the recent part of the time in which it had work */
	__u64 reported_at, ran_at;
	__u64 think_ns; /* since it last ran */
	__u64 light_until; /* long turns did not suit it */
	__u64 frames_ns; /* it has run since it was last away */
	__u64 short_round_until; /* it is blind, and its frames are short */
	/*
	 * It was slow to come back, even with others held; and so more than
	 * once.
	 */
	__u64 late_until, slow_until;
	__u64 doubted_until; /* its waits were not for the device's processors */
	struct vgpu_steer_rates rates;
	/*
	 * Over a longer while: the device's own figure, and the rates of all
	 * gates
	 */
	__u64 slow_busy, slow_work, slow_idle;
	__u64 woke_at, worked_at, load_read_at;
	__u64 began_at; /* its work, after a time without any */
};

/* A gate's residencies that were not charged, by periods that end with a new load. */
struct vgpu_steer_doubt {
	__u64 since;
	__u64 ns, last_ns; /* in this period, and the one before */
	__u64 due_ns; /* of earlier ones, unless this one's charges explain it */
	__u64 charged_ns; /* the device's, as this one began */
	__u64 last_charged_ns; /* in the one before */
	__u64 credit_ns; /* charges that no load has shown yet */
};

struct vgpu_steer_gate {
	struct vgpu_steer_instance *instance;
	struct vgpu_steer_gate *next, **link;
	bool closed;
	bool blind; /* by its last report, with or without a doorbell */
	struct vgpu_steer_meter meter;
	struct vgpu_steer_doubt doubt;
	struct vgpu_steering orders; /* for its page */
	__u64 paused_until;
	__u64 video_until; /* its pause for its use of video engines */
};

void vgpu_steer_init(struct vgpu_steer *steer, const struct vgpu_steer_ops *ops,
		     const struct vgpu_core_config *config);

/* With a @member of NULL, the instance is left alone. */
void vgpu_steer_instance_add(struct vgpu_steer *steer,
			     struct vgpu_steer_instance *instance,
			     const struct vgpu_policy_member *member);
void vgpu_steer_instance_remove(struct vgpu_steer_instance *instance);
/* After its weight, cap or priority has changed. */
void vgpu_steer_instance_restart(struct vgpu_steer_instance *instance,
				 __u64 now);
/* The two halves of a move. It keeps its gates and its usage. */
void vgpu_steer_instance_detach(struct vgpu_steer_instance *instance,
				__u64 now);
void vgpu_steer_instance_attach(struct vgpu_steer *steer,
				struct vgpu_steer_instance *instance,
				const struct vgpu_policy_member *member);
void vgpu_steer_instance_usage(const struct vgpu_steer_instance *instance,
			       struct vgpu_usage *usage);

void vgpu_steer_gate_add(struct vgpu_steer_instance *instance,
			 struct vgpu_steer_gate *gate);
/* May be repeated. */
void vgpu_steer_gate_close(struct vgpu_steer_gate *gate, __u64 now);
void vgpu_steer_gate_remove(struct vgpu_steer_gate *gate, __u64 now);
/* @use is untrusted, and of either form. */
int vgpu_steer_gate_use(struct vgpu_steer_gate *gate,
			const struct vgpu_use *use, __u64 now);
void vgpu_steer_gate_show(const struct vgpu_steer_gate *gate,
			  struct vgpu_lease *page);

#endif
