/* Build folders outside the checkout, as in cmake -B /tmp/build. A tree needs its own. */
#pragma once

#include "tree/worktree.h"

/* Points each path in `text` that leads into one at the tree's. It may start with a variable. */
NEVER_NULL char *build_folders_divert(const struct worktree *tree, const struct strvec *env,
				      const char *text);
/* What the slot has for an absolute `path`, if that lies in a build folder of its tree; or NULL. */
char *build_folders_counterpart(const char *slot, const char *root, const char *path);
/* The other way round: what a folder in the slot stands for. */
NEVER_NULL char *build_folders_original(const char *slot, const char *root, const char *folder);
/* Puts counterparts inside a command's words and variables: lists, and a shell's text. */
void build_folders_follow(const struct worktree *tree, struct command *command);
