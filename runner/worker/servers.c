#include "worker/servers.h"

#include "base/clock.h"
#include "base/proctree.h"
#include "exec/protocol.h"
#include "model/journal.h"
#include "worker/blind_spots.h"
#include "worker/entry_news.h"
#include "worker/reproduction.h"

/* Each holds an imported framework: a gigabyte, or GPU memory. */
enum {
	MOST_IDLE_SERVERS = 6
};

static void on_output(void *context, struct span bytes)
{
	capture_add(&((struct server *)context)->capture, bytes);
}

static bool speaks_for_suite(const struct server *server)
{
	return server->lists && server->target->tree == TREE_CHANGE;
}

static void on_event(void *context, const struct event *event)
{
	struct server *server = context;
	struct host *host = server->target->host;

	if (event->type == EVENT_ENTRY && event->scope == SCOPE_COLLECTION && server->lists &&
	    server->target->worktree)
		blind_spots_hear_error(server->target, event->file, event->text);
	if (event->type == EVENT_NOTE && speaks_for_suite(server))
		host_post_note(host, NOTE_INFO, span_dup(event->text));
	if ((event->type == EVENT_ENTRY || event->type == EVENT_FAULT) &&
	    speaks_for_suite(server)) {
		struct news entry = entry_of_event(server->target, event, &server->capture);

		reproduction_describe_entry(server->target, server->instance->tool_dir, &entry);
		host_post(host, entry);
	}
}

/* Appends NAME=VALUE for each variable that the recipe sets, and NAME= for each that it removes. */
static void list_variables(const char *recipe, struct strvec *variables)
{
	json_t *steps = json_loads(recipe ? recipe : "[]", 0, NULL), *step, *value;
	const char *name;
	size_t at;

	json_array_foreach (steps, at, step)
		json_object_foreach (json_array_get(step, 1), name, value)
			strvec_pushf(variables, "%s=%s", name,
				     json_is_string(value) ? json_string_value(value) : "");
	json_decref(steps);
}

/* A library may have filled trunk's caches at import, under the variables of the change's suite. */
static void check_guess(struct server *lister)
{
	const struct target *target = lister->target;
	struct strvec sides[2] = {0};
	char *name = NULL;

	list_variables(target->recipe, &sides[0]);
	list_variables(target->in_change->recipe, &sides[1]);
	for (int side = 0; side < 2; side++)
		VEC_EACH (variable, &sides[side])
			if (!name && !strvec_contains(&sides[!side], *variable))
				name = xstrndup(*variable, strcspn(*variable, "="));
	if (name)
		worktree_note_variable(target->worktree, lister->guess, name);
	string_replace(&lister->guess, NULL);
	strvec_release(&sides[0]);
	strvec_release(&sides[1]);
	free(name);
}

static void on_ready(struct server *server, const json_t *json)
{
	struct target *target = server->target;
	struct listing *listing = &target->tests.listing;
	const char *reason = json_text_at(json, "reason");
	const char *recipe = json_text_at(json, "recipe");
	bool wanted = !target->spec->config->no_fork && !target->tests.launched;
	int jobs = target->spec->jobs ? target->spec->jobs : (int)json_int_at(json, "jobs");
	bool serves = json_true_at(json, "serves");

	server->readies++;
	/* A fork server would keep its port from trunk and from cold starts. Workers side by side
	 * can only share it. */
	server->forkable =
		wanted && json_true_at(json, "forkable") && !(serves && (jobs == 0 || jobs == 1));
	if (!server->lists)
		return;
	target->tests.forkable = server->forkable;
	target->tests.exclusive = json_true_at(json, "exclusive");
	target->tests.serves = serves;
	target->tests.cold_start = clock_now() - server->used_at;
	string_replace(&target->recipe, wanted && recipe && *recipe ? xstrdup(recipe) : NULL);
	if (server->guess)
		check_guess(server);
	listing->hides_output = json_true_at(json, "hides_output");
	listing->jobs = (int)MAX(MIN(json_int_at(json, "jobs"), 4096), JOBS_AUTO);
	listing->stop_after = (int)MAX(MIN(json_int_at(json, "stop_after"), MOST_TESTS), 0);
	if (wanted && !server->forkable && reason && target->tree == TREE_CHANGE)
		host_post_note(target->host, NOTE_INFO,
			       xasprintf("%s: workers start cold, which is slower than forking: %s",
					 target->spec->config->name, reason));
}

static void on_fed(void *context, const char *type, const json_t *json)
{
	struct server *server = context;

	/* Under a launcher every rank lists. */
	if (json_int_at(json, "rank") > 0)
		return;
	if (strcmp(type, "ready") == 0)
		on_ready(server, json);
	else if (strcmp(type, "listed") == 0 && server->lists && server->readies < 2)
		protocol_read_listed(json, &server->target->tests.listing);
	else if (strcmp(type, "refused") == 0)
		string_replace(&server->refusal, xstrdup(json_text_at(json, "text")));
	else if (strcmp(type, "forked") == 0)
		process_forked(server->instance->process, (int)json_int_at(json, "id"),
			       (pid_t)json_int_at(json, "pid"));
}

/* Sharing the GPU is left out: it is read when CUDA starts, so a fork can still be told. */
static struct conditions conditions_of(const struct launch *launch)
{
	return (struct conditions){
		launch->target->tree,
		{launch->method.switches & ~(unsigned)SWITCH_SHARE_GPU, launch->method.tool}};
}

static void server_free(struct server *server)
{
	if (server->target->worktree && server->instance && !server->readies)
		worktree_note_kill(server->target->worktree);
	inspection_release(&server->farewell.inspection);
	exit_watch_release(&server->farewell.watch);
	instance_free(server->instance);
	capture_release(&server->capture);
	VEC_RELEASE(&server->gpus);
	if (server->preloader)
		server->preloader->users--;
	free(server->recipe);
	free(server->guess);
	free(server->refusal);
	free(server);
}

static struct server *server_new(const struct launch *launch)
{
	struct server *server = xcalloc(1, sizeof(*server));

	*server = (struct server){.target = launch->target,
				  .conditions = conditions_of(launch),
				  .gpus = intvec_copy(&launch->gpus),
				  .rejected_switches = launch->target->host->rejected_switches,
				  .used_at = clock_now()};
	server->instance = instance_new(
		launch->target, (struct instance_listener){on_output, on_event, on_fed, server});
	return server;
}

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

static bool is_gone(const struct server *server)
{
	return !server->instance || server->instance->process->ended;
}

void servers_make_way(struct servers *servers, const struct server *wanted)
{
	size_t kept = 0;

	VEC_EACH (each, servers) {
		struct server *server = *each;

		if (server != wanted && server->target->tests.serves && server->readies &&
		    !server->forkable && !server->users && !server->recipe &&
		    !speaks_for_suite(server))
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

/* Under a launcher it is told to stop at once, and its other ranks may still be talking. */
bool server_has_listed(const struct server *server)
{
	return is_gone(server) || (server->readies >= 2 && !server->target->tests.launched);
}

int server_check_listing(struct server *server, struct buf *output, struct error *err)
{
	const struct process *process = server->instance->process;
	struct excerpt excerpt;
	struct buf how = {0};

	if (server->refusal)
		return error_set(err, ERR_USAGE, "%s", server->refusal);
	if (server->readies >= 2)
		return 0;
	capture_cut(&server->capture, &excerpt);
	buf_add(output, buf_span(&excerpt.text));
	buf_release(&excerpt.text);
	if (process->stopped)
		return error_set(err, ERR_SYSTEM, "was stopped while it collected its tests");
	wait_status_describe(&how, process->wait_status);
	error_format(err, ERR_SYSTEM, "ended with %s before it listed its tests", how.data);
	buf_release(&how);
	return -1;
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
	struct conditions wanted = conditions_of(launch);

	wanted.start = server->conditions.start;
	return server->target == launch->target && !is_retired(server) && !is_gone(server) &&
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

struct instance *server_surrender(struct server *server)
{
	struct instance *instance = server->instance;

	server->instance = NULL;
	return instance;
}

static void retire_oldest_if_crowded(struct servers *servers)
{
	struct server *oldest = NULL;
	int idle = 0;

	VEC_EACH (server, servers) {
		if ((*server)->users || is_retired(*server) || speaks_for_suite(*server))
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

/* The exit handlers of imported modules run in the server. */
static void report_failed_exit(struct server *server)
{
	struct target *target = server->target;
	struct attempt attempt = {.seen = ENDING_CRASHED};

	if (!server->dismissed || !server->instance || !is_gone(server) ||
	    !server->instance->process->wait_status)
		return;
	attempt.cause = target_cause(
		target, (struct failure){.ending = ENDING_CRASHED,
					 .wait_status = server->instance->process->wait_status,
					 .output = capture_latest(&server->capture),
					 .truncated = server->capture.tail.len > 0,
					 .outside_tests = true});
	server->capture.log = host_log(target->host, 0);
	attempt_take_log(&attempt, &server->capture);
	host_post(target->host, entry_news(target, SCOPE_PROCESS, DEATH_NAME, NULL, attempt));
}

void servers_tick(struct servers *servers)
{
	size_t kept = 0;

	retire_oldest_if_crowded(servers);
	VEC_EACH (each, servers) {
		struct server *server = *each;

		if (server->instance)
			process_tick(server->instance->process);
		report_failed_exit(server);
		if (!server->users && (is_retired(server) || is_gone(server)))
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
		server->dismissed = reported && speaks_for_suite(server) && !is_gone(server);
		server->lists = false;
		server->retired |= !server->readies || !server->forkable;
		if (!is_gone(server))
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
