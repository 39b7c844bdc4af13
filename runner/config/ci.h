/* What the CI system says about this job. NULL or 0 for whatever it does not say. */
#pragma once

#include "base/strvec.h"

struct ci {
	const char *system; /* such as "github"; NULL outside a CI system that we know */
	bool is_job;        /* also in a system that says no more than CI=true */
	const char *forge;  /* "github", "gitlab" or "gitea" */
	char *api_url;
	char *server_url; /* the forge's web root, without a closing slash */
	char *repo;
	char *repo_id; /* GitLab's number for it, which survives a move */
	int pr;
	char *head;           /* the pull request's head commit */
	char *commit;         /* what the system checked out */
	char *branch;         /* what is being built, when it is not a pull request */
	char *base_branch;    /* without refs/heads/; the default branch where no target is given */
	char *base_commit;    /* only where the system knows the true baseline */
	char *before;         /* where the branch was before this push */
	bool protected;       /* on GitLab; GitHub says so of any branch that some rule covers */
	bool queued;          /* in a merge queue, where that may be another entry and not trunk */
	bool commit_is_trunk; /* although the job is about `head`, as under pull_request_target */
	bool commit_covers_head; /* although it may be a rebased or squashed copy of it */
	char *job;
	char *matrix; /* CULPRIT_MATRIX: what tells this job from others of its name */
	char *leg;    /* which leg of a matrix it is, without any number of a shard */
	char *run_url;
	int64_t run;    /* grows from one pipeline to the next */
	int attempt;    /* grows when a job is started again within its pipeline */
	char *instance; /* differs between jobs that share a name within one attempt */

	/* Under workflow_run the facts above are those of the run that has finished. */
	bool reports_other_run;
	bool other_run_failed;
	char *head_label; /* OWNER:BRANCH, by which a fork's pull request is found */

	bool annotations;   /* ::error lines in the log are understood */
	char *step_summary; /* a file that takes Markdown */
};

void ci_detect(struct ci *ci, const struct strvec *env);
void ci_release(struct ci *ci);
/* The forge token: CULPRIT_TOKEN, or the CI system's usual variable. Borrowed from `env`. */
const char *ci_token(const struct ci *ci, const struct strvec *env);
/* Removes every variable that may hold a forge token, before tests or builds see `env`. */
void ci_remove_tokens(struct strvec *env);
/* Whether `text` is a commit id, in full or abbreviated. False for NULL. */
bool commit_id_is_valid(const char *text);
