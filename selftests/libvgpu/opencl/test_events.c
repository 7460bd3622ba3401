// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/libvgpu/opencl/fixture.h"

#define UNORDERED CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
#define NODES 300
#define THREADS 6

/* Stamps its place with one more than the stamps of two others. */
static const char source[] =
	"kernel void stamp(global int *v, int at, int a, int b)"
	"{ v[at] = 1 + max(v[a], v[b]); }";
static cl_program program;

static int setup(void **state)
{
	fixture_open(state);
	program = make_program(source, NULL);
	return 0;
}

static cl_mem make_zeroes(size_t count)
{
	cl_int *zeroes = calloc(count, sizeof(*zeroes));
	cl_mem buffer = make_buffer(CL_MEM_COPY_HOST_PTR,
				    count * sizeof(*zeroes), zeroes);

	free(zeroes);
	return buffer;
}

/* Safe in any thread: NULL on failure. The kernel goes before it has run. */
static cl_event stamp(cl_command_queue on, cl_mem values,
		      const cl_int places[3], cl_uint wait_count,
		      const cl_event *waits)
{
	cl_kernel kernel = clCreateKernel(program, "stamp", NULL);
	cl_event event = NULL;

	clSetKernelArg(kernel, 0, sizeof(cl_mem), &values);
	for (cl_uint i = 0; i < 3; i++)
		clSetKernelArg(kernel, 1 + i, sizeof(cl_int), &places[i]);
	clEnqueueTask(on, kernel, wait_count, waits, &event);
	clReleaseKernel(kernel);
	return event;
}

static cl_event increment(cl_command_queue on, cl_mem value, cl_event wait)
{
	return keep_event(stamp(on, value, (cl_int[3]){ 0 }, !!wait,
				wait ? &wait : NULL));
}

static cl_event make_gate(void)
{
	return keep_event(make_user_event());
}

static void a_write_takes_its_data_when_its_user_event_fires(void **state)
{
	cl_event gate = make_gate(), written;
	cl_mem buffer = make_zeroes(1);
	cl_int value = 1;

	OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof(value),
				&value, 1, &gate, &written));
	keep_event(written);
	increment(queue, buffer, NULL);
	assert_true(status_of(written) > CL_COMPLETE);
	value = 41;
	OK(clSetUserEventStatus(gate, CL_COMPLETE));
	assert_int_equal(read_int(buffer, 0), 42);
	assert_int_equal(status_of(written), CL_COMPLETE);
	assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE),
			 CL_INVALID_OPERATION);
}

static void a_held_command_keeps_what_the_program_released(void **state)
{
	cl_command_queue other = make_queue(0);
	cl_event gate = make_gate(), copied;
	cl_mem from = make_zeroes(1), to = make_zeroes(1);

	increment(other, from, gate);
	OK(clEnqueueCopyBuffer(other, from, to, 0, 0, 4, 0, NULL, &copied));
	keep_event(copied);
	OK(clReleaseMemObject(from));
	OK(clReleaseCommandQueue(other));
	make_zeroes(1);
	OK(clSetUserEventStatus(gate, CL_COMPLETE));
	OK(clWaitForEvents(1, &copied));
	assert_int_equal(read_int(to, 0), 1);
}

static void a_failed_user_event_ends_what_waits_for_it(void **state)
{
	cl_command_queue other = make_queue(0);
	cl_mem buffer = make_zeroes(1);
	cl_event gate = make_gate();
	cl_event first = increment(other, buffer, gate);
	cl_event second = increment(queue, buffer, first);
	cl_int value;

	OK(clSetUserEventStatus(gate, -1));
	assert_int_equal(clWaitForEvents(1, &second),
			 CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
	assert_true(status_of(first) < 0);
	assert_int_equal(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4,
					     &value, 1, &first, NULL),
			 CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
	assert_int_equal(read_int(buffer, 0), 0);
}

/* A held launch cannot be checked, and this one breaks the kernel's own rule. */
static void a_late_failure_shows_on_the_event_and_the_next_wait(void **state)
{
	cl_kernel kernel = make_kernel(
		make_program(
			"kernel __attribute__((reqd_work_group_size(2, 1, 1)))"
			"void k(void) {}",
			NULL),
		"k");
	cl_event gate = make_gate(), event;
	size_t four = 4;

	OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &four, &four, 1,
				  &gate, &event));
	keep_event(event);
	keep_kernel(kernel);
	OK(clSetUserEventStatus(gate, CL_COMPLETE));
	assert_int_equal(clFinish(queue), CL_INVALID_WORK_GROUP_SIZE);
	assert_int_equal(status_of(event), CL_INVALID_WORK_GROUP_SIZE);
	OK(clFinish(queue));
}

static void commands_pass_a_held_one_until_a_barrier(void **state)
{
	cl_command_queue unordered = make_queue(UNORDERED);
	cl_mem a = make_zeroes(1), b = make_zeroes(1);
	cl_event gate = make_gate(), passing, barred;
	cl_command_queue_properties got;

	OK(clGetCommandQueueInfo(unordered, CL_QUEUE_PROPERTIES, sizeof(got),
				 &got, NULL));
	if (!(got & UNORDERED))
		skip();
	increment(unordered, a, gate);
	passing = increment(unordered, b, NULL);
	OK(clEnqueueBarrierWithWaitList(unordered, 0, NULL, NULL));
	barred = increment(unordered, a, NULL);
	OK(clWaitForEvents(1, &passing));
	assert_true(status_of(barred) > CL_COMPLETE);
	OK(clSetUserEventStatus(gate, CL_COMPLETE));
	OK(clFinish(unordered));
	assert_int_equal(read_int(a, 0), 2);
}

static void any_graph_of_commands_runs_in_order(void **state)
{
	cl_command_queue queues[] = { queue, make_queue(0),
				      make_queue(UNORDERED),
				      make_queue(UNORDERED) };
	cl_event events[NODES] = { make_gate() }, gate = events[0];
	cl_int model[NODES] = { 0 }, seen[NODES], from[NODES][3];
	cl_mem values = make_zeroes(NODES);

	for (cl_int at = 1; at < NODES; at++) {
		cl_int *places = from[at];
		cl_event waits[3];

		places[0] = at;
		for (int i = 1; i < 3; i++) {
			places[i] =
				(cl_int)seeded_between(MAX(at - 20, 0), at - 1);
			waits[i - 1] = events[places[i]];
		}
		waits[2] = gate;
		model[at] = 1 + MAX(model[places[1]], model[places[2]]);
		events[at] = stamp(queues[seeded_between(0, 3)], values, places,
				   seeded_between(0, 9) ? 2 : 3, waits);
		keep_event(events[at]);
		if (!seeded_between(0, 7)) {
			OK(clSetUserEventStatus(gate, CL_COMPLETE));
			gate = make_gate();
		}
	}
	OK(clSetUserEventStatus(gate, CL_COMPLETE));
	for (int at = NODES - 1; at > 0; at--) {
		OK(clWaitForEvents(1, &events[at]));
		assert_int_equal(status_of(events[from[at][1]]), CL_COMPLETE);
	}
	OK(clEnqueueReadBuffer(queue, values, CL_TRUE, 0, sizeof(seen), seen, 0,
			       NULL, NULL));
	assert_memory_equal(seen, model, sizeof(seen));
}

struct relay {
	sem_t called;
	cl_int data, seen, status;
	cl_event next;
};

static void relay_callback(cl_event event, cl_int status, void *data)
{
	struct relay *relay = data;

	relay->seen = relay->data;
	relay->status = status;
	clSetUserEventStatus(relay->next, CL_COMPLETE);
	clReleaseEvent(event);
	sem_post(&relay->called);
}

static void a_callback_runs_while_no_call_waits(void **state)
{
	struct relay relay = { .status = 1, .next = make_gate() };
	cl_event gate = make_gate(), read;
	cl_mem buffer = make_zeroes(1);

	sem_init(&relay.called, 0, 0);
	increment(queue, buffer, gate);
	OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &relay.data, 0,
			       NULL, &read));
	increment(queue, buffer, relay.next);
	OK(clSetEventCallback(read, CL_COMPLETE, relay_callback, &relay));
	OK(clFlush(queue));
	OK(clSetUserEventStatus(gate, CL_COMPLETE));
	sem_wait(&relay.called);
	assert_int_equal(relay.seen, 1);
	assert_int_equal(relay.status, CL_COMPLETE);
	assert_int_equal(read_int(buffer, 0), 2);
}

static void profiled_times_are_in_order(void **state)
{
	cl_command_queue profiled = make_queue(CL_QUEUE_PROFILING_ENABLE);
	cl_mem buffer = make_zeroes(MIB);
	char *host = malloc(4 * MIB);
	cl_event events[3] = { increment(profiled, buffer, NULL) };
	cl_ulong time, before = 0;

	OK(clEnqueueReadBuffer(profiled, buffer, CL_TRUE, 0, 4 * MIB, host, 0,
			       NULL, &events[1]));
	keep_event(events[1]);
	for (int i = 0; i < 4; i++) {
		OK(clGetEventProfilingInfo(events[i / 2],
					   CL_PROFILING_COMMAND_START + i % 2,
					   sizeof(time), &time, NULL));
		assert_true(time && time >= before);
		before = time;
	}
	events[2] = increment(queue, buffer, NULL);
	OK(clFinish(queue));
	assert_int_equal(clGetEventProfilingInfo(events[2],
						 CL_PROFILING_COMMAND_END,
						 sizeof(time), &time, NULL),
			 CL_PROFILING_INFO_NOT_AVAILABLE);
	free(host);
}

struct counter {
	pthread_t thread;
	cl_command_queue queue;
	cl_mem value;
	cl_int wrong;
};

static void *count_up(void *data)
{
	struct counter *counter = data;

	for (cl_int i = 1, seen; i <= 500; i++) {
		cl_event event = stamp(counter->queue, counter->value,
				       (cl_int[3]){ 0 }, 0, NULL);

		if (i % 3 == 0)
			counter->wrong += !!clWaitForEvents(1, &event);
		if (i % 5 == 0)
			counter->wrong += !!clFinish(counter->queue);
		if (i % 4 == 0)
			counter->wrong +=
				clEnqueueReadBuffer(counter->queue,
						    counter->value, CL_TRUE, 0,
						    4, &seen, 0, NULL, NULL) ||
				seen != i;
		clReleaseEvent(event);
	}
	return NULL;
}

static void threads_share_queues_and_have_their_own(void **state)
{
	struct counter counters[THREADS];

	for (int i = 0; i < THREADS; i++) {
		counters[i] = (struct counter){
			.queue = i % 2 ? queue : make_queue(0),
			.value = make_zeroes(1),
		};
		assert_false(pthread_create(&counters[i].thread, NULL, count_up,
					    &counters[i]));
	}
	for (int i = 0; i < THREADS; i++) {
		pthread_join(counters[i].thread, NULL);
		assert_int_equal(counters[i].wrong, 0);
		assert_int_equal(read_int(counters[i].value, 0), 500);
	}
}

static void more_launches_than_the_rings_hold_all_run(void **state)
{
	cl_kernel kernel = keep_kernel(make_kernel(program, "stamp"));
	cl_mem value = make_zeroes(1);
	cl_event gate = make_gate();

	OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &value));
	for (cl_uint i = 1; i < 4; i++)
		OK(clSetKernelArg(kernel, i, sizeof(cl_int), &(cl_int){ 0 }));
	OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
	for (int i = 0; i < 50000; i++) {
		if (i == 25000)
			OK(clSetUserEventStatus(gate, CL_COMPLETE));
		OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
	}
	assert_int_equal(read_int(value, 0), 50000);
}

static void a_child_gets_errors_and_then_its_own_context(void **state)
{
	cl_mem value = make_zeroes(1);
	int status;
	pid_t child;

	increment(queue, value, NULL);
	child = fork();
	if (!child) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		assert_int_equal(clFinish(queue), CL_OUT_OF_RESOURCES);
		OK(clReleaseMemObject(value));
		setup(state);
		value = make_zeroes(1);
		increment(queue, value, NULL);
		_exit(read_int(value, 0) != 1);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	increment(queue, value, NULL);
	assert_int_equal(read_int(value, 0), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_write_takes_its_data_when_its_user_event_fires),
		cmocka_unit_test(
			a_held_command_keeps_what_the_program_released),
		cmocka_unit_test(a_failed_user_event_ends_what_waits_for_it),
		cmocka_unit_test(
			a_late_failure_shows_on_the_event_and_the_next_wait),
		cmocka_unit_test(commands_pass_a_held_one_until_a_barrier),
		cmocka_unit_test(any_graph_of_commands_runs_in_order),
		cmocka_unit_test(a_callback_runs_while_no_call_waits),
		cmocka_unit_test(profiled_times_are_in_order),
		cmocka_unit_test(threads_share_queues_and_have_their_own),
		cmocka_unit_test(more_launches_than_the_rings_hold_all_run),
		cmocka_unit_test(a_child_gets_errors_and_then_its_own_context),
	};

	return cmocka_run_group_tests(tests, setup, fixture_close);
}
