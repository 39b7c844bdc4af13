#include "frameworks/described/described.h"

#include <sys/wait.h>

enum {
	TEXT_LIMIT = 4 << 20
};

static void emit(const struct described_process *process, struct event event)
{
	process->sink->emit(process->sink, &event);
}

static bool in_children(const struct described_process *process)
{
	return process->suite->description->tests_run == TESTS_IN_CHILDREN;
}

void result_add_text(struct buf *text, struct span line)
{
	if (text->len >= TEXT_LIMIT || (!text->len && !line.len))
		return;
	buf_add(text, line);
	buf_putc(text, '\n');
}

void result_release(struct described_result *result)
{
	buf_release(&result->text);
	buf_release(&result->output);
}

void result_emit_entry(struct described_process *process, const char *name, struct span text,
		       const struct intvec *suspects)
{
	process->any_failure = true;
	process->any_suspect |= suspects && suspects->len;
	emit(process,
	     (struct event){EVENT_ENTRY, .scope = SCOPE_PROCESS, .name = name,
			    .text = text.len ? text : span_of("it failed, and said nothing"),
			    .suspects = suspects});
}

static int severity(enum ending ending)
{
	return ending == ENDING_SKIPPED ? 1 : ending == ENDING_PASSED ? 2 : 2 * (int)ending;
}

void result_note(struct described_process *process, int test, enum ending ending)
{
	struct described_result *result = &process->results[test];

	process->any_report |= result->wanted;
	process->any_failure |= ending_is_failure(ending);
	process->section.explained |= ending_is_failure(ending);
	/* Output can pass for a result, but it cannot hide the true one. */
	if (result->concluded && ending_is_failure(ending) && !ending_is_failure(result->ending))
		result_emit_entry(process, process->suite->tests.items[test].key,
				  span_of("it was reported as failed after it had been reported as "
					  "not failed"),
				  NULL);
	if (process->first && process->suite->tests.items[test].disabled &&
	    ending_is_failure(ending))
		result_emit_entry(process, process->suite->tests.items[test].key,
				  span_of("it failed, though it was listed as disabled"), NULL);
	if (severity(ending) > severity(result->ending))
		result->ending = ending;
}

void result_announce(struct described_process *process, int test)
{
	if (!process->results[test].announced)
		emit(process, (struct event){EVENT_START, .test = test});
	process->results[test].announced = true;
}

/* A failure that has to be run again for its account, or its stack, must not be lost by that. */
static void withhold(struct described_process *process, int test)
{
	struct described_result *result = &process->results[test];
	struct described_test *known = &process->suite->tests.items[test];

	result->concluded = known->surely_selected = true;
	if (!process->batch->first_pass || known->withheld)
		return;
	known->withheld = xcalloc(1, sizeof(*known->withheld));
	*known->withheld = *result;
	result->text = result->output = (struct buf){0};
}

static void emit_end(struct described_process *process, int test)
{
	const struct described_result *withheld = process->suite->tests.items[test].withheld;
	struct described_result *own = &process->results[test];
	const struct described_result *result =
		withheld && process->batch->first_pass && !ending_is_failure(own->ending) ? withheld
											  : own;

	result_announce(process, test);
	own->concluded = true;
	if (result->output.len)
		emit(process, (struct event){EVENT_OUTPUT, .text = buf_span(&result->output)});
	if (ending_is_failure(result->ending) && process->notices.len)
		emit(process, (struct event){EVENT_OUTPUT, .text = buf_span(&process->notices)});
	/* The limit was the runner's own, and not ours. */
	if (result->ending == ENDING_TIMED_OUT)
		emit(process, (struct event){EVENT_DEADLINE, .test = test});
	emit(process,
	     (struct event){EVENT_END, .test = test, .ending = result->ending,
			    .seconds = result->seconds, .in_child = true,
			    .left_steps_out = ending_is_failure(result->ending) &&
					      described_left_steps_out(process->suite, test,
								       buf_span(&result->output)),
			    .wait_status = result->wait_status,
			    .text = result->ending == ENDING_PASSED
					    ? span_of("")
					    : span_trim(buf_span(&result->text))});
	result_release(own);
}

static bool is_complete(const struct described_process *process, int test)
{
	const struct described_result *result = &process->results[test];

	return result->ending == ENDING_CRASHED ||
	       (size_t)result->reports >= process->suite->tests.items[test].ids.len;
}

void result_conclude(struct described_process *process, int test, bool wait)
{
	struct described_result *result = &process->results[test];

	if (!result->wanted || result->concluded || !is_complete(process, test))
		return;
	/* A test that has the process to itself waits for the report, at no cost. */
	if (wait && in_children(process) && process->tests.len == 1)
		return;
	if (!wait || !ending_is_failure(result->ending))
		emit_end(process, test);
	else if (result->announced)
		emit(process, (struct event){EVENT_UNCLEAR, .test = test});
}

static void run_again_alone(struct described_process *process, int test)
{
	withhold(process, test);
	result_announce(process, test);
	emit(process, (struct event){EVENT_UNCLEAR, .test = test});
}

static void finish_test(struct described_process *process, int test, bool stopped)
{
	const struct described_result *result = &process->results[test];
	bool accounted = !process->suite->description->report.file || process->has_read_report;

	if (result->concluded || test == process->current || test == process->crashed ||
	    !result->reports)
		return;
	if (!ending_is_failure(result->ending)) {
		if (!stopped)
			emit_end(process, test);
	} else if (stopped) {
		withhold(process, test);
	} else if (process->batch->first_pass && process->tests.len > 1 &&
		   (in_children(process)
			    ? !accounted || result->ending == ENDING_CRASHED || process->notices.len
			    : !result->text.len)) {
		run_again_alone(process, test);
	} else {
		emit_end(process, test);
	}
}

static bool status_agrees(const struct described_process *process, int wait_status)
{
	const struct intvec *statuses = &process->suite->description->failure_statuses;
	bool usual = statuses->len == 0;

	VEC_EACH (status, statuses)
		usual |= WEXITSTATUS(wait_status) == *status;
	return wait_status == 0 || (usual && process->any_failure && !process->failed_at_exit);
}

/* Another process would say as little of them. */
static void give_up_unreported(struct described_process *process, enum ending ending,
			       const char *reason)
{
	VEC_EACH (test, &process->tests) {
		struct described_result *result = &process->results[*test];

		if (result->concluded || result->reports)
			continue;
		result->ending = ending;
		result_add_text(&result->text, span_of(reason));
		emit_end(process, *test);
	}
}

static void emit_unfinished(const struct described_process *process)
{
	if (process->current >= 0 && process->results[process->current].wanted) {
		const struct described_result *result = &process->results[process->current];

		emit(process, (struct event){EVENT_OUTPUT, .text = buf_span(&result->output)});
		emit(process, (struct event){EVENT_OUTPUT, .text = buf_span(&result->text)});
	} else {
		emit(process, (struct event){EVENT_OUTPUT, .text = buf_span(&process->rest)});
	}
}

void results_finish(struct described_process *process, int wait_status, bool stopped)
{
	bool exited = !stopped && WIFEXITED(wait_status);
	bool on_threads = !process->serial && !in_children(process);

	/* First, as what a debugger has printed is about this one. */
	if (process->crashed >= 0 && !stopped)
		result_conclude(process, process->crashed, false);
	if (!process->serial)
		process->current = TEST_NONE;
	VEC_EACH (test, &process->tests)
		finish_test(process, *test, stopped);
	if (exited && wait_status != 0 && !process->any_failure && !process->any_report &&
	    process->current == TEST_NONE &&
	    process->suite->description->tests_run != TESTS_IN_TURN)
		result_emit_entry(process, "(starting the tests)", buf_span(&process->rest), NULL);
	/* Whatever is left must then show which test ends its process. */
	process->suite->careful |= process->batch->first_pass && (on_threads || !exited);
	if (!exited || process->current != TEST_NONE || !status_agrees(process, wait_status)) {
		emit_unfinished(process);
		return;
	}
	if (process->narrowed && process->has_read_report)
		give_up_unreported(process, ENDING_SKIPPED, "not selected");
	else if (!process->any_report && !process->any_suspect)
		give_up_unreported(process, ENDING_ABSENT, "the runner did not report it");
	emit(process, (struct event){.type = EVENT_DONE});
}
