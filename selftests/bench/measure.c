// SPDX-License-Identifier: MIT
/* vgpu-measure: what OpenCL's basic calls cost, as lines of "NAME VALUE". */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/bench/device.h"

#define SAMPLES_MAX 20000
#define SAMPLING_NS (200 * NSEC_PER_MSEC)
#define BURST_LAUNCHES 1000
#define COPY_BYTES (256 * MIB)
#define COPY_ROUNDS 5
#define OBJECTS_MAX 10000
#define OBJECT_ROUNDS 21

static const char usage[] =
	"usage: vgpu-measure WHAT [PLATFORM:DEVICE]\n"
	"\n"
	"  launch   launch-and-wait, launches per second, and the caller's time for each\n"
	"  copy     pinned and pageable copies of 256 MiB, both ways\n"
	"  start    the time from the first OpenCL call to the first result\n"
	"  objects  the cost of calls among 1,000 and 10,000 live objects\n"
	"  buffers  making a buffer, a launch and a release, 10,000 and 100,000 times\n"
	"  idle     pause after a launch\n"
	"  churn    pause before and after a million launches with events\n"
	"\n"
	"To pause, it prints \"pause\" and waits for a line on standard input.\n";

static const char source[] = "kernel void count(global uint *n) { (*n)++; }\n";

static uint64_t started_ns;

/* A kernel that does next to nothing, but leaves proof that it ran. */
struct counter {
	struct device *device;
	cl_kernel kernel;
	cl_mem buffer;
	cl_uint launched;
};

static void counter_init(struct counter *counter, struct device *device)
{
	*counter = (struct counter){
		.device = device,
		.kernel = device_build(device, source, "count"),
		.buffer = device_buffer(device, 0, sizeof(cl_uint)),
	};
	CHECK(clEnqueueWriteBuffer(device->queue, counter->buffer, CL_TRUE, 0,
				   sizeof(cl_uint), &counter->launched, 0, NULL,
				   NULL));
	CHECK(clSetKernelArg(counter->kernel, 0, sizeof(cl_mem),
			     &counter->buffer));
}

static void counter_launch(struct counter *counter, cl_event *event)
{
	size_t one = 1;

	CHECK(clEnqueueNDRangeKernel(counter->device->queue, counter->kernel, 1,
				     NULL, &one, &one, 0, NULL, event));
	counter->launched++;
}

static void counter_verify(struct counter *counter)
{
	cl_uint ran;

	CHECK(clEnqueueReadBuffer(counter->device->queue, counter->buffer,
				  CL_TRUE, 0, sizeof(ran), &ran, 0, NULL,
				  NULL));
	if (ran != counter->launched)
		errx(1, "wrong result: %u of %u kernels ran", ran,
		     counter->launched);
}

static void counter_uninit(struct counter *counter)
{
	CHECK(clReleaseKernel(counter->kernel));
	CHECK(clReleaseMemObject(counter->buffer));
}

/* Times bursts of @launches: until they are queued, and until they are done. */
static size_t sample_bursts(struct counter *counter, int launches,
			    double *queued_us, double *done_us)
{
	uint64_t end = vgpu_now_ns() + SAMPLING_NS, start;
	size_t count = 0;

	do {
		start = vgpu_now_ns();
		for (int i = 0; i < launches; i++)
			counter_launch(counter, NULL);
		queued_us[count] = (vgpu_now_ns() - start) / 1e3 / launches;
		CHECK(clFinish(counter->device->queue));
		done_us[count] = (vgpu_now_ns() - start) / 1e3 / launches;
	} while (++count < SAMPLES_MAX && start < end);
	return count;
}

static void measure_launch(struct device *device)
{
	static double queued_us[SAMPLES_MAX], done_us[SAMPLES_MAX];
	struct counter counter;
	size_t count;

	counter_init(&counter, device);
	for (int i = 0; i < BURST_LAUNCHES; i++)
		counter_launch(&counter, NULL);
	counter_verify(&counter);

	count = sample_bursts(&counter, 1, queued_us, done_us);
	printf("wait_us %f\n", quantile(done_us, count, 0.5));
	printf("wait_p99_us %f\n", quantile(done_us, count, 0.99));
	count = sample_bursts(&counter, BURST_LAUNCHES, queued_us, done_us);
	printf("per_second %f\n", 1e6 / quantile(done_us, count, 0.5));
	printf("caller_us %f\n", quantile(queued_us, count, 0.5));
	counter_verify(&counter);
	counter_uninit(&counter);
}

static void time_copies(struct device *device, const char *kind, uint64_t *host)
{
	double in[COPY_ROUNDS], out[COPY_ROUNDS];
	cl_mem buffer = device_buffer(device, 0, COPY_BYTES);
	size_t words = COPY_BYTES / sizeof(*host);

	for (size_t round = 0; round < COPY_ROUNDS; round++) {
		uint64_t start;

		for (size_t i = 0; i < words; i++)
			host[i] = i + round;
		start = vgpu_now_ns();
		CHECK(clEnqueueWriteBuffer(device->queue, buffer, CL_TRUE, 0,
					   COPY_BYTES, host, 0, NULL, NULL));
		/* A blocking write may return while its data is still staged. */
		CHECK(clFinish(device->queue));
		in[round] = (double)COPY_BYTES / (vgpu_now_ns() - start);

		memset(host, 0, COPY_BYTES);
		start = vgpu_now_ns();
		CHECK(clEnqueueReadBuffer(device->queue, buffer, CL_TRUE, 0,
					  COPY_BYTES, host, 0, NULL, NULL));
		out[round] = (double)COPY_BYTES / (vgpu_now_ns() - start);
		for (size_t i = 0; i < words; i++)
			if (host[i] != i + round)
				errx(1,
				     "wrong result: a %s copy changed word %zu",
				     kind, i);
	}
	printf("%s_write_gbps %f\n", kind, quantile(in, COPY_ROUNDS, 0.5));
	printf("%s_read_gbps %f\n", kind, quantile(out, COPY_ROUNDS, 0.5));
	CHECK(clReleaseMemObject(buffer));
}

static void measure_copy(struct device *device)
{
	void *host = malloc(COPY_BYTES);
	cl_int status;
	cl_mem pinned;

	if (!host)
		err(1, "cannot allocate 256 MiB");
	time_copies(device, "pageable", host);
	free(host);

	pinned = device_buffer(device, CL_MEM_ALLOC_HOST_PTR, COPY_BYTES);
	host = clEnqueueMapBuffer(device->queue, pinned, CL_TRUE,
				  CL_MAP_READ | CL_MAP_WRITE, 0, COPY_BYTES, 0,
				  NULL, NULL, &status);
	device_check(status, "clEnqueueMapBuffer");
	time_copies(device, "pinned", host);
	CHECK(clEnqueueUnmapMemObject(device->queue, pinned, host, 0, NULL,
				      NULL));
	CHECK(clFinish(device->queue));
	CHECK(clReleaseMemObject(pinned));
}

static void measure_start(struct device *device)
{
	struct counter counter;

	counter_init(&counter, device);
	counter_launch(&counter, NULL);
	counter_verify(&counter);
	printf("first_result_ms %f\n", (vgpu_now_ns() - started_ns) / 1e6);
	counter_uninit(&counter);
}

/* Replaces buffers and events all over a set of @count of each. */
static double time_replacing(struct counter *counter, cl_mem *buffers,
			     cl_event *events, size_t count)
{
	double us[OBJECT_ROUNDS];
	size_t at = 0;

	for (int round = 0; round < OBJECT_ROUNDS; round++) {
		uint64_t start = vgpu_now_ns();

		for (int i = 0; i < BURST_LAUNCHES / 4; i++) {
			at = (at + 7919) % count;
			CHECK(clReleaseMemObject(buffers[at]));
			CHECK(clReleaseEvent(events[at]));
			buffers[at] = device_buffer(counter->device, 0, 64);
			counter_launch(counter, &events[at]);
		}
		CHECK(clFinish(counter->device->queue));
		us[round] = (vgpu_now_ns() - start) / 1e3 * 4 / BURST_LAUNCHES;
	}
	return quantile(us, OBJECT_ROUNDS, 0.5);
}

static void measure_objects(struct device *device)
{
	static cl_mem buffers[OBJECTS_MAX / 2];
	static cl_event events[OBJECTS_MAX / 2];
	struct counter counter;
	size_t count = 0;

	counter_init(&counter, device);
	for (size_t live = 1000; live <= OBJECTS_MAX; live *= 10) {
		for (; count < live / 2; count++) {
			buffers[count] = device_buffer(device, 0, 64);
			counter_launch(&counter, &events[count]);
		}
		counter_verify(&counter);
		printf("among_%zu_us %f\n", live,
		       time_replacing(&counter, buffers, events, count));
	}
	counter_verify(&counter);
	while (count--) {
		CHECK(clReleaseMemObject(buffers[count]));
		CHECK(clReleaseEvent(events[count]));
	}
	counter_uninit(&counter);
}

static double time_buffers(struct counter *counter, int count)
{
	uint64_t start = vgpu_now_ns();

	for (int i = 0; i < count; i++) {
		cl_mem buffer = device_buffer(counter->device, 0, 4096);

		counter_launch(counter, NULL);
		CHECK(clFinish(counter->device->queue));
		CHECK(clReleaseMemObject(buffer));
	}
	return (double)(vgpu_now_ns() - start) / NSEC_PER_USEC / count;
}

static void measure_buffers(struct device *device)
{
	struct counter counter;

	counter_init(&counter, device);
	printf("few_us %f\n", time_buffers(&counter, 10000));
	printf("many_us %f\n", time_buffers(&counter, 100000));
	counter_verify(&counter);
	counter_uninit(&counter);
}

/* Lets the parent look at this process, and at its worker, from outside. */
static void pause_for_parent(void)
{
	puts("pause");
	fflush(stdout);
	if (getchar() == EOF)
		errx(1, "standard input ended during a pause");
}

static void churn(struct counter *counter, int bursts)
{
	cl_event events[BURST_LAUNCHES];

	while (bursts--) {
		for (int i = 0; i < BURST_LAUNCHES; i++)
			counter_launch(counter, &events[i]);
		CHECK(clWaitForEvents(1, &events[BURST_LAUNCHES - 1]));
		for (int i = 0; i < BURST_LAUNCHES; i++)
			CHECK(clReleaseEvent(events[i]));
	}
	counter_verify(counter);
}

static void measure_idle(struct device *device)
{
	struct counter counter;

	counter_init(&counter, device);
	churn(&counter, 1);
	pause_for_parent();
	counter_uninit(&counter);
}

static void measure_churn(struct device *device)
{
	struct counter counter;

	counter_init(&counter, device);
	churn(&counter, 50);
	pause_for_parent();
	churn(&counter, 1000000 / BURST_LAUNCHES);
	pause_for_parent();
	counter_uninit(&counter);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*measure)(struct device *device);
	} known[] = {
		{ "launch", measure_launch },	{ "copy", measure_copy },
		{ "start", measure_start },	{ "objects", measure_objects },
		{ "idle", measure_idle },	{ "churn", measure_churn },
		{ "buffers", measure_buffers },
	};
	const char *what = argc == 2 || argc == 3 ? argv[1] : "";
	bool help = !strcmp(what, "--help");
	struct device device;

	started_ns = vgpu_now_ns();
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcmp(what, known[i].name))
			continue;
		device_open(&device, argc == 3 ? argv[2] : "0:0");
		known[i].measure(&device);
		device_close(&device);
		return 0;
	}
	fputs(usage, help ? stdout : stderr);
	return help ? 0 : 2;
}
