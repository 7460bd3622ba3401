// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/worker/isolated/backend.h"
#include "daemon/worker/isolated/card.h"
#include "daemon/worker/isolated/claim.h"
#include "daemon/worker/isolated/debt.h"
#include "daemon/worker/isolated/doorbell.h"
#include "daemon/worker/isolated/escape.h"
#include "daemon/worker/isolated/registry.h"
#include "daemon/worker/isolated/share.h"
#include "daemon/worker/isolated/sibling.h"
#include "daemon/worker/isolated/uvm.h"

/* A pause ends with no word to the loop, and so does a call's wait. */
#define ISOLATED_LOOK_NS NSEC_PER_MSEC

const char *isolated_obstacle;
static bool isolated_is_held;
static struct vgpu_nv_call *isolated_waiting;
static char isolated_failure[RM_WHY_SIZE];

/* NVIDIA's library is never started. It only shows the way to the kernel. */
void isolated_open(const char *library, const char *uuid,
		   void (*loaded)(void *handle))
{
	void *vendor = isolated_obstacle ? NULL : dlopen(library, RTLD_LAZY);

	if (!vendor) {
		snprintf(isolated_failure, sizeof(isolated_failure), "%s",
			 isolated_obstacle ?: dlerror());
		return;
	}
	share_bind(vendor);
	if (!card_open(uuid, isolated_failure))
		return;
	*isolated_failure = '\0';
	if (!sibling_open())
		snprintf(isolated_failure, sizeof(isolated_failure),
			 "vgpud's state folder takes no lock or no socket: %m");
}

void isolated_heed(void)
{
	if (!registry_open())
		log_fatal("cannot open the list of its vGPU's workers: %m");
	loop_account.is_frozen = registry_has_orphans;
}

/* Returns why it cannot, or NULL. */
static const char *isolated_start(void)
{
	int err;

	if (*isolated_failure)
		return isolated_failure;
	if (!share_start())
		return "its card is not steered (see 'vgpuctl doctor')";
	err = vgpu_endpoint_call(&loop_end, VGPU_IOC_SKIP_METERING, NULL);
	if (err == -EBUSY)
		return "it has a limit on bandwidth";
	if (err == -ENOTTY)
		return "the mediator that runs is too old";
	return err ? strerror(-err) : NULL;
}

static void isolated_hello(const struct vgpu_nv_hello *hello)
{
	const char *why = isolated_start();
	struct vgpu_info info = { 0 };

	if (why) {
		backend_complain("this vGPU serves no isolated tenant: %s",
				 why);
		backend_answer(hello->ticket, -ENODEV);
		return;
	}
	vgpu_endpoint_call(&loop_end, VGPU_IOC_GET_INFO, &info);
	backing_limit = backing_limit ?:
				vgpu_aperture_bytes(info.memory_limit_bytes);
	sibling_start();
	backend_greet((const void *)hello, VGPU_NV_MAJOR, VGPU_NV_MINOR, 0,
		      false);
}

static void isolated_open_node(const struct vgpu_nv_open *message)
{
	int err = node_open(message->id, message->node);

	backend_answer_data(message->ticket, err,
			    err ? 0 : node_find(message->id)->key, NULL, 0);
}

/* False if it must wait. */
static bool isolated_try_call(const struct vgpu_nv_call *message)
{
	struct tenant_call call = {
		.node = node_find(message->file),
		.request = message->request,
		.pieces = message->pieces,
		.pieces_bytes = message->pieces_count,
		.offer = { message->window, message->offset, message->bytes,
			   message->lacks_window },
		.descriptor = message->descriptor,
		.key = message->key,
		.has_waited = isolated_waiting,
	};

	if (!call.node)
		call.result = -EBADF;
	else if (call.node->kind == VGPU_NV_NODE_UVM)
		uvm_call(&call, message->argument);
	else
		escape_call(&call, message->argument);
	claim_settle();
	if (call.is_waiting) {
		call_end(&call);
		return false;
	}
	backing_decline(&call.offer);
	call_answer(&call, message->ticket);
	return true;
}

static void isolated_call(const struct vgpu_nv_call *message)
{
	const struct vgpu_layouts *side = &vgpu_nv_commands;
	void *room;

	if (isolated_try_call(message))
		return;
	room = must_have(malloc(vgpu_message_bytes(side, &message->header)));
	isolated_waiting =
		(void *)vgpu_message_copy(side, &message->header, room);
}

/* As the driver's own nodes do, one serves a single mapping of what it was told. */
static bool isolated_find_place(struct tenant_call *call,
				const struct vgpu_nv_map *message,
				struct vgpu_nv_place *place)
{
	const struct node *node = call->node;
	const struct backing *backing;

	if (node->kind == VGPU_NV_NODE_UVM) {
		backing =
			uvm_map(call, message->map_offset, message->map_bytes);
	} else if (message->map_offset || !node->map_bytes ||
		   message->map_bytes >
			   ALIGN_UP(node->map_bytes, VGPU_NV_PAGE)) {
		return call_refuse(call, 0, "an mmap() that was not prepared");
	} else if (node->maps_doorbell) {
		return true;
	} else {
		backing = backing_of(node->maps);
		place->offset = node->map_offset;
	}
	if (!backing)
		return false;
	place->window = backing->window->query.id;
	place->offset += backing->offset;
	return true;
}

static void isolated_map(const struct vgpu_nv_map *message)
{
	struct tenant_call call = {
		.node = node_find(message->file),
		.offer = { message->window, message->offset, message->bytes,
			   message->lacks_window },
	};
	struct vgpu_nv_place place = { 0 };
	bool is_found = call.node &&
			isolated_find_place(&call, message, &place);

	if (!call.node)
		call.result = -EBADF;
	claim_settle();
	backing_decline(&call.offer);
	if (is_found)
		backend_answer_data(message->ticket, VGPU_NV_DONE, 0, &place,
				    sizeof(place));
	else
		call_answer(&call, message->ticket);
}

static void isolated_handle(const struct vgpu_header *message)
{
	const struct vgpu_nv_unmap *unmap = (const void *)message;

	if (backend_handle_common(message, VGPU_NV_HELLO))
		return;
	switch (message->opcode) {
	case VGPU_NV_HELLO:
		return isolated_hello((const void *)message);
	case VGPU_NV_OPEN:
		return isolated_open_node((const void *)message);
	case VGPU_NV_CALL:
		return isolated_call((const void *)message);
	case VGPU_NV_MAP:
		return isolated_map((const void *)message);
	case VGPU_NV_UNMAP:
		return uvm_unmap(unmap->address, unmap->bytes);
	case VGPU_NV_ARMED:
		loop_expect_silence();
		return doorbell_armed();
	case VGPU_NV_WAKE:
		loop_expect_silence();
		return doorbell_wake();
	default:
		log_fatal("the client sent a message that is not for us");
	}
}

/* Some calls start channels, so none is taken while those are to stand still. */
static bool isolated_is_full(void)
{
	return isolated_is_held || isolated_waiting;
}

static bool isolated_advance(uint64_t now)
{
	static uint64_t reviewed_at;
	bool was_full = isolated_is_full();

	/* A client that never falls silent keeps the loop from settling. */
	if (now >= reviewed_at + DEBT_LOOK_NS) {
		reviewed_at = now;
		debt_review(now);
	}
	isolated_is_held = share_is_paused();
	if (isolated_waiting && isolated_try_call(isolated_waiting)) {
		free(isolated_waiting);
		isolated_waiting = NULL;
	}
	return was_full && !isolated_is_full();
}

static uint64_t isolated_settle(uint64_t now, bool quiet)
{
	uint64_t due = doorbell_review(now);
	uint64_t polled = vgpu_gate_poll(&loop_gate, false, now);
	uint64_t reviewed = debt_review(now);

	if (isolated_waiting || (isolated_is_held && !share_steerer.halted))
		due = MIN(due, now + ISOLATED_LOOK_NS);
	return MIN(MIN(due, reviewed), polled);
}

void isolated_serve(int channel, unsigned int build_ms)
{
	static const struct loop_backend backend = {
		.commands = &vgpu_nv_commands,
		.replies = &vgpu_nv_replies,
		.handle = isolated_handle,
		.full = isolated_is_full,
		.advance = isolated_advance,
		.settle = isolated_settle,
	};

	loop_observe(&share_observer);
	loop_run(channel, &backend);
}
