/* SPDX-License-Identifier: GPL-2.0 */
/*
 * NVIDIA's device nodes in a guest. Each process that opens them has a session: a
 * channel to a worker, which makes its calls on the host. The worker says what it
 * needs for a call, so none of NVIDIA's structures is known here.
 *
 * Locks are taken in this order: a session's pin_lock, mmap_lock, its doorbell_lock
 * or its loans' trim_lock, its stream's send_lock or shares_lock, and the device's lock.
 */
#ifndef VGPU_GUEST_NVIDIA_H
#define VGPU_GUEST_NVIDIA_H

#include <linux/idr.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "../guest.h"
#include "wire.h"

#define VGPU_NVIDIA_MAJOR 195
/* A doorbell is mapped where no window can be. */
#define VGPU_DOORBELL_WINDOW VGPU_WINDOWS_MAX
/* Other processes wait while a file of events is read. CUDA's has 80 KiB. */
#define VGPU_SHARE_BYTES_MAX SZ_16M

/* The client's side of a channel's rings. */
struct vgpu_stream {
	struct vgpu_client *client;
	wait_queue_head_t wait; /* woken after each look at the replies */
	bool is_broken;

	struct mutex send_lock;
	struct list_head
		backlog; /* messages that are not yet whole in the ring */
	size_t backlog_bytes;
	u32 written;

	spinlock_t requests_lock;
	struct list_head requests; /* that wait for their results */
	u32 last_ticket;

	/* The receiver's */
	u32 read, gathered;
	struct wire_header header;
	struct wire_header *reply; /* once the header is whole */
};

/* The windows of one channel, and the parts of them that are in use. */
struct vgpu_loans {
	struct vgpu_stream *stream;
	spinlock_t lock;
	struct list_head windows;
	int has_news; /* some loan's last offer has come back */

	struct mutex trim_lock; /* until an idle window has gone */
	struct work_struct trim_work;
};

struct vgpu_loan {
	struct list_head link; /* in its window, by offset */
	struct vgpu_loans *loans;
	struct vgpu_share *share; /* if its window is a file's */
	u32 window;
	u64 offset, bytes;
	/* Under the lock. It ends when both are 0. */
	unsigned int offers; /* that the worker has not given back */
	unsigned int users;
};

struct vgpu_session {
	struct kref kref; /* held by files and mappings */
	struct list_head link;
	struct mm_struct *mm;
	pid_t pid;
	struct file *file; /* the client's */
	struct vgpu_stream stream;
	struct vgpu_loans loans;
	bool is_greeted, has_pinned_private;

	struct ida ids; /* of its files */
	DECLARE_BITMAP(events, WIRE_FILES_MAX + 1);
	int descriptor; /* that the worker last asked for, and may well again */

	struct wait_queue_entry listener;
	struct work_struct receive_work;
	struct mutex doorbell_lock, pin_lock;
};

/* An open node. */
struct vgpu_file {
	struct vgpu_session *session;
	u32 id;
	bool is_uvm;
	u64 key;
};

/* A wait for the worker ends early only if the caller is killed. */

/* stream.c */
void vgpu_stream_init(struct vgpu_stream *stream, struct vgpu_client *client);
void vgpu_stream_uninit(struct vgpu_stream *stream);
/* From now on all fails with ENODEV. */
void vgpu_stream_break(struct vgpu_stream *stream);
/* It does not wait for the worker. If it fails, the stream is broken. */
void vgpu_stream_notify(struct vgpu_stream *stream, struct wire_header *notice);
/*
 * The first of @parts is the request, and the others are its array. Returns an
 * ERR_PTR, or a result that the caller must kvfree().
 */
struct wire_result *vgpu_stream_request(struct vgpu_stream *stream,
					const struct kvec *parts,
					unsigned int count);
/* For a request with nothing after it. Returns its status. @value may be NULL. */
int vgpu_stream_ask(struct vgpu_stream *stream, struct wire_request *request,
		    u64 *value);
/*
 * When the worker has kicked: hands results to those who wait, and any other reply
 * to @take, and sends more of the backlog.
 */
void vgpu_stream_receive(struct vgpu_stream *stream,
			 void (*take)(struct vgpu_stream *stream,
				      const struct wire_header *reply));

/* share.c. EINVAL means that the file has changed since its first pin. */
bool vgpu_share_is_possible(struct vm_area_struct *vma);
/* Gives @client the window of @file, which is of use only if it passes the check. */
struct vgpu_share *vgpu_share_join(struct vgpu_client *client,
				   struct file *file,
				   struct vgpu_window *request);
int vgpu_share_check(struct vgpu_share *share, struct file *file, u64 bytes);
/* Before the window is freed, or another process would take that for a reset. */
void vgpu_share_leave(struct vgpu_share *share, struct vgpu_client *client);

/* loan.c */
void vgpu_loans_init(struct vgpu_loans *loans, struct vgpu_stream *stream);
/* Once the stream is broken. */
void vgpu_loans_uninit(struct vgpu_loans *loans);
/* The caller is a user of what these two return, unless that is NULL. */
struct vgpu_loan *vgpu_loan_new(struct vgpu_loans *loans, u64 bytes);
struct vgpu_loan *vgpu_loan_find(struct vgpu_loans *loans, u64 window,
				 u64 offset, u64 bytes);
/* The same for all of the window of @file, but it fails with an ERR_PTR. */
struct vgpu_loan *vgpu_loan_share(struct vgpu_loans *loans, struct file *file,
				  u64 bytes);
void vgpu_loan_get(struct vgpu_loan *loan);
void vgpu_loan_put(struct vgpu_loan *loan);
/* @offset is in its window. */
struct wire_offer vgpu_loan_offer(struct vgpu_loan *loan, u64 offset,
				  u64 bytes);
void vgpu_loans_take_back(struct vgpu_loans *loans, u32 window, u64 offset);
/* Shows @visit @bytes at @offset in its window, in steps of whole pages. */
int vgpu_loan_visit(struct vgpu_loan *loan, u64 offset, u64 bytes,
		    int (*visit)(void *part, u64 done, size_t bytes,
				 void *data),
		    void *data);

/* session.c */
/* That of the current process, whose worker has been greeted. */
struct vgpu_session *vgpu_session_open(struct vgpu_device *device);
void vgpu_session_put(struct vgpu_session *session);
vm_fault_t vgpu_session_ring(struct vgpu_session *session,
			     struct vm_fault *vmf);

/* mapping.c */
struct vgpu_mapping {
	struct vgpu_session *session;
	struct vgpu_loan *loan; /* NULL for a doorbell */
	pgoff_t first; /* in the client's file */
	u64 bytes;
	u64 uvm_address; /* if the worker must hear of its end */
	bool is_pinned; /* it has taken the place of the program's memory */
	bool was_private; /* and that was no shared mapping */
	struct completion filled; /* faults of a pinned one wait for it */
};

/* A file that can be mapped, whose private data is a mapping. @offset is in a window. */
struct file *vgpu_mapping_create(struct vgpu_session *session,
				 struct vgpu_loan *loan, u64 offset, u64 bytes);
int vgpu_mapping_mmap(struct file *file, struct vm_area_struct *vma);
/* NULL if @vma is none of ours. */
struct vgpu_mapping *vgpu_mapping_of(const struct vm_area_struct *vma);
/* Where @address of such a @vma lies in its window. */
u64 vgpu_mapping_offset(struct vm_area_struct *vma, unsigned long address);

/* pin.c */
/* Makes @range of the current process a window, with its contents. */
struct wire_offer vgpu_pin(struct vgpu_session *session,
			   struct wire_range range);

/* unpin.c */
/* Turns the current process's windows that are no longer pinned back into memory. */
void vgpu_unpin(struct vgpu_session *session);

/* call.c */
int vgpu_call_ioctl(struct vgpu_file *file, unsigned int number,
		    unsigned long argument);
int vgpu_call_mmap(struct vgpu_file *file, struct vm_area_struct *vma);

/* file.c */
extern const struct file_operations vgpu_file_fops;
/* 0 unless the current process has a node open as @fd. */
u64 vgpu_file_key(int fd);

/* identity.c: what the libraries read in /proc and /sys. The caller serialises. */
int vgpu_identity_show(const struct vgpu_nvidia *identity);
void vgpu_identity_hide(void);

/* monitor.c */
extern struct miscdevice vgpu_monitor;

/* nodes.c */
int vgpu_nodes_offer(struct vgpu_device *device,
		     const struct vgpu_nvidia __user *identity);
/* Once @device is offline for good. */
void vgpu_nodes_withdraw(struct vgpu_device *device);
/* The one that serves the nodes, with a reference; or NULL. */
struct vgpu_device *vgpu_nodes_get_device(void);

#endif
