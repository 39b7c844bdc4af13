#include "base/digest.h"

#include "base/buf.h"

#include <openssl/evp.h>

static char *digest_hex(const EVP_MD *type, struct span bytes)
{
	unsigned char digest[EVP_MAX_MD_SIZE];
	struct buf text = {0};
	unsigned len;

	if (!EVP_Digest(bytes.data, bytes.len, digest, &len, type, NULL))
		return NULL;
	for (unsigned i = 0; i < len; i++)
		buf_printf(&text, "%02x", digest[i]);
	return buf_detach(&text);
}

char *md5_hex(struct span bytes)
{
	return digest_hex(EVP_md5(), bytes);
}

char *sha256_hex(struct span bytes)
{
	return digest_hex(EVP_sha256(), bytes);
}

char *sha256_base64(struct span bytes)
{
	unsigned char digest[EVP_MAX_MD_SIZE];
	char text[2 * EVP_MAX_MD_SIZE];
	unsigned len;

	if (!EVP_Digest(bytes.data, bytes.len, digest, &len, EVP_sha256(), NULL))
		return NULL;
	EVP_EncodeBlock((unsigned char *)text, digest, (int)len);
	for (char *at = text; (at = strpbrk(at, "+/"));)
		*at = *at == '+' ? '-' : '_';
	return xstrndup(text, strcspn(text, "="));
}
