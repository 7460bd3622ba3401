// SPDX-License-Identifier: MIT
/* The rules for channels that both mediators follow. */
#include <errno.h>
#include <string.h>

#include "kmod/core/channel/activity.h"
#include "kmod/core/channel/lease.h"
#include "kmod/core/channel/watchdog.h"
#include "selftests/kmod/core/sim.h"

static enum vgpu_core_verdict judge_stopped(struct vgpu_core_watchdog *watchdog,
					    uint64_t generation,
					    uint64_t sleeps)
{
	const struct vgpu_core_process process = { .is_stopped = true,
						   .sleeps = sleeps };
	const struct vgpu_core_hang hang = { .generation = generation };

	return vgpu_core_watchdog_judge(watchdog, &hang, &process);
}

static void a_stopped_worker_is_spared_until_it_runs_again(void **state)
{
	/* Also one that has never had a lease. */
	for (uint64_t generation = 0; generation < 2; generation++) {
		struct vgpu_core_watchdog watchdog = {};

		for (int timeout = 0; timeout < 3; timeout++)
			assert_int_equal(judge_stopped(&watchdog, generation,
						       7),
					 VGPU_VERDICT_SPARE);
		assert_int_equal(judge_stopped(&watchdog, generation, 8),
				 VGPU_VERDICT_END);
	}
}

/* The model knows what the worker did, and the watchdog only what a mediator sees. */
static void a_worker_ends_exactly_when_it_deserves_to(struct sim *sim)
{
	struct vgpu_core_process process = { .sleeps = sim_random(sim, 0, 2) };
	struct vgpu_core_hang hang = { .generation = sim_random(sim, 0, 1) };
	struct vgpu_core_watchdog watchdog = {};
	bool work_was_spared = false, deserves = false;

	while (!deserves) {
		bool ends_its_work = !sim_random(sim, 0, 2);
		bool has_run = ends_its_work || !sim_random(sim, 0, 5);

		hang.generation += ends_its_work;
		hang.keeps_room = !sim_random(sim, 0, 19);
		process.sleeps += has_run ? sim_random(sim, 1, 1000) : 0;
		process.is_stopped = !has_run || sim_random(sim, 0, 9);
		process.is_opener = sim_random(sim, 0, 1);
		deserves = !process.is_stopped || hang.keeps_room ||
			   (work_was_spared && has_run && !ends_its_work);
		sim_expect(sim, vgpu_core_watchdog_judge(&watchdog, &hang,
							 &process) ==
					(deserves ? VGPU_VERDICT_END :
						    VGPU_VERDICT_SPARE));
		work_was_spared = true;
	}
}

static void a_direct_process_is_killed_in_one_case_alone(void **state)
{
	enum {
		KILLS = 1,
		IS_OPENER = 2,
		IS_STOPPED = 4,
		HAS_SLICES = 8,
		CASES = 16
	};

	for (unsigned int bits = 0; bits < CASES; bits++) {
		struct vgpu_core_process process = {
			.is_stopped = bits & IS_STOPPED,
			.is_opener = bits & IS_OPENER,
		};
		struct vgpu_core_watchdog watchdog;

		vgpu_core_watchdog_init_direct(&watchdog, bits & KILLS,
					       bits & HAS_SLICES);
		/* Neither what it holds nor having woken counts against it. */
		for (; process.sleeps < 4; process.sleeps++) {
			const struct vgpu_core_hang hang = {
				.keeps_room = process.sleeps % 2
			};

			assert_int_equal(vgpu_core_watchdog_judge(
						 &watchdog, &hang, &process),
					 bits == (KILLS | IS_OPENER) ?
						 VGPU_VERDICT_KILL :
						 VGPU_VERDICT_SPARE);
		}
	}
}

/* vgpud may start as few as 8 workers a second, beside a busy neighbour. */
static void the_wait_for_a_worker_outlasts_a_full_queue(void **state)
{
	assert_int_equal(VGPU_CORE_CHANNEL_WAIT_MS, 60000);
	assert_true(VGPU_CORE_CHANNEL_WAIT_MS > VGPU_CHANNELS_MAX * 1000 / 8);
}

static void an_instance_has_256_channels(void **state)
{
	assert_int_equal(vgpu_core_channel_check_open(255), 0);
	assert_int_equal(vgpu_core_channel_check_open(256), -EUSERS);
}

static unsigned int open_all(__u64 *clock_ns, uint64_t now)
{
	unsigned int count = 0;

	while (count < 1000 && !vgpu_core_channel_throttle_open(clock_ns, now))
		count++;
	return count;
}

/* A burst is all the channels, and the one open that is due. */
static void opens_past_a_burst_come_100_a_second(struct sim *sim)
{
	uint64_t start = sim_random(sim, 0, 1000 * SECOND), now = start;
	unsigned int opened = 0;
	__u64 clock_ns = 0;

	for (int step = 0; step < 20; step++) {
		opened += open_all(&clock_ns, now);
		sim_expect(sim, opened == 257 + (now - start) / (10 * MS));
		now += sim_random_scale(sim, 1, 2 * SECOND);
	}
	sim_expect(sim, open_all(&clock_ns, now + 1000 * SECOND) == 257);
}

static void a_flood_gets_half_a_second_and_then_5_percent(struct sim *sim)
{
	uint64_t start = sim_random(sim, 0, 1000 * SECOND), now = start;
	uint64_t held = 0, longest = 5 * MS;
	__u64 clock_ns = 0;

	while (held < 2 * SECOND) {
		uint64_t hold = sim_random(sim, 1, longest);
		uint64_t wait = vgpu_core_channel_ration_wait(clock_ns, now);

		sim_expect(sim, !wait || held > SECOND / 2);
		now += wait;
		sim_expect(sim, !vgpu_core_channel_ration_wait(clock_ns, now));
		sim_expect(sim, held <= SECOND / 2 + (now - start) / 20);
		vgpu_core_channel_spend_ration(&clock_ns, now, now + hold);
		now += hold;
		held += hold;
	}
	sim_expect(sim, held >= SECOND / 2 + (now - start) / 20 - longest);
}

static void requests_that_take_5_percent_never_wait(struct sim *sim)
{
	uint64_t now = sim_random(sim, 0, 1000 * SECOND);
	__u64 clock_ns = 0;

	for (int step = 0; step < 200; step++) {
		uint64_t hold = sim_random_scale(sim, 1, SECOND / 2);

		vgpu_core_channel_spend_ration(&clock_ns, now, now + hold);
		sim_expect(sim, !vgpu_core_channel_ration_wait(clock_ns,
							       now + hold));
		now += 20 * hold;
	}
}

static void windows_hold_the_quota_and_256_mib_that_fit(struct sim *sim)
{
	uint64_t quota = sim_random(sim, 0, 9) ?
				 sim_random_scale(sim, 1, 64 * GIB) :
				 UINT64_MAX - sim_random(sim, 0, GIB);
	uint64_t aperture = quota <= 2 * GIB ? 2 * GIB :
			    quota <= 4 * GIB ? 4 * GIB :
			    quota <= 8 * GIB ? 8 * GIB :
					       16 * GIB;
	uint64_t limit = MIN((unsigned __int128)quota + 256 * MIB, aperture);
	uint64_t used = sim_random(sim, 0, limit), left = limit - used;

	sim_expect(sim, !vgpu_core_channel_check_window(quota, used, left));
	sim_expect(sim, vgpu_core_channel_check_window(quota, used, left + 1) ==
				-ENOSPC);
	/* A sum that wraps, and a quota that has been lowered. */
	sim_expect(sim, vgpu_core_channel_check_window(
				quota, used + 1, UINT64_MAX - used) == -ENOSPC);
	sim_expect(sim, vgpu_core_channel_check_window(quota, limit + 1, 1) ==
				-ENOSPC);
}

static void an_ended_channel_gives_back_and_gets_nothing(void **state)
{
	static const unsigned int takes[] = {
		VGPU_IOC_WINDOW_ALLOC,	VGPU_IOC_WINDOW_SHARE,
		VGPU_IOC_CHARGE_MEMORY, VGPU_IOC_CHARGE_BUFFER,
		VGPU_IOC_CHARGE_COPY,	VGPU_IOC_SKIP_METERING
	};
	static const unsigned int gives[] = { VGPU_IOC_WINDOW_FREE,
					      VGPU_IOC_UNCHARGE_MEMORY,
					      VGPU_IOC_UNCHARGE_BUFFER,
					      VGPU_IOC_REPORT };

	for (int at = VGPU_CHANNEL_WAITING; at <= VGPU_CHANNEL_EXPELLED; at++) {
		bool is_open = at == VGPU_CHANNEL_WAITING ||
			       at == VGPU_CHANNEL_LIVE;

		for (size_t i = 0; i < ARRAY_SIZE(takes); i++)
			assert_int_equal(
				vgpu_core_channel_check_state(at, takes[i]),
				is_open ? 0 : -EPIPE);
		for (size_t i = 0; i < ARRAY_SIZE(gives); i++)
			assert_int_equal(
				vgpu_core_channel_check_state(at, gives[i]), 0);
	}
}

static void a_direct_gate_has_buffers_only_where_all_is_paged(void **state)
{
	const unsigned int buffer = VGPU_IOC_CHARGE_BUFFER;

	assert_int_equal(vgpu_core_channel_check_charge(true, false, buffer),
			 -EPERM);
	assert_int_equal(vgpu_core_channel_check_charge(true, true, buffer), 0);
	assert_int_equal(vgpu_core_channel_check_charge(false, false, buffer),
			 0);
	assert_int_equal(vgpu_core_channel_check_charge(true, false,
							VGPU_IOC_CHARGE_MEMORY),
			 0);
}

static void only_a_worker_may_skip_metering(void **state)
{
	const unsigned int skip = VGPU_IOC_SKIP_METERING;

	assert_int_equal(vgpu_core_channel_check_charge(true, true, skip),
			 -EPERM);
	assert_int_equal(vgpu_core_channel_check_charge(false, false, skip), 0);
}

static void a_process_is_listed_once_with_all_its_memory(void **state)
{
	struct vgpu_activity activity = {};

	vgpu_core_activity_add(&activity, 7, 1);
	vgpu_core_activity_add(&activity, 9, 10);
	vgpu_core_activity_add(&activity, 7, 100);
	assert_int_equal(activity.process_count, 2);
	assert_int_equal(activity.processes[0].pid, 7);
	assert_int_equal(activity.processes[0].memory_bytes, 101);
	assert_int_equal(activity.processes[1].pid, 9);
	assert_int_equal(activity.processes[1].memory_bytes, 10);
}

static void processes_that_do_not_fit_are_left_out(void **state)
{
	struct vgpu_activity activity = {};

	for (__u32 pid = 1; pid <= 300; pid++)
		vgpu_core_activity_add(&activity, pid, 1);
	vgpu_core_activity_add(&activity, 256, 1);
	assert_int_equal(activity.process_count, 256);
	assert_int_equal(activity.processes[255].memory_bytes, 2);
}

/* Guests and containers keep the libraries that they were made with. */
static void the_ioctls_keep_their_released_numbers(void **state)
{
	static const unsigned int numbers[][2] = {
		{ VGPU_IOC_GET_INFO, 0x8070b900 },
		{ VGPU_IOC_GET_CAPABILITIES, 0xc010b901 },
		{ VGPU_IOC_KICK, 0xb902 },
		{ VGPU_IOC_WINDOW_QUERY, 0xc018b903 },
		{ VGPU_IOC_GET_ACTIVITY, 0x9018b904 },
		{ VGPU_IOC_OPEN_CHANNEL, 0xb910 },
		{ VGPU_IOC_WINDOW_ALLOC, 0xc018b911 },
		{ VGPU_IOC_WINDOW_FREE, 0x4018b912 },
		{ VGPU_IOC_OPEN_DIRECT, 0xb913 },
		{ VGPU_IOC_WINDOW_SHARE, 0xc020b914 },
		{ VGPU_IOC_ATTACH, 0x4010b920 },
		{ VGPU_IOC_REPORT, 0x4018b921 },
		{ VGPU_IOC_CHARGE_MEMORY, 0x4010b922 },
		{ VGPU_IOC_UNCHARGE_MEMORY, 0x4010b923 },
		{ VGPU_IOC_CHARGE_COPY, 0xc010b924 },
		{ VGPU_IOC_CHARGE_BUFFER, 0x4010b925 },
		{ VGPU_IOC_UNCHARGE_BUFFER, 0x4010b926 },
		{ VGPU_IOC_REPORT_USE, 0x4040b927 },
		{ VGPU_IOC_SKIP_METERING, 0xb928 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		assert_int_equal(numbers[i][0], numbers[i][1]);
}

static void every_field_of_a_lease_is_published(void **state)
{
	struct vgpu_lease lease, page = {};

	for (size_t i = 0; i < sizeof(lease); i++)
		((uint8_t *)&lease)[i] = i + 1;
	vgpu_core_lease_publish(&page, &lease);
	assert_memory_equal(&page, &lease, sizeof(lease));
}

static void a_direct_channel_is_refused_in_one_case_alone(void **state)
{
	for (int bits = 0; bits < 8; bits++)
		assert_int_equal(vgpu_core_channel_check_direct(
					 bits & 1, bits & 2, bits & 4),
				 bits == 1 ? -EACCES : 0);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_stopped_worker_is_spared_until_it_runs_again),
		SIM_PROPERTY(a_worker_ends_exactly_when_it_deserves_to),
		cmocka_unit_test(a_direct_process_is_killed_in_one_case_alone),
		cmocka_unit_test(the_wait_for_a_worker_outlasts_a_full_queue),
		cmocka_unit_test(an_instance_has_256_channels),
		cmocka_unit_test(a_direct_channel_is_refused_in_one_case_alone),
		SIM_PROPERTY(opens_past_a_burst_come_100_a_second),
		SIM_PROPERTY(a_flood_gets_half_a_second_and_then_5_percent),
		SIM_PROPERTY(requests_that_take_5_percent_never_wait),
		SIM_PROPERTY(windows_hold_the_quota_and_256_mib_that_fit),
		cmocka_unit_test(an_ended_channel_gives_back_and_gets_nothing),
		cmocka_unit_test(
			a_direct_gate_has_buffers_only_where_all_is_paged),
		cmocka_unit_test(only_a_worker_may_skip_metering),
		cmocka_unit_test(a_process_is_listed_once_with_all_its_memory),
		cmocka_unit_test(processes_that_do_not_fit_are_left_out),
		cmocka_unit_test(the_ioctls_keep_their_released_numbers),
		cmocka_unit_test(every_field_of_a_lease_is_published),
	};

	return sim_main(tests, ARRAY_SIZE(tests), 1000);
}
