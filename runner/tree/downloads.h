/*
 * Telling a download from what the change's code computed and put in the same cache. Nobody watched
 * it being written, so a new file has to prove itself.
 */
#pragma once

#include "tree/age.h"
#include "tree/places.h"

/*
 * Whether a file in a download cache is none of the change's making. May read all of it, once in a
 * run: `scratch`, the run's private folder, keeps the result.
 */
bool download_is_proven(const struct places *places, const struct age *age, const char *scratch,
			const char *path, const struct file_state *file);
