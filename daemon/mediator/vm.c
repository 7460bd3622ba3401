// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/mediator/activity.h"
#include "daemon/mediator/client.h"
#include "daemon/mediator/vm.h"
#include "daemon/mediator/window.h"
#include "daemon/shared/listener.h"
#include "daemon/shared/log.h"
#include "daemon/shared/process.h"
#include "daemon/shared/service.h"
#include "daemon/shared/vm_link.h"
#include "libvgpu/base/file.h"

/* What starting vgpu-vfio costs the host, which counts as our own time. */
#define VM_START_NS (5 * NSEC_PER_MSEC)

/*
 * The VMM can hold the aperture's lock for as long as it likes. So we only hand
 * that file on, and vgpu-vfio fills and clears it.
 */
struct vm {
	struct window aperture, counters;
	struct vm_counters *counted;
	pid_t pid;
	struct event *ended; /* on its pidfd */
};

uint64_t vm_traps(const struct instance *instance)
{
	return instance->past_traps +
	       (instance->vm ? instance->vm->counted->traps : 0);
}

uint64_t vm_interrupts(const struct instance *instance)
{
	return instance->past_interrupts +
	       (instance->vm ? instance->vm->counted->interrupts : 0);
}

static int vm_open_channel(struct client *client, uint64_t offset)
{
	if (client->channel)
		return -EBUSY;
	return channel_open(client->instance, 0,
			    &client->instance->vm->aperture, offset,
			    &client->channel);
}

static int vm_leave_channel(struct client *client, uint32_t state)
{
	struct channel *channel = client->channel;

	if (!channel)
		return -ENOTCONN;
	channel_end(channel, state == VGPU_CHANNEL_RESET ?
				     VGPU_CHANNEL_RESET :
				     VGPU_CHANNEL_CLIENT_GONE);
	channel->farewell =
		fcntl(event_get_fd(client->readable), F_DUPFD_CLOEXEC, 0);
	client->is_done = true;
	return channel->farewell < 0 ? -errno : 0;
}

static int vm_end_channels(struct instance *instance)
{
	struct channel *channel;

	list_for_each(channel, &instance->channels, node)
		if (channel->aperture)
			channel_end(channel, VGPU_CHANNEL_CLIENT_GONE);
	return 0;
}

static int vm_answer_either(struct client *client, struct call *call)
{
	if (call->header.cmd != VM_LINK_GET_USE)
		return client_answer(client, call);
	activity_of_channel(&call->activity, client->instance, client->channel);
	return 0;
}

static int vm_answer_channel(struct client *client, struct call *call)
{
	switch (call->header.cmd) {
	case VM_LINK_OPEN:
		return vm_open_channel(client, call->window.offset);
	case VM_LINK_QUIT:
		return vm_end_channels(client->instance);
	case VM_LINK_LEAVE:
		return vm_leave_channel(client, call->window.id);
	default:
		return vm_answer_either(client, call);
	}
}

/* Returns the other end, for vgpu-vfio. */
static int vm_connect(struct instance *instance, client_answer_fn answer)
{
	int pair[2], err;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	vgpu_rights_allow(pair[0], false);
	err = client_add(instance, pair[0], answer);
	if (err)
		close(pair[1]);
	return err ?: pair[1];
}

static int vm_hand_out(struct call *call, const struct window *window)
{
	call->window.bytes = window->bytes;
	call->rights.fds[call->rights.count++] = window->fd;
	return 0;
}

static int vm_answer_link(struct client *client, struct call *call)
{
	struct instance *instance = client->instance;

	switch (call->header.cmd) {
	case VM_LINK_GET_APERTURE:
		return vm_hand_out(call, &instance->vm->aperture);
	case VM_LINK_GET_COUNTERS:
		return vm_hand_out(call, &instance->vm->counters);
	case VM_LINK_CONNECT:
		client->gift = vm_connect(instance, vm_answer_channel);
		if (client->gift < 0)
			return client->gift;
		call->rights.fds[call->rights.count++] = client->gift;
		return 0;
	default:
		return vm_answer_either(client, call);
	}
}

static void vm_free(struct instance *instance)
{
	struct vm *vm = instance->vm;
	int status = 0;

	client_close_those(instance, vm_answer_link);
	client_close_those(instance, vm_answer_channel);
	if (vm->pid > 0) {
		kill(vm->pid, SIGKILL);
		waitpid(vm->pid, &status, 0);
	}
	if (status == W_EXITCODE(VM_LINK_EXIT_PROTOCOL, 0) &&
	    !instance->has_had_bad_vmm) {
		instance->has_had_bad_vmm = true;
		log_line(
			"%s: its VMM does not speak vfio-user, and was cut off",
			instance->label.name);
	}
	if (vm->ended) {
		int pidfd = event_get_fd(vm->ended);

		event_free(vm->ended);
		close(pidfd);
	}
	if (vm->counted)
		munmap(vm->counted, vm->counters.bytes);
	if (vm->counters.bytes)
		close(vm->counters.fd);
	if (vm->aperture.bytes)
		window_close_aside(vm->aperture.fd);
	free(vm);
	instance->vm = NULL;
}

static void vm_listen_again(int fd, short what, void *data)
{
	struct instance *instance = data;

	evconnlistener_enable(instance->vm_listener);
}

static void vm_await_next(struct instance *instance)
{
	struct timeval pause = timeval_ms(service_wait_ms(&instance->service));

	if (instance->vm_listener)
		event_add(instance->vm_listens_again, &pause);
}

static void vm_on_end(int fd, short what, void *data)
{
	struct instance *instance = data;
	const struct mediator_ops *ops = instance->mediator->ops;

	instance->past_traps = vm_traps(instance);
	instance->past_interrupts = vm_interrupts(instance);
	vm_free(instance);
	vm_await_next(instance);
	ops->announce_instance(instance, VGPU_CMD_CHANGED_NTF);
	ops->collect_instance(instance);
}

static int vm_make_memory(struct vm *vm, uint64_t quota_bytes)
{
	int err = window_make(&vm->aperture, vgpu_aperture_bytes(quota_bytes));
	void *page;

	err = err ?: window_make(&vm->counters, getpagesize());
	if (err)
		return err;
	page = mmap(NULL, vm->counters.bytes, PROT_READ,
		    MAP_SHARED | MAP_POPULATE, vm->counters.fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	vm->counted = page;
	return 0;
}

static int vm_watch(struct instance *instance)
{
	struct vm *vm = instance->vm;
	int pidfd = process_open(vm->pid);

	if (pidfd < 0)
		return pidfd;
	vm->ended = event_new(instance->mediator->base, pidfd, EV_READ,
			      vm_on_end, instance);
	if (!vm->ended)
		close(pidfd);
	return !vm->ended || event_add(vm->ended, NULL) ? -ENOMEM : 0;
}

static int vm_start(struct instance *instance, char *program, int vmm)
{
	char *const argv[] = { program, instance->label.name, NULL };
	struct vm *vm = instance->vm;
	int err = vm_make_memory(vm, instance->core.limits.memory_bytes);
	int link = err ?: vm_connect(instance, vm_answer_link);

	if (link < 0)
		return link;
	vm->pid = process_fork_with_input(vmm, link, VM_LINK_FD);
	if (!vm->pid)
		process_exec(argv);
	close(link);
	return vm->pid < 0 ? vm->pid : vm_watch(instance);
}

static int vm_serve(struct instance *instance, int vmm, struct error *error)
{
	char program[PATH_MAX];
	int err = process_locate(program, VM_LINK_PROGRAM, error);

	if (err)
		return err;
	instance->vm = calloc(1, sizeof(*instance->vm));
	err = instance->vm ? vm_start(instance, program, vmm) : -ENOMEM;
	if (err && instance->vm)
		vm_free(instance);
	return err ? error_set(error, err, "%s", strerror(-err)) : 0;
}

/* The next VMM waits in the backlog, so one that replaces a killed one gets in. */
static void vm_accept(struct evconnlistener *listener, int fd,
		      struct sockaddr *address, int length, void *data)
{
	struct instance *instance = data;
	struct error error;

	evconnlistener_disable(listener);
	bucket_spend(&instance->service, vgpu_now_ns(),
		     SERVICE_PARTS * VM_START_NS);
	if (instance->vm) {
		close(fd);
		return;
	}
	if (vm_serve(instance, fd, &error)) {
		log_line("cannot give %s to a VM: %s", instance->label.name,
			 error.text);
		vm_await_next(instance);
	} else {
		instance->mediator->ops->announce_instance(
			instance, VGPU_CMD_CHANGED_NTF);
	}
	close(fd);
}

void vm_path(const struct instance *instance, char path[PATH_MAX])
{
	char uuid[UUID_STR_LEN];

	uuid_unparse_lower(instance->uuid, uuid);
	file_path(path, "%s/%s", instance->mediator->vm_dir, uuid);
}

int vm_listen(struct instance *instance)
{
	struct mediator *mediator = instance->mediator;
	char uuid[UUID_STR_LEN];
	int fd;

	instance->vm_listens_again =
		evtimer_new(mediator->base, vm_listen_again, instance);
	if (!instance->vm_listens_again)
		return -ENOMEM;
	uuid_unparse_lower(instance->uuid, uuid);
	fd = listener_bind(mediator->vm_dir, uuid, SOCK_STREAM);
	return listener_adopt(&instance->vm_listener, mediator->base, fd,
			      vm_accept, instance);
}

void vm_stop_listening(struct instance *instance)
{
	char path[PATH_MAX];

	if (instance->vm_listens_again)
		event_free(instance->vm_listens_again);
	instance->vm_listens_again = NULL;
	if (!instance->vm_listener)
		return;
	vm_path(instance, path);
	unlink(path);
	listener_close(instance->vm_listener);
	instance->vm_listener = NULL;
}
