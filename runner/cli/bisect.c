/* culprit bisect. */
#include "cli/commands.h"
#include "cli/history_common.h"

#include "base/text.h"
#include "history/onset.h"

struct bisection {
	struct history_context context;
	const struct strvec *command; /* from the command line */
	struct buf out;
};

static bool is_configured(const struct config *config, const char *suite)
{
	VEC_EACH (known, &config->suites)
		if (string_equals(known->name, suite))
			return true;
	return false;
}

/* The suite's folder and command, from the first of: the command line, the configuration, the
 * history. */
static void put_stress(struct buf *script, const struct bisection *bisection,
		       const struct survey *survey, const struct onset *onset)
{
	const struct stored_run *run = survey->timeline.items[onset->bad].runs.items;
	struct span rest = buf_span(&run->command), word;
	struct strvec words = {0}, recorded = {0};

	while (span_split(&rest, '\0', &word))
		strvec_push_owned(&recorded, span_dup(word));
	strvec_push_each(&words, "culprit", "stress", "--fail-fast", "--count");
	strvec_pushf(&words, "%d", onset->repeats);
	if (survey->test.name[0] == '-')
		strvec_push(&words, "--test");
	strvec_push(&words, survey->test.name);
	if (!bisection->command->len &&
	    is_configured(&bisection->context.config, run->series.suite)) {
		strvec_push_each(&words, "--suite", run->series.suite);
	} else {
		strvec_push(&words, "--");
		if (bisection->command->len)
			strvec_push_array(&words, bisection->command->items);
		else if (recorded.len > 1)
			strvec_push_array(&words, recorded.items + 1);
		else
			strvec_push(&words, "COMMAND");
		if (!bisection->command->len && recorded.len &&
		    !string_equals(recorded.items[0], ".")) {
			buf_puts(script, "cd ");
			shell_quote(script, recorded.items[0]);
			buf_puts(script, " || exit 125; ");
		}
	}
	shell_join(script, &words);
	strvec_release(&words);
	strvec_release(&recorded);
}

/* To git, 125 means that a commit cannot be tested: it does not build, or lacks the test. */
static void put_git_commands(struct bisection *bisection, const struct survey *survey,
			     const struct onset *onset)
{
	const struct history_context *context = &bisection->context;
	const char *build =
		context->options->build ? context->options->build : context->config.build;
	struct buf script = {0}, *out = &bisection->out;

	if (build) {
		buf_puts(&script, "sh -c ");
		shell_quote(&script, build);
		buf_puts(&script, " || exit 125; ");
	}
	put_stress(&script, bisection, survey, onset);
	buf_puts(&script, "; s=$?; [ $s -le 1 ] || s=125; exit $s");
	buf_printf(out, "  To narrow it, from the root of the checkout%s:\n",
		   build ? "" : " (with --build, each commit is built first)");
	buf_printf(out, "    git bisect start --first-parent %s %s\n    git bisect run sh -c ",
		   recorded_commit_id(&survey->timeline.items[onset->bad]),
		   recorded_commit_id(&survey->timeline.items[onset->good]));
	shell_quote(out, script.data);
	buf_putc(out, '\n');
	buf_release(&script);
}

static void put_commit(struct buf *out, const struct checkout *checkout, const char *commit)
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

/* Gives whether there is a range left to narrow. */
static bool put_place(struct bisection *bisection, const struct timeline *timeline,
		      const struct onset *onset)
{
	const struct stored_run *bad = timeline->items[onset->bad].runs.items;
	const char *good =
		onset->good >= 0 ? recorded_commit_id(&timeline->items[onset->good]) : NULL;
	bool is_range = good && !string_equals(good, bad->parent);
	struct buf *out = &bisection->out;

	if (is_range) {
		buf_printf(out, "in the range %.12s..%.12s", good, bad->commit);
	} else {
		buf_puts(out, good ? "at commit " : "at or before commit ");
		put_commit(out, &bisection->context.checkout, bad->commit);
		buf_puts(out, good ? "" : "; no earlier pass is recorded");
	}
	return is_range;
}

static void explain_onset(struct bisection *bisection, struct survey *survey)
{
	struct onset onset = onset_find(survey->showings, survey->timeline.len);
	struct buf *out = &bisection->out;
	bool is_range;

	history_put_heading(out, survey);
	if (onset.bad < 0) {
		buf_printf(out, "  It has not failed in %zu recorded commit%s.\n",
			   survey->timeline.len, plural(survey->timeline.len));
		return;
	}
	buf_printf(out, "  It started to fail %s", onset.steady ? "" : "intermittently ");
	is_range = put_place(bisection, &survey->timeline, &onset);
	buf_printf(out, ".\n  From there it failed %d of %d runs: ", onset.failures,
		   onset.attempts);
	survey_describe_cause(survey, onset.cause, out);
	buf_putc(out, '\n');
	if (onset.fixed >= 0)
		buf_printf(out, "  It passes again since %.12s.\n",
			   recorded_commit_id(&survey->timeline.items[onset.fixed]));
	if (is_range)
		put_git_commands(bisection, survey, &onset);
}

static void bisect_series(void *state, struct survey *survey)
{
	while (survey_next_test(survey))
		explain_onset(state, survey);
}

static int bisect_main(const void *options, const struct operands *operands, struct error *err)
{
	struct bisection bisection = {.command = &operands->command};
	int rc = history_context_load(&bisection.context, options, err);

	if (rc == 0)
		rc = history_check_operands(operands, "test", err);
	if (rc == 0)
		rc = history_context_survey(&bisection.context, operands->words.items[0], SIZE_MAX,
					    bisect_series, &bisection, err);
	if (rc == 0 && !bisection.out.len)
		rc = history_no_such_test(&bisection.context, operands->words.items[0], err);
	if (rc == 0)
		history_print(&bisection.out);
	buf_release(&bisection.out);
	history_context_close(&bisection.context);
	return rc;
}

const struct cli_command bisect_command = {
	.name = "bisect",
	.summary = "find the trunk commit at which a test started to fail",
	.usage = "[OPTIONS] TEST [-- COMMAND...]",
	.description =
		"Names the commit, or the range of commits, from trunk's history. For a range it\n"
		"prints the git bisect commands that narrow it, with enough repeats for an\n"
		"intermittent test. COMMAND runs the suite; the default is the recorded one.",
	.examples = "culprit bisect Gemm.Large\n"
		    "culprit bisect --build 'make -j' Gemm.Large -- build/unit_tests",
	.options =
		(const struct cli_option[]){
			HISTORY_OPTION(build, TEXT, "CMD",
				       "builds each commit (default: culprit.json's)"),
			HISTORY_SERIES_OPTIONS,
			HISTORY_FILE_OPTIONS,
			{0},
		},
	.options_size = sizeof(struct history_options),
	.main = bisect_main,
};
