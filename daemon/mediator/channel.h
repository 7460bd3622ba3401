/* SPDX-License-Identifier: MIT */
/* One process's connection to an instance. */
#ifndef MEDIATOR_CHANNEL_H
#define MEDIATOR_CHANNEL_H

#include "daemon/mediator/instance.h"
#include "daemon/mediator/spare.h"
#include "daemon/shared/process.h"
#include "kmod/core/channel/watchdog.h"
#include "libvgpu/transport/serve.h"

enum side {
	SIDE_CLIENT,
	SIDE_WORKER,
	SIDES
};

struct channel_end {
	struct window status;
	struct vgpu_status *page;
	int event;
	int notice, notice_theirs;
};

/* It is freed by the main thread, once both client and worker have gone. */
struct channel {
	struct list node;
	struct instance *instance;
	uint64_t id;
	struct channel_end ends[SIDES];
	struct spare spare;
	struct event *timeout; /* of the wait for a worker */
	bool has_client;
	const struct window *aperture; /* of a VM, while that is here */
	struct window_share
		*shares[VGPU_WINDOWS_MAX]; /* NULL if it is not shared */
	int farewell; /* that client's socket, which closes as the channel is freed */
	bool end_announced;
	int worker_socket;
	pid_t client; /* or 0, if we cannot see it */
	char client_identity[PROCESS_IDENTITY_SIZE];
	bool is_direct; /* the client plays the worker, and @has_client is false */
	struct vgpu_core_watchdog watchdog;
	int pidfd; /* of a direct client that may be killed; else negative */
	uid_t user; /* of a direct client, as it connected */
	bool on_host; /* that client was in our PID namespace, and is not known to lack our folder */
	bool has_folder; /* looked for once, when its card first isolates */

	/* The scheduler writes these once, before the gate can get a lease. */
	bool is_identified;
	_Atomic pid_t gate_pid; /* the process that uses the worker's socket */

	/* Under the lock. Only the main thread changes windows. */
	struct list changed, paused;
	enum vgpu_channel_state state;
	bool has_worker; /* the gate is in the core, the socket in the epoll set */
	bool overdue; /* past the hang timeout; the main thread judges @hang */
	struct vgpu_core_hang hang;
	bool asks_activity; /* a direct client awaits the main thread's reply */
	struct vgpu_core_gate gate;
	struct window windows[VGPU_WINDOWS_MAX];
	uint32_t worker_maps[VGPU_WINDOWS_MAX]; /* of each that is in an aperture */
};

/* With an @aperture, its windows lie there, and its rings at @offset. */
int channel_open(struct instance *instance, pid_t client,
		 const struct window *aperture, uint64_t offset,
		 struct channel **made);
/* Serves a copy of the client's socket @fd. */
int channel_open_direct(struct instance *instance, pid_t client, uid_t user,
			int fd);
/* Before anyone else has the other end of what is to be a worker's socket. */
void channel_prepare_socket(int fd);
/* Takes that socket. */
void channel_attach(struct channel *channel, int fd);
enum vgpu_channel_state channel_state(const struct channel *channel);
void channel_end(struct channel *channel, enum vgpu_channel_state state);
void channel_lose_client(struct channel *channel);
/* Acts on a change. It may free the channel. */
void channel_attend(struct channel *channel);

#endif
