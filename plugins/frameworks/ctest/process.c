/* One process: an entry as it stands, or a batch of cases that their framework's plugin follows. */
#include "frameworks/ctest/ctest.h"

#include "agents/common/reach.h"
#include "base/clock.h"
#include "base/files.h"

#include <sys/wait.h>

struct ctest_process {
	struct sink inner_sink; /* first, so that its address is the process's */
	struct ctest_suite *suite;
	struct ctest_entry *entry;   /* of the first test; the others have the same properties */
	struct ctest_entry *speaker; /* whose output is arriving */
	const struct batch *batch;
	struct sink *sink;
	struct ctest_claims claims;
	bool holds_locks;
	double started;

	struct command base; /* from which fixture steps start */
	struct intvec set_ups, clean_ups;
	size_t set_ups_done;
	struct ctest_watch watch; /* of the running set-up, and then of the entry */
	bool refused;             /* its tests have been reported as not run */

	struct ctest_cases *cases;
	void *inner;
	struct batch inner_batch;
	bool is_single;
	bool inner_spoke, inner_failed, inner_done;
	struct ctest_single single;
};

static struct ctest_entry *entry_at(struct ctest_suite *suite, int position)
{
	return &suite->entries.items[suite->positions.items[position].entry];
}

static void emit(struct ctest_process *process, struct event event)
{
	process->sink->emit(process->sink, &event);
}

/* CTest's "Not Run", which is a failure. */
static void refuse(struct ctest_process *process, const char *reason)
{
	char *text = xasprintf("Not Run: %s", reason);

	for (size_t i = 0; i < process->batch->count; i++) {
		int test = process->batch->tests[i];

		if (process->batch->first_pass)
			string_replace(&entry_at(process->suite, test)->not_run, xstrdup(reason));
		emit_unrun(process->sink, 0, test, ENDING_FAILED, span_of(text));
	}
	process->refused = true;
	free(text);
}

static char *missing_file(const struct ctest_entry *entry, const struct command *command)
{
	json_t *item;
	size_t i;

	if (!dir_exists(command->cwd))
		return xasprintf("Failed to change working directory to %s", command->cwd);
	json_array_foreach (ctest_property(entry, "REQUIRED_FILES"), i, item) {
		const char *name = json_is_string(item) ? json_string_value(item) : "";
		char *path = path_join(command->cwd, name);
		bool present = file_exists(path) || dir_exists(path);

		free(path);
		if (!present)
			return xasprintf("Unable to find required file: %s", name);
	}
	return NULL;
}

/* Turns the command into the entry's. Gives the reason why it cannot run, or NULL. */
static char *prepare(struct ctest_process *process, struct command *command)
{
	struct ctest_suite *suite = process->suite;
	struct ctest_entry *entry = process->entry;
	const struct ctest_entry *failed = ctest_failed_set_up(suite, entry);
	char *program, *missing;

	if (failed && process->batch->first_pass)
		return xasprintf("Failed test dependencies: %s", failed->name);
	if (entry->argv.len == 0 && entry->depends.len > 0)
		ctest_entry_find_program(suite, entry);
	if (!ctest_entry_command(suite, entry, command))
		return xstrdup("Bad operation in ENVIRONMENT_MODIFICATION");
	/* A set-up that has yet to run may make the files. */
	if (process->set_ups.len == 0 && (missing = missing_file(entry, command)))
		return missing;
	program = entry->argv.len ? program_find(entry->argv.items[0], NULL, NULL) : NULL;
	if (!program && (entry->argv.len == 0 || process->set_ups.len == 0))
		return xstrdup("Unable to find executable");
	free(program);
	if (!ctest_resources_fit(suite, entry, false, &process->claims) &&
	    !ctest_resources_fit(suite, entry, true, &process->claims))
		return xstrdup("Insufficient resources");
	ctest_resources_export(suite, entry, &process->claims, &command->env);
	return NULL;
}

static void hold(struct ctest_process *process, bool wanted)
{
	struct strvec *held = &process->suite->held_locks;
	json_t *lock;
	size_t i;

	if (process->holds_locks == wanted)
		return;
	process->holds_locks = wanted;
	process->entry->running += wanted ? 1 : -1;
	process->suite->busy += (wanted ? 1 : -1) * ctest_processors(process->entry);
	ctest_resources_use(process->suite, &process->claims, wanted ? 1 : -1);
	json_array_foreach (ctest_property(process->entry, "RESOURCE_LOCK"), i, lock) {
		const char *name = json_is_string(lock) ? json_string_value(lock) : "";

		if (wanted)
			strvec_push(held, name);
		else
			strvec_remove(held, (size_t)string_index((const char **)held->items, name));
	}
}

/* Forgets an earlier try, but not the cases before a crash. */
static void note_start(struct ctest_process *process, int test)
{
	struct ctest_entry *entry = entry_at(process->suite, test);

	process->speaker = entry;
	if (!process->batch->first_pass || (entry->started && entry->started_with != test))
		return;
	entry->started = time(NULL);
	entry->started_with = test;
	entry->output.len = entry->printed = 0;
	entry->wait_status = 0;
	entry->failed = false;
}

static void emit_inner(struct sink *sink, const struct event *event)
{
	struct ctest_process *process = (struct ctest_process *)sink;
	struct ctest_entry *entry = process->entry;
	struct event outer = *event;
	char *name = NULL;

	process->inner_done |= event->type == EVENT_DONE;
	process->inner_failed |= event->type == EVENT_ENTRY || ending_is_failure(event->ending);
	if (process->refused ||
	    (process->is_single && ctest_single_absorbs(&process->single, event)))
		return;
	if (event->type == EVENT_START || event->type == EVENT_END || event->type == EVENT_UNCLEAR)
		outer.test = entry->program->outer.items[event->test];
	if (event->type == EVENT_START && entry_at(process->suite, outer.test) != process->speaker)
		note_start(process, outer.test);
	if (event->type == EVENT_ENTRY) {
		outer.name = name = xasprintf(
			"%s/%s", entry->whole ? entry->name : path_name(entry->argv.items[0]),
			event->name);
		entry->failed |= entry->whole && process->batch->first_pass;
	}
	emit(process, outer);
	free(name);
}

static void watch_inner(struct sink *sink, int fd, bool wanted)
{
	struct sink *outer = ((struct ctest_process *)sink)->sink;

	outer->watch(outer, fd, wanted);
}

static int start_inner(struct ctest_process *process, struct command *command, struct error *err)
{
	const struct batch *batch = process->batch;
	const struct ctest_program *program = process->entry->program;
	int *tests = xcalloc(batch->count, sizeof(int)), rc;
	struct command inside;

	for (size_t i = 0; i < batch->count; i++)
		tests[i] = process->suite->positions.items[batch->tests[i]].inner;
	process->is_single = !process->entry->whole && batch->count == 1 &&
			     !process->suite->options.share_process;
	process->inner_batch = *batch;
	process->inner_batch.tests = tests;
	process->inner_sink = (struct sink){emit_inner, watch_inner};
	if (!program->wrapped.path)
		return program->framework->start(&process->inner, program->suite,
						 &process->inner_batch, command,
						 &process->inner_sink, err);
	command_copy(&inside, command);
	ctest_wrapped_command(&program->wrapped, &inside);
	rc = program->framework->start(&process->inner, program->suite, &process->inner_batch,
				       &inside, &process->inner_sink, err);
	if (rc == 0 && (rc = ctest_wrapped_orders(&program->wrapped, process->suite->setup,
						  batch->scratch, &inside, command, err)))
		program->framework->finish(process->inner, 0, true);
	command_release(&inside);
	return rc;
}

/* Turns to the next set-up, or to the entry itself. */
static void begin_step(struct ctest_process *process)
{
	const struct ctest_entry *step = process->entry;

	if (process->set_ups_done < process->set_ups.len)
		step = &process->suite->entries
				.items[process->set_ups.items[process->set_ups_done]];
	ctest_watch_release(&process->watch);
	process->watch = (struct ctest_watch){.entry = step};
	process->started = clock_now();
	if (step == process->entry && (process->cases || process->is_single) && !process->refused)
		emit(process, (struct event){EVENT_START, .test = process->batch->tests[0]});
}

static void process_free(struct ctest_process *process)
{
	hold(process, false);
	command_release(&process->base);
	ctest_watch_release(&process->watch);
	VEC_RELEASE(&process->claims);
	VEC_RELEASE(&process->set_ups);
	VEC_RELEASE(&process->clean_ups);
	free((int *)process->inner_batch.tests);
	free(process);
}

int ctest_start(void **out, void *data, const struct batch *batch, struct command *command,
		struct sink *sink, struct error *err)
{
	struct ctest_process *process = xcalloc(1, sizeof(*process));
	struct ctest_suite *suite = data;
	struct ctest_entry *entry = entry_at(suite, batch->tests[0]);
	char *obstacle;

	*process = (struct ctest_process){
		.suite = suite, .entry = entry, .batch = batch, .sink = sink};
	if (!batch->first_pass) {
		command_copy(&process->base, command);
		ctest_fixture_steps(suite, entry, &process->set_ups, &process->clean_ups);
	}
	*out = process;
	if ((obstacle = prepare(process, command))) {
		refuse(process, obstacle);
		emit(process, (struct event){.type = EVENT_DONE});
		strvec_release(&command->argv);
		process->clean_ups.len = 0;
		free(obstacle);
		return 0;
	}
	note_start(process, batch->tests[0]);
	if (!entry->program) {
		process->cases =
			ctest_cases_watch(entry, batch, command, suite->setup->agents, sink);
	} else if (start_inner(process, command, err) != 0) {
		process_free(process);
		return -1;
	}
	hold(process, true);
	ctest_prepend_set_ups(suite, &process->set_ups, &process->base, true, command);
	begin_step(process);
	return 0;
}

void ctest_output(void *data, struct span bytes)
{
	struct ctest_process *process = data;
	struct ctest_entry *entry = process->entry;
	double limit;

	if (process->batch->first_pass)
		ctest_output_keep(process->suite, process->speaker, bytes);
	if (process->inner && process->watch.entry == entry)
		return;
	limit = ctest_watch_output(&process->watch, bytes);
	if (limit > 0)
		emit(process, (struct event){EVENT_DEADLINE, .test = process->batch->tests[0],
					     .seconds = limit});
}

static void on_set_up_end(struct ctest_process *process, struct span digits)
{
	char *text = span_dup(digits);
	struct buf reason = {0};
	int status = 1;

	string_to_int(text, &status);
	if (ctest_watch_verdict(&process->watch, status, &reason) == ENDING_FAILED &&
	    !process->refused) {
		string_replace(&text, xasprintf("Failed test dependencies: %s",
						process->watch.entry->name));
		refuse(process, text);
	}
	process->set_ups_done++;
	begin_step(process);
	buf_release(&reason);
	free(text);
}

void ctest_message(void *data, const struct message *message)
{
	struct ctest_process *process = data;
	struct span bytes = message->bytes;

	process->inner_spoke |= process->set_ups_done == process->set_ups.len;
	if (process->set_ups_done < process->set_ups.len && span_take(&bytes, "set-up "))
		on_set_up_end(process, bytes);
	else if (process->inner)
		process->entry->program->framework->message(process->inner, message);
	else if (process->cases)
		ctest_cases_message(process->cases, message);
}

void ctest_readable(void *data, int fd)
{
	struct ctest_process *process = data;

	if (process->inner)
		process->entry->program->framework->readable(process->inner, fd);
	else if (process->cases)
		ctest_cases_readable(process->cases);
}

static bool leaves_reach(const struct ctest_process *process)
{
	struct command command;
	bool leaves;

	command_copy(&command, process->suite->setup->command);
	ctest_entry_command(process->suite, process->entry, &command);
	leaves = command_reach(command.cwd, command.argv.items, command.env.items) >= REACH_ENDS;
	command_release(&command);
	return leaves;
}

static void finish_entry(struct ctest_process *process, int wait_status, bool stopped)
{
	bool exited = !stopped && WIFEXITED(wait_status);
	enum ending ending = stopped ? ENDING_TIMED_OUT : ENDING_CRASHED;
	struct ctest_entry *entry = process->entry;
	int test = process->batch->tests[0];
	struct buf reason = {0};
	bool by_expression;

	if (process->refused || process->watch.entry != entry)
		ending = ENDING_UNFINISHED;
	else if (exited)
		ending = ctest_watch_verdict(&process->watch, WEXITSTATUS(wait_status), &reason);
	/* Failed cases would be taken to account for the entry, and they cannot for an expression.
	 */
	by_expression = ending == ENDING_FAILED && !span_starts(buf_span(&reason), "exit status");
	ctest_cases_finish(process->cases, test, by_expression ? ENDING_UNFINISHED : ending);
	entry->failed |= process->batch->first_pass && ending == ENDING_FAILED;
	/* Without an END, the runner blames the signal or the timeout on the test. */
	if (exited && ending != ENDING_UNFINISHED) {
		emit(process, (struct event){EVENT_END, .test = test, .ending = ending,
					     .left_steps_out = ending == ENDING_FAILED &&
							       leaves_reach(process),
					     .text = buf_span(&reason)});
		emit(process, (struct event){.type = EVENT_DONE});
	}
	buf_release(&reason);
}

/* Each case had the entry's whole time limit, but CTest applies it to them all together. */
static void check_total_time(struct ctest_process *process)
{
	double limit = ctest_timeout(process->suite, process->entry);
	struct buf text = {0};

	if (!process->entry->whole || limit <= 0 || clock_now() - process->started <= limit)
		return;
	buf_printf(&text, "the cases together took longer than the entry's limit of %g s", limit);
	emit_inner(&process->inner_sink,
		   &(struct event){EVENT_ENTRY, .scope = SCOPE_PROCESS, .name = "TIMEOUT",
				   .ending = ENDING_TIMED_OUT, .text = buf_span(&text)});
	buf_release(&text);
}

static void finish_inner(struct ctest_process *process, int wait_status, bool stopped)
{
	const struct ctest_program *program = process->entry->program;
	int usual = MAX(program->framework->summary.failure_status, 1);

	if (program->wrapped.path && !process->inner_spoke)
		ctest_wrapper_show_log(process->batch->scratch, process->sink);
	/* A wrapper may have one status for any failure of its program. */
	if (program->wrapped.path && wait_status == program->wrapped.failure_status &&
	    process->inner_failed)
		wait_status = W_EXITCODE(usual, 0);
	program->framework->finish(process->inner, wait_status, stopped);
	/* As when Catch2 has skipped every case. */
	if (process->inner_done && wait_status != 0 && !process->inner_failed &&
	    process->batch->count == (size_t)process->entry->count)
		emit_inner(&process->inner_sink,
			   &(struct event){EVENT_ENTRY, .scope = SCOPE_PROCESS,
					   .name = "exit status",
					   .text = span_of("no case failed, but the program did")});
}

static void finish_single(struct ctest_process *process)
{
	struct ctest_single *single = &process->single;

	if (process->batch->first_pass)
		ctest_single_count(process->suite, process->entry,
				   single->done && single->ending == ENDING_PASSED,
				   clock_now() - process->started, process->sink);
	ctest_single_finish(single, process->batch->tests[0], process->sink);
}

void ctest_finish(void *data, int wait_status, bool stopped)
{
	struct ctest_process *process = data;

	if (process->speaker && process->batch->first_pass && !stopped && wait_status != 0)
		process->speaker->wait_status = wait_status;
	if (process->inner && !stopped && process->batch->first_pass)
		check_total_time(process);
	if (process->inner)
		finish_inner(process, wait_status, stopped);
	else if (process->cases)
		finish_entry(process, wait_status, stopped);
	if (process->is_single)
		finish_single(process);
	if (process->refused && process->holds_locks)
		emit(process, (struct event){.type = EVENT_DONE});
	ctest_run_clean_ups(process->suite, &process->clean_ups, &process->base);
	process_free(process);
}
