#include "schedule/inner_tests.h"

#include "schedule/counting.h"

struct inner_result {
	char *name;
	int occurrence;
	int namesake; /* the position of the result before it that has its name, or -1 */
	struct attempt attempt;
	bool taken;
};

/* What one process of the program reported. */
struct inner_results {
	enum purpose purpose;
	struct conditions conditions; /* its tree and method */
	int process;
	VEC(struct inner_result) list;
	struct strmap last_by_name; /* positions in `list` */
	struct strmap taken_over;   /* names of the tests in suites that a script started */
};

bool inner_is(const struct plan *plan, int test)
{
	return test >= 0 && plan_position(plan, test) == UNLISTED &&
	       plan->run->tests.items[test]->scope == SCOPE_TEST;
}

int inner_holder(const struct plan *plan, const struct planned_suite *suite, int test)
{
	if (suite->spec->opaque)
		return 0;
	return (size_t)test < plan->holder_of.len ? plan->holder_of.items[test] : UNLISTED;
}

static bool reruns_single_tests(const struct planned_suite *suite)
{
	return suite->spec->config->rerun || !suite->spec->opaque;
}

static struct conditions kind_of_rerun(const struct request *request)
{
	return (struct conditions){request->conditions.tree, request->conditions.method};
}

static struct inner_results *results_of(struct task *task)
{
	if (!task->inner) {
		task->inner = xcalloc(1, sizeof(*task->inner));
		*task->inner =
			(struct inner_results){task->job.request.purpose,
					       kind_of_rerun(&task->job.request), task->process};
	}
	return task->inner;
}

static void add_first_attempt(struct plan *plan, const struct task *task,
			      struct inner_result *result, struct news *news)
{
	struct test test = {.suite = task->job.suite->spec->id,
			    .name = xstrdup(result->name),
			    .occurrence = result->occurrence,
			    .file = xstrdup(news->file)};
	struct attempt attempt = result->attempt;

	result->attempt = (struct attempt){0};
	job_describe(&task->job, run_add_test(plan->run, test)->id, &attempt);
	while (plan->holder_of.len < (size_t)attempt.test)
		VEC_PUSH(&plan->holder_of, UNLISTED);
	VEC_PUSH(&plan->holder_of, news->test);
	count_attempt(plan, &task->job, attempt);
}

/* A script's JUnit files also list the tests that we ran for it. */
static bool has_own_suite(const struct plan *plan, struct task *task, const char *name)
{
	struct strmap *names = &results_of(task)->taken_over;

	if (!names->len && !results_of(task)->list.len)
		VEC_EACH (test, &plan->run->tests)
			if (plan->run->suites.items[(*test)->suite].started_by)
				strmap_set(names, (*test)->name, 1);
	return strmap_get(names, name) > 0;
}

void inner_take(struct plan *plan, struct task *task, struct news *news)
{
	struct inner_results *results = results_of(task);
	struct inner_result result = {news->name, .attempt = news->attempt};

	if (task->first_pass && has_own_suite(plan, task, news->name))
		return;
	news->name = NULL;
	news->attempt = (struct attempt){0};
	result.namesake = strmap_get(&results->last_by_name, result.name);
	if (result.namesake >= 0 && results->list.items)
		result.occurrence = results->list.items[result.namesake].occurrence + 1;
	strmap_set(&results->last_by_name, result.name, (int)results->list.len);
	if (task->first_pass)
		add_first_attempt(plan, task, &result, news);
	VEC_PUSH(&results->list, result);
}

/* NULL when that process did not report the test, or its result has been used. */
static struct attempt *take_result(struct inner_results *results, const struct test *test)
{
	int at = strmap_get(&results->last_by_name, test->name);

	while (at >= 0 && results->list.items[at].occurrence != test->occurrence)
		at = results->list.items[at].namesake;
	if (at < 0 || results->list.items[at].taken)
		return NULL;
	results->list.items[at].taken = true;
	return &results->list.items[at].attempt;
}

void inner_settle(const struct plan *plan, struct task *task, struct attempt *attempt)
{
	const struct planned_suite *suite = task->job.suite;
	struct inner_results *results = results_of(task);
	enum ending ending = attempt_ending(attempt);
	const struct attempt *own;

	/* A crash of the one test's own command says more than a file that it may have left. */
	if (reruns_single_tests(suite) && ending != ENDING_PASSED && ending != ENDING_FAILED)
		return;
	own = take_result(results, plan->run->tests.items[attempt->test]);
	if (!own && (suite->spec->config->rerun || ending == ENDING_UNUSABLE))
		return;
	cause_free(attempt->cause);
	attempt->cause = own ? cause_copy(own->cause) : NULL;
	if (own) {
		attempt->seen = own->seen;
		attempt->signs = own->signs;
		attempt->duration = own->duration;
		if (own->details) {
			shape_release(&inputs_shape, &attempt_details(attempt)->inputs);
			shape_copy(&inputs_shape, &attempt->details->inputs, &own->details->inputs);
		}
	} else {
		attempt->signs |= SIGN_NOT_REPORTED;
		string_replace(&attempt->note, xstrdup("the command did not report this test"));
	}
}

bool inner_answer_from_whole(struct plan *plan, const struct job *job)
{
	const struct request *request = &job->request;
	struct conditions kind = kind_of_rerun(request);

	if (plan->repeats || !inner_is(plan, request->test))
		return false;
	VEC_EACH (whole, &job->suite->whole_reruns) {
		struct attempt attempt = {.seen = ENDING_UNUSABLE, .started = plan->now};
		const struct attempt *own;

		if ((*whole)->purpose != request->purpose ||
		    !conditions_equal(&(*whole)->conditions, &kind))
			continue;
		own = take_result(*whole, plan->run->tests.items[request->test]);
		if (own)
			shape_copy(&attempt_shape, &attempt, own);
		else
			attempt.note =
				xstrdup("the whole command is rerun only once; set \"rerun\" in "
					"culprit.json to rerun single tests");
		attempt.process = (*whole)->process;
		job_describe(job, request->test, &attempt);
		count_attempt(plan, job, attempt);
		return true;
	}
	return false;
}

void inner_keep(struct task *task)
{
	if (!task->inner || task->first_pass || reruns_single_tests(task->job.suite))
		return;
	VEC_PUSH(&task->job.suite->whole_reruns, task->inner);
	task->inner = NULL;
}

void inner_results_free(struct inner_results *results)
{
	if (!results)
		return;
	VEC_EACH (result, &results->list) {
		free(result->name);
		attempt_release(&result->attempt);
	}
	VEC_RELEASE(&results->list);
	strmap_release(&results->last_by_name);
	strmap_release(&results->taken_over);
	free(results);
}
