// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libvgpu/nvidia/rm.h"
#include "libvgpu/base/descriptor.h"

/* GCC makes no atomic load for a call through one of these. */
static struct {
	int (*_Atomic open)(const char *path, int flags, ...);
	int (*_Atomic ioctl)(int fd, unsigned long request, ...);
} kernel;

enum rm_engine rm_engine_of(uint32_t class)
{
	switch (RM_KIND(class)) {
	case RM_KIND_COMPUTE:
	case RM_KIND_GRAPHICS:
		return RM_ENGINE_PROCESSORS;
	case RM_KIND_DECODER:
	case RM_KIND_ENCODER:
	case RM_KIND_JPEG:
	case RM_KIND_OPTICAL_FLOW:
		return RM_ENGINE_VIDEO;
	default:
		return RM_ENGINE_OTHER;
	}
}

void rm_bind(void *library)
{
	kernel.open = dlsym(library, "open");
	kernel.ioctl = dlsym(library, "ioctl");
}

int rm_open_path(const char *path)
{
	return vgpu_descriptor_lift(
		atomic_load(&kernel.open)(path, O_RDWR | O_CLOEXEC));
}

int rm_open_node(void)
{
	return rm_open_path(RM_NODE);
}

int rm_ioctl(int fd, unsigned long request, void *arg)
{
	return atomic_load(&kernel.ioctl)(fd, request, arg);
}

static int rm_ask(int fd, unsigned long request, void *arg,
		  const uint32_t *status)
{
	while (rm_ioctl(fd, request, arg))
		if (errno != EINTR)
			return -errno;
	return status ? (int)*status : 0;
}

int rm_control(int fd, uint32_t client, uint32_t object, uint32_t command,
	       void *params, uint32_t bytes)
{
	struct rm_control control = { .client = client,
				      .object = object,
				      .command = command,
				      .params = (uintptr_t)params,
				      .bytes = bytes };

	return rm_ask(fd, RM_CONTROL, &control, &control.status);
}

int rm_alloc(struct rm_card *card, uint32_t parent, uint32_t class,
	     void *params, uint32_t bytes, uint32_t *object)
{
	struct rm_alloc alloc = {
		.request = { .client = card->client,
			     .parent = parent,
			     .object = card->client ? ++card->last_handle : 0,
			     .class = class,
			     .params = (uintptr_t)params },
		.bytes = bytes,
	};
	int err = rm_ask(card->fd, RM_ALLOC, &alloc, &alloc.status);

	*object = alloc.request.object;
	return err;
}

int rm_share(struct rm_card *card, size_t bytes, uint32_t *memory,
	     const void **address)
{
	struct rm_memory_params params = {
		.attributes = RM_MEMORY_CACHED,
		.more_attributes = RM_MEMORY_READ_ONLY,
		.bytes = bytes,
	};
	struct rm_map map = { .client = card->client,
			      .parent = card->client,
			      .bytes = bytes,
			      .flags = RM_MAP_READ_ONLY };
	int err = rm_alloc(card, card->client, RM_CLASS_MEMORY, &params,
			   sizeof(params), memory);
	void *mapped = MAP_FAILED;

	if (err)
		return err;
	map.memory = *memory;
	map.fd = rm_open_node();
	if (map.fd < 0)
		return -errno;
	err = rm_ask(card->fd, RM_MAP, &map, &map.status);
	if (!err)
		mapped = mmap(NULL, bytes, PROT_READ, MAP_SHARED, map.fd, 0);
	if (mapped == MAP_FAILED)
		err = err ?: -errno;
	else
		*address = mapped;
	close(map.fd);
	return err;
}

int rm_explain(char why[RM_WHY_SIZE], const char *step, int err)
{
	if (err < 0)
		snprintf(why, RM_WHY_SIZE, "cannot %s: %s", step,
			 strerror(-err));
	else if (err)
		snprintf(why, RM_WHY_SIZE,
			 "cannot %s: NVIDIA's driver gave status %#x", step,
			 err);
	return err;
}

int rm_find_branch(int fd, const struct branch **branch, char why[RM_WHY_SIZE])
{
	struct rm_version version = { .command = RM_VERSION_QUERY };
	int err = rm_ask(fd, RM_VERSION, &version, NULL);

	if (err)
		return rm_explain(why, "read the driver's version", err);
	version.text[sizeof(version.text) - 1] = '\0';
	*branch = branch_find(version.text);
	if (*branch)
		return 0;
	snprintf(why, RM_WHY_SIZE,
		 "driver %s is not of a branch that vgpu knows (%u to %u)",
		 version.text, branches[0].number,
		 branches[branch_count - 1].number);
	return -EOPNOTSUPP;
}

bool rm_is_card(const struct rm_place *place, const char *uuid)
{
	struct rm_find_card find = { 0 };

	snprintf(find.uuid, sizeof(find.uuid), "%s", uuid);
	return !rm_control(place->fd, place->client, place->client,
			   RM_CLIENT_FIND_CARD, &find, sizeof(find)) &&
	       find.instance == place->card;
}

static int rm_open_card(struct rm_card *card, const char *uuid)
{
	struct rm_device_params params = { 0 };
	struct rm_find_card find = { 0 };
	int err;

	snprintf(find.uuid, sizeof(find.uuid), "%s", uuid);
	err = rm_alloc(card, 0, RM_CLASS_CLIENT, NULL, 0, &card->client);
	err = err ?: rm_call(card, card->client, RM_CLIENT_FIND_CARD, &find);
	if (err)
		return err;
	card->id = find.id;
	card->instance = params.instance = find.instance;
	err = rm_alloc(card, card->client, RM_CLASS_DEVICE, &params,
		       sizeof(params), &card->device);
	if (err)
		return err;
	return rm_alloc(card, card->device, RM_CLASS_SUBDEVICE,
			&find.subdevice_instance,
			sizeof(find.subdevice_instance), &card->subdevice);
}

int rm_open(struct rm_card *card, const char *uuid, char why[RM_WHY_SIZE])
{
	const struct branch *branch;
	int err;

	*card = (struct rm_card){ .fd = rm_open_node() };
	if (card->fd < 0)
		return rm_explain(why, "open " RM_NODE, -errno);
	err = rm_find_branch(card->fd, &branch, why);
	if (!err)
		err = rm_explain(why, "open the card",
				 rm_open_card(card, uuid));
	if (err)
		rm_close(card);
	return err;
}

void rm_close(struct rm_card *card)
{
	close(card->fd);
	card->fd = -1;
}
