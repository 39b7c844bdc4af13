#include "worker/lister.h"

#include "base/clock.h"
#include "base/files.h"
#include "diagnose/inspect.h"
#include "model/journal.h"
#include "worker/blind_spots.h"
#include "worker/entry_news.h"
#include "worker/exit_watch.h"
#include "worker/interruption.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>

enum {
	OUTPUT_LIMIT = 1 << 30
};

enum lister_state {
	LISTER_OPENING,    /* the framework waits for a program */
	LISTER_OPENED,     /* `rc` says how that went */
	LISTER_COLLECTING, /* a fed framework's first process is listing the tests */
	LISTER_DONE,
};

/* What the framework has asked to run. */
struct call {
	const struct command *command;
	struct buf *output;
	struct command_result *result;
	struct error *err;
	double deadline;
	struct process *process;
	int rc;
	bool leaves_daemons;
	const char *last_file;
	struct exit_watch exit;
};

struct lister {
	struct order order; /* holds nothing to release */
	struct target *target;
	struct servers *servers;
	enum lister_state state;
	bool cancelled;
	pthread_t thread;
	sem_t frameworks_turn, runners_turn;
	struct call call;
	struct server *server;
	struct buf output;
	struct error err;
	int rc;
};

static void await_turn(sem_t *turn)
{
	while (sem_wait(turn) != 0 && errno == EINTR)
		;
}

/* On the framework's thread. Processes are started by the runner's, which outlives them. */
static int make_call(struct lister *lister, struct call call)
{
	*call.result = (struct command_result){.wait_status = KILLED_WAIT_STATUS};
	lister->call = call;
	sem_post(&lister->runners_turn);
	await_turn(&lister->frameworks_turn);
	return lister->call.rc;
}

static int run_for_framework(void *runner, const struct command *command,
			     const struct command_options *options, struct buf *output,
			     struct command_result *result, struct error *err)
{
	double deadline = options->timeout > 0 ? clock_now() + options->timeout : INFINITY;

	return make_call(runner, (struct call){command, output, result, err, deadline,
					       .last_file = options->last_file});
}

static int run_set_up(void *runner, const struct command *command, struct buf *output,
		      struct command_result *result, struct error *err)
{
	return make_call(runner, (struct call){command, output, result, err, INFINITY,
					       .leaves_daemons = true});
}

/* For the rare question that a framework has later, as about a program that a fixture built. */
static int run_at_once(void *runner, const struct command *command,
		       const struct command_options *options, struct buf *output,
		       struct command_result *result, struct error *err)
{
	struct target *target = runner;
	struct command_options watched = *options;
	int rc;

	watched.watch =
		target->worktree ? worktree_rules(target->worktree, target->spec->began) : NULL;
	watched.unit = target->scratch;
	rc = command_run(command, &watched, output, result, err);
	if (target->worktree)
		worktree_inputs(target->worktree, watched.unit, &target->listing_inputs);
	return rc;
}

static void *open_framework(void *context)
{
	struct lister *lister = context;
	struct target *target = lister->target;

	lister->rc = target->spec->framework->open(&target->tests.plugin, &target->setup,
						   &target->tests.listing, &lister->output,
						   &lister->err);
	target->opened = lister->rc == 0;
	lister->state = LISTER_OPENED;
	sem_post(&lister->runners_turn);
	return NULL;
}

static void await_framework(struct lister *lister)
{
	await_turn(&lister->runners_turn);
	if (lister->state == LISTER_OPENED)
		pthread_join(lister->thread, NULL);
}

static void on_output(void *context, struct span bytes)
{
	struct call *call = context;

	if (call->output && call->output->len < OUTPUT_LIMIT)
		buf_add(call->output, bytes);
}

/* Its list stands, and the run of the tests will show the hang. */
static bool hangs_at_exit(struct call *call)
{
	struct threads sample = {0};
	enum exit_state state;

	if (!call->last_file || clock_now() < call->exit.sampled_at + EXIT_SAMPLE_SECONDS)
		return false;
	if (file_exists(call->last_file))
		threads_read(call->process->pid, &sample);
	exit_watch_add(&call->exit, &sample, clock_now());
	VEC_RELEASE(&sample);
	state = exit_watch_state(&call->exit, &(struct exit_signs){0});
	return state == EXIT_BLOCKED || state == EXIT_CIRCLING;
}

/* False while the program still runs. */
static bool finish_call(struct lister *lister)
{
	struct call *call = &lister->call;

	if (lister->cancelled) {
		call->rc = error_set(call->err, ERR_SYSTEM, "interrupted");
	} else if (!call->process) {
		call->rc = host_new_process(lister->target->host, &call->process, true,
					    (struct channel_listener){on_output, NULL, call},
					    call->err);
		if (call->rc == 0) {
			call->process->lingers = call->leaves_daemons;
			call->rc = process_start(
				call->process,
				target_job(lister->target, call->command, call->process),
				call->err);
		}
		if (call->rc == 0)
			return false;
	} else if (call->process->ended) {
		call->result->wait_status = call->process->wait_status;
	} else if (clock_now() >= call->deadline) {
		call->result->timed_out = true;
	} else if (!hangs_at_exit(call)) {
		return false;
	}
	exit_watch_release(&call->exit);
	if (call->process && lister->target->worktree)
		worktree_inputs(lister->target->worktree, call->process->channel_path,
				&lister->target->listing_inputs);
	if (call->leaves_daemons && call->rc == 0)
		VEC_PUSH(&lister->target->set_ups, call->process);
	else
		process_free(call->process);
	return true;
}

static void serve_framework(struct lister *lister)
{
	while (lister->state == LISTER_OPENING && finish_call(lister)) {
		sem_post(&lister->frameworks_turn);
		await_framework(lister);
	}
}

struct lister *lister_start(struct target *target, struct servers *servers,
			    const struct order *order)
{
	struct lister *lister = xcalloc(1, sizeof(*lister));

	*lister = (struct lister){*order, target, servers};
	target->setup.run = run_for_framework;
	target->setup.run_set_up = run_set_up;
	target->setup.runner = lister;
	sem_init(&lister->frameworks_turn, 0, 0);
	sem_init(&lister->runners_turn, 0, 0);
	lister->rc = dir_create(target->scratch, &lister->err);
	if (lister->rc == 0 &&
	    (errno = pthread_create(&lister->thread, NULL, open_framework, lister)))
		lister->rc = error_errno(&lister->err, "cannot start a thread");
	if (lister->rc == 0)
		await_framework(lister);
	else
		lister->state = LISTER_OPENED;
	return lister;
}

void lister_post_failure(struct host *host, const struct order *order, struct error *err)
{
	if (order->conditions.tree != TREE_CHANGE)
		error_format_context(err, "%s cannot be run on trunk", order->suite->config->name);
	host_post_done(host, order->id, order->conditions.tree, err);
}

/* For the change, the output becomes a failure of its own. */
static void add_reason(struct lister *lister)
{
	char *reason = target_quote_cause(lister->target, span_of(""), buf_span(&lister->output));
	struct error plain = lister->err;

	error_format(&lister->err, plain.kind, "%s: %s", plain.message, reason);
	free(reason);
}

/* The likely cause, and its remedy. */
static void add_missing_build(struct lister *lister)
{
	const char *lacking = worktree_unbuilt_file(lister->target->worktree);
	struct error plain = lister->err;

	if (lacking)
		error_format(&lister->err, plain.kind,
			     "a plain checkout lacks the built `%s`, so give --build; %s", lacking,
			     plain.message);
	else if (worktree_is_plain(lister->target->worktree))
		error_format(&lister->err, plain.kind,
			     "%s; if trunk has to be built or installed first, give --build",
			     plain.message);
}

static void answer(struct lister *lister)
{
	struct target *target = lister->target;
	size_t count = target->tests.listing.tests.len;

	lister->state = LISTER_DONE;
	if (lister->rc == 0 && count > MOST_TESTS)
		lister->rc =
			error_set(&lister->err, ERR_USAGE,
				  "%zu tests are more than the limit of %d", count, MOST_TESTS);
	if (lister->rc == 0) {
		listed_count_occurrences(&target->tests);
		if (target->worktree)
			blind_spots_find(target,
					 lister->server
						 ? lister->server->instance->process->channel_path
						 : NULL);
		host_post(target->host,
			  (struct news){NEWS_ORDER_DONE, lister->order.id, .suite = target->spec,
					.tree = target->tree, .tests = &target->tests});
		return;
	}
	if (lister->err.kind == ERR_SYSTEM && lister->order.reports_entries && !lister->cancelled)
		host_post(target->host,
			  entry_of_step(target, SCOPE_COLLECTION, "(listing the tests)",
					lister->err.message, buf_span(&lister->output)));
	if (target->worktree && lister->output.len)
		add_reason(lister);
	if (target->worktree)
		add_missing_build(lister);
	lister_post_failure(target->host, &lister->order, &lister->err);
}

static void begin_collecting(struct lister *lister)
{
	/* A listing that was cut short may lack tests. */
	if (lister->cancelled)
		lister->rc = error_set(&lister->err, ERR_SYSTEM,
				       "was stopped while it listed its tests");
	if (lister->rc == 0 && lister->target->spec->framework->fed)
		lister->rc = servers_start_lister(lister->servers, &lister->server, lister->target,
						  lister->order.conditions.method, &lister->err);
	if (lister->server && lister->order.wants_spare)
		servers_reserve_cold(
			lister->servers,
			&(struct launch){lister->target, lister->order.conditions.method});
	if (lister->server)
		lister->state = LISTER_COLLECTING;
	else
		answer(lister);
}

static void note_interruption(const struct lister *lister)
{
	const struct target *target = lister->target;
	const struct instance *instance = lister->server->instance;
	struct buf stacks = {0};
	char *place;

	stopped_python_stacks(instance->tool_dir, instance->process->pid, &stacks);
	place = interruption_place(target, buf_span(&stacks));
	interruption_add(target->host,
			 xasprintf("%s was still collecting its tests", target->spec->config->name),
			 clock_now() - lister->server->used_at, place, true);
	buf_release(&stacks);
	free(place);
}

static void watch_collection(struct lister *lister)
{
	struct server *server = lister->server;
	struct target *target = lister->target;

	if (server_has_listed(server)) {
		lister->rc = server_check_listing(server, &lister->output, &lister->err);
		if (lister->rc && lister->cancelled && target->host->stop_by > 0 &&
		    target->tree == TREE_CHANGE)
			note_interruption(lister);
		server->retired = lister->rc != 0;
		server->users--;
		answer(lister);
	} else if (lister->cancelled || server->refusal ||
		   clock_now() > server->used_at + suite_startup_limit(target->spec)) {
		process_stop(server->instance->process, host_grace(target->host));
		if (target->host->stop_by > 0 && clock_now() >= target->host->stop_by)
			process_forsake(server->instance->process);
	}
}

bool lister_tick(struct lister *lister)
{
	serve_framework(lister);
	if (lister->state == LISTER_OPENED)
		begin_collecting(lister);
	if (lister->state == LISTER_COLLECTING)
		watch_collection(lister);
	return lister->state != LISTER_DONE;
}

int lister_order(const struct lister *lister)
{
	return lister->order.id;
}

void lister_cancel(struct lister *lister)
{
	lister->cancelled = true;
}

void lister_free(struct lister *lister)
{
	lister_cancel(lister);
	serve_framework(lister);
	lister->target->setup.run = run_at_once;
	lister->target->setup.runner = lister->target;
	sem_destroy(&lister->frameworks_turn);
	sem_destroy(&lister->runners_turn);
	buf_release(&lister->output);
	free(lister);
}
