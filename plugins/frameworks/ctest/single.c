/*
 * An entry that is one GoogleTest case, in a process of its own. As in CTest the whole process is
 * the test, so a pass waits for the exit status, and a failed set-up or tear-down is the entry's.
 */
#include "frameworks/ctest/ctest.h"

#include <math.h>

/* Below these, sharing processes is not worth a word. */
#define LEAST_SAVING_SECONDS 1.0
#define LEAST_SAVING_SHARE 0.1

bool ctest_single_absorbs(struct ctest_single *single, const struct event *event)
{
	switch (event->type) {
	case EVENT_START:
	case EVENT_UNCLEAR:
		return true;
	case EVENT_END:
		/* What goes wrong after a failure is reported apart, or its excuse would cover
		 * that. */
		single->reported = ending_is_failure(event->ending) || event->gpu_error;
		if (!single->reported) {
			single->ending = event->ending;
			buf_add(&single->text, event->text);
		}
		return !single->reported;
	case EVENT_ENTRY:
		if (single->reported)
			return false;
		if (single->ending != ENDING_FAILED)
			buf_truncate(&single->text, 0);
		single->ending = ENDING_FAILED;
		buf_add(&single->text, event->text);
		return true;
	case EVENT_DONE:
		single->done = true;
		return true;
	default:
		return false;
	}
}

void ctest_single_finish(struct ctest_single *single, int test, struct sink *sink)
{
	struct event end = {EVENT_END, .test = test, .text = buf_span(&single->text),
			    .ending = single->ending == ENDING_UNFINISHED ? ENDING_ABSENT
									  : single->ending};

	/* Without an END, the runner blames the signal, the status or the timeout on the test. */
	if (single->done && !single->reported)
		sink->emit(sink, &end);
	if (single->done)
		sink->emit(sink, &(struct event){.type = EVENT_DONE});
	buf_release(&single->text);
}

/* Starting a program, and the GPU, costs at most as much as its quickest entry takes. */
static void note_saving(const struct ctest_suite *suite, struct sink *sink)
{
	double saving = 0, total = 0;
	int entries = 0;
	char *text;

	VEC_EACH (each, &suite->programs) {
		const struct ctest_program *program = *each;

		total += program->alone.seconds;
		if (program->alone.passes > 1) {
			saving += (program->alone.passes - 1) * program->alone.quickest;
			entries += program->alone.passes;
		}
	}
	if (saving < LEAST_SAVING_SECONDS || saving < LEAST_SAVING_SHARE * total)
		return;
	text = xasprintf("%d CTest entries each started their GoogleTest program anew; "
			 "--share-process could save up to %.0f of their %.0f seconds",
			 entries, saving, total);
	sink->emit(sink, &(struct event){EVENT_NOTE, .text = span_of(text)});
	free(text);
}

void ctest_single_count(struct ctest_suite *suite, struct ctest_entry *entry, bool passed,
			double seconds, struct sink *sink)
{
	struct ctest_program *program = entry->program;

	if (entry->counted || !program || entry->whole)
		return;
	entry->counted = true;
	if (passed) {
		program->alone.quickest =
			program->alone.passes++ ? fmin(program->alone.quickest, seconds) : seconds;
		program->alone.seconds += seconds;
	}
	if (--suite->singles_left == 0 && sink && suite->options.repeat.times < 2)
		note_saving(suite, sink);
}
