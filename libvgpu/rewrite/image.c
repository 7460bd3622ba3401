// SPDX-License-Identifier: MIT
/* Finds the PTX in what a driver is given to load. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/rewrite/rewrite.h"

#define FATBIN_MAGIC 0xba55ed50
#define FATBIN_PTX 1
#define FATBIN_CUBIN 2
#define FATBIN_LZ4 0x2000
#define FATBIN_ZSTD 0x8000
/* As sm_90a or sm_100f, which later cards do not run */
#define FATBIN_SPECIFIC 0x300000

struct fatbin_header {
	uint32_t magic;
	uint16_t version, header_bytes;
	uint64_t bytes;
};

struct fatbin_entry {
	uint16_t kind, version;
	uint32_t header_bytes;
	uint64_t bytes;
	uint32_t packed_bytes, unused[2], arch;
	uint64_t name, flags, reserved, unpacked_bytes;
};

/* The libraries that unpack are loaded only by a process that needs them. */
static void *image_unpacker(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY);

	return handle ? dlsym(handle, name) : NULL;
}

static bool image_unpack(const struct fatbin_entry *entry, const char *data,
			 char *text)
{
	size_t (*zstd)(void *to, size_t room, const void *from, size_t bytes);
	int (*lz4)(const char *from, char *to, int bytes, int room);
	size_t bytes = entry->unpacked_bytes;

	if (entry->flags & FATBIN_ZSTD) {
		zstd = image_unpacker("libzstd.so.1", "ZSTD_decompress");
		return zstd &&
		       zstd(text, bytes, data, entry->packed_bytes) == bytes;
	}
	lz4 = image_unpacker("liblz4.so.1", "LZ4_decompress_safe");
	return lz4 && lz4(data, text, (int)entry->packed_bytes, (int)bytes) ==
			      (int)bytes;
}

static char *image_text(const struct fatbin_entry *entry, const char *data)
{
	char *text;

	if (entry->bytes > REWRITE_BYTES_MAX)
		return NULL;
	if (!(entry->flags & (FATBIN_LZ4 | FATBIN_ZSTD)))
		return strndup(data, entry->bytes);
	if (entry->packed_bytes > entry->bytes ||
	    entry->unpacked_bytes > REWRITE_BYTES_MAX)
		return NULL;
	text = calloc(1, entry->unpacked_bytes + 1);
	if (text && image_unpack(entry, data, text))
		return text;
	free(text);
	return NULL;
}

static bool image_serves(const struct fatbin_entry *entry, unsigned int arch)
{
	if (entry->flags & FATBIN_SPECIFIC)
		return entry->arch == arch;
	return entry->arch <= arch &&
	       (entry->kind == FATBIN_PTX || entry->arch / 10 == arch / 10);
}

static unsigned int image_rank(const struct fatbin_entry *entry)
{
	return 2 * entry->arch + !!(entry->flags & FATBIN_SPECIFIC);
}

/*
 * PTX for an older card than the machine code's may lack kernels that the program
 * counts on, so it is not taken in that code's place.
 */
static struct rewrite image_rewrite_fatbin(const char *at, const char *end,
					   uint32_t kinds, unsigned int arch)
{
	struct fatbin_entry entry, best = { 0 };
	struct rewrite result = { 0 };
	unsigned int cubin_rank = 0;
	const char *data = NULL;
	char *text;

	for (; (size_t)(end - at) >= sizeof(entry); at += entry.bytes) {
		memcpy(&entry, at, sizeof(entry));
		if (entry.header_bytes < sizeof(entry) ||
		    entry.header_bytes > (size_t)(end - at))
			return result;
		at += entry.header_bytes;
		if (entry.bytes > (size_t)(end - at))
			return result;
		if (!image_serves(&entry, arch))
			continue;
		if (entry.kind == FATBIN_CUBIN)
			cubin_rank = MAX(cubin_rank, image_rank(&entry));
		if (entry.kind == FATBIN_PTX &&
		    image_rank(&entry) > image_rank(&best)) {
			best = entry;
			data = at;
		}
	}
	if (!data || image_rank(&best) < cubin_rank)
		return (struct rewrite){ .is_machine_code = true };
	text = image_text(&best, data);
	if (text)
		result = rewrite_ptx(text, kinds);
	free(text);
	return result;
}

struct rewrite rewrite_image(const void *data, size_t bytes, uint32_t kinds,
			     unsigned int arch)
{
	struct rewrite result = { .is_machine_code = true };
	struct fatbin_header header = { 0 };
	const char *start = data;
	char *text;

	memcpy(&header, data, MIN(bytes, sizeof(header)));
	if (header.magic == FATBIN_MAGIC && header.header_bytes <= bytes &&
	    header.bytes <= bytes - header.header_bytes) {
		start += header.header_bytes;
		return image_rewrite_fatbin(start, start + header.bytes, kinds,
					    arch);
	}
	text = strndup(data, MIN(bytes, REWRITE_BYTES_MAX + 1));
	if (text && strstr(text, ".version") && strstr(text, ".target"))
		result = rewrite_ptx(text, kinds);
	free(text);
	return result;
}
