/*
 * What lies behind a root that says no more than that something failed. It is for people to read:
 * a run's marks come from root.h alone.
 */
#pragma once

#include "diagnose/findings.h"

struct reason {
	struct finding *finding; /* NULL if the log shows no failure */
	struct finding *wrapper; /* the root that gave way to it, or NULL */
	struct findings quoted;  /* holds `finding` if that is not one of the log's own */
	bool is_own, is_guess;
};

/* `root` may be NULL. */
struct reason reason_find(const struct findings *findings, struct finding *root);
/* The kind that a line of no known format sounds like. */
enum cause_kind reason_kind_in(struct stacks *stacks, struct span text);
void reason_release(struct reason *reason);
