/* Single questions to a repository on a forge, and its commit statuses. Results are owned. */
#pragma once

#include "forges/api.h"

int repo_pull_head(struct api *api, int pr, char **head, struct error *err);
/* The open pull request from OWNER:BRANCH whose head is `commit`; *pr is 0 when there is none. */
int repo_find_pull(struct api *api, const char *label, const char *commit, int *pr,
		   struct error *err);
int repo_has_commit(struct api *api, const char *commit, bool *has, struct error *err);
/* *login is NULL when the forge will not say, as for the tokens of CI jobs and Apps. */
int repo_token_login(struct api *api, char **login, struct error *err);
/* Fails unless the token can see the repository; appends what else is known. Writes nothing. */
int repo_check_token(struct api *api, struct buf *sentence, struct error *err);

struct commit_status {
	const char *commit;
	enum commit_state state;
	const char *context, *description; /* clean text, which is cut to fit */
	const char *url;                   /* may be NULL */
	int64_t pipeline;                  /* the forge's own, that runs this job; or 0 */
	const char *pipeline_commit;
};

/* The address of a CI run's page, or NULL if the forge does not say. */
char *repo_run_page(struct api *api, int64_t run);
int repo_set_status(struct api *api, const struct commit_status *status, struct error *err);
