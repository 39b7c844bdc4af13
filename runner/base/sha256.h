/* SHA-256, with which installers record the files of a package, and hubs name theirs. */
#pragma once

#include "base/span.h"

/* In base64 for URLs, without padding, as a wheel's RECORD has it. */
NEVER_NULL char *sha256_base64(struct span bytes);
NEVER_NULL char *sha256_hex(struct span bytes);
