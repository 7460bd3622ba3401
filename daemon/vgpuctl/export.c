// SPDX-License-Identifier: MIT
/* Credentials for remote clients. A key is made here, and vgpud never sees it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/relay/relay.h"
#include "daemon/vgpuctl/vgpuctl.h"
#include "libvgpu/control/sibling.h"

/* A shell's '>' leaves a file open to every user. */
static void export_protect_output(void)
{
	struct stat output;

	if (!fstat(STDOUT_FILENO, &output) && S_ISREG(output.st_mode))
		fchmod(STDOUT_FILENO, output.st_mode & S_IRWXU);
}

static void export_print(const struct invocation *call,
			 const struct vgpu_record *grant,
			 const struct json_object *identity)
{
	static const char *const granted[] = { "id", "vgpu", "expires",
					       "address",
					       "server_certificate" };
	struct json_object *json = json_object_new_object();

	field_add_number(json, "version", RELAY_FILE_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(granted); i++)
		field_add_string(json, granted[i],
				 vgpu_record_string(grant, granted[i]));
	if (call->address)
		field_add_string(json, "address", call->address);
	field_add_string(json, "certificate",
			 field_string(identity, "certificate"));
	field_add_string(json, "key", field_string(identity, "key"));
	export_protect_output();
	puts(json_object_to_json_string_ext(
		json, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
			      JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(json);
}

int export_command(const struct invocation *call)
{
	struct vgpu_record *grant;
	struct error error;
	struct json_object *identity =
		sibling_ask(RELAY_PROGRAM, "--make-identity", NULL, &error);
	int err;

	if (!identity)
		return *error.text ? complain("%s", error.text) : EXIT_FAILURE;
	err = vgpu_manager_export(call->manager, call->operands[0],
				  field_string(identity, "fingerprint"),
				  call->lifetime_s, &grant);
	if (!err) {
		export_print(call, grant, identity);
		vgpu_record_free(grant);
	}
	json_object_put(identity);
	return err ? complain_of(call->manager) : EXIT_SUCCESS;
}

int export_revoke(const struct invocation *call)
{
	if (vgpu_manager_revoke(call->manager, call->operands[0]))
		return complain_of(call->manager);
	return EXIT_SUCCESS;
}
