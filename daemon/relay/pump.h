/* SPDX-License-Identifier: MIT */
/*
 * Joins one end of a local channel to the other relay. It passes messages on
 * without decoding them, and turns each struct vgpu_push into a window's data.
 */
#ifndef RELAY_PUMP_H
#define RELAY_PUMP_H

#include "daemon/relay/peer.h"
#include "libvgpu/transport/endpoint.h"
#include "libvgpu/wire/spin.h"
#include "libvgpu/wire/stream.h"

enum pump_end {
	PUMP_RUNNING,
	PUMP_DONE, /* as its owner has said */
	PUMP_CHANNEL_ENDED,
	PUMP_CLOSED,
	PUMP_SILENT,
	PUMP_BROKEN, /* by what the peer or the local end has sent */
};

struct pump {
	struct peer peer;
	enum pump_end end;

	/* The owner's */
	int control; /* a descriptor to watch */
	void (*on_control)(struct pump *pump);
	/* For a FRAME_CALL, _ANSWER or _END, with its payload in peer.in. */
	void (*on_frame)(struct pump *pump, const struct frame *frame);
	struct vgpu_endpoint local;
	struct pump_window {
		char *data; /* NULL for an id that is not in use */
		uint64_t bytes;
	} windows[VGPU_WINDOWS_MAX];

	/* A call or answer that waits for room, if it has a kind */
	struct frame call;
	_Alignas(8) char call_payload[FRAME_BYTES_MAX];

	bool has_rings;
	uint64_t hung_up_at; /* when the local mediator did, or 0 */
	struct vgpu_stream stream;
	struct vgpu_spin spin;
	uint64_t credit; /* ours, to send with */
	uint64_t uncredited; /* bytes that have come since we last gave any */
	/* The start of the ring's next message, or what is left of a push */
	struct vgpu_push head;
	size_t head_bytes, message_left;
	bool is_pushing;
};

void pump_init(struct pump *pump, SSL *ssl, int fd);
/* Once @local has its rings and events. We are that @side of them. */
void pump_start_rings(struct pump *pump, enum vgpu_side side);
/* Sends @call_payload. There must be no other call or answer waiting. */
void pump_call(struct pump *pump, enum frame_kind kind, uint64_t value,
	       size_t bytes);
/* False if there is no such window, or its data is being sent. */
bool pump_unmap(struct pump *pump, uint32_t id);

/* Does what can be done without waiting. True if there was anything. */
bool pump_step(struct pump *pump);
enum pump_end pump_run(struct pump *pump);

#endif
