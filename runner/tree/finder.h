/* What is known of a tree and of the change, by which the files that the tree uses are told apart.
 */
#pragma once

#include "tree/age.h"
#include "tree/packages.h"
#include "tree/project.h"

/* A tree beside the checkout. All of it is borrowed. */
struct surroundings {
	const char *root, *tree, *commit;
	const struct places *places;
	const struct project_names *project;
	const struct strvec *edited;
	const struct strvec *own;      /* a set: the tree's slot and the run's private folder */
	const struct strvec *caches;   /* a set: the change's */
	const char *scratch;           /* that folder */
	const struct strvec *searched; /* the folders on the search paths */
	const struct strvec *notes;    /* of earlier runs */
	struct change_times times;
	bool building;
};

enum {
	LEAST_TELLING_SIZE = 32 /* smaller files are alike by chance */
};

struct original {
	char *path;
	int64_t size;
	bool is_edit; /* of a file that trunk has too */
};

struct finder {
	struct surroundings around;
	struct packages packages;
	struct strmap edited, products;
	struct strvec built_names;      /* among those */
	VEC(struct original) originals; /* the change's files that may have been copied */
	struct age age;
	struct buf job; /* the text of the tree's workflows and scripts, once it is needed */
};

void finder_init(struct finder *finder, const struct surroundings *around);
void finder_release(struct finder *finder);
