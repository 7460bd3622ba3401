// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libvgpu/nvidia/marks.h"
#include "libvgpu/nvidia/rm.h"

/* An offset has, from the top: a bit for claims, a tag, a block, a slot, an amount. */
#define MARKS_CLAIMS (1ULL << 62)
#define MARKS_BLOCKS 512
#define MARKS_SLOT_SPAN (1ULL << 19)
#define MARKS_BLOCK_SPAN (MARKS_SLOTS * MARKS_SLOT_SPAN)
#define MARKS_TAG_SPAN (MARKS_BLOCKS * MARKS_BLOCK_SPAN)
#define MARKS_GRAIN MIB

static struct {
	int fd; /* has the claims and no mark, so it sees every mark */
	struct stat status;
} node = { .fd = -1 };

struct hold {
	int fd;
	uint64_t slot;
	unsigned int count;
};

static void *holds;

static bool marks_is_node(int fd)
{
	struct stat status;

	return node.fd >= 0 && !fstat(fd, &status) &&
	       status.st_dev == node.status.st_dev &&
	       status.st_ino == node.status.st_ino;
}

bool marks_open(void)
{
	if (node.fd < 0) {
		node.fd = rm_open_node();
		fstat(node.fd, &node.status);
	}
	return node.fd >= 0;
}

static bool marks_lock(int fd, short type, uint64_t start, uint64_t length)
{
	struct flock lock = { .l_type = type,
			      .l_start = (off_t)start,
			      .l_len = (off_t)length };

	return !fcntl(fd, F_OFD_SETLK, &lock);
}

/* Any one lock of another file in that range; its length is 0 if there is none. */
static struct flock marks_find(uint64_t start, uint64_t length)
{
	struct flock lock = { .l_type = F_WRLCK,
			      .l_start = (off_t)start,
			      .l_len = (off_t)length };

	if (!length || fcntl(node.fd, F_OFD_GETLK, &lock) ||
	    lock.l_type == F_UNLCK)
		lock.l_len = 0;
	return lock;
}

static bool marks_claim(uint64_t block)
{
	return marks_lock(node.fd, F_WRLCK, MARKS_CLAIMS + block, 1);
}

void marks_unclaim(uint64_t block)
{
	marks_lock(node.fd, F_UNLCK, MARKS_CLAIMS + block, 1);
}

/* No tag has the lowest offsets, so no block is MARKS_NONE. */
static uint64_t marks_first_block(uint64_t tag)
{
	return (1 + tag % (MARKS_CLAIMS / MARKS_TAG_SPAN - 1)) * MARKS_TAG_SPAN;
}

uint64_t marks_claim_new(uint64_t tag)
{
	for (int i = 0; i < MARKS_BLOCKS && marks_open(); i++) {
		uint64_t block = marks_first_block(tag) + i * MARKS_BLOCK_SPAN;

		if (marks_find(block, MARKS_BLOCK_SPAN).l_len ||
		    !marks_claim(block))
			continue;
		/* Its last owner may have marked it, and died, in between. */
		if (!marks_find(block, MARKS_BLOCK_SPAN).l_len)
			return block;
		marks_unclaim(block);
	}
	return MARKS_NONE;
}

uint64_t marks_slot(uint64_t block, unsigned int index)
{
	return block + index % MARKS_SLOTS * MARKS_SLOT_SPAN;
}

static uint64_t marks_length(uint64_t bytes)
{
	return MIN(ALIGN_UP(bytes, MARKS_GRAIN) / MARKS_GRAIN,
		   MARKS_SLOT_SPAN - 1);
}

bool marks_set(int fd, uint64_t slot, uint64_t bytes)
{
	uint64_t length = marks_length(bytes);

	return slot && marks_open() && marks_is_node(fd) &&
	       (!length || marks_lock(fd, F_RDLCK, slot, length)) &&
	       marks_lock(fd, F_UNLCK, slot + length, MARKS_SLOT_SPAN - length);
}

bool marks_resize(int fd, uint64_t slot, uint64_t old_bytes, uint64_t bytes)
{
	uint64_t length = marks_length(bytes);

	if (!slot || !marks_is_node(fd))
		return false;
	if (length && bytes >= old_bytes)
		return marks_lock(fd, F_RDLCK, slot, length);
	return marks_lock(fd, F_UNLCK, slot + length, MARKS_SLOT_SPAN - length);
}

static int marks_compare(const void *one, const void *other)
{
	const struct hold *a = one, *b = other;

	if (a->fd != b->fd)
		return a->fd < b->fd ? -1 : 1;
	return (a->slot > b->slot) - (a->slot < b->slot);
}

static struct hold *marks_find_hold(int fd, uint64_t slot)
{
	struct hold **found =
		tfind(&(struct hold){ fd, slot }, &holds, marks_compare);

	return found ? *found : NULL;
}

void marks_hold(int fd, uint64_t slot, uint64_t bytes)
{
	struct hold *hold = marks_find_hold(fd, slot);

	if (!hold) {
		hold = malloc(sizeof(*hold));
		if (!hold)
			return;
		*hold = (struct hold){ fd, slot };
		if (!tsearch(hold, &holds, marks_compare)) {
			free(hold);
			return;
		}
	}
	hold->count++;
	marks_set(fd, slot, bytes);
}

void marks_let_go(int fd, uint64_t slot)
{
	struct hold *hold = marks_find_hold(fd, slot);

	if (!hold || --hold->count)
		return;
	marks_set(fd, slot, 0);
	tdelete(hold, &holds, marks_compare);
	free(hold);
}

/* A line of a lock ends with its first offset and its last. */
size_t marks_list(int fd, uint64_t *slots, size_t most)
{
	char line[256];
	size_t count = 0;
	FILE *info;

	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", fd);
	info = marks_open() && marks_is_node(fd) ? fopen(line, "re") : NULL;
	while (info && count < most && fgets(line, sizeof(line), info)) {
		char *last = strrchr(line, ' ');
		char *first = last ? memrchr(line, ' ', last - line) : NULL;
		uint64_t slot = first ? strtoull(first, NULL, 10) : 0;

		if (strstr(line, "OFDLCK") && slot && slot < MARKS_CLAIMS &&
		    !(slot % MARKS_SLOT_SPAN))
			slots[count++] = slot;
	}
	if (info)
		fclose(info);
	return count;
}

uint64_t marks_read(uint64_t slot)
{
	struct flock lock = marks_find(slot, 1);

	return (uint64_t)lock.l_start == slot &&
			       (uint64_t)lock.l_len < MARKS_SLOT_SPAN ?
		       lock.l_len * MARKS_GRAIN :
		       0;
}

/*
 * Visits each @span of the range that has a lock. Linux gives any one lock, so the
 * parts on both sides of that are searched in turn. The smaller goes first, so few wait.
 */
static void marks_visit(uint64_t from, uint64_t until, uint64_t span,
			void (*visit)(uint64_t start, void *data), void *data)
{
	struct part {
		uint64_t from, until;
	} parts[32] = { { from, until } };

	for (size_t count = 1; count;) {
		struct part part = parts[--count], low, high;
		struct flock lock =
			marks_find(part.from, part.until - part.from);
		uint64_t start = lock.l_start / span * span;
		bool is_low_smaller;

		/* A longer one is some other program's lock on the node. */
		if (!lock.l_len || (uint64_t)lock.l_len >= MARKS_SLOT_SPAN ||
		    start < part.from)
			continue;
		visit(start, data);
		low = (struct part){ part.from, start };
		high = (struct part){ start + span, part.until };
		is_low_smaller = low.until - low.from < high.until - high.from;
		parts[count++] = is_low_smaller ? high : low;
		parts[count++] = is_low_smaller ? low : high;
	}
}

static void marks_add(uint64_t slot, void *sum)
{
	*(uint64_t *)sum += marks_read(slot);
}

uint64_t marks_read_block(uint64_t block)
{
	uint64_t sum = 0;

	marks_visit(block, block + MARKS_BLOCK_SPAN, MARKS_SLOT_SPAN, marks_add,
		    &sum);
	return sum;
}

struct search {
	void (*found)(uint64_t block, void *data);
	void *data;
};

static void marks_try_claim(uint64_t block, void *data)
{
	const struct search *search = data;

	if (marks_claim(block))
		search->found(block, search->data);
}

void marks_claim_orphans(uint64_t tag, uint64_t own,
			 void (*found)(uint64_t block, void *data), void *data)
{
	uint64_t first = marks_first_block(tag), end = first + MARKS_TAG_SPAN;
	struct search search = { found, data };

	if (!marks_open())
		return;
	marks_visit(first, own ?: end, MARKS_BLOCK_SPAN, marks_try_claim,
		    &search);
	if (own)
		marks_visit(own + MARKS_BLOCK_SPAN, end, MARKS_BLOCK_SPAN,
			    marks_try_claim, &search);
}

void marks_forked(void)
{
	if (marks_is_node(node.fd))
		close(node.fd);
	node.fd = -1;
	holds = NULL;
}
