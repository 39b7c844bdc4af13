/* Finds out the facts about a file that a tree's process used (model/inputs.h). It judges nothing.
 */
#pragma once

#include "model/inputs.h"
#include "tree/packages.h"
#include "tree/project.h"

/* A tree beside the checkout. All of it is borrowed. */
struct surroundings {
	const char *root, *tree, *commit;
	const struct places *places;
	const struct project_names *project;
	const struct strvec *edited;
	const struct strvec *own;    /* a set: the tree's slot and the run's private folder */
	const struct strvec *caches; /* a set: the change's */
	int64_t since;               /* the change's arrival */
	bool building;
};

struct finder {
	struct surroundings around;
	struct packages packages;
	struct strmap edited, products;
	struct strvec built_names;      /* among those */
	VEC(struct original) originals; /* the change's files that may have been copied */
	int64_t image_made_before;      /* what the root file system had by then came with it */
	struct strvec mounts;           /* all the others */
};

void finder_init(struct finder *finder, const struct surroundings *around);
void finder_release(struct finder *finder);
/* `file` is how it was found, and is zeroed if it was missing. *package may be set to NULL. */
unsigned finder_facts(struct finder *finder, const char *path, const struct file_state *file,
		      const struct package **package);
/* Whether a word, such as the name of a module or a program, is one of the project's. */
bool finder_knows_name(const struct finder *finder, const char *word);
/* Python checks bytecode against its source, so that is what counts. NULL for any other file. */
char *source_of_bytecode(const struct places *places, const char *path);
/* When a process began, in nanoseconds of Unix time; 0 if that cannot be told. */
int64_t process_start_time(int pid);
