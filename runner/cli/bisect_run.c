#include "cli/bisect_run.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/suites.h"
#include "git/baseline.h"
#include "history/onset.h"
#include "session/bisection.h"
#include "verdict/rates.h"

enum {
	USUAL_COMMITS = 100,
	MOST_COMMITS = 5000,
};

struct preparation {
	struct history_context *context;
	struct strvec lineage; /* newest first */
	size_t newest, oldest; /* the part of it to search */
	struct tally *recorded;
	bool has_history;
};

void put_commit(struct buf *out, const struct checkout *checkout, const char *commit)
{
	struct buf text = {0};
	const char *message = checkout->root && checkout_read_commit(checkout, commit, &text)
				      ? span_find(buf_span(&text), "\n\n")
				      : NULL;

	buf_printf(out, "%.12s", commit);
	if (message)
		buf_printf(out, " (%.*s)", (int)strcspn(message + 2, "\n"), message + 2);
	buf_release(&text);
}

/* Only the latest spell of failures is taken, and of one series, as the search is for one rise. */
static void take_history(void *state, struct survey *survey)
{
	struct preparation *preparation = state;
	struct onset onset;
	int end;

	if (preparation->has_history || !survey_next_test(survey))
		return;
	onset = onset_find(survey->showings, survey->timeline.len);
	preparation->has_history = onset.bad >= 0;
	end = onset.fixed >= 0 ? onset.fixed : (int)survey->timeline.len;
	for (int at = MAX(onset.good, 0); preparation->has_history && at < end; at++) {
		const struct showing *showing = &survey->showings[at];
		int age = string_index((const char *const *)preparation->lineage.items,
				       recorded_commit_id(&survey->timeline.items[at]));

		if (age < 0 || (showing->broken && !onset.steady))
			continue;
		preparation->recorded[age] = (struct tally){showing->failures, showing->attempts};
		if (at == onset.good && !preparation->context->options->commits)
			preparation->oldest =
				onset.steady ? (size_t)age : MAX(preparation->oldest, (size_t)age);
		if (onset.fixed >= 0 && showing->failures)
			preparation->newest = (size_t)age;
	}
}

static int choose_commits(struct history_context *context, const char *test,
			  struct bisection *bisection, struct error *err)
{
	const struct checkout *checkout = &context->checkout;
	const struct history_options *options = context->options;
	struct preparation preparation = {context};
	char *tip = checkout->root ? baseline_trunk_tip(checkout,
							options->base ? options->base
								      : context->config.base,
							&context->ci)
				   : NULL;
	int rc = 0;

	if (!tip)
		return error_set(err, ERR_USAGE,
				 "trunk was not found here; run this in a checkout, and name it "
				 "with --base");
	checkout_lineage(checkout, tip, MOST_COMMITS, &preparation.lineage);
	free(tip);
	preparation.oldest = MIN(preparation.lineage.len,
				 (size_t)(options->commits ? options->commits : USUAL_COMMITS)) -
			     1;
	preparation.recorded = xcalloc(preparation.lineage.len, sizeof(struct tally));
	if (options->history || file_exists(context->path))
		rc = history_context_survey(context, test, SIZE_MAX, take_history, &preparation,
					    err);
	for (size_t age = preparation.oldest + 1; age-- > preparation.newest;)
		bisection_add(bisection, preparation.lineage.items[age], preparation.recorded[age]);
	free(preparation.recorded);
	strvec_release(&preparation.lineage);
	if (rc == 0 && bisection->search.count < 2)
		return error_set(err, ERR_USAGE,
				 "there is only one commit to search; fetch more of trunk, or "
				 "raise --commits");
	return rc;
}

static void tell(void *context, const char *commit, const char *news)
{
	struct buf line = {0};

	put_commit(&line, context, commit);
	buf_printf(&line, ": %s\n", news);
	history_print(&line);
	fflush(stdout);
	buf_release(&line);
}

static struct tally tally_of(const struct bisection *bisection, int from, int to)
{
	struct tally tally = {0};

	for (int at = from; at < to; at++)
		tally = tally_sum(tally, bisection->search.commits[at].live);
	return tally;
}

/* It speaks only of the commits that could be tested. */
static void put_no_culprit(struct buf *out, const struct bisection *bisection, bool certain)
{
	const struct searched_commit *commits = bisection->search.commits;
	int count = bisection->search.count, first = 0, last = count - 1;
	struct tally all = tally_of(bisection, 0, count);

	while (first < last && commits[first].untestable)
		first++;
	while (last > first && commits[last].untestable)
		last--;
	buf_printf(out, "%s among the %d commit%s from %.12s on: it failed %d of %d runs.\n",
		   certain ? "There is no culprit" : "No culprit could be shown", count - first,
		   plural((size_t)(count - first)), bisection->commits.items[first], all.failures,
		   all.runs);
	if (first > 0 && commits[first].live.failures)
		buf_printf(out,
			   "It fails at %.12s already, and no commit before that can be tested.\n",
			   bisection->commits.items[first]);
	if (last < count - 1)
		buf_printf(out, "No commit after %.12s can be tested.\n",
			   bisection->commits.items[last]);
}

static void put_answer(struct buf *out, const struct checkout *checkout,
		       const struct bisection *bisection, struct search_state state)
{
	int count = bisection->search.count;
	struct tally before = tally_of(bisection, 0, MAX(state.bad, 0));
	struct tally since = tally_of(bisection, MAX(state.bad, 0), count);

	if (!state.certain || state.bad < 0) {
		put_no_culprit(out, bisection, state.certain);
		return;
	}
	if (state.bad - state.good > 1) {
		buf_printf(
			out, "The culprit is in %.12s..%.12s, whose other commits cannot be tested",
			bisection->commits.items[state.good], bisection->commits.items[state.bad]);
	} else {
		buf_puts(out, "The culprit is ");
		put_commit(out, checkout, bisection->commits.items[state.bad]);
	}
	buf_printf(out, ".\nThe test failed %d of %d runs from there on, and %d of %d before.\n",
		   since.failures, since.runs, before.failures, before.runs);
}

int bisect_run(struct history_context *context, const char *test, const struct strvec *command,
	       struct error *err)
{
	const struct history_options *options = context->options;
	struct suite_options suites = {.config = options->config, .timeout = options->timeout};
	struct bisection bisection = {.test = test, .tell = tell, .context = &context->checkout};
	struct invocation invocation = {0};
	struct session *session = NULL;
	struct search_state state = {0};
	struct buf answer = {0};
	int rc;

	if (options->suite)
		strvec_push(&suites.suites, options->suite);
	rc = invocation_open(&invocation, &suites, command, err);
	invocation.session.base = options->base;
	invocation.session.build = options->build;
	invocation.session.variant = options->variant;
	if (rc || choose_commits(context, test, &bisection, err) ||
	    session_new(&session, &invocation.session, err) ||
	    bisection_run(&bisection, session, context->checkout.git_dir, &state, err))
		rc = -1;
	else if (interrupt_signal())
		buf_puts(&answer, "Interrupted. The same command goes on from here.\n");
	else
		put_answer(&answer, &context->checkout, &bisection, state);
	history_print(&answer);
	buf_release(&answer);
	session_free(session);
	bisection_release(&bisection);
	invocation_release(&invocation);
	strvec_release(&suites.suites);
	if (rc)
		return -1;
	return interrupt_signal() ? 128 + interrupt_signal() : state.certain ? 0 : ERR_SYSTEM;
}
