/* What a configured CMake folder says of how it was made. */
#pragma once

#include "frameworks/detect/project.h"

/* The value on a line NAME:TYPE=VALUE, or "". */
NEVER_NULL char *cmake_cache_value(const struct buf *cache, const char *name);
/* Appends the words for cmake that the user must have given, such as -DNAME=VALUE. */
void cmake_cache_options(const struct project *project, const struct buf *cache,
			 struct strvec *words);
