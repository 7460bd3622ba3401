// SPDX-License-Identifier: GPL-2.0
/*
 * Paces what any user can make this driver ask of the host. The host slows a vGPU
 * that asks too much, and all its programs would wait for the device's lock meanwhile.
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

/* Nothing has been done yet, so the call starts again after a signal. */
static int pace_sleep(ktime_t until)
{
	set_current_state(TASK_INTERRUPTIBLE);
	schedule_hrtimeout(&until, HRTIMER_MODE_ABS);
	return signal_pending(current) ? -ERESTARTNOINTR : 0;
}

/* The mutex is the queue, so that nobody is overtaken for good. */
int vgpu_pace_open(struct vgpu_device *device)
{
	ktime_t turn;
	int err = 0;

	if (mutex_lock_interruptible(&device->open_lock))
		return -ERESTARTNOINTR;
	turn = ktime_sub_ns(device->opens_paid, PACE_OPEN_BURST_NS);
	while (!err && ktime_before(ktime_get(), turn))
		err = pace_sleep(turn);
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

/* All who wait share the next answer, so none waits for more than one turn. */
int vgpu_pace_query(struct vgpu_device *device, u32 command,
		    struct vgpu_pace *pace)
{
	struct vgpu_pci_mailbox mailbox = {};
	ktime_t arrived = ktime_get(), now;
	int err;

	for (;;) {
		ktime_t turn;

		if (down_write_killable(&device->lock))
			return -EINTR;
		if (pace && ktime_after(pace->asked, arrived))
			return 0;
		now = ktime_get();
		if (!pace || !ktime_before(now, pace->turn))
			break;
		turn = pace->turn;
		up_write(&device->lock);
		err = pace_sleep(turn);
		if (err)
			return err;
	}
	err = vgpu_device_run_locked(device, command, &mailbox);
	if (pace) {
		pace->asked = err ? 0 : now;
		pace->turn = ktime_add_ns(ktime_get(),
					  pace_count_requests_locked(device,
								     command) *
						  PACE_REQUEST_NS);
	}
	if (err)
		up_write(&device->lock);
	return err;
}
