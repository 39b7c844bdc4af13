#include "session/repeat.h"

#include "base/clock.h"
#include "session/record.h"
#include "session/selection.h"
#include "session/target.h"

enum {
	LARGEST_SHIFT = 4096,
	MOST_UNUSABLE = 3
};

struct repeats {
	struct suite_run *suite;
	int test;
	struct intvec after;
	struct method method;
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

bool repeats_concern(const struct repeat_plan *plan, const char *name)
{
	return strcmp(plan->test, name) == 0 || (plan->after && strvec_contains(plan->after, name));
}

static const struct test *find_test(const struct suite_run *suite, const char *name)
{
	VEC_EACH (test, &suite->session->run->tests)
		if ((*test)->suite == suite->id && strcmp((*test)->name, name) == 0)
			return *test;
	return NULL;
}

static int no_such_test(const struct suite_run *suite, const char *name, struct error *err)
{
	return error_set(err, ERR_USAGE, "%s has no test named %s; culprit list shows the names",
			 suite->config->name, name);
}

/* No listing holds a test inside an opaque program, or a failure outside the tests before it. */
static const struct test *invent_test(struct suite_run *suite, const struct repeat_plan *plan)
{
	bool opaque = suite_is_opaque(suite) && suite->test_of;

	if (opaque && !suite->config->junit.len)
		return suite->session->run->tests.items[suite->test_of[0]];
	if (!opaque && !(plan->after && plan->after->len))
		return NULL;
	return selection_add_test(suite,
				  (struct test){.suite = suite->id,
						.name = xstrdup(plan->test),
						.scope = opaque ? SCOPE_TEST : SCOPE_PROCESS},
				  UNLISTED);
}

int repeats_find_tests(struct suite_run *suite, struct intvec *tests, struct error *err)
{
	const struct repeat_plan *plan = suite->session->options->repeat;
	const struct test *test;

	for (size_t i = 0; plan->after && i < plan->after->len; i++) {
		test = find_test(suite, plan->after->items[i]);
		if (!test)
			return no_such_test(suite, plan->after->items[i], err);
		VEC_PUSH(tests, test->id);
	}
	test = find_test(suite, plan->test);
	if (!test && !(test = invent_test(suite, plan)))
		return no_such_test(suite, plan->test, err);
	VEC_PUSH(tests, test->id);
	return 0;
}

int repeats_begin(struct suite_run *suite, struct error *err)
{
	struct session *session = suite->session;
	const struct repeat_plan *plan = session->options->repeat;
	struct repeats *repeats = xcalloc(1, sizeof(*repeats));
	enum tool tool = session->options->method.tool;

	session->repeats = repeats;
	*repeats = (struct repeats){.suite = suite, .method = session->options->method};
	if (repeats_find_tests(suite, &repeats->after, err))
		return -1;
	repeats->test = repeats->after.items[--repeats->after.len];
	repeats->ends_at = plan->seconds > 0 ? clock_now() + plan->seconds : 0;
	repeats->control =
		tool == TOOL_FILL_JUNK || tool == TOOL_FILL_NAN ? CONTROL_WANTED : CONTROL_NONE;
	session->total = (size_t)plan->count;
	if (plan->shift_layout && session->run->facts.platform.gpu &&
	    toolbox_lacks(session_tools(session), TOOL_PROBE))
		run_add_note(session->run, NOTE_WARNING, "GPU allocations do not move: %s",
			     toolbox_lacks(session_tools(session), TOOL_PROBE));
	/* A collection error has recurred already. */
	repeats->failed = session->run->tests.items[repeats->test]->attempts != NULL;
	record_give_up(suite);
	return 0;
}

static bool wants_more(const struct repeats *repeats, const struct repeat_plan *plan)
{
	return (!plan->count || repeats->started < plan->count) &&
	       (repeats->ends_at == 0 || clock_now() < repeats->ends_at || !repeats->started) &&
	       !(plan->until_failure && repeats->failed) && repeats->unusable < MOST_UNUSABLE;
}

bool repeats_next(struct session *session, struct job *job)
{
	struct repeats *repeats = session->repeats;
	struct job next = {.suite = repeats->suite,
			   .request = {.test = repeats->test,
				       .purpose = PURPOSE_CONFIRM,
				       .conditions.method = repeats->method,
				       .conditions.start = START_COLLECTED,
				       .conditions.after = repeats->after}};

	if (repeats->control == CONTROL_RUNNING || !wants_more(repeats, session->options->repeat))
		return false;
	if (repeats->control == CONTROL_WANTED) {
		repeats->control = CONTROL_RUNNING;
		next.request.purpose = PURPOSE_DIAGNOSE;
		next.request.conditions.method = (struct method){0};
	} else {
		repeats->started++;
	}
	*job = job_copy(&next);
	return true;
}

void repeats_vary(struct session *session, struct strvec *env)
{
	const struct repeat_plan *plan = session->options->repeat;

	if (plan->fresh_seeds)
		stacks_choose_seeds(session->stacks, &(struct strvec){0}, random_bits(), env);
	if (!plan->shift_layout)
		return;
	/* A longer environment moves the stack; the heap's padding and the probe move the rest. */
	strvec_pushf(env, "CULPRIT_SHIFT=%0*d", (int)(random_bits() % LARGEST_SHIFT) + 1, 0);
	strvec_pushf(env, "MALLOC_TOP_PAD_=%d", (int)(random_bits() % LARGEST_SHIFT) * 64);
}

static void store(struct session *session, struct attempt attempt, enum purpose purpose)
{
	const struct attempt *stored;

	attempt.purpose = purpose;
	stored = (attempt.seen = attempt.ending,
		  attempt.signs |= attempt.ending == ENDING_GPU_FAULT &&
						   string_equals(attempt.note, "passed natively")
					   ? (attempt.seen = ENDING_PASSED, SIGN_GPU_FAULT)
					   : 0,
		  run_add_attempt(session->run, attempt));
	if (session->options->progress)
		progress_attempt(session->options->progress, session->run, stored);
}

static void blame_fill(struct cause *cause, enum tool fill)
{
	if (cause->kind != KIND_ASSERTION && cause->kind != KIND_NUMERIC_MISMATCH &&
	    cause->kind != KIND_EXCEPTION)
		return;
	cause->kind = KIND_UNINITIALIZED;
	string_replace(&cause->message,
		       xasprintf("fails when fresh memory holds %s, and passes without: %s",
				 fill == TOOL_FILL_NAN ? "NaN" : "junk", cause->message));
}

void repeats_take(struct session *session, struct attempt attempt)
{
	struct repeats *repeats = session->repeats;
	bool failed = ending_is_failure(attempt.ending);

	if (attempt.purpose == PURPOSE_DIAGNOSE) {
		repeats->control = attempt.ending == ENDING_PASSED ? CONTROL_PASSED : CONTROL_NONE;
		store(session, attempt, PURPOSE_DIAGNOSE);
		return;
	}
	session->done++;
	session->failed += failed;
	repeats->unusable += !failed && attempt.ending != ENDING_PASSED;
	if (failed && repeats->control == CONTROL_PASSED)
		blame_fill(attempt.cause, repeats->method.tool);
	if (!failed && !repeats->failed && !repeats->holds_pass) {
		repeats->holds_pass = true;
		repeats->pass = attempt;
		return;
	}
	store(session, attempt, failed && !repeats->failed ? PURPOSE_FIRST : PURPOSE_CONFIRM);
	repeats->failed |= failed;
}

void repeats_end(struct session *session)
{
	struct repeats *repeats = session->repeats;

	if (!repeats)
		return;
	if (repeats->holds_pass)
		store(session, repeats->pass, repeats->failed ? PURPOSE_CONFIRM : PURPOSE_FIRST);
	VEC_RELEASE(&repeats->after);
	free(repeats);
	session->repeats = NULL;
}
