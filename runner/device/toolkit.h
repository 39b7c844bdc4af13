/* Where the CUDA Toolkit and its parts are installed. These only look at files. */
#pragma once

#include "base/strvec.h"

/* Appends the folders where a toolkit may be, the likeliest first. */
void toolkit_roots(const struct strvec *env, struct strvec *roots);
/* Likewise the prefixes into which pip puts libraries. */
void python_roots(const struct strvec *env, struct strvec *roots);
/* Such as "13.0", or NULL; the caller frees it. */
char *toolkit_version(const struct strvec *env);
/* 13000 gives "13.0". */
NEVER_NULL char *cuda_version_text(int version);
