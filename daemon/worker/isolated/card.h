/* SPDX-License-Identifier: MIT */
/* The one card that the tenant may reach, and the worker's own client on it. */
#ifndef ISOLATED_CARD_H
#define ISOLATED_CARD_H

#include "libvgpu/nvidia/rm.h"
#include "libvgpu/nvidia/uvm_abi.h"

extern struct card {
	struct rm_card own;
	const struct branch *branch;
	char name[48]; /* its UUID, as NVIDIA writes it */
	struct uvm_card uuid;
	uint32_t id, minor;
	int pin_fd; /* through which our own client pins memory */
} card;

/* After rm_bind(). False, with the reason in @why, if it cannot be had. */
bool card_open(const char *uuid, char why[RM_WHY_SIZE]);
/*
 * A fresh descriptor of the card's node, on which the clients of @control may
 * make calls. Returns a negative errno if it fails.
 */
int card_open_node(int control);
/* Maps an object of a client of @control into the worker. NULL if it cannot. */
void *card_map(int control, struct rm_map *map);

#endif
