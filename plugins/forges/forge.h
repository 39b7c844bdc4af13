/* What differs between forges. A new one is a file with such a table, and a row in forges.c. */
#pragma once

#include "base/buf.h"

enum commit_state {
	STATE_SUCCESS,
	STATE_FAILURE,
	STATE_ERROR /* nothing blocks, but the run cannot be trusted */
};

struct api;

/*
 * Paths lie below the repository's own, and {pr} and {id} in them are filled in. Fields are the
 * members of a reply, with dots between the levels.
 */
struct forge {
	const char *name;
	const char *token_header; /* the token follows directly */
	const char *headers[3];
	const char *rights; /* what a token needs, in the forge's words */

	const char *api_suffix; /* the API root without it is the web root */
	const char
		*source_path; /* between a repository's web page and a commit, in a file's link */
	const char *repos_path;
	bool repo_is_one_segment; /* a number, or a path of any depth with its slashes encoded */

	const char *pull_path;
	const char *head_field;
	const char *pulls_by_head_path; /* OWNER:BRANCH follows; may be NULL */
	const char *commit_path;        /* the commit follows */
	const char *run_path; /* where the address of a CI run's page depends on the version */

	const char *comments_path;
	const char *comments_query;
	const char *comment_path;
	const char *update_method;
	const char *author_field;
	const char *login_field;       /* of an author, and of the reply to /user */
	const char *actions_logins[3]; /* the accounts behind the tokens of the forge's own CI */
	/* The owned login of a token that /user does not know, or NULL. May be NULL. */
	char *(*identify)(struct api *api);

	const char *states[STATE_ERROR + 1];
	const char *context_field;
	const char *pipeline_field; /* ties a status to a pipeline; may be NULL */
};

#define EACH_FORGE(X) X(github) X(gitlab) X(gitea)

#define DECLARE_FORGE(name) extern const struct forge name##_forge;
EACH_FORGE(DECLARE_FORGE)

/* Ends at NULL. */
extern const char *const forge_names[];

/* NULL for an unknown name. */
const struct forge *forge_find(const char *name);
