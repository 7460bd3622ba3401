// SPDX-License-Identifier: MIT
/*
 * A VMM and its guest, against the vfio-user server, the device model and the
 * aperture. The channels are ours, and check what the model asks of them.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/vfio/protocol.h"
#include "daemon/vfio/session.h"
#include "libvgpu/base/rights.h"
#include "selftests/fuzz/fuzz.h"

#define MESSAGES_MAX 64
#define WORDS_MAX 12

static struct device device;
static bool is_open[VGPU_CHANNELS_MAX];
static uint32_t last_window;

static int fake_describe(struct vgpu_pci *pci, struct vgpu_info *info,
			 void *capabilities)
{
	*info = (struct vgpu_info){ .capabilities_bytes =
					    VGPU_CAPABILITIES_MAX };
	memset(capabilities, 1, VGPU_CAPABILITIES_MAX);
	return 0;
}

static int fake_get_busy(struct vgpu_pci *pci, __u64 *ns)
{
	*ns = last_window;
	return 0;
}

static int fake_get_memory(struct vgpu_pci *pci, uint32_t channel, __u64 *bytes)
{
	assert(is_open[channel]);
	*bytes = channel;
	return 0;
}

/* Here a key says where the window to join lies. */
static struct extent *fake_join(uint32_t channel, __u64 bytes, __u64 key)
{
	struct extent *twin, *extent;

	list_for_each(twin, &device.aperture.extents, node) {
		if (twin->place.offset / VGPU_PCI_WINDOW_ALIGN != key ||
		    twin->place.bytes != bytes)
			continue;
		extent = malloc(sizeof(*extent));
		*extent = (struct extent){ .owner = is_open + channel,
					   .place = twin->place };
		aperture_join(&device.aperture, extent);
		return extent;
	}
	return NULL;
}

static int fake_alloc(struct vgpu_pci *pci, uint32_t channel, __u64 bytes,
		      __u64 key, struct vgpu_pci_place *place)
{
	struct vgpu_pci_place last = { .bytes = VGPU_PCI_SHARED_BYTES };
	struct extent *extent = fake_join(channel, bytes, key);
	int err = extent ? 0 :
			   aperture_take(&device.aperture, is_open + channel,
					 bytes, &extent);

	assert(is_open[channel] && bytes);
	if (err)
		return err;
	extent->place.window = ++last_window;
	*place = extent->place;
	list_for_each(extent, &device.aperture.extents, node) {
		bool is_twin = extent->place.offset == last.offset &&
			       extent->place.bytes == last.bytes;

		assert(is_twin ? key || extent->place.offset != place->offset :
				 extent->place.offset >=
					 last.offset + last.bytes);
		assert(!(extent->place.offset % VGPU_PCI_WINDOW_ALIGN));
		last = extent->place;
	}
	assert(last.offset + last.bytes <= device.aperture.bytes);
	return 0;
}

static int fake_open(struct vgpu_pci *pci, uint32_t channel,
		     struct vgpu_pci_place *rings)
{
	int err;

	assert(!is_open[channel]);
	is_open[channel] = true;
	err = fake_alloc(pci, channel, VGPU_RINGS_BYTES, 0, rings);
	is_open[channel] = !err;
	return err;
}

static void fake_close(struct vgpu_pci *pci, uint32_t channel,
		       enum vgpu_channel_state why)
{
	assert(is_open[channel]);
	is_open[channel] = false;
	aperture_give_all(&device.aperture, is_open + channel);
}

static int fake_free(struct vgpu_pci *pci, uint32_t channel, uint32_t window)
{
	struct extent *extent =
		aperture_find(&device.aperture, is_open + channel, window);

	assert(is_open[channel]);
	if (!extent)
		return -ENOENT;
	aperture_give(&device.aperture, extent);
	return 0;
}

static void fake_wipe(struct vgpu_pci *pci)
{
	aperture_wipe(&device.aperture);
}

static void fake_interrupt(struct vgpu_pci *pci)
{
	device_interrupt(&device);
}

static void fake_kick(struct vgpu_pci *pci, uint32_t channel)
{
	assert(channel < VGPU_CHANNELS_MAX);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const struct vgpu_pci_ops ops = {
		fake_describe,	fake_get_busy, fake_get_memory, fake_open,
		fake_close,	fake_alloc,    fake_free,	fake_wipe,
		fake_interrupt, fake_kick,
	};
	static struct vm_counters counters;
	int fd = memfd_create("aperture", 0);
	int err = ftruncate(fd, VGPU_APERTURE_MIN) ?:
			  device_init(&device, &ops, fd, VGPU_APERTURE_MIN,
				      &counters);

	assert(!err);
	return 0;
}

struct sent {
	struct vfio_user_header header;
	uint32_t words[WORDS_MAX];
};

static void send_words(int fd, struct sent *sent, size_t count, bool with_fd)
{
	struct iovec part = { sent, sizeof(sent->header) + 4 * count };
	struct vgpu_rights rights = {};

	if (with_fd)
		rights.fds[rights.count++] = eventfd(0, EFD_NONBLOCK);
	sent->header.bytes += part.iov_len;
	vgpu_rights_send(fd, &part, 1, &rights);
	vgpu_rights_close(&rights);
}

/* As a driver does it, which random messages would hardly find. */
static void send_command(int fd, struct input *input)
{
	struct sent mailbox = {
		{ .command = VFIO_USER_REGION_WRITE },
		{ offsetof(struct vgpu_pci_shared, mailbox), 0,
		  VGPU_PCI_REGION_APERTURE, sizeof(struct vgpu_pci_mailbox) },
	};
	struct sent command = {
		{ .command = VFIO_USER_REGION_WRITE },
		{ VGPU_PCI_REG_COMMAND, 0, VGPU_PCI_REGION_REGISTERS, 4,
		  input_byte(input) % 9 },
	};

	for (size_t i = 5; i < WORDS_MAX; i++)
		mailbox.words[i] = input_word(input);
	send_words(fd, &mailbox, WORDS_MAX, false);
	send_words(fd, &command, 5, false);
}

static void send_any(int fd, struct input *input, uint8_t kind)
{
	struct sent sent = { { .command = kind % 16 } };
	size_t count = input_byte(input) % (WORDS_MAX + 1);

	if (kind >= 0xf0) {
		sent.header.bytes = input_word(input);
		sent.header.flags = input_byte(input);
	}
	for (size_t i = 0; i < count; i++) {
		uint8_t small = input_byte(input);

		sent.words[i] = small < 0x80 ? small : input_word(input);
	}
	send_words(fd, &sent, count, kind & 0x10);
}

static void *discard_replies(void *fd)
{
	char replies[1 << 16];

	while (read(*(int *)fd, replies, sizeof(replies)) > 0)
		continue;
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	struct sent version = { { .command = VFIO_USER_VERSION } };
	struct input input = { data, bytes };
	int pair[2], err = socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	pthread_t reader;

	assert(!err);
	if (input_byte(&input) != UINT8_MAX)
		send_words(pair[0], &version, 1, false);
	for (int i = 0; i < MESSAGES_MAX && input.left; i++) {
		uint8_t kind = input_byte(&input);

		if (kind < 0x40)
			send_command(pair[0], &input);
		else
			send_any(pair[0], &input, kind);
	}
	shutdown(pair[0], SHUT_WR);
	pthread_create(&reader, NULL, discard_replies, pair);
	session_serve(&device, pair[1]);
	close(pair[1]);
	pthread_join(reader, NULL);
	close(pair[0]);

	device_reset(&device);
	vgpu_pci_close_channels(&device.pci, VGPU_CHANNEL_CLIENT_GONE);
	assert(list_empty(&device.aperture.extents));
	for (uint32_t irq = 0; irq < VFIO_PCI_NUM_IRQS; irq++)
		device_set_trigger(&device, irq, -1);
	last_window = 0;
	return 0;
}
