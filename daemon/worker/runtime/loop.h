/* SPDX-License-Identifier: MIT */
/*
 * The worker's threads. One lock covers the channel and the backend, and
 * nothing waits while it is held. A call that blocks is a job: the thread that
 * finds one runs it at once, without the lock, and another listens meanwhile.
 * So a launch and its wait pass through no thread switch.
 */
#ifndef WORKER_LOOP_H
#define WORKER_LOOP_H

#include "libvgpu/gate/account.h"
#include "libvgpu/gate/gate.h"
#include "libvgpu/base/list.h"
#include "libvgpu/wire/stream.h"

struct job {
	struct list link;
	void (*run)(struct job *job); /* without the lock */
	void (*done)(struct job *job);
};

/* An API that a channel's first message can ask for. */
struct backend {
	uint32_t hello; /* the opcode of that message */
	const char *library; /* the vendor's driver; NULL if the host has none */
	const char *device;
	bool is_cpu; /* so the tenant's kernels are native code */
	/*
	 * A failure is fatal. @loaded, unless it is NULL, gets the library's
	 * handle before anything in that is called.
	 */
	void (*open)(const char *library, const char *device,
		     void (*loaded)(void *handle));
	/* Calls loop_run(), and so never returns. */
	void (*serve)(int channel, unsigned int build_ms);
};

/* What the loop calls in the backend that serves the channel. */
struct loop_backend {
	const struct vgpu_layouts *commands, *replies;
	bool uses_processors; /* the device is the host's own processors */
	/* @message is valid only during the call. */
	void (*handle)(const struct vgpu_header *message);
	/* Too much is queued to take more messages. */
	bool (*full)(void);
	/* Does a bounded amount of work; false if there was none. */
	bool (*advance)(uint64_t now);
	/*
	 * Nothing can advance: starts jobs that wait for the device, and returns
	 * when to advance again. @quiet says that the client has gone silent.
	 */
	uint64_t (*settle)(uint64_t now, bool quiet);
};

/* Follows the work of whichever backend runs. */
struct loop_observer {
	/* After each step, under the lock. @heard: a message came in it. */
	void (*step)(bool heard);
	/* The channel has ended, and the process is about to. */
	void (*stop)(void);
};

extern struct vgpu_endpoint loop_end;
extern struct vgpu_gate loop_gate;
extern struct vgpu_account loop_account;

/*
 * The backend that the first message on @fd asks for. The last of @backends is
 * the default: if there is no other, or @fd is -1, no message is waited for.
 */
const struct backend *
loop_choose_backend(int fd, const struct backend *backends, size_t count);
/* Before loop_run(). */
void loop_observe(const struct loop_observer *observer);
/* Serves the channel on @fd, and ends the process when the channel ends. */
_Noreturn void loop_run(int fd, const struct loop_backend *backend);
void loop_send(const struct vgpu_header *reply);
/* The same from a thread of the backend's own, which does not have the lock. */
void loop_send_from_outside(const struct vgpu_header *reply);
/* No message is likely to follow the one in hand, so the loop is not to poll for one. */
void loop_expect_silence(void);
void loop_start_job(struct job *job);
/* Some job runs, or waits for a thread. */
bool loop_has_jobs(void);
/* Has the backend settle by @deadline, though the caller goes off into a job. */
void loop_wake_by(uint64_t deadline);

#endif
