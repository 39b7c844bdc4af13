#include "schedule/phases.h"

#include "model/shown.h"
#include "schedule/counting.h"
#include "schedule/entries.h"
#include "schedule/first_pass.h"
#include "schedule/follow_up.h"
#include "schedule/inner_tests.h"
#include "schedule/own_status.h"
#include "schedule/repeats.h"
#include "schedule/slots.h"
#include "verdict/judge.h"

static int choose_jobs(const struct plan *plan, const struct planned_suite *suite)
{
	/* Two copies of an unknown program may well use the same files. */
	if (suite->spec->opaque && !plan->options.repeat)
		return 1;
	if (suite->spec->jobs)
		return suite->spec->jobs;
	return suite->tests && suite->tests->listing.jobs ? suite->tests->listing.jobs : 1;
}

void phases_add_suite(struct plan *plan, const struct suite_spec *spec, int script)
{
	struct planned_suite *suite = xcalloc(1, sizeof(*suite));

	suite->spec = spec;
	suite->script = script;
	suite->awaited = script != 0;
	suite->jobs = choose_jobs(plan, suite);
	VEC_PUSH(&plan->suites, suite);
	plan->finished = false;
}

void phases_note_unfollowed(struct plan *plan, const struct suite_spec *script, const char *name)
{
	if (script->id != NO_ID)
		strvec_push(&plan->run->suites.items[script->id].unfollowed, name);
}

void phases_free_suite(struct planned_suite *suite)
{
	VEC_EACH (listing, &suite->listings)
		free(listing->problem);
	VEC_RELEASE(&suite->listings);
	VEC_RELEASE(&suite->counterparts);
	VEC_EACH (whole, &suite->whole_reruns)
		inner_results_free(*whole);
	VEC_RELEASE(&suite->whole_reruns);
	entries_release(suite);
	own_status_release(suite);
	queue_release(&suite->queue);
	free(suite->test_of);
	free(suite);
}

static void take_up_earlier_results(struct plan *plan, struct planned_suite *suite)
{
	for (size_t id = 0; id < plan->resumed_tests; id++) {
		const struct test *test = plan->run->tests.items[id];
		const struct attempt *first = test_first_attempt(test);

		if (test->suite != suite->spec->id)
			continue;
		if (test->scope != SCOPE_TEST)
			VEC_PUSH(&suite->entries, test->id);
		if (first && ending_is_failure(first->ending))
			count_failure(plan, suite, test->id);
	}
}

void phases_begin_listing(struct plan *plan, struct planned_suite *suite)
{
	struct order order = {ORDER_LIST,
			      .conditions.method = slots_method(plan, suite, (struct method){0}),
			      .reports_entries = !plan->options.repeat && !suite->script};

	take_up_earlier_results(plan, suite);
	suite->phase = SUITE_LISTING;
	suite_listing(suite, TREE_CHANGE)->state = ASKED;
	plan_order_step(plan, order, suite);
}

/* Tests that are left out, that are known not to run, or that ran before the run was resumed. */
static void settle_without_running(struct plan *plan, struct planned_suite *suite)
{
	const struct listing *listing = &suite->tests->listing;

	for (int listed = 0; (size_t)listed < listing->tests.len; listed++) {
		int id = suite->test_of[listed];
		const struct attempt *first =
			id < 0 ? NULL : test_first_attempt(plan->run->tests.items[id]);
		const char *skipped = listing->tests.items[listed].skipped;

		plan->done += first != NULL;
		if (id < 0 || first)
			suite_settle(suite, listed,
				     first ? attempt_native_ending(first) : ENDING_UNFINISHED);
		else if (skipped && !plan->options.repeat)
			count_attempt(plan, &(struct job){suite},
				      (struct attempt){.test = id,
						       .seen = ENDING_SKIPPED,
						       .note = shown_note(span_of(skipped))});
	}
}

static void take_selection(struct plan *plan, struct planned_suite *suite,
			   struct selection selection)
{
	size_t count = suite->tests->listing.tests.len;

	suite->test_of = selection.test_of;
	while (plan->listed_of.len < plan->run->tests.len)
		VEC_PUSH(&plan->listed_of, UNLISTED);
	for (size_t listed = 0; listed < count; listed++) {
		if (suite->test_of[listed] < 0)
			continue;
		plan->listed_of.items[suite->test_of[listed]] = (int)listed;
		plan->total++;
		/* A serial suite keeps its native order. */
		if (suite->jobs == 1)
			selection.items[listed].urgency = 0;
	}
	queue_init(&suite->queue, selection.items, count);
	settle_without_running(plan, suite);
	if (suite->given_up)
		suite_give_up(suite);
}

/* An error that is excused must not pass for a suite that has run. */
static int check_listing(struct plan *plan, const struct planned_suite *suite,
			 const struct news *news, struct error *err)
{
	const char *name = suite->spec->config->name;

	if (news->problem && (plan->options.repeat ||
			      (news->error_kind == ERR_USAGE && !plan->stopping && !suite->script)))
		return error_set(err, news->error_kind, "%s", news->problem);
	if (news->problem)
		run_add_passing_note(plan->run, "%s has no list of tests: %s", name, news->problem);
	else if (!suite->tests->listing.tests.len && !suite->entries.len)
		return error_set(err, ERR_USAGE, "%s selects no tests", name);
	else if (!suite->tests->listing.tests.len)
		run_add_passing_note(plan->run, "%s has no test that could be collected", name);
	return 0;
}

void phases_begin_first_pass(struct plan *plan, struct planned_suite *suite)
{
	suite->phase = SUITE_RUNNING;
	suite->began = plan->now;
}

void phases_listed(struct plan *plan, struct planned_suite *suite, struct news *news)
{
	struct error err;
	int rc;

	suite->tests = news->tests;
	suite->jobs = choose_jobs(plan, suite);
	suite->phase = SUITE_CONCLUDED;
	suite->began = suite->ended = plan->now;
	/* It only lists or prints its version, has a flag that we cannot honour, or cannot start.
	 */
	if (suite->spec->id == NO_ID) {
		if (!news->problem || plan->stopping)
			return;
		run_add_note(plan->run, NOTE_INFO, "%s ran %s as it is: %s",
			     suite->spec->started_by->config->name, suite->spec->framework->name,
			     news->problem);
		phases_note_unfollowed(plan, suite->spec->started_by, suite->spec->config->name);
		return;
	}
	rc = check_listing(plan, suite, news, &err);
	if (rc == 0 && news->selection.test_of) {
		take_selection(plan, suite, news->selection);
		news->selection = (struct selection){0};
	}
	if (rc == 0 && repeats_must_search(plan, suite))
		phases_begin_first_pass(plan, suite);
	else if (rc == 0 && plan->options.repeat && !plan->repeats && suite->queue.pending)
		rc = repeats_begin(plan, suite, &err);
	else if (rc == 0 && plan->options.repeat && !suite->script)
		rc = repeats_begin_in_last(plan, suite, &err);
	if (rc)
		plan_stop(plan, &err);
	if (rc || plan->options.repeat || plan->options.list_only)
		return;
	phases_begin_first_pass(plan, suite);
	if (suite->spec->config->precompile && suite->queue.pending && !plan->stopping &&
	    !(plan->run->facts.method.switches & SWITCH_NO_CACHE)) {
		suite->phase = SUITE_PRECOMPILING;
		plan_order_step(plan, (struct order){ORDER_PRECOMPILE}, suite);
	}
}

void phases_end_first_pass(struct plan *plan, struct planned_suite *suite)
{
	struct error err;

	if (plan->options.repeat && !plan->repeats && !plan->stopping &&
	    repeats_begin_in_last(plan, suite, &err))
		plan_stop(plan, &err);
	entries_resolve_doubts(plan, suite);
	suite->ended = plan->now;
	suite->phase = suite->pausing ? SUITE_PAUSED : SUITE_RAN;
	if (suite->pausing)
		budget_start(plan);
	else
		VEC_PUSH(&plan->outbox, (struct order){ORDER_END_DAEMONS, .suite = suite->spec});
}

static struct planned_suite *first_before(const struct plan *plan, enum suite_phase phase)
{
	VEC_EACH (suite, &plan->suites)
		if ((*suite)->phase < phase && !(*suite)->awaited)
			return *suite;
	return NULL;
}

void phases_advance(struct plan *plan)
{
	struct planned_suite *suite;

	while ((suite = first_before(plan, SUITE_RAN))) {
		if (suite->phase == SUITE_RUNNING && !first_pass_goes_on(plan, suite)) {
			phases_end_first_pass(plan, suite);
		} else if (suite->phase != SUITE_WAITING) {
			return;
		} else if (plan->stopping || plan->first_passes_stopped || plan->repeats) {
			suite->phase = SUITE_CONCLUDED;
			if (!plan->options.repeat)
				run_add_passing_note(plan->run,
						     "the run stopped before the suite %s",
						     suite->spec->config->name);
		} else {
			budget_pause(plan);
			if (slots_free(plan, suite) > 0)
				phases_begin_listing(plan, suite);
			return;
		}
	}
	budget_start(plan);
}

void phases_resume_or_stop(struct plan *plan, struct planned_suite *suite)
{
	bool excused = !budget_is_spent(plan);

	judge_run(plan->run);
	VEC_EACH (test, &plan->run->tests)
		if ((*test)->suite == suite->spec->id && (*test)->judgement)
			excused &= !verdict_blocks((*test)->judgement->verdict);
	budget_pause(plan);
	suite->phase = SUITE_RUNNING;
	suite->pausing = false;
	suite->excused = suite->failures;
	if (!excused)
		stop_early(plan, suite);
}

void phases_conclude(struct plan *plan, struct planned_suite *suite)
{
	struct order order = {ORDER_CONCLUDE};

	suite->phase = SUITE_CONCLUDED;
	if (!suite->spec->framework->conclude || !suite->test_of)
		return;
	order.results = xcalloc(suite->queue.count, sizeof(*order.results));
	for (size_t listed = 0; listed < suite->queue.count; listed++) {
		int id = suite->test_of[listed];
		const struct attempt *first =
			id < 0 ? NULL : test_first_attempt(plan->run->tests.items[id]);

		if (first)
			order.results[listed] = (struct first_result){
				attempt_native_ending(first), first->duration,
				first->cause ? first->cause->message : first->note};
	}
	plan_order_step(plan, order, suite);
}

bool phases_advance_when_idle(struct plan *plan)
{
	struct planned_suite *suite = first_before(plan, SUITE_RAN);

	/* A first pass that is still running has only tests left that can never start. */
	if (suite && suite->phase == SUITE_RUNNING)
		phases_end_first_pass(plan, suite);
	else if (suite)
		phases_resume_or_stop(plan, suite);
	else if ((suite = first_before(plan, SUITE_CONCLUDED)))
		phases_conclude(plan, suite);
	return suite != NULL;
}
