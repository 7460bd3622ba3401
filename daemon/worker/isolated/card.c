// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <uuid.h>

#include "daemon/worker/isolated/card.h"
#include "libvgpu/nvidia/calls.h"

struct card card;

int card_open_node(int control)
{
	char path[32];
	int fd, err;

	snprintf(path, sizeof(path), RM_CARD_NODE "%u", card.minor);
	fd = rm_open_path(path);
	if (fd < 0)
		return -errno;
	if (!rm_ioctl(fd, RM_REGISTER, &control))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

void *card_map(int control, struct rm_map *map)
{
	void *address = MAP_FAILED;

	map->fd = card_open_node(control);
	if (map->fd < 0)
		return NULL;
	if (!rm_ioctl(control, RM_MAP, map) && !map->status)
		address = mmap(NULL, map->bytes, PROT_READ | PROT_WRITE,
			       MAP_SHARED, map->fd, 0);
	close(map->fd);
	return address == MAP_FAILED ? NULL : address;
}

/* The driver tells a card's UUID only while that is open. Ours stays so. */
static bool card_try(int control, const struct rm_card_info *info,
		     char why[RM_WHY_SIZE])
{
	int fd;

	card.id = info->id;
	card.minor = info->minor;
	fd = card_open_node(control);
	if (fd < 0) {
		rm_explain(why, "open a card's node", fd);
		return false;
	}
	if (!rm_open(&card.own, card.name, why) && card.own.id == info->id) {
		card.pin_fd = card_open_node(card.own.fd);
		return true;
	}
	if (card.own.fd >= 0)
		rm_close(&card.own);
	close(fd);
	return false;
}

bool card_open(const char *uuid, char why[RM_WHY_SIZE])
{
	struct rm_card_info cards[RM_CARDS_MAX] = { 0 };
	int control = rm_open_node();

	snprintf(card.name, sizeof(card.name), "GPU-%s", uuid);
	if (control < 0)
		return !rm_explain(why, "open " RM_NODE, -errno);
	if (rm_find_branch(control, &card.branch, why))
		return false;
	/* Or a tenant could make a range that the ledger lacks, and hide memory in it. */
	if (!calls_know_branch(control))
		return !rm_explain(why, "ask for the driver's version", -EIO);
	if (rm_ioctl(control, RM_LIST_CARDS, cards))
		return !rm_explain(why, "list the cards", -errno);
	snprintf(why, RM_WHY_SIZE, "the driver has no card %s", card.name);
	if (uuid_parse(uuid, card.uuid.uuid))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(cards); i++)
		if (cards[i].is_valid && card_try(control, &cards[i], why))
			return true;
	return false;
}
