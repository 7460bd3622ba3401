// SPDX-License-Identifier: MIT
/*
 * vgpu-shape: passes TCP on to a port of loopback, as a slower link would. Unlike
 * netem it needs no privilege. It prints its own port, and ends with its input.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "selftests/bench/device.h"

#define PACKETS 256
#define PACKET_BYTES (16 * KIB)

static double ns_per_byte;
static uint64_t delay_ns;

static struct packet {
	uint64_t due;
	ssize_t bytes; /* 0 or less for the end */
	char data[PACKET_BYTES];
} packets[PACKETS];

static void carry(int from, int to)
{
	uint64_t sent_by = 0;

	for (size_t head = 0, tail = 0;;) {
		struct packet *next = &packets[tail % PACKETS];
		struct packet *room = &packets[head % PACKETS];
		struct pollfd input = { head - tail < PACKETS ? from : -1,
					POLLIN };
		uint64_t now = vgpu_now_ns(), left = next->due - now;
		struct timespec wait = { left / NSEC_PER_SEC,
					 left % NSEC_PER_SEC };

		if (head != tail && next->due <= now) {
			if (next->bytes <= 0 ||
			    write(to, next->data, next->bytes) != next->bytes)
				return;
			tail++;
		} else if (ppoll(&input, 1, head == tail ? NULL : &wait, NULL) >
			   0) {
			room->bytes = read(from, room->data, PACKET_BYTES);
			sent_by = MAX(sent_by, vgpu_now_ns()) +
				  (uint64_t)(MAX(room->bytes, 0) * ns_per_byte);
			room->due = sent_by + delay_ns;
			head++;
		}
	}
}

static void start_carrying(int from, int to)
{
	const int on = 1;

	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_TIMERSLACK, 1);
	setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	carry(from, to);
	_exit(shutdown(to, SHUT_WR));
}

int main(int argc, char **argv)
{
	struct sockaddr_in at = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct pollfd fds[] = { { socket(AF_INET, SOCK_STREAM, 0), POLLIN },
				{ STDIN_FILENO, POLLIN } };
	struct sockaddr_in server = at;
	socklen_t size = sizeof(at);

	if (argc != 4)
		errx(2, "usage: vgpu-shape PORT MBIT/S ONE-WAY-MS");
	server.sin_port = htons(parse_number("PORT", argv[1], 1, UINT16_MAX));
	ns_per_byte = 8e3 / parse_number("MBIT/S", argv[2], 1, 1e5);
	delay_ns = parse_number("ONE-WAY-MS", argv[3], 0, 1e3) * NSEC_PER_MSEC;
	if (bind(fds[0].fd, &at, size) || listen(fds[0].fd, SOMAXCONN) ||
	    getsockname(fds[0].fd, &at, &size))
		err(1, "cannot listen on loopback");
	dprintf(STDOUT_FILENO, "%u\n", ntohs(at.sin_port));
	signal(SIGCHLD, SIG_IGN);
	while (poll(fds, ARRAY_SIZE(fds), -1) > 0 && !fds[1].revents) {
		int near = accept(fds[0].fd, NULL, NULL);
		int far = socket(AF_INET, SOCK_STREAM, 0);

		if (connect(far, &server, size))
			err(1, "cannot reach port %s", argv[1]);
		start_carrying(near, far);
		start_carrying(far, near);
		close(near);
		close(far);
	}
	return 0;
}
