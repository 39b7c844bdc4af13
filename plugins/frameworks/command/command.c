/* Any program: one test, which may describe the tests inside it in JUnit files. */
#include "frameworks/native/native.h"

#include "agents/common/reach.h"
#include "base/files.h"
#include "base/proctree.h"
#include "base/text.h"
#include "frameworks/command/declared_files.h"

#include <limits.h>
#include <sys/wait.h>

struct opaque_process {
	const struct suite_setup *setup;
	struct sink *sink;
	char *only; /* the test inside that the rerun command was asked for */
	bool only_found;
	const char *scratch;
	struct declared_files files;
};

static void add_without_root(struct buf *out, const char *word, const struct suite_setup *setup)
{
	while (*word) {
		const char *below = setup->root ? string_after(word, setup->root) : NULL;

		if (!below && setup->foreign_root)
			below = string_after(word, setup->foreign_root);
		if (below && (*below == '/' || !*below)) {
			buf_putc(out, '.');
			word = below;
		} else {
			buf_putc(out, *word++);
		}
	}
}

static char *name_of(const struct suite_setup *setup)
{
	struct strvec words = {0};
	struct buf text = {0};

	VEC_EACH (word, &setup->command->argv) {
		add_without_root(&text, *word, setup);
		strvec_push_owned(&words, buf_detach(&text));
	}
	shell_join(&text, &words);
	strvec_release(&words);
	return buf_detach(&text);
}

static int open_suite(void **suite, const struct suite_setup *setup, struct listing *listing,
		      struct buf *output, struct error *err)
{
	char *program = command_find_program(setup->command, err);

	if (!program)
		return -1;
	free(program);
	/* Two processes at once would write the same files. */
	VEC_PUSH(&listing->tests,
		 (struct listed_test){.name = name_of(setup),
				      .slots = declares_junit(setup) ? INT_MAX : 0});
	*suite = (void *)setup;
	return 0;
}

static void close_suite(void *suite)
{
}

static void process_free(struct opaque_process *process)
{
	declared_files_release(&process->files);
	free(process->only);
	free(process);
}

/* The name stays in its variable, so that it is one inert word inside any kind of quotes. */
static char *rerun_script(const char *template, const char *variable)
{
	struct buf script = {0};
	char quote = 0;

	for (const char *at = template; *at; at++) {
		if (string_starts(at, "{test}")) {
			buf_printf(&script, "%.1s\"$%s\"%.1s", &quote, variable, &quote);
			at += strlen("{test}") - 1;
			continue;
		}
		if (*at == '\\' && quote != '\'' && at[1])
			buf_putc(&script, *at++);
		else if (*at == quote)
			quote = 0;
		else if (!quote && (*at == '"' || *at == '\''))
			quote = *at;
		buf_putc(&script, *at);
	}
	return buf_detach(&script);
}

static int start(void **out, void *suite, const struct batch *batch, struct command *command,
		 struct sink *sink, struct error *err)
{
	struct opaque_process *process = xcalloc(1, sizeof(*process));
	const struct suite_setup *setup = suite;

	*process = (struct opaque_process){setup, sink, .scratch = batch->scratch};
	if (declared_files_remember(&process->files, setup, batch, err) != 0) {
		process_free(process);
		return -1;
	}
	if (setup->rerun && !batch->first_pass)
		process->only = xstrdup(env_get(&command->env, "CULPRIT_TEST"));
	if (setup->rerun && process->only) {
		strvec_release(&command->argv);
		strvec_push_each(&command->argv, "/bin/sh", "-c");
		strvec_push_owned(&command->argv, rerun_script(setup->rerun, "CULPRIT_TEST"));
	}
	fence_preload(command, setup->agents, "exit");
	fence_whole_program(command);
	if (declares_junit(setup)) {
		env_set(&command->env, "CULPRIT_FENCE_MARKS", batch->scratch);
		declared_files_name(setup, command);
	}
	if (declares_junit(setup) && batch->excused)
		declared_files_name_folders(setup, command);
	sink->emit(sink, &(struct event){.type = EVENT_START});
	*out = process;
	return 0;
}

static void emit_found(void *context, const struct junit_case *test)
{
	struct opaque_process *process = context;

	process->only_found |= string_equals(process->only, test->id);
	process->sink->emit(process->sink, &(struct event){.type = EVENT_FOUND,
							   .name = test->id,
							   .file = *test->file ? test->file : NULL,
							   .ending = test->ending,
							   .seconds = test->duration,
							   .text = test->report,
							   .output = test->output});
}

/* Whether a child may be the runner: a shell's failed, or another's did once there were results. */
static bool has_failed_step(const struct opaque_process *process)
{
	char *step = path_join(process->scratch, "step");
	char *child = path_join(process->scratch, "child");
	bool found = dir_exists(step) || declared_files_precede(&process->files, child);

	free(child);
	free(step);
	return found;
}

static size_t steps_passed_over(const struct opaque_process *process)
{
	struct strvec marks = {0};
	size_t count = 0;

	dir_list(process->scratch, &marks);
	VEC_EACH (mark, &marks)
		count += string_starts(*mark, "passed-");
	strvec_release(&marks);
	return count;
}

static void finish(void *data, int wait_status, bool stopped)
{
	struct opaque_process *process = data;
	const struct command *command = process->setup->command;
	struct event end = {.type = EVENT_END, .ending = ENDING_PASSED};
	struct sink *sink = process->sink;
	struct buf problems = {0}, text = {0};
	struct files_read read =
		declared_files_read(&process->files, emit_found, process, &problems);

	end.by_step = has_failed_step(process);
	end.left_steps_out =
		command_reach(command->cwd, command->argv.items, command->env.items) >= REACH_ENDS;
	/* One of them had failures that are in no declared file, and so were not excused. */
	if (wait_status == 0 && steps_passed_over(process) > read.with_failures)
		wait_status = W_EXITCODE(1, 0);
	if (read.written > 0 && process->files.first_pass)
		declared_files_name_unwritten(&process->files, wait_status != 0, sink, &problems);
	declared_files_restore(&process->files, sink);
	if (read.written == 0 && wait_status == 0 && declares_junit(process->setup) &&
	    !process->only)
		buf_puts(&problems, "the command wrote none of its declared JUnit files\n");
	if (wait_status != 0)
		wait_status_describe(&text, wait_status);
	/* An entry of its own, since the failures that could be read must not account for it. */
	if (problems.len > 0 && !stopped)
		sink->emit(sink, &(struct event){.type = EVENT_ENTRY,
						 .scope = SCOPE_COLLECTION,
						 .name = "JUnit files",
						 .text = buf_span(&problems)});
	if (wait_status != 0)
		end.ending = ENDING_FAILED;
	else if (process->only && read.written > 0 && !process->only_found)
		end.ending = ENDING_ABSENT;
	end.text = buf_span(&text);
	/* Without an END, the runner blames the signal or the timeout on the test. */
	if (!stopped && WIFEXITED(wait_status)) {
		sink->emit(sink, &end);
		sink->emit(sink, &(struct event){.type = EVENT_DONE});
	}
	buf_release(&problems);
	buf_release(&text);
	process_free(process);
}

/* A template that asks nothing of a shell but to split it is given as its words. */
static void own_command(void *suite, const struct listing *listing, const struct intvec *tests,
			const char *part, struct command *command)
{
	const char *template = ((const struct suite_setup *)suite)->rerun;
	struct strvec *argv = &command->argv;

	if (!template || !part)
		return;
	strvec_release(argv);
	split_quoted(template, argv);
	if (!argv->len || strchr(argv->items[0], '=') || strpbrk(template, ";&|<>()$`*?[~#\n")) {
		strvec_release(argv);
		strvec_push_each(argv, "sh", "-c");
		strvec_push_owned(argv, rerun_script(template, "1"));
		strvec_push_each(argv, "sh", part);
		return;
	}
	VEC_EACH (word, argv) {
		struct buf filled = {0};
		const char *rest = *word;

		for (const char *at; (at = strstr(rest, "{test}")); rest = at + strlen("{test}"))
			buf_printf(&filled, "%.*s%s", (int)(at - rest), rest, part);
		buf_puts(&filled, rest);
		string_replace(word, buf_detach(&filled));
	}
}

const struct framework command_framework = {
	.name = "command",
	.open = open_suite,
	.close = close_suite,
	.start = start,
	.finish = finish,
	.own_command = own_command,
};
