/* SPDX-License-Identifier: MIT */
/*
 * A CUDA driver with no hardware, and no locks of its own. It
 * tests the logic of our libraries, and proves nothing about a real card.
 */
#ifndef VGPU_FAKE_H
#define VGPU_FAKE_H

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libvgpu/cuda/abi.h"

/* fake_checkpoint.c tells a call of the driver by its section. */
#define FAKE(name, ...)                                               \
	__attribute__((section("fake_calls"))) int name(__VA_ARGS__); \
	int name(__VA_ARGS__)

#define FAKE_QUIET __attribute__((no_instrument_function))

#define FAKE_DEVICES 2
#define FAKE_MEMORY_BYTES (64 * GIB)

/* Where a test has made this node, the fake needs it as a real driver would. */
static inline bool fake_is_refused(void)
{
	long fd = syscall(SYS_openat, AT_FDCWD, "/dev/nvidia-fake",
			  O_RDWR | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? errno != ENOENT : close((int)fd);
}

struct context {
	int device;
	unsigned int retains;
	struct stream {
		struct context *context;
		uint64_t busy_until;
		unsigned int sm_count; /* 0 unless it is a green context's */
		struct graph *capture;
	} legacy;
};

#define FAKE_OPERATIONS_MAX 16

/* One of the three is set. */
struct operation {
	struct cuda_volume_copy copy;
	struct cuda_fill_node fill;
	struct {
		uint32_t *state;
		uint64_t items;
		uint32_t steps;
	} kernel;
};

/* Its operations run in the order in which they were added. */
struct graph {
	uint64_t ns;
	uint64_t bytes,
		live_bytes; /* the most that it holds at once, and at its end */
	size_t count, step_count;
	/* An allocation, whose own address is that of its memory, or a free. */
	struct memory_node {
		uint64_t bytes, freed;
	} steps[4 * FAKE_OPERATIONS_MAX];
	struct operation operations[FAKE_OPERATIONS_MAX];
};

extern __thread struct context *fake_current;

/* The handles of a context's objects, each the parent of the next. */
#define FAKE_CLIENT 0xc1d00000
enum {
	FAKE_DEVICE = 0x5c000002,
	FAKE_GROUP,
	FAKE_CHANNEL,
	FAKE_COMPUTE,
	FAKE_VIDEO_CHANNEL
};

#define FAKE_TOKEN 0x42

struct rm_request;

/* The parts of the kernel driver's calls that fake_card.c answers */
void fake_card_control(uint32_t command, void *params);
uint32_t fake_card_alloc(const struct rm_request *request);
void fake_card_escape(int fd, unsigned int request, void *arg);
/* Whether that memory has been mapped for the card. */
bool fake_card_has(uint32_t memory);
void fake_card_watch(void *page);

int fake_capture_alloc(struct graph *graph, uint64_t *address, size_t bytes);
int fake_capture_free(struct graph *graph, uint64_t address);
/* A launch does that first. */
int fake_take_heap(void);
void fake_make_group(int device);
void fake_free_group(void);
/* The clock that work runs by. It stands still while the group is stopped. */
uint64_t fake_now(void);
void fake_note_work(uint64_t ns, uint64_t until);
/* The trace shows that it has just run for so long, and then left the card. */
void fake_note_past_work(uint64_t ns);

struct stream *fake_stream(struct stream *stream);
void fake_run(struct stream *stream, uint64_t ns);
/* With $CUDA_FAKE_DATA memory is real, and work changes it as it is submitted. */
bool fake_has_data(void);
int fake_back(uint64_t address, uint64_t bytes);
bool fake_is_backed(uint64_t address);
int fake_reserve(uint64_t *address, uint64_t bytes);
/* When the last of all kernels ends. */
extern uint64_t fake_kernels_until;
void fake_perform(struct stream *stream, const struct operation *operation);
int fake_launch(struct stream *stream, const uint32_t grid[3],
		const uint32_t block[3], uint32_t **args);
/* What a kernel with no memory has caused, for good. */
extern int fake_kernel_fault;
/* What modules have taken of the card's memory */
extern uint64_t fake_module_bytes;
/* Pools give back what they do not use. */
void fake_synchronized(void);
/* Whether the "host" or the "device" has run out of memory. */
bool fake_is_full(const char *which);
/* For checkpoints: whether there are any, and what they must know. */
bool fake_has_checkpoints(void);
void fake_start_checkpoints(const char *visible);
void fake_note_backing(uint64_t address, uint64_t bytes);
void fake_note_free(uint64_t address);
extern bool fake_has_unmovable, fake_has_group;
int fake_list_memory(uintptr_t card, unsigned int *count, void *list);

#endif
