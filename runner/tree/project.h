/* The names by which a copy of the project is known, wherever it has been installed. */
#pragma once

#include "tree/places.h"

struct project_names {
	struct strvec names;    /* of its packages, normalised */
	struct strvec products; /* of the programs and libraries that its build files name, as
				   product_name gives */
	struct strvec modules;  /* the absolute paths of its top-level Python packages */
	struct strvec built;    /* and of the programs and libraries that lie in the folders read */
};
extern const struct shape project_names_shape;

/*
 * Adds what the folder holds at any depth, but for vendored code that is not among `edited`.
 * `environments` (optional) gets the virtual environments in it.
 */
void project_names_read(struct project_names *project, const struct places *places,
			const char *root, const struct strvec *edited, struct strvec *environments);
/* Lower case, with - for _ and . */
NEVER_NULL char *package_name_normalised(struct span name);
/* "k" for libk.so.1, k.cpython-312.so and k. */
NEVER_NULL char *product_name(const char *path);
bool file_is_compiled(const char *path);
bool file_is_library(const char *path);
/* Whether two folders have so many names in common that one is an install of the other. */
bool folder_mirrors(const char *installed, const char *source);
