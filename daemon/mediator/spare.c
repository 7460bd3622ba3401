// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/mediator/channel.h"
#include "daemon/mediator/spare.h"

int spare_init(struct spare *spare)
{
	int err = window_make(&spare->window, VGPU_SOCKET_SPARE_BYTES);
	void *page;

	list_init(&spare->open);
	if (err)
		return err;
	page = mmap(NULL, VGPU_SOCKET_SPARE_BYTES, PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_POPULATE, spare->window.fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	spare->word = page;
	return 0;
}

void spare_fini(struct spare *spare)
{
	if (spare->word)
		munmap((void *)spare->word, VGPU_SOCKET_SPARE_BYTES);
	if (spare->window.bytes)
		close(spare->window.fd);
}

/*
 * Whether the core would grant each charge from the spare, and page nothing for
 * its sake. Only the main thread can end that, and it collects first.
 */
static bool spare_is_harmless(const struct vgpu_core_instance *instance,
			      uint64_t now)
{
	const struct vgpu_core *core = instance->core;
	struct vgpu_usage usage;

	if (core->config.idle_ms ||
	    vgpu_core_free_bytes(core) < core->config.overcommit_bytes)
		return false;
	vgpu_core_instance_usage(instance, now, &usage);
	return !usage.suspended && !usage.paging &&
	       usage.resident_bytes == usage.memory_bytes &&
	       usage.memory_bytes <= instance->limits.memory_bytes;
}

void spare_offer_locked(struct channel *channel, uint64_t now)
{
	struct scheduler *scheduler = &channel->instance->device->scheduler;
	struct spare *spare = &channel->spare;

	if (!list_empty(&spare->open) || scheduler->stopping ||
	    channel->state != VGPU_CHANNEL_LIVE ||
	    !spare_is_harmless(&channel->instance->core, now))
		return;
	list_add_tail(&spare->open, &scheduler->spares);
	*spare->word = VGPU_SOCKET_SPARE_OPEN;
}

bool spare_collect_locked(struct scheduler *scheduler, uint64_t now)
{
	bool was_open = !list_empty(&scheduler->spares);
	struct channel *channel, *ahead;

	list_for_each_safe(channel, ahead, &scheduler->spares, spare.open) {
		uint64_t word = atomic_exchange(channel->spare.word, 0);

		list_del(&channel->spare.open);
		vgpu_core_uncharge_memory(&channel->gate, VGPU_MEMORY_FIXED,
					  word & ~VGPU_SOCKET_SPARE_OPEN, now);
	}
	return was_open;
}
