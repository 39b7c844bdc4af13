/* How the checkout differs from another tree, and since when. */
#pragma once

#include "base/error.h"
#include "model/evidence.h"
#include "model/inputs.h"
#include "tree/age.h"
#include "tree/places.h"

/* Appends the tracked files that differ, relative to the root, and sorts the list. */
int change_list_edits(const char *root, const char *tree, struct strvec *edited, struct error *err);
/* Its arrival is its earliest sign in the checkout or the notes. Leaves `tested` to the caller. */
struct change_times change_find_times(const struct revision *revision, const struct strvec *edited,
				      const struct strvec *notes);
/* Appends the edited files from which the job's environment, or one of `env`, may have come. */
void change_find_environment_edits(const struct places *places, const char *root, const char *tree,
				   const struct strvec *edited, const struct strvec *env,
				   struct input_list *found);
/* A file's lines without blank ones, comments and the settings of linters. */
void read_what_counts(const struct places *places, const char *root, const char *name,
		      struct buf *out);
/* Whether two regular files hold the same bytes. */
bool files_are_equal(const char *one, const char *other);
/* In what `test` and `readlink` can tell without opening them. */
bool files_look_alike(const char *one, const char *other);
