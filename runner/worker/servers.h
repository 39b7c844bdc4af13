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
	bool dismissed; /* it was told to stop, and how it ends is part of the suite's result */
	bool stays;     /* when the others are dismissed */
	bool retired;   /* takes no new workers */
	char *refusal;  /* the command's usage is wrong */
	int users;      /* workers that wait for it or were forked from it */
	int forks;      /* that a preloader has been asked for */
	double used_at;
	struct farewell farewell;
};

struct servers {
	struct server **items;
	size_t len, cap;
};

/* Starts the target's first process, which fills in the listing. The caller counts as a user. */
int servers_start_lister(struct servers *servers, struct server **out, struct target *target,
			 struct method method, struct error *err);
/* Whether it has said all that it will of the listing. */
bool server_has_listed(const struct server *server);
/* ERR_USAGE: the command is wrong. ERR_SYSTEM: it died first, and `output` holds what it printed.
 */
int server_check_listing(struct server *server, struct buf *output, struct error *err);

/* One that is there for such a launch, and no warmer than that; or NULL. */
struct server *servers_find(const struct servers *servers, const struct launch *launch,
			    enum start warmest);
/* The same, started if there is none. */
int servers_provide(struct servers *servers, struct server **out, const struct launch *launch,
		    enum start warmest, struct error *err);
/* The same, and the caller counts as a user. */
int servers_take(struct servers *servers, struct server **out, const struct launch *launch,
		 enum start warmest, bool wants_spare, struct error *err);
/* Ends the idle spares, other than `wanted`, that may hold a port which a new process needs. */
void servers_make_way(struct servers *servers, const struct server *wanted);
/* One more spare for such a launch, whether or not there is one. */
int servers_add(struct servers *servers, struct server **out, const struct launch *launch,
		enum start warmest, struct error *err);
/* False if each worker takes a server for itself, as one that leaves a trace does. */
bool server_kind_forks(const struct launch *launch);
/* Hands the process over to its one user. The server is spent. */
struct instance *server_surrender(struct server *server);
void servers_tick(struct servers *servers);
/* Asks them all to end. With `reported`, one that listed a suite makes an entry if it then fails.
 */
void servers_dismiss(struct servers *servers, bool reported, bool keeps_preloaders);
bool servers_are_leaving(const struct servers *servers);
/* Kills those that have not left when asked to. */
void servers_end_dismissal(struct servers *servers);
void servers_release(struct servers *servers);
