/*
 * Fed processes that have collected their tests and wait. One that may fork serves any number of
 * workers; one that may not is a spare, and becomes a worker itself. Each stands for one tree,
 * method and set of GPUs, because switches are read at import.
 */
#pragma once

#include "session/instance.h"

struct server {
	struct target *target;
	char *key;
	struct instance *instance;
	struct capture capture;
	int readies; /* `ready` events so far */
	bool lists;  /* it is the one that gives the listing */
	bool forkable;
	bool dismissed; /* it was told to stop, and how it ends is part of the suite's result */
	bool retired;   /* takes no new workers */
	char *refusal;  /* the command's usage is wrong */
	char *foreign;  /* a file of the change that it loaded on trunk */
	int users;      /* workers that wait for it or were forked from it */
	double used_at;
};

/* Starts the target's first process, and fills in the listing. Errors as for target_list. */
int servers_list(struct target *target, struct buf *output, struct error *err);
/* The server for such a launch, started if there is none. The caller counts as a user. */
int servers_take(struct server **out, const struct launch *launch, struct error *err);
/* Hands the process over to its one user. The server is spent. */
struct instance *server_surrender(struct server *server);
/* Retires the servers that a dropped switch was set in. */
void servers_retire_switched(struct session *session);
void servers_tick(struct session *session);
/* Ends them all. The one that listed a suite makes an entry if it fails as it ends. */
void servers_stop(struct session *session);
