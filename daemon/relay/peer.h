/* SPDX-License-Identifier: MIT */
/* Frames to and from the other relay. Only peer_linger() waits. */
#ifndef RELAY_PEER_H
#define RELAY_PEER_H

#include "daemon/relay/frame.h"
#include "daemon/relay/tls.h"

struct peer {
	SSL *ssl;
	int fd;
	bool is_lost;
	uint64_t heard_at, spoke_at;

	size_t out_start, out_end;
	/* A payload that follows @out, sent from where it lies */
	const char *bulk;
	size_t bulk_bytes;
	char out[2 * FRAME_BYTES_MAX];

	struct frame frame; /* that is arriving */
	size_t arrived; /* of its header and payload */
	char *place; /* of its payload: @in, unless the caller changes that */
	_Alignas(8) char in[FRAME_BYTES_MAX];
};

enum peer_news {
	PEER_NOTHING,
	PEER_PROGRESS,
	PEER_DATA_HEADER, /* set @place for it, or give up on the peer */
	PEER_FRAME,
};

void peer_init(struct peer *peer, SSL *ssl, int fd);
enum peer_news peer_receive(struct peer *peer);

/* Whether any one frame can be sent now. */
bool peer_has_room(const struct peer *peer);
/* A large @payload is not copied, and must stay until there is room again. */
void peer_send(struct peer *peer, struct frame frame, const void *payload);
/* True if anything went. */
bool peer_flush(struct peer *peer);
bool peer_is_flushed(const struct peer *peer);

/* Sends a FRAME_END, and gives it a moment to arrive. */
void peer_linger(struct peer *peer, uint32_t state, const char *why);

#endif
