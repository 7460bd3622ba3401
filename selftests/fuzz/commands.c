// SPDX-License-Identifier: MIT
/*
 * A worker's handlers, given well-framed commands with any contents in any order.
 * This file stands in for its threads and its mediator, and driver.c for OpenCL.
 */
#include <errno.h>
#include <setjmp.h>

#include "daemon/worker/opencl/backend.h"
#include "daemon/worker/output.h"
#include "selftests/fuzz/driver.h"
#include "selftests/fuzz/fuzz.h"

#define QUOTA_BYTES (64 * KIB)
#define WINDOW_BYTES 4096
#define ARRAY_ITEMS_MAX 64
#define MESSAGES_MAX 256

struct vgpu_endpoint loop_end;
struct vgpu_gate loop_gate;

static struct vgpu_status status = {
	.lease = { .generation = 1,
		   .inflight_us = 1000,
		   .flags = VGPU_LEASE_OPEN_ENDED },
};
static struct loop_backend backend;
static struct list jobs = { &jobs, &jobs };
static jmp_buf escape;
static uint64_t charged;

int __real_munmap(void *address, size_t bytes);
int __wrap_munmap(void *address, size_t bytes);
int __wrap_vgpu_endpoint_map(struct vgpu_endpoint *end, unsigned int cmd,
			     struct vgpu_window *window, void **address);

/* Windows come from malloc(), so that a step outside one is seen. */
int __wrap_vgpu_endpoint_map(struct vgpu_endpoint *end, unsigned int cmd,
			     struct vgpu_window *window, void **address)
{
	char *block = calloc(1, WINDOW_BYTES + 1);

	window->bytes = WINDOW_BYTES;
	*address = block + 1;
	return 0;
}

int __wrap_munmap(void *address, size_t bytes)
{
	if (!((uintptr_t)address & 1))
		return __real_munmap(address, bytes);
	free((char *)address - 1);
	return 0;
}

static int mediate(struct vgpu_endpoint *end, unsigned int cmd, void *arg)
{
	const struct vgpu_charge *charge = arg;

	if (cmd == VGPU_IOC_CHARGE_MEMORY) {
		if (charge->bytes > QUOTA_BYTES - charged)
			return -EDQUOT;
		charged += charge->bytes;
	} else if (cmd == VGPU_IOC_UNCHARGE_MEMORY) {
		assert(charge->bytes <= charged);
		charged -= charge->bytes;
	}
	return 0;
}

static int give_facts(struct vgpu_endpoint *end, struct vgpu_fact_list *facts)
{
	return 0;
}

void log_fatal(const char *format, ...)
{
	longjmp(escape, 1);
}

void *must_have(void *pointer)
{
	assert(pointer);
	return pointer;
}

void output_capture(void)
{
}

void output_forward(void)
{
}

void loop_wake_by(uint64_t deadline)
{
}

void loop_run(int fd, const struct loop_backend *served)
{
	backend = *served;
	longjmp(escape, 1);
}

void loop_start_job(struct job *job)
{
	list_add_tail(&job->link, &jobs);
}

void loop_send(const struct vgpu_header *reply)
{
	void *room = malloc(vgpu_message_bytes(&vgpu_cl_replies, reply));

	free(vgpu_message_copy(&vgpu_cl_replies, reply, room));
}

static bool step(void)
{
	bool moved = backend.advance(vgpu_now_ns());
	struct job *job;

	backend.settle(vgpu_now_ns(), true);
	job = list_first(&jobs, struct job, link);
	if (job) {
		list_del(&job->link);
		job->run(job);
		job->done(job);
	}
	return moved || job;
}

static void deliver(const void *message)
{
	struct vgpu_header *copy =
		malloc(vgpu_message_bytes(&vgpu_cl_commands, message));

	backend.handle(vgpu_message_copy(&vgpu_cl_commands, message, copy));
	free(copy);
}

static void deliver_input(struct input *input, uint32_t opcode)
{
	const struct vgpu_layout *layout = &vgpu_cl_commands.layouts[opcode];
	static uint32_t items[VGPU_MESSAGE_ARRAYS_MAX][2 * ARRAY_ITEMS_MAX];
	_Alignas(8) uint32_t words[VGPU_MESSAGE_FIXED_MAX / 4] = { 0, opcode };

	for (size_t i = 2; i < layout->fixed_bytes / 4; i++)
		words[i] = input_word(input);
	for (int i = 0; i < layout->array_count; i++) {
		uint64_t array[2] = { (uintptr_t)items[i],
				      input_byte(input) % ARRAY_ITEMS_MAX };

		for (size_t at = 0;
		     4 * at < array[1] * layout->arrays[i].item_bytes; at++)
			items[i][at] = input_word(input);
		memcpy((char *)words + layout->arrays[i].offset, array,
		       sizeof(array));
	}
	deliver(words);
}

#define DELIVER(name, NAME, ...)                                     \
	deliver(&(struct vgpu_##name){ .header.opcode = VGPU_##NAME, \
				       __VA_ARGS__ })

/* One of everything, so that a short input has something to work on. */
static void furnish(void)
{
	DELIVER(cl_hello, CL_HELLO, .major = VGPU_CL_MAJOR);
	DELIVER(wire_attach_window, WIRE_ATTACH_WINDOW, .window = 2);
	DELIVER(cl_create_queue, CL_CREATE_QUEUE, .id = 1);
	DELIVER(cl_create_buffer, CL_CREATE_BUFFER, .id = 2, .bytes = 100);
	DELIVER(cl_create_program, CL_CREATE_PROGRAM, .id = 3);
	step();
	DELIVER(cl_create_kernel, CL_CREATE_KERNEL, .id = 4, .program = 3);
	DELIVER(cl_create_image, CL_CREATE_IMAGE, .id = 5,
		.type = CL_MEM_OBJECT_IMAGE2D, .size = { 4, 4 });
}

static void clear_out(void)
{
	while (step())
		;
	for (int byte = 0; byte <= UINT8_MAX; byte++) {
		uint32_t id =
			input_word(&(struct input){ &(uint8_t){ byte }, 1 });

		if (id && id < VGPU_WIRE_IDS_MAX) {
			DELIVER(wire_release, WIRE_RELEASE, .id = id);
			DELIVER(wire_detach_window, WIRE_DETACH_WINDOW,
				.window = id);
		}
	}
}

static void play(struct input *input)
{
	furnish();
	for (int i = 0; input->left && i < MESSAGES_MAX; i++) {
		uint8_t choice = input_byte(input), opcode = choice % 32;

		driver_refuses |= choice >= 224;
		if (opcode && opcode < vgpu_cl_commands.count)
			deliver_input(input, opcode);
		else
			step();
	}
	while (step())
		;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const struct vgpu_endpoint_ops ops = { mediate, give_facts };

	loop_end = (struct vgpu_endpoint){ .ops = &ops, .status = &status };
	vgpu_gate_init(&loop_gate, &loop_end);
	driver_start();
	if (!setjmp(escape))
		backend_serve(-1, 60000);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	const long handles = driver_handles;
	volatile bool ended = false;

	charged = 0;
	driver_refuses = false;
	/* A real worker exits at a protocol error, so what it held is lost. */
	if (setjmp(escape))
		ended = true;
	else
		play(&(struct input){ data, bytes });
	clear_out();
	assert(ended ||
	       (driver_handles == handles && !charged && !loop_gate.inflight));
	return 0;
}
