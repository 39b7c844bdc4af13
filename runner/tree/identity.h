/* Knowing the project outside its checkout: by its names, its modules and what it builds. */
#pragma once

#include "tree/finder.h"

/* Whether a word, such as the name of a module or a program, is one of the project's. */
bool finder_knows_name(const struct finder *finder, const char *word);
bool is_in_installed_module(const struct finder *finder, const char *path);
/* For a file that no package owns, which leaves only its name and content to go by. */
bool looks_like_project(const struct finder *finder, const char *path,
			const struct file_state *file, unsigned known);
/* `path` is one of the package's files. */
bool package_is_project(const struct finder *finder, const struct package *package,
			const char *path);
bool is_archive(const char *path);
