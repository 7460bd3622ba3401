// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <stdlib.h>

#include "libvgpu/nvidia/groups.h"
#include "libvgpu/nvidia/rm.h"
#include "libvgpu/base/list.h"

#define GROUPS_TURN_MIN_NS (500 * NSEC_PER_USEC)
/* More channels than a process can free between two readings of the trace */
#define GROUPS_FREED 1024

/* A device of the vendor's library, or a group or a channel below one. */
struct object {
	struct list link; /* after its parent */
	struct object *parent;
	int fd;
	uint32_t client, handle, class, card;
	enum rm_engine engine; /* of a group, or a channel */
	bool doomed;
	uint32_t subdevice; /* a device's */
	uint32_t lone_channel; /* of a group that has no handle */
	uint64_t turn_us; /* a group's */
	bool stopped; /* a group's: some of its channels may be */
	bool settled; /* and all of them are */
	uint32_t context; /* a channel's, in the trace of switches */
};

/* Held across our calls to the driver, so that none names a freed object. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list objects = { &objects, &objects };

/* The last contexts to be freed, whose switches may be still to read */
static struct freed {
	uint32_t card, context;
	uint64_t at;
} freed[GROUPS_FREED];
static unsigned int freed_count;

static struct object *groups_find(uint32_t client, uint32_t handle)
{
	struct object *object;

	list_for_each(object, &objects, link)
		if (object->client == client && object->handle == handle)
			return object;
	return NULL;
}

/* Video engines have turns of their own, so their groups are only ever stopped. */
static bool groups_has_turn(const struct object *object, uint32_t card)
{
	return object->class == RM_CLASS_GROUP && object->card == card &&
	       object->engine == RM_ENGINE_PROCESSORS;
}

/* Any of the client's on that card will do, and a library may have several devices. */
static uint32_t groups_find_subdevice(const struct object *group)
{
	const struct object *device;

	list_for_each(device, &objects, link)
		if (device->subdevice && device->client == group->client &&
		    device->card == group->card)
			return device->subdevice;
	return 0;
}

static int groups_disable(const struct object *group,
			  struct rm_disable_channels *params)
{
	int err = params->count ? rm_control(group->fd, group->client,
					     groups_find_subdevice(group),
					     RM_SUBDEVICE_DISABLE_CHANNELS,
					     params, sizeof(*params)) :
				  0;

	params->count = 0;
	return err;
}

static int groups_stop(struct object *group, bool stopped)
{
	struct rm_disable_channels params = { .disable = stopped };
	struct object *channel;
	int err = 0;

	if (stopped ? group->settled : !group->stopped)
		return 0;
	list_for_each(channel, &objects, link) {
		if (channel->parent != group || !channel->engine)
			continue;
		params.clients[params.count] = channel->client;
		params.channels[params.count++] = channel->handle;
		if (params.count == RM_DISABLE_MAX)
			err = groups_disable(group, &params) ?: err;
	}
	err = groups_disable(group, &params) ?: err;
	group->stopped = stopped || err;
	group->settled = stopped && !err;
	return err;
}

static void groups_note_engine(struct object *channel, enum rm_engine engine)
{
	channel->engine = channel->parent->engine = engine;
	channel->parent->settled = false;
	if (engine == RM_ENGINE_PROCESSORS)
		rm_control(channel->fd, channel->client, channel->handle,
			   RM_CHANNEL_GET_CONTEXT, &channel->context,
			   sizeof(channel->context));
}

static bool groups_is_wanted(uint32_t class, const struct object *parent)
{
	if (!parent)
		return class == RM_CLASS_DEVICE;
	if (RM_KIND(class) == RM_KIND_CHANNEL)
		return RM_KIND(parent->class) != RM_KIND_CHANNEL;
	return parent->class == RM_CLASS_DEVICE && class == RM_CLASS_GROUP;
}

static struct object *groups_add(int fd, const struct rm_request *request,
				 struct object *parent)
{
	const struct rm_device_params *device = (void *)request->params;
	struct object *object = calloc(1, sizeof(*object));

	if (!object)
		return NULL;
	*object = (struct object){ .parent = parent,
				   .fd = fd,
				   .client = request->client,
				   .handle = request->object,
				   .class = request->class };
	if (parent)
		object->card = parent->card;
	else if (device)
		object->card = device->instance;
	list_add_tail(&object->link, &objects);
	return object;
}

static bool groups_note_alloc_locked(int fd, const struct rm_request *request)
{
	struct object *parent = groups_find(request->client, request->parent);
	enum rm_engine engine = rm_engine_of(request->class);
	struct rm_request unnamed = { request->client,
				      .class = RM_CLASS_GROUP };

	if (parent && request->class == RM_CLASS_SUBDEVICE)
		parent->subdevice = request->object;
	if (parent && RM_KIND(parent->class) == RM_KIND_CHANNEL && engine)
		groups_note_engine(parent, engine);
	if (!groups_is_wanted(request->class, parent))
		return true;
	/* The driver gives such a channel a group, whose handle it keeps to itself. */
	if (RM_KIND(request->class) == RM_KIND_CHANNEL &&
	    parent->class == RM_CLASS_DEVICE) {
		parent = groups_add(fd, &unnamed, parent);
		if (!parent)
			return false;
		parent->lone_channel = request->object;
	}
	return groups_add(fd, request, parent);
}

bool groups_note_alloc(int fd, const struct rm_request *request)
{
	bool is_noted;

	pthread_mutex_lock(&lock);
	is_noted = groups_note_alloc_locked(fd, request);
	pthread_mutex_unlock(&lock);
	return is_noted;
}

static bool groups_is_doomed(const struct object *object,
			     const struct rm_free *request)
{
	return object->client == request->client &&
	       (request->object == (object->handle ?: object->lone_channel) ||
		request->object == object->client ||
		(object->parent && object->parent->doomed));
}

/* The driver waits for a channel that it frees, so none is left stopped. */
void groups_note_free(const struct rm_free *request)
{
	struct object *object, *next;

	pthread_mutex_lock(&lock);
	list_for_each(object, &objects, link) {
		object->doomed = groups_is_doomed(object, request);
		if (object->doomed && object->engine &&
		    object->class != RM_CLASS_GROUP)
			groups_stop(object->parent, false);
	}
	list_for_each_safe(object, next, &objects, link) {
		if (object->client == request->client &&
		    object->subdevice == request->object)
			object->subdevice = 0;
		if (!object->doomed)
			continue;
		if (object->context)
			freed[freed_count++ % GROUPS_FREED] =
				(struct freed){ object->card, object->context,
						vgpu_now_ns() };
		list_del(&object->link);
		free(object);
	}
	pthread_mutex_unlock(&lock);
}

void groups_note_turn(uint32_t client, uint32_t handle, uint64_t us)
{
	struct object *group;

	pthread_mutex_lock(&lock);
	group = groups_find(client, handle);
	if (group)
		group->turn_us = us;
	pthread_mutex_unlock(&lock);
}

void groups_forked(void)
{
	pthread_mutex_init(&lock, NULL);
	list_init(&objects);
	freed_count = 0;
}

static unsigned int groups_count_locked(uint32_t card)
{
	struct object *group;
	unsigned int count = 0;

	list_for_each(group, &objects, link)
		count += groups_has_turn(group, card);
	return count;
}

unsigned int groups_count(uint32_t card)
{
	unsigned int count;

	pthread_mutex_lock(&lock);
	count = groups_count_locked(card);
	pthread_mutex_unlock(&lock);
	return count;
}

bool groups_have_video(uint32_t card)
{
	struct object *object;
	bool found = false;

	pthread_mutex_lock(&lock);
	list_for_each(object, &objects, link)
		found |= object->engine == RM_ENGINE_VIDEO &&
			 object->card == card;
	pthread_mutex_unlock(&lock);
	return found;
}

uint64_t groups_owned_until(uint32_t card, uint32_t context)
{
	struct object *channel;
	uint64_t until = 0;

	if (!context)
		return 0;
	pthread_mutex_lock(&lock);
	list_for_each(channel, &objects, link)
		if (channel->context == context && channel->card == card)
			until = UINT64_MAX;
	for (unsigned int i = 0; i < MIN(freed_count, GROUPS_FREED); i++)
		if (freed[i].context == context && freed[i].card == card)
			until = MAX(until, freed[i].at);
	pthread_mutex_unlock(&lock);
	return until;
}

void groups_forget(void)
{
	struct object *object, *next;

	pthread_mutex_lock(&lock);
	list_for_each_safe(object, next, &objects, link)
		free(object);
	list_init(&objects);
	pthread_mutex_unlock(&lock);
}

uint64_t groups_set_turn(uint32_t card, uint64_t ns)
{
	struct object *group;
	uint64_t us;

	pthread_mutex_lock(&lock);
	ns /= groups_count_locked(card) ?: 1;
	us = MAX(ns, GROUPS_TURN_MIN_NS) / NSEC_PER_USEC;
	list_for_each(group, &objects, link) {
		if (!groups_has_turn(group, card) || !group->handle ||
		    group->turn_us == us)
			continue;
		/* If the driver refuses it, pauses make up for that. */
		group->turn_us = us;
		rm_control(group->fd, group->client, group->handle,
			   RM_GROUP_SET_TIMESLICE, &us, sizeof(us));
	}
	pthread_mutex_unlock(&lock);
	return us * NSEC_PER_USEC;
}

void groups_doubt(void)
{
	struct object *group;

	pthread_mutex_lock(&lock);
	list_for_each(group, &objects, link)
		group->settled = false;
	pthread_mutex_unlock(&lock);
}

int groups_set_stopped(uint32_t card, bool stopped)
{
	struct object *group;
	int err = 0;

	pthread_mutex_lock(&lock);
	list_for_each(group, &objects, link)
		if (group->class == RM_CLASS_GROUP && group->engine &&
		    group->card == card)
			err = groups_stop(group, stopped) ?: err;
	pthread_mutex_unlock(&lock);
	return err;
}
