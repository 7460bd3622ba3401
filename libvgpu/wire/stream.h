/* SPDX-License-Identifier: MIT */
/*
 * One side of a channel's two rings, which carry messages as a stream of bytes.
 *
 * Nothing here waits: what does not fit in the ring goes to a private backlog,
 * and a message of any size arrives piece by piece. The peer is not trusted.
 * The caller serialises everything but vgpu_stream_has_news().
 */
#ifndef VGPU_STREAM_H
#define VGPU_STREAM_H

#include <stdatomic.h>

#include "libvgpu/wire/message.h"

#define VGPU_COMMAND_RING_BYTES (256 * 1024)
#define VGPU_REPLY_RING_BYTES (128 * 1024)

enum vgpu_side {
	VGPU_SIDE_CLIENT,
	VGPU_SIDE_WORKER
};

/* How soon a side looks at its rings unasked. */
enum vgpu_awake {
	VGPU_ASLEEP,
	VGPU_NAPPING, /* a worker, within about a millisecond; a client, only for results */
	VGPU_AWAKE,
};

/* A word alone in its pair of cache lines, which are fetched together. */
struct vgpu_word {
	_Alignas(128) _Atomic uint32_t value;
};

/* Counters run freely, in bytes. */
struct vgpu_side_words {
	struct vgpu_word written;
	struct vgpu_word read;
	struct vgpu_word awake; /* the peer sets it when it kicks */
	struct vgpu_word blocked; /* waits for room */
};

/* The rings' window, as in kmod/guest/nvidia/wire.h. All zeroes is its starting state. */
struct vgpu_rings {
	struct vgpu_side_words sides[2];
	_Alignas(4096) char commands[VGPU_COMMAND_RING_BYTES];
	char replies[VGPU_REPLY_RING_BYTES];
};

struct vgpu_bytes {
	char *data;
	size_t start, end, room;
};

struct vgpu_stream {
	struct vgpu_side_words *own, *peer;
	const struct vgpu_layouts *outgoing, *incoming;
	char *out;
	const char *in;
	uint32_t out_bytes, in_bytes;
	uint32_t written, peer_read; /* private copies of the counters */
	uint32_t read, peer_written;
	struct vgpu_bytes backlog, message;
	int error; /* sticky: -EPROTO or -ENOMEM */
};

/* The peer's counters at one moment. */
struct vgpu_stream_mark {
	uint32_t written, read;
	bool wants_input, wants_room;
};

void vgpu_stream_init(struct vgpu_stream *stream, struct vgpu_rings *rings,
		      enum vgpu_side side, const struct vgpu_layouts *outgoing,
		      const struct vgpu_layouts *incoming);
void vgpu_stream_uninit(struct vgpu_stream *stream);

/* -EMSGSIZE, with nothing sent, past VGPU_MESSAGE_MAX. */
int vgpu_stream_send(struct vgpu_stream *stream,
		     const struct vgpu_header *message);
/* For a relay, which passes messages on without decoding them. */
int vgpu_stream_send_bytes(struct vgpu_stream *stream, const void *data,
			   size_t bytes);
/* Returns how many it took, @room at most. */
size_t vgpu_stream_take_bytes(struct vgpu_stream *stream, void *data,
			      size_t room);
/* Moves backlog into the ring; true if any moved. */
bool vgpu_stream_flush(struct vgpu_stream *stream);
/* A decoded private copy, valid until the next call; NULL if there is none. */
struct vgpu_header *vgpu_stream_receive(struct vgpu_stream *stream);
/* After receiving: frees the room, and says whether to kick the peer. */
bool vgpu_stream_release(struct vgpu_stream *stream);
/* After sending: whether to kick, for the peer to be at least this awake. */
bool vgpu_stream_must_kick(struct vgpu_stream *stream, enum vgpu_awake need);
/* Anything less than awake ends with a barrier: look again before sleeping. */
void vgpu_stream_set_awake(struct vgpu_stream *stream, enum vgpu_awake awake);

struct vgpu_stream_mark vgpu_stream_mark(const struct vgpu_stream *stream);
/* Whether the peer has since done what the mark waits for. */
bool vgpu_stream_has_news(const struct vgpu_stream *stream,
			  const struct vgpu_stream_mark *mark);

static inline size_t vgpu_stream_backlog(const struct vgpu_stream *stream)
{
	return stream->backlog.end - stream->backlog.start;
}

#endif
