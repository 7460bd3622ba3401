// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/cuda/direct/partition/green.h"
#include "libvgpu/cuda/direct/partition/partition.h"
#include "libvgpu/cuda/direct/runtime/placement.h"
#include "libvgpu/cuda/direct/runtime/work.h"
#include "libvgpu/transport/discover.h"

/*
 * An owner who comes back must wait for what has been sent to its slices. So those
 * kernels are short, and only enough are in flight to keep the card from idling.
 */
#define PARTITION_BORROWER_MAX_NS (2 * NSEC_PER_MSEC)
#define PARTITION_BORROWER_INFLIGHT_NS (500 * NSEC_PER_USEC)
/* Each loan that is taken needs a green context, and neighbours choose them. */
#define PARTITION_LOANS_MAX 8

enum partition_need {
	PARTITION_ANY, /* its stream's part will do */
	PARTITION_OWN, /* it may count on all that the vGPU has */
	PARTITION_CARD, /* its blocks wait for each other, and may not fit there */
};

struct launch {
	struct work work;
	void *named; /* where the call names the work's stream */
	enum partition_need need;
	bool borrows; /* may run on slices that are lent */
};

static struct {
	uint64_t slices; /* that a space profile owns */
	uint64_t all;
	enum vgpu_plan_mode wanted;

	/* Under green_lock */
	struct vgpu_plan plan;
	uint64_t loans[PARTITION_LOANS_MAX];
	bool is_divided; /* its streams have parts, and so borrow nothing */
	bool is_refused; /* the driver makes no more green contexts */
} partition;

static void partition_start_planning(void)
{
	if (!partition.wanted)
		return;
	if (process.count > 1 || green_start(partition.slices, &partition.all))
		cards_complain(
			"%s is ignored: it needs one vGPU, and CUDA 12.5 (driver 555) or later",
			VGPU_PLAN_VARIABLE);
	else
		partition.plan.mode = partition.wanted;
}

static int partition_start(void)
{
	const char *name = process.cards[0].name;
	int served = 0, err;

	partition_start_planning();
	if (!partition.slices)
		return CUDA_OK;
	/* A client that cannot reach its server runs without it, unasked. */
	driver.cuDeviceGetAttribute(&served, CUDA_DEVICE_MPS_ENABLED, 0);
	if (!served) {
		cards_complain(
			"%s: cannot reach the MPS server that space profiles need (see vgpud's log; a container needs --ipc host)",
			name);
		return CUDA_MPS_CONNECTION_FAILED;
	}
	err = green_start(partition.slices, &partition.all);
	if (!err && partition.slices & ~partition.all)
		err = CUDA_INVALID_DEVICE;
	if (err)
		cards_complain("%s: cannot split the card: CUDA error %d", name,
			       err);
	return err;
}

/* Of a cooperative kernel */
static enum partition_need partition_fit(void *function, uint64_t blocks,
					 uint64_t threads,
					 uint32_t shared_bytes)
{
	int each = 0;

	if (!partition.slices)
		return PARTITION_OWN;
	driver.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
		&each, function, (int)threads, shared_bytes, 0);
	return blocks <= (uint64_t)each * green_sm_count(partition.slices) ?
		       PARTITION_OWN :
		       PARTITION_CARD;
}

static bool partition_has_attribute(const struct cuda_launch *launch,
				    uint32_t id)
{
	const struct cuda_launch_attribute *given = launch->attributes;

	for (uint32_t i = 0; given && i < launch->attribute_count; i++)
		if (given[i].id == id && given[i].value[0])
			return true;
	return false;
}

static enum partition_need
partition_configured_need(const struct cuda_launch *launch, void *function)
{
	const uint32_t *grid = launch->grid, *block = launch->block;

	if (!partition_has_attribute(launch, CUDA_LAUNCH_COOPERATIVE))
		return launch->attribute_count ? PARTITION_OWN : PARTITION_ANY;
	/* A cluster needs neighbouring SMs, so their number does not say what fits. */
	if (partition_has_attribute(launch, CUDA_LAUNCH_CLUSTER))
		return PARTITION_CARD;
	return partition_fit(function, work_volume(grid[0], grid[1], grid[2]),
			     work_volume(block[0], block[1], block[2]),
			     launch->shared_bytes);
}

uint64_t partition_part(uint64_t slices, struct vgpu_span span)
{
	uint64_t part = 0;

	for (uint32_t i = 0; slices && i < span.first + span.count; i++) {
		part |= i < span.first ? 0 : slices & -slices;
		slices &= slices - 1;
	}
	return part;
}

/* The largest loan that it has room to know, of what is lent now. */
static uint64_t partition_borrow(void)
{
	uint64_t lent = throttle_slices() & partition.all & ~partition.slices;
	uint64_t best = 0;

	for (size_t i = 0; lent && best != lent && i < PARTITION_LOANS_MAX;
	     i++) {
		uint64_t loan = partition.loans[i] ?: lent;

		partition.loans[i] = loan;
		if (!(loan & ~lent) &&
		    __builtin_popcountll(loan) > __builtin_popcountll(best))
			best = loan;
	}
	return best;
}

/* Before the gate, for a space profile's kernel. It may wait, and then let it borrow. */
static void partition_await_loan(struct launch *launch)
{
	struct work *work = &launch->work;
	uint64_t expected_ns = throttle_estimate(work);
	bool has_loan;

	if (!expected_ns || expected_ns > PARTITION_BORROWER_MAX_NS)
		return;
	pthread_mutex_lock(&green_lock);
	has_loan = !partition.is_refused && !partition.is_divided &&
		   partition_borrow();
	pthread_mutex_unlock(&green_lock);
	if (!has_loan)
		return;
	work->budget_ns = PARTITION_BORROWER_INFLIGHT_NS;
	launch->borrows =
		throttle_await_shallow(work, 2 * PARTITION_BORROWER_MAX_NS);
}

static uint64_t partition_place(void *stream)
{
	uint64_t pool = partition.slices ?: partition.all;
	uintptr_t name = stream == CUDA_STREAM_PER_THREAD ?
				 (uintptr_t)pthread_self() :
				 (uintptr_t)stream;

	return partition_part(pool, vgpu_plan_place(&partition.plan, name,
						    __builtin_popcountll(pool),
						    vgpu_now_ns()));
}

/* 0 for no detour. A graph outlasts both a loan and a plan. */
static uint64_t partition_choose(const struct launch *launch)
{
	const struct work *work = &launch->work;
	uint64_t part = 0;

	if (launch->need == PARTITION_CARD)
		return 0;
	if (partition.is_refused || capture_has(work->stream))
		return partition.slices;
	if (launch->need == PARTITION_ANY && partition.plan.mode &&
	    process_is_primary(work->stream)) {
		part = partition_place(work->stream);
		partition.is_divided = part;
	}
	if (part || !partition.slices)
		return part;
	/* Its estimate may have grown while it waited. */
	if (!launch->borrows || work->expected_ns > PARTITION_BORROWER_MAX_NS)
		return partition.slices;
	return partition.slices | partition_borrow();
}

static int partition_detour(struct call *call, void *stream, uint64_t slices,
			    void *named)
{
	void *twin;
	int err = green_enter(stream, slices, &twin), back;

	/* Slices beyond its own, or fewer, only make it faster. */
	if (err && slices != partition.slices) {
		partition.is_refused = err != CUDA_NOT_READY;
		if (!partition.slices)
			return call_vendor_work(call);
		slices = partition.slices;
		err = green_enter(stream, slices, &twin);
	}
	if (err)
		return err;
	memcpy(named, &twin, sizeof(twin));
	err = call_vendor_work(call);
	back = green_leave(stream, slices);
	return err ?: back;
}

static int partition_perform(struct call *call, struct work *work)
{
	const struct launch *launch = container_of(work, struct launch, work);
	uint64_t slices;
	int err = CUDA_OK;

	if (!partition.slices && !partition.plan.mode)
		return call_vendor_work(call);
	pthread_mutex_lock(&green_lock);
	slices = partition_choose(launch);
	if (slices)
		err = partition_detour(call, work->stream, slices,
				       launch->named);
	pthread_mutex_unlock(&green_lock);
	return slices ? err : call_vendor_work(call);
}

static int partition_launch(struct call *call, const struct work *work,
			    enum launch_form form)
{
	struct launch launch = { *work, .need = PARTITION_OWN };
	const uint64_t *args = call->args;
	struct cuda_launch config;

	if (form == LAUNCH_CONFIGURED) {
		/* The program's own is not ours to write a stream into. */
		config = *(const struct cuda_launch *)call_pointer(call, 0);
		call->args[0] = (uintptr_t)&config;
		launch.named = &config.stream;
		launch.need = partition_configured_need(&config,
							call_pointer(call, 1));
	} else {
		launch.named = &call->args[call->hook->stream];
	}
	if (form == LAUNCH_PLAIN)
		launch.need = PARTITION_ANY;
	if (form == LAUNCH_COOPERATIVE)
		launch.need = partition_fit(
			call_pointer(call, 0),
			work_volume(args[1], args[2], args[3]),
			work_volume(args[4], args[5], args[6]), args[7]);
	if (partition.slices && form != LAUNCH_GRAPH &&
	    launch.need != PARTITION_CARD && !capture_has(work->stream))
		partition_await_loan(&launch);
	return work_submit(call, &launch.work, partition_perform);
}

static void partition_forget_stream(void *stream)
{
	pthread_mutex_lock(&green_lock);
	green_forget_stream(stream);
	pthread_mutex_unlock(&green_lock);
}

static void partition_forget_primary(void)
{
	pthread_mutex_lock(&green_lock);
	green_stop();
	pthread_mutex_unlock(&green_lock);
}

static struct placement placement = {
	.start = partition_start,
	.launch = partition_launch,
	.forget_stream = partition_forget_stream,
	.forget_primary = partition_forget_primary,
};

int partition_open(void)
{
	static struct vgpu_activity activity;
	static char folder[PATH_MAX];

	for (int i = 0; i < process.count; i++) {
		if (vgpu_endpoint_call(&process.cards[i].end,
				       VGPU_IOC_GET_ACTIVITY, &activity))
			return CUDA_DEVICE_UNAVAILABLE;
		partition.slices |= activity.slices;
	}
	partition.wanted = vgpu_plan_mode_wanted();
	if (partition.slices || partition.wanted)
		process.placement = &placement;
	if (!partition.slices)
		return CUDA_OK;
	if (process.count > 1 || !driver.cuGreenCtxStreamCreate) {
		cards_complain(
			process.count > 1 ?
				"a process on a space profile can have only one vGPU; use time profiles, or CUDA_VISIBLE_DEVICES" :
				"space profiles need CUDA 12.5 (driver 555) or later");
		return CUDA_NOT_SUPPORTED;
	}
	snprintf(folder, sizeof(folder), "%s/mps/%s",
		 vgpu_discover_runtime_dir(), process.cards[0].uuid);
	placement.mps_folder = folder;
	placement.has_space_profile = true;
	return CUDA_OK;
}

int partition_own(uint64_t *slices)
{
	int err = process.count > 1 ?
			  CUDA_NOT_SUPPORTED :
			  green_start(partition.slices, &partition.all);

	/* Those contexts must hear of the end of their streams. */
	if (!err)
		process.placement = &placement;
	*slices = partition.slices ?: partition.all;
	return err;
}
