#include "session/servers.h"

#include "base/clock.h"
#include "base/proctree.h"
#include "exec/protocol.h"
#include "session/entries.h"
#include "session/target.h"
#include "session/worker.h"

/* Each holds an imported framework: a gigabyte, or GPU memory. */
enum {
	MOST_IDLE_SERVERS = 6
};
#define FAREWELL_SECONDS 3.0

static struct session *session_of(const struct server *server)
{
	return server->target->suite->session;
}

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

	if (event->type == EVENT_FOREIGN && !server->foreign)
		server->foreign = span_dup(event->text);
	if (event->type == EVENT_NOTE && speaks_for_suite(server))
		run_add_note(session_of(server)->run, NOTE_INFO, "%.*s", SPAN_ARGS(event->text));
	if ((event->type == EVENT_ENTRY || event->type == EVENT_FAULT) && speaks_for_suite(server))
		entry_from_event(server->target->suite, event, &server->capture,
				 (struct attempt){0});
}

static void on_ready(struct server *server, const json_t *json)
{
	struct target *target = server->target;
	const char *reason = json_text_at(json, "reason");
	bool wanted = !target->suite->config->no_fork && !target->launcher.words.len;

	server->readies++;
	server->forkable = wanted && json_true_at(json, "forkable");
	if (!server->lists)
		return;
	target->forkable = server->forkable;
	target->listing.jobs = (int)MAX(MIN(json_int_at(json, "jobs"), 4096), JOBS_AUTO);
	target->listing.stop_after = (int)MAX(MIN(json_int_at(json, "stop_after"), MOST_TESTS), 0);
	if (wanted && !server->forkable && reason && target->tree == TREE_CHANGE)
		run_add_note(session_of(server)->run, NOTE_INFO,
			     "%s: workers start cold, which is slower than forking: %s",
			     target->suite->config->name, reason);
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
		protocol_read_listed(json, &server->target->listing);
	else if (strcmp(type, "refused") == 0)
		string_replace(&server->refusal, xstrdup(json_text_at(json, "text")));
	else if (strcmp(type, "forked") == 0)
		VEC_EACH (worker, &session_of(server)->workers)
			if ((*worker)->server == server && (*worker)->instance &&
			    (*worker)->number == json_int_at(json, "id"))
				process_forked((*worker)->instance->process,
					       (pid_t)json_int_at(json, "pid"));
}

/* Sharing the GPU is left out: it is read when CUDA starts, so a fork can still be told. */
static char *key_of(const struct launch *launch)
{
	struct buf key = {0};

	buf_printf(&key, "%u %d", launch->method.switches & ~(unsigned)SWITCH_SHARE_GPU,
		   launch->method.tool);
	VEC_EACH (gpu, &launch->gpus)
		buf_printf(&key, " %d", *gpu);
	return buf_detach(&key);
}

static void server_free(struct server *server)
{
	instance_free(server->instance);
	capture_release(&server->capture);
	free(server->key);
	free(server->refusal);
	free(server->foreign);
	free(server);
}

static int server_start(struct server **out, const struct launch *launch, struct span script,
			struct error *err)
{
	struct server *server = xcalloc(1, sizeof(*server));
	struct launch general = {launch->target, launch->method, launch->gpus, .first_pass = true};

	*server = (struct server){.target = launch->target,
				  .key = key_of(launch),
				  .lists = script.len > 0,
				  .used_at = clock_now()};
	server->instance = instance_new(
		launch->target, (struct instance_listener){on_output, on_event, on_fed, server});
	if (instance_start(server->instance, &general, script, err)) {
		server_free(server);
		return -1;
	}
	VEC_PUSH(&session_of(server)->servers, server);
	*out = server;
	return 0;
}

static bool is_gone(const struct server *server)
{
	return !server->instance || server->instance->process->ended;
}

static int await_listing(struct server *server, struct buf *output, struct error *err)
{
	struct session *session = session_of(server);
	struct process *process = server->instance->process;
	double limit = worker_startup_limit(server->target->suite);
	struct excerpt excerpt;
	struct buf how = {0};

	/* Under a launcher it is told to stop at once, and its other ranks may still be talking. */
	while (!process->ended && (server->readies < 2 || server->instance->batch.launched)) {
		if (session->stopping || server->refusal || clock_now() > server->used_at + limit)
			process_stop(process, session->options->config->grace);
		session_step(session);
	}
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

int servers_list(struct target *target, struct buf *output, struct error *err)
{
	struct suite_run *suite = target->suite;
	struct launch launch = {target, worker_method(suite, (struct method){0})};
	struct buf script = {0};
	struct server *server;
	int rc;

	if (tool_is_sanitizer(launch.method.tool))
		launch.method.tool = TOOL_NONE;
	protocol_command(&script, "list");
	if (target->launcher.words.len)
		protocol_command(&script, "stop");
	rc = server_start(&server, &launch, buf_span(&script), err);
	buf_release(&script);
	if (rc)
		return -1;
	server->users++;
	rc = await_listing(server, output, err);
	server->users--;
	if (rc == 0 && server->foreign)
		rc = error_set(err, ERR_USAGE, "it would use the change's own %s", server->foreign);
	server->retired = rc != 0;
	return rc;
}

int servers_take(struct server **out, const struct launch *launch, struct error *err)
{
	struct target *target = launch->target;
	struct session *session = target->suite->session;
	char *key = key_of(launch);
	struct server *spare;

	*out = NULL;
	VEC_EACH (each, &session->servers) {
		struct server *server = *each;

		if (server->target == target && !server->retired && !is_gone(server) &&
		    strcmp(server->key, key) == 0 && (target->forkable || !server->users))
			*out = server;
	}
	free(key);
	if (!*out && server_start(out, launch, span_of(""), err))
		return -1;
	(*out)->users++;
	(*out)->used_at = clock_now();
	/* Once something has failed, more fresh processes will be needed; this one is optional. */
	if (!target->forkable && session->failed && !session->run->facts.no_reruns &&
	    !(launch->method.switches & SWITCHES_DIAGNOSTIC) && !launch->method.tool)
		server_start(&spare, launch, span_of(""), NULL);
	return 0;
}

struct instance *server_surrender(struct server *server)
{
	struct instance *instance = server->instance;

	server->instance = NULL;
	return instance;
}

void servers_retire_switched(struct session *session)
{
	VEC_EACH (server, &session->servers)
		(*server)->retired |= !string_starts((*server)->key, "0 ");
}

static void retire_oldest_if_crowded(struct session *session)
{
	struct server *oldest = NULL;
	int idle = 0;

	VEC_EACH (server, &session->servers) {
		if ((*server)->users || (*server)->retired || speaks_for_suite(*server))
			continue;
		idle++;
		if (!oldest || (*server)->used_at < oldest->used_at)
			oldest = *server;
	}
	if (oldest &&
	    idle > MOST_IDLE_SERVERS + monitor_devices(session->monitor)->platform.gpu_count)
		oldest->retired = true;
}

static bool failed_as_it_ended(const struct server *server)
{
	return server->dismissed && server->instance && server->instance->process->ended &&
	       server->instance->process->wait_status != 0;
}

void servers_tick(struct session *session)
{
	size_t kept = 0;

	retire_oldest_if_crowded(session);
	VEC_EACH (each, &session->servers) {
		struct server *server = *each;

		if (server->instance)
			process_tick(server->instance->process);
		if (failed_as_it_ended(server))
			entry_from_server(server);
		if (!server->users && (server->retired || is_gone(server)))
			server_free(server);
		else
			session->servers.items[kept++] = server;
	}
	session->servers.len = kept;
}

void servers_stop(struct session *session)
{
	double deadline = clock_now() + (session->stopping ? 0 : FAREWELL_SECONDS);
	struct buf line = {0};

	protocol_command(&line, "stop");
	VEC_EACH (server, &session->servers) {
		(*server)->dismissed = session->triage && !session->stopping &&
				       speaks_for_suite(*server) && !is_gone(*server);
		(*server)->lists = false;
		(*server)->retired |= !(*server)->readies || !(*server)->forkable;
		if (!is_gone(*server))
			process_send((*server)->instance->process, buf_span(&line));
	}
	for (servers_tick(session); session->servers.len && clock_now() < deadline;)
		session_step(session);
	VEC_EACH (server, &session->servers)
		server_free(*server);
	VEC_RELEASE(&session->servers);
	buf_release(&line);
}
