// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/vgpud/tracer.h"

static int trace_open(struct tracer *tracer)
{
	tracer->fd = open("/dev/" VGPU_TRACE_NODE, O_RDONLY | O_CLOEXEC);
	return tracer->fd < 0 ? -errno : 0;
}

static int trace_read(struct tracer *tracer, struct vgpu_trace_record *records,
		      int room)
{
	ssize_t bytes = read(tracer->fd, records, room * sizeof(*records));

	if (bytes < 0)
		return errno == EAGAIN ? 0 : -errno;
	return (int)(bytes / sizeof(*records));
}

static void trace_close(struct tracer *tracer)
{
	close(tracer->fd);
}

const struct tracer_ops kernel_tracer = {
	.open = trace_open,
	.read = trace_read,
	.close = trace_close,
};
