#include "diagnose/failed_steps.h"

#include "base/text.h"
#include "diagnose/finding.h"
#include "model/wording.h"

enum {
	MOST_STEPS = 1000,
	LONGEST_LINE = 500,
};

static bool is_aside(struct span status)
{
	return span_find(status, "forgiven") || span_find(status, "rounds");
}

static struct span last_line(struct span text, bool skipped)
{
	const char *newline;
	struct span line, status, rest;

	text = span_trim(text);
	line = utf8_tail(text, LONGEST_LINE);
	newline = line.len ? memrchr(line.data, '\n', line.len) : NULL;
	rest = line = newline ? span_from(line, (size_t)(newline + 1 - line.data)) : line;
	if (!newline || !span_take(&rest, STEP_NOTICE) || !span_split(&rest, ':', &status))
		return line;
	text.len -= line.len;
	if (is_aside(status) || span_find(status, "drives"))
		return last_line(text, skipped);
	return skipped ? line : last_line(text, true);
}

struct span last_words_of(struct span output)
{
	return last_line(output, false);
}

static bool runs_one_of(const struct failed_step *step, const char *programs)
{
	struct span rest = step->command, word = span_of("");
	const char *slash;

	span_split(&rest, ' ', &word);
	slash = word.len ? memrchr(word.data, '/', word.len) : NULL;
	return word_is(slash ? span_from(word, (size_t)(slash + 1 - word.data)) : word, programs);
}

struct failed_steps failed_steps_read(struct span output)
{
	struct failed_steps steps = {0};
	struct span rest = output, line;
	const char *found;

	while ((found = span_find(rest, STEP_NOTICE))) {
		struct failed_step step = {.start = output.len - rest.len,
					   .end = (size_t)(found - output.data)};
		struct span status;

		rest = span_from(output, step.end + strlen(STEP_NOTICE));
		if (!span_split(&rest, '\n', &line) || !span_split(&line, ':', &status))
			continue;
		step.status = line_number_from(status);
		step.ends_script = span_find(status, "script") != NULL;
		step.command = span_trim(line);
		if ((steps.too_many = MAX(steps.len, steps.asides.len) == MOST_STEPS))
			break;
		if (is_aside(status)) {
			VEC_PUSH(&steps.asides, step);
			continue;
		}
		if (span_find(status, "unheeded")) {
			steps.helper = (struct failed_step){step.command, .end = step.end};
			continue;
		}
		if (!span_find(status, "drives")) {
			VEC_PUSH(&steps, step);
			continue;
		}
		steps.driver = step;
		steps.has_other_driver |= !span_find(step.command, " --build ") &&
					  !runs_one_of(&step, "make gmake ninja");
	}
	return steps;
}

void failed_steps_release(struct failed_steps *steps)
{
	VEC_RELEASE(&steps->asides);
	VEC_RELEASE(steps);
}

bool step_only_reads(const struct failed_step *step)
{
	return runs_one_of(step,
			   "grep egrep fgrep diff cmp test awk gawk sed cat ls jq filecheck cmake");
}

/* pytest says itself that it stopped, unless its output goes elsewhere. */
bool step_stops_early(const struct failed_step *step)
{
	static const char flags[] =
		"--failfast --fail-fast --exitfirst --stop-on-failure "
		"--gtest_fail_fast --gtest_fail_fast=1 --gtest_break_on_failure "
		"--abort --abort-after=1 --maxfail=1";
	struct span rest = step->command, word;
	const char *short_flags = "";

	if (step->ends_script)
		return true;
	while (span_split(&rest, ' ', &word)) {
		if (word_is(word, flags) || word_is(word, short_flags))
			return true;
		if (word_has(word, "unittest xmlrunner"))
			short_flags = "-f -vf -fv";
		else if (word_has(word, "pytest"))
			short_flags = "-x -xv -vx -xq -qx -xvs -xsv";
	}
	return false;
}

bool step_writes_results(const struct failed_step *step)
{
	return word_has(step->command, "junit* xml xmlrunner");
}
