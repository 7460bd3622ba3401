/* SPDX-License-Identifier: MIT */
/*
 * The device memory that one channel is charged. Two sources tell of it: what an
 * API's calls have been promised, and what the kernel driver is seen to hand out.
 * The second is the truth, but it misses managed memory and comes later, so the
 * charge is the larger of the two.
 *
 * Any thread may call these, under any other lock.
 */
#ifndef VGPU_ACCOUNT_H
#define VGPU_ACCOUNT_H

#include <pthread.h>

#include "libvgpu/transport/endpoint.h"

/* All zeroes is an account with no channel yet, which refuses nothing. */
struct vgpu_account {
	pthread_mutex_t lock;
	struct vgpu_endpoint *end;
	uint64_t memory, buffers; /* promised */
	uint64_t seen;
	uint64_t away; /* counts as seen too, until it has come back */
	uint64_t before_move; /* the sum of those two */
	bool is_moving;
	uint64_t charged; /* besides the buffers */
	/* May be NULL. The device has refused a take that was within the quota. */
	void (*ran_short)(struct vgpu_account *account);
	/* May be NULL. Memory is in use that nobody pays for, so no charge may grow. */
	bool (*is_frozen)(void);
};

/* Of vgpu_account_take(), in this process. */
extern _Atomic unsigned int vgpu_account_refusals;

/* What the whole vGPU has left of its quota, which may have been lowered. */
static inline uint64_t vgpu_account_left(const struct vgpu_info *info)
{
	return info->memory_limit_bytes -
	       MIN(info->memory_used_bytes, info->memory_limit_bytes);
}

/* @end has been charged nothing so far. NULL leaves the account with no channel. */
void vgpu_account_open(struct vgpu_account *account, struct vgpu_endpoint *end);

/*
 * A promise, or its end: @cmd is one of the four that charge and uncharge memory
 * and buffers. Returns as that ioctl does.
 */
int vgpu_account_tell(struct vgpu_account *account, unsigned int cmd,
		      uint64_t bytes);

/* Before the driver is asked for @bytes. False, and nothing changes, past the quota. */
bool vgpu_account_take(struct vgpu_account *account, uint64_t bytes);
/* For what has happened already. What the quota cannot hold is owed until it can. */
void vgpu_account_add(struct vgpu_account *account, int64_t bytes);
uint64_t vgpu_account_seen(struct vgpu_account *account);
/*
 * For an estimate of memory that the driver has handed out by now: replaces @promised
 * by what no other promise explains of all that is seen, up to @most, and returns that.
 */
uint64_t vgpu_account_correct(struct vgpu_account *account, uint64_t promised,
			      uint64_t most);
/* All that the mediator counts for it. */
uint64_t vgpu_account_charged(struct vgpu_account *account);

/*
 * Around a move of memory to the host, back, or to another device. Nothing is
 * refused or uncharged in between. What has left the device keeps its quota, until
 * a move ends with the memory @is_resident. So it can always come back.
 */
void vgpu_account_begin_move(struct vgpu_account *account);
void vgpu_account_end_move(struct vgpu_account *account, bool is_resident);

#endif
