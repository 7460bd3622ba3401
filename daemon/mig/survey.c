// SPDX-License-Identifier: MIT
/* Looking at the cards. It changes nothing. */
#include <stdio.h>
#include <string.h>

#include "daemon/mig/nvml.h"

static bool survey_in_use(void *device)
{
	unsigned int count = 0;

	return nvml.nvmlDeviceGetComputeRunningProcesses_v3(
		       device, &count, NULL) == NVML_INSUFFICIENT_SIZE;
}

static bool survey_instance(void *card, unsigned int index,
			    struct mig_instance *instance)
{
	struct nvml_attributes attributes;
	void *handle;

	if (nvml.nvmlDeviceGetMigDeviceHandleByIndex(card, index, &handle) ||
	    nvml.nvmlDeviceGetUUID(handle, instance->uuid, MIG_TEXT_SIZE) ||
	    nvml.nvmlDeviceGetName(handle, instance->name, MIG_TEXT_SIZE) ||
	    nvml.nvmlDeviceGetAttributes_v2(handle, &attributes) ||
	    nvml.nvmlDeviceGetGpuInstanceId(handle, &instance->gpu_instance) ||
	    nvml.nvmlDeviceGetComputeInstanceId(handle,
						&instance->compute_instance))
		return false;
	instance->handle = handle;
	instance->memory_bytes = attributes.memory_mib * MIB;
	instance->multiprocessors = attributes.multiprocessors;
	instance->in_use = survey_in_use(handle);
	return true;
}

static bool survey_profile(void *card, unsigned int index,
			   struct mig_profile *profile)
{
	struct nvml_gpu_profile info = { .version = NVML_GPU_PROFILE_VERSION };
	const char *space;

	if (nvml.nvmlDeviceGetGpuInstanceProfileInfoV(card, index, &info))
		return false;
	*profile =
		(struct mig_profile){ .id = info.id,
				      .slices = info.slices,
				      .memory_bytes = info.memory_mib * MIB };
	/* NVML calls it "MIG 1g.10gb". */
	space = strrchr(info.name, ' ');
	snprintf(profile->name, sizeof(profile->name), "%s",
		 space ? space + 1 : info.name);
	nvml.nvmlDeviceGetGpuInstanceRemainingCapacity(card, info.id,
						       &profile->available);
	return true;
}

static bool survey_card(unsigned int index, struct mig_card *card)
{
	unsigned int now = 0, pending = 0;
	struct nvml_pci pci;
	void *handle;

	*card = (struct mig_card){ .minor = -1 };
	if (nvml.nvmlDeviceGetHandleByIndex_v2(index, &handle) ||
	    nvml.nvmlDeviceGetPciInfo_v3(handle, &pci) ||
	    !address_parse(pci.address, card->address) ||
	    nvml.nvmlDeviceGetUUID(handle, card->uuid, MIG_TEXT_SIZE))
		return false;
	nvml.nvmlDeviceGetName(handle, card->name, MIG_TEXT_SIZE);
	nvml.nvmlDeviceGetMinorNumber(handle, &card->minor);
	card->handle = handle;
	card->capable = !nvml.nvmlDeviceGetMigMode(handle, &now, &pending);
	card->enabled = card->capable && now;
	card->enabled_after_reset = card->capable && pending;
	card->in_use = survey_in_use(handle);
	/* Both lists have gaps. */
	for (unsigned int i = 0; card->enabled && i < MIG_INSTANCES_MAX; i++)
		card->instance_count += survey_instance(
			handle, i, &card->instances[card->instance_count]);
	for (unsigned int i = 0; card->enabled && i < MIG_PROFILES_MAX; i++)
		card->profile_count += survey_profile(
			handle, i, &card->profiles[card->profile_count]);
	return true;
}

bool mig_next_card(unsigned int *index, struct mig_card *card)
{
	unsigned int count = 0;

	nvml.nvmlDeviceGetCount_v2(&count);
	while (*index < MIN(count, MIG_CARDS_MAX))
		if (survey_card((*index)++, card))
			return true;
	return false;
}
