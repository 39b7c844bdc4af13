/*
 * Where a tree's installs land, so that the change stays installed: DESTDIR for make and its kin,
 * and for Python a layer over each environment, which the hooks in the slot make.
 */
#pragma once

#include "base/command.h"

/* Unpacks the hooks. `names` are those of the project's packages. */
int layer_prepare(const char *slot, const char *root, const char *scratch,
		  const struct strvec *names, struct error *err);
/* Before the build. An install into the slot itself, or into `temporary`, is not diverted. */
int layer_open(const char *slot, const char *temporary, struct error *err);
/* Gives a virtual environment of the checkout its layer, at the same place in the tree. */
void layer_cover(const char *slot, const char *environment, const struct strvec *env);
/* Edits the build's variables. */
int layer_divert(const char *slot, struct strvec *env, struct error *err);
/* After the build. */
void layer_close(const char *slot);

/* Appends NAME=FOLDER for each installed folder that belongs on a search path. */
void layer_list_search_paths(const char *slot, const char *user_home, struct strvec *search_paths);
/* Makes a command of the tests find what was installed, or built outside the tree. */
void layer_apply(const char *slot, const char *root, const struct strvec *search_paths,
		 struct command *command);
