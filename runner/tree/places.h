/* What configs/trunk.json knows of places, variables and names.
 */
#pragma once

#include "base/shape.h"

/* Finds the project's names in files of one kind. */
struct name_rule {
	struct strvec files;
	char *match; /* an expression with the group "value" */
	bool builds; /* it finds programs and libraries, not packages */
};

/* Most are sets (base/path_set.h). */
struct places {
	/* Of absolute paths, with ~ and variables expanded. */
	struct strvec system, devices, scaffolding, records, toolchains, downloads, settings,
		caches;
	struct strvec package_stores, installers, named_by_hash, download_notes;
	struct strvec environments, by_products, remote_programs, copiers;
	struct strvec kept_by_tests; /* exceptions to the by-products, which a rerun may read */
	struct strvec kept_by_git;   /* what it rewrites even for those who only ask or fetch */
	struct strvec not_test_data; /* what may change before --resume, beside the by-products */
	char *bytecode; /* the folder that Python keeps it in instead of __pycache__, or NULL */
	struct strvec shared;       /* by trunk's configuration */
	struct strvec local_builds; /* what a package manager's store keeps of local sources */
	/* The variables and files that name proxies and mirrors, and those variables' HOST:PORT. */
	struct strvec mirror_variables, mirror_files, mirrors;
	struct strvec download_ports;
	struct strvec listing_words, message_variables;
	struct strvec relays, search_folders; /* of bare names */
	struct strvec linked;                 /* globs: what a tree's home always has a link to */
	struct strvec
		offered; /* globs: and what it has a link to if that is older than the change */
	/* The download caches that a tree has a view of: a folder in the home, or NAME=FOLDER. */
	struct strvec viewed;
	/* Of the names of variables. */
	struct strvec own_variables, set_variables, passing_variables;
	/* Of paths in the repository, with a leading slash. */
	struct strvec environment_files, variable_files, value_files, test_files, code_files,
		header_files, vendored;
	struct strvec option_files;     /* where a build's options are declared */
	struct strvec idle_options;     /* of names: those that do not change what a test does */
	struct strvec computed_options; /* likewise, of those that a build keeps for itself */
	struct strvec build_recipes, library_words; /* files, and what they say to make a library */

	struct strvec inert_sections, install_commands, plain_commands, package_endings,
		machine_errors;
	VEC(struct name_rule) names;
};

/* A relative entry of `shared` starts at `root`. */
void places_load(struct places *places, const struct strvec *env, const struct strvec *shared,
		 const char *root);
void places_release(struct places *places);
/* Whether the path is one that both trees are meant to use, or a folder just above such. */
bool places_are_common(const struct places *places, const char *path);
/* Resolves the links in as much of the path as exists. */
NEVER_NULL char *path_resolved(const char *path);
