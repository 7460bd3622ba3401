// SPDX-License-Identifier: MIT
/* What the probe finds that a context takes, on a card that others use too. */
#include <unistd.h>

#include "daemon/worker/probe/context.h"
#include "libvgpu/nvidia/nvml.h"
#include "selftests/lib/seeded.h"

#define CONTEXT_BYTES (520 * MIB)
#define ROUNDS 100

static uint64_t ours, theirs, theirs_later;
static bool lists_us;

static int fake_memory(void *card, struct nvml_memory *memory)
{
	memory->used = ours + theirs;
	return NVML_OK;
}

static int fake_list(void *card, unsigned int *count,
		     struct nvml_process *processes)
{
	processes[0] = (struct nvml_process){ getpid() + 1, theirs };
	processes[1] = (struct nvml_process){ getpid(), ours };
	*count = 1 + lists_us;
	return NVML_OK;
}

bool nvml_load(struct nvml *nvml, const char *file)
{
	*nvml = (struct nvml){
		.nvmlDeviceGetMemoryInfo = fake_memory,
		.nvmlDeviceGetComputeRunningProcesses_v3 = fake_list,
	};
	return true;
}

bool nvml_init(const struct nvml *nvml)
{
	return true;
}

bool nvml_find_card(const struct nvml *nvml, const char *uuid, void **card)
{
	*card = NULL;
	return true;
}

cl_context vendor_make_context(const struct vendor_device *device, cl_int *err)
{
	ours = CONTEXT_BYTES;
	theirs = theirs_later;
	return (cl_context)&ours;
}

static cl_int fake_release(cl_context context)
{
	ours = 0;
	return CL_SUCCESS;
}

static uint64_t measure(void)
{
	static cl_icd_dispatch calls = { .clReleaseContext = fake_release };

	return context_measure(&(struct vendor_device){ .cl = &calls }, "");
}

static void test_what_neighbours_take_and_free_is_left_out(void **state)
{
	lists_us = true;
	for (int i = 0; i < ROUNDS; i++) {
		theirs_later = seeded_between(0, 4096) * MIB;
		assert_int_equal(measure(), CONTEXT_BYTES);
	}
}

static void test_a_process_that_is_not_listed_watches_the_card(void **state)
{
	lists_us = false;
	theirs = GIB;
	theirs_later = GIB;
	assert_int_equal(measure(), CONTEXT_BYTES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_what_neighbours_take_and_free_is_left_out),
		cmocka_unit_test(
			test_a_process_that_is_not_listed_watches_the_card),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
