/* What the readers of the CI systems' variables share. */
#pragma once

#include "config/ci.h"

/* NULL when unset or empty. */
const char *ci_variable(const struct strvec *env, const char *name);
/* 0 for anything but a number above 0. */
int64_t ci_number(const char *text);
/* These give owned strings, or NULL: for NULL, and for what is no commit id. */
char *ci_commit(const char *text);
char *ci_branch(const char *ref);
char *ci_root_url(const char *url);
/* "outer / inner", or the one that is given. */
char *ci_job_name(const char *outer, const char *inner);

/* A matrix job's values without those that number a shard; NULL if none is left. */
char *ci_leg(const char *matrix);
/* The same from a name such as "test: [cuda, 2]", whose values are also in variables. */
char *ci_gitlab_leg(const struct strvec *env);

/* GitHub Actions, and Gitea's and Forgejo's, which imitate it. */
void ci_read_actions(struct ci *ci, const struct strvec *env);
/* Sets the forge, its addresses, the repository and the number from a pull request's web page. */
bool ci_read_pr_url(struct ci *ci, const char *url);
/* The same, without a number, from a clone URL. `provider` is the system's word for the forge. */
void ci_read_clone_url(struct ci *ci, const char *url, const char *provider);
