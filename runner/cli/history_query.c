/* culprit history flaky and show. */
#include "cli/history_common.h"

#include "base/text.h"

#include <time.h>

struct flaky_test {
	struct flakiness flakiness;
	char *name, *cause;
};

static double rate_of(const struct flakiness *flakiness)
{
	return (double)flakiness->failures / flakiness->attempts;
}

static int flakiest_first(const void *a, const void *b)
{
	const struct flaky_test *first = a, *second = b;
	double gap = rate_of(&second->flakiness) - rate_of(&first->flakiness);

	return gap != 0 ? (gap > 0) - (gap < 0) : strcmp(first->name, second->name);
}

static void list_flaky(void *state, struct survey *survey)
{
	VEC(struct flaky_test) tests = {0};
	size_t commits = survey->timeline.len;
	struct buf *out = state;

	while (survey_next_test(survey)) {
		struct flakiness flakiness = flakiness_of(survey->showings, commits);
		struct buf cause = {0};

		if (!flakiness.failures || survey->test.scope != SCOPE_TEST)
			continue;
		survey_describe_cause(survey, flakiness.cause, &cause);
		VEC_PUSH(&tests, (struct flaky_test){flakiness, xstrdup(survey->test.name),
						     buf_detach(&cause)});
	}
	buf_puts(out, out->len ? "\n" : "");
	series_describe(survey->series, out);
	buf_printf(out, ": %zu flaky test%s in the last %zu recorded commit%s\n", tests.len,
		   plural(tests.len), commits, plural(commits));
	if (tests.len) {
		qsort(tests.items, tests.len, sizeof(*tests.items), flakiest_first);
		buf_puts(out, "   rate  failed    runs  commits  test\n");
	}
	VEC_EACH (test, &tests) {
		buf_printf(out, " %5.1f%%  %6d  %6d  %7d  %s\n%36s%s\n",
			   100 * rate_of(&test->flakiness), test->flakiness.failures,
			   test->flakiness.attempts, test->flakiness.commits, test->name, "",
			   test->cause);
		free(test->name);
		free(test->cause);
	}
	VEC_RELEASE(&tests);
}

static void put_outcome(struct buf *out, struct survey *survey, const struct showing *showing)
{
	if (showing->failures) {
		buf_printf(out, "failed %d of %d: ", showing->failures, showing->attempts);
		survey_describe_cause(survey, showing->cause, out);
	} else {
		buf_puts(out, showing->attempts ? "passed" : "skipped");
	}
}

/* Newest first. Of a stretch of passes or skips, only the ends are listed. */
static void put_commits(struct buf *out, struct survey *survey)
{
	const struct showing *showings = survey->showings;
	size_t count = survey->timeline.len, folded = 0;

	for (size_t at = count; at-- > 0;) {
		const struct stored_run *run = survey->timeline.items[at].runs.items;
		time_t seconds = run->recorded_at / 1000;
		char letter = showings[at].letter, day[32] = "";
		struct tm date;

		if (letter == '-')
			continue;
		if (!showings[at].failures && at > 0 && at + 1 < count &&
		    showings[at - 1].letter == letter && showings[at + 1].letter == letter) {
			folded++;
			continue;
		}
		if (folded)
			buf_printf(out, "  ... %zu more commit%s alike\n", folded, plural(folded));
		folded = 0;
		if (gmtime_r(&seconds, &date))
			strftime(day, sizeof(day), "%Y-%m-%d", &date);
		buf_printf(out, "  %.12s  %s  ", run->commit, day);
		put_outcome(out, survey, &showings[at]);
		buf_putc(out, '\n');
	}
}

static void show_tests(void *state, struct survey *survey)
{
	struct buf *out = state;

	while (survey_next_test(survey)) {
		size_t count = survey->timeline.len;
		int failures = 0, attempts = 0;

		history_put_heading(out, survey);
		for (size_t i = 0; i < count; i++) {
			failures += survey->showings[i].failures;
			attempts += survey->showings[i].attempts;
		}
		buf_printf(out, "  failed %d of %d runs in the last %zu recorded commit%s; takes ",
			   failures, attempts, count, plural(count));
		text_duration(out, survey->test.duration);
		if (survey->test.gpu_memory_mib)
			buf_printf(out, " and %d MiB of GPU memory", survey->test.gpu_memory_mib);
		buf_putc(out, '\n');
		put_commits(out, survey);
	}
}

static int query(const void *options, const struct operands *operands, bool about_test,
		 struct error *err)
{
	const char *test = operands->words.len ? operands->words.items[0] : NULL;
	struct history_context context;
	struct buf out = {0};
	int rc = history_context_load(&context, options, err);

	if (rc == 0)
		rc = history_check_operands(operands, about_test ? "test" : NULL, err);
	if (rc == 0)
		rc = history_context_survey(&context, test, (size_t)context.config.history_window,
					    about_test ? show_tests : list_flaky, &out, err);
	if (rc == 0 && !out.len && about_test)
		rc = history_no_such_test(&context, test, err);
	if (rc == 0 && !out.len)
		buf_puts(&out, "No recorded run matches.\n");
	if (rc == 0)
		history_print(&out);
	buf_release(&out);
	history_context_close(&context);
	return rc;
}

static int flaky_main(const void *options, const struct operands *operands, struct error *err)
{
	return query(options, operands, false, err);
}

static int show_main(const void *options, const struct operands *operands, struct error *err)
{
	return query(options, operands, true, err);
}

static const struct cli_option query_options[] = {
	HISTORY_SURVEY_OPTIONS,
	{0},
};

const struct cli_command history_flaky_command = {
	.name = "flaky",
	.summary = "list the tests that are flaky on trunk",
	.usage = "[OPTIONS]",
	.description = "Lists them by failure rate, each with its latest cause. Commits on which a "
		       "test was\n"
		       "simply broken do not count towards its rate.",
	.examples = "culprit history flaky\n"
		    "culprit history flaky --suite unit --platform '*H100*' --commits 500",
	.options = query_options,
	.options_size = sizeof(struct history_options),
	.main = flaky_main,
};

const struct cli_command history_show_command = {
	.name = "show",
	.summary = "show how a test has fared on trunk",
	.usage = "[OPTIONS] TEST",
	.description =
		"Lists its results commit by commit, newest first, for each suite, variant and\n"
		"platform. TEST may hold the wildcards * and ?.",
	.examples = "culprit history show Gemm.Large\n"
		    "culprit history show 'tests/test_norm.py::*' --commits 20",
	.options = query_options,
	.options_size = sizeof(struct history_options),
	.main = show_main,
};
