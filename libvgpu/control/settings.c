// SPDX-License-Identifier: MIT
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "libvgpu/control/limit.h"
#include "libvgpu/control/settings.h"
#include "libvgpu/control/size.h"
#include "libvgpu/include/vgpu.h"

#define SETTINGS_ENTRY_BYTES MIB /* a group's entry lists all its members */
#define SETTINGS_ALNUM \
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

struct vgpu_settings *vgpu_settings_new(void)
{
	struct vgpu_settings *settings = calloc(1, sizeof(*settings));

	if (!settings)
		return NULL;
	settings->identity = json_object_new_object();
	settings->limits = json_object_new_object();
	if (!settings->identity || !settings->limits) {
		vgpu_settings_free(settings);
		return NULL;
	}
	return settings;
}

void vgpu_settings_free(struct vgpu_settings *settings)
{
	if (!settings)
		return;
	json_object_put(settings->identity);
	json_object_put(settings->limits);
	free(settings);
}

const char *vgpu_settings_error(const struct vgpu_settings *settings)
{
	return settings->error.text;
}

/* As for chown, a name wins over a number. */
static bool settings_find_id(const char *text, bool is_group, uint32_t *id)
{
	char *room = malloc(SETTINGS_ENTRY_BYTES);
	struct passwd user, *found_user = NULL;
	struct group group, *found_group = NULL;

	if (room && is_group)
		getgrnam_r(text, &group, room, SETTINGS_ENTRY_BYTES,
			   &found_group);
	else if (room)
		getpwnam_r(text, &user, room, SETTINGS_ENTRY_BYTES,
			   &found_user);
	free(room);
	if (found_group)
		*id = group.gr_gid;
	else if (found_user)
		*id = user.pw_uid;
	else
		return !size_parse_count(text, "", 0, UINT32_MAX - 1, id);
	return true;
}

static int settings_set_owner(struct vgpu_settings *settings, const char *value)
{
	const char *colon = strchrnul(value, ':');
	uint32_t uid, gid = 0;
	char user[256];

	snprintf(user, sizeof(user), "%.*s", (int)(colon - value), value);
	if (!settings_find_id(user, false, &uid))
		return error_set(
			&settings->error, -EINVAL,
			"invalid owner: there is no user '%s' (give USER or USER:GROUP, by name or number)",
			user);
	if (*colon && !settings_find_id(colon + 1, true, &gid))
		return error_set(
			&settings->error, -EINVAL,
			"invalid owner: there is no group '%.64s' (give USER or USER:GROUP, by name or number)",
			colon + 1);
	field_add_number(settings->identity, "uid", uid);
	json_object_object_del(settings->identity, "gid");
	if (*colon)
		field_add_number(settings->identity, "gid", gid);
	return 0;
}

static int settings_set_name(struct vgpu_settings *settings, const char *key,
			     const char *value)
{
	size_t length = strspn(value, SETTINGS_ALNUM "._-");

	if (!strspn(value, SETTINGS_ALNUM) || value[length] ||
	    length >= VGPU_NAME_SIZE)
		return error_set(
			&settings->error, -EINVAL,
			"invalid %s '%.80s': use up to 63 letters, digits, '.', '_' and '-', starting with a letter or a digit",
			key, value);
	field_add_string(settings->identity, key, value);
	return 0;
}

static int settings_set_uuid(struct vgpu_settings *settings, const char *value)
{
	uuid_t uuid;

	if (uuid_parse(value, uuid))
		return error_set(
			&settings->error, -EINVAL,
			"invalid UUID '%.64s': give 32 hexadecimal digits in groups of 8-4-4-4-12",
			value);
	field_add_string(settings->identity, "uuid", value);
	return 0;
}

int vgpu_settings_set(struct vgpu_settings *settings, const char *key,
		      const char *value)
{
	struct vgpu_limits checked;
	int err;

	if (!strcmp(key, "name") || !strcmp(key, "device"))
		return settings_set_name(settings, key, value);
	if (!strcmp(key, "uuid"))
		return settings_set_uuid(settings, value);
	if (!strcmp(key, "owner"))
		return settings_set_owner(settings, value);
	err = limit_parse(key, value, INT64_MAX, &checked, &settings->error);
	if (!err)
		field_add_string(settings->limits, key, value);
	return err;
}
