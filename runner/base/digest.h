/*
 * The hashes with which installers record the files of a package, and hubs name theirs. Each is
 * NULL if the host's policy forbids it, as FIPS mode does MD5.
 */
#pragma once

#include "base/span.h"

char *md5_hex(struct span bytes);
char *sha256_hex(struct span bytes);
/* In base64 for URLs, without padding, as a wheel's RECORD has it. */
char *sha256_base64(struct span bytes);
