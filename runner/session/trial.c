#include "session/trial.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "session/state.h"

#define WAIT_SECONDS 0.1

enum {
	MOST_TRIES = 5 /* for a test that does not skip */
};

struct trial_run {
	struct session *session;
	const char *filter;
	void (*tell)(void *context, const struct trial_report *report);
	void *context;
	int orders;
};

/* Gives the order's answer, with its attempt in it. */
static struct news carry_out(struct trial_run *trial, struct order order)
{
	struct executor *executor = trial->session->executor;
	struct attempt attempt = {.seen = ENDING_UNUSABLE};
	int id = order.id = order.process = ++trial->orders;
	struct news news;

	order.conditions.tree = TREE_TRUNK;
	executor_start(executor, order);
	for (;;) {
		if (!executor_take(executor, &news)) {
			if (interrupt_signal())
				executor_start(executor, (struct order){ORDER_CANCEL, id});
			executor_wait(executor, clock_now() - trial->session->began + WAIT_SECONDS);
			continue;
		}
		if (news.type == NEWS_ORDER_DONE && news.order == id)
			break;
		if (news.type == NEWS_ATTEMPT_ENDED) {
			attempt_release(&attempt);
			attempt = news.attempt;
			news.attempt = (struct attempt){0};
		}
		news_release(&news);
	}
	attempt.conditions.tree = TREE_TRUNK;
	attempt.ending = attempt_ending(&attempt);
	news.attempt = attempt;
	return news;
}

static void release_answer(struct news *answer)
{
	attempt_release(&answer->attempt);
	news_release(answer);
}

static struct news run_test(struct trial_run *trial, const struct suite_spec *suite,
			    const struct listed_suite *tests, int position)
{
	struct order order = {ORDER_RUN,
			      .suite = suite,
			      .goal = GOAL_TEST,
			      .slots = 1,
			      .name = tests->listing.tests.items[position].name,
			      .timeout = listed_timeout(tests, position)};

	VEC_PUSH(&order.tests, position);
	return carry_out(trial, order);
}

static void try_suite(struct trial_run *trial, const struct suite_spec *suite)
{
	double began = clock_now();
	struct news listed = carry_out(trial, (struct order){ORDER_LIST, .suite = suite}),
		    ran = {0};
	struct trial_report report = {suite->config->name, listed.problem};
	const struct listing *listing = listed.tests ? &listed.tests->listing : NULL;
	int tries = 0;

	for (size_t at = 0; listing && at < listing->tests.len && tries < MOST_TRIES; at++) {
		const struct listed_test *test = &listing->tests.items[at];

		if (test->skipped ||
		    (trial->filter && !wildcard_matches(trial->filter, test->name)))
			continue;
		release_answer(&ran);
		ran = run_test(trial, suite, listed.tests, (int)at);
		report.test = test->name;
		report.attempt = &ran.attempt;
		tries = ran.attempt.ending == ENDING_SKIPPED ? tries + 1 : MOST_TRIES;
	}
	if (listing && listing->blind_spots.len && !VEC_LAST(&listing->blind_spots)->file)
		report.blind_spot = VEC_LAST(&listing->blind_spots)->reason;
	report.seconds = clock_now() - began;
	trial->tell(trial->context, &report);
	release_answer(&ran);
	release_answer(&listed);
}

int session_try_trunk(struct session *session, const char *filter,
		      void (*tell)(void *context, const struct trial_report *report), void *context,
		      struct error *err)
{
	struct trial_run trial = {session, filter, tell, context};
	struct host_options host = session_host_options(session);
	double began = clock_now();
	struct news built;

	if (executor_new(&session->executor, &host, err))
		return -1;
	built = carry_out(&trial, (struct order){ORDER_BUILD});
	tell(context,
	     &(struct trial_report){.problem = built.problem, .seconds = clock_now() - began});
	VEC_EACH (suite, &session->suites)
		if (!built.problem && !interrupt_signal())
			try_suite(&trial, *suite);
	release_answer(&built);
	return interrupt_signal() ? error_set(err, ERR_SYSTEM, "interrupted") : 0;
}

struct commit_trial {
	struct trial_run run;
	char *problem;
	const struct suite_spec *suite;
	const struct listed_suite *tests;
	int position;
};

static void find_test(struct commit_trial *trial, const struct suite_spec *suite, const char *test)
{
	struct news listed = carry_out(&trial->run, (struct order){ORDER_LIST, .suite = suite});

	for (size_t at = 0; listed.tests && at < listed.tests->listing.tests.len && !trial->suite;
	     at++) {
		if (!string_equals(listed.tests->listing.tests.items[at].name, test))
			continue;
		trial->suite = suite;
		trial->tests = listed.tests;
		trial->position = (int)at;
	}
	if (trial->suite || listed.problem)
		string_replace(&trial->problem, xstrdup(listed.problem));
	release_answer(&listed);
}

int commit_trial_open(struct commit_trial **out, struct session *session, const char *commit,
		      const char *test, struct error *err)
{
	struct commit_trial *trial = *out = xcalloc(1, sizeof(*trial));
	struct host_options host = session_host_options(session);
	struct news built;

	trial->run.session = session;
	string_replace(&session->revision.base, xstrdup(commit));
	if (executor_new(&session->executor, &host, err))
		return -1;
	built = carry_out(&trial->run, (struct order){ORDER_BUILD});
	trial->problem = xstrdup(built.problem ? built.problem : NO_SUCH_TEST);
	VEC_EACH (suite, &session->suites)
		if (!built.problem && !trial->suite && !interrupt_signal())
			find_test(trial, *suite, test);
	release_answer(&built);
	return 0;
}

const char *commit_trial_problem(const struct commit_trial *trial)
{
	return trial->problem;
}

struct attempt commit_trial_run(struct commit_trial *trial)
{
	struct news ran = run_test(&trial->run, trial->suite, trial->tests, trial->position);
	struct attempt attempt = ran.attempt;

	ran.attempt = (struct attempt){0};
	news_release(&ran);
	return attempt;
}

void commit_trial_close(struct commit_trial *trial)
{
	if (!trial)
		return;
	executor_free(trial->run.session->executor);
	trial->run.session->executor = NULL;
	free(trial->problem);
	free(trial);
}
