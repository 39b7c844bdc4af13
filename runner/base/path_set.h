/*
 * Sets of paths, as lists of wildcards. A pattern covers what it matches and everything below
 * that. One that starts with ! takes paths out again; the last that covers a path decides.
 */
#pragma once

#include "base/strvec.h"

bool path_set_has(const struct strvec *patterns, const char *path);
