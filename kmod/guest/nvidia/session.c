// SPDX-License-Identifier: GPL-2.0
/* A process's channel: its start and end, what comes unasked, and its doorbell. */
#include <linux/file.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "nvidia.h"

static DEFINE_MUTEX(sessions_lock);
static LIST_HEAD(sessions);

/*
 * A doorbell is plain memory, and a busy worker sees new work without it. Before the
 * worker rests, the doorbell's page is taken away, so the next write wakes it.
 */
static void session_rest(struct vgpu_session *session)
{
	struct wire_header armed = WIRE_HEADER(WIRE_ARMED, armed);

	mutex_lock(&session->doorbell_lock);
	vgpu_port_unmap(&session->stream.client->port, VGPU_DOORBELL_WINDOW);
	vgpu_stream_notify(&session->stream, &armed);
	mutex_unlock(&session->doorbell_lock);
}

/* The host's driver may have been upgraded, so udev has the libraries checked. */
static void session_complain(struct vgpu_session *session,
			     const struct wire_complaint *complaint)
{
	static DEFINE_RATELIMIT_STATE(limit, DEFAULT_RATELIMIT_INTERVAL,
				      DEFAULT_RATELIMIT_BURST);
	struct vgpu_device *device = session->stream.client->device;
	int length =
		min_t(u64, complaint->array.count, complaint->header.bytes);

	if (!__ratelimit(&limit))
		return;
	dev_warn(&device->node, "process %d: %.*s\n", session->pid, length,
		 complaint->text);
	down_read(&device->lock);
	if (!device->offline)
		kobject_uevent(&device->node.kobj, KOBJ_CHANGE);
	up_read(&device->lock);
}

static void session_take(struct vgpu_stream *stream,
			 const struct wire_header *reply)
{
	struct vgpu_session *session =
		container_of(stream, struct vgpu_session, stream);
	const struct wire_unused *unused = (const void *)reply;
	const struct wire_file *event = (const void *)reply;

	switch (reply->opcode) {
	case WIRE_COMPLAINT:
		session_complain(session, (const void *)reply);
		break;
	case WIRE_EVENT:
		if (event->id <= WIRE_FILES_MAX)
			set_bit(event->id, session->events);
		break;
	case WIRE_REST:
		session_rest(session);
		break;
	case WIRE_UNUSED:
		vgpu_loans_take_back(&session->loans, unused->window,
				     unused->offset);
		break;
	}
}

static void session_receive(struct work_struct *work)
{
	struct vgpu_session *session =
		container_of(work, struct vgpu_session, receive_work);

	vgpu_stream_receive(&session->stream, session_take);
}

static int session_wake(struct wait_queue_entry *listener, unsigned int mode,
			int flags, void *key)
{
	struct vgpu_session *session =
		container_of(listener, struct vgpu_session, listener);

	schedule_work(&session->receive_work);
	return 0;
}

vm_fault_t vgpu_session_ring(struct vgpu_session *session, struct vm_fault *vmf)
{
	struct wire_header wake = WIRE_HEADER(WIRE_WAKE, wake);
	vm_fault_t result;

	mutex_lock(&session->doorbell_lock);
	vgpu_stream_notify(&session->stream, &wake);
	result = vmf_insert_pfn(vmf->vma, vmf->address,
				page_to_pfn(session->stream.client->dummy));
	mutex_unlock(&session->doorbell_lock);
	return result;
}

static struct vgpu_session *session_create(struct vgpu_device *device)
{
	struct vgpu_session *session =
		kzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);
	struct file *file = session ? vgpu_client_create(device) :
				      ERR_PTR(-ENOMEM);
	struct vgpu_client *client;

	if (IS_ERR(file)) {
		kfree(session);
		return ERR_CAST(file);
	}
	client = file->private_data;
	kref_init(&session->kref);
	mmgrab(current->mm);
	session->mm = current->mm;
	session->pid = task_tgid_nr(current);
	session->file = file;
	vgpu_stream_init(&session->stream, client);
	vgpu_loans_init(&session->loans, &session->stream);
	ida_init(&session->ids);
	mutex_init(&session->doorbell_lock);
	mutex_init(&session->pin_lock);
	INIT_WORK(&session->receive_work, session_receive);
	init_waitqueue_func_entry(&session->listener, session_wake);
	add_wait_queue(&client->port.wait, &session->listener);
	/* The channel may have ended already. */
	schedule_work(&session->receive_work);
	list_add(&session->link, &sessions);
	return session;
}

static void session_release(struct kref *kref)
{
	struct vgpu_session *session =
		container_of(kref, struct vgpu_session, kref);

	mutex_lock(&sessions_lock);
	list_del(&session->link);
	mutex_unlock(&sessions_lock);

	remove_wait_queue(&session->stream.client->port.wait,
			  &session->listener);
	vgpu_stream_break(&session->stream);
	cancel_work_sync(&session->receive_work);
	ida_destroy(&session->ids);
	vgpu_loans_uninit(&session->loans);
	vgpu_stream_uninit(&session->stream);
	fput(session->file);
	mmdrop(session->mm);
	kfree(session);
}

void vgpu_session_put(struct vgpu_session *session)
{
	kref_put(&session->kref, session_release);
}

static struct vgpu_session *session_find_locked(void)
{
	struct vgpu_session *session;

	list_for_each_entry(session, &sessions, link)
		if (session->mm == current->mm &&
		    !READ_ONCE(session->stream.is_broken) &&
		    kref_get_unless_zero(&session->kref))
			return session;
	return NULL;
}

static struct vgpu_session *session_find_or_create(struct vgpu_device *device)
{
	struct vgpu_session *session;

	if (mutex_lock_killable(&sessions_lock))
		return ERR_PTR(-EINTR);
	session = session_find_locked();
	mutex_unlock(&sessions_lock);
	if (session)
		return session;

	/* Another thread may make it during this wait. */
	if (vgpu_pace_open(device) || mutex_lock_killable(&sessions_lock))
		return ERR_PTR(-EINTR);
	session = session_find_locked() ?: session_create(device);
	mutex_unlock(&sessions_lock);
	return session;
}

/* Two threads may both greet the worker, which does no harm. */
struct vgpu_session *vgpu_session_open(struct vgpu_device *device)
{
	struct wire_hello hello = { { WIRE_HEADER(WIRE_HELLO, hello),
				      .subject = WIRE_MAJOR } };
	struct vgpu_session *session;
	int err;

	if (!current->mm)
		return ERR_PTR(-EPERM);
	session = session_find_or_create(device);
	if (IS_ERR(session) || READ_ONCE(session->is_greeted))
		return session;
	err = vgpu_stream_ask(&session->stream, &hello.request, NULL);
	if (!err) {
		WRITE_ONCE(session->is_greeted, true);
		return session;
	}
	if (err == -EPROTO)
		dev_warn_ratelimited(
			&device->node,
			"the host speaks another protocol; install its version of vgpu\n");
	vgpu_session_put(session);
	return ERR_PTR(err);
}
