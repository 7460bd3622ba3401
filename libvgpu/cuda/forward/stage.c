// SPDX-License-Identifier: MIT
/* Ordinary memory crosses in pieces, so that copying and the bus overlap. */
#include <stdlib.h>

#include "libvgpu/cuda/forward/work.h"
#include "libvgpu/line/copier.h"
#include "libvgpu/wire/region.h"

#define STAGE_PIECE_BYTES (4 * MIB)
/* The staging heap always has so much. */
#define STAGE_SMALL_PIECE_BYTES MIB

struct transfer {
	struct session *session;
	const struct vgpu_cu_copy *whole;
	size_t side; /* the program's */
	uint64_t origin[3], size[3]; /* of the next piece */
	uint64_t piece_bytes;
	struct extent *extent;
	unsigned int reads; /* under way */
	int err;
};

struct piece {
	struct ticket ticket;
	struct extent *extent;
	struct transfer
		*reader; /* NULL for a write, which may outlast its call */
	char *data;
	uint64_t size[3], packed[2];
};

static void stage_arrived(struct line *line, struct ticket *ticket)
{
	struct piece *piece = container_of(ticket, struct piece, ticket);
	struct session *session = container_of(line, struct session, line);
	struct transfer *reader = piece->reader;

	if (!reader) {
		session->late_error = session->late_error ?: ticket->status;
	} else {
		if (!ticket->status)
			copier_copy(piece->data, &reader->whole->pitch[2],
				    piece->extent->place.data, piece->packed,
				    piece->size);
		reader->err = reader->err ?: ticket->status;
		reader->reads--;
	}
	heap_free(piece->extent);
	free(ticket->data);
	free(piece);
}

/* A piece is a part of a row, or whole rows of one slice. */
static bool stage_has_room(void *data)
{
	struct transfer *transfer = data;
	struct heap *heap = &transfer->session->staging;
	const uint64_t *all = transfer->whole->size;
	uint64_t *size = transfer->size;

	size[0] = MIN(all[0] - transfer->origin[0], transfer->piece_bytes);
	size[1] = size[0] < all[0] ? 1 :
				     MIN(all[1] - transfer->origin[1],
					 transfer->piece_bytes / size[0]);
	size[2] = 1;
	transfer->extent = heap_alloc(heap, size[0] * size[1]);
	if (transfer->extent || heap->used)
		return transfer->extent;
	if (transfer->piece_bytes == STAGE_SMALL_PIECE_BYTES)
		return true;
	transfer->piece_bytes = STAGE_SMALL_PIECE_BYTES;
	return stage_has_room(transfer);
}

static void stage_send(struct transfer *transfer, struct piece *piece)
{
	struct vgpu_cu_copy message = *transfer->whole;
	struct line *line = &transfer->session->line;
	const struct place *place = &piece->extent->place;
	struct vgpu_push push = { .window = place->window,
				  .offset = place->offset,
				  .bytes = piece->packed[1] };
	size_t side = transfer->side;

	for (size_t i = 0; i < 2; i++)
		message.address[i] += vgpu_region_offset(transfer->origin,
							 &message.pitch[2 * i]);
	piece->data = (char *)message.address[side];
	if (side) {
		piece->reader = transfer;
		transfer->reads++;
	} else {
		copier_copy(place->data, piece->packed, piece->data,
			    message.pitch, piece->size);
		if (line->is_remote)
			line_send(line, &push.header);
	}
	message.window[side] = place->window;
	message.address[side] = place->offset;
	message.pitch[2 * side] = piece->packed[0];
	message.pitch[2 * side + 1] = piece->packed[1];
	for (size_t i = 0; i < 3; i++)
		message.size[i] = piece->size[i];
	message.until_done = true;
	message.ticket = line_add_ticket(line, &piece->ticket);
	piece->ticket.status = line_send(line, &message.header);
	if (piece->ticket.status) {
		list_del(&piece->ticket.link);
		stage_arrived(line, &piece->ticket);
	}
	line_announce(line);
}

static int stage_next_piece(struct transfer *transfer)
{
	const uint64_t *size = transfer->size;
	struct piece *piece;

	if (!line_wait(&transfer->session->line, stage_has_room, transfer))
		return CUDA_DEVICE_UNAVAILABLE;
	piece = transfer->extent ? malloc(sizeof(*piece)) : NULL;
	if (!piece) {
		heap_free(transfer->extent);
		return CUDA_OUT_OF_MEMORY;
	}
	*piece = (struct piece){
		.ticket.answered = stage_arrived,
		.extent = transfer->extent,
		.size = { size[0], size[1], size[2] },
		.packed = { size[0], size[0] * size[1] },
	};
	stage_send(transfer, piece);
	for (size_t i = 0; i < 3; i++) {
		transfer->origin[i] += size[i];
		if (i == 2 || transfer->origin[i] < transfer->whole->size[i])
			break;
		transfer->origin[i] = 0;
	}
	return transfer->session->line.lost ? CUDA_DEVICE_UNAVAILABLE :
					      transfer->err;
}

static bool stage_is_read(void *data)
{
	return !((struct transfer *)data)->reads;
}

int stage_copy(struct session *session, const struct vgpu_cu_copy *whole,
	       size_t side)
{
	struct transfer transfer = { .session = session,
				     .whole = whole,
				     .side = side,
				     .piece_bytes = STAGE_PIECE_BYTES };
	int err = CUDA_OK;

	while (!err && transfer.origin[2] < whole->size[2]) {
		err = stage_next_piece(&transfer);
		line_pump(&session->line);
	}
	/* The loss of the line answers every piece. */
	line_wait(&session->line, stage_is_read, &transfer);
	return err ?: transfer.err;
}
