/* The variables of a configured CMake folder, and which of them the user chose. */
#pragma once

#include "base/strmap.h"
#include "frameworks/detect/project.h"
#include "tree/build_records.h"

struct cmake_variable {
	char *name, *type, *value, *help;
	bool advanced;
	struct strvec defaults; /* one for each declaration; * is a part that is computed */
};

struct cmake_cache {
	VEC(struct cmake_variable) variables;
	struct strmap positions;
};

enum cmake_origin {
	CMAKE_DEFAULT, /* or found by CMake itself */
	CMAKE_CHOSEN,
	CMAKE_UNCLEAR, /* the project declares it, with a default that cannot be read */
	CMAKE_UNDECLARED,
};

/* Fills a zeroed struct; it stays empty if the folder is not configured. */
void cmake_cache_load(struct cmake_cache *cache, const struct project *project, const char *folder);
/* "" if there is none. */
const char *cmake_cache_value(const struct cmake_cache *cache, const char *name);
void cmake_cache_release(struct cmake_cache *cache);

enum cmake_origin cmake_variable_origin(const struct cmake_variable *variable);
/* Whether it was given as -DNAME:TYPE=VALUE. */
bool cmake_type_was_given(const struct cmake_variable *variable);
