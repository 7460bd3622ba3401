// SPDX-License-Identifier: MIT
/*
 * The fake's kernel driver, which is there if $CUDA_FAKE_RM holds its version.
 * Each process is alone on its card, and stopping its group stops the clock that
 * its work runs by. $FAKE_RM_LOG gets a line for each order that it carries out.
 * The file $FAKE_RM_NODE stands for its node. A call that comes with a status
 * fails with that.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libvgpu/nvidia/abi.h"
#include "libvgpu/nvidia/uvm_abi.h"
#include "selftests/libvgpu/cuda/fake.h"

#define FAKE_CONTEXT 0x37
#define FAKE_CLOCK_OFFSET (1700000000 * NSEC_PER_SEC)
#define FAKE_FIRST_UVM_CALL 23
#define FAKE_PAGE (2 * MIB)
/* Controls of its own: work for so many ns, as if a doorbell had been rung */
#define FAKE_CHANNEL_RUN 0xa06fffff
#define FAKE_CHANNEL_DECODE 0xa06ffffe
#define FAKE_CHANNEL_HAS_RUN 0xa06ffffd

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t stopped_at, stopped_ns, work_ns, work_until;
static bool resident;
/* The decoder, which has a clock of its own */
static struct {
	uint64_t left_ns, worked_ns, clocked_at;
	bool stopped;
} video;
static struct rm_event_header *header;
static struct rm_switch *records;
static uint32_t record_count, clients;

int fake_open(const char *path, int flags, int mode) __asm__("open");
/* If its address were taken, it would be no import of the kind that libc's is. */
FAKE_QUIET int fake_ioctl(int fd, unsigned int request,
			  void *arg) __asm__("ioctl");

static void fake_log(const char *what, uint64_t value)
{
	const char *path = getenv("FAKE_RM_LOG");
	FILE *log = path ? fopen(path, "ae") : NULL;

	if (!log)
		return;
	fprintf(log, "%s %lu\n", what, value);
	fclose(log);
}

static uint64_t fake_now_locked(void)
{
	return (stopped_at ?: vgpu_now_ns()) - stopped_ns;
}

uint64_t fake_now(void)
{
	uint64_t now;

	pthread_mutex_lock(&lock);
	now = fake_now_locked();
	pthread_mutex_unlock(&lock);
	return now;
}

static void fake_switch_at(bool to_us, uint64_t time)
{
	if (to_us != resident && record_count) {
		records[header->put] = (struct rm_switch){
			.tag = to_us ? RM_SWITCH_START : RM_SWITCH_END,
			.context = FAKE_CONTEXT,
			.time_ns = time + FAKE_CLOCK_OFFSET,
		};
		__atomic_store_n(&header->put, (header->put + 1) % record_count,
				 __ATOMIC_RELEASE);
	}
	resident = to_us;
}

static void fake_switch(bool to_us)
{
	fake_switch_at(to_us, vgpu_now_ns());
}

static void fake_note_past_work_locked(uint64_t ns)
{
	fake_switch_at(true, vgpu_now_ns() - ns);
	fake_switch(false);
}

void fake_note_past_work(uint64_t ns)
{
	pthread_mutex_lock(&lock);
	fake_note_past_work_locked(ns);
	pthread_mutex_unlock(&lock);
}

static void fake_note_work_locked(uint64_t ns, uint64_t until)
{
	work_ns += ns;
	work_until = MAX(work_until, until);
	fake_switch(!stopped_at);
}

void fake_note_work(uint64_t ns, uint64_t until)
{
	pthread_mutex_lock(&lock);
	fake_note_work_locked(ns, until);
	pthread_mutex_unlock(&lock);
}

static void fake_clock_video(void)
{
	uint64_t now = vgpu_now_ns();
	uint64_t ns =
		video.stopped ? 0 : MIN(now - video.clocked_at, video.left_ns);

	video.left_ns -= ns;
	video.worked_ns += ns;
	video.clocked_at = now;
}

static uint32_t fake_disable(const struct rm_disable_channels *params)
{
	if (params->count == 1 && params->channels[0] == FAKE_VIDEO_CHANNEL) {
		fake_clock_video();
		video.stopped = params->disable;
		fake_log("video stopped", params->disable);
		return 0;
	}
	if (params->count != 1 || params->channels[0] != FAKE_CHANNEL ||
	    params->clients[0] >> 16 != FAKE_CLIENT >> 16)
		return RM_STATUS_FORBIDDEN;
	if (stopped_at)
		stopped_ns += vgpu_now_ns() - stopped_at;
	stopped_at = params->disable ? vgpu_now_ns() : 0;
	fake_switch(!stopped_at && work_until > fake_now_locked());
	fake_log("stopped", params->disable);
	return 0;
}

/* Since it was last read. */
static void fake_read_load(struct rm_load *load)
{
	static uint64_t read_at, read_ns;
	uint64_t now = vgpu_now_ns();
	uint64_t ns =
		work_ns - (work_until - MIN(fake_now_locked(), work_until));

	load->samples[7].time_ns = now;
	load->samples[7].graphics =
		(ns - MIN(read_ns, ns)) * RM_LOAD_WHOLE / (now - read_at);
	fake_clock_video();
	load->samples[7].video[1] = (struct rm_engine_load){
		.busy = video.worked_ns * RM_LOAD_WHOLE / (now - read_at),
		.pid = video.worked_ns ? (uint32_t)getpid() : RM_LOAD_NOBODY,
	};
	video.worked_ns = 0;
	read_at = now;
	read_ns = ns;
}

static void fake_tell_memory(struct rm_info *list, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		list[i].value = list[i].index == RM_INFO_HEAP_FREE &&
						fake_is_full("device") ?
					0 :
					FAKE_MEMORY_BYTES / KIB;
}

static uint32_t fake_control(uint32_t command, void *params)
{
	struct rm_memory_info_list *list = params;
	struct rm_memory_info *info = params;
	struct rm_find_card *find = params;

	switch (command) {
	case RM_CLIENT_FIND_CARD:
		find->id = find->instance =
			strtoul(strrchr(find->uuid, '-') + 1, NULL, 16);
		return 0;
	case RM_SUBDEVICE_GET_TIME:
		*(uint64_t *)params = vgpu_now_ns() + FAKE_CLOCK_OFFSET;
		return 0;
	case RM_SUBDEVICE_MEMORY_INFO:
		fake_tell_memory(info->list, info->count);
		return 0;
	case RM_SUBDEVICE_MEMORY_INFO_LIST:
		fake_tell_memory((void *)list->list, list->count);
		return 0;
	case FAKE_CHANNEL_RUN:
		fake_note_work_locked(*(uint64_t *)params,
				      MAX(work_until, fake_now_locked()) +
					      *(uint64_t *)params);
		return 0;
	case FAKE_CHANNEL_HAS_RUN:
		fake_note_past_work_locked(*(uint64_t *)params);
		return 0;
	case FAKE_CHANNEL_DECODE:
		fake_clock_video();
		video.left_ns += *(uint64_t *)params;
		return 0;
	case RM_SUBDEVICE_GET_LOAD:
		fake_read_load(params);
		return 0;
	case RM_SUBDEVICE_DISABLE_CHANNELS:
		return fake_disable(params);
	case RM_SUBDEVICE_TRACE_SWITCHES:
		return getenv("CUDA_FAKE_NO_TRACE") ? RM_STATUS_FORBIDDEN : 0;
	case RM_CHANNEL_GET_CONTEXT:
		*(uint32_t *)params = FAKE_CONTEXT;
		return 0;
	case RM_GROUP_SET_TIMESLICE:
		fake_log("turn", *(uint64_t *)params);
		return 0;
	default:
		fake_card_control(command, params);
		return 0;
	}
}

static void fake_alloc(struct rm_request *request, uint32_t *status)
{
	const struct rm_event_buffer_params *buffer = (void *)request->params;
	struct rm_memory_params *memory = (void *)request->params;

	if (request->class == RM_CLASS_VIDEO_MEMORY ||
	    request->class == RM_CLASS_HOST_MEMORY)
		memory->bytes = ALIGN_UP(memory->bytes, FAKE_PAGE);
	if (request->class == RM_CLASS_VIDEO_MEMORY &&
	    !(memory->attributes & RM_MEMORY_LARGE_PAGES))
		memory->attributes |= RM_MEMORY_LARGE_PAGES;
	if (request->class == RM_CLASS_CLIENT)
		request->object = FAKE_CLIENT + ++clients;
	if (request->class == RM_CLASS_SPACE)
		fake_log("space", 1);
	if (request->class == RM_CLASS_EVENT_BUFFER)
		record_count = buffer->records;
	*status = *status ?: fake_card_alloc(request);
}

static void fake_heap(struct rm_heap *heap)
{
	if (heap->function == RM_HEAP_ALLOC)
		heap->plain.bytes = ALIGN_UP(heap->plain.bytes, FAKE_PAGE);
	if (heap->function == RM_HEAP_INFO)
		heap->total_bytes = heap->free_bytes = FAKE_MEMORY_BYTES;
}

static void fake_map(const struct rm_map *map)
{
	int pages = memfd_create("rm", MFD_CLOEXEC);
	void *address;

	if (ftruncate(pages, (off_t)map->bytes) ||
	    dup3(pages, map->fd, O_CLOEXEC) < 0)
		abort();
	close(pages);
	address = mmap(NULL, map->bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
		       map->fd, 0);
	if (fake_card_has(map->memory))
		memset(address, 'v', map->bytes);
	else if (map->bytes == RM_DOORBELL_BYTES)
		fake_card_watch(address);
	else if (map->bytes > 4096)
		records = address;
	else
		header = address;
}

int fake_ioctl(int fd, unsigned int request, void *arg)
{
	struct rm_control *control = arg;
	struct rm_version *version = arg;

	if (request == UVM_CALL_INITIALIZE && *(uint64_t *)arg)
		fake_log("uvm flags", *(uint64_t *)arg);
	if (request == UVM_CALL_MAP && !((struct uvm_map *)arg)->memory)
		((struct uvm_map *)arg)->status = RM_STATUS_INVALID;
	if (request == UVM_CALL_INITIALIZE ||
	    (request >= FAKE_FIRST_UVM_CALL && request < UVM_CALLS))
		return 0;
	if (_IOC_TYPE(request) != RM_IOCTL_TYPE)
		return (int)syscall(SYS_ioctl, fd, request, arg);
	pthread_mutex_lock(&lock);
	if (request == RM_VERSION)
		snprintf(version->text, sizeof(version->text), "%s",
			 getenv("CUDA_FAKE_RM"));
	else if (request == RM_ALLOC || request == RM_ALLOC_WITH_RIGHTS)
		fake_alloc(
			arg,
			request == RM_ALLOC ?
				&((struct rm_alloc *)arg)->status :
				&((struct rm_alloc_with_rights *)arg)->status);
	else if (request == RM_HEAP)
		fake_heap(arg);
	else if (request == RM_MAP)
		fake_map(arg);
	else if (request == RM_FREE)
		fake_log("freed", !!stopped_at);
	else if (request == RM_CONTROL && !control->object)
		control->status = RM_STATUS_INVALID;
	else if (request == RM_CONTROL)
		control->status =
			fake_control(control->command, (void *)control->params);
	else
		fake_card_escape(fd, request, arg);
	pthread_mutex_unlock(&lock);
	return 0;
}

int fake_open(const char *path, int flags, int mode)
{
	const char *node = getenv("FAKE_RM_NODE");

	if (strncmp(path, RM_CARD_NODE, strlen(RM_CARD_NODE)) != 0)
		return openat(AT_FDCWD, path, flags, mode);
	/* These are polled for events. */
	if (strcmp(path, RM_NODE) != 0)
		return eventfd(0, EFD_CLOEXEC);
	if (node)
		return openat(AT_FDCWD, node, flags);
	errno = ENOENT;
	return getenv("CUDA_FAKE_RM") ? memfd_create("rm", MFD_CLOEXEC) : -1;
}
