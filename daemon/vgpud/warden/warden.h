/* SPDX-License-Identifier: MIT */
/*
 * A worker's own gate and its own charges bind only a worker that is honest. The
 * warden holds each vGPU's workers to their bounds from outside their sandboxes.
 */
#ifndef VGPUD_WARDEN_H
#define VGPUD_WARDEN_H

#include "daemon/vgpud/mediator.h"
#include "daemon/vgpud/warden/census.h"

/* A worker, as the warden knows it. */
struct ward {
	struct list link;
	struct crew *crew;
	uint64_t channel;
	void (*launch)(struct ward *ward); /* calls warden_watch(), or leaves */

	struct census census; /* its launcher is 0 until it has started */
	uint64_t active_at;
	bool held, expelled;
	uint64_t held_cpu_ns; /* used since its hold took effect */
	unsigned int looks_hiding;
};

/* Takes @ward in, and launches it once its vGPU may. -ENOMEM if it may not. */
int warden_admit(struct ward *ward, const struct vgpu *vgpu);
/* Takes in one that an earlier daemon started. */
int warden_adopt(struct ward *ward, const struct vgpu *vgpu, pid_t launcher);
void warden_watch(struct ward *ward, pid_t launcher);
/* Counts what @ward has used so far, or in all once it has ended. */
void warden_count(struct ward *ward);
void warden_count_last(struct ward *ward, uint64_t cpu_ns);
void warden_leave(struct ward *ward);
/* Before a suspension: its workers may take host memory for their buffers. */
void warden_allow_paging(const uuid_t uuid);
void warden_stop(void);

const struct vgpu *warden_vgpu(const struct ward *ward);
/* A line in the log, unless that vGPU has caused too many. */
void warden_log(const struct ward *ward, const char *format, ...)
	VGPU_PRINTF(2, 3);
/* The cgroup for @ward's launcher to join. False if there is none. */
bool warden_cgroup(const struct ward *ward, char procs[PATH_MAX]);

#endif
