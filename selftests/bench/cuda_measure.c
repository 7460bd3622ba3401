// SPDX-License-Identifier: MIT
/*
 * vgpu-cuda-measure [start|allocate|pause|confined-pause|long-pause|queue]: CUDA's
 * driver API, as lines of "NAME VALUE". With "start" it ends after its first right
 * result.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libvgpu/cuda/driver/driver.h"
#include "selftests/bench/device.h"

#define WAITS 10000
#define PAUSES 15
/* An isolated tenant's worker has gone to sleep by then. */
#define PAUSE_US 150000
/* And then its context has left the card. */
#define LONG_PAUSE_US 1600000
#define LONG_PAUSES 5
#define QUEUED 500
#define QUEUE_STEPS 300000
#define ALLOCATIONS 500
#define SAMPLING_NS (NSEC_PER_SEC / 2)
#define COPY_BYTES (256 * MIB)
#define THREADS 1024
#define MULTIPLIER 1664525
#define INCREMENT 1013904223

#define CALL(name, ...)                                                       \
	check(((typeof(((struct driver *)0)->name))find(#name))(__VA_ARGS__), \
	      #name)

static const char source[] =
	".version 6.0\n.target sm_50\n.address_size 64\n"
	".visible .entry advance(.param .u64 state, .param .u32 steps) {\n"
	".reg .pred more; .reg .u32 x, left, item, block; .reg .u64 at;\n"
	"ld.param.u64 at, [state]; ld.param.u32 left, [steps];\n"
	"mov.u32 item, %tid.x; mov.u32 block, %ctaid.x;\n"
	"mad.lo.u32 item, block, 1024, item; mad.wide.u32 at, item, 4, at;\n"
	"ld.u32 x, [at];\n"
	"again: .pragma \"nounroll\"; mad.lo.u32 x, x, 1664525, 1013904223;\n"
	"sub.u32 left, left, 1; setp.ne.u32 more, left, 0; @more bra again;\n"
	"st.u32 [at], x; ret; }\n";

/* What is timed is looked up beforehand. */
struct driver driver;
static void *library, *function, *stream;
static uint64_t state, taken;

static void *find(const char *name)
{
	void *symbol = dlsym(library, name);

	if (!symbol)
		errx(1, "the driver lacks %s", name);
	return symbol;
}

static void check(int status, const char *name)
{
	if (status)
		errx(1, "%s gave CUDA error %d", name, status);
}

static void launch(uint32_t blocks, uint32_t steps)
{
	void *args[] = { &state, &steps };

	check(driver.cuLaunchKernel(function, blocks, 1, 1, THREADS, 1, 1, 0,
				    stream, args, NULL),
	      "a launch");
	taken += steps;
}

static void finish(void)
{
	check(driver.cuStreamSynchronize(stream), "a wait");
}

static void time_waits(size_t count, useconds_t pause_us)
{
	static double us[WAITS];

	for (size_t i = 0; i < count; i++) {
		uint64_t start;

		if (pause_us)
			usleep(pause_us);
		start = vgpu_now_ns();
		launch(1, 1);
		finish();
		us[i] = (double)(vgpu_now_ns() - start) / NSEC_PER_USEC;
	}
	printf("wait_us %f\n", quantile(us, count, 0.5));
}

static double time_behind(int count)
{
	uint64_t start = vgpu_now_ns();

	launch(1, QUEUE_STEPS);
	for (int i = 0; i < count; i++)
		launch(1, 1);
	finish();
	return (double)(vgpu_now_ns() - start) / NSEC_PER_USEC;
}

/* The card's own time for each, since they are launched while a long kernel runs. */
static void time_queue(void)
{
	double us[PAUSES];

	for (size_t i = 0; i < ARRAY_SIZE(us); i++)
		us[i] = (time_behind(QUEUED) - time_behind(0)) / QUEUED;
	printf("queued_us %f\n", quantile(us, ARRAY_SIZE(us), 0.5));
}

static void time_bursts(const char *name, int depth, uint32_t blocks,
			uint32_t steps)
{
	uint64_t start = 0, count = 0, ns;

	do {
		for (int i = 0; i < depth; i++)
			launch(blocks, steps);
		finish();
		count += start ? depth : 0;
		start = start ?: vgpu_now_ns();
		ns = vgpu_now_ns() - start;
	} while (ns < SAMPLING_NS);
	printf("%s %f\n", name, (double)count * NSEC_PER_SEC / (double)ns);
}

static void verify_state(void)
{
	uint32_t seen, expected = 0, factor = MULTIPLIER, sum = INCREMENT;

	CALL(cuMemcpyDtoHAsync_v2, &seen, state, sizeof(seen), stream);
	finish();
	for (uint64_t left = taken; left; left /= 2) {
		if (left % 2)
			expected = expected * factor + sum;
		sum = sum * factor + sum;
		factor *= factor;
	}
	if (seen != expected)
		errx(1, "wrong result");
}

static void time_copies(const char *kind, char *host)
{
	double gbps[2][5];

	if (!host)
		errx(1, "out of memory");
	for (size_t round = 0; round < ARRAY_SIZE(gbps[0]); round++) {
		for (int reads = 0; reads < 2; reads++) {
			uint64_t start;

			memset(host, reads ? 0 : (int)round + 1, COPY_BYTES);
			start = vgpu_now_ns();
			if (reads)
				CALL(cuMemcpyDtoHAsync_v2, host, state,
				     COPY_BYTES, stream);
			else
				CALL(cuMemcpyHtoDAsync_v2, state, host,
				     COPY_BYTES, stream);
			finish();
			gbps[reads][round] = (double)COPY_BYTES /
					     (double)(vgpu_now_ns() - start);
		}
		if (host[0] != (int)round + 1 ||
		    memcmp(host, host + 1, COPY_BYTES - 1) != 0)
			errx(1, "wrong copy");
	}
	for (int reads = 0; reads < 2; reads++)
		printf("%s_%s_gbps %f\n", kind, reads ? "read" : "write",
		       quantile(gbps[reads], ARRAY_SIZE(gbps[0]), 0.5));
}

/* One stays allocated meanwhile, as the rest of a program's memory does. */
static void time_allocations(const char *name, size_t bytes)
{
	static double us[ALLOCATIONS];
	uint64_t kept, address;

	driver.cuMemAlloc_v2 = find("cuMemAlloc_v2");
	driver.cuMemFree_v2 = find("cuMemFree_v2");
	check(driver.cuMemAlloc_v2(&kept, bytes), "an allocation");
	for (size_t i = 0; i < ALLOCATIONS; i++) {
		uint64_t start = vgpu_now_ns();

		check(driver.cuMemAlloc_v2(&address, bytes), "an allocation");
		check(driver.cuMemFree_v2(address), "a free");
		us[i] = (double)(vgpu_now_ns() - start) / NSEC_PER_USEC;
	}
	check(driver.cuMemFree_v2(kept), "a free");
	printf("%s %f\n", name, quantile(us, ALLOCATIONS, 0.5));
}

/* As the default filters of Docker and podman do. */
static void forbid_userfaultfd(void)
{
	scmp_filter_ctx rules = seccomp_init(SCMP_ACT_ALLOW);

	if (seccomp_rule_add(rules, SCMP_ACT_ERRNO(EPERM),
			     SCMP_SYS(userfaultfd), 0) ||
	    seccomp_load(rules))
		errx(1, "cannot forbid userfaultfd");
	seccomp_release(rules);
}

int main(int argc, char **argv)
{
	const char *part = argc > 1 ? argv[1] : "";
	bool is_confined = !strcmp(part, "confined-pause");
	int (*alloc_host)(void **data, size_t bytes), units;
	void *context, *module, *pinned;
	char *pageable;

	if (is_confined)
		forbid_userfaultfd();
	library = dlopen("libcuda.so.1", RTLD_LAZY);
	if (!library)
		errx(1, "%s", dlerror());
	driver.cuLaunchKernel = find("cuLaunchKernel");
	driver.cuStreamSynchronize = find("cuStreamSynchronize");
	CALL(cuInit, 0);
	CALL(cuDeviceGetAttribute, &units, CUDA_DEVICE_SM_COUNT, 0);
	CALL(cuDevicePrimaryCtxRetain, &context, 0);
	CALL(cuCtxSetCurrent, context);
	CALL(cuStreamCreateWithPriority, &stream, CUDA_STREAM_NON_BLOCKING, 0);
	CALL(cuModuleLoadDataEx, &module, source, 0, NULL, NULL);
	CALL(cuModuleGetFunction, &function, module, "advance");
	CALL(cuMemAlloc_v2, &state, COPY_BYTES);
	CALL(cuMemsetD8Async, state, 0, COPY_BYTES, stream);
	launch(1, 1);
	verify_state();
	if (!strcmp(part, "start")) {
		printf("result_at_ms %f\n",
		       (double)vgpu_now_ns() / NSEC_PER_MSEC);
		return 0;
	}
	if (is_confined || !strcmp(part, "pause")) {
		time_waits(PAUSES, PAUSE_US);
		verify_state();
		return 0;
	}
	if (!strcmp(part, "long-pause")) {
		time_waits(LONG_PAUSES, LONG_PAUSE_US);
		verify_state();
		return 0;
	}
	if (!strcmp(part, "queue")) {
		time_queue();
		verify_state();
		return 0;
	}
	if (!strcmp(part, "allocate")) {
		time_allocations("small_us", 4 * KIB);
		time_allocations("page_us", 2 * MIB);
		time_allocations("large_us", 64 * MIB);
		return 0;
	}

	time_waits(WAITS, 0);
	time_bursts("launches", 10000, 1, 1);
	time_bursts("kernels", 64, 2 * units, 4000);
	verify_state();
	alloc_host = find("cuMemAllocHost_v2");
	check(alloc_host(&pinned, COPY_BYTES), "cuMemAllocHost_v2");
	time_copies("pinned", pinned);
	pageable = malloc(COPY_BYTES);
	time_copies("pageable", pageable);
	free(pageable);
	return 0;
}
