// SPDX-License-Identifier: MIT
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/share.h"
#include "daemon/worker/runtime/log.h"
#include "libvgpu/nvidia/calls.h"

/* What the driver takes for the smallest allocation. */
#define SHARE_PAGE_MIN (64 * KIB)

struct steerer share_steerer;
static struct rings share_rings;

static const struct payer *share_find_payer(const struct rm_place *place)
{
	static const struct payer payer = { &loop_account,
					    .grain = SHARE_PAGE_MIN };

	return &payer;
}

static bool share_may_start(const struct rm_place *place, enum rm_engine engine)
{
	return true;
}

static bool share_started(const struct rm_place *place, enum rm_engine engine)
{
	char why[RM_WHY_SIZE];

	if (!steerer_attach(&share_steerer, card.name, false, why)) {
		log_error("cannot steer the card: %s", why);
		return false;
	}
	/* The card can start work by itself, so no doorbell is the whole truth. */
	steerer_go_blind(&share_steerer);
	share_restate();
	return true;
}

static bool share_measure(const struct rm_place *place, struct vgpu_info *info)
{
	return !vgpu_endpoint_call(&loop_end, VGPU_IOC_GET_INFO, info);
}

void share_bind(void *library)
{
	static const struct calls_owner owner = {
		share_find_payer, share_may_start, share_started, share_measure
	};

	calls_start(&owner, library);
}

static void share_lose_hold(void)
{
	log_fatal("cannot stop the tenant's channels");
}

bool share_start(void)
{
	if (!steerer_is_needed(&loop_end))
		return false;
	if (share_steerer.end)
		return true;
	if (!steerer_start(&share_steerer, &loop_end))
		log_fatal("cannot start a thread");
	share_steerer.demand.rings = &share_rings;
	share_steerer.cannot_stop = share_lose_hold;
	return true;
}

bool share_is_paused(void)
{
	return share_steerer.end && steerer_is_stopped(&share_steerer);
}

void share_restate(void)
{
	if (share_steerer.end)
		steerer_restate(&share_steerer);
}

static void share_step(bool heard)
{
	uint32_t flags = __atomic_load_n(&loop_end.status->lease.flags,
					 __ATOMIC_ACQUIRE);

	if (!share_steerer.end)
		return;
	steerer_halt(&share_steerer, flags & VGPU_LEASE_SUSPENDED);
	steerer_follow(&share_steerer);
}

static void share_stop(void)
{
	if (share_steerer.end)
		steerer_detach(&share_steerer);
}

const struct loop_observer share_observer = { share_step, share_stop };
