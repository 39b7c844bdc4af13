/* A tree's own HOME, temporary folder and caches, and the links to what it shares with the change.
 */
#pragma once

#include "config/stacks.h"
#include "tree/age.h"
#include "tree/places.h"

struct home {
	const char *slot, *root;
	const char *temporary;
	const struct places *places;
	const struct stacks *stacks;
};

/* Makes the links afresh. `env` is the job's, and `scratch` the run's private folder. */
void home_furnish(const struct home *home, const struct strvec *env, const char *scratch,
		  struct change_times times);
/* Appends the paths that it made last, each with a NUL. */
void home_list_furnishings(const char *slot, struct buf *paths);
/* Points `env` at the tree's own places, and adds those that it named before to `left`, a set. */
void home_move_in(const struct home *home, struct strvec *env, struct strvec *left);
/* The user's home, as a program would find it. */
const char *home_of_user(const struct strvec *env);
