/* The servers of a run: which to use, start, keep and dismiss. */
#pragma once

#include "worker/server.h"

struct servers {
	struct server **items;
	size_t len, cap;
};

/* Starts the target's first process, which fills in the listing. The caller counts as a user. */
int servers_start_lister(struct servers *servers, struct server **out, struct target *target,
			 struct method method, struct error *err);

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
/* One more spare, which is kept for a launch that must start cold. */
void servers_reserve_cold(struct servers *servers, const struct launch *launch);
/* False if each worker takes a server for itself, as one that leaves a trace does. */
bool server_kind_forks(const struct launch *launch);
void servers_tick(struct servers *servers);
/* Asks them all to end. With `reported`, one that listed a suite makes an entry if it then fails.
 */
void servers_dismiss(struct servers *servers, bool reported, bool keeps_preloaders);
bool servers_are_leaving(const struct servers *servers);
/* Kills those that have not left when asked to. */
void servers_end_dismissal(struct servers *servers);
void servers_release(struct servers *servers);
