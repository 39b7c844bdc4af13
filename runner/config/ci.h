/* What the CI system says about this job. NULL or 0 for whatever it does not say. */
#pragma once

#include "base/strvec.h"

struct ci {
	const char *system; /* such as "github"; NULL outside a CI system that we know */
	const char *forge;  /* "github", "gitlab" or "gitea" */
	char *api_url;
	char *repo;
	int pr;
	char *head;        /* the pull request's head commit */
	char *branch;      /* what is being built, when it is not a pull request */
	char *base_branch; /* without refs/heads/ */
	char *base_commit; /* only where the system knows the true baseline */
	char *job;
	char *run_url;
};

void ci_detect(struct ci *ci, const struct strvec *env);
void ci_release(struct ci *ci);
/* The forge token: CULPRIT_TOKEN, or the CI system's usual variable. Borrowed from `env`. */
const char *ci_token(const struct ci *ci, const struct strvec *env);
/* Removes every variable that may hold a forge token, before tests or builds see `env`. */
void ci_remove_tokens(struct strvec *env);
