// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libvgpu/base/thread.h"
#include "libvgpu/cuda/direct/runtime/survey.h"
#include "libvgpu/cuda/driver/driver.h"
#include "libvgpu/nvidia/nvml.h"
#include "libvgpu/nvidia/rm.h"

#define SURVEY_WAIT_NS (10 * NSEC_PER_SEC)

static struct surveyed {
	char name[NVML_NAME_SIZE];
	uint8_t uuid[CUDA_UUID_SIZE];
	int minor;
} cards[SURVEY_CARDS_MAX];
static _Atomic uint32_t count;

static bool survey_parse(struct surveyed *card)
{
	const char *at = card->name + strlen("GPU");

	for (size_t i = 0; i < CUDA_UUID_SIZE; i++) {
		char digits[3] = "", *end;

		at += *at == '-';
		memcpy(digits, at, 2);
		card->uuid[i] = strtoul(digits, &end, 16);
		if (end != digits + 2)
			return false;
		at += 2;
	}
	return true;
}

static bool survey_read(const struct nvml *nvml, unsigned int index,
			struct surveyed *card)
{
	void *handle;

	*card = (struct surveyed){ 0 };
	return !nvml->nvmlDeviceGetHandleByIndex_v2(index, &handle) &&
	       !nvml->nvmlDeviceGetUUID(handle, card->name,
					sizeof(card->name)) &&
	       !nvml->nvmlDeviceGetMinorNumber(handle, &card->minor) &&
	       survey_parse(card);
}

/* Every driver that has checkpoints has these functions. */
static void survey_list(void)
{
	unsigned int all = 0;
	struct nvml nvml;

	rm_bind(driver.library);
	if (!nvml_load_vendor(&nvml) || !nvml_init(&nvml))
		return;
	nvml.nvmlDeviceGetCount_v2(&all);
	for (unsigned int i = 0; i < MIN(all, SURVEY_CARDS_MAX); i++)
		count += survey_read(&nvml, i, &cards[count]);
	nvml.nvmlShutdown();
}

static void *survey_run(void *done)
{
	survey_list();
	sem_post(done);
	return NULL;
}

/* It needs the loader's lock, whose holder may be waiting for the caller. */
bool survey_take(void)
{
	struct timespec until = vgpu_timespec(vgpu_now_ns() + SURVEY_WAIT_NS);
	static bool has_begun, has_ended;
	static sem_t done;

	if (!has_begun)
		has_begun = !sem_init(&done, 0, 0) &&
			    vgpu_thread_start(survey_run, &done);
	if (has_begun && !has_ended)
		has_ended = !sem_clockwait(&done, CLOCK_MONOTONIC, &until);
	return has_ended;
}

static const struct surveyed *survey_find(const char *uuid)
{
	for (uint32_t i = 0; i < count; i++)
		if (!strcmp(cards[i].name, uuid))
			return &cards[i];
	return NULL;
}

static uint64_t survey_ask_kernel(const char *uuid)
{
	struct rm_info unused = { .index = RM_INFO_HEAP_FREE };
	struct rm_memory_info_list list = { 1, (uintptr_t)&unused };
	char why[RM_WHY_SIZE];
	struct rm_card card;
	int err;

	if (rm_open(&card, uuid, why))
		return UINT64_MAX;
	err = rm_call(&card, card.subdevice, RM_SUBDEVICE_MEMORY_INFO_LIST,
		      &list);
	rm_close(&card);
	return err ? UINT64_MAX : unused.value * KIB;
}

/* The kernel driver serves only a process that has the card's own node open. */
uint64_t survey_free_bytes(const char *uuid)
{
	const struct surveyed *card = survey_find(uuid);
	uint64_t bytes;
	char path[32];
	int node;

	if (!card)
		return UINT64_MAX;
	snprintf(path, sizeof(path), "/dev/nvidia%d", card->minor);
	node = open(path, O_RDWR | O_CLOEXEC);
	bytes = survey_ask_kernel(uuid);
	if (node >= 0)
		close(node);
	return bytes;
}

uint32_t survey_swap(const char *uuid, const char *other_uuid,
		     struct cuda_card_pair pairs[SURVEY_CARDS_MAX])
{
	const struct surveyed *one = survey_find(uuid);
	const struct surveyed *other = survey_find(other_uuid);

	if (!one || !other)
		return 0;
	for (uint32_t i = 0; i < count; i++) {
		memcpy(pairs[i].from, cards[i].uuid, CUDA_UUID_SIZE);
		memcpy(pairs[i].to, cards[i].uuid, CUDA_UUID_SIZE);
	}
	memcpy(pairs[one - cards].to, other->uuid, CUDA_UUID_SIZE);
	memcpy(pairs[other - cards].to, one->uuid, CUDA_UUID_SIZE);
	return count;
}

bool survey_is_on(const char *uuid)
{
	const struct surveyed *card = survey_find(uuid);
	uint8_t found[CUDA_UUID_SIZE];

	return card && !driver.cuDeviceGetUuid_v2(found, 0) &&
	       !memcmp(found, card->uuid, sizeof(found));
}
