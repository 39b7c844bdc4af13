#include "worker/servers.h"

#include "base/clock.h"
#include "exec/protocol.h"

/* Each holds an imported framework: a gigabyte, or GPU memory. */
enum {
	MOST_IDLE_SERVERS = 6
};

/* `rc` says whether it has started. */
static int server_enlist(struct servers *servers, struct server **out, struct server *server,
			 int rc)
{
	if (rc) {
		server_free(server);
		return -1;
	}
	VEC_PUSH(servers, server);
	*out = server;
	return 0;
}

static int server_start(struct servers *servers, struct server **out, const struct launch *launch,
			struct span script, struct error *err)
{
	struct server *server = server_new(launch);
	struct launch general = {launch->target, launch->method, launch->gpus, .first_pass = true,
				 .preloads = launch->preloads};

	return server_enlist(servers, out, server,
			     instance_start(server->instance, &general, script, err));
}

static int start_preloader(struct servers *servers, struct server **out, struct launch launch,
			   const char *recipe, struct error *err)
{
	struct buf script = {0};
	int rc;

	launch.preloads = true;
	protocol_preload(&script, recipe);
	rc = server_start(servers, out, &launch, buf_span(&script), err);
	buf_release(&script);
	if (rc == 0)
		(*out)->recipe = xstrdup(recipe);
	return rc;
}

void servers_make_way(struct servers *servers, const struct server *wanted)
{
	size_t kept = 0;

	VEC_EACH (each, servers) {
		struct server *server = *each;

		if (server != wanted && server->target->tests.serves && server->readies &&
		    !server->forkable && !server->users && !server->recipe &&
		    !server_speaks_for_suite(server))
			server_free(server);
		else
			servers->items[kept++] = server;
	}
	servers->len = kept;
}

int servers_start_lister(struct servers *servers, struct server **out, struct target *target,
			 struct method method, struct error *err)
{
	struct buf script = {0};
	struct server *preloader;
	int rc;

	if (tool_is_sanitizer(method.tool))
		method.tool = TOOL_NONE;
	servers_make_way(servers, NULL);
	protocol_command(&script, "list");
	if (target->tests.launched)
		protocol_command(&script, "stop");
	rc = server_start(servers, out, &(struct launch){target, method}, buf_span(&script), err);
	buf_release(&script);
	if (rc)
		return -1;
	(*out)->lists = true;
	(*out)->users++;
	/* Trunk most likely imports what the change does. It is used only if the listing agrees. */
	if (target->tree == TREE_TRUNK && target->in_change && target->in_change->recipe &&
	    start_preloader(servers, &preloader, (struct launch){target, method},
			    target->in_change->recipe, NULL) == 0)
		(*out)->guess = xstrdup(preloader->instance->process->channel_path);
	return 0;
}

/* One of its switches may have been dropped since it started, or its recipe was a wrong guess. */
static bool is_retired(const struct server *server)
{
	const struct target *target = server->target;

	if (server->recipe && target->tests.occurrences &&
	    !string_equals(server->recipe, target->recipe))
		return true;
	return server->retired || (server->conditions.method.switches &&
				   server->rejected_switches != target->host->rejected_switches);
}

static bool stands_for(const struct server *server, const struct launch *launch)
{
	struct conditions wanted = server_conditions_for(launch);

	wanted.start = server->conditions.start;
	return server->target == launch->target && !is_retired(server) && !server_is_gone(server) &&
	       conditions_equal(&server->conditions, &wanted) &&
	       intvec_equal(&server->gpus, &launch->gpus);
}

static bool may_preload(const struct launch *launch, enum start warmest)
{
	return launch->target->recipe && warmest != START_COLD && launch->may_preload;
}

bool server_kind_forks(const struct launch *launch)
{
	return launch->target->tests.forkable && launch->method.tool != TOOL_TRACE;
}

/* The oldest is the likeliest to be ready, and is the cold one if there is any. */
struct server *servers_find(const struct servers *servers, const struct launch *launch,
			    enum start warmest)
{
	VEC_EACH (each, servers) {
		struct server *server = *each;

		if (stands_for(server, launch) && !server->recipe &&
		    (!server->reserved || warmest == START_COLD) &&
		    (server_kind_forks(launch) ? warmest != START_COLD
					       : !server->users && (!server->preloader ||
								    may_preload(launch, warmest))))
			return server;
	}
	return NULL;
}

static int fork_spare(struct servers *servers, struct server **out, const struct launch *launch,
		      struct error *err)
{
	/* The probe is loaded when CUDA starts, so a fork of the usual preloader can be traced. */
	enum tool late = launch->method.tool == TOOL_TRACE ? TOOL_TRACE : TOOL_NONE;
	struct launch early = *launch;
	struct server *preloader = NULL, *spare;

	if (late)
		early.method.tool = TOOL_NONE;
	VEC_EACH (server, servers)
		if ((*server)->recipe && stands_for(*server, &early))
			preloader = *server;
	if (!preloader && start_preloader(servers, &preloader, early, launch->target->recipe, err))
		return -1;
	spare = server_new(launch);
	spare->conditions.start = START_IMPORTED;
	spare->preloader = preloader;
	preloader->users++;
	preloader->used_at = spare->used_at;
	return server_enlist(servers, out, spare,
			     instance_fork(spare->instance, preloader->instance, ++preloader->forks,
					   &(struct strvec){0}, late, err));
}

int servers_add(struct servers *servers, struct server **out, const struct launch *launch,
		enum start warmest, struct error *err)
{
	if (may_preload(launch, warmest))
		return fork_spare(servers, out, launch, err);
	return server_start(servers, out, launch, span_of(""), err);
}

void servers_reserve_cold(struct servers *servers, const struct launch *launch)
{
	struct server *spare;

	if (servers_add(servers, &spare, launch, START_COLD, NULL) == 0)
		spare->reserved = true;
}

int servers_provide(struct servers *servers, struct server **out, const struct launch *launch,
		    enum start warmest, struct error *err)
{
	*out = servers_find(servers, launch, warmest);
	return *out ? 0 : servers_add(servers, out, launch, warmest, err);
}

int servers_take(struct servers *servers, struct server **out, const struct launch *launch,
		 enum start warmest, bool wants_spare, struct error *err)
{
	struct server *spare;

	if (servers_provide(servers, out, launch, warmest, err))
		return -1;
	(*out)->users++;
	(*out)->used_at = clock_now();
	if (wants_spare && !launch->target->tests.forkable && !launch->target->tests.exclusive &&
	    !(launch->method.switches & SWITCHES_DIAGNOSTIC) && !launch->method.tool)
		servers_provide(servers, &spare, launch, START_COLLECTED, NULL);
	return 0;
}

static void retire_oldest_if_crowded(struct servers *servers)
{
	struct server *oldest = NULL;
	int idle = 0;

	VEC_EACH (server, servers) {
		if ((*server)->users || is_retired(*server) || server_speaks_for_suite(*server))
			continue;
		idle++;
		if (!oldest || (*server)->used_at < oldest->used_at)
			oldest = *server;
	}
	if (oldest &&
	    idle > MOST_IDLE_SERVERS +
			    monitor_devices(oldest->target->host->monitor)->platform.gpu_count)
		oldest->retired = true;
}

void servers_tick(struct servers *servers)
{
	size_t kept = 0;

	retire_oldest_if_crowded(servers);
	VEC_EACH (each, servers) {
		struct server *server = *each;

		if (server->instance)
			process_tick(server->instance->process);
		server_report_failed_exit(server);
		if (!server->users && (is_retired(server) || server_is_gone(server)))
			server_free(server);
		else
			servers->items[kept++] = server;
	}
	servers->len = kept;
}

void servers_dismiss(struct servers *servers, bool reported, bool keeps_preloaders)
{
	struct buf line = {0};

	protocol_command(&line, "stop");
	VEC_EACH (each, servers) {
		struct server *server = *each;

		server->stays = keeps_preloaders && server->recipe && server->readies;
		if (server->stays)
			continue;
		server->dismissed =
			reported && server_speaks_for_suite(server) && !server_is_gone(server);
		server->lists = false;
		server->retired |= !server->readies || !server->forkable;
		if (!server_is_gone(server))
			process_send(server->instance->process, buf_span(&line));
	}
	buf_release(&line);
}

bool servers_are_leaving(const struct servers *servers)
{
	VEC_EACH (server, servers)
		if (!(*server)->stays)
			return true;
	return false;
}

void servers_end_dismissal(struct servers *servers)
{
	struct servers leaving = {0};
	size_t kept = 0;

	VEC_EACH (server, servers)
		if ((*server)->stays)
			servers->items[kept++] = *server;
		else
			VEC_PUSH(&leaving, *server);
	servers->len = kept;
	servers_release(&leaving);
}

void servers_release(struct servers *servers)
{
	/* Forks come after their preloader. */
	while (servers->len)
		server_free(servers->items[--servers->len]);
	VEC_RELEASE(servers);
}
