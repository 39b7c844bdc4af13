/* One process of the runner: which of the batch's tests it gets, and in what words. */
#include "frameworks/described/described.h"

#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	/* Escaped and joined they must fit one argument, which holds 128 KiB. */
	MOST_BYTES_OF_IDS = 60000,
	CHUNKS_AT_A_TIME = 64
};

static size_t bytes_of_ids(const struct described_test *test)
{
	size_t bytes = 0;

	VEC_EACH (id, &test->ids)
		bytes += strlen(*id) + 1;
	return bytes;
}

static bool can_share(const struct described_process *process, const struct described_test *first,
		      const struct described_test *other)
{
	const struct described_suite *suite = process->suite;

	if (!process->batch->first_pass || !suite->careful)
		return first->select == other->select;
	/* So that a death has one test to blame, and one stack. */
	return suite->description->tests_run == TESTS_IN_TURN ||
	       (suite->description->tests_run == TESTS_ON_THREADS &&
		first->section == other->section);
}

/* Those that are left out go back into the queue. A rerun is for the last of its tests. */
static void choose_tests(struct described_process *process, bool all)
{
	const struct batch *batch = process->batch;
	const struct described_test *tests = process->suite->tests.items;
	int chosen = batch->tests[batch->first_pass ? 0 : batch->count - 1];
	size_t bytes = 0;

	for (size_t i = 0; i < batch->count; i++) {
		int test = batch->tests[i];

		if (!all && test != chosen &&
		    (!can_share(process, &tests[chosen], &tests[test]) ||
		     bytes > MOST_BYTES_OF_IDS))
			continue;
		bytes += bytes_of_ids(&tests[test]);
		process->results[test].wanted = true;
		VEC_PUSH(&process->tests, test);
	}
}

static void deselect(const struct described_process *process, bool only_failures,
		     struct wording *wording)
{
	const struct described_suite *suite = process->suite;
	struct intvec others = {0};

	for (size_t i = 0; i < suite->tests.len; i++)
		if (!process->results[i].wanted && (!only_failures || suite->tests.items[i].failed))
			VEC_PUSH(&others, (int)i);
	wording_add_ids(wording, suite, &suite->description->deselect, &others);
	VEC_RELEASE(&others);
}

static void select_tests(struct described_process *process, struct wording *wording)
{
	const struct described_suite *suite = process->suite;
	const struct batch *batch = process->batch;
	const struct described_test *first = &suite->tests.items[batch->tests[0]];

	process->narrowed = suite->options.narrowed && batch->first_pass &&
			    !(batch->count == 1 && first->surely_selected) &&
			    (process->first || suite->description->deselect.len);
	if (process->narrowed || (process->first && batch->count == suite->enabled)) {
		choose_tests(process, true);
		if (batch->count < suite->enabled)
			deselect(process, false, wording);
		return;
	}
	choose_tests(process, false);
	wording->dropped |= 1U << FLAG_SELECTS | 1U << FLAG_SHARDS | 1U << FLAG_NARROWS |
			    1U << FLAG_INCLUDES | 1U << FLAG_EXCLUDES;
	wording_add_ids(wording, suite, suite->tests.items[process->tests.items[0]].select,
			&process->tests);
	/* A test that another depends on is brought along, and might end this process too. */
	if (batch->first_pass)
		deselect(process, true, wording);
}

static int listen_for_events(struct described_process *process, struct command *command,
			     struct error *err)
{
	const struct described_events *events = &process->suite->description->run.events;
	char *path = path_join(process->batch->scratch, "events");
	char *mode = xasprintf("report:%s", path);
	char *texts = xasprintf("%s\n%s", events->test_ends, events->test_fails);
	int rc = 0;

	if (mkfifo(path, 0600) != 0 ||
	    (process->events = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
		rc = error_errno(err, "cannot make the pipe %s", path);
	else
		process->sink->watch(process->sink, process->events, true);
	env_set(&process->values, "events", path);
	fence_preload(command, process->suite->setup->agents, mode);
	env_set(&command->env, "CULPRIT_FENCE_LINES", texts);
	free(texts);
	free(mode);
	free(path);
	return rc;
}

static void process_free(struct described_process *process)
{
	if (process->events >= 0) {
		process->sink->watch(process->sink, process->events, false);
		close(process->events);
	}
	for (size_t i = 0; i < process->suite->tests.len; i++)
		result_release(&process->results[i]);
	VEC_RELEASE(&process->tests);
	strvec_release(&process->values);
	strvec_release(&process->reader.path);
	buf_release(&process->rest);
	buf_release(&process->notices);
	buf_release(&process->partial_line);
	buf_release(&process->stray);
	free(process->unlisted);
	free(process->results);
	free(process);
}

static void make_words(struct described_process *process, struct command *command)
{
	const struct described_run *run = &process->suite->description->run;
	struct wording wording = {process->first ? 0 : 1U << FLAG_RESULT_FILE};

	if (process->first)
		wording_add(&wording, &run->first_words, &process->values);
	wording_add(&wording, &run->words, &process->values);
	if (process->serial) {
		wording.dropped |= 1U << FLAG_THREADS;
		wording_add(&wording, &run->serial_words, &process->values);
	}
	select_tests(process, &wording);
	wording_apply(&wording, process->suite, command);
}

int described_start(void **out, void *data, const struct batch *batch, struct command *command,
		    struct sink *sink, struct error *err)
{
	struct described_process *process = xcalloc(1, sizeof(*process));
	struct described_suite *suite = data;
	enum process_model model = suite->description->tests_run;

	*process = (struct described_process){
		suite,
		batch,
		sink,
		.results = xcalloc(suite->tests.len, sizeof(*process->results)),
		.first = batch->first_pass && !suite->begun,
		.serial = model == TESTS_IN_TURN ||
			  (model == TESTS_ON_THREADS && (suite->careful || !batch->first_pass)),
		.reader = {suite->description},
		.events = -1,
		.current = TEST_NONE,
		.crashed = TEST_NONE,
	};
	suite->begun |= batch->first_pass;
	strvec_push_array(&process->values, suite->options.values.items);
	env_set(&process->values, "scratch", batch->scratch);
	if (!suite->description->run.events.test_ends) {
		fence_preload(command, suite->setup->agents, "exit");
		env_set(&command->env, "CULPRIT_FENCE_RUNNER", "1");
	} else if (listen_for_events(process, command, err) != 0) {
		process_free(process);
		return -1;
	}
	make_words(process, command);
	if (model == TESTS_IN_CHILDREN) {
		sink->emit(sink, &(struct event){.type = EVENT_HELLO});
		if (process->tests.len == 1)
			result_announce(process, process->tests.items[0]);
		else
			sink->emit(sink, &(struct event){.type = EVENT_UNSEEN});
	}
	*out = process;
	return 0;
}

void described_output(void *data, struct span bytes)
{
	struct described_process *process = data;

	if (process->events < 0)
		follow_bytes(process, bytes);
}

void described_message(void *data, const struct message *message)
{
	struct described_process *process = data;
	struct span bytes;
	int rank;

	if (!fence_unwrap(message, &rank, &bytes))
		return;
	if (span_equals(bytes, FENCE_FAILED_AT_EXIT))
		process->failed_at_exit = true;
	else
		follow_bytes(process, bytes);
}

void described_readable(void *data, int fd)
{
	char chunk[65536];
	ssize_t got;

	for (int i = 0; i < CHUNKS_AT_A_TIME && (got = read(fd, chunk, sizeof(chunk))) > 0; i++)
		follow_bytes(data, (struct span){chunk, (size_t)got});
}

int described_crash_status(void *data, int wait_status)
{
	struct described_process *process = data;

	if (process->suite->description->tests_run == TESTS_IN_CHILDREN) {
		if (process->tests.len > 1)
			return 0;
		report_read(process);
		return process->results[process->tests.items[0]].wait_status;
	}
	if (process->section.died)
		return process->serial ? process->section.wait_status : 0;
	return process->crashed >= 0 ? process->results[process->crashed].wait_status : wait_status;
}

void described_finish(void *data, int wait_status, bool stopped)
{
	struct described_process *process = data;

	if (process->events >= 0)
		described_readable(process, process->events);
	follow_finish(process, stopped);
	report_read(process);
	results_finish(process, wait_status, stopped);
	if (process->first)
		report_copy_files(process);
	process_free(process);
}
