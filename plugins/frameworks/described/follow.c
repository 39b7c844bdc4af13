/* Follows the lines of a run: its output, or the events that it writes to a file. */
#include "frameworks/described/described.h"

#include "base/text.h"
#include "diagnose/failed_steps.h"

#include <limits.h>
#include <sys/wait.h>

enum {
	LINE_LIMIT = 1 << 20,
	REST_LIMIT = 256 << 10
};

static void emit(struct described_process *process, struct event event)
{
	process->sink->emit(process->sink, &event);
}

static struct described_result *wanted_result(const struct described_process *process, int test)
{
	return test >= 0 && process->results[test].wanted ? &process->results[test] : NULL;
}

/* The test that the line names, or else the current one. */
static int identify(struct described_process *process)
{
	char *key = line_full_name(&process->reader, process->reader.rule->name);
	int test = *key ? strmap_get(&process->suite->by_key, key) : process->current;

	if (*key && test < 0) {
		string_replace(&process->unlisted, key);
		return TEST_UNLISTED;
	}
	free(key);
	return test;
}

static void report_stray(struct described_process *process)
{
	char *section = line_section(&process->reader);
	char *name = xasprintf("%s%s(outside the tests)", section, *section ? " " : "");

	if (process->stray.len)
		result_emit_entry(process,
				  process->current == TEST_UNLISTED ? process->unlisted : name,
				  buf_span(&process->stray), NULL);
	buf_truncate(&process->stray, 0);
	free(section);
	free(name);
}

/* The section's program went on, or ended, without ending the test. */
static void abandon_current(struct described_process *process)
{
	if (wanted_result(process, process->current) && process->serial) {
		if (process->crashed >= 0)
			result_conclude(process, process->crashed, false);
		process->crashed = process->current;
		process->results[process->crashed].wait_status = process->section.wait_status;
		result_note(process, process->crashed, ENDING_CRASHED);
	}
	process->current = TEST_NONE;
}

static void on_start(struct described_process *process)
{
	int test;

	report_stray(process);
	abandon_current(process);
	process->current = test = identify(process);
	if (!wanted_result(process, test) || !process->serial)
		return;
	if (process->crashed >= 0)
		result_conclude(process, process->crashed, false);
	process->crashed = TEST_NONE;
	result_announce(process, test);
}

static enum ending outcome_of_line(const struct described_process *process, enum ending otherwise)
{
	const struct line_reader *reader = &process->reader;
	char *word = reader->rule->outcome ? line_fill(reader, reader->rule->outcome)
					   : span_dup(reader->match.groups[GROUP_VALUE]);
	enum ending ending = *word ? described_outcome(reader->description, word) : otherwise;

	free(word);
	return ending;
}

static bool gives_accounts(const struct description *description)
{
	VEC_EACH (rule, &description->run.lines)
		if (rule->means == LINE_ACCOUNT)
			return true;
	return description->report.file != NULL;
}

static void on_end(struct described_process *process)
{
	const struct description *description = process->suite->description;
	struct span message = process->reader.match.groups[GROUP_MESSAGE];
	struct span seconds = process->reader.match.groups[GROUP_SECONDS];
	enum ending ending = outcome_of_line(process, ENDING_PASSED);
	int test = identify(process);

	if (test == TEST_NONE)
		return;
	process->current = test;
	if (test == TEST_UNLISTED && ending_is_failure(ending) && !description->report.file)
		result_add_text(&process->stray, process->reader.match.whole);
	report_stray(process);
	process->current = TEST_NONE;
	if (test == TEST_UNLISTED) {
		process->any_failure |= ending_is_failure(ending);
		process->section.explained |= ending_is_failure(ending);
		return;
	}
	if (message.len && ending != ENDING_PASSED)
		result_add_text(&process->results[test].text, message);
	if (process->results[test].checks > process->suite->tests.items[test].expected_failures)
		ending = ENDING_FAILED;
	if (seconds.len)
		process->results[test].seconds = strtod(seconds.data, NULL);
	process->results[test].reports++;
	result_note(process, test, ending);
	result_conclude(process, test, gives_accounts(description));
}

/* Where the current test's failures are gathered; NULL if nobody wants them. */
static struct buf *failure_text(struct described_process *process)
{
	if (process->current < 0)
		return &process->stray;
	return process->results[process->current].wanted ? &process->results[process->current].text
							 : NULL;
}

static void on_failure(struct described_process *process, bool counts_as_check)
{
	const struct span *groups = process->reader.match.groups;
	struct buf *text = failure_text(process);

	if (text)
		failure_add(text, groups[GROUP_FILE], groups[GROUP_LINE], groups[GROUP_MESSAGE]);
	process->in_failure = true;
	if (process->current >= 0 && counts_as_check)
		process->results[process->current].checks++;
	else if (process->current >= 0)
		result_note(process, process->current, outcome_of_line(process, ENDING_FAILED));
}

static void skip_test(struct described_process *process, int test, bool blocked)
{
	struct described_result *result = &process->results[test];

	if (!result->wanted || result->concluded || result->reports)
		return;
	result->reports = (int)process->suite->tests.items[test].ids.len;
	/* What it needs may have been left out by us. Selecting the test by name brings that. */
	if (blocked && process->narrowed && !process->first) {
		process->suite->tests.items[test].surely_selected = result->concluded = true;
		emit(process, (struct event){EVENT_UNCLEAR, .test = test});
		return;
	}
	result_add_text(&result->text, process->reader.match.groups[GROUP_MESSAGE]);
	result_note(process, test, ENDING_SKIPPED);
	result_conclude(process, test, false);
}

/* The line has the full name of a test, or of a section with tests below it. */
static void on_skip(struct described_process *process, bool blocked)
{
	const char *separator = process->suite->description->separator;
	char *key = line_fill(&process->reader, process->reader.rule->name);
	char *prefix = xasprintf("%s%s", key, separator ? separator : "/");
	int named = strmap_get(&process->suite->by_key, key);

	if (named >= 0)
		skip_test(process, named, blocked);
	else
		VEC_EACH (test, &process->tests)
			if (string_starts(process->suite->tests.items[*test].key, prefix))
				skip_test(process, *test, blocked);
	free(prefix);
	free(key);
}

static void conclude_waiting_tests(struct described_process *process)
{
	VEC_EACH (test, &process->tests)
		if (*test != process->crashed)
			result_conclude(process, *test, false);
}

static void on_account(struct described_process *process)
{
	process->account = identify(process);
	process->in_account = true;
	if (process->account >= 0)
		result_note(process, process->account, ENDING_FAILED);
}

/* Gives whether any of the process's tests are in the section. */
static bool find_unreported(const struct described_process *process, const char *section,
			    struct intvec *unreported)
{
	const struct described_suite *suite = process->suite;
	bool any = false;

	VEC_EACH (test, &process->tests) {
		if (strcmp(suite->sections.items[suite->tests.items[*test].section], section) != 0)
			continue;
		any = true;
		if (!process->results[*test].reports)
			VEC_PUSH(unreported, *test);
	}
	return any;
}

static void report_section(struct described_process *process)
{
	char *section = line_section(&process->reader),
	     *name = xasprintf("%s (its program)", section);
	struct intvec suspects = {0};
	bool ours = find_unreported(process, section, &suspects);

	/* Every process runs each section's program, and the first has spoken for this one. */
	if (ours || process->first || !process->batch->first_pass)
		result_emit_entry(process, name, buf_span(&process->rest),
				  process->serial ? NULL : &suspects);
	process->any_failure = true;
	VEC_RELEASE(&suspects);
	free(section);
	free(name);
}

static void close_section(struct described_process *process)
{
	bool in_test = process->serial && process->current != TEST_NONE;

	report_stray(process);
	if (process->section.died
		    ? !in_test
		    : process->section.failed && !process->section.explained && !in_test)
		report_section(process);
	process->any_failure |= in_test;
	abandon_current(process);
	memset(&process->section, 0, sizeof(process->section));
}

static void on_death(struct described_process *process)
{
	int number = line_number(&process->reader, GROUP_CODE);

	process->section.died = true;
	process->section.wait_status =
		W_EXITCODE(number ? 0 : line_number(&process->reader, GROUP_VALUE), number);
	result_add_text(&process->rest, process->reader.match.groups[GROUP_MESSAGE]);
}

static void on_section(struct described_process *process)
{
	close_section(process);
	buf_truncate(&process->rest, 0);
	line_move(&process->reader);
}

static void obey(struct described_process *process)
{
	enum line_meaning means = process->reader.rule->means;

	process->in_failure = process->in_account = false;
	if (means == LINE_START)
		on_start(process);
	else if (means == LINE_END)
		on_end(process);
	else if (means == LINE_CHECK || means == LINE_FAILURE)
		on_failure(process, means == LINE_CHECK);
	else if (means == LINE_SKIP || means == LINE_BLOCKED)
		on_skip(process, means == LINE_BLOCKED);
	else if (means == LINE_ACCOUNT)
		on_account(process);
	else if (means == LINE_SECTION_END)
		conclude_waiting_tests(process);
	else if (means == LINE_SECTION_FAILED)
		process->section.failed = true;
	else if (means == LINE_DIED)
		on_death(process);
	else if (means == LINE_SECTION)
		on_section(process);
	if (means == LINE_ENTER || means == LINE_LEAVE) {
		report_stray(process);
		line_move(&process->reader);
	}
}

static void take_plain_line(struct described_process *process, struct span line)
{
	struct described_result *running = wanted_result(process, process->current);

	if (span_find(line, STEP_NOTICE)) {
		result_add_text(&process->notices, line);
	} else if (process->in_account) {
		if (wanted_result(process, process->account))
			result_add_text(&process->results[process->account].text, line);
	} else if (process->in_failure) {
		if (failure_text(process))
			result_add_text(failure_text(process), line);
	} else if (running && process->serial) {
		result_add_text(&running->output, line);
	} else {
		buf_add(&process->rest, line);
		buf_putc(&process->rest, '\n');
		if (process->rest.len > 2 * (size_t)REST_LIMIT)
			buf_consume(&process->rest, process->rest.len - REST_LIMIT);
	}
}

/* A test's result may follow its start on the same line, and only once the test has run. */
static void take_line(struct described_process *process, bool complete)
{
	const struct line_rules *rules = &process->suite->description->run.lines;
	unsigned meanings = complete ? UINT_MAX : 1U << LINE_START;
	const struct span *whole = &process->reader.match.whole;
	struct buf clean = {0};

	/* An account is what a test printed, so nothing in it is a result. */
	if (process->in_account)
		meanings &= 1U << LINE_ACCOUNT | 1U << LINE_ACCOUNT_END;
	text_clean(&clean, buf_span(&process->partial_line));
	buf_truncate(&clean, clean.len - string_ends(buf_string(&clean), "\n"));
	if (line_match(&process->reader, rules, meanings, buf_span(&clean))) {
		struct span after = span_from(
			buf_span(&clean), (size_t)(whole->data - buf_string(&clean)) + whole->len);
		bool goes_on = process->reader.rule->means == LINE_START && after.len && whole->len;

		obey(process);
		buf_truncate(&process->partial_line, 0);
		if (goes_on)
			buf_add(&process->partial_line, after);
		if (goes_on && complete)
			take_line(process, true);
	} else if (complete) {
		take_plain_line(process, buf_span(&clean));
		buf_truncate(&process->partial_line, 0);
	}
	buf_release(&clean);
}

void follow_bytes(struct described_process *process, struct span bytes)
{
	enum process_model model = process->suite->description->tests_run;

	while (bytes.len > 0) {
		bool complete = memchr(bytes.data, '\n', bytes.len) != NULL;
		struct span line;

		span_split(&bytes, '\n', &line);
		if (process->partial_line.len < LINE_LIMIT)
			buf_add(&process->partial_line, line);
		if (complete || (process->serial && process->current == TEST_NONE))
			take_line(process, complete);
	}
	if (model == TESTS_IN_CHILDREN
		    ? process->tests.len > 1
		    : !process->serial && (process->any_report || process->reader.path.len))
		emit(process, (struct event){.type = EVENT_UNSEEN});
}

void follow_finish(struct described_process *process, bool stopped)
{
	if (process->partial_line.len)
		take_line(process, true);
	/* Otherwise the process itself ended in the test, which the runner sees. */
	if (!stopped && (process->section.died || process->section.failed))
		close_section(process);
	report_stray(process);
}
