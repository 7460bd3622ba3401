// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdlib.h>

#include "libvgpu/nvidia/objects.h"

static void *tree;
static unsigned int count;
static struct list devices = { &devices, &devices };

static int objects_compare(const void *one, const void *other)
{
	const struct rm_object *a = one, *b = other;

	if (a->client != b->client)
		return a->client < b->client ? -1 : 1;
	return (a->handle > b->handle) - (a->handle < b->handle);
}

struct rm_object *objects_find(uint32_t client, uint32_t handle)
{
	struct rm_object **found = tfind(&(struct rm_object){ client, handle },
					 &tree, objects_compare);

	return found ? *found : NULL;
}

bool objects_locate(int fd, uint32_t client, uint32_t handle,
		    struct rm_place *place)
{
	const struct rm_object *object = objects_find(client, handle);

	if (!object || !object->device)
		return false;
	*place = (struct rm_place){ fd, client, object->device->card };
	return true;
}

static struct rm_object *objects_new(uint32_t client, uint32_t handle,
				     uint32_t class)
{
	struct rm_object *object = malloc(sizeof(*object));

	if (!object)
		return NULL;
	*object = (struct rm_object){ client, handle, class };
	list_init(&object->children);
	list_init(&object->sibling);
	list_init(&object->ties);
	list_init(&object->device_link);
	if (!tsearch(object, &tree, objects_compare)) {
		free(object);
		return NULL;
	}
	count++;
	return object;
}

struct rm_object *objects_add(uint32_t client, uint32_t parent, uint32_t handle,
			      uint32_t class)
{
	struct rm_object *above, *object;

	objects_remove(objects_find(client, handle));
	above = objects_find(client, parent) ?: objects_find(client, client);
	above = above ?: objects_new(client, client, RM_CLASS_CLIENT);
	if (!above || handle == client)
		return above;
	object = objects_new(client, handle, class);
	if (!object)
		return NULL;
	list_add_tail(&object->sibling, &above->children);
	object->device = class == RM_CLASS_DEVICE ? object : above->device;
	if (class == RM_CLASS_DEVICE)
		list_add_tail(&object->device_link, &devices);
	return object;
}

void objects_remove(struct rm_object *object)
{
	struct rm_object *ahead;
	struct list doomed;

	if (!object)
		return;
	list_init(&doomed);
	list_del(&object->sibling);
	list_add_tail(&object->sibling, &doomed);
	list_for_each(object, &doomed, sibling)
		list_splice_tail(&object->children, &doomed);
	list_for_each_safe(object, ahead, &doomed, sibling) {
		tdelete(object, &tree, objects_compare);
		list_del(&object->device_link);
		ties_cut(&object->ties);
		vidmem_put(object->memory);
		lot_put(object->lot);
		free(object->note);
		free(object);
		count--;
	}
}

static struct rm_object *objects_find_closed(const struct rm_object *spared)
{
	struct rm_object *device;

	list_for_each(device, &devices, device_link)
		if ((!spared || device->client != spared->client) &&
		    device->lot && lot_is_closed(device->lot))
			return objects_find(device->client, device->client);
	return NULL;
}

bool objects_remove_closed(const struct rm_object *spared)
{
	struct rm_object *client;
	bool has_removed = false;

	for (; (client = objects_find_closed(spared)); has_removed = true)
		objects_remove(client);
	return has_removed;
}

unsigned int objects_count(void)
{
	return count;
}

void objects_forked(void)
{
	count = 0;
	tree = NULL;
	list_init(&devices);
}
