// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/vgpud/listener.h"
#include "libvgpu/control/paths.h"

#define LISTENER_PAUSE_MS 1000

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

struct pause {
	struct list node;
	struct evconnlistener *listener; /* NULL once it has gone */
};

static struct list pauses = { &pauses, &pauses };

static void listener_resume(int fd, short what, void *data)
{
	struct pause *pause = data;

	if (pause->listener)
		evconnlistener_enable(pause->listener);
	list_del(&pause->node);
	free(pause);
}

static void listener_pause(struct evconnlistener *listener, void *data)
{
	const struct timeval delay = timeval_ms(LISTENER_PAUSE_MS);
	struct pause *pause;

	log_line(
		"cannot accept a connection: %m (raise vgpud's limit on open files)");
	pause = malloc(sizeof(*pause));
	if (!pause || event_base_once(vgpud.base, -1, EV_TIMEOUT,
				      listener_resume, pause, &delay)) {
		free(pause);
		return;
	}
	pause->listener = listener;
	list_add_tail(&pause->node, &pauses);
	evconnlistener_disable(listener);
}

void listener_guard(struct evconnlistener *listener)
{
	evconnlistener_set_error_cb(listener, listener_pause);
}

void listener_unguard(struct evconnlistener *listener)
{
	struct pause *pause;

	list_for_each(pause, &pauses, node)
		if (pause->listener == listener)
			pause->listener = NULL;
}

void listener_refuse_descriptors(int fd)
{
	const int off = 0;

	setsockopt(fd, SOL_SOCKET, SO_PASSRIGHTS, &off, sizeof(off));
}

int listener_open(struct evconnlistener **listener, const char *dir,
		  const char *name, int type, evconnlistener_cb accepted,
		  void *data)
{
	char path[PATH_MAX];
	int fd, err = file_path(path, "%s/%s", dir, name);

	if (err)
		return err;
	fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	listener_refuse_descriptors(fd);
	unlink(path);
	err = paths_bind(fd, dir, name);
	if (!err) {
		*listener = evconnlistener_new(vgpud.base, accepted, data,
					       LEV_OPT_CLOSE_ON_FREE |
						       LEV_OPT_CLOSE_ON_EXEC,
					       SOMAXCONN, fd);
		err = *listener ? 0 : -ENOMEM;
	}
	if (err)
		close(fd);
	else
		listener_guard(*listener);
	return err;
}

void listener_close(struct evconnlistener *listener)
{
	listener_unguard(listener);
	evconnlistener_free(listener);
}
