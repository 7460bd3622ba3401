// SPDX-License-Identifier: MIT
/* How long an isolated tenant's doorbell is polled, and which rings are trapped. */
#include "daemon/worker/isolated/polling.h"
#include "selftests/lib/seeded.h"

#define ROUNDS 2000
#define GAPS_MAX 40
#define PAUSE_NS (150 * NSEC_PER_MSEC)

static struct polling polling;

/* Returns whether it found the doorbell at rest. */
static bool ring_after(uint64_t ns)
{
	uint64_t now = polling.rung_at + ns;
	bool rests = now >= polling_ends_at(&polling);

	polling_note_ring(&polling, now);
	return rests;
}

static uint64_t polled_ns(void)
{
	return polling_ends_at(&polling) - polling.rung_at;
}

static void start_with_single_rings(void)
{
	polling = polling_start(NSEC_PER_SEC);
	assert_true(ring_after(PAUSE_NS));
}

/* Of any order of magnitude that a burst can have. */
static uint64_t any_gap(void)
{
	return seeded_between(0, POLLING_MAX_NS - 1) >> seeded_between(0, 15);
}

static void test_a_starting_program_is_polled_for_longest(void **state)
{
	polling = polling_start(NSEC_PER_SEC);
	assert_int_equal(polled_ns(), POLLING_MAX_NS);
	assert_false(ring_after(POLLING_MAX_NS - 1));
	assert_int_equal(polled_ns(), POLLING_MAX_NS);
}

static void test_short_bursts_are_polled_briefly(void **state)
{
	start_with_single_rings();
	assert_int_equal(polled_ns(), POLLING_MIN_NS);
	for (int i = 0; i < 32; i++)
		assert_false(ring_after(10 * NSEC_PER_USEC));
	assert_int_equal(polled_ns(), 640 * NSEC_PER_USEC);
	assert_true(ring_after(PAUSE_NS));
	assert_true(ring_after(PAUSE_NS));
	assert_int_equal(polled_ns(), POLLING_MIN_NS);
}

static void
test_a_burst_like_the_last_is_trapped_only_at_its_start(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		size_t count = seeded_between(0, GAPS_MAX);
		uint64_t gaps[GAPS_MAX];

		start_with_single_rings();
		for (size_t i = 0; i < count; i++)
			ring_after(gaps[i] = any_gap());
		assert_true(ring_after(PAUSE_NS));
		for (size_t i = 0; i < count; i++)
			assert_false(ring_after(gaps[i]));
	}
}

/* Each trap at least triples the burst: 0.25, 0.75, 2.25, 6.75, 20.25 and 60.75 ms */
static void test_no_burst_is_trapped_more_than_six_times_within(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		int traps = 0;

		start_with_single_rings();
		for (int i = 0; i < GAPS_MAX; i++)
			traps += ring_after(
				seeded_between(0, 1) ?
					any_gap() :
					MIN(polled_ns(), POLLING_MAX_NS - 1));
		assert_in_range(traps, 0, 6);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_starting_program_is_polled_for_longest),
		cmocka_unit_test(test_short_bursts_are_polled_briefly),
		cmocka_unit_test(
			test_a_burst_like_the_last_is_trapped_only_at_its_start),
		cmocka_unit_test(
			test_no_burst_is_trapped_more_than_six_times_within),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
