// SPDX-License-Identifier: MIT
/*
 * The fake's card, as an isolated tenant's worker sees it. Card N has the minor
 * number and the id N + 1. When its doorbell is rung, it works for as many ms as the
 * second word of the memory that was pinned last says. At once it adds the token to
 * the first word, and raises the event. A file to which something is exported gets
 * the export's note, or for a single object its handle. An import needs such a file.
 * A call that would open an object to other processes is fatal, and so is a mapping for
 * the card that does not snoop. Video memory that the card has is full of 'v'. When
 * pinned memory is mapped for the card, its third word gains the address. Semaphores
 * cannot lie in pinned memory, and an event that names its own class is fatal. The
 * fourth word of pinned memory gains 1 if the card may cache it. If the fifth is
 * FAKE_AWAITS at a ring, work waits for the sixth, and has at once run for that many ms. It clears that.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libvgpu/nvidia/abi.h"
#include "libvgpu/nvidia/uvm_abi.h"
#include "selftests/libvgpu/cuda/fake.h"

#define FAKE_GET_VERSION 0x101
#define FAKE_GET_CARDS 0x214
#define FAKE_SET_SHARE_POLICY 0xd04
#define FAKE_GET_EXPORT_INFO 0x3d08
#define FAKE_SHARE_NUMBER 0x35
#define FAKE_NOTE_BYTES 64
#define FAKE_AWAITS 0x77616974
#define FAKE_SNOOP 0x10
#define FAKE_PLACE_STEP 0x1000000

static uint32_t *_Atomic pinned;
static uint32_t pinned_handle, placed_handle;
static _Atomic int event_fd = -1;

static void *fake_card_run(void *doorbell)
{
	volatile uint32_t *awaited = NULL;

	for (;; usleep(500)) {
		uint32_t token = __atomic_exchange_n((uint32_t *)doorbell, 0,
						     __ATOMIC_SEQ_CST);
		uint64_t ns = token ? pinned[1] * NSEC_PER_MSEC : 0;

		if (token && pinned[4] == FAKE_AWAITS)
			awaited = &pinned[5];
		if (awaited && *awaited) {
			fake_note_past_work(*awaited * NSEC_PER_MSEC);
			*awaited = 0;
			awaited = NULL;
		}
		if (ns)
			fake_note_work(ns, fake_now() + ns);
		if (token) {
			__atomic_fetch_add(pinned, token, __ATOMIC_SEQ_CST);
			eventfd_write(event_fd, 1);
		}
	}
	return NULL;
}

void fake_card_watch(void *page)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, fake_card_run,
			   page + RM_DOORBELL_OFFSET))
		abort();
}

static void fake_card_pass(uint32_t command, void *params)
{
	const struct rm_export_many *many = params;
	const struct rm_export *one = params;
	struct rm_import_many *imports = params;
	struct rm_import *import = params;
	ssize_t done = 1;

	if (command == RM_CLIENT_EXPORT)
		done = pwrite(one->fd, &one->object, sizeof(one->object), 0);
	else if (command == RM_CLIENT_EXPORT_MANY)
		done = pwrite(many->fd, params + 10, FAKE_NOTE_BYTES, 0);
	else if (command == FAKE_GET_EXPORT_INFO)
		done = pread(import->fd, params + 14, FAKE_NOTE_BYTES, 0);
	else if (command == RM_CLIENT_IMPORT ||
		 command == RM_CLIENT_IMPORT_MANY)
		done = pread(import->fd, &(char){ 0 }, 1, 0);
	for (int i = 0; command == RM_CLIENT_IMPORT_MANY && i < imports->count;
	     i++)
		imports->types[i] = imports->types[i] ?: RM_IMPORT_VIDEO_MEMORY;
	if (done <= 0 || command == FAKE_SET_SHARE_POLICY)
		abort();
}

void fake_card_control(uint32_t command, void *params)
{
	struct {
		uint32_t bytes;
		char *texts[3];
	} *version = params;
	uint32_t *words = params;

	for (int i = 0; command == FAKE_GET_VERSION && i < 3; i++)
		if (version->texts[i])
			memset(version->texts[i], 'a' + i, version->bytes);
	for (int i = 0; command == FAKE_GET_CARDS && i < RM_CARDS_MAX; i++)
		words[i] = i < FAKE_DEVICES ? FAKE_DEVICES - (uint32_t)i :
					      RM_NO_CARD;
	if (command == RM_CHANNEL_GET_TOKEN)
		*words = FAKE_TOKEN;
	if (command == RM_SUBDEVICE_SEMAPHORE_LAYOUT)
		*(struct rm_semaphore_layout *)params =
			(struct rm_semaphore_layout){ 24, 16, 32, 3 };
	fake_card_pass(command, params);
}

uint32_t fake_card_alloc(const struct rm_request *request)
{
	const struct rm_semaphores_params *semaphores = (void *)request->params;
	const struct rm_memory_params *memory = (void *)request->params;

	if (request->class == RM_CLASS_RESERVATION &&
	    memory->space == RM_NO_SPACE)
		return RM_STATUS_INVALID;
	if (request->class == RM_CLASS_ANY_EVENT)
		abort();
	if (request->class == RM_CLASS_SEMAPHORES &&
	    semaphores->memory == pinned_handle)
		return RM_STATUS_UNSUPPORTED;
	return 0;
}

bool fake_card_has(uint32_t memory)
{
	return memory == placed_handle;
}

static void fake_card_place(const struct rm_map_for_card *map,
			    uint64_t *address)
{
	static uint64_t last;

	if (!(map->flags & FAKE_SNOOP))
		abort();
	if (!(map->flags & RM_PLACE_FIXED))
		*address = last += FAKE_PLACE_STEP;
	if (map->memory == pinned_handle)
		pinned[2] += *address;
	placed_handle = map->memory;
}

void fake_card_escape(int fd, unsigned int request, void *arg)
{
	struct rm_card_info *cards = arg;
	const struct rm_pin *pin = arg;

	for (int i = 0; request == RM_LIST_CARDS && i < FAKE_DEVICES; i++)
		cards[i] = (struct rm_card_info){ true, .id = FAKE_DEVICES - i,
						  .minor = FAKE_DEVICES - i };
	if (request == RM_PIN) {
		pinned = (void *)pin->address;
		pinned_handle = pin->object;
		if (pin->flags & RM_PIN_CARD_CACHES)
			pinned[3]++;
	}
	if (_IOC_NR(request) == RM_MAP_FOR_CARD_NUMBER)
		fake_card_place(arg, arg + _IOC_SIZE(request) - 16);
	if (_IOC_NR(request) == RM_OPEN_EVENT_NUMBER)
		event_fd = fd;
	if (_IOC_NR(request) == FAKE_SHARE_NUMBER)
		abort();
}
