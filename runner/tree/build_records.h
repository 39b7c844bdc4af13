/* The options that CMake, Meson or a configure script has recorded in a build folder. */
#pragma once

#include "base/strvec.h"

#define CMAKE_CACHE "CMakeCache.txt"
/* What the cache says above a variable that was given with -D, and that nothing has declared. */
#define CMAKE_GIVEN_HELP "No help, variable specified on the command line."

struct cmake_entry {
	struct span name, type, value;
	struct buf help;
};

/* Takes the next one off a cache's text. `entry` starts zeroed, and holds nothing after the last.
 */
bool cmake_entry_next(struct span *lines, struct cmake_entry *entry);
/* 1, 0, or -1 for what is no boolean. */
int cmake_truth(const char *value);

struct build_record {
	const char *file;     /* in the folder; NULL if that has none */
	struct strvec values; /* NAME=VALUE */
	struct strvec given;  /* the names that the project does not declare */
	struct strvec
		internal; /* NAME=VALUE, as the build found or stored it, perhaps from an option */
};

struct build_record build_record_read(const char *folder);
void build_record_release(struct build_record *record);
