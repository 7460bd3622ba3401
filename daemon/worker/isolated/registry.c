// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/worker/isolated/registry.h"

/* The file's first offsets are the ranks. */
#define REGISTRY_CLIENT(client) ((1 + (uint64_t)(client)) * REGISTRY_RANKS)
#define REGISTRY_HOLD(rank) ((1 + (uint64_t)(rank)) * REGISTRY_HOLDS)
#define REGISTRY_BLOCK(block) (REGISTRY_HOLD(REGISTRY_RANKS) + (block))

/* The driver has 524,288 exported objects for the whole host. */
#define REGISTRY_BLOCKS 256
#define REGISTRY_BLOCK_EXPORTS 32

struct registry registry = { -1, -1 };
static int registry_file = -1;

static bool registry_lock(short type, uint64_t offset)
{
	struct flock lock = { .l_type = type,
			      .l_start = (off_t)offset,
			      .l_len = 1 };

	return !fcntl(registry_file, F_OFD_SETLK, &lock);
}

/* The start of any one lock of another worker's in that range, or -1. */
static int64_t registry_find(uint64_t from, uint64_t until)
{
	struct flock lock = { .l_type = F_WRLCK,
			      .l_start = (off_t)from,
			      .l_len = (off_t)(until - from) };

	if (registry_file < 0 || fcntl(registry_file, F_OFD_GETLK, &lock) ||
	    lock.l_type == F_UNLCK)
		return -1;
	return lock.l_start;
}

static bool registry_has_holds(int from, int until)
{
	return registry_find(REGISTRY_HOLD(from), REGISTRY_HOLD(until)) >= 0;
}

static bool registry_try_rank(int rank)
{
	if (registry_has_holds(rank, rank + 1) || !registry_lock(F_WRLCK, rank))
		return false;
	/* Its last worker may have lent something, and died, in between. */
	if (!registry_has_holds(rank, rank + 1))
		return true;
	registry_lock(F_UNLCK, rank);
	return false;
}

bool registry_open(void)
{
	const char *cache = getenv("XDG_CACHE_HOME");
	char path[PATH_MAX];

	errno = ENOENT;
	if (!cache)
		return false;
	snprintf(path, sizeof(path), "%s/workers", cache);
	if (mkdir(path, 0700) && errno != EEXIST)
		return false;
	registry.folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	registry_file = openat(registry.folder, "registry",
			       O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	return registry_file >= 0;
}

bool registry_join(void)
{
	if (!registry_open())
		return false;
	for (int rank = 0; rank < REGISTRY_RANKS; rank++) {
		if (!registry_try_rank(rank))
			continue;
		registry.rank = rank;
		return true;
	}
	return false;
}

bool registry_is_taken(int rank)
{
	return registry_find(rank, rank + 1) >= 0;
}

uint64_t registry_new_key(void)
{
	uint64_t key;

	arc4random_buf(&key, sizeof(key));
	return (key | 1) * REGISTRY_RANKS + registry.rank;
}

int registry_rank_of_key(uint64_t key)
{
	return key ? (int)(key % REGISTRY_RANKS) : -1;
}

void registry_set_client(uint32_t client, bool is_ours)
{
	registry_lock(is_ours ? F_RDLCK : F_UNLCK,
		      REGISTRY_CLIENT(client) + registry.rank);
}

int registry_rank_of_client(uint32_t client)
{
	int64_t offset =
		registry_find(REGISTRY_CLIENT(client),
			      REGISTRY_CLIENT(client) + REGISTRY_RANKS);

	return offset < 0 ? -1 : (int)(offset % REGISTRY_RANKS);
}

bool registry_set_exports(uint32_t count)
{
	static bool is_ours[REGISTRY_BLOCKS];
	static uint32_t room;

	for (int i = 0; i < REGISTRY_BLOCKS; i++) {
		if (is_ours[i] && room >= count + REGISTRY_BLOCK_EXPORTS) {
			registry_lock(F_UNLCK, REGISTRY_BLOCK(i));
			is_ours[i] = false;
			room -= REGISTRY_BLOCK_EXPORTS;
		} else if (!is_ours[i] && room < count &&
			   registry_lock(F_WRLCK, REGISTRY_BLOCK(i))) {
			is_ours[i] = true;
			room += REGISTRY_BLOCK_EXPORTS;
		}
	}
	return room >= count;
}

bool registry_set_hold(int rank, uint64_t number, bool is_held)
{
	return registry_lock(is_held ? F_RDLCK : F_UNLCK,
			     REGISTRY_HOLD(rank) + number);
}

bool registry_is_held(uint64_t number)
{
	uint64_t offset = REGISTRY_HOLD(registry.rank) + number;

	return registry_find(offset, offset + 1) >= 0;
}

bool registry_has_orphans(void)
{
	for (int rank = 0;
	     rank < REGISTRY_RANKS && registry_has_holds(rank, REGISTRY_RANKS);
	     rank++)
		if (rank != registry.rank &&
		    registry_has_holds(rank, rank + 1) &&
		    !registry_is_taken(rank))
			return true;
	return false;
}
