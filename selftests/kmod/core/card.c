// SPDX-License-Identifier: MIT
#include <string.h>

#include "kmod/core/timeline.h"
#include "selftests/kmod/core/card.h"
#include "selftests/lib/seeded.h"

#define CARD_TICK_NS (10 * US)
#define CARD_SWITCH_NS (80 * US)
/* The trace draws this part of a switch at the end of the visit before. */
#define CARD_RESTORE_NS (50 * US)
#define CARD_PREEMPT_NS (100 * US)
#define CARD_TURN_NS (2048 * US)
#define CARD_LOAD_PERIOD_NS (200 * MS)

#define card_for_each(process)                              \
	for (struct card_process *process = card.processes; \
	     process < card.processes + card.process_count; process++)

bool card_isolates;
static struct card card;

/* A process draws the same numbers whatever the others do, so that runs compare. */
static uint64_t card_draw(struct card_process *process, uint64_t most)
{
	return vgpu_hash_word(process - card.processes, process->draws++) %
	       (most + 1);
}

static void card_publish(struct vgpu_core_gate *gate,
			 const struct vgpu_lease *lease)
{
	struct card_process *process =
		container_of(gate, struct card_process, core);

	assert_true(lease->flags & VGPU_LEASE_STEERED);
	process->sent = lease->steering;
	process->residency.wants_load = lease->flags & VGPU_LEASE_WANTS_LOAD;
	if (!process->arrives_at)
		process->arrives_at =
			card.now + seeded_between(200 * US, 500 * US);
}

static void card_hung(struct vgpu_core_gate *gate)
{
	fail_msg("no work hangs a card that can preempt it");
}

static void card_trace(struct vgpu_core_instance *core,
		       enum vgpu_core_event event, __u64 time)
{
	struct card_instance *instance =
		container_of(core, struct card_instance, core);
	uint32_t before = instance->trace_state;

	assert_in_range(time, instance->trace_at, card.now);
	vgpu_timeline_step(&instance->trace_state, event);
	/* Each state begins from none, and ends in none. */
	assert_true(!before != !instance->trace_state);
	if (event == VGPU_EVENT_LEASE_END)
		instance->traced_ns += time - instance->trace_at;
	instance->trace_at = time;
}

struct card *card_new(struct vgpu_core_config config)
{
	static const struct vgpu_core_ops ops = { card_publish, card_hung,
						  card_trace };

	memset(&card, 0, sizeof(card));
	card.now = seeded_between(1, 1000) * CARD_LOAD_PERIOD_NS +
		   seeded_between(0, 19) * 10 * MS;
	config.memory_bytes = 64 * GIB;
	config.steered = true;
	vgpu_core_init(&card.core, &ops, &config);
	return &card;
}

struct card_instance *card_create(struct vgpu_limits limits)
{
	struct card_instance *instance = &card.instances[card.instance_count++];

	limits.memory_bytes = GIB;
	limits.weight = limits.weight ?: 100;
	assert_int_equal(vgpu_core_instance_add(&card.core, &instance->core,
						&limits, card.now),
			 0);
	return instance;
}

struct card_process *card_spawn(struct card_instance *instance,
				struct card_load load)
{
	struct card_process *process = &card.processes[card.process_count++];
	const struct vgpu_report want = { .report = VGPU_GATE_WANT };

	*process = (struct card_process){
		.instance = instance,
		.load = load,
		.alive = true,
		.next_at = card.now + card_draw(process, 20 * MS),
		.turn_ns = CARD_TURN_NS,
		.residency.turn_ns = CARD_TURN_NS,
		.demand.blind = load.blind,
	};
	if (card_isolates) {
		process->demand.blind = process->load.blind = true;
		process->demand.rings = &process->rings;
	}
	vgpu_core_gate_add(&instance->core, &process->core, card.now);
	vgpu_core_gate_report(&process->core, &want, card.now);
	assert_true(process->core.page.generation);
	assert_true(process->core.page.flags & VGPU_LEASE_OPEN_ENDED);
	return process;
}

void card_kill(struct card_process *process)
{
	if (process->alive)
		vgpu_core_gate_remove(&process->core, card.now);
	process->alive = false;
	process->queued_ns = 0;
}

static void card_end_step(struct card_process *process)
{
	struct card_instance *instance = process->instance;
	uint64_t pause = process->clears ? 0 : process->load.pause_ns;

	if (instance->steps < CARD_STEPS_MAX)
		instance->step_us[instance->steps++] =
			(card.now - process->began_at) / US;
	process->launched = 0;
	process->next_at = card.now + CARD_TICK_NS + pause - pause / 8 +
			   card_draw(process, pause / 4);
	if (card.now > process->began_at + MS)
		process->next_at += process->load.wake_ns;
}

static void card_launch(struct card_process *process)
{
	const struct card_load *load = &process->load;

	if (!process->launched++)
		process->began_at = card.now;
	if (!process->queued_ns)
		process->progress_at = card.now;
	process->clears = load->clear_ns && !process->clears;
	process->queued_ns += process->clears ? load->clear_ns :
						load->kernel_ns;
	process->copy_left_ns = load->copy_ns;
	process->next_at += load->launch_ns;
	if (process->demand.rings)
		rings_add(process->demand.rings, card.now);
	if (!load->blind || !process->awake || process->demand.rings)
		demand_launch(&process->demand, card.now);
	if (process->launched < load->depth || load->polls || load->blind)
		return;
	if (load->hides)
		demand_begin_lull(&process->demand, card.now);
	else
		demand_begin_wait(&process->demand, card.now);
}

static void card_run_program(struct card_process *process)
{
	while (process->launched < process->load.depth &&
	       card.now >= process->next_at)
		card_launch(process);
	if (process->load.polls && process->launched &&
	    process->queued_ns < process->load.kernel_ns) {
		process->launched--;
		process->next_at = card.now;
	}
	if (!process->launched || process->launched < process->load.depth ||
	    process->queued_ns)
		return;
	if (process->copy_left_ns >= CARD_TICK_NS) {
		process->copy_left_ns -= CARD_TICK_NS;
		return;
	}
	if (process->demand.waiters)
		demand_end_wait(&process->demand, true, card.now);
	if (!process->load.blind)
		demand_begin_lull(&process->demand, card.now);
	card_end_step(process);
}

static void card_send(struct card_process *process, struct vgpu_use use)
{
	card.reports++;
	if (!card.is_deaf)
		assert_int_equal(
			vgpu_core_gate_use(&process->core, &use, card.now), 0);
}

static void card_report(struct card_process *process)
{
	const struct demand_sums sums = process->demand.sums;
	struct vgpu_use use =
		residency_take(&process->residency, &process->demand, card.now);

	if (residency_need_load(&process->residency, &use, card.now)) {
		process->busy_permille = card.busy_permille;
		use.flags |= VGPU_USE_FRESH;
	}
	use.busy_permille = process->busy_permille;
	if (sums.launched || sums.waited_ns || use.switch_ns ||
	    (process->residency.resident && use.busy_permille))
		process->active_at = card.now;
	process->awake = card.now - process->active_at < SECOND ||
			 (process->core.page.flags & VGPU_LEASE_WARY);
	use.flags |= process->awake ? 0 : VGPU_USE_RESTING;
	card_send(process, use);
}

static void card_obey(struct card_process *process)
{
	const struct vgpu_steering *orders = &process->sent;
	bool stopped;

	if (process->arrives_at && card.now >= process->arrives_at) {
		if (orders->pauses != process->seen.pauses)
			process->paused_until =
				card.now + orders->pause_us * US;
		if (orders->turn_us &&
		    orders->turn_us * US != process->turn_ns) {
			process->turn_ns = orders->turn_us * US;
			process->residency.turn_ns = process->turn_ns;
			/* The card starts its run list over. */
			card.turn_until = card.now;
			card.position = card.process_count - 1;
			card.controls++;
		}
		process->seen = *orders;
		process->arrives_at = 0;
	}
	stopped = card.now < process->paused_until;
	card.controls += stopped != process->stopped;
	if (process->stopped && !stopped)
		residency_skip(&process->residency, card.now);
	process->demand.stopped = process->stopped = stopped;
}

static void card_run_gate(struct card_process *process)
{
	const struct demand_sums *sums = &process->demand.sums;

	demand_clock(&process->demand, card.now);
	card_obey(process);
	if (process->stopped)
		return;
	if (!process->awake &&
	    (sums->launched || (process->core.page.flags & VGPU_LEASE_WARY))) {
		process->awake = true;
		process->active_at = card.now;
		process->residency.load_read_at = 0;
		residency_skip(&process->residency, card.now);
		residency_take(&process->residency, &process->demand, card.now);
		card_send(process,
			  (struct vgpu_use){
				  .flags = process->core.page.flags &
							   VGPU_LEASE_WARY ?
						   VGPU_USE_BLIND :
						   0 });
	}
	if (process->awake &&
	    sums->passed_ns >= (process->seen.report_us ?: 10000) * US)
		card_report(process);
}

static struct card_process *card_find_next(void)
{
	for (unsigned int i = 1; i <= card.process_count; i++) {
		unsigned int at = (card.position + i) % card.process_count;
		struct card_process *process = &card.processes[at];

		if (process->queued_ns && !process->stopped) {
			card.position = at;
			return process;
		}
	}
	return NULL;
}

static void card_schedule(void)
{
	struct card_process *resident = card.resident, *next;
	bool stays = resident && resident->alive && !resident->stopped;

	if (resident && resident->load.clear_ns && resident->queued_ns)
		return;
	if (stays && (card.now < card.came_at + CARD_RESTORE_NS ||
		      (resident->queued_ns &&
		       card.now < card.turn_until + CARD_PREEMPT_NS)))
		return;
	next = card_find_next();
	if (stays && (!next || next == resident)) {
		if (card.now >= card.turn_until)
			card.turn_until = card.now + resident->turn_ns;
		return;
	}
	if (resident)
		residency_end(&resident->residency, &resident->demand,
			      card.now + CARD_RESTORE_NS);
	card.resident = NULL;
	card.coming = next;
	card.came_at = card.now + CARD_SWITCH_NS;
}

/* Returns for how long the card was busy, with work or with a switch. */
static uint64_t card_work(void)
{
	struct card_process *process;
	uint64_t ns;

	if (card.coming && card.now >= card.came_at) {
		card.resident = card.coming;
		card.coming = NULL;
		card.turn_until = card.now + card.resident->turn_ns;
		residency_begin(&card.resident->residency,
				&card.resident->demand,
				card.now + CARD_RESTORE_NS);
	}
	if (!card.coming)
		card_schedule();
	process = card.resident;
	if (!process || card.now < card.came_at + CARD_RESTORE_NS)
		return process || card.coming ? CARD_TICK_NS : 0;
	ns = MIN(process->queued_ns, CARD_TICK_NS);
	if (!ns)
		return 0;
	process->queued_ns -= ns;
	process->instance->worked_ns += ns;
	process->instance->stall_ns = MAX(process->instance->stall_ns,
					  card.now - process->progress_at);
	process->progress_at = card.now;
	return ns;
}

void card_run(uint64_t ns)
{
	for (uint64_t end = card.now + ns; card.now < end;) {
		card.now += CARD_TICK_NS;
		card_for_each(process) {
			if (process->alive)
				card_run_program(process);
			if (process->alive && !card.is_bare)
				card_run_gate(process);
		}
		card.busy_ns += card_work();
		if (card.now % CARD_LOAD_PERIOD_NS == 0) {
			card.busy_permille =
				card.busy_ns * 1000 / CARD_LOAD_PERIOD_NS;
			card.busy_ns = 0;
		}
		if (vgpu_core_deadline(&card.core) <= card.now)
			vgpu_core_tick(&card.core, card.now);
	}
}

static uint64_t card_charged_ns(const struct card_instance *instance)
{
	struct vgpu_usage usage;

	vgpu_core_instance_usage(&instance->core, card.now, &usage);
	return usage.busy_ns;
}

void card_measure(uint64_t ns)
{
	struct card_instance *end = card.instances + card.instance_count;

	card.reports = card.controls = 0;
	card.measured_ns = ns;
	for (struct card_instance *at = card.instances; at < end; at++) {
		at->worked_ns = at->traced_ns = at->stall_ns = at->steps = 0;
		at->charged_ns = card_charged_ns(at);
	}
	card_run(ns);
	for (struct card_instance *at = card.instances; at < end; at++)
		at->charged_ns = card_charged_ns(at) - at->charged_ns;
}

void card_finish(void)
{
	static const struct vgpu_steer_rates none;

	card_for_each(process)
		card_kill(process);
	for (unsigned int i = 0; i < card.instance_count; i++) {
		assert_int_equal(card.instances[i].trace_state, 0);
		vgpu_core_instance_remove(&card.instances[i].core, card.now);
	}
	assert_int_equal(card.core.steer.awake_gates, 0);
	assert_memory_equal(&card.core.steer.rates, &none, sizeof(none));
	assert_null(card.core.steer.solo);
	assert_int_equal(card.core.sched.shared.pool.weights, 0);
	assert_int_equal(card.core.sched.shared.pool.open_members, 0);
	assert_int_equal(vgpu_core_deadline(&card.core), VGPU_CORE_NEVER);
	card.instance_count = card.process_count = 0;
}
