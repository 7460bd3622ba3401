// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "libvgpu/wire/facts.h"

struct record {
	uint32_t key;
	uint32_t bytes;
};

int vgpu_facts_add(struct vgpu_fact_list *facts, uint32_t key,
		   const void *value, size_t bytes)
{
	struct record record = { .key = key, .bytes = bytes };
	size_t whole = sizeof(record) + ALIGN_UP(bytes, 8);
	char *at = facts->data + facts->bytes;

	if (bytes > VGPU_FACTS_MAX || whole > VGPU_FACTS_MAX - facts->bytes)
		return -ENOSPC;
	memset(at, 0, whole);
	memcpy(mempcpy(at, &record, sizeof(record)), value, bytes);
	facts->bytes += whole;
	return 0;
}

const void *vgpu_facts_find(const struct vgpu_fact_list *facts, uint32_t key,
			    size_t *bytes)
{
	struct record record;
	size_t at = 0;

	while (at + sizeof(record) <= facts->bytes) {
		memcpy(&record, facts->data + at, sizeof(record));
		at += sizeof(record);
		if (record.bytes > facts->bytes - at)
			break;
		if (record.key == key) {
			*bytes = record.bytes;
			return facts->data + at;
		}
		at += ALIGN_UP((size_t)record.bytes, 8);
	}
	*bytes = 0;
	return NULL;
}

uint64_t vgpu_facts_number(const struct vgpu_fact_list *facts, uint32_t key)
{
	uint64_t number = 0;
	size_t bytes;
	const void *value = vgpu_facts_find(facts, key, &bytes);

	if (value && bytes <= sizeof(number))
		memcpy(&number, value, bytes);
	return number;
}

const char *vgpu_facts_string(const struct vgpu_fact_list *facts, uint32_t key)
{
	size_t bytes;
	const char *value = vgpu_facts_find(facts, key, &bytes);

	return value && memchr(value, 0, bytes) ? value : "";
}
