/* What a build left in its slot, so that each run finds it so. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* `foundations` are "SIZE PATH" of the machine's files that it was built from; 0 is any size. */
int manifest_write(const char *slot, const struct strvec *foundations, struct error *err);
/*
 * Removes what runs have added since, and says whether the slot is then as the build left it, on
 * the same foundations. With `keep_caches`, its home and caches stay as they are.
 */
bool manifest_restore(const char *slot, bool keep_caches);
