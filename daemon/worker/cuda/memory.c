// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdlib.h>

#include "daemon/worker/cuda/flow.h"
#include "daemon/worker/cuda/memory.h"
#include "daemon/worker/cuda/wait.h"
#include "libvgpu/gate/estimate.h"

/* Up to this size, allocations share pages. */
#define MEMORY_SMALL_BYTES MIB
/* So much of each thread's stack is part of a context's charge. */
#define MEMORY_STACK_BYTES KIB
#define MEMORY_STACK_MAX MIB
#define MEMORY_REGISTER_MAPPED 2

struct page {
	uint64_t number;
	unsigned int users;
};

struct allocation {
	struct object object;
	uint64_t address, charged;
	struct page *page;
};

uint64_t memory_stacks_charged;
static void *pages;

bool memory_charge_up_to(uint64_t *charged, uint64_t bytes)
{
	if (bytes > *charged && !backend_charge(bytes - *charged))
		return false;
	*charged = MAX(*charged, bytes);
	return true;
}

bool memory_charge_stacks(uint64_t bytes_each)
{
	return bytes_each <= MEMORY_STACK_BYTES ||
	       memory_charge_up_to(&memory_stacks_charged,
				   (MIN(bytes_each, MEMORY_STACK_MAX) -
				    MEMORY_STACK_BYTES) *
					   cuda_device.threads);
}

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

static void allocation_destroy(struct object *object)
{
	struct allocation *allocation = (struct allocation *)object;

	/* After a kernel's fault it stays, and is charged, until the worker ends. */
	if (allocation->address && driver.cuMemFree_v2(allocation->address))
		return;
	backend_uncharge(allocation->charged);
	page_put(allocation->page);
}

static const struct object_type allocation_type = { allocation_destroy };

static int allocation_fill(struct allocation *allocation, uint64_t bytes)
{
	bool is_small = bytes <= MEMORY_SMALL_BYTES;
	int err;

	if (bytes > INT64_MAX ||
	    (!is_small &&
	     !memory_charge_up_to(&allocation->charged,
				  ALIGN_UP(bytes, MEMORY_PAGE_BYTES))))
		return CUDA_OUT_OF_MEMORY;
	err = driver.cuMemAlloc_v2(&allocation->address, bytes);
	if (err)
		return err;
	if (is_small)
		allocation->page = page_get(allocation->address);
	if (is_small && !allocation->page)
		return CUDA_OUT_OF_MEMORY;
	return driver.cuMemsetD8Async(allocation->address, 0, bytes,
				      cuda_device.service);
}

int cuda_allocate(const struct vgpu_cu_allocate *message, struct answer *answer)
{
	struct work work = {
		.stream = cuda_device.service,
		.key = vgpu_estimate_key(VGPU_CU_ALLOCATE, message->bytes),
	};
	struct promise promise = { message->ticket, .stops_commands = true };
	struct allocation *allocation;
	int err = flow_enter(&work);

	if (err)
		return err;
	allocation = object_new(&allocation_type, sizeof(*allocation));
	err = flow_leave(&work, allocation_fill(allocation, message->bytes));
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
