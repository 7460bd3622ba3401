// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/mediator/activity.h"
#include "daemon/mediator/call.h"
#include "daemon/mediator/client.h"
#include "daemon/mediator/status.h"
#include "daemon/mediator/window.h"
#include "daemon/shared/listener.h"
#include "daemon/shared/pass.h"
#include "daemon/shared/service.h"

/* A process that only enumerates has a connection and no channel. */
#define CLIENTS_MAX (4 * VGPU_CHANNELS_MAX)
/* Long enough that pausing and resuming cost little beside the requests. */
#define CLIENT_PAUSE_MS 50

static void client_close(struct client *client)
{
	int fd = event_get_fd(client->readable);

	if (client->channel)
		channel_lose_client(client->channel);
	event_free(client->readable);
	close(fd);
	client->instance->client_count--;
	list_del(&client->node);
	free(client);
}

void client_close_those(struct instance *instance, client_answer_fn answer)
{
	struct client *client, *ahead;

	list_for_each_safe(client, ahead, &instance->clients, node)
		if (client->answer == answer)
			client_close(client);
}

void client_close_all(struct instance *instance)
{
	struct client *client, *ahead;

	list_for_each_safe(client, ahead, &instance->clients, node)
		client_close(client);
	if (instance->served_again)
		event_free(instance->served_again);
	instance->served_again = NULL;
}

static void client_serve_again(int fd, short what, void *data)
{
	struct instance *instance = data;
	struct client *client;

	evconnlistener_enable(instance->listener);
	list_for_each(client, &instance->clients, node)
		event_add(client->readable, NULL);
}

static void client_charge(struct instance *instance, uint64_t since)
{
	struct timeval pause;
	struct channel *channel;
	struct client *client;

	service_charge(&instance->service, since);
	if (!service_wait_ms(&instance->service))
		return;
	pause = timeval_ms(service_wait_ms(&instance->service) +
			   CLIENT_PAUSE_MS);
	if (event_add(instance->served_again, &pause))
		return;
	evconnlistener_disable(instance->listener);
	list_for_each(client, &instance->clients, node)
		event_del(client->readable);
	list_for_each(channel, &instance->channels, node)
		status_tell_rationed(channel);
}

int client_answer(struct client *client, struct call *call)
{
	struct channel *channel = client->channel;
	struct instance *instance = client->instance;
	int result;

	switch (call->header.cmd) {
	case VGPU_IOC_WINDOW_ALLOC:
	case VGPU_IOC_WINDOW_SHARE:
		return channel ? window_alloc(channel, call) : -ENOTCONN;
	case VGPU_IOC_WINDOW_FREE:
		if (call->window.flags)
			return -EINVAL;
		return channel ? window_free(channel, call->window.id) :
				 -ENOTCONN;
	default:
		instance_lock(instance);
		result = call_answer(call, instance, channel, SIDE_CLIENT);
		instance_unlock(instance);
		return result;
	}
}

/* A connection may outlast its process, whose number is then used again. */
static pid_t client_process(const struct client *client)
{
	return process_is_same(client->pid, client->identity) ? client->pid : 0;
}

static int client_answer_program(struct client *client, struct call *call)
{
	struct instance *instance = client->instance;
	int result;

	switch (call->header.cmd) {
	case VGPU_IOC_OPEN_CHANNEL:
		if (client->channel)
			return -EBUSY;
		return channel_open(instance, client_process(client), NULL, 0,
				    &client->channel);
	case VGPU_IOC_OPEN_DIRECT:
		if (client->channel)
			return -EBUSY;
		result = channel_open_direct(instance, client_process(client),
					     client->user,
					     event_get_fd(client->readable));
		client->is_done = !result;
		return result;
	case VGPU_SOCKET_ASK_FOR_PASS:
		pass_give(client_process(client), client->user);
		return 0;
	case VGPU_IOC_GET_ACTIVITY:
		return activity_answer(call, instance, client->pid);
	default:
		return client_answer(client, call);
	}
}

static int client_reply(struct client *client, struct call *call)
{
	int err;

	client->gift = -1;
	err = call_reply(event_get_fd(client->readable), call,
			 client->answer(client, call));
	if (client->gift >= 0)
		close(client->gift);
	return err;
}

/* A program may make and release a pinned buffer for each kernel. */
static bool client_is_at_own_cost(struct instance *instance, unsigned int cmd)
{
	bool is_own;

	if (cmd != VGPU_IOC_WINDOW_ALLOC && cmd != VGPU_IOC_WINDOW_FREE)
		return false;
	instance_lock(instance);
	is_own = scheduler_is_at_own_cost_locked(instance);
	instance_unlock(instance);
	return is_own;
}

static void client_on_request(int fd, short what, void *data)
{
	uint64_t since = bucket_thread_ns();
	struct client *client = data;
	struct instance *instance = client->instance;
	struct call call;
	int err = call_receive(fd, &call);

	if (err == -EAGAIN)
		return;
	if (err || client_reply(client, &call) || client->is_done)
		client_close(client);
	if (err || !client_is_at_own_cost(instance, call.header.cmd))
		client_charge(instance, since);
}

static void client_identify(struct client *client, int fd)
{
	struct ucred peer = {};
	socklen_t bytes = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &bytes);
	/* Older gVisor names whoever asks. */
	client->pid = peer.pid == getpid() ? 0 : peer.pid;
	client->user = peer.uid;
	process_identity(client->pid, client->identity);
}

int client_add(struct instance *instance, int fd, client_answer_fn answer)
{
	struct client *client = NULL;

	if (instance->client_count < CLIENTS_MAX)
		client = calloc(1, sizeof(*client));
	if (client)
		client->readable = event_new(instance->mediator->base, fd,
					     EV_READ | EV_PERSIST,
					     client_on_request, client);
	if (!client || !client->readable) {
		free(client);
		close(fd);
		return -EUSERS;
	}
	client->instance = instance;
	client->answer = answer;
	client_identify(client, fd);
	instance->client_count++;
	list_add_tail(&client->node, &instance->clients);
	if (!event_add(client->readable, NULL))
		return 0;
	client_close(client);
	return -ENOMEM;
}

static void client_accept(struct evconnlistener *listener, int fd,
			  struct sockaddr *address, int length, void *instance)
{
	uint64_t since = bucket_thread_ns();

	client_add(instance, fd, client_answer_program);
	client_charge(instance, since);
}

int client_listen(struct instance *instance)
{
	instance->served_again = evtimer_new(instance->mediator->base,
					     client_serve_again, instance);
	if (!instance->served_again)
		return -ENOMEM;
	return listener_adopt(&instance->listener, instance->mediator->base,
			      listener_bind(instance->mediator->dir,
					    instance->label.name,
					    SOCK_SEQPACKET),
			      client_accept, instance);
}
