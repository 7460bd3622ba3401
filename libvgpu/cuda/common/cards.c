// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libvgpu/cuda/common/cards.h"
#include "libvgpu/transport/discover.h"

#define VENDOR_NVIDIA 0x10de

struct search {
	struct card *cards;
	size_t count;
	bool is_quiet;
	struct vgpu_capability_list capabilities;
};

void cards_complain(const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "vgpu: %s\n", text);
}

void *cards_open_vendor(const char *name, const char *first_symbol)
{
	void *library = dlopen(name, RTLD_LAZY);

	if (library && dlsym(library, first_symbol))
		return library;
	cards_complain(
		"NVIDIA's driver is missing (%s has no %s); install it on the host and restart vgpud",
		name, first_symbol);
	return NULL;
}

static bool card_describe(struct card *card,
			  const struct vgpu_capability_list *capabilities)
{
	size_t bytes;
	const uint8_t *uuid = vgpu_capabilities_find(
		capabilities, VGPU_CAPABILITY_UUID, &bytes);
	char *end = stpcpy(card->uuid,
			   vgpu_capabilities_number(capabilities,
						    VGPU_CAPABILITY_MIG) ?
				   "MIG" :
				   "GPU");

	if (vgpu_capabilities_number(capabilities, VGPU_CAPABILITY_VENDOR_ID) !=
		    VENDOR_NVIDIA ||
	    bytes != VGPU_UUID_SIZE)
		return false;
	for (size_t i = 0; i < bytes; i++) {
		bool starts_group = !i || (i >= 4 && i <= 10 && !(i % 2));

		end += snprintf(end, 4, starts_group ? "-%02x" : "%02x",
				uuid[i]);
	}
	card->context_bytes = vgpu_capabilities_number(
		capabilities, VGPU_CAPABILITY_CONTEXT_BYTES);
	return true;
}

bool cards_describe_again(struct card *card)
{
	struct vgpu_capability_list capabilities;

	return !card->end.ops->get_capabilities(&card->end, &capabilities) &&
	       card_describe(card, &capabilities);
}

/* CUDA cannot show one card twice. */
static bool cards_repeats(const struct search *search, const struct card *card)
{
	for (size_t i = 0; i < search->count; i++) {
		if (strcmp(search->cards[i].uuid, card->uuid) != 0)
			continue;
		if (search->is_quiet)
			return true;
		cards_complain(
			"%s is on the same card as %s, and CUDA will not see it; give the process one larger vGPU",
			card->name, search->cards[i].name);
		return true;
	}
	return false;
}

static int cards_add(const char *path, void *data)
{
	static char paths[CARDS_MAX][PATH_MAX];
	struct search *search = data;
	struct vgpu_info info;
	struct card card = { 0 };
	int err = vgpu_discover_open(&card.end, path, &info,
				     &search->capabilities);

	if (err)
		return err;
	memcpy(card.name, info.name, sizeof(card.name));
	memcpy(card.vgpu_uuid, info.uuid, sizeof(card.vgpu_uuid));
	if (search->count < CARDS_MAX &&
	    card_describe(&card, &search->capabilities) &&
	    !cards_repeats(search, &card)) {
		card.path = search->is_quiet ? NULL : paths[search->count];
		if (card.path)
			snprintf(paths[search->count], PATH_MAX, "%s", path);
		search->cards[search->count++] = card;
	} else {
		vgpu_endpoint_close(&card.end);
	}
	return 0;
}

/* With a @path, it looks at no other vGPU. */
static size_t cards_search(struct card cards[CARDS_MAX], bool is_quiet,
			   const char *path)
{
	struct search *search = calloc(1, sizeof(*search));
	size_t count;

	if (!search)
		return 0;
	search->cards = cards;
	search->is_quiet = is_quiet;
	if (path) {
		cards_add(path, search);
	} else {
		vgpu_discover_ask_for_pass();
		vgpu_discover(cards_add, search);
	}
	count = search->count;
	free(search);
	return count;
}

size_t cards_peek(struct card cards[CARDS_MAX])
{
	return cards_search(cards, true, NULL);
}

size_t cards_find(struct card cards[CARDS_MAX])
{
	size_t count = cards_search(cards, false, NULL);

	if (!count)
		cards_complain(
			"this process has no vGPU on an NVIDIA card; start it with 'vgpuctl run', or its container with --device vgpu.io/gpu=NAME");
	return count;
}

size_t cards_find_monitored(struct card cards[CARDS_MAX])
{
	return cards_search(cards, false, CARDS_MONITOR) ?: cards_find(cards);
}

/* An entry of CUDA_VISIBLE_DEVICES is a number, or the start of a UUID. */
static size_t cards_match(const struct card *cards, size_t count,
			  const char *entry, size_t length)
{
	char *end;
	unsigned long number = strtoul(entry, &end, 10);

	if (end > entry)
		return MIN(number, count);
	for (size_t i = 0; length > strlen("GPU-") && i < count; i++)
		if (!strncmp(cards[i].uuid, entry, length))
			return i;
	return count;
}

/* The program's own list chooses among its vGPUs, up to its first bad entry. */
int cards_find_visible(struct card visible[CARDS_MAX])
{
	struct card cards[CARDS_MAX];
	size_t count = cards_find(cards);
	int chosen = 0;
	const char *list = getenv(CARDS_VISIBLE);
	bool taken[CARDS_MAX] = { 0 };

	for (size_t next = 0; next < count; next++) {
		size_t length = list ? strcspn(list, ",") : 0;
		size_t i = list ? cards_match(cards, count, list, length) :
				  next;

		if (i == count || taken[i])
			break;
		taken[i] = true;
		visible[chosen++] = cards[i];
		if (list)
			list += length + !!list[length];
	}
	for (size_t i = 0; i < count; i++)
		if (!taken[i])
			vgpu_endpoint_close(&cards[i].end);
	return chosen;
}
