// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/sensors/fdinfo.h"

static bool fdinfo_starts(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static uint64_t fdinfo_bytes(const char *value)
{
	char *unit;
	uint64_t number = strtoull(value, &unit, 10);

	if (strstr(unit, "MiB"))
		return number * MIB;
	return strstr(unit, "KiB") ? number * KIB : number;
}

/* A card's own memory is "vram" to amdgpu and xe, and "local" to i915. */
static bool fdinfo_is_memory(const char *key, const char *kind)
{
	return fdinfo_starts(key, kind) &&
	       (fdinfo_starts(key + strlen(kind), "vram") ||
		fdinfo_starts(key + strlen(kind), "local"));
}

bool fdinfo_parse(char *text, struct fdinfo *info)
{
	const char *card = "", *id = NULL;
	uint64_t resident = 0, older = 0, ns;
	char *value;

	*info = (struct fdinfo){};
	while ((value = strsep(&text, "\n"))) {
		const char *key = strsep(&value, ":");

		if (!value)
			continue;
		value += strspn(value, " \t");
		ns = strstr(value, " ns") ? strtoull(value, NULL, 10) : 0;
		if (!strcmp(key, "drm-pdev"))
			card = value;
		else if (!strcmp(key, "drm-client-id"))
			id = value;
		else if (fdinfo_starts(key, "drm-engine-"))
			info->busy_ns = MAX(info->busy_ns, ns);
		else if (fdinfo_is_memory(key, "drm-resident-"))
			resident += fdinfo_bytes(value);
		else if (fdinfo_is_memory(key, "drm-memory-"))
			older += fdinfo_bytes(value);
	}
	/* A driver may give both names for the one figure. */
	info->memory_bytes = MAX(resident, older);
	snprintf(info->client, sizeof(info->client), "%s %s", card, id ?: "");
	return id;
}
