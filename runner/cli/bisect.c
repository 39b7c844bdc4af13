/* culprit bisect. */
#include "cli/bisect_run.h"
#include "cli/commands.h"

#include "base/files.h"
#include "base/text.h"
#include "history/onset.h"

struct advice {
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
static void put_stress(struct buf *script, const struct advice *advice, const struct survey *survey,
		       const struct onset *onset)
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
	if (!advice->command->len && is_configured(&advice->context.config, run->series.suite)) {
		strvec_push_each(&words, "--suite", run->series.suite);
	} else {
		strvec_push(&words, "--");
		if (advice->command->len)
			strvec_push_array(&words, advice->command->items);
		else if (recorded.len > 1)
			strvec_push_array(&words, recorded.items + 1);
		else
			strvec_push(&words, "COMMAND");
		if (!advice->command->len && recorded.len &&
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
static void put_git_commands(struct advice *advice, const struct survey *survey,
			     const struct onset *onset)
{
	const struct history_context *context = &advice->context;
	const char *build =
		context->options->build ? context->options->build : context->config.build;
	struct buf script = {0}, *out = &advice->out;

	if (build) {
		buf_puts(&script, "sh -c ");
		shell_quote(&script, build);
		buf_puts(&script, " || exit 125; ");
	}
	put_stress(&script, advice, survey, onset);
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

/* Gives whether there is a range left to narrow. */
static bool put_place(struct advice *advice, const struct timeline *timeline,
		      const struct onset *onset)
{
	const struct stored_run *bad = timeline->items[onset->bad].runs.items;
	const char *good =
		onset->good >= 0 ? recorded_commit_id(&timeline->items[onset->good]) : NULL;
	bool is_range = good && !string_equals(good, bad->parent);
	struct buf *out = &advice->out;

	if (is_range) {
		buf_printf(out, "in the range %.12s..%.12s", good, bad->commit);
	} else {
		buf_puts(out, good ? "at commit " : "at or before commit ");
		put_commit(out, &advice->context.checkout, bad->commit);
		buf_puts(out, good ? "" : "; no earlier pass is recorded");
	}
	return is_range;
}

static void explain_onset(struct advice *advice, struct survey *survey)
{
	struct onset onset = onset_find(survey->showings, survey->timeline.len);
	struct buf *out = &advice->out;
	bool is_range;

	history_put_heading(out, survey);
	if (onset.bad < 0) {
		buf_printf(out, "  It has not failed in %zu recorded commit%s.\n",
			   survey->timeline.len, plural(survey->timeline.len));
		return;
	}
	buf_printf(out, "  It started to fail %s", onset.steady ? "" : "now and then ");
	is_range = put_place(advice, &survey->timeline, &onset);
	buf_printf(out, ".\n  From there it failed %d of %d runs: ", onset.failures,
		   onset.attempts);
	survey_describe_cause(survey, onset.cause, out);
	buf_putc(out, '\n');
	if (onset.fixed >= 0)
		buf_printf(out, "  It passes again since %.12s.\n",
			   recorded_commit_id(&survey->timeline.items[onset.fixed]));
	if (is_range)
		put_git_commands(advice, survey, &onset);
}

static void bisect_series(void *state, struct survey *survey)
{
	while (survey_next_test(survey))
		explain_onset(state, survey);
}

static int bisect_main(const void *options, const struct operands *operands, struct error *err)
{
	struct advice advice = {.command = &operands->command};
	int rc = history_context_load(&advice.context, options, err);

	if (rc == 0)
		rc = history_check_operands(operands, "test", err);
	if (rc == 0 && advice.context.options->run) {
		rc = bisect_run(&advice.context, operands->words.items[0], &operands->command, err);
		history_context_close(&advice.context);
		return rc;
	}
	if (rc == 0 && !file_exists(advice.context.path))
		rc = error_set(err, ERR_USAGE,
			       "there is no history at %s; get one with culprit history pull, or "
			       "add --run to test trunk's commits here",
			       advice.context.path);
	if (rc == 0)
		rc = history_context_survey(&advice.context, operands->words.items[0], SIZE_MAX,
					    bisect_series, &advice, err);
	if (rc == 0 && !advice.out.len)
		rc = history_no_such_test(&advice.context, operands->words.items[0], err);
	if (rc == 0)
		history_print(&advice.out);
	buf_release(&advice.out);
	history_context_close(&advice.context);
	return rc;
}

const struct cli_command bisect_command = {
	.name = "bisect",
	.summary = "find the trunk commit at which a test started to fail",
	.usage = "[OPTIONS] TEST [-- COMMAND...]",
	.description =
		"Names the commit, or the range of commits, from trunk's history. For a range it\n"
		"prints the git bisect commands that narrow it, with enough repeats for a\n"
		"flaky test. COMMAND runs the suite; the default is the recorded one.\n"
		"With --run it builds and tests trunk's commits itself, outside the checkout, and "
		"needs\n"
		"no history. COMMAND is then culprit.json's by default. After an interruption, the "
		"same\n"
		"command goes on. It exits with 3 if it cannot tell.",
	.examples = "culprit bisect Gemm.Large\n"
		    "culprit bisect --run tests/test_ops.py::test_add -- pytest tests\n"
		    "culprit bisect --build 'make -j' Gemm.Large -- build/unit_tests",
	.options =
		(const struct cli_option[]){
			HISTORY_OPTION(run, FLAG, NULL, "find the commit by running the test"),
			HISTORY_OPTION(commits, COUNT, "N",
				       "search trunk's last N commits (default: what history "
				       "leaves open, or 100)"),
			HISTORY_OPTION(base, TEXT, "REF", "trunk, for --run (default: as for run)"),
			HISTORY_OPTION(timeout, SECONDS, "SECONDS", "for each run of the test"),
			HISTORY_OPTION(build, TEXT, "CMD",
				       "builds each commit (default: culprit.json's)"),
			HISTORY_SERIES_OPTIONS,
			HISTORY_FILE_OPTIONS,
			{0},
		},
	.options_size = sizeof(struct history_options),
	.main = bisect_main,
};
