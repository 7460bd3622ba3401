/* SPDX-License-Identifier: MIT */
/*
 * The simulator's steered card. It goes round a run list, gives each process its
 * turn, pays for each switch, and stays with the last process when none has work.
 * Its costs are those of an H200. Each process has a gate that obeys the core,
 * and that reports through the real residency.c and demand.c of libvgpu/nvidia.
 */
#ifndef VGPU_CARD_H
#define VGPU_CARD_H

#include "kmod/core/core.h"
#include "libvgpu/nvidia/residency.h"

#define US NSEC_PER_USEC
#define MS NSEC_PER_MSEC
#define SECOND NSEC_PER_SEC

#define CARD_INSTANCES 16
#define CARD_PROCESSES 24
#define CARD_STEPS_MAX 8192

/* A step: it launches kernels, waits for them and for a copy, and then pauses. */
struct card_load {
	uint64_t kernel_ns;
	unsigned int depth; /* 0 for no work */
	uint64_t launch_ns; /* of the CPU, for each */
	uint64_t copy_ns;
	uint64_t pause_ns;
	bool hides; /* it waits at once for an empty stream, and then polls */
	bool polls; /* it never waits, and keeps its queue filled */
	uint64_t wake_ns; /* it sleeps in a wait of over 1 ms, and wakes in this */
	bool blind; /* its gate hears of no launch and no wait, as with Vulkan */
	/* Every other step is this short, and no step can be preempted, as EGL's. */
	uint64_t clear_ns;
};

struct card_instance {
	struct vgpu_core_instance core;
	uint32_t trace_state;
	uint64_t trace_at;
	/* Since card_measure() began */
	uint64_t worked_ns, traced_ns, charged_ns;
	uint64_t stall_ns; /* its longest time with work that did not run */
	unsigned int steps;
	uint32_t step_us[CARD_STEPS_MAX];
};

struct card_process {
	struct vgpu_core_gate core;
	struct card_instance *instance;
	struct card_load load;
	bool alive, clears;

	unsigned int launched, draws;
	uint64_t next_at, began_at, queued_ns, copy_left_ns, progress_at;

	struct vgpu_steering sent, seen;
	uint64_t arrives_at, paused_until, turn_ns;
	bool stopped, awake;
	struct residency residency;
	struct demand demand;
	struct rings rings;
	uint64_t active_at;
	uint32_t busy_permille;
};

struct card {
	struct vgpu_core core;
	bool is_bare; /* nobody steers it */
	bool is_deaf; /* the mediator has stalled */
	uint64_t now;
	struct card_instance instances[CARD_INSTANCES];
	struct card_process processes[CARD_PROCESSES];
	unsigned int instance_count, process_count;

	struct card_process *resident, *coming;
	unsigned int position; /* in the run list */
	uint64_t came_at, turn_until;
	uint64_t busy_ns;
	uint32_t busy_permille;

	/* Since card_measure() began */
	uint64_t measured_ns;
	unsigned int reports, controls;
};

/* While this is set, each new process's gate hears only its doorbell. */
extern bool card_isolates;

/* Starts the one card anew. */
struct card *card_new(struct vgpu_core_config config);
struct card_instance *card_create(struct vgpu_limits limits);
struct card_process *card_spawn(struct card_instance *instance,
				struct card_load load);
void card_kill(struct card_process *process);
void card_run(uint64_t ns);
/* Runs with all counts at zero. */
void card_measure(uint64_t ns);
/* Ends everything, and checks that nothing is left. */
void card_finish(void);

#endif
