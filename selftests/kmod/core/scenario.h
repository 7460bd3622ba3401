/* SPDX-License-Identifier: MIT */
/* Shorthand for the properties that start tenants and measure them. */
#ifndef VGPU_SCENARIO_H
#define VGPU_SCENARIO_H

#include "selftests/kmod/core/sim.h"

#define DEVICE(...) ((struct vgpu_core_config){ __VA_ARGS__ })
#define LIMITS(...) \
	((struct vgpu_limits){ .priority = VGPU_PRIORITY_NORMAL, __VA_ARGS__ })
#define CLASS(class) ((struct vgpu_limits){ .priority = VGPU_PRIORITY_##class })

#define expect_share(tenant, percent, points)                 \
	sim_expect_within((tenant)->sim, sim_percent(tenant), \
			  (percent) - (points), (percent) + (points))
#define expect_stall_under(tenant, ms) \
	sim_expect_within((tenant)->sim, (tenant)->stall_ns / 1e6, 0, ms)

static inline struct sim_load deep(uint64_t kernel_ns)
{
	return (struct sim_load){ .kernel_ns = kernel_ns, .depth = 32 };
}

static inline struct sim_load any_deep(struct sim *sim)
{
	return deep(sim_random_scale(sim, 100 * US, 10 * MS));
}

static inline struct sim_tenant *
start(struct sim *sim, struct vgpu_limits limits, struct sim_load load)
{
	struct sim_tenant *tenant = sim_create(sim, limits);

	assert_non_null(tenant);
	assert_non_null(sim_spawn(tenant, load));
	return tenant;
}

#endif
