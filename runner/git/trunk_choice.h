/* Which branch is trunk. A name for it is believed only if the change cannot have chosen it. */
#pragma once

#include "git/git.h"
#include "git/repository.h"

struct choice {
	const struct checkout *checkout;
	const struct ci *ci;
	struct revision *revision;
	struct strvec parents; /* of what is checked out */
	const char *asked;     /* the user's name for trunk, or NULL */
	bool configured;       /* that name is the configuration's, not --base */
	bool is_doubtful; /* --base may be the change's own commit, or trunk here may be stale */
	char *tip;        /* of trunk; NULL when the clone does not have it */
};

/* Sets the revision's `trunk`. Release the choice whatever the result. */
int choice_init(struct choice *choice, const struct checkout *checkout,
		const struct baseline_query *query, struct revision *revision, struct error *err);
void choice_release(struct choice *choice);
/* In full. False for NULL. */
bool is_commit_id(const char *text);
bool is_trunk_branch(const struct choice *choice, const char *branch);
/* Whether the forge made the commit that is checked out, by merging `head` (or NULL) into trunk. */
bool is_synthetic_merge(const struct choice *choice, const char *head);
/* The base that this merge or the CI system gives, or NULL. Borrowed. */
const char *choice_true_base(const struct choice *choice, const char *head);
