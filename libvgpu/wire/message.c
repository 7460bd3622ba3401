// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "libvgpu/wire/message.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "the wire is little-endian");

struct __attribute__((may_alias)) array {
	VGPU_ARRAY(void, items);
};

static struct array *message_array(const struct vgpu_layout *layout,
				   const void *message, int index)
{
	return (struct array *)((char *)message + layout->arrays[index].offset);
}

static size_t message_array_bytes(const struct vgpu_layout *layout,
				  const void *message, int index)
{
	return message_array(layout, message, index)->items_count *
	       layout->arrays[index].item_bytes;
}

size_t vgpu_message_bytes(const struct vgpu_layouts *side,
			  const struct vgpu_header *message)
{
	const struct vgpu_layout *layout = &side->layouts[message->opcode];
	size_t bytes = layout->fixed_bytes;

	for (int i = 0; i < layout->array_count; i++)
		bytes += ALIGN_UP(message_array_bytes(layout, message, i), 8);
	return bytes;
}

void vgpu_message_encode(const struct vgpu_layouts *side,
			 const struct vgpu_header *message, vgpu_put_fn *put,
			 void *sink)
{
	static const char padding[8];
	const struct vgpu_layout *layout = &side->layouts[message->opcode];
	union {
		struct vgpu_header header;
		uint64_t words[VGPU_MESSAGE_FIXED_MAX / 8];
	} fixed;

	memcpy(&fixed, message, layout->fixed_bytes);
	fixed.header.bytes = vgpu_message_bytes(side, message);
	for (int i = 0; i < layout->array_count; i++)
		message_array(layout, &fixed, i)->items_slot = 0;
	put(sink, &fixed, layout->fixed_bytes);

	for (int i = 0; i < layout->array_count; i++) {
		size_t bytes = message_array_bytes(layout, message, i);

		if (bytes)
			put(sink, message_array(layout, message, i)->items,
			    bytes);
		if (bytes % 8)
			put(sink, padding, 8 - bytes % 8);
	}
}

int vgpu_message_decode(const struct vgpu_layouts *side,
			struct vgpu_header *message)
{
	const struct vgpu_layout *layout;
	size_t used;

	if (!message->opcode || message->opcode >= side->count)
		return -EPROTO;
	layout = &side->layouts[message->opcode];
	used = layout->fixed_bytes;
	if (!used || used > message->bytes)
		return -EPROTO;

	for (int i = 0; i < layout->array_count; i++) {
		struct array *array = message_array(layout, message, i);

		if (array->items_count > VGPU_MESSAGE_MAX)
			return -EPROTO;
		array->items = (char *)message + used;
		used += ALIGN_UP(message_array_bytes(layout, message, i), 8);
		if (used > message->bytes)
			return -EPROTO;
	}
	return used == message->bytes ? 0 : -EPROTO;
}

static void message_append(void *sink, const void *data, size_t bytes)
{
	char **end = sink;

	*end = mempcpy(*end, data, bytes);
}

struct vgpu_header *vgpu_message_copy(const struct vgpu_layouts *side,
				      const struct vgpu_header *message,
				      void *room)
{
	char *end = room;

	vgpu_message_encode(side, message, message_append, &end);
	vgpu_message_decode(side, room);
	return room;
}
