// SPDX-License-Identifier: MIT
/* What each section and key of the configuration means. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "daemon/vgpud/config/parser.h"
#include "libvgpu/base/word.h"

#define CONFIG_RESERVE_PERCENT 5
#define CONFIG_OVERCOMMIT_PERCENT_MAX 1600
#define CONFIG_IDLE_MS_MAX (30U * 86400000)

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

int config_check_address(const char *key, const char *text, struct error *error)
{
	char host[HOSTPORT_SIZE];
	uint16_t port;

	/* Only the metrics have an address of their own. */
	if (word_is_off(text) || hostport_split(text, host, &port) ||
	    (word_is_on(text) && !strcmp(key, "metrics")))
		return 0;
	return error_set(
		error, -EINVAL,
		"invalid %s address '%.64s': give ADDR:PORT, such as 127.0.0.1:9401 or [::1]:9401, or off",
		key, text);
}

static int config_set_address(struct parser *parser, const char *key,
			      const char *value, char to[HOSTPORT_SIZE])
{
	snprintf(to, HOSTPORT_SIZE, "%s", word_is_off(value) ? "off" : value);
	return config_check_address(key, value, parser->error);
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

	if (word_is_off(value))
		value = "off";
	else if (word_is_on(value))
		value = "";
	else if (*value != '/' || strlen(value) >= CONFIG_FOLDER_SIZE)
		return config_fail(
			parser,
			"invalid cdi '%.64s': give a folder's full path, such as /etc/cdi, or off",
			value);
	snprintf(cdi, CONFIG_FOLDER_SIZE, "%s", value);
	return 0;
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

static int config_set_time(struct parser *parser, const char *key,
			   const char *value, uint32_t *ms)
{
	if (config_duration(value, 1000, 100, 86400000, ms))
		return 0;
	return config_fail(
		parser,
		"invalid %s '%.64s': give a time from 100ms to 1440min, such as 60s",
		key, value);
}

static int config_set_switch(struct parser *parser, const char *key,
			     const char *value, bool *on)
{
	*on = word_is_on(value);
	if (*on || word_is_off(value))
		return 0;
	return config_fail(parser, "invalid %s '%.64s': give yes or no", key,
			   value);
}

static int config_set_sandbox(struct parser *parser, const char *value)
{
	static const char *const sandboxes[] = { "auto", "required", "off" };

	if (word_is_on(value))
		value = sandboxes[CONFIG_SANDBOX_REQUIRED];
	else if (word_is_off(value))
		value = sandboxes[CONFIG_SANDBOX_OFF];
	return config_choose(parser, "sandbox", value, sandboxes,
			     &parser->config.sandbox);
}

static int config_set_worker_memory(struct parser *parser, const char *value)
{
	struct size *size = &parser->config.worker_memory;

	if (!size_parse(value, size) && size->value)
		return 0;
	return config_fail(
		parser,
		"invalid worker_memory '%.64s': give a size with its unit, such as 4G, or a percentage of the host's memory",
		value);
}

static int config_set_daemon(struct parser *parser, const char *key,
			     const char *value)
{
	static const char *const mediators[] = { "auto", "kernel",
						 "userspace" };
	static const char *const placements[] = { "spread", "pack", "first" };
	struct config *config = &parser->config;

	if (!strcmp(key, "mediator"))
		return config_choose(parser, key, value, mediators,
				     &config->mediator);
	if (!strcmp(key, "sandbox"))
		return config_set_sandbox(parser, value);
	if (!strcmp(key, "vgpus_only"))
		return config_set_switch(parser, key, value,
					 &config->vgpus_only);
	if (!strcmp(key, "cdi"))
		return config_set_cdi(parser, value);
	if (!strcmp(key, "worker_memory"))
		return config_set_worker_memory(parser, value);
	if (!strcmp(key, "build_timeout"))
		return config_set_time(parser, key, value, &config->build_ms);
	if (!strcmp(key, "audit_period"))
		return config_set_time(parser, key, value, &config->audit_ms);
	if (!strcmp(key, "lifetime_warning"))
		return config_set_time(parser, key, value, &config->warning_ms);
	if (!strcmp(key, "lifetime_grace"))
		return config_set_time(parser, key, value, &config->grace_ms);
	if (!strcmp(key, "queue_hold"))
		return config_set_time(parser, key, value,
				       &config->queue_hold_ms);
	if (!strcmp(key, "metrics"))
		return config_set_address(parser, key, value, config->metrics);
	if (!strcmp(key, "listen"))
		return config_set_address(parser, key, value, config->listen);
	if (!strcmp(key, "placement"))
		return config_choose(parser, key, value, placements,
				     &config->placement);
	return config_fail(
		parser,
		"unknown key '%s': [daemon] takes audit_period, build_timeout, cdi, lifetime_grace, lifetime_warning, listen, mediator, metrics, placement, queue_hold, sandbox, vgpus_only and worker_memory",
		key);
}

static bool config_pci_parent(const char *value, char to[ADDRESS_SIZE])
{
	bool yes = word_is_on(value);

	if (!yes && !word_is_off(value))
		return address_parse(value, to);
	snprintf(to, ADDRESS_SIZE, "%s", yes ? "yes" : "no");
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
		wanted =
			"a size with its unit, such as 1G, or a percentage, such as 5%";
	} else if (!strcmp(key, "overcommit")) {
		valid = !size_parse_count(value, "%", 100,
					  CONFIG_OVERCOMMIT_PERCENT_MAX,
					  &device->overcommit_percent);
		wanted = "a whole percentage from 100% to 1600%, such as 200%";
	} else if (!strcmp(key, "paging_memory")) {
		valid = !size_parse(value, &device->paging_memory) &&
			device->paging_memory.value;
		wanted =
			"a size with its unit, such as 32G, or a percentage of the host's memory";
	} else if (!strcmp(key, "slice")) {
		valid = config_duration(value, 1, 100, 1000000,
					&device->timeslice_us);
		wanted = "a time from 100us to 1s, such as 10ms";
	} else if (!strcmp(key, "kill_hung_direct")) {
		device->has_kill_hung_direct = true;
		return config_set_switch(parser, key, value,
					 &device->kill_hung_direct);
	} else if (!strcmp(key, "isolated")) {
		device->has_isolated = true;
		return config_set_switch(parser, key, value, &device->isolated);
	} else if (!strcmp(key, "page_cuda")) {
		device->has_page_cuda = true;
		return config_set_switch(parser, key, value,
					 &device->page_cuda);
	} else if (!strcmp(key, "checkpoint_cuda")) {
		device->has_checkpoint_cuda = true;
		return config_set_switch(parser, key, value,
					 &device->checkpoint_cuda);
	} else if (!strcmp(key, "idle_timeout")) {
		device->has_idle = true;
		valid = word_is_off(value) ||
			config_duration(value, 1000, 100, CONFIG_IDLE_MS_MAX,
					&device->idle_ms);
		wanted = "a time from 100ms to 30d, such as 30min, or off";
	} else if (!strcmp(key, "scheduler")) {
		device->has_scheduler = true;
		device->keeps_gate = !strcasecmp(value, "gate");
		valid = device->keeps_gate || !strcasecmp(value, "auto");
		wanted = "auto or gate";
	} else if (!strcmp(key, "pci_parent")) {
		valid = config_pci_parent(value, device->pci_parent);
		wanted = "yes, no or a PCI address, such as 0000:01:00.0";
	} else if (!strcmp(key, "hang_timeout")) {
		return config_set_time(parser, key, value, &device->hang_ms);
	} else {
		return config_fail(
			parser,
			"unknown key '%s': [device] takes policy, scheduler, reserve, overcommit, paging_memory, idle_timeout, checkpoint_cuda, page_cuda, isolated, slice, hang_timeout, kill_hung_direct and pci_parent",
			key);
	}
	return valid ? 0 :
		       config_fail(parser, "invalid %s '%.64s': give %s", key,
				   value, wanted);
}

int config_name(struct parser *parser, char *name, size_t size,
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
	if (!strcmp(key, "trusted"))
		return config_set_switch(parser, key, value, &profile->trusted);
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

static int config_set_vgpu(struct parser *parser, const char *key,
			   const char *value)
{
	struct config_vgpu *vgpu = parser->vgpu;
	enum limit_id id = limit_find(key);
	int err;

	if (!strcmp(key, "name"))
		return config_name(parser, vgpu->name, sizeof(vgpu->name),
				   value);
	if (!strcmp(key, "owner")) {
		vgpu->has_owner = true;
		return owner_parse(value, &vgpu->owner, parser->error);
	}
	if (id == LIMITS)
		return config_fail(
			parser,
			"unknown key '%s': [vgpu] takes name, owner, memory, weight, cap, priority and bandwidth",
			key);
	vgpu->limits.given |= 1U << id;
	err = limit_parse(key, value, INT64_MAX, &vgpu->limits.values,
			  parser->error);
	if (!err && id == LIMIT_MEMORY)
		err = size_parse(value, &vgpu->memory);
	return err;
}

const struct config_vgpu *config_for_vgpu(const struct config *config,
					  const uuid_t uuid)
{
	for (unsigned int i = 0; i < config->vgpu_count; i++)
		if (!uuid_compare(config->vgpus[i].uuid, uuid))
			return &config->vgpus[i];
	return NULL;
}

static int config_enter_vgpu(struct parser *parser, const char *text)
{
	struct config *config = &parser->config;
	const struct config_vgpu *twin;
	uuid_t uuid;

	if (uuid_parse(text, uuid))
		return config_fail(
			parser,
			"invalid UUID '%s': give 32 hexadecimal digits in groups of 8-4-4-4-12",
			text);
	twin = config_for_vgpu(config, uuid);
	if (twin)
		return config_fail(parser,
				   "that UUID already has a section on line %d",
				   twin->line);
	if (config->vgpu_count == CONFIG_VGPUS_MAX)
		return config_fail(parser, "more than %d vGPUs",
				   CONFIG_VGPUS_MAX);
	parser->set = config_set_vgpu;
	parser->vgpu = &config->vgpus[config->vgpu_count++];
	parser->vgpu->line = parser->line;
	uuid_copy(parser->vgpu->uuid, uuid);
	return 0;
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

static int config_enter_profile(struct parser *parser, char *name)
{
	struct config *config = &parser->config;

	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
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

int config_enter(struct parser *parser, const char *section)
{
	char kind[64] = "", name[64] = "", more;
	bool formed = sscanf(section, "%63s %63s %c", kind, name, &more) < 3;

	error_format(&parser->section, "%s %s", kind, name);
	parser->set = config_set_daemon;
	if (formed && !strcasecmp(kind, "daemon") && !*name)
		return 0;
	if (formed && !strcasecmp(kind, "device"))
		return config_enter_device(parser, name);
	if (formed && !strcasecmp(kind, "profile") && *name)
		return config_enter_profile(parser, name);
	if (formed && !strcasecmp(kind, "vgpu") && *name)
		return config_enter_vgpu(parser, name);
	if (formed && !strcasecmp(kind, "allow") && *name)
		return rules_enter(parser, name);
	return config_fail(
		parser,
		"unknown section [%s]: there are [daemon], [device], [device NAME], [profile NAME], [vgpu UUID] and [allow NAME]",
		section);
}

static int config_check_names(struct parser *parser)
{
	const struct config_vgpu *all = parser->config.vgpus;

	for (unsigned int i = 0; i < parser->config.vgpu_count; i++) {
		parser->line = all[i].line;
		for (unsigned int j = 0; *all[i].name && j < i; j++)
			if (!strcmp(all[i].name, all[j].name))
				return config_fail(
					parser,
					"the section on line %d already has the name '%s'",
					all[j].line, all[i].name);
	}
	return 0;
}

int config_check(struct parser *parser)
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
	return config_check_names(parser) ?: rules_check(parser);
}

static void config_overlay(struct config_device *under,
			   const struct config_device *over)
{
	if (over->has_reserve)
		under->reserve = over->reserve;
	if (over->has_policy)
		under->policy = over->policy;
	if (over->has_scheduler)
		under->keeps_gate = over->keeps_gate;
	under->overcommit_percent = over->overcommit_percent ?:
					    under->overcommit_percent;
	if (over->paging_memory.value)
		under->paging_memory = over->paging_memory;
	under->has_isolated |= over->has_isolated;
	if (over->has_isolated)
		under->isolated = over->isolated;
	if (over->has_page_cuda)
		under->page_cuda = over->page_cuda;
	if (over->has_checkpoint_cuda)
		under->checkpoint_cuda = over->checkpoint_cuda;
	if (over->has_idle)
		under->idle_ms = over->idle_ms;
	under->timeslice_us = over->timeslice_us ?: under->timeslice_us;
	under->hang_ms = over->hang_ms ?: under->hang_ms;
	if (over->has_kill_hung_direct)
		under->kill_hung_direct = over->kill_hung_direct;
	if (*over->pci_parent)
		memcpy(under->pci_parent, over->pci_parent, ADDRESS_SIZE);
}

struct config_device config_for_device(const struct config *config,
				       const char *name)
{
	struct config_device device = {
		.reserve = { CONFIG_RESERVE_PERCENT * SIZE_PERCENT_UNIT, true },
		.overcommit_percent = 100,
		.checkpoint_cuda = true,
		.pci_parent = "no",
	};

	config_overlay(&device, &config->every_device);
	for (unsigned int i = 0; i < config->device_count; i++)
		if (!strcasecmp(config->devices[i].name, name))
			config_overlay(&device, &config->devices[i]);
	return device;
}
