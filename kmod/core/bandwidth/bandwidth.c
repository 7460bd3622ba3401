// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../base/util.h"
#include "bandwidth.h"

#define BURST_NS (20 * VGPU_MS)
#define DELAY_MAX_SECONDS 3600
/* More than any device holds. */
#define COPY_MAX_BYTES (1ULL << 40)

static __u64 cost_ns(__u64 bytes, __u64 rate)
{
	__u64 seconds = vgpu_div(bytes, rate);
	__u64 rest = bytes - seconds * rate;

	if (seconds >= DELAY_MAX_SECONDS)
		return DELAY_MAX_SECONDS * VGPU_SECOND;
	/* A second takes 30 bits, and the product must fit in 64. */
	while (rest >> 33) {
		rest >>= 1;
		rate >>= 1;
	}
	return seconds * VGPU_SECOND + vgpu_div(rest * VGPU_SECOND, rate);
}

static __u64 repriced(__u64 until, __u64 old, __u64 rate, __u64 now)
{
	__u64 us = vgpu_div(vgpu_excess(until, now), 1000);

	if (!rate)
		return now;
	/* The longest delay takes 32 bits, and the product must fit in 64. */
	while (old >> 32) {
		old >>= 1;
		rate >>= 1;
	}
	us = vgpu_div(us * old, vgpu_max(rate, 1ULL));
	return now + 1000 * vgpu_min(us, DELAY_MAX_SECONDS * 1000000ULL);
}

void vgpu_bandwidth_instance_init(struct vgpu_bandwidth_instance *instance,
				  __u64 rate, __u64 now)
{
	*instance = (struct vgpu_bandwidth_instance){ .rate = rate,
						      .copy_clock = now };
}

bool vgpu_bandwidth_instance_may_set(
	const struct vgpu_bandwidth_instance *instance, __u64 rate)
{
	const struct vgpu_bandwidth_gate *gate;

	for (gate = instance->gates; rate && gate; gate = gate->next)
		if (gate->is_unmetered)
			return false;
	return true;
}

void vgpu_bandwidth_instance_set(struct vgpu_bandwidth_instance *instance,
				 __u64 rate, __u64 now)
{
	struct vgpu_bandwidth_gate *gate;
	__u64 old = instance->rate;

	if (rate == old)
		return;
	instance->rate = rate;
	instance->copy_clock = repriced(instance->copy_clock, old, rate, now);
	instance->last_copy_ns = 0;
	for (gate = instance->gates; gate; gate = gate->next)
		gate->copy_until = repriced(gate->copy_until, old, rate, now);
}

void vgpu_bandwidth_instance_restart(struct vgpu_bandwidth_instance *instance,
				     __u64 now)
{
	instance->copy_clock = now;
	instance->last_copy_ns = 0;
}

void vgpu_bandwidth_instance_usage(
	const struct vgpu_bandwidth_instance *instance,
	struct vgpu_usage *usage)
{
	usage->copied_bytes = instance->copied_bytes;
}

void vgpu_bandwidth_gate_add(struct vgpu_bandwidth_instance *instance,
			     struct vgpu_bandwidth_gate *gate)
{
	*gate = (struct vgpu_bandwidth_gate){ .instance = instance };
	vgpu_list_add(&instance->gates, gate);
}

void vgpu_bandwidth_gate_close(struct vgpu_bandwidth_gate *gate, __u64 now)
{
	struct vgpu_bandwidth_instance *instance = gate->instance;
	const struct vgpu_bandwidth_gate *other;
	__u64 until = now;

	gate->copy_until = 0;
	for (other = instance->gates; other; other = other->next)
		until = vgpu_max(until, other->copy_until);
	instance->copy_clock = vgpu_min(instance->copy_clock, until);
}

void vgpu_bandwidth_gate_remove(struct vgpu_bandwidth_gate *gate, __u64 now)
{
	vgpu_bandwidth_gate_close(gate, now);
	vgpu_list_remove(gate);
}

int vgpu_bandwidth_gate_skip_metering(struct vgpu_bandwidth_gate *gate)
{
	if (gate->instance->rate)
		return -EBUSY;
	gate->is_unmetered = true;
	return 0;
}

/* The count wraps, so that no report can stop it. */
void vgpu_bandwidth_gate_count(struct vgpu_bandwidth_gate *gate, __u64 bytes)
{
	gate->instance->copied_bytes += vgpu_min(bytes, COPY_MAX_BYTES);
}

/*
 * A copy pays before it starts, so that one huge copy cannot dodge the limit.
 */
__u64 vgpu_bandwidth_gate_charge(struct vgpu_bandwidth_gate *gate, __u64 bytes,
				 __u64 now)
{
	struct vgpu_bandwidth_instance *instance = gate->instance;

	vgpu_bandwidth_gate_count(gate, bytes);
	if (!instance->rate)
		return 0;

	/* The time that the last copy itself took is not idleness. */
	if (now >
	    instance->copy_clock + vgpu_max(instance->last_copy_ns, BURST_NS))
		instance->copy_clock = now - BURST_NS;
	instance->last_copy_ns = cost_ns(bytes, instance->rate);
	instance->copy_clock =
		vgpu_min(instance->copy_clock + instance->last_copy_ns,
			 now + DELAY_MAX_SECONDS * VGPU_SECOND);
	gate->copy_until = instance->copy_clock;
	return vgpu_excess(instance->copy_clock, now);
}

void vgpu_bandwidth_gate_show(const struct vgpu_bandwidth_gate *gate,
			      struct vgpu_lease *page)
{
	page->bandwidth = gate->instance->rate;
	if (page->bandwidth)
		page->flags |= VGPU_LEASE_METER_COPIES;
}
