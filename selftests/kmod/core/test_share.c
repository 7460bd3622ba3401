// SPDX-License-Identifier: MIT
/* Windows that channels share, against a plain count of who holds what. */
#include <errno.h>
#include <stdlib.h>

#include "kmod/core/channel/share.h"
#include "selftests/kmod/core/sim.h"

#define HOLDS 24
#define STEPS 200

struct hold {
	struct vgpu_core_share *share;
	struct vgpu_core_share_name name;
	bool has_client;
};

static int count_holds(const struct hold *holds,
		       const struct vgpu_core_share *share, bool needs_client)
{
	int count = 0;

	for (int i = 0; i < HOLDS; i++)
		count += holds[i].share == share &&
			 (holds[i].has_client || !needs_client);
	return count;
}

static void take(struct sim *sim, struct vgpu_core_shares *shares,
		 const struct hold *holds, struct hold *hold)
{
	const struct vgpu_core_share_name name = { sim_random(sim, 1, 3),
						   sim_random(sim, 1, 2),
						   sim_random(sim, 0, 1) };
	const struct hold *twin = NULL;
	struct vgpu_core_share *share;
	int err = vgpu_core_share_join(shares, &name, &share);

	for (int i = 0; i < HOLDS; i++)
		if (holds[i].has_client && holds[i].name.key == name.key &&
		    holds[i].name.is_of_vm == name.is_of_vm)
			twin = holds + i;
	if (twin && twin->name.bytes != name.bytes) {
		sim_expect(sim, err == -EINVAL);
		return;
	}
	sim_expect(sim, twin ? !err && share == twin->share : err == -ENOENT);
	if (!twin) {
		share = malloc(sizeof(*share));
		vgpu_core_share_add(shares, &name, share);
	}
	*hold = (struct hold){ share, name, true };
}

static void let_go(struct sim *sim, struct vgpu_core_shares *shares,
		   const struct hold *holds, struct hold *hold)
{
	struct vgpu_core_share *share = hold->share;
	bool is_last;

	if (hold->has_client) {
		hold->has_client = false;
		is_last = vgpu_core_share_leave(share);
		sim_expect(sim, is_last == !count_holds(holds, share, true));
		return;
	}
	hold->share = NULL;
	is_last = vgpu_core_share_put(shares, share);
	sim_expect(sim, is_last == !count_holds(holds, share, false));
	if (is_last)
		free(share);
}

static void a_client_keeps_the_key_and_any_hold_the_pages(struct sim *sim)
{
	struct vgpu_core_shares shares = {};
	struct hold holds[HOLDS] = {};

	for (int step = 0; step < STEPS; step++) {
		struct hold *hold = holds + sim_random(sim, 0, HOLDS - 1);

		(hold->share ? let_go : take)(sim, &shares, holds, hold);
	}
	for (int i = 0; i < HOLDS; i++)
		while (holds[i].share)
			let_go(sim, &shares, holds, holds + i);
	sim_expect(sim, !shares.first && !shares.count);
}

static void an_instance_has_256_until_their_workers_go(void **state)
{
	static struct vgpu_core_share all[256];
	struct vgpu_core_share_name name = { .bytes = 1 };
	struct vgpu_core_shares shares = {};
	struct vgpu_core_share *joined;

	assert_int_equal(vgpu_core_share_join(&shares, &name, &joined),
			 -EINVAL);
	for (name.key = 1; name.key <= ARRAY_SIZE(all); name.key++) {
		assert_int_equal(vgpu_core_share_join(&shares, &name, &joined),
				 -ENOENT);
		vgpu_core_share_add(&shares, &name, all + name.key - 1);
	}
	assert_int_equal(vgpu_core_share_join(&shares, &all[1].name, &joined),
			 0);
	vgpu_core_share_leave(all);
	assert_int_equal(vgpu_core_share_join(&shares, &name, &joined),
			 -ENOSPC);
	vgpu_core_share_put(&shares, all);
	assert_int_equal(vgpu_core_share_join(&shares, &name, &joined),
			 -ENOENT);
}

static void any_other_window_ends_with_its_one_hold(void **state)
{
	struct vgpu_core_shares shares = {};
	struct vgpu_core_share share = {};

	assert_true(vgpu_core_share_leave(&share));
	assert_true(vgpu_core_share_put(&shares, &share));
	assert_int_equal(shares.count, 0);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		SIM_PROPERTY(a_client_keeps_the_key_and_any_hold_the_pages),
		cmocka_unit_test(an_instance_has_256_until_their_workers_go),
		cmocka_unit_test(any_other_window_ends_with_its_one_hold),
	};

	return sim_main(tests, ARRAY_SIZE(tests), 1000);
}
