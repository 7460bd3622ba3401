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

#include "libvgpu/line/line.h"

struct sight {
	struct line *line;
	struct vgpu_stream_mark mark;
	unsigned int changes;
};

static void line_hook(struct line *line, void (*hook)(struct line *line))
{
	if (hook)
		hook(line);
}

void line_changed(struct line *line)
{
	atomic_store_explicit(&line->changes, line->changes + 1,
			      memory_order_relaxed);
	if (line->sleeping) {
		eventfd_write(line->poke, 1);
		pthread_cond_broadcast(&line->changed);
	}
}

static void line_kick(struct line *line, enum vgpu_awake need)
{
	if (vgpu_stream_must_kick(&line->stream, need))
		vgpu_endpoint_kick(&line->end);
}

int line_send(struct line *line, const struct vgpu_header *message)
{
	if (line->lost)
		return line->api->lost;
	if (vgpu_stream_send(&line->stream, message))
		return line->api->no_memory;
	line->unannounced = true;
	line_kick(line, VGPU_NAPPING);
	return 0;
}

void line_announce(struct line *line)
{
	if (line->unannounced && !line->lost)
		line_kick(line, VGPU_AWAKE);
	line->unannounced = false;
}

uint32_t line_add_ticket(struct line *line, struct ticket *ticket)
{
	line->last_ticket = line->last_ticket % UINT32_MAX + 1;
	ticket->id = line->last_ticket;
	list_add_tail(&ticket->link, &line->tickets);
	return ticket->id;
}

static void line_answer(struct line *line, struct ticket *ticket, int status)
{
	list_del(&ticket->link);
	ticket->status = status;
	ticket->done = true;
	if (ticket->answered)
		ticket->answered(line, ticket);
}

static int line_keep_data(struct line *line, struct ticket *ticket,
			  const struct vgpu_wire_result *result)
{
	char *data;

	ticket->value = result->value;
	if (!result->data_count)
		return result->status;
	data = malloc(result->data_count + 1);
	if (!data)
		return line->api->no_memory;
	*(char *)mempcpy(data, result->data, result->data_count) = '\0';
	ticket->data = data;
	ticket->bytes = result->data_count;
	return result->status;
}

static void line_take_result(struct line *line,
			     const struct vgpu_wire_result *result)
{
	struct ticket *ticket;

	list_for_each(ticket, &line->tickets, link) {
		if (ticket->id == result->ticket) {
			line_answer(line, ticket,
				    line_keep_data(line, ticket, result));
			return;
		}
	}
}

static void line_print(const struct vgpu_wire_output *output)
{
	for (size_t done = 0; done < output->text_count;) {
		ssize_t bytes = write(STDOUT_FILENO, output->text + done,
				      output->text_count - done);

		if (bytes < 0 && errno != EINTR)
			return;
		done += MAX(bytes, 0);
	}
}

static void line_pass_complaint(struct line *line,
				const struct vgpu_wire_complaint *complaint)
{
	line_complain(line, "%.*s", (int)complaint->text_count,
		      complaint->text);
}

void line_fail_tickets(struct line *line)
{
	struct ticket *ticket;

	while ((ticket = list_first(&line->tickets, struct ticket, link)))
		line_answer(line, ticket, line->api->lost);
}

static void line_lose(struct line *line, const char *cause)
{
	if (line->lost)
		return;
	line->lost = true;
	line_complain(line, "the device is lost: %s", cause);
	line_fail_tickets(line);
	line_hook(line, line->api->after_loss);
	line_changed(line);
}

static bool line_receive(struct line *line)
{
	uint32_t before = line->stream.read;
	const struct vgpu_header *reply;

	while ((reply = vgpu_stream_receive(&line->stream))) {
		if (reply->opcode == VGPU_WIRE_RESULT)
			line_take_result(line, (const void *)reply);
		else if (reply->opcode == VGPU_WIRE_OUTPUT)
			line_print((const void *)reply);
		else if (reply->opcode == VGPU_WIRE_COMPLAINT)
			line_pass_complaint(line, (const void *)reply);
		else if (line->api->take)
			line->api->take(line, reply);
	}
	if (vgpu_stream_release(&line->stream))
		vgpu_endpoint_kick(&line->end);
	return line->stream.read != before;
}

bool line_pump(struct line *line)
{
	bool ended, moved;

	if (line->lost)
		return false;
	/* Replies from before the end still count. */
	ended = vgpu_endpoint_ended(&line->end);
	moved = line_receive(line);
	if (moved)
		line_hook(line, line->api->after_replies);
	if (vgpu_stream_flush(&line->stream)) {
		line_kick(line, VGPU_NAPPING);
		line->unannounced = true;
		moved = true;
	}
	if (line->stream.error)
		line_lose(line, strerror(-line->stream.error));
	else if (ended)
		line_lose(line, vgpu_endpoint_cause(&line->end));
	else if (moved)
		line_changed(line);
	return moved || line->lost;
}

static struct sight line_look(struct line *line)
{
	return (struct sight){ line, vgpu_stream_mark(&line->stream),
			       line->changes };
}

static bool line_stirred(void *data)
{
	struct sight *sight = data;

	return vgpu_stream_stirred(&sight->line->stream, &sight->mark) ||
	       atomic_load_explicit(&sight->line->changes,
				    memory_order_relaxed) != sight->changes;
}

static bool line_spin(struct line *line)
{
	struct sight sight = line_look(line);
	bool stirred;

	line->spinning = true;
	pthread_mutex_unlock(&line->lock);
	stirred = vgpu_spin_until(&line->spin, line->spin_ns, line_stirred,
				  &sight);
	pthread_mutex_lock(&line->lock);
	line->spinning = false;
	return stirred;
}

/* Returns how long it may sleep. */
static uint64_t line_explain_start(struct line *line)
{
	uint64_t now;

	if (!line->worker_due)
		return VGPU_FOREVER;
	now = vgpu_now_ns();
	if (now < line->worker_due)
		return line->worker_due - now;
	line_complain(
		line,
		"waiting for a worker to start (is vgpud running, or is its host short of processor time?)");
	line->worker_due = 0;
	return VGPU_FOREVER;
}

void line_sleep(struct line *line)
{
	struct sight sight = line_look(line);
	int err = 0;

	if (line->sleeping) {
		pthread_cond_wait(&line->changed, &line->lock);
		return;
	}
	vgpu_stream_set_awake(&line->stream, VGPU_ASLEEP);
	if (!line_stirred(&sight)) {
		uint64_t timeout_ns = line_explain_start(line);

		line->sleeping = true;
		pthread_mutex_unlock(&line->lock);
		err = vgpu_endpoint_wait(&line->end, line->poke, timeout_ns);
		pthread_mutex_lock(&line->lock);
		line->sleeping = false;
		pthread_cond_broadcast(&line->changed);
	}
	vgpu_stream_set_awake(&line->stream, VGPU_AWAKE);
	if (err) {
		line_pump(line);
		line_lose(line, vgpu_endpoint_cause(&line->end));
	}
}

static bool line_wait_how(struct line *line, bool (*ready)(void *data),
			  void *data, bool hurry)
{
	bool may_spin = true;

	while (!ready(data)) {
		if (line->lost)
			return false;
		if (line_pump(line))
			continue;
		if (hurry)
			line_announce(line);
		line_hook(line, line->api->before_waiting);
		if (may_spin && !line->spinning)
			may_spin = line_spin(line);
		else
			line_sleep(line);
	}
	return true;
}

bool line_wait(struct line *line, bool (*ready)(void *data), void *data)
{
	bool came = line_wait_how(line, ready, data, true);

	line->after_sync = true;
	return came;
}

static bool line_has_room(void *data)
{
	return !vgpu_stream_backlog(&((struct line *)data)->stream);
}

bool line_wait_for_room(struct line *line)
{
	if (line_has_room(line))
		return true;
	/* Whoever sleeps was not looking for room. */
	line_changed(line);
	return line_wait_how(line, line_has_room, line, false);
}

static bool line_ticket_done(void *data)
{
	return ((struct ticket *)data)->done;
}

int line_wait_for_ticket(struct line *line, struct ticket *ticket)
{
	if (line_wait(line, line_ticket_done, ticket))
		return ticket->status;
	list_del(&ticket->link);
	return line->api->lost;
}

int line_request(struct line *line, void *request, struct ticket *result)
{
	struct vgpu_wire_request *message = request;
	struct ticket own = { 0 }, *ticket = result ?: &own;
	int err;

	*ticket = own;
	message->ticket = line_add_ticket(line, ticket);
	err = line_send(line, &message->header);
	if (err)
		list_del(&ticket->link);
	else
		err = line_wait_for_ticket(line, ticket);
	free(own.data);
	return err;
}
