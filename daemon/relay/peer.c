// SPDX-License-Identifier: MIT
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/relay/peer.h"

/* Up to this, a copy costs less than a record and a packet of its own. */
#define PEER_COPIED_DATA_MAX (16 * KIB)
#define PEER_LINGER_NS NSEC_PER_SEC

void peer_init(struct peer *peer, SSL *ssl, int fd)
{
	memset(peer, 0, offsetof(struct peer, out));
	peer->ssl = ssl;
	peer->fd = fd;
	peer->arrived = 0;
	peer->heard_at = vgpu_now_ns();
	peer->spoke_at = peer->heard_at;
}

static size_t peer_count(struct peer *peer, int done, size_t bytes)
{
	int need = done ? SSL_ERROR_NONE : SSL_get_error(peer->ssl, 0);

	peer->is_lost |= !done && need != SSL_ERROR_WANT_READ &&
			 need != SSL_ERROR_WANT_WRITE;
	return done ? bytes : 0;
}

static size_t peer_read(struct peer *peer, void *to, size_t room)
{
	size_t got = 0;
	int done = SSL_read_ex(peer->ssl, to, room, &got);

	got = peer_count(peer, done, got);
	if (got)
		peer->heard_at = vgpu_now_ns();
	peer->arrived += got;
	return got;
}

enum peer_news peer_receive(struct peer *peer)
{
	struct frame *frame = &peer->frame;
	const size_t head = sizeof(*frame);
	bool moved = peer->arrived < head;

	if (peer->is_lost)
		return PEER_NOTHING;
	if (moved) {
		if (!peer_read(peer, (char *)frame + peer->arrived,
			       head - peer->arrived))
			return PEER_NOTHING;
		if (peer->arrived < head)
			return PEER_PROGRESS;
		peer->place = peer->in;
		if (frame->kind == FRAME_DATA)
			return PEER_DATA_HEADER;
		peer->is_lost = frame->bytes > sizeof(peer->in);
	}
	if (!peer->is_lost && peer->arrived < head + frame->bytes)
		moved |= peer_read(peer, peer->place + peer->arrived - head,
				   head + frame->bytes - peer->arrived);
	if (peer->arrived < head + frame->bytes)
		return moved ? PEER_PROGRESS : PEER_NOTHING;
	peer->arrived = 0;
	return PEER_FRAME;
}

bool peer_has_room(const struct peer *peer)
{
	return !peer->bulk_bytes &&
	       sizeof(peer->out) - peer->out_end >=
		       sizeof(struct frame) + FRAME_BYTES_MAX;
}

void peer_send(struct peer *peer, struct frame frame, const void *payload)
{
	char *at = mempcpy(peer->out + peer->out_end, &frame, sizeof(frame));

	if (frame.kind == FRAME_DATA && frame.bytes > PEER_COPIED_DATA_MAX) {
		peer->bulk = payload;
		peer->bulk_bytes = frame.bytes;
	} else if (frame.bytes) {
		at = mempcpy(at, payload, frame.bytes);
	}
	peer->out_end = at - peer->out;
	peer->spoke_at = vgpu_now_ns();
}

static size_t peer_write(struct peer *peer, const void *data, size_t bytes)
{
	size_t sent = 0;
	int done = SSL_write_ex(peer->ssl, data, bytes, &sent);

	return peer_count(peer, done, sent);
}

bool peer_flush(struct peer *peer)
{
	bool moved = false;
	size_t sent = 1;

	while (sent && !peer->is_lost && !peer_is_flushed(peer)) {
		if (peer->out_start < peer->out_end) {
			sent = peer_write(peer, peer->out + peer->out_start,
					  peer->out_end - peer->out_start);
			peer->out_start += sent;
		} else {
			sent = peer_write(peer, peer->bulk, peer->bulk_bytes);
			peer->bulk += sent;
			peer->bulk_bytes -= sent;
		}
		moved |= sent;
	}
	if (peer->out_start == peer->out_end) {
		peer->out_start = 0;
		peer->out_end = 0;
	}
	return moved;
}

bool peer_is_flushed(const struct peer *peer)
{
	return peer->out_start == peer->out_end && !peer->bulk_bytes;
}

static bool peer_drain(struct peer *peer, uint64_t deadline)
{
	do
		peer_flush(peer);
	while (!peer->is_lost && !peer_is_flushed(peer) &&
	       tls_wait(peer->fd, POLLOUT, deadline));
	return !peer->is_lost && peer_is_flushed(peer);
}

void peer_linger(struct peer *peer, uint32_t state, const char *why)
{
	uint64_t deadline = vgpu_now_ns() + PEER_LINGER_NS;

	if (!peer_drain(peer, deadline))
		return;
	peer_send(peer, (struct frame){ FRAME_END, 0, strlen(why), state },
		  why);
	peer_drain(peer, deadline);
	/* Closing with input unread would reset what is still on its way. */
	shutdown(peer->fd, SHUT_WR);
	while (tls_wait(peer->fd, POLLIN, deadline) &&
	       recv(peer->fd, peer->in, sizeof(peer->in), 0) > 0)
		;
}
