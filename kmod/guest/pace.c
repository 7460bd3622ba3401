// SPDX-License-Identifier: GPL-2.0
/*
 * Paces what any user can make this driver ask of the host. The host slows a vGPU
 * that asks too much, and all its programs would wait for the device's lock meanwhile.
 *
 * Only a fatal signal ends a wait, or a program with a timer would lose its place in a
 * mutex's queue again and again.
 */
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>

#include "../core/channel/channel.h"
#include "guest.h"

/* All monitors together may cause one request of each kind in this time. */
#define PACE_REQUEST_NS NSEC_PER_MSEC
/* A little slower than the host, so that the host never has to wait. */
#define PACE_OPEN_NS (VGPU_CORE_CHANNEL_OPEN_INTERVAL_NS * 17 / 16)
#define PACE_OPEN_BURST_NS \
	(VGPU_CHANNELS_MAX * VGPU_CORE_CHANNEL_OPEN_INTERVAL_NS)

static int pace_sleep(ktime_t until)
{
	while (ktime_before(ktime_get(), until)) {
		set_current_state(TASK_KILLABLE);
		schedule_hrtimeout(&until, HRTIMER_MODE_ABS);
		if (fatal_signal_pending(current))
			return -EINTR;
	}
	return 0;
}

int vgpu_pace_open(struct vgpu_device *device)
{
	int err;

	if (mutex_lock_killable(&device->open_lock))
		return -EINTR;
	err = pace_sleep(ktime_sub_ns(device->opens_paid, PACE_OPEN_BURST_NS));
	if (!err)
		device->opens_paid = ktime_add_ns(
			max(device->opens_paid, ktime_get()), PACE_OPEN_NS);
	mutex_unlock(&device->open_lock);
	return err;
}

/* Over vfio-user, the host asks its mediator this often. */
static unsigned int pace_count_requests_locked(struct vgpu_device *device,
					       u32 command)
{
	unsigned int requests = 1, i;

	if (command == VGPU_PCI_CMD_GET_INFO)
		return 2;
	for (i = 0; i < VGPU_CHANNELS_MAX; i++)
		requests += !!device->clients[i];
	return requests;
}

void vgpu_pace_forget_locked(struct vgpu_device *device)
{
	WRITE_ONCE(device->info_pace.asked, 0);
	WRITE_ONCE(device->use_pace.asked, 0);
}

static int pace_ask_locked(struct vgpu_device *device, u32 command)
{
	struct vgpu_pci_mailbox mailbox = {};
	int err = vgpu_device_run_locked(device, command, &mailbox);

	/* It may have spoilt the answer before it. */
	if (err)
		vgpu_pace_forget_locked(device);
	return err;
}

/* All who wait share the next answer or error, so none waits for more than one turn. */
static int pace_share_locked(struct vgpu_device *device, u32 command,
			     struct vgpu_pace *pace, ktime_t arrived)
{
	ktime_t now = ktime_get();
	unsigned int requests;
	int err;

	/* A device that is offline has no answer, and may have no shared page. */
	if (ktime_after(pace->asked, arrived) && !vgpu_device_was_reset(device))
		return 0;
	err = pace_ask_locked(device, command);
	if (err) {
		pace->failed = now;
		pace->error = err;
	} else {
		WRITE_ONCE(pace->asked, now);
	}
	requests = pace_count_requests_locked(device, command);
	pace->turn = ktime_add_ns(ktime_get(), requests * PACE_REQUEST_NS);
	return err;
}

static int pace_query(struct vgpu_device *device, u32 command,
		      struct vgpu_pace *pace, ktime_t arrived)
{
	int err;

	if (down_write_killable(&device->lock))
		return -EINTR;
	err = pace ? pace_share_locked(device, command, pace, arrived) :
		     pace_ask_locked(device, command);
	if (err)
		up_write(&device->lock);
	return err;
}

/*
 * Monitors pass the mutex one by one, so a program finds at most two at the device's
 * lock. None holds it while it waits for a turn, or those behind would wait too.
 */
int vgpu_pace_query(struct vgpu_device *device, u32 command,
		    struct vgpu_pace *pace)
{
	ktime_t arrived = ktime_get();
	int err;

	if (!pace)
		return pace_query(device, command, NULL, arrived);
	for (;;) {
		ktime_t turn;

		if (mutex_lock_killable(&pace->lock))
			return -EINTR;
		turn = pace->turn;
		if (ktime_after(READ_ONCE(pace->asked), arrived) ||
		    ktime_after(pace->failed, arrived) ||
		    !ktime_before(ktime_get(), turn))
			break;
		mutex_unlock(&pace->lock);
		err = pace_sleep(turn);
		if (err)
			return err;
	}
	if (ktime_after(pace->failed, arrived))
		err = pace->error;
	else
		err = pace_query(device, command, pace, arrived);
	mutex_unlock(&pace->lock);
	return err;
}
