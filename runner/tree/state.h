/* What preparing a tree (prepare.c) and running tests in it (worktree.c) have in common. */
#pragma once

#include "base/watch/undo.h"
#include "tree/audit.h"
#include "tree/outcomes.h"
#include "tree/worktree.h"

/* In a slot while a run uses it, and afterwards if that run's caches cannot be trusted. */
#define UNSETTLED_MARK "hooks/unsettled"
#define BUILD_LEDGER "build" LEDGER_SUFFIX /* in the request's folder */

/* What preparing has found out. It reaches the runner as a file. */
struct survey {
	struct change_times times;
	struct strvec edited;
	struct project_names project;
	struct strvec search_paths;   /* as layer_close gives them */
	struct input_list objections; /* that hold for every run */
};

struct worktree {
	struct tree_request request;
	char *slot, *path;
	char *temporary;
	struct config own_config;
	const struct config *config;
	struct places places;
	struct survey survey;
	struct strvec own, caches; /* sets */
	struct strvec searched;
	struct strvec notes; /* of earlier runs */
	int64_t suite_began; /* in the change's tree; 0 for when the tests did */
	struct watch_rules rules;
	struct audit *audit;
	struct kept_outcomes outcomes;
	bool doubts_caches;
};

/* Reads the configuration, so the tree must be checked out. Release it whatever the result. */
int tree_init(struct worktree *tree, const struct tree_request *request, const char *slot,
	      struct error *err);
void tree_release(struct worktree *tree);
/* The shell command that builds it; NULL for a plain checkout. */
const char *tree_build_command(const struct worktree *tree);
/* Starts the record and the ledger of the build or of the tests, by what the survey holds now. */
int tree_start_watching(struct worktree *tree, bool building, struct error *err);
/* Whether nothing has counted against what is being watched. */
bool tree_is_clean(struct worktree *tree);
/* Tells later runs what that has left outside the tree. */
void tree_note_leftovers(struct worktree *tree);
/* Gives `env` the tree's own places, and guards those that it named. `cwd` is in the checkout. */
void tree_move_environment(struct worktree *tree, const char *cwd, struct strvec *env);
int survey_write(const struct worktree *tree, struct error *err);
int survey_read(struct worktree *tree, struct error *err);
