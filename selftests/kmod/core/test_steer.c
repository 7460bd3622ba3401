// SPDX-License-Identifier: MIT
/* Weights, caps, priorities and accounts on a steered card. */
#include <errno.h>
#include <stdlib.h>

#include "selftests/kmod/core/card_scenario.h"
#include "selftests/lib/seeded.h"

#define ROUNDS 4
#define SETTLE_NS (1200 * MS)

#define DEVICE(...) ((struct vgpu_core_config){ __VA_ARGS__ })
#define CLASS(class) ((struct vgpu_limits){ .priority = VGPU_PRIORITY_##class })

#define expect_near(value, due, points) \
	expect_within(value, (due) - (points), (due) + (points))

/* These two are as busy as a small Llama that generates, and one that trains. */
static const struct card_load chat = { 6 * US, 320, 25 * US };
static const struct card_load training = { 120 * US, 700, 40 * US };
static const struct card_load loading = { 120 * US, 700, 40 * US,
					  .pause_ns = 120 * MS };
static const struct card_load notebook = { 200 * US, 2000, 30 * US,
					   .pause_ns = 2 * SECOND };
static const struct card_load urgent = { 120 * US, 1, .pause_ns = 1400 * US };
static const struct card_load deep = { 300 * US, 32, 4 * US };

static struct card *card;

static struct card_load any_saturating(void)
{
	switch (seeded_between(0, 3)) {
	case 0:
		return (struct card_load){ seeded_between(30, 300) * 10 * US,
					   1 };
	case 1:
		return (struct card_load){ seeded_between(10, 1000) * MS, 1 };
	case 2:
		return training;
	default:
		return deep;
	}
}

static struct card_instance *start(struct vgpu_limits limits,
				   struct card_load load)
{
	struct card_instance *instance = card_create(limits);

	card_spawn(instance, load);
	return instance;
}

static double percent(uint64_t ns)
{
	return 100.0 * (double)ns / (double)card->measured_ns;
}

static double total_percent(void)
{
	uint64_t ns = 0;

	for (unsigned int i = 0; i < card->instance_count; i++)
		ns += card->instances[i].worked_ns;
	return percent(ns);
}

static double part(const struct card_instance *instance)
{
	return 100 * percent(instance->worked_ns) / total_percent();
}

static void settle_and_measure(uint64_t ns)
{
	card_run(SETTLE_NS);
	card_measure(ns);
}

static void run_mix(const struct card_load *loads, size_t count, bool bare,
		    double worked[])
{
	card_finish();
	card = card_new(DEVICE());
	card->is_bare = bare;
	for (size_t i = 0; i < count; i++)
		start(LIMITS(), loads[i]);
	settle_and_measure(12 * SECOND);
	for (size_t i = 0; i < count; i++)
		worked[i] = percent(card->instances[i].worked_ns);
}

static void expect_speed_of_bare(const struct card_load *loads, size_t count,
				 double least)
{
	double alone, bare[6], ours[6], bare_sum = 0, our_sum = 0;

	run_mix(loads, count, true, bare);
	run_mix(loads, count, false, ours);
	for (size_t i = 0; i < count; i++) {
		run_mix(&loads[i], 1, true, &alone);
		bare_sum += bare[i] / alone;
		our_sum += ours[i] / alone;
		if (loads[i].kernel_ns == chat.kernel_ns)
			expect_within(ours[i] / bare[i], 0.9, 2);
	}
	expect_within(our_sum / bare_sum, least, 2);
}

static void a_mix_is_no_slower_than_on_the_bare_card(void)
{
	const struct card_load kinds[] = { chat, chat, training, loading,
					   notebook };
	size_t count = seeded_between(2, 6);
	struct card_load loads[6];

	for (size_t i = 0; i < count; i++)
		loads[i] = kinds[seeded_between(0, ARRAY_SIZE(kinds) - 1)];
	/* A doorbell does not tell that work has ended, so others are held a little longer. */
	expect_speed_of_bare(loads, count, card_isolates ? 0.96 : 0.98);
}

static void chats_are_never_stopped_even_as_they_start(void)
{
	bool loads = seeded_between(0, 1);
	unsigned int count = seeded_between(1, 8);
	struct card_load slow = chat;

	slow.launch_ns = seeded_between(20, 40) * US;
	for (unsigned int i = 0; i < count; i++)
		start(LIMITS(), slow);
	if (loads)
		start(LIMITS(), loading);
	card_run(2 * SECOND);
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(card->instances[i].core.steer.usage.wait_ns,
				 0);
}

static void saturating_instances_gain_by_long_turns(void)
{
	const struct card_load load = seeded_between(0, 1) ? training : deep;
	const struct card_load loads[] = { load, load, load, load };
	size_t count = seeded_between(2, 4);
	double bare[4], ours[4];

	run_mix(loads, count, true, bare);
	run_mix(loads, count, false, ours);
	expect_within(ours[0] / bare[0], 1.04, 2);
}

static void weights_hold_however_work_is_submitted(void)
{
	unsigned int count = seeded_between(2, 4), weights = 0;

	for (unsigned int i = 0; i < count; i++)
		weights += start(LIMITS(.weight = seeded_between(100, 700)),
				 any_saturating())
				   ->core.limits.weight;
	settle_and_measure(4 * SECOND);
	for (unsigned int i = 0; i < count; i++)
		expect_near(part(&card->instances[i]),
			    100.0 * card->instances[i].core.limits.weight /
				    weights,
			    2);
}

static void launch_and_wait_gets_its_half_of_a_busy_card(void)
{
	struct card_instance *waiter =
		start(LIMITS(), (struct card_load){ 300 * US, 1 });

	start(LIMITS(), deep);
	settle_and_measure(3 * SECOND);
	expect_near(part(waiter), 50, 2);
	expect_within(total_percent(), 93, 100);
	assert_true(card->instances[1].core.steer.usage.wait_ns > SECOND);
}

static void so_it_does_if_it_is_slow_to_wake(void)
{
	struct card_instance *waiter = start(
		LIMITS(),
		(struct card_load){ 100 * US, 1,
				    .wake_ns = seeded_between(40, 140) * US });

	start(LIMITS(), (struct card_load){ 10 * MS, 8 });
	settle_and_measure(3 * SECOND);
	expect_near(part(waiter), 50, 3);
}

static void one_that_thinks_between_kernels_leaves_the_card_busy(void)
{
	const struct card_load loads[] = {
		{ 100 * US, 1, .pause_ns = seeded_between(70, 300) * US }, deep
	};
	double bare[2], ours[2];

	run_mix(loads, 2, true, bare);
	run_mix(loads, 2, false, ours);
	expect_within((ours[0] + ours[1]) / (bare[0] + bare[1]), 0.98, 2);
}

static struct card_load blind(struct card_load load)
{
	load.blind = true;
	return load;
}

static void weights_hold_for_programs_that_wait_for_each_frame(void)
{
	uint64_t ns = seeded_between(21, 300) * 100 * US;
	/* With longer pauses the card is under 92% busy, and the backlog is doubted. */
	const struct card_load frames = {
		ns, 1, .pause_ns = seeded_between(0, MIN(ns / 10, MS)),
		.blind = true,
		.clear_ns = seeded_between(0, ns < 12 * MS) * 20 * US
	};
	bool is_heavy = seeded_between(0, 1);
	struct card_instance *one =
		start(LIMITS(.weight = is_heavy ? 300 : 100), frames);

	start(LIMITS(.weight = is_heavy ? 100 : 300),
	      seeded_between(0, 1) ? frames : any_saturating());
	settle_and_measure(2 * SECOND);
	expect_near(part(one), is_heavy ? 75 : 25, 3);
}

static void blind_gates_leave_the_card_busy(void)
{
	const struct card_load game = { seeded_between(1, 12) * MS, 1,
					.pause_ns =
						seeded_between(2, 15) * MS };
	const struct card_load kinds[] = { chat, game, game, training,
					   loading };
	const struct card_load loads[] = {
		blind(kinds[seeded_between(0, ARRAY_SIZE(kinds) - 1)]),
		blind(training)
	};

	/* A frame as long as a turn looks like a backlog, until that is tried. */
	expect_speed_of_bare(loads, 2, 0.97);
}

static void more_processes_get_no_more(void)
{
	struct card_instance *one = start(LIMITS(), deep);
	struct card_instance *many = card_create(LIMITS());

	for (int i = (int)seeded_between(2, 16); i; i--)
		card_spawn(many, deep);
	settle_and_measure(3 * SECOND);
	expect_near(part(one), 50, 3);
}

static void weights_hold_beside_chats(void)
{
	struct card_instance *heavy = start(LIMITS(.weight = 300), training);
	struct card_instance *other = start(LIMITS(), training);

	start(LIMITS(), chat);
	start(LIMITS(), chat);
	settle_and_measure(3 * SECOND);
	expect_near(100 * part(heavy) / (part(heavy) + part(other)), 75, 2);
}

static void a_weight_leaves_the_card_busy(void)
{
	struct card_load idler = { 100 * US, 1,
				   .pause_ns = seeded_between(1, 50) * MS };

	start(LIMITS(.weight = 10000), idler);
	start(LIMITS(.weight = 1), deep);
	settle_and_measure(2 * SECOND);
	expect_within(total_percent(), 80, 100);
}

static void waiting_for_copies_leaves_the_card_busy(void)
{
	start(LIMITS(), (struct card_load){ 500 * US, 1, .copy_ns = 10 * MS });
	start(LIMITS(), deep);
	card_measure(20 * SECOND);
	expect_within(total_percent(), 85, 100);
}

static void claim(unsigned int process, uint64_t ns, uint64_t switch_ns,
		  uint32_t flags)
{
	const struct vgpu_use use = { .run_ns = ns,
				      .sure_ns = ns,
				      .switch_ns = switch_ns,
				      .busy_permille = 1000,
				      .flags = flags };

	vgpu_core_gate_use(&card->processes[process].core, &use, card->now);
}

/* The second process claims a backlog, and next to no use. Neither it nor the third works. */
static double beside_liars(struct vgpu_limits honest, struct vgpu_limits liar,
			   void (*lie)(void))
{
	struct card_instance *instance = start(honest, deep);

	start(liar, (struct card_load){ 0 });
	start(liar, (struct card_load){ 0 });
	for (int ms = -2000; ms < 5000; ms++) {
		if (!ms)
			card_measure(0);
		card_run(MS);
		claim(1, 1, 0, 0);
		lie();
	}
	card->measured_ns = 5 * SECOND;
	return percent(instance->worked_ns);
}

static void claim_nothing(void)
{
}

static void claim_switches(void)
{
	if (card->instances[0].core.steer.held)
		claim(1, 292 * US, SECOND, 0);
}

static void claim_use_and_rest(void)
{
	claim(2, 2 * MS, 0, VGPU_USE_RESTING);
}

static void a_false_backlog_takes_little_more_than_its_share(void)
{
	expect_within(beside_liars(LIMITS(), LIMITS(), claim_nothing), 44, 100);
}

static void false_switches_take_little_more(void)
{
	expect_within(beside_liars(LIMITS(), LIMITS(), claim_switches), 40,
		      100);
}

static void resting_pays_no_debt(void)
{
	expect_within(beside_liars(CLASS(HIGH), CLASS(LOW), claim_use_and_rest),
		      88, 100);
}

static void a_flood_of_reports_does_not_reach_the_neighbours(void)
{
	start(LIMITS(), deep);
	start(CLASS(HIGH), (struct card_load){ 0 });
	settle_and_measure(0);
	for (int i = 0; i < 10000; i++) {
		claim(1, 0, 0, i % 2 ? VGPU_USE_RESTING : 0);
		card_run(100 * US);
	}
	assert_in_range(card->controls, 1, 6);
}

static void an_instance_may_be_backlogged_before_its_first_review(void)
{
	struct card_instance *held = start(LIMITS(), deep);

	start(LIMITS(), (struct card_load){ 0 });
	start(LIMITS(), (struct card_load){ 0 });
	while (!held->core.steer.held) {
		card_run(MS);
		claim(1, 1, 0, 0);
	}
	claim(2, 1, 0, 0);
	card_kill(&card->processes[1]);
	card_measure(SECOND);
	expect_within(percent(held->worked_ns), 90, 100);
}

static void a_cap_holds_from_the_start_without_waits(void)
{
	struct card_instance *instance =
		start(LIMITS(.cap_percent = 30),
		      (struct card_load){ 350 * US, 8, .polls = true });

	card_run(100 * MS);
	card_measure(SECOND);
	expect_near(percent(instance->worked_ns), 30, 2);
}

static void a_new_cap_holds_at_once(void)
{
	struct card_load load = any_saturating();
	struct card_instance *instance;
	struct vgpu_limits limits;

	load.blind = seeded_between(0, 1);
	instance = start(LIMITS(), load);
	limits = instance->core.limits;
	limits.cap_percent = 30;
	card_run(2 * SECOND);
	assert_false(
		vgpu_core_instance_set(&instance->core, &limits, card->now));
	card_run(300 * MS);
	card_measure(2 * SECOND);
	expect_near(percent(instance->worked_ns), 30, 2.5);
}

static void a_cap_holds_with_short_pauses(void)
{
	unsigned int cap = seeded_between(10, 90);
	struct card_instance *instance =
		start(LIMITS(.cap_percent = cap), any_saturating());

	settle_and_measure(3 * SECOND);
	expect_near(percent(instance->worked_ns), cap, 2 + cap / 50.0);
	expect_within(instance->stall_ns / 1e6, 0, 50);
	assert_true(instance->core.steer.usage.throttled_ns);
}

static void a_cap_holds_for_many_processes_beside_a_neighbour(void)
{
	struct card_instance *instance = card_create(LIMITS(.cap_percent = 20));

	for (int i = (int)seeded_between(1, 8); i; i--)
		card_spawn(instance, deep);
	start(LIMITS(), deep);
	settle_and_measure(3 * SECOND);
	expect_near(percent(instance->worked_ns), 20, 2);
	/* Switching leaves the bare card no more. */
	expect_within(total_percent(), 90, 100);
}

static void work_that_seems_a_lull_is_capped_too(void)
{
	struct card_instance *instance =
		start(LIMITS(.cap_percent = 10),
		      (struct card_load){ seeded_between(1, 1000) * MS, 1,
					  .hides = true });

	card_run(2 * SECOND);
	settle_and_measure(3 * SECOND);
	expect_near(percent(instance->worked_ns), 10, 2);
}

/* It idles on the card until that is believed, and works until the load would show it. */
static void work_that_the_load_shows_late_is_capped_too(void)
{
	const struct card_load idling = { US, 1, .pause_ns = 20 * MS };
	uint32_t cap = seeded_between(5, 15);
	struct card_instance *instance =
		card_create(LIMITS(.cap_percent = cap));
	struct card_process *process = card_spawn(instance, idling);
	bool ends = seeded_between(0, 1);
	uint64_t began_at = card->now;

	for (int i = 0; i < CARD_PROCESSES - 1; i++) {
		card_run(SECOND - card->now % (200 * MS));
		for (int step = 0; step < 38 && !process->stopped; step++) {
			process->queued_ns = 5 * MS;
			card_run(5 * MS);
		}
		if (ends) {
			card_kill(process);
			process = card_spawn(instance, idling);
		}
	}
	card->measured_ns = card->now - began_at;
	expect_within(percent(instance->worked_ns), 0, cap + 1.5);
}

static bool is_wary(unsigned int process)
{
	return card->processes[process].core.page.flags & VGPU_LEASE_WARY;
}

static void tell(unsigned int process, struct vgpu_use use)
{
	use.flags |= VGPU_USE_RUNG;
	assert_int_equal(vgpu_core_gate_use(&card->processes[process].core,
					    &use, card->now),
			 0);
}

/* Two processes of one vGPU, and one of another. Their gates say only what we tell. */
static void start_three_at_rest(void)
{
	struct card_instance *instance =
		start(LIMITS(), (struct card_load){ 0 });

	card_spawn(instance, (struct card_load){ 0 });
	start(LIMITS(), (struct card_load){ 0 });
	for (unsigned int i = 0; i < 3; i++)
		tell(i, (struct vgpu_use){ .idle_ns = MS });
	card->now += SECOND;
	for (unsigned int i = 0; i < 3; i++) {
		tell(i, (struct vgpu_use){ .flags = VGPU_USE_RESTING });
		assert_false(is_wary(i));
	}
}

static void expect_wary_for(uint64_t ns)
{
	assert_true(is_wary(1));
	assert_false(is_wary(2));
	card->now += ns - MS;
	tell(1, (struct vgpu_use){ 0 });
	assert_true(is_wary(1));
	card->now += 2 * MS;
	tell(1, (struct vgpu_use){ 0 });
	assert_false(is_wary(1));
}

static void work_in_a_rest_keeps_all_of_its_vgpu_awake(void)
{
	uint64_t ns = seeded_between(20, 200) * MS;

	start_three_at_rest();
	tell(0, (struct vgpu_use){ .idle_ns = ns });
	assert_true(is_wary(0));
	expect_wary_for(100 * ns - SECOND);
}

static void so_does_a_gate_that_ends_in_its_rest(void)
{
	start_three_at_rest();
	card_kill(&card->processes[0]);
	expect_wary_for(19 * SECOND);
}

static void one_that_only_watches_leaves_its_neighbours_their_long_turns(void)
{
	const struct card_load once = { MS, 1, .pause_ns = 1000 * SECOND };
	struct card_instance *idle = start(
		seeded_between(0, 1) ? CLASS(HIGH) : LIMITS(.cap_percent = 50),
		once);

	card_spawn(idle, once);
	start(LIMITS(), deep);
	start(LIMITS(), deep);
	card_run(3 * SECOND);
	card_kill(&card->processes[0]);
	card_run(SECOND);
	settle_and_measure(2 * SECOND);
	assert_true(is_wary(1) && card->processes[1].awake);
	expect_within(total_percent(), 98.5, 100);
}

static void an_instance_below_its_cap_is_left_alone(void)
{
	struct card_instance *instance = start(LIMITS(.cap_percent = 30), chat);

	settle_and_measure(3 * SECOND);
	expect_near(percent(instance->worked_ns), 24, 1);
	assert_int_equal(card->controls, 0);
}

static void the_equal_and_fixed_policies_are_ceilings(void)
{
	bool fixed = seeded_between(0, 1);
	struct card_instance *instance;

	card = card_new(DEVICE(.policy = fixed ? VGPU_POLICY_FIXED :
						 VGPU_POLICY_EQUAL));
	instance = start(LIMITS(.weight = 400), deep);
	start(LIMITS(.weight = 800), (struct card_load){ 0 });
	settle_and_measure(2 * SECOND);
	expect_near(percent(instance->worked_ns), fixed ? 25 : 50, 2);
	assert_int_equal(vgpu_core_available(&card->core,
					     &LIMITS(.memory_bytes = 32 * GIB,
						     .weight = 401)),
			 !fixed);
}

static void a_higher_class_leaves_a_twentieth(void)
{
	struct card_instance *high = start(CLASS(HIGH), any_saturating());

	start(LIMITS(.weight = seeded_between(1, 10000)), any_saturating());
	settle_and_measure(4 * SECOND);
	expect_near(part(high), 95, 1.5);
}

static int compare_us(const void *a, const void *b)
{
	return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

static void an_urgent_instance_waits_for_one_short_turn(void)
{
	struct card_instance *high = start(CLASS(HIGH), urgent);
	struct card_instance *heavy = start(LIMITS(.weight = 200), deep);

	start(LIMITS(), deep);
	start(LIMITS(), deep);
	settle_and_measure(4 * SECOND);
	qsort(high->step_us, high->steps, sizeof(uint32_t), compare_us);
	assert_in_range(high->step_us[high->steps * 99 / 100], 0, 1100);
	expect_within(total_percent() - percent(high->worked_ns), 60, 100);
	expect_near(100 * part(heavy) / (100 - part(high)), 50, 2);

	card->processes[0].load.depth = 0;
	card_run(SECOND);
	settle_and_measure(SECOND);
	expect_within(total_percent(), 97, 100);
}

static void an_instance_that_wakes_ends_the_long_turns(void)
{
	struct card_instance *instance;

	start(LIMITS(), training);
	start(LIMITS(), training);
	card_run(2 * SECOND);
	instance = start(LIMITS(), chat);
	card_measure(SECOND);
	expect_within(instance->stall_ns / 1e6, 0, 8);
}

static void limits_change_within_100_ms(void)
{
	struct card_instance *instance = start(LIMITS(), deep);
	struct vgpu_limits limits = instance->core.limits;
	static const double due[] = { 80, 10, 95 };
	size_t change = seeded_between(0, 2);

	start(LIMITS(), deep);
	card_run(SETTLE_NS);
	limits.weight = change == 0 ? 400 : 100;
	limits.cap_percent = change == 1 ? 10 : 0;
	limits.priority += change == 2;
	assert_int_equal(
		vgpu_core_instance_set(&instance->core, &limits, card->now), 0);
	card_run(100 * MS);
	card_measure(400 * MS);
	expect_near(part(instance), due[change], 7);
}

static void device_time_is_what_was_used(void)
{
	const struct card_load kinds[] = {
		chat,	training, loading,
		urgent, notebook, { 300 * US, 32, .pause_ns = 30 * MS }
	};
	unsigned int count = seeded_between(1, 3);

	for (unsigned int i = 0; i < count; i++)
		start(LIMITS(),
		      kinds[seeded_between(0, ARRAY_SIZE(kinds) - 1)]);
	settle_and_measure(10 * SECOND);
	for (unsigned int i = 0; i < count; i++) {
		const struct card_instance *instance = &card->instances[i];

		expect_near(percent(instance->charged_ns),
			    percent(instance->worked_ns), 5);
		expect_near(percent(instance->traced_ns),
			    percent(instance->charged_ns), 1);
	}
}

static void a_stalled_mediator_leaves_nobody_stopped(void)
{
	struct card_instance *capped = start(LIMITS(.cap_percent = 5), deep);
	struct card_instance *low = start(CLASS(LOW), deep);

	start(CLASS(HIGH), deep);
	card_run(SETTLE_NS + seeded_between(0, 100) * MS);
	card->is_deaf = true;
	card_run(200 * MS);
	card_measure(SECOND);
	assert_int_equal(card->controls, 0);
	assert_true(capped->worked_ns && low->worked_ns);
}

static void the_end_of_an_instance_frees_those_held_for_it(void)
{
	struct card_instance *low = start(CLASS(LOW), deep);

	start(CLASS(HIGH), (struct card_load){ 300 * US, 1 });
	card_run(SETTLE_NS + seeded_between(0, 100) * MS);
	card_kill(&card->processes[1]);
	card_run(MS);
	card_measure(100 * MS);
	expect_within(percent(low->worked_ns), 98, 100);
}

static void steering_is_rare_and_ends_with_the_work(void)
{
	for (int i = 0; i < CARD_INSTANCES; i++)
		start(LIMITS(), deep);
	card_run(SECOND);
	settle_and_measure(SECOND);
	assert_in_range(card->reports, 1, 225);
	assert_in_range(card->controls, 0, 20);
	for (int i = 0; i < CARD_INSTANCES; i++)
		card->processes[i].load.depth = 0;
	card_run(SECOND);
	settle_and_measure(SECOND);
	assert_int_equal(card->reports + card->controls, 0);
	assert_int_equal(vgpu_core_deadline(&card->core), VGPU_CORE_NEVER);
}

static uint64_t any_word(void)
{
	return seeded_between(0, 3) ?
		       seeded_between(0, 1ULL << seeded_between(0, 36)) :
		       UINT64_MAX - seeded_between(0, 1);
}

static void no_report_breaks_the_accounts(void)
{
	for (int i = 0; i < 4; i++)
		start((struct vgpu_limits){ .weight = seeded_between(
						    1, VGPU_WEIGHT_MAX),
					    .cap_percent = seeded_between(0, 3),
					    .priority = seeded_between(0, 2) },
		      deep);
	for (int i = 0; i < 2000; i++) {
		struct card_process *process =
			&card->processes[seeded_between(0, 3)];
		struct vgpu_use use = {
			any_word(),
			any_word(),
			any_word(),
			any_word(),
			any_word(),
			any_word(),
			any_word(),
			seeded_between(0, 1010),
			any_word(),
			seeded_between(0, 4) | seeded_between(0, 3) * VGPU_USE_BLIND
		};
		bool valid = use.sure_ns <= use.run_ns &&
			     use.busy_permille <= 1000;

		assert_int_equal(vgpu_core_gate_use(&process->core, &use,
						    card->now),
				 valid ? 0 : -EINVAL);
		assert_in_range(process->sent.pause_us, 0, 3000000);
		card_run(seeded_between(0, 1) * seeded_between(0, 3 * MS));
	}
}

static void ignore_page(struct vgpu_core_gate *gate,
			const struct vgpu_lease *page)
{
}

static void a_move_keeps_the_pause_that_it_ends(void **state)
{
	static const struct vgpu_core_ops ops = { .publish = ignore_page };
	const struct vgpu_core_config config = { .memory_bytes = GIB,
						 .steered = true };
	const struct vgpu_limits limits = { .memory_bytes = GIB,
					    .weight = 1,
					    .cap_percent = 10 };
	const struct vgpu_use use = { .run_ns = 100 * MS,
				      .sure_ns = 100 * MS,
				      .busy_permille = 1000 };
	struct vgpu_report paged = { .report = VGPU_GATE_PAGED };
	struct vgpu_core_instance instance;
	struct vgpu_core_gate gate;
	struct vgpu_core from, to;
	struct vgpu_usage usage;
	uint64_t now = SECOND;

	vgpu_core_init(&from, &ops, &config);
	vgpu_core_init(&to, &ops, &config);
	assert_false(vgpu_core_instance_add(&from, &instance, &limits, now));
	vgpu_core_gate_add(&instance, &gate, now);
	assert_false(
		vgpu_core_charge_memory(&gate, VGPU_MEMORY_BUFFER, 0, now));
	assert_false(vgpu_core_gate_use(&gate, &use, now));
	assert_false(vgpu_core_instance_suspend(&instance, true, now));
	paged.generation = gate.page.paging;
	assert_false(vgpu_core_gate_report(&gate, &paged, now));

	now += 5 * MS;
	assert_false(vgpu_core_instance_move(&instance, &to, now));
	vgpu_core_instance_usage(&instance, now, &usage);
	assert_int_equal(usage.throttled_ns, 5 * MS);
	assert_int_equal(usage.busy_ns, 100 * MS);
}

static void try_rounds(void **state)
{
	const char *rounds = getenv("VGPU_TEST_ROUNDS");

	for (long i = rounds ? strtol(rounds, NULL, 10) : ROUNDS; i > 0; i--) {
		card = card_new(DEVICE());
		((void (*)(void)) * state)();
		card_finish();
	}
}

static void try_isolated(void **state)
{
	card_isolates = true;
	try_rounds(state);
}

static int end_isolation(void **state)
{
	card_isolates = false;
	return 0;
}

#define ISOLATED(function)                                                \
	{                                                                 \
		"isolated_" #function, try_isolated, NULL, end_isolation, \
			function                                          \
	}
#define ALSO_ISOLATED(function) PROPERTY(function), ISOLATED(function)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ALSO_ISOLATED(a_mix_is_no_slower_than_on_the_bare_card),
		ALSO_ISOLATED(chats_are_never_stopped_even_as_they_start),
		ALSO_ISOLATED(saturating_instances_gain_by_long_turns),
		ALSO_ISOLATED(weights_hold_however_work_is_submitted),
		ALSO_ISOLATED(launch_and_wait_gets_its_half_of_a_busy_card),
		PROPERTY(so_it_does_if_it_is_slow_to_wake),
		ALSO_ISOLATED(
			one_that_thinks_between_kernels_leaves_the_card_busy),
		ALSO_ISOLATED(
			weights_hold_for_programs_that_wait_for_each_frame),
		PROPERTY(blind_gates_leave_the_card_busy),
		ALSO_ISOLATED(more_processes_get_no_more),
		ALSO_ISOLATED(weights_hold_beside_chats),
		ALSO_ISOLATED(a_weight_leaves_the_card_busy),
		ALSO_ISOLATED(waiting_for_copies_leaves_the_card_busy),
		PROPERTY(a_false_backlog_takes_little_more_than_its_share),
		PROPERTY(false_switches_take_little_more),
		PROPERTY(resting_pays_no_debt),
		PROPERTY(a_flood_of_reports_does_not_reach_the_neighbours),
		PROPERTY(an_instance_may_be_backlogged_before_its_first_review),
		ALSO_ISOLATED(a_cap_holds_from_the_start_without_waits),
		ALSO_ISOLATED(a_new_cap_holds_at_once),
		ALSO_ISOLATED(a_cap_holds_with_short_pauses),
		ALSO_ISOLATED(
			a_cap_holds_for_many_processes_beside_a_neighbour),
		PROPERTY(work_that_seems_a_lull_is_capped_too),
		ISOLATED(work_that_the_load_shows_late_is_capped_too),
		PROPERTY(work_in_a_rest_keeps_all_of_its_vgpu_awake),
		PROPERTY(so_does_a_gate_that_ends_in_its_rest),
		ISOLATED(
			one_that_only_watches_leaves_its_neighbours_their_long_turns),
		ALSO_ISOLATED(an_instance_below_its_cap_is_left_alone),
		PROPERTY(the_equal_and_fixed_policies_are_ceilings),
		ALSO_ISOLATED(a_higher_class_leaves_a_twentieth),
		ALSO_ISOLATED(an_urgent_instance_waits_for_one_short_turn),
		ALSO_ISOLATED(an_instance_that_wakes_ends_the_long_turns),
		ALSO_ISOLATED(limits_change_within_100_ms),
		PROPERTY(device_time_is_what_was_used),
		PROPERTY(a_stalled_mediator_leaves_nobody_stopped),
		PROPERTY(the_end_of_an_instance_frees_those_held_for_it),
		ALSO_ISOLATED(steering_is_rare_and_ends_with_the_work),
		PROPERTY(no_report_breaks_the_accounts),
		cmocka_unit_test(a_move_keeps_the_pause_that_it_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
