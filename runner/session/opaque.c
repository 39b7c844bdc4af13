#include "session/opaque.h"

#include "session/record.h"
#include "session/selection.h"
#include "session/target.h"

#include <sys/wait.h>

/* With these a shell says that a program timed out, could not be run or was killed. */
enum {
	FIRST_SHELL_STATUS = 124,
	LAST_SHELL_STATUS = 128 + 64
};

struct inner_result {
	char *name;
	int occurrence;
	int namesake; /* the position of the result before it that has its name, or -1 */
	enum ending ending;
	double seconds;
	struct cause *cause;
	bool taken;
};

/* What one process of the command reported. */
struct whole_rerun {
	struct request request;
	int process;
	VEC(struct inner_result) results;
	struct strmap last_by_name; /* positions in `results` */
	struct inner_tests tests;
	bool any_ran, any_failed, any_severe;
};

bool opaque_is_inner(const struct suite_run *suite, int test)
{
	return test >= 0 && suite->session->listed_of.items[test] == UNLISTED &&
	       suite->session->run->tests.items[test]->scope == SCOPE_TEST;
}

int opaque_holder(const struct suite_run *suite, int test)
{
	const struct intvec *holders = &suite->session->holder_of;

	if (suite_is_opaque(suite))
		return 0;
	return (size_t)test < holders->len ? holders->items[test] : UNLISTED;
}

static bool reruns_single_tests(const struct suite_run *suite)
{
	return suite->config->rerun || !suite_is_opaque(suite);
}

static void begin_whole(struct worker *worker)
{
	worker->whole = xcalloc(1, sizeof(*worker->whole));
	worker->whole->request = worker->job.request;
	worker->whole->request.conditions.after = (struct intvec){0};
	worker->whole->process = worker->number;
	VEC_PUSH(&worker->job.suite->whole_reruns, worker->whole);
}

void opaque_prepare(struct worker *worker)
{
	struct suite_run *suite = worker->job.suite;
	int test = worker->job.request.test;

	if (!opaque_is_inner(suite, test))
		return;
	begin_whole(worker);
	if (reruns_single_tests(suite))
		strvec_pushf(&worker->launch.env, "CULPRIT_TEST=%s",
			     worker->session->run->tests.items[test]->name);
}

static void add_first_attempt(struct worker *worker, const struct inner_result *result,
			      const struct event *event)
{
	struct suite_run *suite = worker->job.suite;
	struct intvec *holders = &worker->session->holder_of;
	struct test test = {.suite = suite->id,
			    .name = xstrdup(result->name),
			    .occurrence = result->occurrence,
			    .file = target_file_name(worker->target, event->file)};
	struct attempt attempt =
		job_attempt(&worker->job, selection_add_test(suite, test, UNLISTED)->id);

	while (holders->len < (size_t)attempt.test)
		VEC_PUSH(holders, UNLISTED);
	VEC_PUSH(holders, event->test);
	attempt.ending = result->ending;
	attempt.duration = result->seconds;
	attempt.cause = cause_copy(result->cause);
	attempt.note = attempt.cause ? NULL : note_text(event->text);
	record_commit(&worker->job, attempt);
}

void opaque_found(struct worker *worker, const struct event *event)
{
	struct inner_result result = {.ending = event->ending, .seconds = event->seconds};
	struct whole_rerun *whole;

	if (!worker->whole)
		begin_whole(worker);
	whole = worker->whole;
	result.name = selection_name(event->name);
	result.namesake = strmap_get(&whole->last_by_name, result.name);
	if (result.namesake >= 0)
		result.occurrence = whole->results.items[result.namesake].occurrence + 1;
	strmap_set(&whole->last_by_name, result.name, (int)whole->results.len);
	whole->any_ran |= event->ending != ENDING_SKIPPED;
	inner_tests_add(&whole->tests, result.name, event->ending, event->text, event->output);
	if (ending_is_failure(event->ending)) {
		whole->any_failed = true;
		result.cause = failure_cause(worker->session->stacks,
					     &(struct failure){.ending = event->ending,
							       .gpu_error = event->gpu_error,
							       .report = event->text,
							       .root = target_root(worker->target),
							       .cwd = worker->target->command.cwd});
		whole->any_severe |= cause_is_severe(result.cause);
	}
	VEC_PUSH(&whole->results, result);
	if (worker->launch.first_pass)
		add_first_attempt(worker, &result, event);
}

/* False when that process did not report the test, or its result has been used. */
static bool take_result(struct whole_rerun *whole, const struct test *test, struct attempt *attempt)
{
	int at = strmap_get(&whole->last_by_name, test->name);
	struct inner_result *result;

	while (at >= 0 && whole->results.items[at].occurrence != test->occurrence)
		at = whole->results.items[at].namesake;
	if (at < 0 || whole->results.items[at].taken)
		return false;
	result = &whole->results.items[at];
	result->taken = true;
	cause_free(attempt->cause);
	attempt->ending = result->ending;
	attempt->duration = result->seconds;
	attempt->cause = cause_copy(result->cause);
	return true;
}

static void make_unusable(struct attempt *attempt, const char *reason)
{
	cause_free(attempt->cause);
	attempt->cause = NULL;
	attempt->ending = ENDING_UNUSABLE;
	string_replace(&attempt->note, xstrdup(reason));
}

/* Not when the command shows a worse failure than any inside, which their excuses must not cover.
 */
static bool failures_inside_account_for(const struct worker *worker, const struct attempt *attempt)
{
	int status = WEXITSTATUS(worker->instance->process->wait_status);

	if (attempt->ending != ENDING_FAILED || !worker->whole->any_failed ||
	    worker->session->repeats)
		return false;
	/* Only a first pass reports the tests inside. */
	if (attempt->purpose == PURPOSE_FIRST && !worker->launch.first_pass)
		return false;
	return (status < FIRST_SHELL_STATUS || status > LAST_SHELL_STATUS) &&
	       (worker->whole->any_severe || !cause_is_severe(attempt->cause));
}

/* The command's own result, beside those of the tests inside it. */
static void settle_holder(const struct worker *worker, struct attempt *attempt,
			  const struct failure *failure)
{
	if (failures_inside_account_for(worker, attempt)) {
		cause_free(attempt->cause);
		attempt->cause =
			failure_beside(worker->session->stacks, failure, &worker->whole->tests);
		if (!attempt->cause && failure->truncated && worker->launch.first_pass)
			run_add_note(worker->session->run, NOTE_WARNING,
				     "%s: the middle of its output was dropped, so a step that "
				     "failed there beside its tests would not be seen",
				     worker->job.suite->config->name);
		attempt->ending = attempt->cause ? ENDING_FAILED : ENDING_PASSED;
		string_replace(
			&attempt->note,
			xstrdup(attempt->cause
					? "no test inside it accounts for this failure"
					: "the failures inside it account for its exit status"));
	} else if (attempt->ending == ENDING_PASSED && !worker->whole->any_ran &&
		   suite_is_opaque(worker->job.suite)) {
		string_replace(&attempt->note, xstrdup("every test inside it was skipped"));
		attempt->ending = ENDING_SKIPPED;
	}
}

void opaque_settle(struct worker *worker, struct attempt *attempt, const struct failure *failure)
{
	struct suite_run *suite = worker->job.suite;
	struct whole_rerun *whole = worker->whole;
	bool plain_ending = attempt->ending == ENDING_PASSED || attempt->ending == ENDING_FAILED;

	if (!whole)
		return;
	if (worker->foreign) {
		VEC_EACH (result, &whole->results)
			result->taken = true;
		return;
	}
	if (!opaque_is_inner(suite, attempt->test)) {
		settle_holder(worker, attempt, failure);
		return;
	}
	/* A crash of the one test's own command says more than a file that it may have left. */
	if (reruns_single_tests(suite) && !plain_ending)
		return;
	if (!take_result(whole, worker->session->run->tests.items[attempt->test], attempt) &&
	    !suite->config->rerun)
		make_unusable(attempt, "the command did not report this test");
}

bool opaque_answer_from_whole(const struct job *job)
{
	const struct request *request = &job->request;
	struct suite_run *suite = job->suite;

	if (reruns_single_tests(suite) || suite->session->repeats ||
	    !opaque_is_inner(suite, request->test))
		return false;
	VEC_EACH (each, &suite->whole_reruns) {
		struct whole_rerun *whole = *each;
		struct attempt attempt;

		if (whole->request.conditions.tree != request->conditions.tree ||
		    whole->request.purpose != request->purpose ||
		    whole->request.conditions.method.switches !=
			    request->conditions.method.switches ||
		    whole->request.conditions.method.tool != request->conditions.method.tool)
			continue;
		attempt = job_attempt(job, request->test);
		attempt.process = whole->process;
		if (!take_result(whole, suite->session->run->tests.items[request->test], &attempt))
			make_unusable(&attempt,
				      "the whole command is rerun only once; set \"rerun\" in "
				      "culprit.json to rerun single tests");
		record_commit(job, attempt);
		return true;
	}
	return false;
}

void opaque_release(struct suite_run *suite)
{
	VEC_EACH (whole, &suite->whole_reruns) {
		VEC_EACH (result, &(*whole)->results) {
			free(result->name);
			cause_free(result->cause);
		}
		VEC_RELEASE(&(*whole)->results);
		strmap_release(&(*whole)->last_by_name);
		inner_tests_release(&(*whole)->tests);
		free(*whole);
	}
	VEC_RELEASE(&suite->whole_reruns);
}
