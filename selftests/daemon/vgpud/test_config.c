// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "daemon/vgpud/config/config.h"
#include "selftests/libvgpu/control/dice.h"

#define ROUNDS 2000
#define SAMPLE_UUID "4b20d080-1b54-4048-85b3-a6a62d165c01"

/* A section's kind and name, or a key and its value. */
static const struct line {
	const char *first, *second;
	bool is_section;
} sample[] = {
	{ "daemon", "", true },
	{ "mediator", "userspace" },
	{ "metrics", "[::1]:9500" },
	{ "sandbox", "required" },
	{ "device", "", true },
	{ "reserve", "1g" },
	{ "slice", "\"5ms\"" },
	{ "overcommit", "150 %" },
	{ "paging_memory", "3 GiB" },
	{ "page_cuda", "yes" },
	{ "idle_timeout", "30min" },
	{ "policy", "fixed" },
	{ "device", "gpu1", true },
	{ "reserve", "0" },
	{ "hang_timeout", "2min" },
	{ "idle_timeout", "off" },
	{ "checkpoint_cuda", "no" },
	{ "policy", "weighted" },
	{ "profile", "Small", true },
	{ "memory", "10%" },
	{ "cap", "30" },
	{ "slices", "3" },
	{ "priority", "low" },
	{ "device", "gpu1" },
	{ "device", "gpu0", true },
	{ "pci_parent", "af:0.1" },
	{ "vgpu", SAMPLE_UUID, true },
	{ "name", "Web" },
	{ "owner", "root:7" },
	{ "memory", "0.5 GiB" },
	{ "cap", "none" },
};

static struct config config;
static struct error error;

static int parse(const char *text)
{
	return config_parse(&config, strdupa(text), strlen(text), "f", &error);
}

static void put_in_any_case(FILE *out, const char *text)
{
	for (; *text; text++)
		fputc(dice_below(2) ? toupper(*text) : *text, out);
}

/* The sample, as one of many editors and people might have left it. */
static char *write_sample(void)
{
	static const char *const blanks[] = { "", " ", "\t", "   ",
					      "\xc2\xa0" };
	static const char *const notes[] = { "", "", " # why = [x]", "\t; so" };
	static const char *const ends[] = { "\n", "\r\n", "\r" };
	const char *newline = dice_pick(ends);
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	fputs(dice_below(2) ? "\xef\xbb\xbf" : "", out);
	for (size_t i = 0; i < ARRAY_SIZE(sample); i++) {
		if (!dice_below(4))
			fprintf(out, "#%0*d%s%s", (int)dice_below(500), 0,
				newline, newline);
		fprintf(out, "%s%s%s", dice_pick(blanks),
			sample[i].is_section ? "[" : "", dice_pick(blanks));
		put_in_any_case(out, sample[i].first);
		fprintf(out, "%s%s%s", dice_pick(blanks),
			sample[i].is_section ? " " : "=", dice_pick(blanks));
		/* The names of vGPUs and of users are the operator's own text. */
		if (!strcmp(sample[i].first, "name") ||
		    !strcmp(sample[i].first, "owner"))
			fputs(sample[i].second, out);
		else
			put_in_any_case(out, sample[i].second);
		fprintf(out, "%s%s", sample[i].is_section ? "]" : "",
			dice_pick(notes));
		if (i + 1 < ARRAY_SIZE(sample) || dice_below(2))
			fputs(newline, out);
	}
	fclose(out);
	return text;
}

static void check_sample(void)
{
	struct config_device first = config_for_device(&config, "gpu0");
	struct config_device second = config_for_device(&config, "gpu1");
	const struct config_profile *small = &config.profiles[0];
	const struct config_vgpu *web;
	uuid_t uuid;

	assert_int_equal(config.mediator, CONFIG_MEDIATOR_USERSPACE);
	assert_int_equal(config.sandbox, CONFIG_SANDBOX_REQUIRED);
	assert_string_equal(config.metrics, "[::1]:9500");
	assert_int_equal(size_bytes(&first.reserve, 0), GIB);
	assert_int_equal(first.hang_ms, 0);
	assert_int_equal(size_bytes(&second.reserve, GIB), 0);
	assert_int_equal(second.timeslice_us, 5000);
	assert_int_equal(second.overcommit_percent, 150);
	assert_int_equal(second.paging_memory.value, 3 * GIB);
	assert_true(second.page_cuda);
	assert_true(first.checkpoint_cuda && !second.checkpoint_cuda);
	assert_int_equal(first.idle_ms, 1800000);
	assert_int_equal(second.idle_ms, 0);
	assert_int_equal(second.hang_ms, 120000);
	assert_int_equal(first.policy, VGPU_POLICY_FIXED);
	assert_int_equal(second.policy, VGPU_POLICY_WEIGHTED);
	assert_int_equal(config.profile_count, 1);
	assert_int_equal(small->limits.slices, 3);
	assert_string_equal(small->name, "small");
	assert_int_equal(strcasecmp(small->device, "gpu1"), 0);
	assert_int_equal(size_bytes(&small->memory, 1000), 100);
	assert_int_equal(small->limits.cap_percent, 30);
	assert_int_equal(small->limits.priority, VGPU_PRIORITY_LOW);
	assert_string_equal(first.pci_parent, "0000:af:00.1");
	assert_string_equal(second.pci_parent, "no");
	uuid_parse(SAMPLE_UUID, uuid);
	web = config_for_vgpu(&config, uuid);
	assert_non_null(web);
	assert_string_equal(web->name, "Web");
	assert_int_equal(web->owner.gid, 7);
	assert_int_equal(size_bytes(&web->memory, 0), 512 * MIB);
	assert_int_equal(web->limits.given,
			 1U << LIMIT_MEMORY | 1U << LIMIT_CAP);
}

static void a_file_means_the_same_however_it_was_saved(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		char *text = write_sample();

		if (parse(text))
			fail_msg("%s\n%s", error.text, text);
		check_sample();
		free(text);
	}
}

static void an_empty_file_gives_the_defaults(void **state)
{
	struct config_device device;

	assert_int_equal(parse(""), 0);
	assert_int_equal(config.mediator, CONFIG_MEDIATOR_AUTO);
	device = config_for_device(&config, "gpu0");
	assert_int_equal(size_bytes(&device.reserve, 1000), 50);
}

static void a_fault_is_named_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "mediator = kernel", "f:1: 'mediator' is in no section" },
		{ "\n[demon]\n", "f:2: unknown section [demon]" },
		{ "[]", "f:1: unknown section" },
		{ "[allow]", "f:1: unknown section" },
		{ "\n[allow a]\ncount = 2", "f:2: [allow a] names nobody" },
		{ "[allow a]\nuser = ,", "f:2: 'user' is empty" },
		{ "[allow a]\ncount = 0", "f:2: invalid count" },
		{ "[allow a]\nmemory = 0", "f:2: invalid memory" },
		{ "[allow a]\nlifetime = 8", "f:2: invalid lifetime" },
		{ "[allow a]\nweight = 8", "f:2: unknown key" },
		{ "[allow a]\nuser = a\n[allow A]\nuser = b",
		  "f:4: 'user' is already set" },
		{ "[daemon", "f:1: a section's header" },
		{ "[daemon] mediator = kernel", "f:1: a section's header" },
		{ "[daemon]\nmediator\nsandbox = off", "f:2: expected KEY" },
		{ "[daemon]\n\nmediator", "f:3: expected KEY" },
		{ "[daemon]\nmediator = both", "f:2: invalid mediator 'both'" },
		{ "[device]\npolicy = fair", "f:2: invalid policy 'fair'" },
		{ "[profile p]\nslices = 65", "f:2: invalid slices '65'" },
		{ "[daemon]\ncolour = red", "f:2: unknown key 'colour'" },
		{ "[daemon]\ncdi = here", "f:2: invalid cdi" },
		{ "[device]\nkill_hung_direct = 1",
		  "f:2: invalid kill_hung_direct" },
		{ "[daemon]\nmetrics = 9401", "f:2: invalid metrics address" },
		{ "[daemon]\nmetrics = ::1:9401",
		  "f:2: invalid metrics address" },
		{ "[daemon]\nmetrics = a:65536",
		  "f:2: invalid metrics address" },
		{ "[device]\novercommit = 2", "f:2: invalid overcommit '2'" },
		{ "[device]\npaging_memory = 0",
		  "f:2: invalid paging_memory '0'" },
		{ "[device]\nreserve = 5",
		  "f:2: invalid reserve '5': give a size with its unit" },
		{ "[device]\npaging_memory = 32",
		  "f:2: invalid paging_memory" },
		{ "[daemon]\nworker_memory = 4096",
		  "f:2: invalid worker_memory" },
		{ "[profile p]\nbandwidth = 500", "f:2: invalid bandwidth" },
		{ "[daemon]\nlisten = on", "f:2: invalid listen address" },
		{ "[device]\npage_cuda = no\nPage-Cuda = no",
		  "f:3: 'page_cuda' is already set on line 2" },
		{ "[device a]\nslice = 1s\n[daemon]\n[Device  A]\nslice = 1ms",
		  "f:5: 'slice' is already set on line 2" },
		{ "[device]\nidle_timeout = 30", "f:2: invalid idle_timeout" },
		{ "[device]\nidle_timeout = 31d", "f:2: invalid idle_timeout" },
		{ "[device]\nslice = 10", "f:2: invalid slice '10'" },
		{ "[device]\nslice = 2s", "f:2: invalid slice '2s'" },
		{ "[device]\nreserve =", "f:2: invalid reserve ''" },
		{ "[device]\r\rpci_parent = 1:2", "f:3: invalid pci_parent" },
		{ "[vgpu web]", "f:1: invalid UUID 'web'" },
		{ "[vgpu " SAMPLE_UUID "]\nslices = 1", "f:2: unknown key" },
		{ "[vgpu " SAMPLE_UUID "]\nowner = ?", "f:2: invalid owner" },
		{ "[vgpu " SAMPLE_UUID "]\n[vgpu " SAMPLE_UUID "]",
		  "f:2: that UUID already has a section on line 1" },
		{ "[vgpu " SAMPLE_UUID
		  "]\nname = a\n[vgpu 00000000-0000-0000-0000-000000000101]\nname = a",
		  "f:3: the section on line 1 already has the name 'a'" },
		{ "[profile]", "f:1: unknown section" },
		{ "[profile a b]", "f:1: unknown section" },
		{ "[profile a/b]", "f:1: invalid name 'a/b'" },
		{ "[profile abcdefghijklmnopqrstuvwx]", "f:1: invalid name" },
		{ "[profile time-1of4]",
		  "f:1: names like 'time-1of4' are kept" },
		{ "#\n[profile a]\n[daemon]",
		  "f:2: the profile 'a' has no memory" },
		{ "[profile a]\nweight = 0", "f:2: invalid weight '0'" },
		{ "[profile a]\nmemory = 1G\n[profile a]",
		  "f:3: the profile 'a' is already defined on line 1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse(cases[i][0]), -EINVAL);
		if (strncmp(error.text, cases[i][1], strlen(cases[i][1])) != 0)
			fail_msg("'%s' gave: %s", cases[i][0], error.text);
	}
}

static void any_key_is_refused_the_second_time(void **state)
{
	for (int round = 0; round < ROUNDS / 10; round++) {
		size_t twice = dice_below(ARRAY_SIZE(sample));
		char text[4096], *at = text;

		if (sample[twice].is_section)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(sample); i++)
			for (int n = 0; n <= (i == twice); n++)
				at += sprintf(at,
					      sample[i].is_section ?
						      "[%s %s]\n" :
						      "%s = %s\n",
					      sample[i].first,
					      sample[i].second);
		assert_int_equal(parse(text), -EINVAL);
		assert_int_equal(strtol(error.text + 2, NULL, 10), twice + 2);
		assert_non_null(strstr(error.text, "already set"));
	}
}

static void yes_and_no_have_several_spellings(void **state)
{
	static const char *const words[][2] = { { "no", "yes" },
						{ "False", "TRUE" },
						{ "off", "On" },
						{ "none", "on" } };
	char text[256];

	for (size_t i = 0; i < 2 * ARRAY_SIZE(words); i++) {
		bool on = i % 2;
		const char *word = words[i / 2][on], *off = words[i / 2][0];

		sprintf(text,
			"[daemon]\nsandbox=%s\ncdi=%s\nmetrics=%s\nlisten=%s\n"
			"[device]\npage_cuda=%s\nkill_hung_direct=%s\npci_parent=%s\n"
			"[profile p]\nmemory=1G\ncap=%s\nbandwidth=%s",
			word, word, word, off, word, word, word, off, off);
		if (parse(text))
			fail_msg("%s", error.text);
		assert_int_equal(config.sandbox, on ? CONFIG_SANDBOX_REQUIRED :
						      CONFIG_SANDBOX_OFF);
		assert_string_equal(config.cdi, on ? "" : "off");
		assert_string_equal(config.metrics, on ? word : "off");
		assert_string_equal(config.listen, "off");
		assert_int_equal(config.every_device.page_cuda, on);
		assert_int_equal(config.every_device.kill_hung_direct, on);
		assert_string_equal(config.every_device.pci_parent,
				    on ? "yes" : "no");
	}
}

static void too_much_is_refused(void **state)
{
	char text[4096];
	int length = 0;

	for (int i = 0; i <= CONFIG_PROFILES_MAX; i++)
		length +=
			sprintf(text + length, "[profile p%d]\nmemory=1G\n", i);
	assert_int_equal(parse(text), -EINVAL);
	assert_non_null(strstr(error.text, "more than"));
	sprintf(text, "[device]\nreserve = %01000d", 1);
	assert_int_equal(parse(text), -EINVAL);
	assert_non_null(strstr(error.text, "f:2: the line is over"));
}

static void a_damaged_file_is_taken_whole_or_not_at_all(void **state)
{
	static const char noise[] = "\0\n[]=:;# \xff";
	static struct config before;

	for (int i = 0; i < ROUNDS; i++) {
		char *text = write_sample();
		size_t length = strlen(text);

		for (size_t hits = dice_below(4); hits; hits--)
			text[dice_below(length)] = dice_pick(noise);
		memcpy(&before, &config, sizeof(config));
		if (config_parse(&config, text, length - dice_below(20), "f",
				 &error)) {
			assert_memory_equal(&config, &before, sizeof(config));
			assert_true(strtol(error.text + 2, NULL, 10) > 0);
		}
		for (unsigned int p = 0; p < config.profile_count; p++)
			assert_true(
				vgpu_core_name_valid(config.profiles[p].name));
		free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_means_the_same_however_it_was_saved),
		cmocka_unit_test(an_empty_file_gives_the_defaults),
		cmocka_unit_test(a_fault_is_named_with_its_line),
		cmocka_unit_test(any_key_is_refused_the_second_time),
		cmocka_unit_test(yes_and_no_have_several_spellings),
		cmocka_unit_test(too_much_is_refused),
		cmocka_unit_test(a_damaged_file_is_taken_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, dice_seed, NULL);
}
