// SPDX-License-Identifier: GPL-2.0
/* A vGPU's commands and interrupts, in a guest. */
#include <linux/delay.h>
#include <linux/io.h>

#include "guest.h"

/* No result has this value. It stays if a command reaches no device. */
#define RESULT_PENDING cpu_to_le32(U32_MAX)
/* A reset that this driver is not told of can lose an interrupt. */
#define COMMAND_POLL_MS 100

static const int result_errors[] = {
	[VGPU_PCI_UNSUPPORTED] = -EOPNOTSUPP,
	[VGPU_PCI_INVALID] = -EINVAL,
	[VGPU_PCI_NOT_FOUND] = -ENOENT,
	[VGPU_PCI_NO_MEMORY] = -ENOMEM,
	[VGPU_PCI_NO_SPACE] = -ENOSPC,
	[VGPU_PCI_NO_CHANNELS] = -EUSERS,
	[VGPU_PCI_ENDED] = -EPIPE,
	[VGPU_PCI_DESTROYED] = -ENODEV,
};

bool vgpu_device_was_reset(const struct vgpu_device *device)
{
	return READ_ONCE(device->shared->resets) != READ_ONCE(device->resets);
}

static void vgpu_device_disconnect_locked(struct vgpu_device *device, u32 why)
{
	unsigned int i;

	for (i = 0; i < VGPU_CHANNELS_MAX; i++)
		if (device->clients[i])
			vgpu_client_disconnect_locked(device->clients[i], why);
}

/* A device that has gone reads as all ones. */
static bool vgpu_device_is_busy(const struct vgpu_device *device)
{
	return readl(device->registers + VGPU_PCI_REG_BUSY) == 1;
}

static bool vgpu_device_has_answered(const struct vgpu_device *device)
{
	return READ_ONCE(device->shared->mailbox.result) != RESULT_PENDING;
}

/* For a reset, or for a command of the kernel before a kexec. */
static void vgpu_device_await_idle(const struct vgpu_device *device)
{
	while (vgpu_device_is_busy(device))
		msleep(COMMAND_POLL_MS);
}

/* The wait cannot be broken off, since the command would still take effect. */
static void vgpu_device_submit(struct vgpu_device *device, u32 command)
{
	bool submits = device->abi_minor >= VGPU_PCI_MINOR_SUBMIT;

	writel(command, device->registers + (submits ? VGPU_PCI_REG_SUBMIT :
						       VGPU_PCI_REG_COMMAND));
	while (!wait_event_timeout(device->interrupted,
				   vgpu_device_has_answered(device),
				   msecs_to_jiffies(COMMAND_POLL_MS)))
		if (!vgpu_device_is_busy(device))
			break;
}

int vgpu_device_run_locked(struct vgpu_device *device, u32 command,
			   struct vgpu_pci_mailbox *mailbox)
{
	__le32 answer;
	u32 result;

	lockdep_assert_held_write(&device->lock);
	if (device->offline)
		return -ENODEV;
	/* Old mappings must go before the device gives their places away. */
	if (vgpu_device_was_reset(device)) {
		vgpu_device_disconnect_locked(device, VGPU_CHANNEL_RESET);
		vgpu_pace_forget_locked(device);
		WRITE_ONCE(device->resets, READ_ONCE(device->shared->resets));
	}
	mailbox->result = RESULT_PENDING;
	device->shared->mailbox = *mailbox;
	vgpu_device_submit(device, command);
	/* Pairs with the device's release, after which the mailbox is whole. */
	answer = virt_load_acquire(&device->shared->mailbox.result);
	*mailbox = device->shared->mailbox;
	result = le32_to_cpu(answer);
	return result < ARRAY_SIZE(result_errors) ? result_errors[result] :
						    -EIO;
}

static void vgpu_device_notify_locked(struct vgpu_client *client)
{
	struct vgpu_device *device = client->device;
	__le32 state = READ_ONCE(device->shared->states[client->channel]);

	lockdep_assert_held(&device->clients_lock);
	if (vgpu_device_was_reset(device))
		state = cpu_to_le32(VGPU_CHANNEL_RESET);
	if (le32_to_cpu(state) > client->port.state &&
	    !vgpu_port_ended(&client->port))
		vgpu_port_set_state(&client->port, le32_to_cpu(state));
	vgpu_port_signal(&client->port);
}

void vgpu_device_connect_locked(struct vgpu_client *client)
{
	struct vgpu_device *device = client->device;

	/* A monitor may yet be given the last answer, with this number's old owner. */
	device->shared->memory_bytes[client->channel] = 0;
	spin_lock_irq(&device->clients_lock);
	device->clients[client->channel] = client;
	WRITE_ONCE(client->connected, true);
	/* The worker's arrival may have interrupted before this. */
	if (READ_ONCE(device->shared->states[client->channel]))
		vgpu_device_notify_locked(client);
	spin_unlock_irq(&device->clients_lock);
}

void vgpu_device_forget_locked(struct vgpu_client *client)
{
	struct vgpu_device *device = client->device;

	spin_lock_irq(&device->clients_lock);
	device->clients[client->channel] = NULL;
	WRITE_ONCE(client->connected, false);
	spin_unlock_irq(&device->clients_lock);
}

/*
 * No lock is held over the trap, which is long. Unplugging waits for a grace
 * period instead, and a kick that meets a reused channel only wakes it.
 */
void vgpu_device_kick(struct vgpu_client *client)
{
	rcu_read_lock();
	if (READ_ONCE(client->connected))
		writel(READ_ONCE(client->channel),
		       client->device->registers + VGPU_PCI_REG_DOORBELL);
	rcu_read_unlock();
}

irqreturn_t vgpu_device_interrupt(int irq, void *data)
{
	struct vgpu_device *device = data;
	__le32 *words = device->shared->pending;
	unsigned int word, bit;

	spin_lock(&device->clients_lock);
	for (word = 0; word < ARRAY_SIZE(device->shared->pending); word++) {
		unsigned long pending = vgpu_device_was_reset(device) ? ~0UL :
									0;

		if (READ_ONCE(words[word]))
			pending |= le32_to_cpu(xchg(&words[word], 0));
		for_each_set_bit(bit, &pending, 32)
			if (device->clients[word * 32 + bit])
				vgpu_device_notify_locked(
					device->clients[word * 32 + bit]);
	}
	spin_unlock(&device->clients_lock);
	wake_up(&device->interrupted);
	/* The vector is not shared, and an earlier run may have taken its bit. */
	return IRQ_HANDLED;
}

void vgpu_device_go_offline(struct vgpu_device *device, u32 why)
{
	struct vgpu_pci_mailbox mailbox = {};

	down_write(&device->lock);
	vgpu_device_disconnect_locked(device, why);
	vgpu_device_run_locked(device, VGPU_PCI_CMD_RESET, &mailbox);
	device->offline = true;
	vgpu_pace_forget_locked(device);
	up_write(&device->lock);
	synchronize_rcu();
}

void vgpu_device_go_online(struct vgpu_device *device)
{
	vgpu_device_await_idle(device);
	down_write(&device->lock);
	device->offline = false;
	up_write(&device->lock);
}

int vgpu_device_greet(struct vgpu_device *device)
{
	u32 version = readl(device->registers + VGPU_PCI_REG_VERSION);
	struct vgpu_pci_mailbox mailbox = {};
	struct vgpu_info info;
	int err;

	if (readl(device->registers + VGPU_PCI_REG_MAGIC) != VGPU_PCI_MAGIC)
		return -ENODEV;
	if (version >> 16 != VGPU_ABI_MAJOR)
		return dev_err_probe(
			device->node.parent, -EPROTO,
			"the host has ABI %u and this driver %u; install the host's version of vgpu\n",
			version >> 16, VGPU_ABI_MAJOR);
	device->abi_minor = version & 0xffff;

	/* The kernel before a kexec may have left channels open. */
	vgpu_device_await_idle(device);
	down_write(&device->lock);
	err = vgpu_device_run_locked(device, VGPU_PCI_CMD_RESET, &mailbox);
	up_write(&device->lock);
	if (!err)
		err = vgpu_query_info(device, &info, NULL);
	if (err)
		return err;
	if (info.capabilities_bytes > VGPU_CAPABILITIES_MAX)
		return -EPROTO;
	device->capabilities_bytes = info.capabilities_bytes;
	memcpy(device->capabilities, device->shared->capabilities,
	       info.capabilities_bytes);
	return dev_set_name(&device->node, "vgpu/%s", info.name);
}
