#include "worker/server.h"

#include "base/clock.h"
#include "base/proctree.h"
#include "exec/protocol.h"
#include "model/journal.h"
#include "worker/blind_spots.h"
#include "worker/entry_news.h"
#include "worker/reproduction.h"

static void on_output(void *context, struct span bytes)
{
	capture_add(&((struct server *)context)->capture, bytes);
}

bool server_speaks_for_suite(const struct server *server)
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
	if (event->type == EVENT_NOTE && server_speaks_for_suite(server))
		host_post_note(host, NOTE_INFO, span_dup(event->text));
	if ((event->type == EVENT_ENTRY || event->type == EVENT_FAULT) &&
	    server_speaks_for_suite(server)) {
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
struct conditions server_conditions_for(const struct launch *launch)
{
	return (struct conditions){
		launch->target->tree,
		{launch->method.switches & ~(unsigned)SWITCH_SHARE_GPU, launch->method.tool}};
}

void server_free(struct server *server)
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

struct server *server_new(const struct launch *launch)
{
	struct server *server = xcalloc(1, sizeof(*server));

	*server = (struct server){.target = launch->target,
				  .conditions = server_conditions_for(launch),
				  .gpus = intvec_copy(&launch->gpus),
				  .rejected_switches = launch->target->host->rejected_switches,
				  .used_at = clock_now()};
	server->instance = instance_new(
		launch->target, (struct instance_listener){on_output, on_event, on_fed, server});
	return server;
}

bool server_is_gone(const struct server *server)
{
	return !server->instance || server->instance->process->ended;
}

/* Under a launcher it is told to stop at once, and its other ranks may still be talking. */
bool server_has_listed(const struct server *server)
{
	return server_is_gone(server) || (server->readies >= 2 && !server->target->tests.launched);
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

struct instance *server_surrender(struct server *server)
{
	struct instance *instance = server->instance;

	server->instance = NULL;
	return instance;
}

/* The exit handlers of imported modules run in the server. */
void server_report_failed_exit(struct server *server)
{
	struct target *target = server->target;
	struct attempt attempt = {.seen = ENDING_CRASHED};

	if (!server->dismissed || !server->instance || !server_is_gone(server) ||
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
