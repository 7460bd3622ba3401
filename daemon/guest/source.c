// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/guest/names.h"
#include "daemon/guest/source.h"
#include "libvgpu/transport/discover.h"

#define SOURCE_BYTES_MAX (8 * GIB)
#define SOURCE_ANSWER_SECONDS 60

#define source_is_text(array) memchr(array, '\0', sizeof(array))

static const struct connection_api source_api = {
	.commands = &vgpu_supply_commands,
	.replies = &vgpu_supply_replies,
	.hello = VGPU_SUPPLY_HELLO,
	.major = VGPU_SUPPLY_MAJOR,
	.minor = VGPU_SUPPLY_MINOR,
	.lost = -ECONNRESET,
	.no_memory = -ENOMEM,
};

static void source_give_up(int number)
{
	static const char text[] =
		"vgpu-guest-setup: the host has not answered for a minute (is vgpud running there?)\n";

	(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILURE);
}

static int source_ask(struct source *source, void *request,
		      struct ticket *result)
{
	int status;

	alarm(SOURCE_ANSWER_SECONDS);
	status = connection_request(&source->conn, request, result);
	alarm(0);
	return status;
}

/* Returns the answer's size in @bytes, which is the room at @to before. */
static int source_get(struct source *source, uint32_t opcode, void *to,
		      size_t *bytes, struct error *error)
{
	struct vgpu_supply_list request = { .header.opcode = opcode };
	struct ticket result = { 0 };
	int status = source_ask(source, &request, &result);

	if (status == VGPU_SUPPLY_REFUSED) {
		error_format(error, "the vGPU serves no isolated tenant: %s",
			     (char *)result.data ?: "");
		error_sanitise(error->text, strlen(error->text));
	} else if (status || !result.bytes || result.bytes > *bytes) {
		status = status < 0 ? status : -EPROTO;
	} else {
		memcpy(to, result.data, result.bytes);
	}
	*bytes = result.bytes;
	free(result.data);
	return status;
}

/* It follows links, since one to a file that is passed over would dangle. */
static bool source_is_library(const struct source *source, uint32_t index)
{
	while (index != VGPU_SUPPLY_NO_TARGET) {
		const struct vgpu_supply_file *file = &source->listed[index];

		if (fnmatch("lib/*", file->name, 0) ||
		    !names_is_known(file->name))
			return false;
		index = file->target;
	}
	return true;
}

static int source_check_file(struct source *source, uint32_t index)
{
	struct vgpu_supply_file *file = &source->listed[index];
	bool is_link = file->target != VGPU_SUPPLY_NO_TARGET;

	if (!source_is_text(file->name) || !source_is_text(file->origin) ||
	    (is_link && file->target >= index))
		return -EPROTO;
	/* A newer host may have more, so that is no failure. */
	if (!names_is_known(file->name) ||
	    (is_link && !source_is_library(source, index))) {
		error_sanitise(file->name, strlen(file->name));
		warnx("passing over the host's file '%s', which is not known as NVIDIA's",
		      file->name);
		return 0;
	}
	if (file->bytes > SOURCE_BYTES_MAX - source->bytes)
		return -EFBIG;
	source->bytes += file->bytes;
	source->files[source->count++] = file;
	return 0;
}

static int source_learn(struct source *source, struct error *error)
{
	struct vgpu_nvidia *card = &source->card;
	size_t bytes = sizeof(*card);
	int status =
		source_get(source, VGPU_SUPPLY_DESCRIBE, card, &bytes, error);

	if (status)
		return status;
	if (bytes != sizeof(*card) || !source_is_text(card->version) ||
	    fnmatch("[0-9]*([0-9.])", card->version, FNM_EXTMATCH))
		return -EPROTO;
	bytes = sizeof(source->listed);
	status = source_get(source, VGPU_SUPPLY_LIST, source->listed, &bytes,
			    error);
	for (uint32_t i = 0; !status && i < bytes / sizeof(*source->listed);
	     i++)
		status = source_check_file(source, i);
	return status;
}

static int source_connect(struct source *source, const char *path,
			  struct error *error)
{
	static struct vgpu_capability_list capabilities;
	struct vgpu_endpoint end;
	int err = vgpu_discover_open(&end, path, &source->info, &capabilities);

	if (err)
		return err;
	vgpu_endpoint_close(&end);
	if (!vgpu_capabilities_number(&capabilities,
				      VGPU_CAPABILITY_CUDA_VERSION))
		return error_set(error, SOURCE_NOT_NVIDIA,
				 "the device has no CUDA");
	if (!vgpu_capabilities_number(&capabilities, VGPU_CAPABILITY_SUPPLY))
		return error_set(error, SOURCE_REFUSED,
				 "the host's vgpu is too old to offer them");
	signal(SIGALRM, source_give_up);
	alarm(SOURCE_ANSWER_SECONDS);
	err = connection_open(&source->conn, path, &capabilities);
	alarm(0);
	return err;
}

int source_open(struct source *source, const char *path, struct error *error)
{
	int status;

	memset(source, 0, sizeof(*source));
	connection_init(&source->conn, &source_api, source->info.name);
	pthread_mutex_lock(&source->conn.lock);
	status = source_connect(source, path, error);
	status = status ?: source_learn(source, error);
	if (status < 0)
		error_format(error, "cannot ask the host through %s: %s", path,
			     strerror(-status));
	return status;
}

void source_close(struct source *source)
{
	if (source->conn.end.ops)
		connection_close(&source->conn);
	pthread_mutex_unlock(&source->conn.lock);
}

int source_copy(struct source *source, const struct vgpu_supply_file *file,
		int fd)
{
	struct vgpu_supply_read request = { .header.opcode = VGPU_SUPPLY_READ,
					    .index = file - source->listed };
	int err = 0;

	while (!err && request.offset < file->bytes) {
		struct ticket result = { 0 };

		err = source_ask(source, &request, &result);
		if (err >= 0 && (err || !result.bytes ||
				 result.bytes > file->bytes - request.offset))
			err = -EPROTO;
		for (size_t done = 0; !err && done < result.bytes;) {
			ssize_t more = write(fd, (char *)result.data + done,
					     result.bytes - done);

			err = more < 0 ? -errno : 0;
			done += more;
		}
		request.offset += result.bytes;
		free(result.data);
	}
	return err;
}
