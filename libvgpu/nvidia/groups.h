/* SPDX-License-Identifier: MIT */
/*
 * This process's channel groups that run kernels, shaders or video: one for each
 * context. The card's scheduler gives turns to groups. We learn of them from the
 * libraries' calls to the kernel. @card is the driver's number for a card.
 */
#ifndef NVIDIA_GROUPS_H
#define NVIDIA_GROUPS_H

#include "libvgpu/nvidia/abi.h"

/* After the driver has made the object. False without memory. */
bool groups_note_alloc(int fd, const struct rm_request *request);
/* Before it frees one. */
void groups_note_free(const struct rm_free *request);
/* After the library has set a turn itself. */
void groups_note_turn(uint32_t client, uint32_t handle, uint64_t us);
/* In the child of a fork: the groups are the parent's to steer. */
void groups_forked(void);

/* Those that run on the card's processors. */
unsigned int groups_count(uint32_t card);
bool groups_have_video(uint32_t card);
/*
 * For the context that a switch names: UINT64_MAX if it is ours, the time of its end if
 * it has lately been, or else 0.
 */
uint64_t groups_owned_until(uint32_t card, uint32_t context);

/* The driver has freed them all. */
void groups_forget(void);

/* Each of these calls the driver only for what differs. */

/* Divides @ns among the groups, and returns the turn of each. */
uint64_t groups_set_turn(uint32_t card, uint64_t ns);
/* Some channel may have been started behind our back. */
void groups_doubt(void);
/* Stopping preempts a kernel that runs. Returns as the calls of rm.h do. */
int groups_set_stopped(uint32_t card, bool stopped);

#endif
