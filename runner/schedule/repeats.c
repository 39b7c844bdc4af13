#include "schedule/repeats.h"

#include "base/secrets.h"
#include "model/shown.h"
#include "model/suggestions.h"

#include <math.h>

enum {
	MOST_UNUSABLE = 3
};

struct repeats {
	struct planned_suite *suite;
	int test;
	struct intvec after;
	int started, unusable;
	double ends_at;
	bool failed;
	bool holds_pass; /* `pass` waits to be the first attempt, should nothing fail */
	struct attempt pass;
	/* A fill is shown to be the reason by one run without it. */
	enum {
		CONTROL_NONE,
		CONTROL_WANTED,
		CONTROL_RUNNING,
		CONTROL_PASSED
	} control;
};

static bool may_name(const char *given, const char *name)
{
	return name_is(given, name) || redaction_fits(given, real_name(name));
}

bool repeats_concern(const struct repeat_options *options, const char *name)
{
	for (size_t i = 0; options->after && i < options->after->len; i++)
		if (may_name(options->after->items[i], name))
			return true;
	return may_name(options->test, name);
}

/* A name from CI may be redacted with a secret that is not known here. */
static const struct test *find_test(const struct plan *plan, const struct planned_suite *suite,
				    const char *name)
{
	const struct test *fitting = NULL;
	int count = 0;

	VEC_EACH (test, &plan->run->tests) {
		if ((*test)->suite != suite->spec->id || !may_name(name, (*test)->name))
			continue;
		if (name_is(name, (*test)->name))
			return *test;
		fitting = *test;
		count++;
	}
	return count == 1 ? fitting : NULL;
}

static int no_such_test(const struct planned_suite *suite, const char *name, struct error *err)
{
	struct suggestions near = {name};
	char *hint;

	VEC_EACH (test, &suite->tests->listing.tests)
		suggestions_weigh(&near, test->name);
	hint = suggestions_text(&near, "; culprit list shows the names");
	error_format(err, ERR_USAGE, "%s has no test named %s%s", suite->spec->config->name, name,
		     hint);
	free(hint);
	return -1;
}

/* No listing holds a test inside an opaque program, or a failure outside the tests before it. */
static const struct test *invent_test(struct plan *plan, const struct planned_suite *suite)
{
	const struct repeat_options *options = plan->options.repeat;
	bool opaque = suite->spec->opaque && suite->test_of;

	if (opaque && !suite->spec->config->junit.len)
		return plan->run->tests.items[suite->test_of[0]];
	if (!opaque && !(options->after && options->after->len))
		return NULL;
	return run_add_test(plan->run, (struct test){.suite = suite->spec->id,
						     .name = shown_name(options->test),
						     .scope = opaque ? SCOPE_TEST : SCOPE_PROCESS});
}

int repeats_begin(struct plan *plan, struct planned_suite *suite, struct error *err)
{
	const struct repeat_options *options = plan->options.repeat;
	struct repeats *repeats = plan->repeats = xcalloc(1, sizeof(*repeats));
	const struct test *test;

	for (size_t i = 0; options->after && i < options->after->len; i++) {
		test = find_test(plan, suite, options->after->items[i]);
		if (!test)
			return no_such_test(suite, options->after->items[i], err);
		VEC_PUSH(&repeats->after, test->id);
	}
	test = find_test(plan, suite, options->test);
	if (!test && !(test = invent_test(plan, suite)))
		return no_such_test(suite, options->test, err);
	repeats->suite = suite;
	repeats->test = test->id;
	repeats->ends_at = options->seconds > 0 ? plan->now + options->seconds : INFINITY;
	repeats->control = instruments[options->method.tool].fill ? CONTROL_WANTED : CONTROL_NONE;
	/* A collection error has recurred already. */
	repeats->failed = test->attempts != NULL;
	plan->total = (size_t)options->count;
	suite_give_up(suite);
	return 0;
}

bool repeats_must_search(const struct plan *plan, const struct planned_suite *suite)
{
	return plan->options.repeat && !plan->options.list_only && suite->spec->takes_over &&
	       !find_test(plan, suite, plan->options.repeat->test);
}

int repeats_begin_in_last(struct plan *plan, struct planned_suite *suite, struct error *err)
{
	bool started_any = false;

	VEC_EACH (other, &plan->suites) {
		if (!(*other)->script && (*other)->spec->id > suite->spec->id)
			return 0;
		started_any |= (*other)->spec->started_by == suite->spec;
	}
	if (started_any)
		return error_set(err, ERR_USAGE, "%s ended without starting a suite that has %s",
				 suite->spec->config->name, plan->options.repeat->test);
	return repeats_begin(plan, suite, err);
}

bool repeats_are_in(const struct plan *plan, const struct planned_suite *suite)
{
	return plan->repeats && plan->repeats->suite == suite;
}

const struct listed_suite *plan_repeated_tests(const struct plan *plan, struct intvec *tests)
{
	const struct repeats *repeats = plan->repeats;

	VEC_EACH (test, &repeats->after)
		VEC_PUSH(tests, plan_position(plan, *test));
	if (plan_position(plan, repeats->test) != UNLISTED)
		VEC_PUSH(tests, plan_position(plan, repeats->test));
	return repeats->suite->tests;
}

static bool wants_more(const struct plan *plan)
{
	const struct repeat_options *options = plan->options.repeat;
	const struct repeats *repeats = plan->repeats;

	return (!options->count || repeats->started < options->count) &&
	       (plan->now < repeats->ends_at || !repeats->started) &&
	       !(options->until_failure && repeats->failed) && repeats->unusable < MOST_UNUSABLE;
}

bool repeats_next(struct plan *plan, struct job *job)
{
	struct repeats *repeats = plan->repeats;

	if (repeats->control == CONTROL_RUNNING || !wants_more(plan))
		return false;
	*job = (struct job){repeats->suite,
			    {repeats->test,
			     PURPOSE_CONFIRM,
			     {TREE_CHANGE, plan->options.repeat->method, START_COLLECTED,
			      intvec_copy(&repeats->after)}}};
	if (repeats->control == CONTROL_WANTED) {
		repeats->control = CONTROL_RUNNING;
		job->request.purpose = PURPOSE_DIAGNOSE;
		job->request.conditions.method = (struct method){0};
	} else {
		repeats->started++;
	}
	return true;
}

static void store(struct plan *plan, struct attempt attempt, enum purpose purpose)
{
	attempt.purpose = purpose;
	run_add_attempt(plan->run, attempt);
}

static void blame_fill(struct cause *cause, enum tool tool)
{
	if (cause->kind != KIND_ASSERTION && cause->kind != KIND_NUMERIC_MISMATCH &&
	    cause->kind != KIND_EXCEPTION)
		return;
	cause->kind = KIND_UNINITIALIZED;
	string_replace(&cause->message,
		       xasprintf("fails when fresh memory holds %s, and passes without: %s",
				 instruments[tool].fill, cause->message));
}

void repeats_take(struct plan *plan, struct attempt attempt)
{
	struct repeats *repeats = plan->repeats;
	enum ending ending = attempt_ending(&attempt);
	bool failed = ending_is_failure(ending);

	if (attempt.purpose == PURPOSE_DIAGNOSE) {
		repeats->control = ending == ENDING_PASSED ? CONTROL_PASSED : CONTROL_NONE;
		store(plan, attempt, PURPOSE_DIAGNOSE);
		return;
	}
	plan->done++;
	plan->failed += failed;
	repeats->unusable += !failed && ending != ENDING_PASSED;
	if (failed && repeats->control == CONTROL_PASSED)
		blame_fill(attempt.cause, plan->options.repeat->method.tool);
	if (!failed && !repeats->failed && !repeats->holds_pass) {
		repeats->holds_pass = true;
		repeats->pass = attempt;
		return;
	}
	store(plan, attempt, failed && !repeats->failed ? PURPOSE_FIRST : PURPOSE_CONFIRM);
	repeats->failed |= failed;
}

void repeats_end(struct plan *plan)
{
	struct repeats *repeats = plan->repeats;

	if (!repeats || !repeats->holds_pass)
		return;
	repeats->holds_pass = false;
	store(plan, repeats->pass, repeats->failed ? PURPOSE_CONFIRM : PURPOSE_FIRST);
}

void repeats_free(struct repeats *repeats)
{
	if (!repeats)
		return;
	if (repeats->holds_pass)
		attempt_release(&repeats->pass);
	VEC_RELEASE(&repeats->after);
	free(repeats);
}
