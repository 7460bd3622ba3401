// SPDX-License-Identifier: MIT
#include "libvgpu/nvidia/rings.h"

/* Rings that are closer together count as one burst, so the list lasts for 80 ms. */
#define RINGS_GAP_NS (80 * NSEC_PER_USEC)

static struct rings_burst *rings_at(struct rings *rings, unsigned int index)
{
	return &rings->bursts[(rings->first + index) % RINGS_BURSTS];
}

static void rings_forget(struct rings *rings)
{
	rings->first = (rings->first + 1) % RINGS_BURSTS;
	rings->count--;
}

void rings_add(struct rings *rings, uint64_t now)
{
	struct rings_burst *last = rings_at(rings, rings->count - 1);

	if (rings->count && now < last->until + RINGS_GAP_NS) {
		rings->bursts_ns += now - last->until;
		last->until = now;
		return;
	}
	/* The two oldest become one. */
	if (rings->count == RINGS_BURSTS) {
		rings_at(rings, 1)->from = rings_at(rings, 0)->from;
		rings_forget(rings);
	}
	*rings_at(rings, rings->count++) = (struct rings_burst){ now, now };
}

uint64_t rings_last(struct rings *rings, uint64_t time)
{
	while (rings->count > 1 && rings_at(rings, 1)->from <= time)
		rings_forget(rings);
	if (!rings->count || rings_at(rings, 0)->from > time)
		return 0;
	return MIN(rings_at(rings, 0)->until, time);
}

uint64_t rings_take_ns(struct rings *rings)
{
	uint64_t ns = rings->bursts_ns;

	rings->bursts_ns = 0;
	return ns;
}
