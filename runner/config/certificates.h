/*
 * Where this host keeps the certificates that HTTPS trusts. A bundled libcurl or libgit2 knows only
 * the place on the machine that built it.
 */
#pragma once

/* Borrowed from the environment, or constant. Either may be NULL: keep the library's default. */
struct certificates {
	const char *file;
	const char *dir;
};

/* CURL_CA_BUNDLE, SSL_CERT_FILE and SSL_CERT_DIR; failing those, the distributions' usual places.
 */
struct certificates certificates_find(void);
