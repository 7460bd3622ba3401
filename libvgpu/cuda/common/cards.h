/* SPDX-License-Identifier: MIT */
/* This process's vGPUs that are on NVIDIA cards, for our libcuda and NVML. */
#ifndef VGPU_CARDS_H
#define VGPU_CARDS_H

#include "kmod/uapi/vgpu_guest.h"
#include "libvgpu/transport/endpoint.h"

#define CARDS_MAX 16
#define CARDS_VISIBLE "CUDA_VISIBLE_DEVICES"
#define CARDS_MONITOR "/dev/" VGPU_MONITOR_NODE

struct card {
	struct vgpu_endpoint end; /* open, with no channel yet */
	const char *path;
	char name[VGPU_NAME_SIZE]; /* the vGPU's */
	uint8_t vgpu_uuid[VGPU_UUID_SIZE];
	char uuid[41]; /* the card's, as NVIDIA writes it */
	char next_uuid[41]; /* of the one that it is moving to, or empty */
	uint64_t context_bytes;
};

/* Returns how many there are, and says on stderr if that is none. */
size_t cards_find(struct card cards[CARDS_MAX]);
/* For NVML. In a guest, that is only the vGPU which serves NVIDIA's nodes. */
size_t cards_find_monitored(struct card cards[CARDS_MAX]);
/* As cards_find(), without their paths and with no word, from any thread. */
size_t cards_peek(struct card cards[CARDS_MAX]);
/* Those of them that the program has chosen, in its order. */
int cards_find_visible(struct card visible[CARDS_MAX]);
/* Reads again which card its vGPU is on. */
bool cards_describe_again(struct card *card);
/* The vendor's library of that name; NULL, with a message, if there is none. */
void *cards_open_vendor(const char *name, const char *first_symbol);
void cards_complain(const char *format, ...) VGPU_PRINTF(1, 2);

#endif
