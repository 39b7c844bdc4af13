/* Finding a project's suites for `culprit init`. It reads files, and runs nothing. */
#pragma once

#include "base/strvec.h"

struct found_suite {
	char *name;
	struct strvec command;
	char *directory; /* NULL: the root */
	char *reason;    /* where it was found */
};

struct project {
	const char *root;
	struct strvec folders; /* below the root, nearest first; the root itself is "." */
	VEC(struct found_suite) suites;
	char *build; /* a shell command */
	/* The names of options that `build` lacks, though the user may have given them. */
	struct strvec secret_options, unclear_options;
};

/* Takes `reason`. The result lasts until the next call; its name differs from the others'. */
struct found_suite *project_add_suite(struct project *project, const char *name, char *reason);
/* "name" for the root, and otherwise "folder/name". */
NEVER_NULL char *project_path(const char *folder, const char *name);
bool project_has_file(const struct project *project, const char *folder, const char *name);
/* A link to a folder does not count. */
bool project_has_folder(const struct project *project, const char *folder, const char *name);
/* Nor does a link to a program. */
bool project_has_program(const struct project *project, const char *folder, const char *name);
/* Whether packages are installed there, as in a virtual environment. */
bool project_is_environment(const struct project *project, const char *folder);
/* Appends the file's text; false if it cannot be read. */
bool project_read(const struct project *project, const char *folder, const char *name,
		  struct buf *text);
void project_list(const struct project *project, const char *folder, struct strvec *names);

/* Adds one CTest suite, if the project has one, and sets the build command. */
bool project_find_ctest(struct project *project);
void project_find_python(struct project *project);
/* Fills a zeroed struct. */
void project_examine(struct project *project, const char *root);
void project_release(struct project *project);
