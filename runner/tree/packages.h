/* Which package a file belongs to, by the records of pip and its kin, conda, dpkg and rpm. */
#pragma once

#include "base/strmap.h"
#include "base/strvec.h"
#include "tree/age.h"

struct package {
	char *name; /* as its manager spells it */
	char *version;
	char *record; /* the file that lists its files */
	char *origin; /* the local path that it was installed from, if that is on record */
	int64_t installed_at;
	struct file_state record_state;
};

struct owned_file {
	char *path;
	const struct package *package;
	char *hash;   /* its SHA-256, if that is on record */
	int64_t size; /* or 0 */
};

/* Zeroed is empty. Records are read when they are first needed. */
struct packages {
	VEC(struct package *) all;
	VEC(struct owned_file) files;
	struct strmap positions; /* of those, by path */
	struct strvec folders;   /* whose records have been read */
	struct strmap folder_positions;
	bool system_read;
};

/* Reading the system's records is slow, so they are asked only `with_system`. May give NULL. */
const struct owned_file *packages_find(struct packages *packages, const char *path,
				       bool with_system);
/* Whether the file, as it was found, is not the one that was installed. */
bool owned_file_is_altered(const struct owned_file *owned, const struct file_state *file,
			   const struct age *age);
void packages_release(struct packages *packages);
/* Appends "NAME VERSION" for each package that a site-packages or conda-meta folder has on record.
 */
void packages_list(const char *folder, struct strvec *versions);
