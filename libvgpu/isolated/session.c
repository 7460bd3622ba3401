// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libvgpu/base/thread.h"
#include "libvgpu/cuda/common/cards.h"
#include "libvgpu/isolated/files.h"
#include "libvgpu/isolated/loans.h"
#include "libvgpu/isolated/pieces.h"
#include "libvgpu/isolated/segv.h"
#include "libvgpu/isolated/session.h"
#include "libvgpu/isolated/trap.h"
#include "libvgpu/isolated/watched.h"
#include "libvgpu/nvidia/uvm_abi.h"

static struct {
	struct connection conn;
	struct card card;
	/* Connecting drops the connection's own lock while it waits. */
	pthread_mutex_t start_lock;
	bool is_tried;
	_Atomic bool is_open;
	pid_t opener;
	/* The thread that holds the lock across a fork, or 0 */
	_Atomic pid_t forker;
	int descriptor; /* that the worker last asked for, and may well again */
	/* UVM's numbers hold no size, so the worker tells each, once. */
	uint32_t uvm_bytes[UVM_CALLS];
} session;

static int session_enter(void)
{
	int cancels;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels);
	pthread_mutex_lock(&session.conn.lock);
	return cancels;
}

static void session_leave(const int *cancels)
{
	int saved = errno;

	pthread_mutex_unlock(&session.conn.lock);
	pthread_setcancelstate(*cancels, NULL);
	errno = saved;
}

#define SESSION_GUARD()                                               \
	int cancels __attribute__((cleanup(session_leave), unused)) = \
		session_enter()

static void session_take(struct connection *conn,
			 const struct vgpu_header *reply)
{
	const struct vgpu_nv_unused *unused = (const void *)reply;
	const struct vgpu_nv_event *event = (const void *)reply;

	if (reply->opcode == VGPU_NV_EVENT)
		files_raise_event(event->file);
	else if (reply->opcode == VGPU_NV_UNUSED)
		loans_unused(unused->window, unused->offset);
	else if (reply->opcode == VGPU_NV_REST)
		trap_arm();
}

static const struct connection_api session_api = {
	.commands = &vgpu_nv_commands,
	.replies = &vgpu_nv_replies,
	.hello = VGPU_NV_HELLO,
	.major = VGPU_NV_MAJOR,
	.minor = VGPU_NV_MINOR,
	.lost = -ENODEV,
	.no_memory = -ENOMEM,
	.take = session_take,
};

/* Events come while no thread of the program is in a call. */
static void *session_listen(void *unused)
{
	SESSION_GUARD();
	while (!session.conn.lost)
		if (!connection_pump(&session.conn))
			connection_listen(&session.conn);
	return NULL;
}

static void session_forked(void)
{
	session.forker = 0;
	segv_start();
	loans_forked(true);
	connection_abandon(&session.conn);
	session.is_tried = false;
	session.is_open = false;
	pthread_mutex_init(&session.start_lock, NULL);
	files_start(&session.conn);
	trap_start(&session.conn);
}

static void session_will_fork(void)
{
	pthread_mutex_lock(&session.conn.lock);
	session.forker = gettid();
	loans_will_fork();
}

static void session_has_forked(void)
{
	loans_forked(false);
	session.forker = 0;
	pthread_mutex_unlock(&session.conn.lock);
}

static void session_set_up(void)
{
	segv_start();
	connection_init(&session.conn, &session_api, session.card.name);
	files_start(&session.conn);
	pthread_atfork(session_will_fork, session_has_forked, session_forked);
}

/* Early, so that the program's own handlers of a fork run before a child's copy is taken. */
__attribute__((constructor)) static void session_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, session_set_up);
}

static bool session_connect(void)
{
	static struct vgpu_capability_list capabilities;
	struct card cards[CARDS_MAX];
	size_t count = cards_find(cards);
	bool is_fit = count == 1 && !cards->end.ops->get_capabilities(
					    &cards->end, &capabilities);

	for (size_t i = 0; i < count; i++)
		vgpu_endpoint_close(&cards[i].end);
	if (count > 1)
		cards_complain("an isolated process can have only one vGPU");
	if (!is_fit)
		return false;
	session.card = *cards;
	session.opener = getpid();
	trap_start(&session.conn);
	if (connection_open(&session.conn, cards->path, &capabilities)) {
		connection_close(&session.conn);
		return false;
	}
	loans_start(&session.conn);
	return vgpu_thread_start(session_listen, NULL);
}

static int session_fail(int err)
{
	errno = -err;
	return -1;
}

int session_open(uint32_t node)
{
	int fd;

	session_prepare();
	pthread_mutex_lock(&session.start_lock);
	SESSION_GUARD();
	if (!session.is_tried)
		session.is_open = session_connect();
	session.is_tried = true;
	pthread_mutex_unlock(&session.start_lock);
	fd = session.is_open ? files_open(node) : -ENODEV;
	return fd < 0 ? session_fail(fd) : fd;
}

int session_close(int fd)
{
	struct vgpu_nv_call nothing = { .header.opcode = VGPU_NV_CALL };

	SESSION_GUARD();
	if (files_close(fd))
		return -1;
	/* What the file had pinned must turn back before the program can free it. */
	if (loans_have_private())
		connection_request(&session.conn, &nothing, NULL);
	return 0;
}

struct offer {
	struct place place;
	uint64_t bytes;
	bool is_lacking;
};

/* Returns 0 if the call is to be repeated, with what is now in the arguments. */
static int session_provide(const struct ticket *result, struct pieces *pieces,
			   struct offer *offer, int *descriptor)
{
	struct vgpu_nv_range need;
	bool is_lent;

	*offer = (struct offer){ 0 };
	if (result->bytes != sizeof(need))
		return -EPROTO;
	memcpy(&need, result->data, sizeof(need));
	if (result->status == VGPU_NV_NEEDS_PIECE)
		return pieces ? pieces_add(pieces, need) : -EPROTO;
	if (result->status == VGPU_NV_NEEDS_FILE) {
		*descriptor = session.descriptor = (int)need.address;
		return 0;
	}
	is_lent = result->status == VGPU_NV_NEEDS_PINNED ?
			  loans_pin(need, &offer->place) :
			  loans_new(need.bytes, &offer->place);
	offer->bytes = is_lent ? need.bytes : 0;
	offer->is_lacking = !is_lent;
	return 0;
}

#define SESSION_OFFER(request, offer)                        \
	do {                                                 \
		(request).lacks_window = (offer).is_lacking; \
		(request).window = (offer).place.window;     \
		(request).offset = (offer).place.offset;     \
		(request).bytes = (offer).bytes;             \
	} while (0)

int session_ioctl(int fd, unsigned int number, void *arg)
{
	struct vgpu_nv_call request = { .header.opcode = VGPU_NV_CALL,
					.file = files_id(fd),
					.request = number,
					.argument = (uintptr_t)arg };
	struct vgpu_nv_range first = { request.argument, _IOC_SIZE(number) };
	bool is_uvm = files_kind(fd) == FILE_UVM;
	struct offer offer = { 0 };
	struct pieces pieces = { 0 };
	int err = 0, status = VGPU_NV_NEEDS_PIECE;

	SESSION_GUARD();
	request.descriptor = session.descriptor;
	if (is_uvm)
		first.bytes = number < UVM_CALLS ? session.uvm_bytes[number] :
						   0;
	if (first.bytes)
		err = pieces_add(&pieces, first);
	for (int i = 0; !err && status > 0 && i < VGPU_NV_ROUNDS_MAX; i++) {
		struct ticket result;

		request.pieces = pieces.data;
		request.pieces_count = pieces.bytes;
		request.key = files_key(request.descriptor);
		SESSION_OFFER(request, offer);
		status = connection_request(&session.conn, &request, &result);
		err = status > 0 ?
			      session_provide(&result, &pieces, &offer,
					      &request.descriptor) :
			      pieces_apply(&pieces, result.data, result.bytes);
		free(result.data);
	}
	if (is_uvm && number < UVM_CALLS && pieces.count)
		session.uvm_bytes[number] = pieces.ranges[0].bytes;
	free(pieces.data);
	err = err ?: (status > 0 ? -EPROTO : status);
	return err ? session_fail(err) : 0;
}

static int session_find_place(struct vgpu_nv_map *request,
			      struct vgpu_nv_place *place)
{
	struct offer offer = { 0 };

	for (int i = 0; i < VGPU_NV_ROUNDS_MAX; i++) {
		struct ticket result;
		int err, status;

		SESSION_OFFER(*request, offer);
		status = connection_request(&session.conn, request, &result);
		err = status > 0 ? session_provide(&result, NULL, &offer,
						   &(int){ 0 }) :
				   status;
		if (!status && result.bytes == sizeof(*place))
			memcpy(place, result.data, sizeof(*place));
		else if (!status)
			err = -EPROTO;
		free(result.data);
		if (err || !status)
			return err;
	}
	return -EPROTO;
}

void *session_mmap(void *address, size_t bytes, int prot, int flags, int fd,
		   off_t offset)
{
	struct vgpu_nv_map request = { .header.opcode = VGPU_NV_MAP,
				       .file = files_id(fd),
				       .map_offset = offset,
				       .map_bytes = bytes };
	struct vgpu_nv_place place = { 0 };
	void *mapping;
	int err;

	SESSION_GUARD();
	err = session_find_place(&request, &place);
	if (err) {
		errno = -err;
		return MAP_FAILED;
	}
	mapping = place.window ? loans_map(address, bytes, prot, flags, place) :
				 trap_map(address, bytes, flags);
	if (mapping != MAP_FAILED &&
	    (!place.window || files_kind(fd) == FILE_UVM))
		watched_add((uintptr_t)mapping);
	return mapping;
}

void *session_mmap_events(void *address, size_t bytes, int prot, int flags,
			  int fd)
{
	struct event_file file;

	if (!session.is_open || !events_find_file(fd, &file) ||
	    file.bytes != ALIGN_UP(bytes, VGPU_NV_PAGE))
		return MAP_FAILED;
	SESSION_GUARD();
	return loans_map_events(address, prot, flags, &file);
}

void session_unmapping(void *address, size_t bytes)
{
	struct vgpu_nv_unmap unmap = { .header.opcode = VGPU_NV_UNMAP,
				       .address = (uintptr_t)address,
				       .bytes = ALIGN_UP(bytes, VGPU_NV_PAGE) };

	if (!session.is_open || !watched_take((uintptr_t)address, unmap.bytes))
		return;
	SESSION_GUARD();
	loans_unmapped(unmap.address, unmap.bytes);
	trap_unmapped(unmap.address, unmap.bytes);
	connection_send(&session.conn, &unmap.header);
	connection_announce(&session.conn);
}

/* The lock waits for an exchange that is under way. */
void session_doubt_segv(void)
{
	/* Another library's handlers of a fork may run between ours. */
	if (!session.is_open || session.opener != getpid())
		return;
	if (session.forker == gettid()) {
		trap_disarm();
		return;
	}
	SESSION_GUARD();
	trap_disarm();
}
