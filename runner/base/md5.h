/* MD5, with which dpkg records the files of a package. */
#pragma once

#include "base/span.h"

NEVER_NULL char *md5_hex(struct span bytes);
