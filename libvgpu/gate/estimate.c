// SPDX-License-Identifier: MIT
#include "libvgpu/gate/estimate.h"
#include "libvgpu/util/hash.h"

uint64_t vgpu_estimate_key(uint64_t identity, uint64_t size)
{
	return vgpu_hash_word(identity, __builtin_clzll(size | 1)) ?: 1;
}

uint64_t vgpu_estimate_get(const struct vgpu_estimates *estimates, uint64_t key)
{
	const struct vgpu_estimate *slot =
		&estimates->slots[key % VGPU_ESTIMATE_SLOTS];

	return slot->key == key ? slot->ns : 0;
}

static uint64_t estimate_share(uint64_t expected_ns,
			       const struct vgpu_batch *batch)
{
	uint64_t rest;

	if (expected_ns)
		return (uint64_t)((double)expected_ns * (double)batch->took_ns /
				  (double)batch->expected_ns);
	rest = batch->took_ns - MIN(batch->took_ns, batch->expected_ns);
	return MAX(rest / batch->unknown, batch->took_ns / batch->count);
}

void vgpu_estimate_learn(struct vgpu_estimates *estimates, uint64_t key,
			 uint64_t expected_ns, const struct vgpu_batch *batch)
{
	struct vgpu_estimate *slot =
		&estimates->slots[key % VGPU_ESTIMATE_SLOTS];
	uint64_t ns;

	/* Any surprise in such a batch is put down to the newcomers. */
	if (expected_ns && batch->unknown)
		return;
	ns = MAX(estimate_share(expected_ns, batch), 1);

	/* Too low an estimate makes neighbours wait, so it rises at once. */
	if (slot->key == key && ns < slot->ns)
		ns = (ns + slot->ns) / 2;
	*slot = (struct vgpu_estimate){ .key = key, .ns = ns };
}
