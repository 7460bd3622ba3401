/* SPDX-License-Identifier: MIT */
/*
 * The gates of a process that calls the driver itself. A call waits in its own
 * thread for a lease and for room in flight. A thread for each vGPU follows the
 * mediator meanwhile, and notices when the work has ended.
 *
 * On steered cards nothing needs to know what is in flight, unless memory is
 * paged. There the first call takes the leases, and the rest pass untouched.
 */
#ifndef CUDA_THROTTLE_H
#define CUDA_THROTTLE_H

#include "libvgpu/cuda/direct/runtime/steering.h"
#include "libvgpu/cuda/driver/inflight.h"

extern bool throttle_is_open;

/* If true, throttle_pass() serves for work that is no copy. */
static inline bool throttle_lets_pass(void)
{
	return __atomic_load_n(&throttle_is_open, __ATOMIC_RELAXED);
}

/* The note comes last, as a launch may compile for seconds before its work starts. */
static inline int throttle_pass(struct call *call)
{
	int err = call_vendor_work(call);

	steering_note_launch();
	return err;
}

/* These four need the process's lock. */
int throttle_start(void);
/* After that, once the driver has started. */
int throttle_start_cuda(void);
void throttle_forked(void);
/* Has @recount called under it now and then, until that returns false. */
void throttle_recount_soon(bool (*recount)(void));

/* Waits until @work may start. If that succeeds, throttle_leave() must follow. */
int throttle_enter(struct work *work);
void throttle_leave(const struct work *work, bool submitted);
uint64_t throttle_estimate(const struct work *work);
/*
 * Before throttle_enter(): waits until @work's stream has one command at most in flight, or
 * less than its budget_ns. False if that has not come within @patience_ns.
 */
bool throttle_await_shallow(const struct work *work, uint64_t patience_ns);
/* Where the first vGPU may run now: see vgpu_gate_slices(). */
uint64_t throttle_slices(void);
/* Waits for a lease, and leaves it unused. */
int throttle_visit(void);
/* After a charge: waits until the device has room for it. */
int throttle_await_room(void);
/* Waits for the work that has passed the gates, without spoiling a capture. */
int throttle_drain(void);

#endif
