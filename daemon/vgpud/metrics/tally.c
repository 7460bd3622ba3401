// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/vgpud/metrics/tally.h"

/* The news of a vGPU's end may come after a scrape has missed it, or never. */
#define TALLY_PATIENCE_NS (60 * NSEC_PER_SEC)

struct account {
	uuid_t uuid; /* first, so that it is the key */
	uint64_t counted[TALLY_COUNTERS];
	uint64_t missed_at; /* by every update since; 0 if the last saw it */
	struct list node;
};

/* Of a device, the total; of a vGPU, how much of its use is in that total. */
static struct book {
	void *tree;
	struct list accounts;
} devices = { .accounts = { &devices.accounts, &devices.accounts } },
  vgpus = { .accounts = { &vgpus.accounts, &vgpus.accounts } };

static int tally_compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uuid_t));
}

static struct account *tally_open(struct book *book, const uuid_t uuid)
{
	struct account **found = tfind(uuid, &book->tree, tally_compare);
	struct account *account = found ? *found : calloc(1, sizeof(*account));

	if (found || !account)
		return account;
	uuid_copy(account->uuid, uuid);
	if (!tsearch(account, &book->tree, tally_compare)) {
		free(account);
		return NULL;
	}
	list_add_tail(&account->node, &book->accounts);
	return account;
}

static void tally_close(struct book *book, struct account *account)
{
	tdelete(account, &book->tree, tally_compare);
	list_del(&account->node);
	free(account);
}

static void tally_close_all(struct book *book)
{
	struct account *account, *ahead;

	list_for_each_safe(account, ahead, &book->accounts, node)
		tally_close(book, account);
}

/* A space vGPU is busy on its own slices alone. */
static uint64_t tally_busy_ns(const struct vgpu *vgpu)
{
	uint32_t own = vgpu->limits.slices;
	uint32_t all = vgpu->device->offer.core.slices;

	return own && all ? vgpu->usage.busy_ns / all * own :
			    vgpu->usage.busy_ns;
}

static struct account *tally_count(const struct vgpu *vgpu)
{
	const uint64_t now[TALLY_COUNTERS] = {
		[TALLY_BUSY] = tally_busy_ns(vgpu),
		[TALLY_WAIT] = vgpu->usage.wait_ns,
		[TALLY_THROTTLED] = vgpu->usage.throttled_ns,
		[TALLY_COPIED] = vgpu->usage.copied_bytes,
		[TALLY_FAULTS] = vgpu->faults,
	};
	struct account *total = tally_open(&devices, vgpu->device->uuid);
	struct account *own = total ? tally_open(&vgpus, vgpu->uuid) : NULL;

	for (int i = 0; own && i < TALLY_COUNTERS; i++) {
		total->counted[i] += now[i] - MIN(own->counted[i], now[i]);
		own->counted[i] = now[i];
	}
	return own;
}

void tally_update(const struct roster *roster)
{
	uint64_t now = vgpu_now_ns();
	struct account *account, *ahead;
	const struct vgpu *vgpu;

	list_for_each(account, &vgpus.accounts, node)
		account->missed_at = account->missed_at ?: now;
	roster_for_each(vgpu, roster) {
		account = tally_count(vgpu);
		if (account)
			account->missed_at = 0;
	}
	list_for_each_safe(account, ahead, &vgpus.accounts, node)
		if (account->missed_at &&
		    now - account->missed_at > TALLY_PATIENCE_NS)
			tally_close(&vgpus, account);
}

void tally_start(const struct roster *roster)
{
	tally_update(roster);
	tally_close_all(&devices);
}

void tally_retire(const struct vgpu *vgpu)
{
	struct account *account = tally_count(vgpu);

	if (account)
		tally_close(&vgpus, account);
}

double tally_read(const struct device *device, enum tally_counter counter)
{
	const struct account *total = tally_open(&devices, device->uuid);
	double value = total ? (double)total->counted[counter] : 0;

	return counter == TALLY_COPIED || counter == TALLY_FAULTS ?
		       value :
		       value / NSEC_PER_SEC;
}

void tally_stop(void)
{
	tally_close_all(&vgpus);
	tally_close_all(&devices);
}
