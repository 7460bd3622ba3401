/* SPDX-License-Identifier: MIT */
/*
 * The part of the kernel interface of NVIDIA's resource manager (RM) that we
 * use. Numbers and layouts are those in the headers of its open kernel modules.
 * abi.txt has NVIDIA's name for each, and branch.c the branches that agree.
 */
#ifndef NVIDIA_ABI_H
#define NVIDIA_ABI_H

#include <sys/ioctl.h>

#include "libvgpu/base/util.h"

#define RM_NODE "/dev/nvidiactl"
#define RM_CARD_NODE "/dev/nvidia" /* and its minor number */
#define RM_IOCTL_TYPE 'F'

#define RM_PIN _IOWR(RM_IOCTL_TYPE, 0x27, struct rm_pin)
#define RM_FREE _IOWR(RM_IOCTL_TYPE, 0x29, struct rm_free)
#define RM_CONTROL _IOWR(RM_IOCTL_TYPE, 0x2a, struct rm_control)
#define RM_ALLOC _IOWR(RM_IOCTL_TYPE, 0x2b, struct rm_alloc)
#define RM_ALLOC_WITH_RIGHTS \
	_IOWR(RM_IOCTL_TYPE, 0x2b, struct rm_alloc_with_rights)
#define RM_DUPLICATE _IOWR(RM_IOCTL_TYPE, 0x34, struct rm_duplicate)
#define RM_HEAP _IOWR(RM_IOCTL_TYPE, 0x4a, struct rm_heap)
#define RM_MAP _IOWR(RM_IOCTL_TYPE, 0x4e, struct rm_map)
#define RM_MAKE_VIEW _IOWR(RM_IOCTL_TYPE, 0x54, struct rm_view)
#define RM_LIST_CARDS \
	_IOWR(RM_IOCTL_TYPE, 0xc8, struct rm_card_info[RM_CARDS_MAX])
#define RM_REGISTER _IOWR(RM_IOCTL_TYPE, 0xc9, int32_t)
#define RM_VERSION _IOWR(RM_IOCTL_TYPE, 0xd2, struct rm_version)
#define RM_WRAPPED _IOWR(RM_IOCTL_TYPE, 0xd3, struct rm_wrapped)
/* We only pass these on. */
#define RM_MAP_FOR_CARD_NUMBER 0x57
#define RM_UNMAP_FOR_CARD_NUMBER 0x58
#define RM_OPEN_EVENT_NUMBER 0xce
#define RM_ATTACH_CARDS_NUMBER 0xd4

#define RM_STATUS_FORBIDDEN 0x1b
#define RM_STATUS_INVALID 0x1f
#define RM_STATUS_INVALID_CLIENT 0x23
#define RM_STATUS_NO_MEMORY 0x51
#define RM_STATUS_UNSUPPORTED 0x56

#define RM_CLASS_ROOT 0
#define RM_CLASS_PLAIN_ROOT 1
#define RM_CLASS_VIEW 2
#define RM_CLASS_ANY_EVENT 5
#define RM_CLASS_HOST_MEMORY 0x3e
#define RM_CLASS_REGISTERS 0x3f
#define RM_CLASS_VIDEO_MEMORY 0x40
#define RM_CLASS_CLIENT 0x41
#define RM_CLASS_ADDRESSES 0x70
#define RM_CLASS_PINNED_MEMORY 0x71
#define RM_CLASS_FILE_EVENT 0x79
#define RM_CLASS_DEVICE 0x80
#define RM_CLASS_SEMAPHORES 0xda
#define RM_CLASS_STATUS_PAGE 0xde
#define RM_CLASS_MAPPER 0xfe
#define RM_CLASS_SUBDEVICE 0x2080
#define RM_CLASS_FIRMWARE 0x2081
#define RM_CLASS_RESERVATION 0x50a0
#define RM_CLASS_EVENT_BUFFER 0x90cd
#define RM_CLASS_MEMORY 0x90ce /* of the host, and of no device */
#define RM_CLASS_SPACE 0x90f1
#define RM_CLASS_GROUP 0xa06c
/* These have a class for each generation of card, which is in the high byte. */
#define RM_KIND(class) ((class) & 0xff)
#define RM_KIND_DOORBELL 0x61
#define RM_KIND_CHANNEL 0x6f
#define RM_KIND_COMPUTE 0xc0
#define RM_KIND_GRAPHICS 0x97
#define RM_KIND_DECODER 0xb0
#define RM_KIND_ENCODER 0xb7
#define RM_KIND_JPEG 0xd1
#define RM_KIND_OPTICAL_FLOW 0xfa

#define RM_CLIENT_LIST_INSTANCES 0x204
#define RM_CLIENT_FIND_CARD 0x274
#define RM_CLIENT_LIST_ACTIVE 0x288
#define RM_CLIENT_EXPORT 0x3d05
#define RM_CLIENT_IMPORT 0x3d06
#define RM_CLIENT_EXPORT_MANY 0x3d0b
#define RM_CLIENT_IMPORT_MANY 0x3d0c
#define RM_SUBDEVICE_GET_TIME 0x20800403
#define RM_SUBDEVICE_DISABLE_CHANNELS 0x2080110b
#define RM_SUBDEVICE_TRACE_SWITCHES 0x20801238
#define RM_SUBDEVICE_MEMORY_INFO_LIST 0x20801301
#define RM_SUBDEVICE_MEMORY_INFO 0x20801303
#define RM_SUBDEVICE_SEMAPHORE_LAYOUT 0x20801352
#define RM_SUBDEVICE_GET_LOAD 0x20802096
#define RM_EVENT_BUFFER_ENABLE 0x90cd0101
#define RM_EVENT_BUFFER_FLUSH 0x90cd0104
#define RM_CHANNEL_RESET 0x906f0102
#define RM_GROUP_SCHEDULE 0xa06c0101
#define RM_GROUP_SET_TIMESLICE 0xa06c0103
#define RM_CHANNEL_SCHEDULE 0xa06f0103
#define RM_CHANNEL_GET_CONTEXT 0xa06f0113
#define RM_CHANNEL_GET_TOKEN 0xc36f0108
/* A bit of a command, and a flag of a control */
#define RM_CONTROL_FIRMWARE 0x8000
#define RM_CONTROL_SERIALISED 4

struct rm_free {
	uint32_t client, parent, object;
	uint32_t status;
};

struct rm_control {
	uint32_t client, object;
	uint32_t command, flags;
	uint64_t params;
	uint32_t bytes;
	uint32_t status;
};

struct rm_request {
	uint32_t client, parent, object;
	uint32_t class;
	uint64_t params;
};

struct rm_alloc {
	struct rm_request request;
	uint32_t bytes;
	uint32_t status;
};

struct rm_alloc_with_rights {
	struct rm_request request;
	uint64_t rights;
	uint32_t bytes, flags;
	uint32_t status;
};

struct rm_duplicate {
	uint32_t client, parent, object;
	uint32_t source_client, source;
	uint32_t flags, status;
};

/* Stands for any other call. */
struct rm_wrapped {
	uint32_t number, bytes;
	uint64_t arg;
};

#define RM_HEAP_ALLOC 2
#define RM_HEAP_FREE 3
#define RM_HEAP_INFO 5
#define RM_HEAP_ALLOC_TILED 6
#define RM_HEAP_ALLOC_IN_RANGE 14

struct rm_heap {
	uint32_t client, parent, function;
	uint32_t space, unused;
	uint32_t status;
	uint64_t total_bytes, free_bytes;
	union {
		struct {
			uint32_t unused_owner, memory, unused_type, flags;
			uint32_t attributes, unused_format[7];
			uint64_t bytes, unused_alignment, address;
			uint64_t unused_place[4];
			uint32_t more_attributes;
		} plain;
		struct {
			uint32_t unused_owner, memory, unused_type, flags;
			uint32_t height;
			int32_t pitch;
			uint32_t attributes, unused_format[5];
			uint64_t bytes, unused_place[6];
			uint32_t more_attributes;
		} tiled;
		struct {
			uint32_t unused_owner, memory, unused_type, flags;
			uint32_t attributes, unused_format[5];
			uint64_t bytes, unused_place[6];
			uint32_t more_attributes;
		} ranged;
		struct {
			uint32_t unused_owner, memory;
		} freed;
		uint64_t unused_forms[18];
	};
};

#define RM_MAP_READ_ONLY 1

/* Prepares @fd, a fresh descriptor of the node, for one mmap(). */
struct rm_map {
	uint32_t client, parent, memory;
	uint64_t offset, bytes, address;
	uint32_t status, flags;
	int32_t fd;
};

#define RM_VIEW_FOR_KERNEL (1U << 20)

/* Names a part of some memory, as for a channel's errors. */
struct rm_view {
	uint32_t client, unused_subdevice, object, class, flags;
	uint32_t unused_selector, memory;
	uint64_t unused_offset, limit;
	uint32_t status;
};

struct rm_view_params {
	uint32_t unused_subdevice, flags, memory;
	uint64_t unused_offset, limit;
};

#define RM_NO_SPACE UINT32_MAX

struct rm_addresses_params {
	uint64_t unused_range[2];
	uint32_t space;
};

struct rm_semaphores_params {
	uint32_t memory, unused[3];
};

#define RM_SEMAPHORE_HAS_THRESHOLD 1

struct rm_semaphore_layout {
	uint64_t unused, threshold, bytes;
	uint32_t abilities;
};

#define RM_PLACE_FOR_KERNEL (1U << 5)
#define RM_PLACE_FIXED (1U << 15)

/* Only its start is the same in every branch. It ends with an address and a status. */
struct rm_map_for_card {
	uint32_t client, device, space, memory;
	uint64_t offset, bytes;
	uint32_t flags;
};

struct rm_unmap_for_card {
	uint32_t client, device, space, memory, flags;
	uint64_t address, bytes;
	uint32_t status;
};

#define RM_PIN_SCATTERED (1U << 4)
#define RM_PIN_CACHED (1U << 12)
#define RM_PIN_CARD_CACHES (1U << 18)
#define RM_PIN_MAPPING (3U << 30)
#define RM_PIN_NO_MAPPING (1U << 30)

/* On a card's node. For host memory of the driver's own, it prepares @fd too. */
struct rm_pin {
	uint32_t client, parent, object;
	uint32_t class, flags;
	uint64_t address, limit;
	uint32_t status, unused;
	int32_t fd;
};

#define RM_CARDS_MAX 32
#define RM_NO_CARD UINT32_MAX

struct rm_card_info {
	uint8_t is_valid;
	uint32_t unused_address[3];
	uint32_t id;
	uint64_t unused_ranges[4];
	uint32_t minor;
	uint8_t unused_name[10];
};

#define RM_ACTIVE_MAX 256

struct rm_active_cards {
	uint32_t count;
	struct rm_active_card {
		uint32_t id, unused[2];
	} cards[RM_ACTIVE_MAX];
};

/* A submission moves the put pointer in a channel's control memory, and then rings. */
#define RM_CHANNEL_PUT_OFFSET 0x8c
#define RM_DOORBELL_OFFSET 0x90
#define RM_DOORBELL_BYTES 65536

/* Only its start. */
struct rm_channel_params {
	uint64_t unused[4];
	uint32_t control_memory, unused_memory[7];
	uint64_t control_offset;
};

#define RM_VERSION_QUERY '2'

struct rm_version {
	uint32_t command, reply;
	char text[64];
};

struct rm_device_params {
	uint32_t instance;
	uint32_t unused[13];
};

/* Flags */
#define RM_MEMORY_FIXED (1U << 4)
#define RM_MEMORY_LAZY (1U << 10)
#define RM_MEMORY_VIRTUAL (1U << 19)
#define RM_MEMORY_SPARSE (1U << 26)
/* Attributes */
#define RM_MEMORY_LARGE_PAGES (3U << 23) /* both bits */
#define RM_MEMORY_NOT_VIDEO (3U << 25)
#define RM_MEMORY_CACHED (1U << 29)
/* More attributes */
#define RM_MEMORY_CARD_CACHING (3U << 2)
#define RM_MEMORY_CARD_CACHES (1U << 2)
#define RM_MEMORY_PAGE_KIND \
	(3U << 20) /* of large pages; both bits are 256 GiB */
#define RM_MEMORY_PAGES_OF_512M (2U << 20)
#define RM_MEMORY_READ_ONLY (1U << 22)
#define RM_MEMORY_EXTENDED (1U << 24)

struct rm_memory_params {
	uint32_t unused[2], flags, unused_shape[3];
	uint32_t attributes, more_attributes;
	uint32_t unused_format[8];
	uint64_t bytes, unused_alignment, address;
	uint32_t unused_place[5], space, unused_end[4];
};

struct rm_event_buffer_params {
	uint64_t unused_addresses[2];
	uint32_t record_bytes, records;
	uint64_t unused_data[3];
	uint32_t unused_threshold;
	uint32_t subdevice, flags;
	uint32_t header_memory, record_memory, data_memory;
};

struct rm_find_card {
	char uuid[256];
	uint32_t flags, id;
	uint32_t instance, subdevice_instance;
};

#define RM_EXPORT_NOTHING 1
#define RM_EXPORT_MAX 512
#define RM_IMPORT_MAX 128
#define RM_IMPORT_VIDEO_MEMORY 1

/* To @fd, a fresh descriptor of the node. */
struct rm_export {
	uint32_t type, device, parent, object;
	int32_t fd;
	uint32_t flags;
};

struct rm_import {
	int32_t fd;
	uint32_t type, device, parent, object;
};

/* Each part of it starts with a stamp. With 0 there, the part is not to be had. */
struct rm_status_page {
	uint64_t unused[5], errors_stamp;
};

#define RM_STAMP_STEADY 0xff00000000000000

struct rm_export_many {
	int32_t fd;
	uint32_t device;
	uint16_t places, unused[33];
	uint32_t objects[RM_EXPORT_MAX];
	uint16_t count, index;
};

struct rm_import_many {
	int32_t fd;
	uint32_t parent;
	uint32_t objects[RM_IMPORT_MAX];
	uint8_t types[RM_IMPORT_MAX];
	uint16_t count, index;
};

/* The values of these are in KiB. */
#define RM_INFO_RAM 0x7
#define RM_INFO_TOTAL_RAM 0x8
#define RM_INFO_HEAP 0x9
#define RM_INFO_HEAP_FREE 0x16
#define RM_INFO_USABLE_RAM 0x20

struct rm_info {
	uint32_t index, value;
};

struct rm_memory_info {
	uint32_t count;
	struct rm_info list[];
};

struct rm_memory_info_list {
	uint32_t count;
	uint64_t list;
};

#define RM_DISABLE_MAX 64

struct rm_disable_channels {
	uint8_t disable;
	uint32_t count;
	uint64_t unused[2];
	uint32_t clients[RM_DISABLE_MAX], channels[RM_DISABLE_MAX];
};

#define RM_TRACE_STARTS_AND_ENDS 1

struct rm_trace_switches {
	uint32_t event_buffer, record_bytes;
	uint32_t detail, filter;
	uint8_t all_users;
	uint32_t reason;
};

#define RM_EVENTS_KEEP_NEWEST 2

struct rm_enable_events {
	uint8_t enable;
	uint32_t flags;
};

struct rm_event_header {
	uint32_t get, put;
};

#define RM_SWITCH_START 6
#define RM_SWITCH_END 7

struct rm_switch {
	uint64_t unused_header;
	uint8_t tag, unused[3];
	uint32_t context;
	uint64_t unused_owner;
	uint64_t time_ns;
};

#define RM_LOAD_BY_PERFMON 2
#define RM_LOAD_SAMPLES 72
#define RM_LOAD_WHOLE 10000
#define RM_LOAD_VIDEO_KINDS 4
#define RM_LOAD_NOBODY UINT32_MAX

struct rm_engine_load {
	uint32_t busy, unused_scale;
	uint32_t pid, unused_guest[27];
	uint64_t untranslated; /* 0 once @pid is in the reader's namespace */
};

struct rm_load {
	uint8_t type;
	uint32_t bytes, count, next;
	struct rm_load_sample {
		uint64_t time_ns;
		uint64_t unused_memory[16];
		uint32_t graphics;
		uint32_t unused_graphics[31];
		struct rm_engine_load video[RM_LOAD_VIDEO_KINDS];
	} samples[RM_LOAD_SAMPLES];
};

static inline const struct rm_load_sample *
rm_load_newest(const struct rm_load *load)
{
	const struct rm_load_sample *newest = load->samples;

	for (int i = 1; i < RM_LOAD_SAMPLES; i++)
		if (load->samples[i].time_ns > newest->time_ns)
			newest = &load->samples[i];
	return newest;
}

_Static_assert(sizeof(struct rm_alloc_with_rights) == 48 &&
		       sizeof(struct rm_heap) == 184 &&
		       sizeof(struct rm_map) == 56 &&
		       sizeof(struct rm_memory_params) == 128 &&
		       sizeof(struct rm_event_buffer_params) == 72 &&
		       sizeof(struct rm_disable_channels) == 536 &&
		       sizeof(struct rm_trace_switches) == 24 &&
		       sizeof(struct rm_switch) == 32 &&
		       sizeof(struct rm_load) == 55888,
	       "the driver checks these sizes");

#endif
