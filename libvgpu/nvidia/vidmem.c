// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libvgpu/base/list.h"
#include "libvgpu/base/thread.h"
#include "libvgpu/nvidia/abi.h"
#include "libvgpu/nvidia/marks.h"
#include "libvgpu/nvidia/vidmem.h"

/* How soon an idle process notices that the last holder of a lot has let go. */
#define VIDMEM_SWEEP_US 250000

/* An allocation that has been exported gets a lot of its own. */
struct lot {
	struct list link;
	const struct payer *payer;
	int fd;
	uint64_t slot, bytes;
	unsigned int references;
	bool is_marked;
};

/* This process's own for one payer, or one that a dead process has left. */
struct block {
	struct list link;
	const struct payer *payer;
	uint64_t start;
	bool is_adopted;
	uint64_t bytes; /* if so */
	unsigned int slots_taken; /* if not */
};

struct vidmem {
	struct lot *lot; /* NULL if it is imported or wrapped */
	uint64_t bytes;
	unsigned int references;
	void (*release)(void *data);
	void *data;

	/* Once it has been exported or imported: the marks that @fd has for it */
	int fd;
	size_t slot_count;
	uint64_t slots[];
};

pthread_mutex_t vidmem_lock = PTHREAD_MUTEX_INITIALIZER;

/* We have no reference to a loose lot, and pay while others have marks on it. */
static struct list held = { &held, &held }, loose = { &loose, &loose };
static struct list blocks = { &blocks, &blocks };
static unsigned int adopted_count;
static bool is_sweeping;

static void lot_free(struct lot *lot)
{
	vgpu_account_add(lot->payer->account, -(int64_t)lot->bytes);
	list_del(&lot->link);
	free(lot);
}

static void block_recount(struct block *block)
{
	uint64_t bytes = marks_read_block(block->start);

	if (bytes != block->bytes)
		vgpu_account_add(block->payer->account,
				 (int64_t)(bytes - block->bytes));
	block->bytes = bytes;
	if (bytes)
		return;
	marks_unclaim(block->start);
	adopted_count--;
	list_del(&block->link);
	free(block);
}

static void vidmem_sweep(void)
{
	struct block *block, *next;
	struct lot *lot, *ahead;

	list_for_each_safe(lot, ahead, &loose, link)
		if (!marks_read(lot->slot))
			lot_free(lot);
	list_for_each_safe(block, next, &blocks, link)
		if (block->is_adopted)
			block_recount(block);
}

static void *vidmem_keep_sweeping(void *unused)
{
	prctl(PR_SET_NAME, "vgpu-ledger");
	pthread_mutex_lock(&vidmem_lock);
	while (!list_empty(&loose) || adopted_count) {
		pthread_mutex_unlock(&vidmem_lock);
		usleep(VIDMEM_SWEEP_US);
		pthread_mutex_lock(&vidmem_lock);
		vidmem_sweep();
	}
	is_sweeping = false;
	pthread_mutex_unlock(&vidmem_lock);
	return NULL;
}

static void vidmem_sweep_soon(void)
{
	is_sweeping = is_sweeping ||
		      vgpu_thread_start(vidmem_keep_sweeping, NULL);
}

static struct block *block_add(const struct payer *payer, uint64_t start)
{
	struct block *block = malloc(sizeof(*block));

	if (!block) {
		marks_unclaim(start);
		return NULL;
	}
	*block = (struct block){ .payer = payer, .start = start };
	list_add_tail(&block->link, &blocks);
	return block;
}

static struct block *block_find_own(const struct payer *payer)
{
	struct block *block;

	list_for_each(block, &blocks, link)
		if (block->payer == payer && !block->is_adopted)
			return block;
	return NULL;
}

static struct block *block_of(const struct payer *payer)
{
	struct block *block = block_find_own(payer);
	uint64_t start;

	if (block)
		return block;
	start = payer->tag ? marks_claim_new(payer->tag) : MARKS_NONE;
	/* It may be one that we had adopted, and that has just lost its last mark. */
	list_for_each(block, &blocks, link) {
		if (block->start != start)
			continue;
		vgpu_account_add(payer->account, -(int64_t)block->bytes);
		adopted_count--;
		block->is_adopted = false;
		block->bytes = 0;
		return block;
	}
	return start ? block_add(payer, start) : NULL;
}

static bool lots_have_slot(const struct list *lots, uint64_t slot)
{
	const struct lot *lot;

	list_for_each(lot, lots, link)
		if (lot->slot == slot)
			return true;
	return false;
}

static uint64_t block_take_slot(struct block *block)
{
	for (unsigned int i = 0; block && i < MARKS_SLOTS; i++) {
		bool is_fresh = block->slots_taken < MARKS_SLOTS;
		uint64_t slot = marks_slot(block->start, block->slots_taken++);

		if (is_fresh || (!lots_have_slot(&held, slot) &&
				 !lots_have_slot(&loose, slot)))
			return slot;
	}
	return MARKS_NONE;
}

struct lot *lot_new(const struct payer *payer, int fd)
{
	struct lot *lot = malloc(sizeof(*lot));

	if (!lot)
		return NULL;
	*lot = (struct lot){ .payer = payer, .fd = fd, .references = 1 };
	lot->slot = block_take_slot(block_of(payer));
	list_add_tail(&lot->link, &held);
	return lot;
}

void lot_put(struct lot *lot)
{
	if (!lot || --lot->references)
		return;
	list_del(&lot->link);
	if (!lot->bytes || !lot->slot || !marks_read(lot->slot)) {
		lot_free(lot);
		return;
	}
	list_add_tail(&lot->link, &loose);
	vidmem_sweep_soon();
}

bool lot_is_closed(const struct lot *lot)
{
	return lot->is_marked && !marks_read(lot->slot);
}

/* A closed file's number may be another's by now, which must not get its mark. */
static void lot_add(struct lot *lot, int64_t bytes)
{
	uint64_t old_bytes = lot->bytes;
	bool is_known = lot->is_marked || !old_bytes;

	if (lot_is_closed(lot))
		lot->fd = -1;
	lot->bytes += bytes;
	if (lot->fd < 0)
		return;
	if (is_known)
		lot->is_marked =
			marks_resize(lot->fd, lot->slot, old_bytes, lot->bytes);
	else
		lot->is_marked = marks_set(lot->fd, lot->slot, lot->bytes);
	lot->is_marked = lot->is_marked && lot->bytes;
}

static void vidmem_adopt(uint64_t start, void *payer)
{
	struct block *block;

	list_for_each(block, &blocks, link)
		if (block->start == start)
			return;
	block = block_add(payer, start);
	if (!block)
		return;
	block->is_adopted = true;
	adopted_count++;
	block_recount(block);
	vidmem_sweep_soon();
}

static void vidmem_adopt_orphans(const struct payer *payer)
{
	const struct block *own = block_find_own(payer);

	if (payer->tag)
		marks_claim_orphans(payer->tag, own ? own->start : MARKS_NONE,
				    vidmem_adopt, (void *)payer);
}

void vidmem_review(const struct payer *payer)
{
	vidmem_sweep();
	vidmem_adopt_orphans(payer);
}

static bool vidmem_charge(const struct payer *payer, uint64_t bytes)
{
	vidmem_adopt_orphans(payer);
	if (vgpu_account_take(payer->account, bytes))
		return true;
	vidmem_sweep();
	return vgpu_account_take(payer->account, bytes);
}

struct vidmem *vidmem_new(struct lot *lot, uint64_t bytes)
{
	struct vidmem *memory = malloc(sizeof(*memory) + sizeof(lot->slot));

	if (!memory || !vidmem_charge(lot->payer, bytes)) {
		free(memory);
		return NULL;
	}
	*memory = (struct vidmem){ lot, .bytes = bytes, .references = 1 };
	lot->references++;
	lot_add(lot, (int64_t)bytes);
	return memory;
}

bool vidmem_resize(struct vidmem *memory, uint64_t bytes)
{
	const struct payer *payer = memory->lot->payer;
	int64_t more;

	if (payer->grain)
		bytes = ALIGN_UP(bytes, payer->grain);
	more = (int64_t)(bytes - memory->bytes);
	if (more > 0 && !vgpu_account_take(payer->account, more))
		return false;
	if (!more)
		return true;
	memory->bytes = bytes;
	lot_add(memory->lot, more);
	if (more < 0)
		vgpu_account_add(payer->account, more);
	return true;
}

uint64_t vidmem_bytes(const struct vidmem *memory)
{
	return memory->bytes;
}

bool vidmem_is_shared(const struct vidmem *memory)
{
	return memory->references > 1;
}

struct vidmem *vidmem_wrap(void (*release)(void *data), void *data)
{
	struct vidmem *memory = malloc(sizeof(*memory));

	if (memory)
		*memory = (struct vidmem){ .references = 1,
					   .release = release,
					   .data = data };
	return memory;
}

void *vidmem_unwrap(const struct vidmem *memory)
{
	return memory->data;
}

struct vidmem *vidmem_get(struct vidmem *memory)
{
	if (memory)
		memory->references++;
	return memory;
}

void vidmem_put(struct vidmem *memory)
{
	if (!memory || --memory->references)
		return;
	if (memory->release)
		memory->release(memory->data);
	else if (!memory->slot_count)
		vidmem_resize(memory, 0);
	for (size_t i = 0; i < memory->slot_count; i++)
		marks_let_go(memory->fd, memory->slots[i]);
	lot_put(memory->lot);
	free(memory);
}

static void vidmem_single_out(struct vidmem *memory)
{
	struct lot *old = memory->lot, *own = lot_new(old->payer, -1);

	if (!own || !own->slot) {
		lot_put(own);
		return;
	}
	own->bytes = memory->bytes;
	memory->lot = own;
	memory->fd = old->fd;
	memory->slots[memory->slot_count++] = own->slot;
	marks_hold(memory->fd, own->slot, own->bytes);
	lot_add(old, -(int64_t)memory->bytes);
	lot_put(old);
}

void vidmem_export(struct vidmem *memory, int fd)
{
	if (memory && memory->lot && !memory->slot_count)
		vidmem_single_out(memory);
	for (size_t i = 0; memory && i < memory->slot_count; i++)
		marks_set(fd, memory->slots[i], marks_read(memory->slots[i]));
}

struct vidmem *vidmem_import(int fd, int into)
{
	uint64_t slots[RM_EXPORT_MAX];
	size_t count = marks_list(fd, slots, ARRAY_SIZE(slots));
	struct vidmem *memory =
		count ? malloc(sizeof(*memory) + count * sizeof(*slots)) : NULL;

	if (!memory)
		return NULL;
	*memory = (struct vidmem){ .references = 1,
				   .fd = into,
				   .slot_count = count };
	memcpy(memory->slots, slots, count * sizeof(*slots));
	for (size_t i = 0; i < count; i++)
		marks_hold(into, slots[i], marks_read(slots[i]));
	return memory;
}

void vidmem_forked(void)
{
	pthread_mutex_init(&vidmem_lock, NULL);
	list_init(&held);
	list_init(&loose);
	is_sweeping = false;
	list_init(&blocks);
	adopted_count = 0;
	marks_forked();
}
