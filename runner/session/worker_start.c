#include "session/worker.h"

#include "base/clock.h"
#include "exec/protocol.h"
#include "session/entries.h"
#include "session/opaque.h"
#include "session/repeat.h"
#include "session/target.h"

struct method worker_method(const struct suite_run *suite, struct method requested)
{
	struct method own = suite->session->run->facts.method;

	requested.switches |= own.switches;
	if (requested.tool == TOOL_NONE)
		requested.tool = own.tool;
	if (suite->jobs > 1 || suite->jobs == JOBS_AUTO)
		requested.switches |= SWITCH_SHARE_GPU;
	/* A sanitizer takes the fault for itself, and refuses to run beside the dump. */
	if (tool_is_sanitizer(requested.tool))
		requested.switches &= ~(unsigned)SWITCH_CORE_DUMP;
	return requested;
}

void worker_assign(struct worker *worker, int listed)
{
	const struct queue *queue = &worker->job.suite->queue;

	VEC_PUSH(&worker->tests, listed);
	worker->assignments[listed] = ASSIGNED;
	if (worker_is_bulk(worker))
		worker->reserved_mib =
			MAX(worker->reserved_mib, queue->items[listed].gpu_memory_mib);
}

static int free_slot(const struct session *session)
{
	for (int slot = 0;; slot++) {
		bool taken = false;

		VEC_EACH (worker, &session->workers)
			taken |= (*worker)->slot == slot;
		if (!taken)
			return slot;
	}
}

static void describe_launch(struct worker *worker)
{
	struct session *session = worker->session;
	const struct request *request = &worker->job.request;
	struct launch *launch = &worker->launch;

	*launch = (struct launch){worker->target,
				  worker_method(worker->job.suite, request->conditions.method)};
	launch->first_pass = request->purpose == PURPOSE_FIRST && !request->conditions.after.len &&
			     !session->repeats;
	if (worker->job.exclusive || worker->needs.whole_gpu)
		launch->method.switches &= ~(unsigned)SWITCH_SHARE_GPU;
	if (worker->gpus.len < monitor_devices(session->monitor)->gpus.len)
		VEC_EACH (gpu, &worker->gpus)
			VEC_PUSH(&launch->gpus, *gpu);
	if (!worker->job.suite->framework->fed)
		VEC_EACH (test, &worker->tests)
			VEC_PUSH(&launch->tests, *test);
	opaque_prepare(worker);
	if (session->repeats)
		repeats_vary(session, &launch->env);
}

static void write_script(struct worker *worker, struct buf *script)
{
	const struct target *target = worker->target;
	int jobs = worker->job.suite->jobs;

	if (!worker->job.suite->framework->fed)
		return;
	protocol_serve(script, worker->launch.first_pass, entry_could_come_from(worker),
		       worker->slot, jobs == JOBS_AUTO ? worker->session->cpus : jobs);
	if (!target->launcher.words.len)
		return;
	VEC_EACH (test, &worker->tests)
		protocol_run(script, *test, target->listing.tests.items[*test].name,
			     target->occurrences[*test]);
	protocol_command(script, "stop");
	worker->sent = worker->tests.len;
}

static int start_cold(struct worker *worker, struct error *err)
{
	struct buf script = {0};
	int rc;

	write_script(worker, &script);
	worker->phase = WORKER_RUNNING;
	worker->instance = instance_new(worker->target, worker_listener(worker));
	rc = instance_start(worker->instance, &worker->launch, buf_span(&script), err);
	buf_release(&script);
	return rc;
}

static void begin_serving(struct worker *worker)
{
	struct buf script = {0};

	write_script(worker, &script);
	process_send(worker->instance->process, buf_span(&script));
	buf_release(&script);
	worker->foreign = xstrdup(worker->server->foreign);
	worker->phase = WORKER_RUNNING;
}

static int start_fork(struct worker *worker, struct error *err)
{
	struct instance *server = worker->server->instance;
	struct strvec shared = {0}, changes = {0};
	int rc = 0;

	if (worker->launch.method.switches & SWITCH_SHARE_GPU) {
		strvec_push_array(&shared, worker->target->command.env.items);
		rc = stacks_apply(worker->session->stacks, SWITCH_SHARE_GPU, server->tool_dir,
				  &shared, err);
		env_difference(&worker->target->command.env, &shared, &changes);
	}
	worker->forked = true;
	worker->launched = clock_now();
	worker->instance = instance_new(worker->target, worker_listener(worker));
	if (rc == 0)
		rc = instance_fork(worker->instance, server, worker->number, &changes, err);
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

	worker->instance = server_surrender(server);
	worker->instance->listener = worker_listener(worker);
	worker->fenced = worker->instance->agents.len > 0;
	capture_add(&worker->capture, buf_span(&server->capture.head));
	capture_add(&worker->capture, buf_span(&server->capture.tail));
	worker->launched = server->lists ? server->used_at : MIN(worker->launched, server->used_at);
	begin_serving(worker);
}

static void give_up(struct worker *worker, const struct error *err)
{
	/* What trunk or a tool lacks is no reason to stop; the machine's limits are. */
	if (err->kind == ERR_SYSTEM || worker->job.request.purpose == PURPOSE_FIRST)
		session_fail(worker->session, err);
	worker_abandon(worker, err->message);
}

void worker_attach(struct worker *worker)
{
	struct server *server = worker->server;
	struct error err;
	int rc = 0;

	if (!server->instance)
		rc = start_cold(worker, &err);
	else if (!worker->target->forkable || server->instance->process->ended ||
		 (server->readies && !server->forkable))
		take_over_server(worker);
	else if (server->readies)
		rc = start_fork(worker, &err);
	if (rc)
		give_up(worker, &err);
}

static bool needs_cold_start(const struct worker *worker)
{
	const struct request *request = &worker->job.request;

	return !worker->job.suite->framework->fed || worker->target->launcher.words.len ||
	       request->conditions.start == START_COLD || request->purpose == PURPOSE_COLD_CACHE ||
	       worker->launch.env.len || tool_is_sanitizer(worker->launch.method.tool) ||
	       (request->test >= 0 && worker->subject == UNLISTED);
}

static int launch(struct worker *worker, struct error *err)
{
	worker->capture.log = session_log(worker->session, worker->slot);
	describe_launch(worker);
	if (needs_cold_start(worker))
		return start_cold(worker, err);
	if (servers_take(&worker->server, &worker->launch, err))
		return -1;
	worker_attach(worker);
	return 0;
}

void worker_start(struct job job, struct needs needs, struct intvec tests, struct intvec gpus)
{
	struct session *session = job.suite->session;
	struct worker *worker = xcalloc(1, sizeof(*worker));
	struct target *target = &job.suite->sides[job.request.conditions.tree];
	int subject = job.request.test;
	bool for_a_test = subject >= 0 && session->run->tests.items[subject]->scope == SCOPE_TEST;
	struct error err;

	*worker = (struct worker){.session = session,
				  .job = job,
				  .target = target,
				  .needs = needs,
				  .gpus = gpus,
				  .number = ++session->processes,
				  .slot = free_slot(session),
				  .assignments = xcalloc(target->listing.tests.len, 1),
				  .subject = for_a_test ? *VEC_LAST(&tests) : UNLISTED,
				  .launched = clock_now(),
				  .active_at = clock_now()};
	VEC_EACH (test, &tests)
		worker_assign(worker, *test);
	VEC_RELEASE(&tests);
	VEC_PUSH(&session->workers, worker);
	session->end.workers = MAX(session->end.workers, (int)session->workers.len);
	VEC_EACH (each, &session->workers)
		(*each)->shared |= session->workers.len > 1;
	if (launch(worker, &err))
		give_up(worker, &err);
}

void worker_free(struct worker *worker)
{
	instance_free(worker->instance);
	process_free(worker->inspector);
	if (worker->server)
		worker->server->users--;
	VEC_EACH (live, &worker->live) {
		buf_release(&live->report);
		buf_release(&live->excerpt.text);
	}
	capture_cut(&worker->capture, NULL);
	buf_release(&worker->preamble);
	launch_release(&worker->launch);
	cause_free(worker->recurred);
	VEC_RELEASE(&worker->live);
	VEC_RELEASE(&worker->tests);
	VEC_RELEASE(&worker->gpus);
	VEC_RELEASE(&worker->rank_tests);
	VEC_RELEASE(&worker->job.request.conditions.after);
	free(worker->assignments);
	free(worker->foreign);
	free(worker);
}
