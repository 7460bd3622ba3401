// SPDX-License-Identifier: MIT
#include <endian.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/time.h>
#include <unistd.h>

#include "daemon/vfio/vm.h"
#include "kmod/core/channel/channel.h"

#define VM_EVENTS 32
/* A guest that is still booting misses a request to unplug, so it is repeated. */
#define VM_UNPLUG_MS 10000
#define VM_KICK_PATIENCE_US 1000
/* In the news. A channel has its serial, which is not 0, above its index. */
#define VM_NEWS_OF_LINK 0

#define vm_of(pointer) container_of(pointer, struct vm, device.pci)

/* Once closed, it keeps its places in the aperture until its worker has gone. */
struct channel {
	struct vgpu_endpoint end;
	uint64_t tag;
	bool has_lost_mediator;
};

static int vm_watch(int set, int fd, uint32_t events, epoll_data_t data)
{
	struct epoll_event event = { events, data };

	return epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

/* The mediator hangs up on a vGPU that is destroyed. */
static int vm_link_error(int err)
{
	return err == -EPIPE || err == -ECONNRESET ? -ENODEV : err;
}

static int vm_describe(struct vgpu_pci *pci, struct vgpu_info *info,
		       void *capabilities)
{
	static struct vgpu_capability_list list;
	struct vgpu_endpoint *link = &vm_of(pci)->link;
	int err = vgpu_endpoint_call(link, VGPU_IOC_GET_INFO, info);

	err = err ?: link->ops->get_capabilities(link, &list);
	if (err)
		return vm_link_error(err);
	info->capabilities_bytes = list.bytes;
	memcpy(capabilities, list.data, list.bytes);
	return 0;
}

static int vm_get_busy(struct vgpu_pci *pci, __u64 *ns)
{
	struct vgpu_activity use = {};
	int err = vgpu_endpoint_call(&vm_of(pci)->link, VM_LINK_GET_USE, &use);

	*ns = use.busy_ns;
	return vm_link_error(err);
}

static int vm_get_memory(struct vgpu_pci *pci, uint32_t index, __u64 *bytes)
{
	struct vgpu_activity use = {};
	int err = vgpu_endpoint_call(&vm_of(pci)->channels[index]->end,
				     VM_LINK_GET_USE, &use);

	*bytes = use.processes[0].memory_bytes;
	return vm_link_error(err);
}

static void vm_free_channel(struct vm *vm, struct channel *channel)
{
	epoll_ctl(vm->chores, EPOLL_CTL_DEL, channel->end.fd, NULL);
	vgpu_endpoint_close(&channel->end);
	aperture_give_all(&vm->device.aperture, channel);
	free(channel);
}

static void vm_list_channel(struct vm *vm, uint32_t index,
			    struct channel *channel)
{
	pthread_mutex_lock(&vm->device.lock);
	vm->channels[index] = channel;
	pthread_mutex_unlock(&vm->device.lock);
}

/* The mediator has then hung up on all, so no other channel can get a place. */
static bool vm_is_destroyed(const struct vm *vm)
{
	struct pollfd link = { .fd = vm->link.fd, .events = POLLRDHUP };

	return poll(&link, 1, 0) == 1;
}

/* A worker must never meet another channel's window, so on failure it stays. */
static void vm_leave(struct vm *vm, struct channel *channel,
		     enum vgpu_channel_state why)
{
	struct vgpu_window request = { .id = why };

	if (!vgpu_endpoint_call(&channel->end, VM_LINK_LEAVE, &request))
		vm_watch(vm->chores, channel->end.fd, EPOLLRDHUP,
			 (epoll_data_t){ .ptr = channel });
	else if (vm_is_destroyed(vm))
		vm_free_channel(vm, channel);
}

static void vm_close_channel(struct vgpu_pci *pci, uint32_t index,
			     enum vgpu_channel_state why)
{
	struct vm *vm = vm_of(pci);
	struct channel *channel = vm->channels[index];
	const int *events = channel->end.events;

	vm_list_channel(vm, index, NULL);
	epoll_ctl(vm->news, EPOLL_CTL_DEL, events[VGPU_SOCKET_EVENT_OWN], NULL);
	epoll_ctl(vm->news, EPOLL_CTL_DEL, events[VGPU_SOCKET_EVENT_NOTICE],
		  NULL);
	vm_leave(vm, channel, why);
}

/* Edges suffice, so nothing is ever read: a worker could make a read block. */
static int vm_hear_channel(struct vm *vm, struct channel *channel)
{
	const uint32_t edges = EPOLLIN | EPOLLRDHUP | EPOLLET;
	const epoll_data_t tag = { .u64 = channel->tag };
	const int *events = channel->end.events;

	return vm_watch(vm->news, events[VGPU_SOCKET_EVENT_OWN], edges, tag) ?:
		       vm_watch(vm->news, events[VGPU_SOCKET_EVENT_NOTICE],
				edges, tag);
}

static int vm_connect(struct vm *vm, struct vgpu_endpoint *end)
{
	struct vgpu_window request = {};
	int fd = vm->link.ops->get_window(&vm->link, VM_LINK_CONNECT, &request);
	int err = vgpu_endpoint_adopt(end, MAX(fd, -1));

	return fd < 0 ? fd : err;
}

static int vm_ask_for_channel(struct vm *vm, struct channel *channel,
			      struct extent **rings)
{
	struct vgpu_window request = {};
	int err = vm_connect(vm, &channel->end);

	if (err)
		return err;
	err = aperture_take(&vm->device.aperture, channel, VGPU_RINGS_BYTES,
			    rings);
	if (err)
		return err;
	(*rings)->place.window = VGPU_WINDOW_RINGS;
	request.offset = (*rings)->place.offset;
	return aperture_fill(&vm->device.aperture, *rings) ?:
		       vgpu_endpoint_call(&channel->end, VM_LINK_OPEN,
					  &request);
}

static int vm_open_channel(struct vgpu_pci *pci, uint32_t index,
			   struct vgpu_pci_place *place)
{
	struct channel *channel = malloc(sizeof(*channel));
	struct vm *vm = vm_of(pci);
	struct extent *rings;
	int err;

	if (!channel)
		return -ENOMEM;
	err = vm_ask_for_channel(vm, channel, &rings);
	if (err) {
		vm_free_channel(vm, channel);
		return vm_link_error(err);
	}
	err = vgpu_endpoint_start_direct(&channel->end);
	if (err) {
		vm_leave(vm, channel, VGPU_CHANNEL_CLIENT_GONE);
		return vm_link_error(err);
	}
	channel->tag = ++vm->last_serial * VGPU_CHANNELS_MAX + index;
	pci->shared->states[index] = htole32(VGPU_CHANNEL_WAITING);
	vm_list_channel(vm, index, channel);
	*place = rings->place;
	if (!vm_hear_channel(vm, channel))
		return 0;
	vm_close_channel(pci, index, VGPU_CHANNEL_CLIENT_GONE);
	return -ENOMEM;
}

static int vm_free_window(struct vgpu_pci *pci, uint32_t index, uint32_t id)
{
	struct aperture *aperture = &vm_of(pci)->device.aperture;
	struct channel *channel = vm_of(pci)->channels[index];
	struct vgpu_window request = { .id = id };
	int err = vgpu_endpoint_call(&channel->end, VGPU_IOC_WINDOW_FREE,
				     &request);
	struct extent *extent = aperture_find(aperture, channel, id);

	if (err && extent && id != VGPU_WINDOW_RINGS &&
	    vm_is_destroyed(vm_of(pci)))
		err = 0;
	if (!err)
		aperture_give(aperture, extent);
	/* Its worker has it mapped still, so it goes only with its channel. */
	return err == -EBUSY ? -EINVAL : err;
}

/* -ENOENT if the window must be made. Nothing may fail once the mediator agrees. */
static int vm_join_window(struct vm *vm, struct channel *channel,
			  struct vgpu_shared_window request,
			  struct vgpu_pci_place *place)
{
	struct extent *extent = malloc(sizeof(*extent));
	int err;

	if (!extent)
		return -ENOMEM;
	err = vgpu_endpoint_call(&channel->end, VGPU_IOC_WINDOW_SHARE,
				 &request);
	if (err) {
		free(extent);
		return err;
	}
	*place = (struct vgpu_pci_place){ .window = request.window.id,
					  .flags = VGPU_WINDOW_IS_JOINED,
					  .offset = request.window.offset,
					  .bytes = request.window.bytes };
	*extent = (struct extent){ .owner = channel, .place = *place };
	aperture_join(&vm->device.aperture, extent);
	return 0;
}

static int vm_alloc_window(struct vgpu_pci *pci, uint32_t index, __u64 bytes,
			   __u64 key, struct vgpu_pci_place *place)
{
	struct vgpu_shared_window request = {
		{ .bytes = ALIGN_UP(bytes, getpagesize()) }, key
	};
	struct aperture *aperture = &vm_of(pci)->device.aperture;
	struct channel *channel = vm_of(pci)->channels[index];
	struct extent *extent;
	int err = key ? vm_join_window(vm_of(pci), channel, request, place) :
			-ENOENT;

	if (err != -ENOENT)
		return err;
	err = aperture_take(aperture, channel, request.window.bytes, &extent);
	if (err)
		return err;
	request.window.offset = extent->place.offset;
	err = vgpu_endpoint_call(
		&channel->end,
		key ? VGPU_IOC_WINDOW_SHARE : VGPU_IOC_WINDOW_ALLOC, &request);
	if (err) {
		aperture_give(aperture, extent);
		return err;
	}
	extent->place.window = request.window.id;
	*place = extent->place;
	/* Only now, when the mediator has held it to the vGPU's bound. */
	err = aperture_fill(aperture, extent);
	if (err)
		vm_free_window(pci, index, request.window.id);
	return err;
}

static void vm_wipe(struct vgpu_pci *pci)
{
	aperture_wipe(&vm_of(pci)->device.aperture);
}

static void vm_interrupt(struct vgpu_pci *pci)
{
	device_interrupt(&vm_of(pci)->device);
}

static void vm_on_alarm(int number)
{
}

/* A worker can make its eventfd block, and an alarm then breaks the write off. */
static void vm_kick_locked(struct vgpu_pci *pci, uint32_t index)
{
	static const struct itimerval off, on = {
		.it_interval.tv_usec = VM_KICK_PATIENCE_US,
		.it_value.tv_usec = VM_KICK_PATIENCE_US,
	};
	struct channel *channel = vm_of(pci)->channels[index];

	if (!channel)
		return;
	setitimer(ITIMER_REAL, &on, NULL);
	channel->end.ops->kick(&channel->end);
	setitimer(ITIMER_REAL, &off, NULL);
}

static const struct vgpu_pci_ops vm_pci_ops = {
	.describe = vm_describe,
	.get_busy = vm_get_busy,
	.get_memory = vm_get_memory,
	.open = vm_open_channel,
	.close = vm_close_channel,
	.alloc = vm_alloc_window,
	.free = vm_free_window,
	.wipe = vm_wipe,
	.interrupt = vm_interrupt,
	.kick_locked = vm_kick_locked,
};

void *vm_run_jobs(void *data)
{
	struct vm *vm = data;
	struct epoll_event chore;
	eventfd_t count;

	for (;;) {
		if (epoll_wait(vm->chores, &chore, 1, -1) != 1)
			continue;
		if (chore.data.ptr) {
			pthread_mutex_lock(&vm->device.job_lock);
			vm_free_channel(vm, chore.data.ptr);
			pthread_mutex_unlock(&vm->device.job_lock);
		} else {
			eventfd_read(vm->device.wake, &count);
			device_run_job(&vm->device);
		}
	}
	return NULL;
}

/* False if the news is of a channel that has been closed since. */
static bool vm_tell_guest_locked(struct vm *vm, const struct epoll_event *news)
{
	uint32_t index = news->data.u64 % VGPU_CHANNELS_MAX, state;
	struct vgpu_pci_shared *shared = vm->device.pci.shared;
	struct channel *channel = vm->channels[index];

	if (!channel || channel->tag != news->data.u64)
		return false;
	state = __atomic_load_n(&channel->end.status->state, __ATOMIC_ACQUIRE);
	if (news->events & EPOLLRDHUP && !vgpu_core_channel_has_ended(state))
		channel->has_lost_mediator = true;
	if (channel->has_lost_mediator)
		state = VGPU_CHANNEL_DISCONNECTED;
	__atomic_store_n(&shared->states[index], htole32(state),
			 __ATOMIC_RELAXED);
	__atomic_fetch_or(&shared->pending[index / 32],
			  htole32(1U << index % 32), __ATOMIC_SEQ_CST);
	return true;
}

void *vm_pass_news(void *data)
{
	struct epoll_event news[VM_EVENTS];
	struct vm *vm = data;
	int patience = -1;

	for (;;) {
		int count = epoll_wait(vm->news, news, VM_EVENTS, patience);
		bool interrupts = false, unplugs = !count;

		pthread_mutex_lock(&vm->device.lock);
		for (int i = 0; i < count; i++) {
			if (news[i].data.u64 == VM_NEWS_OF_LINK)
				unplugs = true;
			else
				interrupts |=
					vm_tell_guest_locked(vm, news + i);
		}
		pthread_mutex_unlock(&vm->device.lock);
		if (interrupts)
			device_interrupt(&vm->device);
		if (unplugs) {
			device_raise(&vm->device, VFIO_PCI_REQ_IRQ_INDEX);
			patience = VM_UNPLUG_MS;
		}
	}
	return NULL;
}

static int vm_init_device(struct vm *vm)
{
	struct vgpu_window request = { .id = VGPU_WINDOW_RINGS };
	void *counters;
	int fd, err = vgpu_endpoint_map(&vm->link, VM_LINK_GET_COUNTERS,
					&request, &counters);

	if (err)
		return err;
	fd = vm->link.ops->get_window(&vm->link, VM_LINK_GET_APERTURE,
				      &request);
	return fd < 0 ? fd :
			device_init(&vm->device, &vm_pci_ops, fd, request.bytes,
				    counters);
}

void vm_quit(struct vm *vm)
{
	struct vgpu_window request = {};

	vgpu_endpoint_call(&vm->last_word, VM_LINK_QUIT, &request);
	aperture_clear_for_good(&vm->device.aperture);
}

int vm_init(struct vm *vm, int link)
{
	int err = vgpu_endpoint_adopt(&vm->link, link) ?: vm_init_device(vm);

	err = err ?: vm_connect(vm, &vm->last_word);
	if (err)
		return err;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = vm_on_alarm },
		  NULL);
	vm->news = epoll_create1(EPOLL_CLOEXEC);
	vm->chores = epoll_create1(EPOLL_CLOEXEC);
	if (vm->news < 0 || vm->chores < 0)
		return -errno;
	return vm_watch(vm->chores, vm->device.wake, EPOLLIN, (epoll_data_t){ .ptr = NULL }) ?:
		       vm_watch(vm->news, link, EPOLLRDHUP | EPOLLONESHOT,
				(epoll_data_t){ .u64 = VM_NEWS_OF_LINK });
}
