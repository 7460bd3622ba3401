// SPDX-License-Identifier: MIT
/*
 * Sending and waiting. Of the threads that wait, one at most spins and one at
 * most sleeps on the channel. The rest sleep on a condition variable.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libvgpu/opencl/callback.h"
#include "libvgpu/opencl/order.h"

struct sight {
	struct link *link;
	struct vgpu_stream_mark mark;
	unsigned int changes;
};

void link_leave(struct link **link)
{
	callback_ensure_thread(*link);
	pthread_mutex_unlock(&(*link)->lock);
}

void link_changed(struct link *link)
{
	atomic_store_explicit(&link->changes, link->changes + 1,
			      memory_order_relaxed);
	if (link->sleeping) {
		eventfd_write(link->poke, 1);
		pthread_cond_broadcast(&link->changed);
	}
}

static void link_kick(struct link *link, enum vgpu_awake need)
{
	if (vgpu_stream_must_kick(&link->stream, need))
		vgpu_endpoint_kick(&link->end);
}

cl_int link_send(struct link *link, const struct vgpu_header *message)
{
	if (link->lost)
		return LINK_LOST;
	if (vgpu_stream_send(&link->stream, message))
		return CL_OUT_OF_HOST_MEMORY;
	link->unannounced = true;
	link_kick(link, VGPU_NAPPING);
	return CL_SUCCESS;
}

void link_announce(struct link *link)
{
	if (link->unannounced && !link->lost)
		link_kick(link, VGPU_AWAKE);
	link->unannounced = false;
}

uint32_t link_add_ticket(struct link *link, struct ticket *ticket)
{
	link->last_ticket = link->last_ticket % UINT32_MAX + 1;
	ticket->id = link->last_ticket;
	list_add_tail(&ticket->link, &link->tickets);
	return ticket->id;
}

static void link_answer(struct link *link, struct ticket *ticket, cl_int status)
{
	list_del(&ticket->link);
	ticket->status = status;
	ticket->done = true;
	if (ticket->answered)
		ticket->answered(link, ticket);
}

static cl_int link_keep_data(struct ticket *ticket,
			     const struct vgpu_cl_result *result)
{
	char *data;

	ticket->value = result->value;
	if (!result->data_count)
		return result->status;
	data = malloc(result->data_count + 1);
	if (!data)
		return CL_OUT_OF_HOST_MEMORY;
	*(char *)mempcpy(data, result->data, result->data_count) = '\0';
	ticket->data = data;
	ticket->bytes = result->data_count;
	return result->status;
}

static void link_take_result(struct link *link,
			     const struct vgpu_cl_result *result)
{
	struct ticket *ticket;

	list_for_each(ticket, &link->tickets, link) {
		if (ticket->id == result->ticket) {
			link_answer(link, ticket,
				    link_keep_data(ticket, result));
			return;
		}
	}
}

static void link_print(const struct vgpu_cl_output *output)
{
	for (size_t done = 0; done < output->text_count;) {
		ssize_t bytes = write(STDOUT_FILENO, output->text + done,
				      output->text_count - done);

		if (bytes < 0 && errno != EINTR)
			return;
		done += MAX(bytes, 0);
	}
}

static void link_pass_complaint(struct link *link,
				const struct vgpu_cl_complaint *complaint)
{
	link_complain(link->device, "%.*s", (int)complaint->text_count,
		      complaint->text);
}

static void link_lose(struct link *link, const char *cause)
{
	struct ticket *ticket;

	if (link->lost)
		return;
	link->lost = true;
	link_complain(link->device, "the device is lost: %s", cause);
	while ((ticket = list_first(&link->tickets, struct ticket, link)))
		link_answer(link, ticket, LINK_LOST);
	order_fail_all(link);
	link_changed(link);
}

static bool link_receive(struct link *link)
{
	uint32_t before = link->stream.read;
	const struct vgpu_header *reply;

	while ((reply = vgpu_stream_receive(&link->stream))) {
		if (reply->opcode == VGPU_CL_DONE)
			order_done(link, (const void *)reply);
		else if (reply->opcode == VGPU_CL_RESULT)
			link_take_result(link, (const void *)reply);
		else if (reply->opcode == VGPU_CL_OUTPUT)
			link_print((const void *)reply);
		else
			link_pass_complaint(link, (const void *)reply);
	}
	if (vgpu_stream_release(&link->stream))
		vgpu_endpoint_kick(&link->end);
	return link->stream.read != before;
}

bool link_pump(struct link *link)
{
	bool ended, moved;

	if (link->lost)
		return false;
	/* Replies from before the end still count. */
	ended = vgpu_endpoint_ended(&link->end);
	moved = link_receive(link);
	if (moved && link->starved)
		order_advance(link);
	if (vgpu_stream_flush(&link->stream)) {
		link_kick(link, VGPU_NAPPING);
		link->unannounced = true;
		moved = true;
	}
	if (link->stream.error)
		link_lose(link, strerror(-link->stream.error));
	else if (ended)
		link_lose(link, vgpu_endpoint_cause(&link->end));
	else if (moved)
		link_changed(link);
	return moved || link->lost;
}

static struct sight link_look(struct link *link)
{
	return (struct sight){ link, vgpu_stream_mark(&link->stream),
			       link->changes };
}

static bool link_stirred(void *data)
{
	struct sight *sight = data;

	return vgpu_stream_stirred(&sight->link->stream, &sight->mark) ||
	       atomic_load_explicit(&sight->link->changes,
				    memory_order_relaxed) != sight->changes;
}

static bool link_spin(struct link *link)
{
	struct sight sight = link_look(link);
	bool stirred;

	link->spinning = true;
	pthread_mutex_unlock(&link->lock);
	stirred = vgpu_spin_until(&link->spin, link->spin_ns, link_stirred,
				  &sight);
	pthread_mutex_lock(&link->lock);
	link->spinning = false;
	return stirred;
}

void link_sleep(struct link *link)
{
	struct sight sight = link_look(link);
	int err = 0;

	if (link->sleeping) {
		pthread_cond_wait(&link->changed, &link->lock);
		return;
	}
	vgpu_stream_set_awake(&link->stream, VGPU_ASLEEP);
	if (!link_stirred(&sight)) {
		link->sleeping = true;
		pthread_mutex_unlock(&link->lock);
		err = vgpu_endpoint_wait(&link->end, link->poke, VGPU_FOREVER);
		pthread_mutex_lock(&link->lock);
		link->sleeping = false;
		pthread_cond_broadcast(&link->changed);
	}
	vgpu_stream_set_awake(&link->stream, VGPU_AWAKE);
	if (err) {
		link_pump(link);
		link_lose(link, vgpu_endpoint_cause(&link->end));
	}
}

static bool link_wait_how(struct link *link, bool (*ready)(void *data),
			  void *data, bool hurry)
{
	bool may_spin = true;

	while (!ready(data)) {
		if (link->lost)
			return false;
		if (link_pump(link))
			continue;
		if (hurry)
			link_announce(link);
		callback_ensure_thread(link);
		if (may_spin && !link->spinning)
			may_spin = link_spin(link);
		else
			link_sleep(link);
	}
	return true;
}

bool link_wait(struct link *link, bool (*ready)(void *data), void *data)
{
	bool came = link_wait_how(link, ready, data, true);

	link->after_sync = true;
	return came;
}

static bool link_has_room(void *data)
{
	return !vgpu_stream_backlog(&((struct link *)data)->stream);
}

bool link_wait_for_room(struct link *link)
{
	if (link_has_room(link))
		return true;
	/* Whoever sleeps was not looking for room. */
	link_changed(link);
	return link_wait_how(link, link_has_room, link, false);
}

static bool link_ticket_done(void *data)
{
	return ((struct ticket *)data)->done;
}

cl_int link_wait_for_ticket(struct link *link, struct ticket *ticket)
{
	if (link_wait(link, link_ticket_done, ticket))
		return ticket->status;
	list_del(&ticket->link);
	return LINK_LOST;
}

cl_int link_request(struct link *link, void *request, struct ticket *result)
{
	struct vgpu_cl_request *message = request;
	struct ticket own = { 0 }, *ticket = result ?: &own;
	cl_int err;

	*ticket = own;
	message->ticket = link_add_ticket(link, ticket);
	err = link_send(link, &message->header);
	if (err)
		list_del(&ticket->link);
	else
		err = link_wait_for_ticket(link, ticket);
	free(own.data);
	return err;
}
