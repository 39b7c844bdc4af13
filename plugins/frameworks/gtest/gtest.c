/* GoogleTest: runs a batch of cases in one process and follows its event stream. */
#include "frameworks/gtest/gtest.h"

#include "base/files.h"
#include "frameworks/gtest/receiver.h"

#include <sys/wait.h>

/* One argument or variable holds at most 128 KiB. */
enum {
	LONGEST_ARGUMENT = 100000
};

struct gtest_process {
	struct gtest_suite *suite;
	struct gtest_receiver receiver;
	struct sink *sink;
	bool keeps_details;
	int only_twin;    /* the case that it was given of several with one name, or -1 */
	char *results;    /* the folder that gets its XML */
	bool *wanted;     /* by case */
	VEC(bool *) seen; /* by rank, then by case */
	enum ending *xml_endings;
};

static bool recognises(const struct command *command)
{
	return command_links(command) == LINKS_GTEST;
}

static void case_release(struct gtest_case *item)
{
	if (item->details) {
		strvec_release(&item->details->attributes);
		strvec_release(&item->details->properties);
		free(item->details->failures);
	}
	free(item->details);
	if (item->position < 0)
		free(item->name);
}

static void close_suite(void *data)
{
	struct gtest_suite *suite = data;

	VEC_EACH (item, &suite->cases)
		case_release(item);
	VEC_EACH (entry, &suite->entries)
		case_release(entry);
	VEC_RELEASE(&suite->cases);
	VEC_RELEASE(&suite->entries);
	VEC_RELEASE(&suite->listed);
	VEC_RELEASE(&suite->sorted);
	strmap_release(&suite->by_name);
	gtest_options_release(&suite->options);
	free(suite->program);
	free(suite);
}

static int open_suite(void **out, const struct suite_setup *setup, struct listing *listing,
		      struct buf *output, struct error *err)
{
	struct gtest_suite *suite = xcalloc(1, sizeof(*suite));

	suite->setup = setup;
	if (gtest_options_read(&suite->options, setup, err) != 0 ||
	    gtest_list(suite, listing, output, err) != 0) {
		close_suite(suite);
		return -1;
	}
	gtest_filter_prepare(suite);
	listing->stop_after = suite->options.fail_fast;
	*out = suite;
	return 0;
}

static bool *seen_by(struct gtest_process *process, int rank)
{
	while (process->seen.len <= (size_t)rank)
		VEC_PUSH(&process->seen, NULL);
	if (!process->seen.items[rank]) {
		process->seen.items[rank] = xcalloc(process->suite->cases.len + 1, sizeof(bool));
		for (int i = 0; i < process->only_twin; i++)
			process->seen.items[rank][i] = process->suite->cases.items[i].has_twin;
	}
	return process->seen.items[rank];
}

static int identify(void *context, const struct gtest_stream *stream, const char *name)
{
	struct gtest_process *process = context;
	int index = gtest_next_case(process->suite, name, seen_by(process, stream->rank));

	if (index < 0)
		return GTEST_UNLISTED;
	return process->wanted[index] ? process->suite->cases.items[index].position
				      : GTEST_UNWANTED;
}

static void keep_entry(struct gtest_suite *suite, const struct event *event)
{
	const char *dot = strrchr(event->name, '.');
	struct gtest_case entry;

	VEC_EACH (known, &suite->entries)
		if (strcmp(known->name, event->name) == 0)
			return;
	entry = (struct gtest_case){xstrdup(event->name), dot ? (int)(dot - event->name) : 0,
				    .position = -1, .details = xcalloc(1, sizeof(*entry.details))};
	strvec_push_each(&entry.details->attributes, "name", dot ? dot + 1 : event->name);
	entry.details->failures = span_dup(event->text);
	VEC_PUSH(&suite->entries, entry);
}

static void relay(void *context, const struct gtest_stream *stream, const struct event *event)
{
	struct gtest_process *process = context;
	struct gtest_suite *suite = process->suite;

	if (process->keeps_details && event->type == EVENT_ENTRY)
		keep_entry(suite, event);
	else if (process->keeps_details && event->ending == ENDING_FAILED)
		string_replace(
			&suite->cases.items[suite->listed.items[event->test]].details->failures,
			span_dup(event->text));
	process->sink->emit(process->sink, event);
}

static void process_free(struct gtest_process *process)
{
	gtest_receiver_release(&process->receiver);
	VEC_EACH (seen, &process->seen)
		free(*seen);
	VEC_RELEASE(&process->seen);
	free(process->results);
	free(process->wanted);
	free(process->xml_endings);
	free(process);
}

static int add_filter(const struct gtest_process *process, const char *scratch,
		      struct strvec *flags, struct error *err)
{
	struct buf filter = {0};
	char *flag, *path;
	int rc = 0;

	gtest_filter(process->suite, process->wanted, &filter);
	if (filter.len == 0)
		return 0;
	flag = xasprintf("--gtest_filter=%s", filter.data);
	if (filter.len < LONGEST_ARGUMENT) {
		strvec_push(flags, flag);
	} else {
		path = path_join(scratch, "gtest-flags");
		rc = file_write(path, span_of(flag), err);
		strvec_pushf(flags, "--gtest_flagfile=%s", path);
		free(path);
	}
	buf_release(&filter);
	free(flag);
	return rc;
}

static bool *cases_at(const struct gtest_suite *suite, const int *positions, size_t count)
{
	bool *wanted = xcalloc(suite->cases.len + 1, sizeof(bool));

	for (size_t i = 0; i < count; i++)
		wanted[suite->listed.items[positions[i]]] = true;
	return wanted;
}

/* The filter selects every case of the name, and sharding then leaves the one. */
static void choose_twin(struct gtest_process *process, int position, struct strvec *env)
{
	const struct gtest_suite *suite = process->suite;
	int chosen = suite->listed.items[position], twins = 0, earlier = 0;
	const char *name = suite->cases.items[chosen].name;
	struct strvec changes = {0};

	if (!suite->cases.items[chosen].has_twin || strpbrk(name, GTEST_FILTER_SPECIALS))
		return;
	for (int i = strmap_get(&suite->by_name, name); i >= 0;
	     i = suite->cases.items[i].next_twin) {
		twins++;
		earlier += i < chosen;
	}
	process->only_twin = chosen;
	strvec_pushf(&changes, "GTEST_TOTAL_SHARDS=%d", twins);
	strvec_pushf(&changes, "GTEST_SHARD_INDEX=%d", earlier);
	env_apply(env, &changes);
	strvec_release(&changes);
}

static int start(void **out, void *data, const struct batch *batch, struct command *command,
		 struct sink *sink, struct error *err)
{
	struct gtest_process *process = xcalloc(1, sizeof(*process));
	struct gtest_suite *suite = data;
	struct strvec flags = {0};
	int rc;

	*process = (struct gtest_process){
		.suite = suite,
		.receiver = {{identify, relay, process},
			     sink,
			     (int)batch->count,
			     batch->launched,
			     .listener = -1},
		.sink = sink,
		.only_twin = -1,
		.keeps_details = batch->first_pass && suite->options.output,
		.results = path_join(batch->scratch, "gtest-results"),
		.wanted = cases_at(suite, batch->tests, batch->count),
	};
	gtest_options_apply(&suite->options, command);
	if (batch->count == 1)
		choose_twin(process, batch->tests[0], &command->env);
	strvec_pushf(&flags, "--gtest_output=xml:%s/", process->results);
	rc = add_filter(process, batch->scratch, &flags, err);
	gtest_pass_flags(suite, command, &flags);
	strvec_release(&flags);
	if (rc == 0)
		rc = gtest_receiver_open(&process->receiver, command, suite->setup->agents, err);
	if (rc != 0)
		process_free(process);
	else
		*out = process;
	return rc;
}

static void on_message(void *data, const struct message *message)
{
	gtest_receiver_message(&((struct gtest_process *)data)->receiver, message);
}

static void on_readable(void *data, int fd)
{
	gtest_receiver_drain(&((struct gtest_process *)data)->receiver);
}

static void read_xml(struct gtest_process *process)
{
	if (process->xml_endings)
		return;
	process->xml_endings = xcalloc(process->suite->cases.len + 1, sizeof(enum ending));
	gtest_read_results(process->suite, process->results, process->xml_endings,
			   process->keeps_details);
}

static enum ending ending_in_xml(void *context, const struct gtest_stream *stream, int test)
{
	struct gtest_process *process = context;

	if (test < 0 || !stream->ended)
		return ENDING_UNFINISHED;
	read_xml(process);
	return process->xml_endings[process->suite->listed.items[test]];
}

/* Skips the batch's cases that did not start: those of one test suite, or all of them. */
static void skip_unstarted(struct gtest_process *process, int rank, const char *only_suite,
			   struct span reason)
{
	const bool *seen = seen_by(process, rank);

	for (size_t i = 0; i < process->suite->cases.len; i++) {
		const struct gtest_case *item = &process->suite->cases.items[i];

		if (process->wanted[i] && !seen[i] &&
		    (!only_suite ||
		     span_equals((struct span){item->name, item->suite_len}, only_suite)))
			emit_unrun(process->sink, rank, item->position, ENDING_SKIPPED, reason);
	}
}

static void finish_stream(struct gtest_process *process, struct gtest_stream *stream, bool stopped)
{
	const struct gtest_parts *environment = &stream->environment_set_up;

	if (stream->ended && !stream->any_suite && environment->as_failures.len > 0)
		skip_unstarted(process, stream->rank, NULL,
			       span_trim(buf_span(&environment->last_message)));
	/* Otherwise every new process would die there too, and the later suites would never run. */
	if (!stopped && !stream->ended && stream->suite.len > 0 && !stream->suite_has_tests)
		skip_unstarted(process, stream->rank, stream->suite.data,
			       span_of("the process died in SetUpTestSuite"));
	gtest_stream_finish(stream, ending_in_xml);
}

static void finish(void *data, int wait_status, bool stopped)
{
	struct gtest_process *process = data;
	bool any = false, all_ended = true, all_passed = true;

	gtest_receiver_drain(&process->receiver);
	VEC_EACH (source, &process->receiver.sources) {
		struct gtest_stream *stream = &(*source)->stream;

		if (!stream->began)
			continue;
		if (wait_status == 0 && !stopped)
			gtest_stream_exited_well(stream);
		finish_stream(process, stream, stopped);
		any = true;
		all_ended &= stream->ended;
		all_passed &= stream->passed;
	}
	if (process->keeps_details)
		read_xml(process);
	/* A failed run exits with 1, or with 0 where main or a wrapper drops the result. */
	if (any && all_ended && WIFEXITED(wait_status) &&
	    WEXITSTATUS(wait_status) <= (!all_passed && !process->receiver.failed_at_exit))
		VEC_EACH (source, &process->receiver.sources)
			if ((*source)->stream.began)
				process->sink->emit(
					process->sink,
					&(struct event){EVENT_DONE,
							.rank = (*source)->stream.rank});
	tree_remove(process->results);
	process_free(process);
}

static int conclude(void *data, const struct first_result *results, struct conclusion *conclusion,
		    struct error *err)
{
	const struct gtest_suite *suite = data;

	return gtest_write_results(suite, suite->options.output, -1, results, err);
}

static void plain_command(void *data, const struct listing *listing, const struct intvec *tests,
			  struct command *command)
{
	const struct gtest_suite *suite = data;
	bool *wanted = cases_at(suite, tests->items, tests->len);
	struct buf filter = {0};

	gtest_options_apply(&suite->options, command);
	gtest_filter(suite, wanted, &filter);
	if (filter.len > 0 && suite->takes_flags)
		strvec_pushf(&command->argv, "--gtest_filter=%s", filter.data);
	else if (filter.len > 0)
		env_set(&command->env, "GTEST_FILTER", filter.data);
	buf_release(&filter);
	free(wanted);
}

const struct framework gtest_framework = {
	.name = "gtest",
	.in_own_main = true,
	.summary = {"[==========] {total} tests ran.\n[  PASSED  ] {passed} tests.\n<[  SKIPPED ] "
		    "{skipped} tests.\n><[  FAILED  ] {failed} tests.\n>"},
	.recognises = recognises,
	.open = open_suite,
	.close = close_suite,
	.start = start,
	.message = on_message,
	.readable = on_readable,
	.finish = finish,
	.conclude = conclude,
	.plain_command = plain_command,
};
