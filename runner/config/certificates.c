#include "config/certificates.h"

#include "base/files.h"

#include <unistd.h>

struct certificates certificates_find(void)
{
	static const char *const bundles[] = {
		"/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
		"/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat, Rocky, Amazon */
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
		"/etc/ssl/ca-bundle.pem",                            /* SUSE */
		"/etc/ssl/cert.pem",                                 /* Alpine */
	};
	struct certificates found = {env_lookup("CURL_CA_BUNDLE"), env_lookup("SSL_CERT_DIR")};

	if (!found.file)
		found.file = env_lookup("SSL_CERT_FILE");
	for (size_t i = 0; i < COUNT_OF(bundles) && !found.file; i++)
		if (access(bundles[i], R_OK) == 0)
			found.file = bundles[i];
	if (!found.file && !found.dir && dir_exists("/etc/ssl/certs"))
		found.dir = "/etc/ssl/certs";
	return found;
}
