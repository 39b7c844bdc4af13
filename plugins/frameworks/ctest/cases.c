/* Any entry may start GoogleTest programs, and their variables tell them where to report. */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"
#include "frameworks/gtest/gtest.h"
#include "frameworks/gtest/receiver.h"

#include <limits.h>

struct found_case {
	char *name;
	enum ending ending;
	int gpu_error;
	char *text;
};

struct ctest_cases {
	const struct ctest_entry *entry;
	struct gtest_receiver receiver;
	VEC(struct found_case) found;
	struct strmap by_name;
};

/* Ranks and repeats share one result, which is the worst. */
static int identify(void *context, const struct gtest_stream *stream, const char *name)
{
	struct ctest_cases *cases = context;
	char *full = xasprintf("%s/%s", cases->entry->name, name);
	int index = strmap_get(&cases->by_name, full);

	if (index >= 0) {
		free(full);
		return index;
	}
	strmap_set(&cases->by_name, full, (int)cases->found.len);
	VEC_PUSH(&cases->found, (struct found_case){.name = full});
	return (int)cases->found.len - 1;
}

static void record(struct ctest_cases *cases, int index, enum ending ending, struct span text)
{
	struct found_case *item = &cases->found.items[index];

	if (ending_is_failure(item->ending) ||
	    (item->ending == ENDING_PASSED && ending == ENDING_SKIPPED))
		return;
	item->ending = ending;
	string_replace(&item->text, span_dup(text));
}

static void on_event(void *context, const struct gtest_stream *stream, const struct event *event)
{
	struct ctest_cases *cases = context;

	if (event->type == EVENT_END && stream->gpu_error) {
		record(cases, event->test, ENDING_GPU_FAULT, event->text);
		cases->found.items[event->test].gpu_error = stream->gpu_error;
	} else if (event->type == EVENT_END) {
		record(cases, event->test, event->ending, event->text);
	} else if (event->type == EVENT_ENTRY) {
		record(cases, identify(cases, stream, event->name), ENDING_FAILED, event->text);
	}
}

static void drop_flag(struct strvec *argv, const char *flag)
{
	for (size_t i = argv->len; i-- > 1;)
		if (string_starts(argv->items[i], flag))
			strvec_remove(argv, i);
}

static void prepare_rerun(const struct ctest_entry *entry, struct command *command)
{
	const char *asked = env_get(&command->env, "CULPRIT_TEST");
	struct span only = span_of(asked);
	struct buf filter = {0};

	env_unset(&command->env, "GTEST_OUTPUT");
	env_unset(&command->env, "XML_OUTPUT_FILE");
	drop_flag(&command->argv, "--gtest_output");
	/* A set-up or tear-down is not a case, and no filter selects it. */
	if (!span_take(&only, entry->name) || !span_take(&only, "/") ||
	    span_find(only, "TestSuite") || span_starts(only, "Environment."))
		return;
	/* The filter leaves one case, which falls into the first shard. */
	env_unset(&command->env, "GTEST_TOTAL_SHARDS");
	env_unset(&command->env, "GTEST_SHARD_INDEX");
	drop_flag(&command->argv, "--gtest_total_shards");
	drop_flag(&command->argv, "--gtest_shard_index");
	gtest_filter_add(&filter, only);
	env_set(&command->env, "GTEST_FILTER", buf_string(&filter));
	buf_release(&filter);
}

/* On top of the entry's own filter. A failed set-up takes its suite along. */
static void leave_out(const struct ctest_entry *entry, const struct strvec *names,
		      struct command *command)
{
	const char *own = ctest_gtest_flag(entry, "--gtest_filter=");
	struct buf others = {0};
	char *filter;

	VEC_EACH (name, names) {
		struct span rest = span_of(*name), suite;

		if (!span_take(&rest, entry->name) || !span_take(&rest, "/"))
			continue;
		if ((span_find(rest, ".SetUpTestSuite") || span_find(rest, ".TearDownTestSuite")) &&
		    span_split(&rest, '.', &suite)) {
			gtest_filter_add(&others, suite);
			buf_puts(&others, ".*");
		} else {
			gtest_filter_add(&others, rest);
		}
	}
	own = own ? own : env_get(&command->env, "GTEST_FILTER");
	filter = xasprintf("%s%c%s", own ? own : "", own && strchr(own, '-') ? ':' : '-',
			   buf_string(&others));
	env_set(&command->env, "GTEST_FILTER", filter);
	VEC_EACH (word, &command->argv)
		if (string_starts(*word, "--gtest_filter="))
			string_replace(word, xasprintf("--gtest_filter=%s", filter));
	buf_release(&others);
	free(filter);
}

/* On another machine, GoogleTest would find nobody listening and abort. */
static bool may_run_elsewhere(const struct ctest_entry *entry)
{
	VEC_EACH (word, &entry->argv)
		if (word_is_among(span_of(path_name(*word)), " srun jsrun flux -host --host -hosts "
							     "-hostfile --hostfile -machinefile "))
			return true;
	return false;
}

struct ctest_cases *ctest_cases_watch(const struct ctest_entry *entry, const struct batch *batch,
				      struct command *command, const char *agents,
				      struct sink *sink)
{
	struct ctest_cases *cases = xcalloc(1, sizeof(*cases));
	struct error ignored;

	cases->entry = entry;
	cases->receiver = (struct gtest_receiver){
		{identify, on_event, cases}, sink, INT_MAX, .all_at_once = true, .listener = -1};
	if (!batch->first_pass)
		prepare_rerun(entry, command);
	if (batch->excused)
		leave_out(entry, batch->excused, command);
	/* Without the cases, the entry still has its own verdict. */
	if (json_is_true(ctest_property(entry, "WILL_FAIL")) || may_run_elsewhere(entry) ||
	    env_get(&command->env, "GTEST_STREAM_RESULT_TO") ||
	    gtest_receiver_open(&cases->receiver, command, agents, &ignored) != 0)
		fence_preload(command, agents, "exit");
	fence_whole_program(command);
	return cases;
}

void ctest_cases_message(struct ctest_cases *cases, const struct message *message)
{
	gtest_receiver_message(&cases->receiver, message);
}

void ctest_cases_readable(struct ctest_cases *cases)
{
	gtest_receiver_drain(&cases->receiver);
}

static enum ending by_program_result(void *context, const struct gtest_stream *stream, int test)
{
	return stream->passed ? ENDING_SKIPPED : ENDING_FAILED;
}

static void note_cut_short(const struct ctest_cases *cases)
{
	char *text =
		xasprintf("%s: its GoogleTest program ended early, so any later cases did not run",
			  cases->entry->name);

	cases->receiver.sink->emit(
		cases->receiver.sink,
		&(struct event){EVENT_NOTE, .distrusts = true, .text = span_of(text)});
	free(text);
}

static bool names_one_case(const struct ctest_cases *cases)
{
	const char *filter = ctest_gtest_flag(cases->entry, "--gtest_filter=");

	return filter && !strpbrk(filter, "*?:-");
}

static void finish_streams(struct ctest_cases *cases, enum ending entry_ending)
{
	gtest_receiver_drain(&cases->receiver);
	VEC_EACH (source, &cases->receiver.sources) {
		struct gtest_stream *stream = &(*source)->stream;

		if (stream->in_test)
			record(cases, stream->current.test,
			       entry_ending == ENDING_TIMED_OUT ? ENDING_TIMED_OUT : ENDING_CRASHED,
			       span_of("the program ended in this test"));
		if (stream->began && !stream->ended && entry_ending != ENDING_PASSED &&
		    !names_one_case(cases))
			note_cut_short(cases);
		if (stream->began)
			gtest_stream_finish(stream, by_program_result);
	}
}

void ctest_cases_finish(struct ctest_cases *cases, int test, enum ending entry_ending)
{
	const char *filter = ctest_gtest_flag(cases->entry, "--gtest_filter=");
	struct sink *sink = cases->receiver.sink;
	bool shown = entry_ending != ENDING_SKIPPED && entry_ending != ENDING_UNFINISHED;

	finish_streams(cases, entry_ending);
	/* An entry that passes may have run a failing program on purpose. */
	VEC_EACH (item, &cases->found)
		shown &= entry_ending != ENDING_PASSED || !ending_is_failure(item->ending) ||
			 item->gpu_error;
	/* Failed cases would be taken to account for that too. */
	shown &= entry_ending != ENDING_FAILED || !cases->receiver.failed_at_exit;
	/* An entry that names its one case is that case. */
	shown &= cases->found.len > 1 || !filter;
	VEC_EACH (item, &cases->found) {
		if (shown && item->ending != ENDING_UNFINISHED)
			sink->emit(sink, &(struct event){EVENT_FOUND, .test = test,
							 .name = item->name, .ending = item->ending,
							 .gpu_error = item->gpu_error,
							 .text = span_of(item->text)});
		free(item->name);
		free(item->text);
	}
	VEC_RELEASE(&cases->found);
	strmap_release(&cases->by_name);
	gtest_receiver_release(&cases->receiver);
	free(cases);
}
