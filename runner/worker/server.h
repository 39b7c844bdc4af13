/*
 * Fed processes that have collected their tests and wait. One that may fork serves any number of
 * workers; one that may not is a spare, and becomes a worker itself. Each stands for one tree,
 * method and set of GPUs, because switches are read at import.
 *
 * The spares for reruns are forks of a preloader, which has imported only installed libraries.
 */
#pragma once

#include "worker/exiting.h"

struct server {
	struct target *target;
	struct conditions conditions; /* the start is its own: cold, or a preloader's fork */
	char *recipe;                 /* set for a preloader */
	struct server *preloader;     /* that it is a fork of, and counts as a user of */
	char *guess; /* for trunk's lister: the unit of a preloader with the change's recipe */
	struct intvec gpus;
	int rejected_switches; /* that had been dropped when it started */
	struct instance *instance;
	struct capture capture;
	int readies; /* `ready` events so far */
	bool lists;  /* it is the one that gives the listing */
	bool forkable;
	bool reserved;  /* for a launch that must start cold */
	bool dismissed; /* it was told to stop, and how it ends is part of the suite's result */
	bool stays;     /* when the others are dismissed */
	bool retired;   /* takes no new workers */
	char *refusal;  /* the command's usage is wrong */
	int users;      /* workers that wait for it or were forked from it */
	int forks;      /* that a preloader has been asked for */
	double used_at;
	struct farewell farewell;
};

/* What a server for such a launch stands for. */
struct conditions server_conditions_for(const struct launch *launch);
/* Its instance has yet to be started or forked. */
struct server *server_new(const struct launch *launch);
void server_free(struct server *server);
bool server_is_gone(const struct server *server);
/* Whether its notes and failures are the suite's. */
bool server_speaks_for_suite(const struct server *server);
/* Whether it has said all that it will of the listing. */
bool server_has_listed(const struct server *server);
/* ERR_USAGE: the command is wrong. ERR_SYSTEM: it died first, and `output` holds what it printed.
 */
int server_check_listing(struct server *server, struct buf *output, struct error *err);
/* Hands the process over to its one user. The server is spent. */
struct instance *server_surrender(struct server *server);
/* Posts an entry if it was dismissed and has ended badly. */
void server_report_failed_exit(struct server *server);
