// SPDX-License-Identifier: MIT
/* What must hold after every call into the core, whatever came before. */
#include "selftests/kmod/core/sim.h"

static size_t check_subtree(const struct vgpu_heap_node *node,
			    const struct vgpu_heap_node *parent)
{
	uint32_t left, right;

	if (!node)
		return 0;
	left = node->left ? node->left->rank : 0;
	right = node->right ? node->right->rank : 0;
	assert_ptr_equal(node->parent, parent);
	assert_true(!parent || (int64_t)(node->key - parent->key) >= 0);
	assert_true(left >= right && node->rank == right + 1);
	return 1 + check_subtree(node->left, node) +
	       check_subtree(node->right, node);
}

size_t sim_check_heap(const struct vgpu_heap *heap)
{
	return check_subtree(heap->first, NULL);
}

static void check_tenant(struct sim *sim, const struct vgpu_core_tenant *tenant)
{
	const struct vgpu_core_gate *gate;
	uint64_t memory = 0;
	int wanting = 0;

	for (gate = tenant->gates; gate; gate = gate->next) {
		sim_expect(sim, !gate->page.generation ||
					tenant == sim->core.holder);
		sim_expect(sim, !gate->page.generation || !gate->closed);
		memory += gate->memory_bytes;
		wanting += gate->wants;
	}
	sim_expect(sim, wanting == tenant->waiting_gates + tenant->busy_gates +
					   tenant->late_gates);
	sim_expect(sim, memory == tenant->usage.memory_bytes);
	sim_expect(sim, tenant->reserved_bytes ==
				MAX(memory, tenant->limits.memory_bytes));

	/* Whoever waits is in line, and a timer will move that line on. */
	if (tenant->waiting_gates && tenant != sim->core.holder) {
		sim_expect(sim, tenant->line_node.rank);
		sim_expect(sim, sim->core.holder ||
					tenant->line == VGPU_LINE_THROTTLED);
		sim_expect(sim, sim->core.deadline != VGPU_CORE_NEVER);
	}
}

static void check_trace(struct sim *sim, const struct sim_tenant *tenant)
{
	const struct vgpu_core_tenant *core = &tenant->core;
	const bool *spans = tenant->spans;

	sim_expect(sim, spans[VGPU_EVENT_WAIT_BEGIN / 2] ==
				(core->line == VGPU_LINE_QUEUED));
	sim_expect(sim, spans[VGPU_EVENT_THROTTLE_BEGIN / 2] ==
				(core->line == VGPU_LINE_THROTTLED));
	sim_expect(sim, spans[VGPU_EVENT_LEASE_BEGIN / 2] ==
				(core == sim->core.holder));
	sim_expect(sim, spans[VGPU_EVENT_OVERRUN_BEGIN / 2] ==
				!!core->overrun_node.rank);
	sim_expect(sim, tenant->traced_hangs == tenant->hangs);
}

void sim_check_invariants(struct sim *sim)
{
	const struct vgpu_core *core = &sim->core;
	size_t live = 0, running = 0, in_line = 0;
	uint64_t reserved = 0;

	sim_for_each_tenant(tenant, sim) {
		check_trace(sim, tenant);
		if (!tenant->live)
			continue;
		check_tenant(sim, &tenant->core);
		live++;
		running += tenant->core.running;
		in_line += tenant->core.line != VGPU_LINE_NONE;
		reserved += tenant->core.reserved_bytes;
	}
	for (int i = 0; i < VGPU_CORE_CLASSES; i++)
		in_line -= sim_check_heap(&core->classes[i].queue);
	sim_expect(sim, in_line == sim_check_heap(&core->throttled));
	sim_expect(sim, live == core->tenants && running == core->running);
	sim_expect(sim, reserved <= SIM_MEMORY);
	sim_expect(sim, reserved == SIM_MEMORY - vgpu_core_free_bytes(core));
	sim_expect(sim, !core->holder || container_of(core->holder,
						      struct sim_tenant, core)
						 ->live);
	/* A timer that is always due would take a whole CPU. */
	sim_expect(sim, vgpu_core_deadline(core) > sim->now);
}

void sim_check_empty(struct sim *sim)
{
	const struct vgpu_core *core = &sim->core;

	sim_expect(sim, !core->tenants && !core->holder && !core->running);
	sim_expect(sim, !core->overruns.first && !core->hangs.first);
	sim_expect(sim, vgpu_core_free_bytes(core) == SIM_MEMORY);
	sim_expect(sim, vgpu_core_deadline(core) == VGPU_CORE_NEVER);
}
