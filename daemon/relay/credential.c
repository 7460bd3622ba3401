// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "daemon/relay/credential.h"

#define CREDENTIAL_BOM "\xef\xbb\xbf"
#define CREDENTIAL_REMEDY \
	" (copy it again, or run 'vgpuctl export' for a new one)"

/* Returns the part that is damaged, or NULL. */
static const char *credential_take(struct credential *credential,
				   const struct json_object *json)
{
	const char *address = field_string(json, "address") ?: "";

	if (!hostport_split(address, credential->host, &credential->port) ||
	    !*credential->host || !credential->port)
		return "address, which must be HOST:PORT,";
	snprintf(credential->address, sizeof(credential->address), "%s",
		 address);
	if (!identity_read(&credential->own, json))
		return "key or certificate";
	credential->server = identity_read_certificate(
		field_string(json, "server_certificate"));
	return credential->server ? NULL : "server_certificate";
}

int credential_parse(struct credential *credential, const char *text,
		     size_t length, struct error *why)
{
	size_t skip = strlen(CREDENTIAL_BOM);
	struct json_object *json;
	const char *damaged;
	uint64_t version;

	*credential = (struct credential){};
	if (length < skip || memcmp(text, CREDENTIAL_BOM, skip) != 0)
		skip = 0;
	json = field_parse(text + skip, length - skip);
	version = field_number(json, "version");
	damaged = credential_take(credential, json);
	json_object_put(json);
	if (version > RELAY_FILE_VERSION)
		return error_set(why, -EPROTO,
				 "it is from a newer vgpu (upgrade this one)");
	if (!version)
		return error_set(
			why, -EINVAL,
			"it is damaged, cut short, or not a credential" CREDENTIAL_REMEDY);
	if (damaged)
		return error_set(why, -EINVAL,
				 "its %s is damaged" CREDENTIAL_REMEDY,
				 damaged);
	return 0;
}

void credential_free(struct credential *credential)
{
	identity_free(&credential->own);
	X509_free(credential->server);
	credential->server = NULL;
}
