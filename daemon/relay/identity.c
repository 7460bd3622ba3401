// SPDX-License-Identifier: MIT
#include <openssl/pem.h>

#include "daemon/relay/identity.h"

/* RFC 5280's date for a certificate that does not expire. vgpud knows better. */
#define IDENTITY_NO_END "99991231235959Z"

bool identity_fingerprint(const X509 *certificate,
			  char text[RELAY_FINGERPRINT_LENGTH + 1])
{
	unsigned char digest[RELAY_FINGERPRINT_LENGTH / 2];

	if (!certificate ||
	    !X509_digest(certificate, EVP_sha256(), digest, NULL))
		return false;
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(text + 2 * i, 3, "%02x", digest[i]);
	return true;
}

static bool identity_sign(X509 *certificate, EVP_PKEY *key)
{
	X509_NAME *name = X509_get_subject_name(certificate);

	return X509_set_version(certificate, X509_VERSION_3) &&
	       ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
	       X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
	       ASN1_TIME_set_string(X509_getm_notAfter(certificate),
				    IDENTITY_NO_END) &&
	       X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
					  (const unsigned char *)"vgpu", -1, -1,
					  0) &&
	       X509_set_issuer_name(certificate, name) &&
	       X509_set_pubkey(certificate, key) &&
	       X509_sign(certificate, key, NULL);
}

/* Takes what has been written to @text. */
static void identity_add(struct json_object *json, const char *key, BIO *text)
{
	char *data;
	long length = BIO_get_mem_data(text, &data);

	json_object_object_add(json, key,
			       json_object_new_string_len(data, (int)length));
	BIO_reset(text);
}

static bool identity_write(const struct identity *identity,
			   struct json_object *json, BIO *text)
{
	char fingerprint[RELAY_FINGERPRINT_LENGTH + 1];

	field_add_number(json, "version", RELAY_FILE_VERSION);
	if (!PEM_write_bio_PrivateKey(text, identity->key, NULL, NULL, 0, NULL,
				      NULL))
		return false;
	identity_add(json, "key", text);
	if (!PEM_write_bio_X509(text, identity->certificate) ||
	    !identity_fingerprint(identity->certificate, fingerprint))
		return false;
	identity_add(json, "certificate", text);
	field_add_string(json, "fingerprint", fingerprint);
	return true;
}

struct json_object *identity_make(void)
{
	struct identity identity = { EVP_PKEY_Q_keygen(NULL, NULL, "ED25519"),
				     X509_new() };
	struct json_object *json = json_object_new_object();
	BIO *text = BIO_new(BIO_s_mem());

	if (!identity.key || !identity.certificate || !json || !text ||
	    !identity_sign(identity.certificate, identity.key) ||
	    !identity_write(&identity, json, text)) {
		json_object_put(json);
		json = NULL;
	}
	BIO_free(text);
	identity_free(&identity);
	return json;
}

/* A password of no length keeps OpenSSL from asking the terminal for one. */
#define IDENTITY_READ(reader, text) reader(text, NULL, NULL, "")

X509 *identity_read_certificate(const char *pem)
{
	BIO *text = BIO_new_mem_buf(pem ?: "", -1);
	X509 *certificate = IDENTITY_READ(PEM_read_bio_X509, text);

	BIO_free(text);
	/* Its own signature shows whether any of it has changed. */
	if (certificate &&
	    X509_verify(certificate, X509_get0_pubkey(certificate)) == 1)
		return certificate;
	X509_free(certificate);
	return NULL;
}

bool identity_read(struct identity *identity, const struct json_object *json)
{
	BIO *text = BIO_new_mem_buf(field_string(json, "key") ?: "", -1);

	identity->key = IDENTITY_READ(PEM_read_bio_PrivateKey, text);
	identity->certificate =
		identity_read_certificate(field_string(json, "certificate"));
	BIO_free(text);
	return identity->key && identity->certificate &&
	       X509_check_private_key(identity->certificate, identity->key);
}

void identity_free(struct identity *identity)
{
	EVP_PKEY_free(identity->key);
	X509_free(identity->certificate);
	*identity = (struct identity){};
}
