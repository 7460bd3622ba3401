// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "libvgpu/control/limit.h"
#include "libvgpu/control/size.h"

static const char *const limit_priorities[] = {
	[VGPU_PRIORITY_LOW] = "low",
	[VGPU_PRIORITY_NORMAL] = "normal",
	[VGPU_PRIORITY_HIGH] = "high",
};

const char *limit_priority_name(uint32_t priority)
{
	if (priority >= ARRAY_SIZE(limit_priorities))
		return "unknown";
	return limit_priorities[priority];
}

static bool limit_memory(const char *text, uint64_t device_bytes,
			 struct vgpu_limits *limits)
{
	struct size size;

	if (size_parse(text, &size) ||
	    size_bytes(&size, device_bytes) < LIMIT_MEMORY_MIN)
		return false;
	limits->memory_bytes = size_bytes(&size, device_bytes);
	return true;
}

static bool limit_weight(const char *text, uint64_t device_bytes,
			 struct vgpu_limits *limits)
{
	return !size_parse_count(text, "", 1, VGPU_WEIGHT_MAX, &limits->weight);
}

static bool limit_cap(const char *text, uint64_t device_bytes,
		      struct vgpu_limits *limits)
{
	if (strcasecmp(text, "none") != 0)
		return !size_parse_count(text, "%", 1, 100,
					 &limits->cap_percent);
	limits->cap_percent = 0;
	return true;
}

static bool limit_priority(const char *text, uint64_t device_bytes,
			   struct vgpu_limits *limits)
{
	for (size_t i = 0; i < ARRAY_SIZE(limit_priorities); i++) {
		if (!strcasecmp(text, limit_priorities[i])) {
			limits->priority = i;
			return true;
		}
	}
	return false;
}

static bool limit_bandwidth(const char *text, uint64_t device_bytes,
			    struct vgpu_limits *limits)
{
	size_t length = strlen(text);
	struct size size = {};
	char amount[64];

	if (length >= sizeof(amount))
		return false;
	if (length > 2 && !strcasecmp(text + length - 2, "/s"))
		length -= 2;
	snprintf(amount, sizeof(amount), "%.*s", (int)length, text);
	if (strcasecmp(text, "none") != 0 &&
	    (size_parse(amount, &size) || size.percent))
		return false;
	limits->bandwidth = size.value;
	return true;
}

static const struct {
	const char *key;
	bool (*parse)(const char *text, uint64_t device_bytes,
		      struct vgpu_limits *limits);
	const char *wanted;
} limit_kinds[] = {
	{ "memory", limit_memory,
	  "a size of at least 1 MiB, such as 4G, or a percentage of the device, such as 25%" },
	{ "weight", limit_weight, "a whole number from 1 to 10000" },
	{ "cap", limit_cap, "a whole percentage from 1 to 100, or none" },
	{ "priority", limit_priority, "high, normal or low" },
	{ "bandwidth", limit_bandwidth,
	  "a size per second, such as 500M, or none" },
};

int limit_parse(const char *key, const char *text, uint64_t device_bytes,
		struct vgpu_limits *limits, struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(limit_kinds); i++) {
		if (strcmp(key, limit_kinds[i].key) != 0)
			continue;
		if (limit_kinds[i].parse(text, device_bytes, limits))
			return 0;
		return error_set(error, -EINVAL, "invalid %s '%.64s': give %s",
				 key, text, limit_kinds[i].wanted);
	}
	return error_set(
		error, -EINVAL,
		"'%.64s' is not a limit: they are memory, weight, cap, priority and bandwidth",
		key);
}
