// SPDX-License-Identifier: MIT
/* What each device offers under the userspace mediator. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/vgpud/state/store.h"
#include "daemon/vgpud/userspace/userspace.h"

int offer_survey(struct device *device)
{
	struct arbiter *arbiter = device->mediated;
	struct offer *offer = &device->offer;

	arbiter_lock(arbiter);
	offer->free_bytes = vgpu_core_free_bytes(&arbiter->core);
	offer->free_slices = vgpu_core_free_slices(&arbiter->core);
	for (unsigned int i = 0; i < offer->profile_count; i++)
		offer->profiles[i].available = vgpu_core_available(
			&arbiter->core, &offer->profiles[i].limits);
	arbiter_unlock(arbiter);
	return 0;
}

int offer_withdraw(struct device *device)
{
	if (device->mediated) {
		arbiter_halt(device->mediated);
		arbiter_fini(device->mediated);
	}
	free(device->mediated);
	device->mediated = NULL;
	return 0;
}

static int offer_start(struct device *device, struct error *error)
{
	int err = -ENOMEM;

	device->mediated = malloc(sizeof(struct arbiter));
	if (device->mediated)
		err = arbiter_start(device->mediated, device);
	if (!err)
		return 0;
	offer_withdraw(device);
	return error_set(error, err, "cannot start the scheduler of %s: %s",
			 device->name, strerror(-err));
}

static bool offer_same_core(const struct vgpu_core_config *a,
			    const struct vgpu_core_config *b)
{
	return a->memory_bytes == b->memory_bytes &&
	       a->overcommit_bytes == b->overcommit_bytes &&
	       a->paging_bytes == b->paging_bytes &&
	       a->page_all == b->page_all && a->steered == b->steered &&
	       a->slice_us == b->slice_us && a->hang_ms == b->hang_ms &&
	       a->policy == b->policy && a->slices == b->slices;
}

/* Profiles change at once. The scheduler's settings need an empty device. */
int offer_configure(struct device *device, struct error *error)
{
	bool fits;

	if (!device->mediated)
		return offer_start(device, error);
	fits = offer_same_core(&device->offer.core, &device->wanted.core) ||
	       arbiter_renew(device->mediated, &device->wanted.core);
	if (fits)
		device->offer = device->wanted;
	device_set_waiting(device, !fits);
	return 0;
}

void offer_retry(struct device *device)
{
	struct error unused;

	if (device->waiting && !offer_configure(device, &unused) &&
	    !device->waiting)
		store_restore_soon();
}
