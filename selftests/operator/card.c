// SPDX-License-Identifier: MIT
/*
 * Starts as NVIDIA's libraries of the version argv[1] do: it has the driver check
 * that version, and makes a client. It needs no library, so it can be static.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define CARD_ROOT_CLIENT 0x41

struct card_version {
	uint32_t command, reply;
	char text[64];
};

struct card_allocation {
	uint32_t root, parent, handle, class;
	uint64_t parameters;
	uint32_t bytes, status;
};

static int card_open(const char *path)
{
	int fd = open(path, O_RDWR);

	if (fd < 0)
		err(EXIT_FAILURE, "%s", path);
	return fd;
}

int main(int argc, char **argv)
{
	struct card_allocation client = { .class = CARD_ROOT_CLIENT };
	struct card_version version = { 0 };
	int control;

	if (argc != 2)
		errx(2, "usage: card VERSION");
	control = card_open("/dev/nvidiactl");
	snprintf(version.text, sizeof(version.text), "%s", argv[1]);
	if (ioctl(control, _IOWR('F', 0xd2, version), &version))
		err(EXIT_FAILURE, "the driver is %s", version.text);
	if (ioctl(control, _IOWR('F', 0x2b, client), &client) ||
	    client.status || !client.handle)
		errx(EXIT_FAILURE, "no client: status %#x", client.status);
	card_open("/dev/nvidia1");
	card_open("/dev/nvidia-uvm");
	return puts("has the card") < 0;
}
