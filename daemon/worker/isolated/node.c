// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/claim.h"
#include "daemon/worker/isolated/doorbell.h"
#include "daemon/worker/isolated/node.h"
#include "daemon/worker/isolated/registry.h"
#include "daemon/worker/isolated/share.h"
#include "libvgpu/base/thread.h"
#include "libvgpu/nvidia/calls.h"

#define NODE_FILES_MAX 1024
#define NODE_CLIENTS_MAX 64

static struct {
	uint32_t handle;
	struct node *node; /* NULL for a vacant one */
} clients[NODE_CLIENTS_MAX];

static struct list nodes = { &nodes, &nodes };
static unsigned int node_count;
static int node_epoll = -1;

void node_prepare_map(struct node *node, struct vidmem *memory, uint64_t offset,
		      uint64_t bytes)
{
	pthread_mutex_lock(&vidmem_lock);
	vidmem_put(node->maps);
	pthread_mutex_unlock(&vidmem_lock);
	node->maps_doorbell = false;
	node->maps = memory;
	node->map_offset = offset;
	node->map_bytes = bytes;
}

/* Closing would free its clients too, but behind the back of the ledger. */
static void node_destroy(struct object *object)
{
	struct node *node = container_of(object, struct node, object);

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		struct rm_free request = { clients[i].handle, 0,
					   clients[i].handle };

		if (clients[i].node != node)
			continue;
		if (calls_foreign(node->fd, RM_FREE, &request) ||
		    request.status)
			log_fatal("the driver does not free a client: %#x",
				  request.status);
		node_remove_client(clients[i].handle);
	}
	claim_settle();
	export_end(&node->export, node->fd);
	doorbell_forget_freed();
	share_restate();
	node_prepare_map(node, NULL, 0, 0);
	if (node->is_polled)
		epoll_ctl(node_epoll, EPOLL_CTL_DEL, node->fd, NULL);
	if (node->card_fd >= 0)
		close(node->card_fd);
	close(node->fd);
	list_del(&node->link);
	node_count--;
}

static const struct object_type node_type = { node_destroy };

static int node_open_real(uint32_t kind)
{
	char path[32];

	if (kind == VGPU_NV_NODE_CONTROL)
		return rm_open_node();
	if (kind == VGPU_NV_NODE_UVM)
		return rm_open_path(UVM_NODE);
	errno = ENOENT;
	snprintf(path, sizeof(path), RM_CARD_NODE "%u", card.minor);
	return kind == card.minor ? rm_open_path(path) : -1;
}

int node_open(uint32_t id, uint32_t kind)
{
	struct node *node;
	int fd;

	if (node_count == NODE_FILES_MAX)
		return -ENFILE;
	fd = node_open_real(kind);
	if (fd < 0)
		return -errno;
	node = object_new(&node_type, sizeof(*node));
	node->id = id;
	node->kind = kind;
	node->fd = fd;
	node->card_fd = -1;
	node->key = registry_new_key();
	list_add_tail(&node->link, &nodes);
	node_count++;
	object_name(id, &node->object);
	return 0;
}

struct node *node_find(uint32_t id)
{
	return object_find(id, &node_type);
}

struct node *node_of_key(uint64_t key)
{
	struct node *node;

	list_for_each(node, &nodes, link)
		if (node->key == key)
			return node;
	return NULL;
}

/* Polling the real file takes its event, so only this thread does that. */
static void *node_pass_events(void *unused)
{
	for (;;) {
		struct epoll_event event;
		struct vgpu_nv_event reply = { .header.opcode = VGPU_NV_EVENT };

		if (epoll_wait(node_epoll, &event, 1, -1) != 1)
			continue;
		reply.file = event.data.u32;
		loop_send_from_outside(&reply.header);
	}
	return NULL;
}

int node_poll(struct node *node)
{
	struct epoll_event event = { EPOLLIN | EPOLLPRI | EPOLLET,
				     .data.u32 = node->id };

	if (node->is_polled)
		return 0;
	if (node_epoll < 0) {
		node_epoll = epoll_create1(EPOLL_CLOEXEC);
		if (node_epoll < 0 ||
		    !vgpu_thread_start(node_pass_events, NULL))
			log_fatal("cannot start a thread");
	}
	node->is_polled =
		!epoll_ctl(node_epoll, EPOLL_CTL_ADD, node->fd, &event);
	return node->is_polled ? 0 : -errno;
}

static size_t node_find_vacancy(void)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(clients) && clients[i].node)
		i++;
	return i;
}

bool node_has_room_for_client(void)
{
	return node_find_vacancy() < ARRAY_SIZE(clients);
}

void node_add_client(struct node *node, uint32_t handle)
{
	size_t i = node_find_vacancy();

	clients[i].handle = handle;
	clients[i].node = node;
	registry_set_client(handle, true);
}

void node_remove_client(uint32_t handle)
{
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		if (clients[i].handle == handle)
			clients[i].node = NULL;
	registry_set_client(handle, false);
}

struct node *node_of_client(uint32_t handle)
{
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		if (clients[i].node && clients[i].handle == handle)
			return clients[i].node;
	return NULL;
}
