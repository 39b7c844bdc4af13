/* What is known about each GPU stack: configs/stacks, and the user's additions. */
#pragma once

#include "base/error.h"
#include "model/attempt.h"

struct stacks;

/* `extra` is the array from culprit.json, or NULL. Patterns are compiled on first use. */
int stacks_load(struct stacks **out, const json_t *extra, struct error *err);
void stacks_free(struct stacks *stacks);

/*
 * Sets the switches of the given classes in `env`, merged with the user's values. Cache folders
 * are made below `dir`. A switch that stacks_drop_rejected has dropped is left out.
 */
int stacks_apply(const struct stacks *stacks, unsigned classes, const char *dir, struct strvec *env,
		 struct error *err);
/*
 * If `output` shows a stack refusing one of our switches as unknown, drops that switch for good and
 * gives its text, which the caller frees. Otherwise NULL.
 */
char *stacks_drop_rejected(struct stacks *stacks, struct span output);

/* Appends NAME=VALUE for each seed variable: the value in `env`, or one drawn from `random`. */
void stacks_choose_seeds(const struct stacks *stacks, const struct strvec *env, uint64_t random,
			 struct strvec *seeds);
/* Whether a variable (NAME or NAME=VALUE) steers some stack, so that reproducing needs it. */
bool stacks_know_variable(const struct stacks *stacks, const char *variable);
/* Whether a profile has its very name, and not just a wildcard, and so knows what it holds. */
bool stacks_name_variable(const struct stacks *stacks, const char *variable);
/* A hash of the variables in `env` that choose among a suite's tests; NULL if none is set. */
char *stacks_hash_selectors(const struct stacks *stacks, const struct strvec *env);
/* Whether a variable (NAME or NAME=VALUE) only says where, when or in which job a run takes place.
 */
bool stacks_is_incidental(const struct stacks *stacks, const char *variable);

enum variable_kind {
	VARIABLE_UNKNOWN,
	VARIABLE_OF_MACHINE, /* such as HOME: whoever reproduces a failure has their own */
	VARIABLE_SEARCH_PATH,
	VARIABLE_SEED,
	VARIABLE_OF_STACK, /* as stacks_know_variable says */
};
/* Of NAME or NAME=VALUE. */
enum variable_kind stacks_kind_of_variable(const struct stacks *stacks, const char *variable);
/* Appends the names of all switches' variables. */
void stacks_name_switches(const struct stacks *stacks, struct strvec *names);
/* The classes of the switches that set any of these variables. */
unsigned stacks_classes_of(const struct stacks *stacks, const struct strvec *names);
