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

#include "libvgpu/client/connection.h"

struct snapshot {
	struct connection *conn;
	struct vgpu_stream_mark mark;
	unsigned int changes;
};

static void connection_hook(struct connection *conn,
			    void (*hook)(struct connection *conn))
{
	if (hook)
		hook(conn);
}

void connection_changed(struct connection *conn)
{
	atomic_store_explicit(&conn->changes, conn->changes + 1,
			      memory_order_relaxed);
	if (!conn->sleeping)
		return;
	if (!conn->listening || conn->lost)
		eventfd_write(conn->poke, 1);
	pthread_cond_broadcast(&conn->changed);
}

static void connection_kick(struct connection *conn, enum vgpu_awake need)
{
	if (vgpu_stream_must_kick(&conn->stream, need))
		vgpu_endpoint_kick(&conn->end);
}

int connection_send(struct connection *conn, const struct vgpu_header *message)
{
	if (conn->lost)
		return conn->api->lost;
	if (vgpu_stream_send(&conn->stream, message))
		return conn->api->no_memory;
	conn->unannounced = true;
	connection_kick(conn, VGPU_NAPPING);
	return 0;
}

void connection_announce(struct connection *conn)
{
	if (conn->unannounced && !conn->lost)
		connection_kick(conn, VGPU_AWAKE);
	conn->unannounced = false;
}

uint32_t connection_add_ticket(struct connection *conn, struct ticket *ticket)
{
	conn->last_ticket = conn->last_ticket % UINT32_MAX + 1;
	ticket->id = conn->last_ticket;
	list_add_tail(&ticket->link, &conn->tickets);
	if (conn->sleeping && conn->listening && ticket->answered)
		vgpu_stream_set_awake(&conn->stream, VGPU_ASLEEP);
	return ticket->id;
}

static void connection_answer(struct connection *conn, struct ticket *ticket,
			      int status)
{
	list_del(&ticket->link);
	ticket->status = status;
	ticket->done = true;
	if (ticket->answered)
		ticket->answered(conn, ticket);
}

static int connection_keep_data(struct connection *conn, struct ticket *ticket,
				const struct vgpu_wire_result *result)
{
	char *data;

	ticket->value = result->value;
	if (!result->data_count)
		return result->status;
	data = malloc(result->data_count + 1);
	if (!data)
		return conn->api->no_memory;
	*(char *)mempcpy(data, result->data, result->data_count) = '\0';
	ticket->data = data;
	ticket->bytes = result->data_count;
	return result->status;
}

static void connection_take_result(struct connection *conn,
				   const struct vgpu_wire_result *result)
{
	struct ticket *ticket;

	list_for_each(ticket, &conn->tickets, link) {
		if (ticket->id == result->ticket) {
			connection_answer(conn, ticket,
					  connection_keep_data(conn, ticket,
							       result));
			return;
		}
	}
}

static void connection_print(const struct vgpu_wire_output *output)
{
	for (size_t done = 0; done < output->text_count;) {
		ssize_t bytes = write(STDOUT_FILENO, output->text + done,
				      output->text_count - done);

		if (bytes < 0 && errno != EINTR)
			return;
		done += MAX(bytes, 0);
	}
}

static void
connection_pass_complaint(struct connection *conn,
			  const struct vgpu_wire_complaint *complaint)
{
	connection_complain(conn, "%.*s", (int)complaint->text_count,
			    complaint->text);
}

void connection_fail_tickets(struct connection *conn)
{
	struct ticket *ticket;

	while ((ticket = list_first(&conn->tickets, struct ticket, link)))
		connection_answer(conn, ticket, conn->api->lost);
}

static void connection_lose(struct connection *conn, const char *cause)
{
	if (conn->lost)
		return;
	conn->lost = true;
	connection_complain(conn, "the device is lost: %s", cause);
	connection_fail_tickets(conn);
	connection_hook(conn, conn->api->after_loss);
	connection_changed(conn);
}

static bool connection_receive(struct connection *conn)
{
	uint32_t before = conn->stream.read;
	const struct vgpu_header *reply;

	while ((reply = vgpu_stream_receive(&conn->stream))) {
		if (reply->opcode == VGPU_WIRE_RESULT)
			connection_take_result(conn, (const void *)reply);
		else if (reply->opcode == VGPU_WIRE_OUTPUT)
			connection_print((const void *)reply);
		else if (reply->opcode == VGPU_WIRE_COMPLAINT)
			connection_pass_complaint(conn, (const void *)reply);
		else if (conn->api->take)
			conn->api->take(conn, reply);
	}
	if (vgpu_stream_release(&conn->stream))
		vgpu_endpoint_kick(&conn->end);
	return conn->stream.read != before;
}

bool connection_pump(struct connection *conn)
{
	bool ended, moved;

	if (conn->lost)
		return false;
	/* Replies from before the end still count. */
	ended = vgpu_endpoint_ended(&conn->end);
	moved = connection_receive(conn);
	if (moved)
		connection_hook(conn, conn->api->after_replies);
	if (vgpu_stream_flush(&conn->stream)) {
		connection_kick(conn, VGPU_NAPPING);
		conn->unannounced = true;
		moved = true;
	}
	if (conn->stream.error)
		connection_lose(conn, strerror(-conn->stream.error));
	else if (ended)
		connection_lose(conn, vgpu_endpoint_cause(&conn->end));
	else if (moved)
		connection_changed(conn);
	return moved || conn->lost;
}

static struct snapshot connection_look(struct connection *conn)
{
	return (struct snapshot){ conn, vgpu_stream_mark(&conn->stream),
				  conn->changes };
}

static bool connection_has_news(void *data)
{
	struct snapshot *snapshot = data;

	return vgpu_stream_has_news(&snapshot->conn->stream, &snapshot->mark) ||
	       atomic_load_explicit(&snapshot->conn->changes,
				    memory_order_relaxed) != snapshot->changes;
}

static bool connection_spin(struct connection *conn)
{
	struct snapshot snapshot = connection_look(conn);
	bool has_news;

	conn->spinning = true;
	pthread_mutex_unlock(&conn->lock);
	has_news = vgpu_spin_until(&conn->spin, conn->spin_ns,
				   connection_has_news, &snapshot);
	pthread_mutex_lock(&conn->lock);
	conn->spinning = false;
	return has_news;
}

/* Returns how long it may sleep. */
static uint64_t connection_explain_start(struct connection *conn)
{
	uint64_t now;

	if (!conn->worker_due)
		return VGPU_FOREVER;
	now = vgpu_now_ns();
	if (now < conn->worker_due)
		return conn->worker_due - now;
	connection_complain(
		conn,
		"waiting for a worker to start (is vgpud running, or is its host short of processor time?)");
	conn->worker_due = 0;
	return VGPU_FOREVER;
}

/* Another thread sleeps on the channel, and must now be woken for results too. */
static void connection_sleep_behind(struct connection *conn)
{
	struct snapshot snapshot = connection_look(conn);

	if (conn->listening) {
		vgpu_stream_set_awake(&conn->stream, VGPU_ASLEEP);
		if (connection_has_news(&snapshot))
			return;
	}
	conn->behind++;
	pthread_cond_wait(&conn->changed, &conn->lock);
	conn->behind--;
}

/* No thread need wait for a ticket that has a callback. */
static bool connection_may_nap(struct connection *conn)
{
	struct ticket *ticket;

	list_for_each(ticket, &conn->tickets, link)
		if (ticket->answered)
			return false;
	return !conn->behind;
}

static void connection_sleep_how(struct connection *conn, bool listens)
{
	struct snapshot snapshot = connection_look(conn);
	int err = 0;

	if (conn->sleeping)
		return connection_sleep_behind(conn);
	vgpu_stream_set_awake(&conn->stream,
			      listens && connection_may_nap(conn) ?
				      VGPU_NAPPING :
				      VGPU_ASLEEP);
	if (!connection_has_news(&snapshot)) {
		uint64_t timeout_ns = connection_explain_start(conn);

		conn->sleeping = true;
		conn->listening = listens;
		pthread_mutex_unlock(&conn->lock);
		err = vgpu_endpoint_wait(&conn->end, conn->poke, timeout_ns);
		pthread_mutex_lock(&conn->lock);
		conn->sleeping = false;
		pthread_cond_broadcast(&conn->changed);
	}
	vgpu_stream_set_awake(&conn->stream, VGPU_AWAKE);
	if (err) {
		connection_pump(conn);
		connection_lose(conn, vgpu_endpoint_cause(&conn->end));
	}
}

void connection_sleep(struct connection *conn)
{
	connection_sleep_how(conn, false);
}

void connection_listen(struct connection *conn)
{
	connection_sleep_how(conn, true);
}

static bool connection_wait_how(struct connection *conn,
				bool (*ready)(void *data), void *data,
				bool hurry)
{
	bool may_spin = true;

	while (!ready(data)) {
		if (conn->lost)
			return false;
		if (connection_pump(conn))
			continue;
		if (hurry)
			connection_announce(conn);
		connection_hook(conn, conn->api->before_waiting);
		if (may_spin && !conn->spinning)
			may_spin = connection_spin(conn);
		else
			connection_sleep(conn);
	}
	return true;
}

bool connection_wait(struct connection *conn, bool (*ready)(void *data),
		     void *data)
{
	bool came = connection_wait_how(conn, ready, data, true);

	conn->after_sync = true;
	return came;
}

static bool connection_has_room(void *data)
{
	return !vgpu_stream_backlog(&((struct connection *)data)->stream);
}

bool connection_wait_for_room(struct connection *conn)
{
	if (connection_has_room(conn))
		return true;
	/* Whoever sleeps was not looking for room. */
	connection_changed(conn);
	return connection_wait_how(conn, connection_has_room, conn, false);
}

static bool connection_ticket_done(void *data)
{
	return ((struct ticket *)data)->done;
}

int connection_wait_for_ticket(struct connection *conn, struct ticket *ticket)
{
	if (connection_wait(conn, connection_ticket_done, ticket))
		return ticket->status;
	list_del(&ticket->link);
	return conn->api->lost;
}

int connection_request(struct connection *conn, void *request,
		       struct ticket *result)
{
	struct vgpu_wire_request *message = request;
	struct ticket own = { 0 }, *ticket = result ?: &own;
	int err;

	*ticket = own;
	message->ticket = connection_add_ticket(conn, ticket);
	err = connection_send(conn, &message->header);
	if (err)
		list_del(&ticket->link);
	else
		err = connection_wait_for_ticket(conn, ticket);
	free(own.data);
	return err;
}
