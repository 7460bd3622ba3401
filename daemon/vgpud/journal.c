// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/vgpud/control.h"
#include "daemon/vgpud/journal.h"
#include "libvgpu/control/stamp.h"

#define JOURNAL_ENTRIES 1024
#define JOURNAL_WAIT_MAX_MS 60000

struct entry {
	uint64_t time_us;
	const char *event;
	char *detail;
	struct vgpu vgpu; /* without a name for the daemon's own */
};

/* The one with sequence number N, counted from 1, is at N % JOURNAL_ENTRIES. */
static struct entry entries[JOURNAL_ENTRIES];
static uint64_t newest;

void journal_add(const char *event, const struct vgpu *vgpu, const char *detail)
{
	struct entry *entry = &entries[++newest % JOURNAL_ENTRIES];

	free(entry->detail);
	*entry = (struct entry){ stamp_now_us(), event,
				 detail ? strdup(detail) : NULL };
	if (vgpu)
		entry->vgpu = *vgpu;
	control_wake_parked();
}

static struct json_object *journal_describe(const struct entry *entry,
					    uint64_t sequence)
{
	struct json_object *json = json_object_new_object();
	const struct vgpu *vgpu = *entry->vgpu.name ? &entry->vgpu : NULL;

	stamp_add(json, entry->time_us);
	field_add_number(json, "sequence", sequence);
	field_add_string(json, "event", entry->event);
	field_add_string(json, "name", vgpu ? vgpu->name : NULL);
	field_add_string(json, "uuid", vgpu ? UUID_TEXT(vgpu->uuid) : NULL);
	field_add_string(json, "device", vgpu ? vgpu->device->name : NULL);
	field_add_string(json, "profile", vgpu ? vgpu->profile : NULL);
	field_add_string(json, "detail", entry->detail);
	return json;
}

int journal_collect(struct request *request)
{
	uint64_t wait_ms = field_number(request->json, "timeout_ms");
	uint64_t at = MAX(field_number(request->json, "after"),
			  newest - MIN(newest, JOURNAL_ENTRIES));
	struct json_object *list = json_object_new_array();
	uint64_t now = vgpu_now_ns();

	while (at < newest) {
		const struct entry *entry = &entries[++at % JOURNAL_ENTRIES];

		if (*entry->vgpu.name ?
			    caller_may_see(request->caller, &entry->vgpu) :
			    request->caller->may_manage)
			json_object_array_add(list,
					      journal_describe(entry, at));
	}
	if (!request->parked_until)
		request->parked_until =
			now + MIN(wait_ms, JOURNAL_WAIT_MAX_MS) * NSEC_PER_MSEC;
	if (!json_object_array_length(list) && now < request->parked_until) {
		json_object_put(list);
		return -EINPROGRESS;
	}
	request->result = list;
	return 0;
}

void journal_stop(void)
{
	for (size_t i = 0; i < MIN(newest + 1, JOURNAL_ENTRIES); i++)
		free(entries[i].detail);
}
