// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/vgpud/config.h"
#include "libvgpu/control/file.h"
#include "libvgpu/control/limit.h"

#define CONFIG_BYTES_MAX MIB
#define CONFIG_RESERVE_PERCENT 5
#define CONFIG_BOM "\xef\xbb\xbf"

struct parser {
	struct config config;
	const char *at, *end;
	int line;
	bool entering; /* the line was a section's header */
	bool echoed; /* and inih has been given a key to report it with */
	bool unanswered; /* the line should have reached config_take() */
	int (*set)(struct parser *parser, const char *key, const char *value);
	struct config_device *device;
	struct config_profile *profile;
	struct error *error;
	int err;
};

#define config_fail(parser, ...) \
	error_set((parser)->error, -EINVAL, __VA_ARGS__)

static const char *const config_policies[] = {
	[VGPU_POLICY_WEIGHTED] = "weighted",
	[VGPU_POLICY_EQUAL] = "equal",
	[VGPU_POLICY_FIXED] = "fixed",
};

const char *config_policy_name(uint32_t policy)
{
	return policy < ARRAY_SIZE(config_policies) ? config_policies[policy] :
						      "unknown";
}

int config_split_address(const char *text, char host[CONFIG_ADDRESS_SIZE],
			 uint16_t *port, struct error *error)
{
	const char *colon = strrchr(text, ':');
	int length = colon ? (int)(colon - text) : 0;
	bool brackets = length >= 2 && text[0] == '[' && colon[-1] == ']';
	uint32_t number;

	if (!colon || strlen(text) >= CONFIG_ADDRESS_SIZE ||
	    (!brackets && memchr(text, ':', length)) ||
	    size_parse_count(colon + 1, "", 0, UINT16_MAX, &number))
		return error_set(
			error, -EINVAL,
			"invalid metrics address '%.64s': give ADDR:PORT, such as 127.0.0.1:9401 or [::1]:9401, or off",
			text);
	snprintf(host, CONFIG_ADDRESS_SIZE, "%.*s", length - 2 * brackets,
		 text + brackets);
	*port = number;
	return 0;
}

static int config_choose(struct parser *parser, const char *key,
			 const char *value, const char *const words[3],
			 unsigned int *choice)
{
	for (*choice = 0; *choice < 3; ++*choice)
		if (!strcasecmp(value, words[*choice]))
			return 0;
	return config_fail(parser, "invalid %s '%.64s': give %s, %s or %s", key,
			   value, words[0], words[1], words[2]);
}

static int config_set_cdi(struct parser *parser, const char *value)
{
	char *cdi = parser->config.cdi;
	bool off = !strcasecmp(value, "off");

	if (!off && (*value != '/' || strlen(value) >= CONFIG_FOLDER_SIZE))
		return config_fail(
			parser,
			"invalid cdi '%.64s': give a folder's full path, such as /etc/cdi, or off",
			value);
	snprintf(cdi, CONFIG_FOLDER_SIZE, "%s", off ? "off" : value);
	return 0;
}

static int config_set_daemon(struct parser *parser, const char *key,
			     const char *value)
{
	static const char *const mediators[] = { "auto", "kernel",
						 "userspace" };
	static const char *const sandboxes[] = { "auto", "required", "off" };
	struct config *config = &parser->config;
	char host[CONFIG_ADDRESS_SIZE];
	uint16_t port;
	bool off;

	if (!strcmp(key, "mediator"))
		return config_choose(parser, key, value, mediators,
				     &config->mediator);
	if (!strcmp(key, "sandbox"))
		return config_choose(parser, key, value, sandboxes,
				     &config->sandbox);
	if (!strcmp(key, "cdi"))
		return config_set_cdi(parser, value);
	if (strcmp(key, "metrics") != 0)
		return config_fail(
			parser,
			"unknown key '%s': [daemon] takes cdi, mediator, metrics and sandbox",
			key);
	off = !strcasecmp(value, "off");
	snprintf(config->metrics, sizeof(config->metrics), "%s",
		 off ? "off" : value);
	return off ? 0 :
		     config_split_address(value, host, &port, parser->error);
}

static bool config_duration(const char *value, uint64_t unit_us, uint32_t min,
			    uint32_t max, uint32_t *count)
{
	uint64_t us;

	if (size_parse_duration(value, &us) || us / unit_us < min ||
	    us / unit_us > max)
		return false;
	*count = us / unit_us;
	return true;
}

static int config_set_device(struct parser *parser, const char *key,
			     const char *value)
{
	struct config_device *device = parser->device;
	const char *wanted;
	bool valid;

	if (!strcmp(key, "policy")) {
		device->has_policy = true;
		return config_choose(parser, key, value, config_policies,
				     &device->policy);
	}
	if (!strcmp(key, "reserve")) {
		device->has_reserve = true;
		valid = !size_parse(value, &device->reserve);
		wanted = "a size, such as 1G, or a percentage, such as 5%";
	} else if (!strcmp(key, "slice")) {
		valid = config_duration(value, 1, 100, 1000000,
					&device->slice_us);
		wanted = "a time from 100us to 1s, such as 10ms";
	} else if (!strcmp(key, "kill_hung_direct")) {
		device->has_kill_hung_direct = true;
		device->kill_hung_direct = !strcasecmp(value, "yes");
		valid = device->kill_hung_direct || !strcasecmp(value, "no");
		wanted = "yes or no";
	} else if (!strcmp(key, "hang_timeout")) {
		valid = config_duration(value, 1000, 100, 86400000,
					&device->hang_ms);
		wanted = "a time from 100ms to 1440min, such as 60s";
	} else {
		return config_fail(
			parser,
			"unknown key '%s': [device] takes policy, reserve, slice, hang_timeout and kill_hung_direct",
			key);
	}
	return valid ? 0 :
		       config_fail(parser, "invalid %s '%.64s': give %s", key,
				   value, wanted);
}

static int config_name(struct parser *parser, char *name, size_t size,
		       const char *text)
{
	if (strlen(text) >= size || !vgpu_core_name_valid(text))
		return config_fail(
			parser,
			"invalid name '%.64s': use up to %zu letters, digits, '.', '_' and '-', starting with a letter or a digit",
			text, size - 1);
	snprintf(name, size, "%s", text);
	return 0;
}

static int config_set_profile(struct parser *parser, const char *key,
			      const char *value)
{
	struct config_profile *profile = parser->profile;
	int err;

	if (!strcmp(key, "device"))
		return config_name(parser, profile->device,
				   sizeof(profile->device), value);
	if (!strcmp(key, "slices")) {
		if (!size_parse_count(value, "", 1, VGPU_SLICES_MAX,
				      &profile->limits.slices))
			return 0;
		return config_fail(
			parser,
			"invalid slices '%.64s': give a whole number from 1 to %d",
			value, VGPU_SLICES_MAX);
	}
	err = limit_parse(key, value, INT64_MAX, &profile->limits,
			  parser->error);
	profile->limits.memory_bytes = 0;
	if (!err && !strcmp(key, "memory"))
		err = size_parse(value, &profile->memory);
	return err;
}

static int config_enter_device(struct parser *parser, const char *name)
{
	struct config *config = &parser->config;

	parser->set = config_set_device;
	parser->device = &config->every_device;
	if (!*name)
		return 0;
	for (unsigned int i = 0; i < config->device_count; i++) {
		parser->device = &config->devices[i];
		if (!strcasecmp(parser->device->name, name))
			return 0;
	}
	if (config->device_count == CONFIG_DEVICES_MAX)
		return config_fail(parser, "more than %d devices",
				   CONFIG_DEVICES_MAX);
	parser->device = &config->devices[config->device_count++];
	return config_name(parser, parser->device->name, VGPU_NAME_SIZE, name);
}

static int config_enter_profile(struct parser *parser, const char *name)
{
	struct config *config = &parser->config;

	if (!strncmp(name, "time-1of", 8) || !strncmp(name, "space-1of", 9))
		return config_fail(
			parser,
			"names like '%s' are kept for built-in profiles: choose another",
			name);
	for (unsigned int i = 0; i < config->profile_count; i++)
		if (!strcmp(config->profiles[i].name, name))
			return config_fail(
				parser,
				"the profile '%s' is already defined on line %d",
				name, config->profiles[i].line);
	if (config->profile_count == CONFIG_PROFILES_MAX)
		return config_fail(parser, "more than %d profiles",
				   CONFIG_PROFILES_MAX);
	parser->set = config_set_profile;
	parser->profile = &config->profiles[config->profile_count++];
	parser->profile->line = parser->line;
	parser->profile->limits.priority = VGPU_PRIORITY_NORMAL;
	return config_name(parser, parser->profile->name,
			   VGPU_PROFILE_NAME_SIZE, name);
}

static int config_enter(struct parser *parser, const char *section)
{
	char kind[64] = "", name[64] = "", more;
	bool formed = sscanf(section, "%63s %63s %c", kind, name, &more) < 3;

	parser->set = config_set_daemon;
	if (formed && !strcasecmp(kind, "daemon") && !*name)
		return 0;
	if (formed && !strcasecmp(kind, "device"))
		return config_enter_device(parser, name);
	if (formed && !strcasecmp(kind, "profile") && *name)
		return config_enter_profile(parser, name);
	return config_fail(
		parser,
		"unknown section [%s]: there are [daemon], [device], [device NAME] and [profile NAME]",
		section);
}

static int config_take(void *data, const char *section, const char *key,
		       const char *value)
{
	struct parser *parser = data;
	char folded[32] = "";

	for (size_t i = 0; key[i] && i < sizeof(folded) - 1; i++)
		folded[i] = (char)(key[i] == '-' ?
					   '_' :
					   tolower((unsigned char)key[i]));
	if (parser->entering)
		parser->err = config_enter(parser, section);
	else if (parser->set)
		parser->err = parser->set(parser, folded, value);
	else
		parser->err = config_fail(
			parser,
			"'%s' is in no section: put it under a header such as [daemon]",
			folded);
	parser->unanswered = false;
	return !parser->err;
}

/* The length of @text without its comment and the blanks at its end. */
static size_t config_content(const char *text, size_t length)
{
	size_t used = 0;

	for (size_t i = 0; i < length; i++) {
		if ((text[i] == '#' || text[i] == ';') && (!i || used < i))
			break;
		if (!isspace((unsigned char)text[i]))
			used = i + 1;
	}
	return used;
}

static int config_copy_line(struct parser *parser, char *line, size_t room)
{
	const char *text = parser->at;
	const char *stop = memchr(text, '\n', parser->end - text);
	size_t length;

	parser->at = stop ? stop + 1 : parser->end;
	parser->line++;
	if (memchr(text, '\0', parser->at - text))
		return config_fail(parser,
				   "this is not text: save the file as UTF-8");
	/* To inih, an indented line would continue the one before it. */
	while (text < parser->at && isspace((unsigned char)*text))
		text++;
	length = config_content(text, parser->at - text);
	if (length >= room)
		return config_fail(parser,
				   "the line is over %zu characters long",
				   room - 1);
	memcpy(line, text, length);
	line[length] = '\0';
	parser->entering = line[0] == '[';
	parser->echoed = false;
	parser->unanswered = length > 0;
	if (parser->entering && strchr(line, ']') != line + length - 1)
		return config_fail(
			parser,
			"a section's header is [NAME], alone on its line");
	return 0;
}

/*
 * inih reports keys alone, and not their lines. So we count the lines here, and
 * follow each header with a key of our own, which makes an empty section seen.
 */
static char *config_next_line(char *line, int room, void *data)
{
	struct parser *parser = data;

	if (parser->err)
		return NULL;
	if (parser->entering && !parser->echoed) {
		parser->echoed = true;
		snprintf(line, room, "section=");
		return line;
	}
	if (parser->unanswered)
		parser->err = config_fail(parser,
					  "expected KEY = VALUE or [SECTION]");
	else if (parser->at < parser->end)
		parser->err = config_copy_line(parser, line, room - 1);
	else
		return NULL;
	return parser->err ? NULL : line;
}

static int config_check(struct parser *parser)
{
	for (unsigned int i = 0; i < parser->config.profile_count; i++) {
		const struct config_profile *profile =
			&parser->config.profiles[i];

		parser->line = profile->line;
		if (!profile->memory.value)
			return config_fail(
				parser,
				"the profile '%s' has no memory: add a line such as 'memory = 4G'",
				profile->name);
	}
	return 0;
}

int config_parse(struct config *config, const char *text, size_t length,
		 const char *path, struct error *error)
{
	struct parser parser = { .at = text,
				 .end = text + length,
				 .error = error };
	int err;

	if (length >= strlen(CONFIG_BOM) &&
	    !memcmp(text, CONFIG_BOM, strlen(CONFIG_BOM)))
		parser.at += strlen(CONFIG_BOM);
	if (ini_parse_stream(config_next_line, &parser, config_take, &parser) &&
	    !parser.err)
		parser.err = config_fail(&parser, "cannot be parsed");
	err = parser.err ?: config_check(&parser);
	if (err)
		return error_set(error, err, "%s:%d: %s", path, parser.line,
				 error->text);
	*config = parser.config;
	return 0;
}

int config_load(struct config *config, const char *path, struct error *error)
{
	const char *file = path ?: CONFIG_PATH;
	size_t length;
	char *text;
	int err = file_read(file, CONFIG_BYTES_MAX, &text, &length);

	if (err == -ENOENT && !path)
		return config_parse(config, "", 0, file, error);
	if (err)
		return error_set(error, err,
				 "cannot read the configuration %s: %s", file,
				 strerror(-err));
	err = config_parse(config, text, length, file, error);
	free(text);
	return err;
}

static void config_overlay(struct config_device *under,
			   const struct config_device *over)
{
	if (over->has_reserve)
		under->reserve = over->reserve;
	if (over->has_policy)
		under->policy = over->policy;
	under->slice_us = over->slice_us ?: under->slice_us;
	under->hang_ms = over->hang_ms ?: under->hang_ms;
	if (over->has_kill_hung_direct)
		under->kill_hung_direct = over->kill_hung_direct;
}

struct config_device config_for_device(const struct config *config,
				       const char *name)
{
	struct config_device device = {
		.reserve = { CONFIG_RESERVE_PERCENT * SIZE_PERCENT_UNIT, true },
	};

	config_overlay(&device, &config->every_device);
	for (unsigned int i = 0; i < config->device_count; i++)
		if (!strcasecmp(config->devices[i].name, name))
			config_overlay(&device, &config->devices[i]);
	return device;
}
