#include "cli/repeats.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "report/console.h"
#include "report/excerpt.h"
#include "report/report.h"

int repeated_test_name(const char *option, const struct operands *operands, const char **name,
		       struct error *err)
{
	if (operands->words.len != (option ? 0 : 1))
		return error_set(err, ERR_USAGE,
				 "expected one test name, and any command after --; culprit list "
				 "shows the names");
	*name = option ? option : operands->words.items[0];
	return 0;
}

static bool is_sample(const struct attempt *attempt)
{
	return attempt->purpose != PURPOSE_DIAGNOSE && !attempt->displaced;
}

static void count_runs(struct repeated *repeated, const char *name)
{
	VEC_EACH (test, &repeated->results.runs.items[0]->tests)
		if ((*test)->attempts && (!repeated->test || string_equals((*test)->name, name)))
			repeated->test = *test;
	if (!repeated->test)
		return;
	EACH_ATTEMPT (attempt, repeated->test) {
		if (!is_sample(attempt))
			continue;
		repeated->tally.failures += ending_is_failure(attempt->ending);
		repeated->tally.runs +=
			ending_is_failure(attempt->ending) || attempt->ending == ENDING_PASSED;
		if (!repeated->last || !ending_is_failure(repeated->last->ending))
			repeated->last = attempt;
	}
}

int repeated_run(struct repeated *repeated, struct invocation *invocation, const char *out,
		 struct error *err)
{
	struct outcome outcome = {0};
	struct session *session;
	int rc;

	if (session_new(&session, &invocation->session, err))
		return -1;
	rc = folder_claim(&repeated->folder, out, false, err);
	if (rc == 0) {
		invocation->session.progress = progress_new(stdout, false);
		rc = session_run(session, out, &repeated->results, false, err);
		progress_free(invocation->session.progress);
	}
	session_free(session);
	if (rc)
		return -1;
	judge_own_results(&repeated->results, &outcome);
	count_runs(repeated, invocation->session.repeat->test);
	rc = report_write_files(&(struct report){&repeated->results, &outcome, out}, err);
	outcome_release(&outcome);
	return rc;
}

struct distinct_cause {
	const struct attempt *first;
	size_t count;
};

static void print_cause(const struct repeated *repeated, const struct distinct_cause *distinct)
{
	struct judgement judgement = {.cause = distinct->first->cause, .source = distinct->first};
	struct test test = *repeated->test;
	struct console console = console_on(stdout);
	struct buf text = {0};

	test.judgement = &judgement;
	failure_title(&text, &test);
	if (repeated->tally.runs > 1)
		buf_printf(&text, " (%zu time%s)", distinct->count, plural(distinct->count));
	buf_putc(&text, '\n');
	failure_excerpt(&text, &test);
	if (failure_needs_output(&test))
		failure_output(&text, &test, repeated->folder.path);
	putchar('\n');
	console_print(&console, COLOUR_RED, "FAIL", 6, text.data);
	buf_release(&text);
}

void repeated_print_causes(const struct repeated *repeated)
{
	VEC(struct distinct_cause) causes = {0};

	if (!repeated->test)
		return;
	EACH_ATTEMPT (attempt, repeated->test) {
		size_t at = 0;

		if (!attempt->cause || !is_sample(attempt))
			continue;
		while (at < causes.len &&
		       !cause_same_root(causes.items[at].first->cause, attempt->cause))
			at++;
		if (at == causes.len)
			VEC_PUSH(&causes, (struct distinct_cause){attempt, 0});
		causes.items[at].count++;
	}
	VEC_EACH (cause, &causes)
		print_cause(repeated, cause);
	VEC_RELEASE(&causes);
}

int repeated_exit_status(const struct repeated *repeated)
{
	if (interrupt_signal())
		return 128 + interrupt_signal();
	if (repeated->tally.runs)
		return repeated->tally.failures > 0;
	console_warn("the test neither passed nor failed: %s",
		     repeated->last && repeated->last->note ? repeated->last->note
							    : "it did not run");
	return ERR_SYSTEM;
}

void repeated_release(struct repeated *repeated)
{
	results_release(&repeated->results);
	folder_release(&repeated->folder);
}
