// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <asm/byteorder.h>
#include <linux/errno.h>

#include "pci.h"

#ifdef __KERNEL__
#include <linux/atomic.h>
#include <linux/nospec.h>
#include <linux/string.h>

#define command_load(from) READ_ONCE(*(from))
/* Pairs with the guest's acquire, so that it sees all that was stored before. */
#define command_release(to, value) smp_store_release(to, value)
#define command_clamp(index) array_index_nospec(index, VGPU_CHANNELS_MAX)
#else
#include <stddef.h>
#include <string.h>

#define command_load(from) __atomic_load_n(from, __ATOMIC_RELAXED)
#define command_release(to, value) __atomic_store_n(to, value, __ATOMIC_RELEASE)
#define command_clamp(index) (index)
#endif

/* The smallest that a guest may have. */
#define COMMAND_PAGE_BYTES 4096

#define SHARED_AT(member) offsetof(struct vgpu_pci_shared, member)

_Static_assert(SHARED_AT(info) == 0x100 && SHARED_AT(states) == 0x400 &&
		       SHARED_AT(memory_bytes) == 0x800 &&
		       SHARED_AT(capabilities) == 0x1000 &&
		       sizeof(struct vgpu_pci_shared) <= VGPU_PCI_SHARED_BYTES,
	       "guests rely on the layout");

static void command_close(struct vgpu_pci *pci, __u32 channel,
			  enum vgpu_channel_state why)
{
	pci->is_open[channel] = false;
	pci->ops->close(pci, channel, why);
}

void vgpu_pci_close_channels(struct vgpu_pci *pci, enum vgpu_channel_state why)
{
	__u32 channel;

	for (channel = 0; channel < VGPU_CHANNELS_MAX; channel++)
		if (pci->is_open[channel])
			command_close(pci, channel, why);
}

/* It spares the mailbox, which may already hold the next command. */
static void command_reset(struct vgpu_pci *pci)
{
	struct vgpu_pci_shared *shared = pci->shared;

	vgpu_pci_close_channels(pci, VGPU_CHANNEL_RESET);
	memset(shared->pending, 0, sizeof(shared->pending));
	memset((char *)shared + SHARED_AT(reserved0), 0,
	       VGPU_PCI_SHARED_BYTES - SHARED_AT(reserved0));
	pci->ops->wipe(pci);
	pci->resets++;
	command_release(&shared->resets, __cpu_to_le32(pci->resets));
}

static int command_get_info(struct vgpu_pci *pci)
{
	struct vgpu_pci_info *out = &pci->shared->info;
	struct vgpu_info info;
	int err = pci->ops->describe(pci, &info, pci->shared->capabilities);

	if (err)
		return err;
	out->memory_limit_bytes = __cpu_to_le64(info.memory_limit_bytes);
	out->memory_used_bytes = __cpu_to_le64(info.memory_used_bytes);
	out->capabilities_bytes = __cpu_to_le32(info.capabilities_bytes);
	memcpy(out->uuid, info.uuid, sizeof(out->uuid));
	memcpy(out->name, info.name, sizeof(out->name));
	return 0;
}

static int command_get_use(struct vgpu_pci *pci)
{
	__u64 busy_ns = 0;
	int err = pci->ops->get_busy(pci, &busy_ns);
	__u32 channel;

	pci->shared->busy_ns = __cpu_to_le64(busy_ns);
	for (channel = 0; !err && channel < VGPU_CHANNELS_MAX; channel++) {
		__u64 bytes = 0;

		if (pci->is_open[channel])
			err = pci->ops->get_memory(pci, channel, &bytes);
		pci->shared->memory_bytes[channel] = __cpu_to_le64(bytes);
	}
	return err;
}

static void command_tell_place(struct vgpu_pci *pci,
			       const struct vgpu_pci_place *place)
{
	struct vgpu_pci_mailbox *mailbox = &pci->shared->mailbox;

	mailbox->window = __cpu_to_le32(place->window);
	mailbox->flags = __cpu_to_le32(place->flags);
	mailbox->offset = __cpu_to_le64(place->offset);
	mailbox->bytes = __cpu_to_le64(place->bytes);
}

static int command_open(struct vgpu_pci *pci)
{
	struct vgpu_pci_place rings = {};
	__u32 channel = 0;
	int err;

	while (channel < VGPU_CHANNELS_MAX && pci->is_open[channel])
		channel++;
	if (channel == VGPU_CHANNELS_MAX)
		return -EUSERS;
	err = pci->ops->open(pci, channel, &rings);
	if (err)
		return err;
	pci->is_open[channel] = true;
	pci->shared->mailbox.channel = __cpu_to_le32(channel);
	command_tell_place(pci, &rings);
	return 0;
}

/* The guest may change the mailbox meanwhile, so each field is read once. */
static int command_run_on_channel(struct vgpu_pci *pci,
				  const struct vgpu_pci_job *job)
{
	struct vgpu_pci_mailbox *mailbox = &pci->shared->mailbox;
	__u32 channel = __le32_to_cpu(command_load(&mailbox->channel));
	__u32 window = __le32_to_cpu(command_load(&mailbox->window));
	__u64 bytes = __le64_to_cpu(command_load(&mailbox->bytes));
	struct vgpu_pci_place place = {};
	__u64 key = 0;
	int err;

	if (channel >= VGPU_CHANNELS_MAX)
		return -ENOENT;
	channel = command_clamp(channel);
	if (!pci->is_open[channel])
		return -ENOENT;
	if (job->command == VGPU_PCI_CMD_WINDOW_FREE)
		return pci->ops->free(pci, channel, window);
	if (job->command == VGPU_PCI_CMD_CLOSE_CHANNEL) {
		command_close(pci, channel, VGPU_CHANNEL_CLIENT_GONE);
		return 0;
	}
	if (job->command == VGPU_PCI_CMD_WINDOW_SHARE) {
		key = __le64_to_cpu(command_load(&mailbox->offset));
		if (!key)
			return -EINVAL;
	}
	if (!bytes || bytes & (COMMAND_PAGE_BYTES - 1))
		return -EINVAL;
	/* A VMM waits only so long for a write. */
	if (bytes > (job->is_awaited ? VGPU_APERTURE_MIN : pci->aperture_bytes))
		return -ENOSPC;
	err = pci->ops->alloc(pci, channel, bytes, key, &place);
	if (!err)
		command_tell_place(pci, &place);
	return err;
}

static int command_run(struct vgpu_pci *pci, const struct vgpu_pci_job *job)
{
	if (command_load(&pci->shared->mailbox.flags))
		return -EINVAL;
	switch (job->command) {
	case VGPU_PCI_CMD_RESET:
		command_reset(pci);
		return 0;
	case VGPU_PCI_CMD_GET_INFO:
		return command_get_info(pci);
	case VGPU_PCI_CMD_GET_USE:
		return command_get_use(pci);
	case VGPU_PCI_CMD_OPEN_CHANNEL:
		return command_open(pci);
	case VGPU_PCI_CMD_CLOSE_CHANNEL:
	case VGPU_PCI_CMD_WINDOW_ALLOC:
	case VGPU_PCI_CMD_WINDOW_FREE:
	case VGPU_PCI_CMD_WINDOW_SHARE:
		return command_run_on_channel(pci, job);
	default:
		return -EOPNOTSUPP;
	}
}

static enum vgpu_pci_result command_result(int err)
{
	switch (err) {
	case 0:
		return VGPU_PCI_OK;
	case -EOPNOTSUPP:
		return VGPU_PCI_UNSUPPORTED;
	case -EINVAL:
		return VGPU_PCI_INVALID;
	case -ENOENT:
		return VGPU_PCI_NOT_FOUND;
	case -ENOSPC:
		return VGPU_PCI_NO_SPACE;
	case -EUSERS:
		return VGPU_PCI_NO_CHANNELS;
	case -EPIPE:
		return VGPU_PCI_ENDED;
	case -ENODEV:
		return VGPU_PCI_DESTROYED;
	default:
		return VGPU_PCI_NO_MEMORY;
	}
}

void vgpu_pci_run_job(struct vgpu_pci *pci, const struct vgpu_pci_job *job)
{
	if (job->resets)
		command_reset(pci);
	if (job->has_command) {
		__u32 result = command_result(command_run(pci, job));

		command_release(&pci->shared->mailbox.result,
				__cpu_to_le32(result));
	}
	if (job->resets || job->has_command)
		pci->ops->interrupt(pci);
}
