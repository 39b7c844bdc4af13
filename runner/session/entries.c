#include "session/entries.h"

#include "diagnose/failure.h"
#include "session/record.h"
#include "session/selection.h"
#include "session/target.h"

#include <sys/wait.h>

#define DEATH_NAME "(outside any test)"

/* Thousands of failed teardowns, each with all the tests before it, would take quadratic room. */
enum {
	MOST_PREDECESSORS_IN_ALL = 100000,
	NEAREST_PREDECESSORS = 32
};

struct suspicion {
	struct suite_run *suite;
	struct intvec suspects;
	struct attempt attempt;
};

static struct cause *cause_of(const struct target *target, struct failure failure)
{
	failure.outside_tests = true;
	failure.root = target_root(target);
	failure.cwd = target->command.cwd;
	return failure_cause(target->suite->session->stacks, &failure);
}

static bool tells_nothing_new(const struct cause *cause, const struct test *entry)
{
	const struct attempt *first = test_first_attempt(entry);

	return first && first->cause &&
	       (cause_excused_by(cause, first->cause) ||
		(first->cause->vague && cause_same_root(cause, first->cause)));
}

/* Every worker meets the same collection error; a different one under the same name is kept. */
static void add_entry(struct suite_run *suite, enum scope scope, const char *raw_name,
		      const char *file, struct attempt attempt)
{
	struct session *session = suite->session;
	struct test entry = {.suite = suite->id, .name = selection_name(raw_name), .scope = scope};

	VEC_EACH (id, &suite->entries) {
		const struct test *known = session->run->tests.items[*id];

		if (known->scope != scope || strcmp(known->name, entry.name) != 0)
			continue;
		entry.occurrence++;
		if (scope == SCOPE_COLLECTION || tells_nothing_new(attempt.cause, known)) {
			shape_release(&attempt_shape, &attempt);
			free(entry.name);
			return;
		}
	}
	entry.file = target_file_name(&suite->sides[TREE_CHANGE], file);
	attempt.test = selection_add_test(suite, entry, UNLISTED)->id;
	VEC_PUSH(&suite->entries, attempt.test);
	suite->entry_predecessors += attempt.conditions.after.len;
	record_commit(&(struct job){.suite = suite}, attempt);
}

/* The output is only looked at: a test may be under way, and it is that test's too. */
static struct cause *cause_of_event(const struct target *target, const struct event *event,
				    const struct capture *capture)
{
	bool fault = event->type == EVENT_FAULT;

	return cause_of(target, (struct failure){.ending = fault ? ENDING_GPU_FAULT : ENDING_FAILED,
						 .gpu_error = fault ? event->gpu_error : 0,
						 .report = event->text,
						 .output = buf_span(&capture->head)});
}

void entry_from_event(struct suite_run *suite, const struct event *event, struct capture *capture,
		      struct attempt attempt)
{
	bool fault = event->type == EVENT_FAULT;

	attempt.ending = fault ? ENDING_GPU_FAULT : ENDING_FAILED;
	attempt.started = session_clock(suite->session);
	attempt.cause = cause_of_event(&suite->sides[TREE_CHANGE], event, capture);
	add_entry(suite, fault ? SCOPE_PROCESS : event->scope, fault ? DEATH_NAME : event->name,
		  event->file, attempt);
}

static const struct test *entry_rerun_by(const struct worker *worker)
{
	const struct test *test;

	if (worker_is_bulk(worker))
		return NULL;
	test = worker->session->run->tests.items[worker->job.request.test];
	return test->scope == SCOPE_TEST ? NULL : test;
}

static bool makes_first_attempts(const struct worker *worker)
{
	return worker->job.request.purpose == PURPOSE_FIRST && !worker->session->repeats;
}

bool entry_could_come_from(const struct worker *worker)
{
	return makes_first_attempts(worker) || entry_rerun_by(worker);
}

static struct attempt first_attempt_of_entry(const struct worker *worker, size_t most_predecessors)
{
	struct attempt attempt = worker_attempt(worker, 0);

	attempt.conditions.after.len = 0;
	worker_history(worker, most_predecessors, &attempt.conditions.after);
	return attempt;
}

void entry_from_worker(struct worker *worker, const struct event *event)
{
	const struct test *rerun = entry_rerun_by(worker);
	char *name = selection_name(event->name);
	size_t predecessors = event->scope == SCOPE_PROCESS ? SIZE_MAX : 0;

	if (predecessors && worker->job.suite->entry_predecessors > MOST_PREDECESSORS_IN_ALL)
		predecessors = NEAREST_PREDECESSORS;
	if (makes_first_attempts(worker))
		entry_from_event(worker->job.suite, event, &worker->capture,
				 first_attempt_of_entry(worker, predecessors));
	else if (rerun && !worker->recurred && strcmp(rerun->name, name) == 0)
		worker->recurred = cause_of_event(worker->target, event, &worker->capture);
	free(name);
}

static struct cause *cause_of_death(const struct worker *worker, struct failure failure)
{
	struct buf output = {0};
	struct cause *cause;

	/* A wrapper may note a failure, run the tests, and only then exit with it. */
	if (failure.ending == ENDING_CRASHED && WIFEXITED(failure.wait_status) &&
	    output_has_failed_step(worker->session->stacks, buf_span(&worker->preamble))) {
		buf_add(&output, buf_span(&worker->preamble));
		buf_putc(&output, '\n');
		buf_add(&output, failure.output);
		failure.output = buf_span(&output);
	}
	cause = cause_of(worker->target, failure);
	buf_release(&output);
	return cause;
}

static struct failure death_of(const struct worker *worker, int wait_status)
{
	struct failure failure = {.ending = ENDING_CRASHED,
				  .wait_status = wait_status,
				  .gpu_error = worker->stray_gpu_error,
				  .output = capture_latest(&worker->capture),
				  .truncated = worker->capture.tail.len > 0};

	if (worker->stray_gpu_error)
		failure.ending = ENDING_GPU_FAULT;
	else if (worker->timed_out)
		failure.ending = ENDING_TIMED_OUT;
	failure.timeout = worker->inspection_began - worker->active_at;
	return failure;
}

static void cut_log(struct capture *capture, struct attempt *attempt)
{
	struct excerpt excerpt;

	capture_cut(capture, &excerpt);
	attempt_set_log(attempt, &excerpt);
	buf_release(&excerpt.text);
}

static struct attempt attempt_of_death(struct worker *worker, int wait_status)
{
	struct attempt attempt = first_attempt_of_entry(worker, SIZE_MAX);
	struct failure failure = death_of(worker, wait_status);

	attempt.ending = failure.ending;
	attempt.cause = cause_of_death(worker, failure);
	cut_log(&worker->capture, &attempt);
	return attempt;
}

void entry_from_death(struct worker *worker, int wait_status)
{
	const struct test *rerun = entry_rerun_by(worker);

	if (makes_first_attempts(worker))
		add_entry(worker->job.suite, SCOPE_PROCESS, DEATH_NAME, NULL,
			  attempt_of_death(worker, wait_status));
	/* Dying before the entry could recur is not the same as the entry having gone. */
	else if (rerun && !worker->recurred)
		worker->recurred = cause_of_death(worker, death_of(worker, wait_status));
}

void entry_from_server(struct server *server)
{
	struct suite_run *suite = server->target->suite;
	struct attempt attempt = {.ending = ENDING_CRASHED,
				  .started = session_clock(suite->session)};

	attempt.cause =
		cause_of(server->target,
			 (struct failure){.ending = ENDING_CRASHED,
					  .wait_status = server->instance->process->wait_status,
					  .output = capture_latest(&server->capture),
					  .truncated = server->capture.tail.len > 0});
	server->capture.log = session_log(suite->session, 0);
	cut_log(&server->capture, &attempt);
	add_entry(suite, SCOPE_PROCESS, DEATH_NAME, NULL, attempt);
}

void entry_from_step(struct suite_run *suite, enum scope scope, const char *name,
		     const char *problem, struct span output)
{
	struct attempt attempt = {.ending = ENDING_FAILED,
				  .started = session_clock(suite->session)};
	struct capture capture = {.log = session_log(suite->session, 0)};
	struct excerpt excerpt;

	capture_add(&capture, output);
	capture_cut(&capture, &excerpt);
	attempt_set_log(&attempt, &excerpt);
	attempt.note = note_text(span_of(problem));
	attempt.cause = cause_of(&suite->sides[TREE_CHANGE],
				 (struct failure){.ending = ENDING_FAILED,
						  .report = span_of(problem),
						  .output = buf_span(&excerpt.text),
						  .truncated = excerpt.truncated,
						  .opaque = true});
	buf_release(&excerpt.text);
	add_entry(suite, scope, name, NULL, attempt);
}

bool entry_can_recur(const struct suite_run *suite, const struct test *entry)
{
	const struct attempt *first = test_first_attempt(entry);

	/* A failed step is the one kind of entry whose attempt has a note. */
	return first && !first->note && (suite->framework->fed || first->conditions.after.len);
}

void entry_conclude_rerun(struct worker *worker, bool died_in_a_test)
{
	struct attempt attempt;

	if (!entry_rerun_by(worker) || worker->foreign || (died_in_a_test && !worker->recurred))
		return;
	attempt = worker_attempt(worker, worker->job.request.test);
	attempt.ending = worker->recurred ? ENDING_FAILED : ENDING_PASSED;
	if (worker->recurred && worker->timed_out)
		attempt.ending = ENDING_TIMED_OUT;
	attempt.cause = worker->recurred;
	attempt.started = worker->launched - worker->session->began;
	attempt.duration = session_clock(worker->session) - attempt.started;
	worker->recurred = NULL;
	cut_log(&worker->capture, &attempt);
	record_attempt(worker, attempt, span_of(attempt.cause ? attempt.cause->message : ""),
		       span_of(""));
}

void entry_suspect(struct worker *worker, int wait_status)
{
	struct suspicion *suspicion = xcalloc(1, sizeof(*suspicion));

	suspicion->suite = worker->job.suite;
	suspicion->attempt = attempt_of_death(worker, wait_status);
	VEC_EACH (live, &worker->live)
		VEC_PUSH(&suspicion->suspects, worker->job.suite->test_of[live->listed]);
	VEC_PUSH(&worker->session->suspicions, suspicion);
}

void entries_resolve_suspicions(struct session *session)
{
	VEC_EACH (each, &session->suspicions) {
		struct suspicion *suspicion = *each;
		bool owned = false;

		VEC_EACH (suspect, &suspicion->suspects) {
			const struct attempt *first =
				test_first_attempt(session->run->tests.items[*suspect]);

			owned |= first && ending_is_failure(first->ending) &&
				 first->ending != ENDING_FAILED;
		}
		if (owned)
			shape_release(&attempt_shape, &suspicion->attempt);
		else
			add_entry(suspicion->suite, SCOPE_PROCESS, DEATH_NAME, NULL,
				  suspicion->attempt);
		VEC_RELEASE(&suspicion->suspects);
		free(suspicion);
	}
	VEC_RELEASE(&session->suspicions);
}
