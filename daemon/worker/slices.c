// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/worker/log.h"
#include "daemon/worker/slices.h"
#include "kmod/uapi/vgpu.h"
#include "libvgpu/util/util.h"

#define SLICES_PASSES_MAX 8

struct processor {
	int core; /* the number of its core's first processor */
	int number;
};

static struct processor processors[CPU_SETSIZE];
static unsigned int processor_count, per_slice, slice_count;
static uint64_t entered;

static int slices_core_of(int number)
{
	char text[96];
	FILE *file;
	bool known;

	snprintf(text, sizeof(text),
		 "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
		 number);
	file = fopen(text, "re");
	if (!file)
		return number;
	known = fgets(text, sizeof(text), file);
	fclose(file);
	return known ? (int)strtol(text, NULL, 10) : number;
}

static int slices_compare(const void *a, const void *b)
{
	const struct processor *x = a, *y = b;

	return x->core - y->core ?: x->number - y->number;
}

unsigned int slices_init(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return 0;
	processor_count = 0;
	for (int i = 0; i < CPU_SETSIZE; i++)
		if (CPU_ISSET(i, &allowed))
			processors[processor_count++] =
				(struct processor){ slices_core_of(i), i };
	/* The threads of one core slow each other, so they go to one tenant. */
	qsort(processors, processor_count, sizeof(*processors), slices_compare);
	per_slice = 1 + (processor_count - 1) / VGPU_SLICES_MAX;
	slice_count = processor_count / per_slice;
	return slice_count;
}

/* Processors that are left over go with the first slice, which is given last. */
static void slices_to_set(uint64_t slices, cpu_set_t *set)
{
	CPU_ZERO(set);
	for (unsigned int i = 0; i < processor_count; i++) {
		unsigned int slice = i / per_slice;

		if (!slices || slices >> (slice < slice_count ? slice : 0) & 1)
			CPU_SET(processors[i].number, set);
	}
}

static DIR *slices_list_threads(void)
{
	static DIR *threads;

	threads = threads ?: opendir("/proc/self/task");
	if (!threads)
		log_fatal("cannot keep to its slices: /proc/self/task: %s",
			  strerror(errno));
	rewinddir(threads);
	return threads;
}

/* Returns 0 after the last. */
static pid_t slices_next_thread(DIR *threads)
{
	struct dirent *entry;
	pid_t thread = 0;

	while (!thread && (entry = readdir(threads)))
		thread = (pid_t)strtol(entry->d_name, NULL, 10);
	return thread;
}

void slices_batch_other_threads(void)
{
	const struct sched_param param = { 0 };
	DIR *threads = slices_list_threads();
	pid_t thread;

	while ((thread = slices_next_thread(threads)))
		if (thread != gettid() &&
		    sched_getscheduler(thread) == SCHED_OTHER)
			sched_setscheduler(thread, SCHED_BATCH, &param);
}

/* Returns whether any thread was elsewhere. */
static bool slices_move_threads(const cpu_set_t *set)
{
	DIR *threads = slices_list_threads();
	bool moved = false;
	cpu_set_t old;
	pid_t thread;

	while ((thread = slices_next_thread(threads)))
		if (!sched_getaffinity(thread, sizeof(old), &old) &&
		    !CPU_EQUAL(&old, set))
			moved |= !sched_setaffinity(thread, sizeof(*set), set);
	return moved;
}

void slices_enter(uint64_t slices)
{
	cpu_set_t set;

	if (slices == entered || !slice_count)
		return;
	entered = slices;
	slices_to_set(slices, &set);
	/* A thread that has not been moved yet may be starting another. */
	for (int pass = 0; pass < SLICES_PASSES_MAX; pass++)
		if (!slices_move_threads(&set))
			break;
}
