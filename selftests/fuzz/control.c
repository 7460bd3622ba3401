// SPDX-License-Identifier: MIT
/* The daemon's sockets: lines for the control socket, or else a vGPU's calls. */
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/vgpud/mediator/instance.h"
#include "daemon/vgpud/mediator/parent.h"
#include "libvgpu/base/paths.h"
#include "libvgpu/control/protocol.h"
#include "libvgpu/transport/socket_abi.h"
#include "selftests/fuzz/daemon.h"

#define REQUEST(rest) "{\"version\":1,\"command\":" rest "}\n"

static struct vgpud *vgpud;

/* An earlier input may have taken the device away, and the vGPU with it. */
static int open_socket(const char *name, int type)
{
	int fd = socket(AF_UNIX, type | SOCK_NONBLOCK, 0);

	paths_connect(fd, vgpud->runtime_dir, name);
	return fd;
}

/* Whatever was asked, the answer is lines of JSON. */
static void ask(const void *text, size_t bytes)
{
	static char replies[MIB];
	int fd = open_socket(CONTROL_SOCKET, SOCK_STREAM);
	char *end;
	ssize_t got;

	send(fd, text, bytes, 0);
	daemon_settle();
	got = recv(fd, replies, sizeof(replies), 0);
	for (char *at = replies;
	     got > 0 && (end = memchr(at, '\n', replies + got - at));
	     at = end + 1) {
		struct json_object *reply = field_parse(at, end - at);

		assert(json_object_object_get(reply, "result") ||
		       field_string(reply, "error"));
		json_object_put(reply);
	}
	close(fd);
}

static void tell(const char *request)
{
	ask(request, strlen(request));
}

static void call(struct input input)
{
	static const uint32_t commands[] = {
		VGPU_IOC_GET_INFO,	  VGPU_IOC_GET_CAPABILITIES,
		VGPU_IOC_WINDOW_QUERY,	  VGPU_IOC_GET_ACTIVITY,
		VGPU_IOC_OPEN_CHANNEL,	  VGPU_IOC_WINDOW_ALLOC,
		VGPU_IOC_WINDOW_FREE,	  VGPU_IOC_OPEN_DIRECT,
		VGPU_IOC_REPORT,	  VGPU_IOC_CHARGE_MEMORY,
		VGPU_IOC_UNCHARGE_MEMORY, VGPU_IOC_CHARGE_COPY,
		VGPU_SOCKET_GET_EVENTS,	  VGPU_IOC_ATTACH,
		VGPU_IOC_CHARGE_BUFFER,	  VGPU_IOC_UNCHARGE_BUFFER,
		VGPU_IOC_REPORT_USE,	  VGPU_SOCKET_GET_SPARE,
		VGPU_IOC_WINDOW_SHARE,	  VGPU_IOC_SKIP_METERING,
	};
	int fd = open_socket(VGPU_SOCKET_DIR "/a", SOCK_SEQPACKET);
	static uint32_t words[2 + sizeof(struct vgpu_activity) / 4 + 1];

	while (input.left) {
		uint8_t choice = input_byte(&input);

		words[0] = commands[choice % ARRAY_SIZE(commands)];
		for (int i = 1; i < 10; i++)
			words[i] = input_word(&input);
		send(fd, words, 8 + _IOC_SIZE(words[0]) + (choice == 255), 0);
		event_base_loop(vgpud->base, EVLOOP_NONBLOCK);
	}
	close(fd);
}

/* A direct channel is let go of by another thread. */
static void empty_out(void)
{
	const struct vgpu *vgpu;
	struct snapshot snapshot;
	size_t left;

	do {
		instance_list(vgpud, &snapshot);
		left = snapshot.count;
		snapshot_for_each(vgpu, &snapshot)
			if (!vgpu->revoked)
				vgpud->mediator->destroy(vgpud, vgpu->uuid,
							 true);
		snapshot_free(&snapshot);
		daemon_settle();
	} while (left);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	vgpud = daemon_start();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	struct device *device;

	if (list_empty(&vgpud->devices))
		tell(REQUEST("\"rescan\""));
	tell(REQUEST("\"create\",\"profile\":\"time-1of16\","
		     "\"identity\":{\"name\":\"a\"}"));
	if (bytes && *data == '{')
		ask(data, bytes);
	else
		call((struct input){ data, bytes });
	empty_out();
	device_for_each(device, vgpud) {
		parent_survey(device);
		assert(device->capacity.free_bytes ==
		       device->capacity.core.memory_bytes);
	}
	return 0;
}
