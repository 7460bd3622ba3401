/* SPDX-License-Identifier: MIT */
/* Ties something of the program's to an object or a range, so that it ends with that. */
#ifndef NVIDIA_TIE_H
#define NVIDIA_TIE_H

#include "libvgpu/base/list.h"

struct tie {
	struct list link;
	/* Takes it off its list, and may take others too. Has vidmem_lock. */
	void (*cut)(struct tie *tie);
};

static inline void ties_cut(struct list *ties)
{
	struct tie *tie;

	while ((tie = list_first(ties, struct tie, link)))
		tie->cut(tie);
}

#endif
