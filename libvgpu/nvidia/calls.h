/* SPDX-License-Identifier: MIT */
/*
 * Stands between a process's copies of NVIDIA's libraries and the kernel driver.
 * It keeps the ledger of video memory and the list of channel groups, and refuses
 * what would pass the limits. Every other call goes by untouched, and so do all
 * calls to a driver whose branch we do not know.
 */
#ifndef NVIDIA_CALLS_H
#define NVIDIA_CALLS_H

#include "libvgpu/nvidia/rm.h"
#include "libvgpu/nvidia/vidmem.h"

/* What only the program knows. None of our locks is held in these. */
struct calls_owner {
	/* NULL, with a message, if the process may not use that card. */
	const struct payer *(*find_payer)(const struct rm_place *place);

	/* These three are for calls_foreign() alone. */

	/* Before and after a channel gets an engine. False, with a message, refuses it. */
	bool (*may_start)(const struct rm_place *place, enum rm_engine engine);
	bool (*started)(const struct rm_place *place, enum rm_engine engine);
	/* False if the card is to keep its own figures. */
	bool (*measure)(const struct rm_place *place, struct vgpu_info *info);

	/* After any library has given a channel a video engine. May be NULL. */
	void (*note_video)(void);

	/* Its kernels are a tenant's, which must not reach the process's own memory. */
	bool is_worker;
};

/* Comes first, and may be repeated. We reach the kernel as @library does. */
void calls_start(const struct calls_owner *owner, void *library);
/*
 * Takes the calls of a library whose work the owner follows, before its first.
 * False if they cannot be had.
 */
bool calls_watch(void *library);
/*
 * Asks @fd, a control node, for the driver's branch. The first call to RM does so
 * too, but UVM's calls go unnoted until then.
 */
bool calls_know_branch(int fd);
/* In place of ioctl(), for any other library. */
int calls_foreign(int fd, unsigned int request, void *arg);

/*
 * Before the process opens its channels. Linux closes a dying process's files from
 * the last down, so others then take over its memory only once it has stopped paying.
 */
void calls_prepare_to_pay(void);
/* Brings @payer's charge up to date with what other processes have done. */
void calls_review(const struct payer *payer);

#endif
