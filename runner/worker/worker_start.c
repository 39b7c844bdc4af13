#include "worker/worker.h"

#include "base/clock.h"
#include "exec/protocol.h"

enum {
	LARGEST_SHIFT = 4096,
	LONGEST_SCRIPT_INPUT = 256 << 20,
};

static void put_next_test(struct worker *worker, struct buf *out)
{
	const struct listed_suite *tests = &worker->target->tests;
	int listed = worker->tracker.order.tests.items[worker->sent++];

	protocol_run(out, listed, tests->listing.tests.items[listed].name,
		     tests->occurrences[listed]);
}

static void answer_want(struct worker *worker)
{
	struct buf line = {0};

	if (worker->sent < worker->tracker.order.tests.len && !worker->tracker.spoiled)
		put_next_test(worker, &line);
	else
		protocol_command(&line, "stop");
	if (worker->leftovers.rules.record && !worker->leftovers.fed)
		worker->leftovers.fed = file_clock_now();
	process_send(worker->instance->process, buf_span(&line));
	buf_release(&line);
}

void worker_feed(struct worker *worker, const struct intvec *tests)
{
	VEC_EACH (listed, tests)
		tracker_assign(&worker->tracker, *listed);
	answer_want(worker);
}

void worker_answer(struct worker *worker, const struct order *order, struct span output)
{
	struct buf printed = {0};

	if (worker->launch.takeover)
		takeover_answer(worker->launch.takeover, order, output, &printed);
	if (order->answer != ANSWER_RUN_AS_IT_IS)
		tracker_note_suite(&worker->tracker, order, buf_span(&printed));
	buf_release(&printed);
}

static void on_fed(void *context, const char *type, const json_t *json)
{
	struct worker *worker = context;
	struct tracker *tracker = &worker->tracker;

	if (strcmp(type, "refused") == 0)
		capture_add(&tracker->capture, span_of(json_text_at(json, "text")));
	if (strcmp(type, "want") != 0 || worker->target->tests.launched)
		return;
	tracker->asked = true;
	if (tracker->order.goal == GOAL_SUITE && !tracker->spoiled)
		VEC_PUSH(&tracker->news, (struct news){NEWS_TEST_WANTED});
	else
		answer_want(worker);
}

static void keep_for_script(struct worker *worker, struct span bytes)
{
	struct target *target = worker->target;

	if (target->spec->started_by && !target->spec->driver &&
	    worker->tracker.order.reports_entries &&
	    !(worker->tracker.live.len && target->tests.listing.hides_output) &&
	    target->output.len < LONGEST_SCRIPT_INPUT)
		buf_add(&target->output, bytes);
}

static void on_event(void *context, const struct event *event)
{
	struct worker *worker = context;

	worker->tracker.process = worker->instance->process;
	if (event->type == EVENT_OUTPUT)
		keep_for_script(worker, event->text);
	tracker_hear(&worker->tracker, event);
}

static void on_output(void *context, struct span bytes)
{
	struct worker *worker = context;

	takeover_catch_up(worker->launch.takeover);
	keep_for_script(worker, bytes);
	capture_add(&worker->tracker.capture, bytes);
}

static struct instance_listener listener_of(struct worker *worker)
{
	return (struct instance_listener){on_output, on_event, on_fed, worker};
}

static void describe_launch(struct worker *worker)
{
	const struct order *order = &worker->tracker.order;
	const struct suite_spec *spec = order->suite;
	struct launch *launch = &worker->launch;

	*launch =
		(struct launch){worker->target, order->conditions.method, intvec_copy(&order->gpus),
				.first_pass = order->first_pass, .may_preload = order->may_preload};
	if (order->excused.len)
		launch->excused = &order->excused;
	if (!spec->framework->fed)
		launch->tests = intvec_copy(&order->tests);
	else if (order->draw)
		launch->draw = order->draw;
	else if (order->conditions.start == START_COLD && !order->fresh_seeds)
		launch->draw = UNSEEDED;
	if (order->goal == GOAL_INNER && (spec->config->rerun || !spec->opaque))
		strvec_pushf(&launch->env, "CULPRIT_TEST=%s", order->name);
	if (order->fresh_seeds)
		stacks_choose_seeds(worker->target->host->options.stacks, &(struct strvec){0},
				    random_bits(), &launch->env);
	if (!order->shift_layout)
		return;
	/* A longer environment moves the stack; the heap's padding and the probe move the rest. */
	strvec_pushf(&launch->env, "CULPRIT_SHIFT=%0*d", (int)(random_bits() % LARGEST_SHIFT) + 1,
		     0);
	strvec_pushf(&launch->env, "MALLOC_TOP_PAD_=%d", (int)(random_bits() % LARGEST_SHIFT) * 64);
}

static void write_script(struct worker *worker, struct buf *script)
{
	const struct order *order = &worker->tracker.order;

	if (!order->suite->framework->fed)
		return;
	protocol_serve(script, order->first_pass,
		       order->reports_entries || order->goal == GOAL_ENTRY, order->slot,
		       order->slots);
	if (!worker->target->tests.launched)
		return;
	while (worker->sent < order->tests.len)
		put_next_test(worker, script);
	protocol_command(script, "stop");
}

static int start_cold(struct worker *worker, struct error *err)
{
	struct buf script = {0};
	int rc;

	write_script(worker, &script);
	worker->state = WORKER_RUNNING;
	worker->instance = instance_new(worker->target, listener_of(worker));
	rc = instance_start(worker->instance, &worker->launch, buf_span(&script), err);
	worker->tracker.process = worker->instance->process;
	buf_release(&script);
	return rc;
}

static void begin_serving(struct worker *worker)
{
	struct buf script = {0};

	write_script(worker, &script);
	process_send(worker->instance->process, buf_span(&script));
	buf_release(&script);
	worker->tracker.process = worker->instance->process;
	worker->state = WORKER_RUNNING;
}

static int start_fork(struct worker *worker, struct error *err)
{
	struct instance *server = worker->server->instance;
	const struct target *target = worker->target;
	struct strvec shared = {0}, changes = {0};
	int rc = 0;

	if (worker->launch.method.switches & SWITCH_SHARE_GPU) {
		strvec_push_array(&shared, target->command.env.items);
		rc = stacks_apply(target->host->options.stacks, SWITCH_SHARE_GPU, server->tool_dir,
				  &shared, err);
		env_difference(&target->command.env, &shared, &changes);
	}
	worker->start = START_COLLECTED;
	worker->tracker.launched = clock_now();
	worker->instance = instance_new(worker->target, listener_of(worker));
	if (rc == 0)
		rc = instance_fork(worker->instance, server, worker->tracker.order.process,
				   &changes, TOOL_NONE, err);
	if (rc == 0)
		begin_serving(worker);
	strvec_release(&shared);
	strvec_release(&changes);
	return rc;
}

/* Also for a server that died: its death is then the worker's to report. */
static void take_over_server(struct worker *worker)
{
	struct server *server = worker->server;
	struct tracker *tracker = &worker->tracker;

	worker->start = server->conditions.start;
	worker->instance = server_surrender(server);
	worker->instance->listener = listener_of(worker);
	tracker->fenced = worker->instance->agents.len > 0;
	capture_add(&tracker->capture, buf_span(&server->capture.head));
	capture_add(&tracker->capture, buf_span(&server->capture.tail));
	tracker->launched =
		server->lists ? server->used_at : MIN(tracker->launched, server->used_at);
	begin_serving(worker);
}

static void give_up(struct worker *worker, const struct error *err)
{
	/* What trunk or a tool lacks is no reason to stop; the machine's limits are. */
	if (err->kind == ERR_SYSTEM || worker->tracker.order.reports_entries)
		host_post_breakdown(worker->target->host, err);
	tracker_abandon(&worker->tracker, err->message);
	worker->state = WORKER_FINISHED;
}

void worker_attach(struct worker *worker)
{
	struct server *server = worker->server;
	struct error err;
	int rc = 0;

	if (!server->instance)
		rc = start_cold(worker, &err);
	else if (!server_kind_forks(&worker->launch) || server->instance->process->ended ||
		 (server->readies && !server->forkable))
		take_over_server(worker);
	else if (server->readies)
		rc = start_fork(worker, &err);
	if (rc)
		give_up(worker, &err);
}

void worker_try_again(struct worker *worker)
{
	struct order order = worker->tracker.order;
	struct error err;

	instance_free(worker->instance);
	worker->tracker.order = (struct order){0};
	tracker_release(&worker->tracker);
	tracker_init(&worker->tracker, worker->target, order);
	worker->tracker.capture.log = host_log(worker->target->host, order.slot);
	worker->signalled_at = 0;
	if (start_cold(worker, &err))
		give_up(worker, &err);
}

static bool needs_cold_start(const struct worker *worker, const struct servers *servers)
{
	const struct order *order = &worker->tracker.order;

	return !order->suite->framework->fed || worker->target->tests.launched ||
	       (order->conditions.start == START_COLD &&
		!servers_find(servers, &worker->launch, START_COLD)) ||
	       worker->launch.env.len || order->finds_leftovers ||
	       tool_is_sanitizer(worker->launch.method.tool) || order->goal == GOAL_ENTRY;
}

struct worker *worker_start(struct target *target, struct servers *servers,
			    struct started_suites *started, struct order order)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));
	struct error err;
	int rc;

	worker->target = target;
	worker->ticked_at = clock_now();
	if (!target->tests_began)
		target->tests_began = file_date_now();
	tracker_init(&worker->tracker, target, order);
	worker->tracker.capture.log = host_log(target->host, order.slot);
	describe_launch(worker);
	servers_make_way(servers,
			 needs_cold_start(worker, servers)
				 ? NULL
				 : servers_find(servers, &worker->launch, order.conditions.start));
	if (order.finds_leftovers)
		worker->launch.watch = &worker->leftovers.rules;
	if ((order.finds_leftovers &&
	     leftovers_watch(&worker->leftovers, target->host, &order, &err)) ||
	    (order.suite->takes_over && order.first_pass &&
	     takeover_open(&worker->launch.takeover, target->host, started, &order, &err)))
		rc = -1;
	else if (needs_cold_start(worker, servers))
		rc = start_cold(worker, &err);
	else
		rc = servers_take(servers, &worker->server, &worker->launch, order.conditions.start,
				  order.wants_spare, &err);
	if (rc)
		give_up(worker, &err);
	else if (worker->server)
		worker_attach(worker);
	return worker;
}
