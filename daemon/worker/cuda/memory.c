// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/worker/cuda/memory.h"
#include "daemon/worker/cuda/paging.h"
#include "daemon/worker/cuda/throttle.h"
#include "daemon/worker/cuda/wait.h"
#include "libvgpu/gate/estimate.h"

/* Up to this size, allocations share pages. */
#define MEMORY_SMALL_BYTES MIB
#define MEMORY_REGISTER_MAPPED 2
#define MEMORY_POLL_US 100

struct page {
	uint64_t number;
	unsigned int users;
};

struct allocation {
	struct object object;
	uint64_t address, charged;
	struct page *page;
	bool pages;
	struct pageable *pageable;
};

static void *pages;
static struct allocation *waiting; /* of the command that is held back */

static int page_compare(const void *a, const void *b)
{
	uint64_t one = ((const struct page *)a)->number;
	uint64_t other = ((const struct page *)b)->number;

	return (one > other) - (one < other);
}

/* NULL if the quota has no room for one more. */
static struct page *page_get(uint64_t address)
{
	struct page key = { address / MEMORY_PAGE_BYTES }, *page;
	struct page **found = tfind(&key, &pages, page_compare);

	if (found) {
		(*found)->users++;
		return *found;
	}
	if (!backend_charge(MEMORY_PAGE_BYTES))
		return NULL;
	page = must_have(malloc(sizeof(*page)));
	*page = (struct page){ key.number, 1 };
	must_have(tsearch(page, &pages, page_compare));
	return page;
}

static void page_put(struct page *page)
{
	if (!page || --page->users)
		return;
	tdelete(page, &pages, page_compare);
	free(page);
	backend_uncharge(MEMORY_PAGE_BYTES);
}

static void allocation_pause(void)
{
	usleep(MEMORY_POLL_US);
}

static int allocation_free(const struct allocation *allocation)
{
	int err;

	if (!allocation->pages)
		return driver.cuMemFree_v2(allocation->address);
	err = cuda_device.inflight.captures ?
		      inflight_drain(&cuda_device.inflight, allocation_pause) :
		      driver.cuCtxSynchronize();
	if (!err)
		pageable_free(allocation->pageable);
	return err;
}

static void allocation_destroy(struct object *object)
{
	struct allocation *allocation = (struct allocation *)object;

	/* After a kernel's fault it stays, and is charged, until the worker ends. */
	if (allocation->address && allocation_free(allocation))
		return;
	if (allocation->pages)
		backend_uncharge_buffer(allocation->charged);
	else
		backend_uncharge(allocation->charged);
	page_put(allocation->page);
}

static const struct object_type allocation_type = { allocation_destroy };

/* NULL past the quota. A small one is charged once its page is known. */
static struct allocation *allocation_new(uint64_t bytes)
{
	uint64_t charge = bytes <= MEMORY_SMALL_BYTES ?
				  0 :
				  ALIGN_UP(bytes, MEMORY_PAGE_BYTES);
	bool is_pageable = charge && paging_cuda_is_on();
	struct allocation *allocation;

	if (bytes > INT64_MAX || !(is_pageable ? backend_charge_buffer(charge) :
						 backend_charge(charge)))
		return NULL;
	allocation = object_new(&allocation_type, sizeof(*allocation));
	allocation->charged = charge;
	allocation->pages = is_pageable;
	return allocation;
}

static int allocation_fill(struct allocation *allocation, uint64_t bytes)
{
	bool is_small = !allocation->charged;
	int err = allocation->pages ?
			  pageable_new(&allocation->pageable,
				       allocation->charged,
				       &allocation->address) :
			  driver.cuMemAlloc_v2(&allocation->address, bytes);

	if (err)
		return err;
	if (is_small)
		allocation->page = page_get(allocation->address);
	if (is_small && !allocation->page)
		return CUDA_OUT_OF_MEMORY;
	/* A kernel can read a mapping to its end. */
	return driver.cuMemsetD8Async(allocation->address, 0,
				      allocation->pages ? allocation->charged :
							  bytes,
				      cuda_device.service);
}

int cuda_allocate(const struct vgpu_cu_allocate *message, struct answer *answer)
{
	struct work work = {
		.stream = cuda_device.service,
		.key = vgpu_estimate_key(VGPU_CU_ALLOCATE, message->bytes),
	};
	struct promise promise = { message->ticket, .stops_commands = true };
	/* The charge comes first, so that the lease brings room for it. */
	struct allocation *allocation = waiting ?:
						  allocation_new(message->bytes);
	int err = allocation ? throttle_enter(&work) : CUDA_OUT_OF_MEMORY;

	waiting = err == CUDA_HELD ? allocation : NULL;
	if (err)
		return err;
	err = throttle_leave(&work,
			     allocation_fill(allocation, message->bytes));
	if (err) {
		object_put(&allocation->object);
		return err;
	}
	promise.value = allocation->address;
	object_name(message->id, &allocation->object);
	return wait_for_stream(cuda_device.service, &promise);
}

/* If this fails, the driver stages copies itself. */
static void memory_pin(struct window *window)
{
	/* Each worker's page tables for it would take more of the card. */
	if (window->query.flags & VGPU_WINDOW_IS_SHARED)
		return;
	cuda_bind();
	if (!driver.cuMemHostRegister_v2(window->data, window->bytes,
					 MEMORY_REGISTER_MAPPED))
		window->pin = window->data;
}

static void memory_unpin(struct window *window)
{
	cuda_bind();
	if (window->pin)
		driver.cuMemHostUnregister(window->pin);
}

const struct window_pinning memory_pinning = { memory_pin, memory_unpin };
