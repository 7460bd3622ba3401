// SPDX-License-Identifier: MIT
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libvgpu/base/headroom.h"
#include "libvgpu/base/obstacle.h"
#include "libvgpu/cuda/direct/runtime/callers.h"
#include "libvgpu/cuda/direct/runtime/capture.h"
#include "libvgpu/cuda/direct/runtime/placement.h"
#include "libvgpu/cuda/direct/runtime/reclaim.h"
#include "libvgpu/cuda/direct/runtime/steering.h"
#include "libvgpu/cuda/direct/runtime/survey.h"
#include "libvgpu/cuda/driver/checkpoint.h"
#include "libvgpu/gate/account.h"
#include "libvgpu/gate/pager.h"
#include "libvgpu/nvidia/calls.h"
#include "libvgpu/nvidia/groups.h"

/* How long a checkpoint waits for work that has been submitted. */
#define RECLAIM_LOCK_MS 5000
/* How often the program's threads are looked at while the memory is away. */
#define RECLAIM_WATCH_NS (200 * NSEC_PER_MSEC)
/* The host keeps this part of a checkpoint's size to spare. */
#define RECLAIM_MARGIN_PARTS 8

/* A restore is given up after so many errors of the driver, five to a second. */
#define RECLAIM_RESTORE_TRIES 25

#define RECLAIM_FOR_GOOD (1U << 31)

static struct {
	struct vgpu_pager pager;
	bool has_driver;
	_Atomic bool has_foreign;
	unsigned int pins[__VGPU_OBSTACLE_MAX]; /* calls, and RECLAIM_FOR_GOOD */
	enum vgpu_obstacle setback; /* what the last order met, short of a pin */
	enum vgpu_obstacle reported;

	/* While the memory is away */
	bool shares_room; /* the device is overcommitted */
	bool steered; /* it had a steerer attached */
	uint64_t needed_bytes; /* of the card's free memory */
	uint64_t watch_at;
	unsigned int failed_restores;
} reclaim;

static bool reclaim_is_lost(void)
{
	return reclaim.failed_restores >= RECLAIM_RESTORE_TRIES;
}

static enum vgpu_obstacle reclaim_obstacle(void)
{
	if (reclaim_is_lost())
		return VGPU_OBSTACLE_LOST;
	for (int i = 0; i < __VGPU_OBSTACLE_MAX; i++)
		if (reclaim.pins[i])
			return i;
	return reclaim.has_foreign ? VGPU_OBSTACLE_FOREIGN : reclaim.setback;
}

static void reclaim_report(void)
{
	if (!reclaim.pager.gate || reclaim.reported == reclaim_obstacle())
		return;
	reclaim.reported = reclaim_obstacle();
	vgpu_gate_obstruct(reclaim.pager.gate, reclaim.reported);
}

static int reclaim_stay(enum vgpu_obstacle obstacle)
{
	if (vgpu_obstacle_pins(obstacle) && obstacle != VGPU_OBSTACLE_HALTED)
		reclaim.pins[obstacle] = 1;
	else
		reclaim.setback = obstacle;
	return -(int)obstacle;
}

/* A suspension holds even so, by stopping the work where it is. */
static int reclaim_stay_busy(void)
{
	return reclaim_stay(vgpu_gate_suspended(reclaim.pager.gate) ?
				    VGPU_OBSTACLE_HALTED :
				    VGPU_OBSTACLE_BUSY);
}

/* False if that was the end of the process's CUDA, which no retry can mend. */
static bool reclaim_survived(int err)
{
	if (checkpoint_state() != CUDA_PROCESS_FAILED)
		return true;
	cards_complain(
		"%s: NVIDIA's driver has lost this process's state in a checkpoint (CUDA error %d); restart the program, and see checkpoint_cuda in vgpu.conf",
		process.cards[0].name, err);
	reclaim_stay(VGPU_OBSTACLE_REFUSED);
	return false;
}

static int reclaim_stay_after(int err)
{
	if (!reclaim_survived(err))
		return -VGPU_OBSTACLE_REFUSED;
	if (err == CUDA_NOT_READY)
		return reclaim_stay_busy();
	if (err == CUDA_OUT_OF_MEMORY)
		return reclaim_stay(VGPU_OBSTACLE_HOST_MEMORY);
	cards_complain("%s: cannot checkpoint this process: CUDA error %d",
		       process.cards[0].name, err);
	return reclaim_stay(VGPU_OBSTACLE_REFUSED);
}

static void reclaim_steer_again(void)
{
	if (reclaim.steered)
		steering_attach(0);
	reclaim.steered = false;
}

/* Work that a suspension has stopped would never end. */
static int reclaim_save(void)
{
	int err;

	steering_follow(false);
	err = checkpoint_lock(RECLAIM_LOCK_MS);
	if (err)
		return err;
	reclaim.steered |= steering_detach(0);
	err = checkpoint_save();
	if (err)
		return err;
	/* The driver may have freed them by closing a file, which we do not see. */
	groups_forget();
	calls_review(&process.payers[0]);
	return CUDA_OK;
}

/* A failure is minus an obstacle. */
static int reclaim_page_out(struct vgpu_pager *pager)
{
	uint64_t bytes = vgpu_account_charged(pager->gate->account);
	uint64_t leaving = vgpu_gate_order_bytes(pager->gate);
	int err;

	if (vgpu_obstacle_pins(reclaim_obstacle()))
		return -(int)reclaim_obstacle();
	if (process.placement)
		return reclaim_stay(VGPU_OBSTACLE_PARTITION);
	if (capture_any() || !survey_take())
		return reclaim_stay_busy();
	if (leaving + leaving / RECLAIM_MARGIN_PARTS > headroom_bytes(NULL))
		return reclaim_stay(VGPU_OBSTACLE_HOST_MEMORY);
	if (!callers_prepare())
		return reclaim_stay(VGPU_OBSTACLE_NO_PROC);
	err = reclaim_save();
	if (err) {
		reclaim_steer_again();
		return reclaim_stay_after(err);
	}
	reclaim.setback = VGPU_OBSTACLE_NONE;
	reclaim.shares_room = reclaim_makes_room();
	/* Nobody has its room yet, so this much is enough, whatever was charged. */
	reclaim.needed_bytes = survey_free_bytes(process.cards[0].uuid);
	reclaim.needed_bytes = MIN(reclaim.needed_bytes, bytes);
	return 0;
}

/* After a restore that has run out of memory, driver 580 refuses every other. */
static bool reclaim_fits(const char *uuid)
{
	return checkpoint_state() != CUDA_PROCESS_CHECKPOINTED ||
	       survey_free_bytes(uuid) >= reclaim.needed_bytes;
}

static int reclaim_page_in(struct vgpu_pager *pager)
{
	int err;

	if (!reclaim_fits(process.cards[0].uuid))
		return CUDA_OUT_OF_MEMORY;
	err = checkpoint_restore(NULL, 0);
	if (!err)
		reclaim_steer_again();
	if (!reclaim_survived(err))
		err = CUDA_OK;
	reclaim.failed_restores = err ? reclaim.failed_restores + 1 : 0;
	return err;
}

static bool reclaim_must_migrate(struct vgpu_pager *pager)
{
	struct card *card = &process.cards[0], now = *card;

	if (!cards_describe_again(&now) || !strcmp(now.uuid, card->uuid))
		return false;
	memcpy(card->next_uuid, now.uuid, sizeof(now.uuid));
	return true;
}

/* Returns why it cannot be done, or NULL. */
static const char *reclaim_change_cards(struct card *card)
{
	struct cuda_card_pair pairs[SURVEY_CARDS_MAX];
	uint32_t count = survey_swap(card->uuid, card->next_uuid, pairs);

	if (steerer_is_needed(&card->end) != !!steering.count)
		return "only one of the two is steered";
	if (!count)
		return "this process cannot see both";
	if (!reclaim_fits(card->next_uuid))
		return "it has too little free memory";
	if (checkpoint_state() != CUDA_PROCESS_CHECKPOINTED ||
	    checkpoint_restore(pairs, count))
		return "NVIDIA's driver has refused";
	if (!survey_is_on(card->next_uuid)) {
		reclaim_save();
		return "NVIDIA's driver has kept it on the old one";
	}
	memcpy(card->uuid, card->next_uuid, sizeof(card->uuid));
	return NULL;
}

static int reclaim_migrate(struct vgpu_pager *pager)
{
	const char *why = reclaim_change_cards(&process.cards[0]);

	*process.cards[0].next_uuid = '\0';
	if (why)
		cards_complain("%s: cannot move to the other card: %s",
			       process.cards[0].name, why);
	return why ? CUDA_NOT_SUPPORTED : CUDA_OK;
}

/* The driver keeps none. */
static void reclaim_drop_copies(struct vgpu_pager *pager)
{
}

/* A pin takes the order back, and so its failure ends no suspension. */
static void reclaim_moved(struct vgpu_pager *pager)
{
	if (!pager->is_away || !pager->err || reclaim_is_lost())
		reclaim_report();
}

static const struct vgpu_pager_ops reclaim_ops = {
	.page_out = reclaim_page_out,
	.page_in = reclaim_page_in,
	.drop_copies = reclaim_drop_copies,
	.moved = reclaim_moved,
	.must_migrate = reclaim_must_migrate,
	.migrate = reclaim_migrate,
};

void reclaim_prepare(void)
{
	reclaim.has_driver = checkpoint_bind();
	if (reclaim.has_driver)
		callers_watch(driver.library);
}

void reclaim_start(struct vgpu_gate *gate)
{
	if (process.count > 1) {
		vgpu_gate_obstruct(gate, VGPU_OBSTACLE_CARDS);
		return;
	}
	if (vgpu_gate_pages_all(gate))
		return;
	reclaim.pins[VGPU_OBSTACLE_OLD_DRIVER] = !reclaim.has_driver;
	reclaim.pins[VGPU_OBSTACLE_PARTITION] = !!process.placement;
	reclaim.pager.ops = &reclaim_ops;
	reclaim.pager.gate = gate;
	reclaim.reported = reclaim_obstacle();
	vgpu_gate_obstruct(gate, reclaim.reported);
}

void reclaim_note_foreign(void)
{
	reclaim.has_foreign = true;
}

void reclaim_forked(void)
{
	memset(&reclaim, 0, sizeof(reclaim));
}

bool reclaim_makes_room(void)
{
	return reclaim.pager.gate && vgpu_gate_swaps_whole(reclaim.pager.gate);
}

bool reclaim_is_away(void)
{
	return reclaim.pager.is_away;
}

static void reclaim_move(void)
{
	enum vgpu_pager_task failed;
	int err;

	vgpu_pager_run(&reclaim.pager);
	err = reclaim.pager.err;
	failed = vgpu_pager_finish(&reclaim.pager, vgpu_now_ns());
	if (reclaim_is_lost())
		cards_complain("%s: %s (CUDA error %d)", process.cards[0].name,
			       vgpu_obstacle_text(VGPU_OBSTACLE_LOST), err);
	else if (failed == VGPU_PAGER_PAGE_OUT)
		cards_complain("%s: memory stays on the device: %s",
			       process.cards[0].name, vgpu_obstacle_text(-err));
	else if (failed == VGPU_PAGER_PAGE_IN)
		cards_complain(
			"%s: cannot bring memory back, and will try again: CUDA error %d",
			process.cards[0].name, err);
}

static bool reclaim_is_watching(void)
{
	return reclaim_is_away() &&
	       reclaim.pager.gate->state != VGPU_GATE_STATE_WANTING;
}

static bool reclaim_watch(uint64_t now)
{
	if (!reclaim_is_watching() || now < reclaim.watch_at)
		return false;
	reclaim.watch_at = now + RECLAIM_WATCH_NS;
	if (!callers_wait(&process.lock))
		return false;
	vgpu_gate_enter(reclaim.pager.gate, now);
	return true;
}

bool reclaim_advance(uint64_t now)
{
	struct vgpu_gate *gate = reclaim.pager.gate;

	if (!gate || reclaim_is_lost())
		return false;
	if (reclaim.setback == VGPU_OBSTACLE_HALTED &&
	    !vgpu_gate_suspended(gate))
		reclaim.setback = VGPU_OBSTACLE_NONE;
	if (!reclaim_is_away())
		reclaim_report();
	if (vgpu_pager_start(&reclaim.pager, now)) {
		reclaim_move();
		return true;
	}
	return reclaim_watch(now);
}

uint64_t reclaim_deadline(void)
{
	uint64_t retry_at = vgpu_pager_deadline(&reclaim.pager);

	if (reclaim_is_lost())
		return VGPU_FOREVER;
	return reclaim_is_watching() ? MIN(retry_at, reclaim.watch_at) :
				       retry_at;
}

/* All processes of a device have the same driver, and the same settings. */
static const char *reclaim_blame(void)
{
	if (!reclaim.has_driver && reclaim.pager.gate)
		return "checkpoint_cuda needs NVIDIA's driver 580 or later (its operator can upgrade it, set page_cuda, or lower overcommit)";
	if (reclaim.pager.gate && !reclaim.reported && !reclaim_makes_room())
		return "CUDA's memory is not paged (its operator can leave checkpoint_cuda on, which needs a current vgpu.ko, set page_cuda, or lower overcommit; see 'vgpuctl doctor')";
	return "paging cannot make room for more (see which processes stay in 'vgpuctl show'; CUDA is paged only with checkpoint_cuda or page_cuda, and within paging_memory)";
}

void reclaim_explain_shortage(int device)
{
	static atomic_flag told;

	if (!atomic_flag_test_and_set(&told))
		cards_complain(
			"%s: out of memory within the quota, because the device is overcommitted and %s",
			process.cards[device].name, reclaim_blame());
}

/* Nobody can give it room any more, and what is free may be a neighbour's. */
static bool reclaim_return_alone(void)
{
	if (reclaim.shares_room || reclaim_makes_room() || reclaim_is_lost()) {
		cards_complain(
			"%s: ending this process: its memory is paged out, and cannot come back without its vGPU",
			process.cards[0].name);
		_exit(EXIT_FAILURE);
	}
	return !reclaim_page_in(&reclaim.pager);
}

/* Or its calls would wait for ever, and so would its exit. */
void reclaim_stop(void)
{
	while (reclaim_is_away() &&
	       !(callers_wait(&process.lock) && reclaim_return_alone()))
		usleep(RECLAIM_WATCH_NS / NSEC_PER_USEC);
	reclaim.pager.is_away = false;
}

void reclaim_pin_for_good(enum vgpu_obstacle obstacle)
{
	reclaim.pins[obstacle] |= RECLAIM_FOR_GOOD;
	reclaim_report();
}

static void reclaim_count_pin(enum vgpu_obstacle obstacle, int more)
{
	PROCESS_GUARD();
	reclaim.pins[obstacle] += more;
	reclaim_report();
}

int reclaim_pin(struct call *call, int (*perform)(struct call *call),
		enum vgpu_obstacle obstacle)
{
	int err;

	reclaim_count_pin(obstacle, 1);
	err = perform(call);
	if (err)
		reclaim_count_pin(obstacle, -1);
	return err;
}

/* Some take a handle of 64 bytes by value, which lies on the stack as 8 words. */
static int reclaim_call(struct call *call)
{
	int (*vendors)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
		       uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
		       uint64_t, uint64_t, uint64_t,
		       uint64_t) = call->hook->vendors;
	const uint64_t *a = call->args;

	return vendors(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8],
		       a[9], a[10], a[11], a[12], a[13]);
}

int reclaim_share(struct call *call)
{
	return reclaim_pin(call, reclaim_call, VGPU_OBSTACLE_SHARED);
}

int reclaim_manage(struct call *call)
{
	return reclaim_pin(call, reclaim_call, VGPU_OBSTACLE_MANAGED);
}
