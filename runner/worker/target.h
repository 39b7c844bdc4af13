/* A suite as it stands in one tree. */
#pragma once

#include "diagnose/failure.h"
#include "exec/launcher.h"
#include "worker/host.h"

struct target {
	struct host *host;
	const struct suite_spec *spec;
	int tree;
	struct command command; /* as it runs in that tree, without its launcher */
	struct launcher launcher;
	struct suite_setup setup;
	struct listed_suite tests;
	char *scratch;
	VEC(struct process *) set_ups; /* ended, but their daemons serve the tests */
	bool opened;                   /* by its framework */
	bool forkable;
};

/* `root` is the tree's folder, or NULL outside a repository. Takes over `command`. */
NEVER_NULL struct target *target_new(struct host *host, const struct suite_spec *spec, int tree,
				     const char *root, struct command command);
void target_free(struct target *target);
/* A file that the framework named, relative to the root where it is inside. May give NULL. */
char *target_file_name(const struct target *target, const char *file);
/* The cause of a failure that happened there. */
NEVER_NULL struct cause *target_cause(const struct target *target, struct failure failure);
