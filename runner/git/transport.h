/* Fetching and pushing one ref between a remote and a bare repository of our own. */
#pragma once

#include "git/git_runner.h"

#define HISTORY_REF "refs/culprit/history"

struct remote {
	const char *url;          /* or an absolute path */
	const char *user, *token; /* sent to `url` alone; NULL when it may have none */
	const struct checkout
		*checkout; /* lends its credentials when there is no token; may be NULL */
	double timeout;    /* seconds without progress */
};

bool url_is_http(const char *url);
/* Whether two http or https addresses have the same scheme, host and port. */
bool url_same_origin(const char *a, const char *b);
/* For messages. */
NEVER_NULL char *url_without_credentials(const char *url);

struct transport {
	const struct remote *remote;
	char *folder; /* temporary */
	git_repository *repository;
	git_oid tip; /* of the remote's ref when it was last fetched; zero if it has none */
	bool through_git_program;
	bool hash_is_known, sha256; /* of the remote, as the git program found */
	char *sha256_tip;           /* what the remote calls `tip` */
};

/* Must be closed whatever the result. */
int transport_open(struct transport *transport, const struct remote *remote, struct error *err);
void transport_close(struct transport *transport);
int transport_fetch(struct transport *transport, struct error *err);
/* Moves the remote's ref to `commit`, unless it has moved since the last fetch. */
int transport_push(struct transport *transport, const git_oid *commit, struct error *err);
