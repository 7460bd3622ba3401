// SPDX-License-Identifier: MIT
/* Admission, the memory quota and the bandwidth limit. */
#include <errno.h>
#include <string.h>

#include "selftests/kmod/core/sim.h"

#define MEMORY(bytes) ((struct vgpu_limits){ .memory_bytes = (bytes) })

static struct vgpu_core_gate *add_gate(struct sim_instance *instance)
{
	return &sim_spawn(instance, (struct sim_load){})->core;
}

static void names_are_safe_as_file_names(struct sim *sim)
{
	static const char *const bad[] = { "",	  ".",	     "..",  "-a",
					   "a/b", "a b",     "a:b", "a,b",
					   "a\n", "\xc3\xa9" };
	char longest[VGPU_NAME_SIZE + 1] = "";

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(vgpu_core_name_valid(bad[i]));
	assert_true(vgpu_core_name_valid("0a.B_c-d"));
	memset(longest, 'a', VGPU_NAME_SIZE - 1);
	assert_true(vgpu_core_name_valid(longest));
	longest[VGPU_NAME_SIZE - 1] = 'a';
	assert_false(vgpu_core_name_valid(longest));
}

static void bad_limits_change_nothing(struct sim *sim)
{
	struct sim_instance *instance = sim_create(sim, MEMORY(GIB));
	const struct vgpu_limits bad[] = {
		{ .weight = VGPU_WEIGHT_MAX + 1 },
		{ .cap_percent = 101 },
		{ .priority = VGPU_PRIORITY_HIGH + 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_null(sim_create(sim, bad[i]));
		assert_int_equal(sim_set(instance, bad[i]), -EINVAL);
	}
	assert_int_equal(sim_set(instance, MEMORY(UINT64_MAX)), -ENOSPC);
	assert_int_equal(vgpu_core_free_bytes(&sim->core), SIM_MEMORY - GIB);
}

static void as_many_fit_as_were_promised(struct sim *sim)
{
	struct vgpu_limits limits = {
		.memory_bytes = sim_random(sim, 5 * GIB, SIM_MEMORY + GIB),
		.weight = 1,
	};
	uint32_t promised = vgpu_core_available(&sim->core, &limits);

	assert_int_equal(promised, SIM_MEMORY / limits.memory_bytes);
	while (promised--)
		assert_non_null(sim_create(sim, limits));
	assert_null(sim_create(sim, limits));
}

static void a_lowered_quota_loses_nothing(struct sim *sim)
{
	struct sim_instance *instance = sim_create(sim, MEMORY(SIM_MEMORY));
	struct vgpu_core_gate *a = add_gate(instance), *b = add_gate(instance);

	assert_int_equal(vgpu_core_charge_memory(a, VGPU_MEMORY_FIXED, 40 * GIB,
						 sim->now),
			 0);
	assert_int_equal(sim_set(instance, MEMORY(GIB)), 0);
	assert_int_equal(vgpu_core_charge_memory(b, VGPU_MEMORY_FIXED, 1,
						 sim->now),
			 -EDQUOT);
	assert_int_equal(vgpu_core_uncharge_memory(b, VGPU_MEMORY_FIXED, 1,
						   sim->now),
			 -EINVAL);
	assert_null(sim_create(sim, MEMORY(25 * GIB)));

	sim_kill(&sim->workers[0]);
	assert_int_equal(vgpu_core_charge_memory(b, VGPU_MEMORY_FIXED, GIB,
						 sim->now),
			 0);
	assert_non_null(sim_create(sim, MEMORY(63 * GIB)));
}

/* Copies for a minute, and returns the bytes per second. */
static double copy_rate(struct sim *sim, struct vgpu_core_gate *gate,
			uint64_t most_bytes, double link_rate)
{
	uint64_t start = sim->now, total = 0;

	while (sim->now < start + 60 * SECOND) {
		uint64_t bytes = sim_random(sim, most_bytes / 2, most_bytes);

		sim->now += vgpu_core_charge_copy(gate, bytes, sim->now);
		sim->now += (uint64_t)(bytes / link_rate * SECOND);
		total += bytes;
	}
	return (double)total * SECOND / (sim->now - start);
}

static void the_bandwidth_limit_holds(struct sim *sim)
{
	uint64_t rate = sim_random_scale(sim, MIB, 64 * GIB);
	struct sim_instance *instance =
		sim_create(sim, (struct vgpu_limits){ .bandwidth = rate });
	struct vgpu_core_gate *gate = add_gate(instance);
	uint64_t most = sim_random_scale(sim, rate / 1000, rate);
	double link = (double)rate * sim_random_scale(sim, 2, 100);

	assert_true(gate->page.flags & VGPU_LEASE_METER_COPIES);
	sim->now += 3600 * SECOND;
	sim_expect_within(sim, copy_rate(sim, gate, most, link) / rate, 0.97,
			  1.01);

	assert_true(vgpu_core_charge_copy(gate, UINT64_MAX, sim->now) > SECOND);
	assert_int_equal(sim_set(instance, (struct vgpu_limits){}), 0);
	assert_false(gate->page.flags & VGPU_LEASE_METER_COPIES);
	assert_int_equal(vgpu_core_charge_copy(gate, GIB, sim->now), 0);
}

static void what_is_owed_is_paid_at_the_new_limit(struct sim *sim)
{
	struct vgpu_limits limits = { .bandwidth = sim_random_scale(sim, MIB,
								    64 * GIB) };
	struct sim_instance *instance = sim_create(sim, limits);
	struct vgpu_core_gate *core = add_gate(instance);
	struct vgpu_status status = { .lease = core->page };
	struct vgpu_endpoint end = { .status = &status };
	double owed = 2.0 * limits.bandwidth;
	struct vgpu_delay delay = { .bandwidth = limits.bandwidth };
	struct vgpu_gate gate;

	vgpu_gate_init(&gate, &end);
	delay.until = sim->now + vgpu_core_charge_copy(
					 core, 3 * limits.bandwidth, sim->now);
	sim->now += SECOND;
	limits.bandwidth = sim_random_scale(sim, limits.bandwidth / 100,
					    limits.bandwidth * 100);
	assert_int_equal(sim_set(instance, limits), 0);
	status.lease = core->page;
	owed *= (double)SECOND / limits.bandwidth;

	assert_true(vgpu_gate_delays(&gate, &delay, sim->now));
	sim_expect_within(sim, (delay.until - sim->now) / owed, 0.99, 1.01);
	sim_expect_within(sim, vgpu_core_charge_copy(core, 0, sim->now) / owed,
			  0.99, 1.01);

	assert_int_equal(sim_set(instance, (struct vgpu_limits){}), 0);
	status.lease = core->page;
	assert_false(vgpu_gate_delays(&gate, &delay, sim->now));
}

static void a_copy_that_is_never_made_is_forgiven(struct sim *sim)
{
	struct sim_instance *instance =
		sim_create(sim, (struct vgpu_limits){ .bandwidth = MIB });
	struct vgpu_core_gate *dying = add_gate(instance);
	struct vgpu_core_gate *other = add_gate(instance);

	vgpu_core_charge_copy(other, MIB, sim->now);
	vgpu_core_charge_copy(dying, GIB, sim->now);
	sim_kill(&sim->workers[0]);
	assert_int_equal(vgpu_core_charge_copy(other, MIB, sim->now),
			 2 * SECOND);
}

static void a_limit_and_an_unmetered_gate_never_meet(struct sim *sim)
{
	const struct vgpu_limits none = {}, limit = { .bandwidth = GIB };
	struct sim_instance *instance = sim_create(sim, limit);
	struct vgpu_core_gate *gate = add_gate(instance);

	add_gate(instance);
	assert_int_equal(vgpu_core_skip_metering(gate), -EBUSY);
	assert_int_equal(sim_set(instance, none), 0);
	assert_int_equal(sim_set(instance, limit), 0);
	assert_int_equal(sim_set(instance, none), 0);

	assert_int_equal(vgpu_core_skip_metering(gate), 0);
	assert_int_equal(sim_set(instance, limit), -EBUSY);
	assert_int_equal(instance->core.limits.bandwidth, 0);
	assert_int_equal(sim_set(instance,
				 (struct vgpu_limits){ .cap_percent = 30 }),
			 0);
	sim_kill(&sim->workers[0]);
	assert_int_equal(sim_set(instance, limit), 0);
}

static void every_copy_is_counted_whatever_came_before(struct sim *sim)
{
	struct sim_instance *instance =
		sim_create(sim, (struct vgpu_limits){ .bandwidth = MIB });
	struct vgpu_core_gate *gate = add_gate(instance);
	struct vgpu_report report = { .copied_bytes = UINT64_MAX,
				      .report = VGPU_GATE_IDLE };
	uint64_t before;

	sim_report(&sim->workers[0], &report);
	before = instance->core.bandwidth.copied_bytes;
	assert_true(before <= 1024 * GIB);
	report.copied_bytes = 3;
	sim_report(&sim->workers[0], &report);
	vgpu_core_charge_copy(gate, 4, sim->now);
	assert_int_equal(instance->core.bandwidth.copied_bytes, before + 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIM_PROPERTY(names_are_safe_as_file_names),
		SIM_PROPERTY(bad_limits_change_nothing),
		SIM_PROPERTY(as_many_fit_as_were_promised),
		SIM_PROPERTY(a_lowered_quota_loses_nothing),
		SIM_PROPERTY(the_bandwidth_limit_holds),
		SIM_PROPERTY(what_is_owed_is_paid_at_the_new_limit),
		SIM_PROPERTY(a_copy_that_is_never_made_is_forgiven),
		SIM_PROPERTY(a_limit_and_an_unmetered_gate_never_meet),
		SIM_PROPERTY(every_copy_is_counted_whatever_came_before),
	};

	return sim_main(tests, ARRAY_SIZE(tests), 50);
}
