/* The options that configure another copy of the project as an existing folder was. */
#pragma once

#include "frameworks/detect/cmake_cache.h"

/* Appends them to a shell command, and notes in `project` those that it leaves to the user. */
void cmake_put_options(struct buf *command, const struct cmake_cache *cache,
		       struct project *project);
