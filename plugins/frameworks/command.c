/* Any program: one test, which may describe the tests inside it in JUnit files. */
#include "frameworks/native/native.h"

#include "base/files.h"
#include "base/proctree.h"
#include "base/text.h"
#include "frameworks/native/xml.h"
#include "model/junit.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A JUnit file as it was before the process started. */
struct earlier_file {
	char *path;
	struct stat status;
	char *copy; /* during a rerun: where its bytes are kept */
};

struct opaque_process {
	const struct suite_setup *setup;
	struct sink *sink;
	bool first_pass;
	char *only; /* the test inside that the rerun command was asked for */
	bool only_found;
	bool found_failure;  /* in the file that is being read */
	size_t failed_files; /* those that it wrote with one */
	const char *scratch;
	VEC(struct earlier_file) earlier;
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

static bool declares_junit(const struct suite_setup *setup)
{
	return setup->junit && setup->junit->len > 0;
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

static void find_junit_files(const struct suite_setup *setup, struct strvec *paths)
{
	if (declares_junit(setup))
		VEC_EACH (pattern, setup->junit)
			files_matching(setup->command->cwd, *pattern, paths);
}

static int copy_file(const char *from, const char *to, struct error *err)
{
	struct buf bytes = {0};
	int rc = file_read(from, INT_MAX, &bytes, err);

	if (rc == 0)
		rc = result_file_write(to, buf_span(&bytes), err);
	buf_release(&bytes);
	return rc;
}

static int remember_files(struct opaque_process *process, const char *scratch, struct error *err)
{
	struct strvec paths = {0};
	int rc = 0;

	find_junit_files(process->setup, &paths);
	for (size_t i = 0; rc == 0 && i < paths.len; i++) {
		struct earlier_file file = {0};

		if (stat(paths.items[i], &file.status) != 0)
			continue;
		file.path = xstrdup(paths.items[i]);
		if (!process->first_pass) {
			file.copy = xasprintf("%s/junit-%zu", scratch, i);
			rc = copy_file(file.path, file.copy, err);
		}
		VEC_PUSH(&process->earlier, file);
	}
	strvec_release(&paths);
	return rc;
}

static void process_free(struct opaque_process *process)
{
	VEC_EACH (file, &process->earlier) {
		free(file->path);
		free(file->copy);
	}
	VEC_RELEASE(&process->earlier);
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

/* The fence knows no braces, so for those it gets the files that the first pass wrote. */
static void name_results(const struct suite_setup *setup, struct command *command)
{
	struct buf lines = {0};

	VEC_EACH (pattern, setup->junit) {
		struct strvec paths = {0};

		if (strchr(*pattern, '{'))
			files_matching(setup->command->cwd, *pattern, &paths);
		else
			buf_printf(&lines, "%s\t%s\n", **pattern == '/' ? "" : setup->command->cwd,
				   *pattern);
		VEC_EACH (path, &paths) {
			char *folder = path_parent(*path);

			buf_printf(&lines, "%s\t%s\n", folder, path_name(*path));
			free(folder);
		}
		strvec_release(&paths);
	}
	env_set(&command->env, "CULPRIT_FENCE_RESULTS", buf_string(&lines));
	buf_release(&lines);
}

/* A script may move its runner's file into place from one of these folders. */
static void pass_over_runners(const struct suite_setup *setup, struct command *command)
{
	const char *temporary = env_get(&command->env, "TMPDIR");
	struct strvec paths = {0}, folders = {0};
	struct buf lines = {0};

	strvec_push_each(&folders, setup->command->cwd, temporary ? temporary : "/tmp");
	find_junit_files(setup, &paths);
	VEC_EACH (path, &paths) {
		char *folder = path_parent(*path);

		strvec_push_unique(&folders, folder);
		free(folder);
	}
	VEC_EACH (folder, &folders)
		buf_printf(&lines, "%s\t*\n", *folder);
	env_set(&command->env, "CULPRIT_FENCE_NEARBY", buf_string(&lines));
	buf_release(&lines);
	strvec_release(&folders);
	strvec_release(&paths);
}

static int start(void **out, void *suite, const struct batch *batch, struct command *command,
		 struct sink *sink, struct error *err)
{
	struct opaque_process *process = xcalloc(1, sizeof(*process));
	const struct suite_setup *setup = suite;

	*process = (struct opaque_process){setup, sink, .first_pass = batch->first_pass,
					   .scratch = batch->scratch};
	if (remember_files(process, batch->scratch, err) != 0) {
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
		name_results(setup, command);
	}
	if (declares_junit(setup) && batch->excused)
		pass_over_runners(setup, command);
	sink->emit(sink, &(struct event){.type = EVENT_START});
	*out = process;
	return 0;
}

static const struct earlier_file *earlier_at(const struct opaque_process *process, const char *path)
{
	VEC_EACH (file, &process->earlier)
		if (strcmp(file->path, path) == 0)
			return file;
	return NULL;
}

static bool is_stale(const struct earlier_file *file)
{
	struct stat now;

	return file && stat(file->path, &now) == 0 && now.st_ino == file->status.st_ino &&
	       now.st_size == file->status.st_size &&
	       memcmp(&now.st_mtim, &file->status.st_mtim, sizeof(now.st_mtim)) == 0 &&
	       memcmp(&now.st_ctim, &file->status.st_ctim, sizeof(now.st_ctim)) == 0;
}

static void emit_found(void *context, const struct junit_case *test)
{
	struct opaque_process *process = context;

	process->found_failure |= ending_is_failure(test->ending);
	process->only_found |= string_equals(process->only, test->id);
	process->sink->emit(process->sink, &(struct event){.type = EVENT_FOUND,
							   .name = test->id,
							   .file = *test->file ? test->file : NULL,
							   .ending = test->ending,
							   .seconds = test->duration,
							   .text = test->report,
							   .output = test->output});
}

/* Gives the number of files that this process wrote. */
static size_t read_junit_files(struct opaque_process *process, struct buf *problems)
{
	struct strvec paths = {0};
	size_t fresh = 0;
	struct error err;

	find_junit_files(process->setup, &paths);
	VEC_EACH (path, &paths) {
		const struct earlier_file *earlier = earlier_at(process, *path);

		if (is_stale(earlier))
			continue;
		fresh++;
		process->found_failure = false;
		if (junit_read(*path, emit_found, process, &err) != 0)
			buf_printf(problems, "%s\n", err.message);
		process->failed_files += process->found_failure;
		if (!process->first_pass && !earlier)
			remove(*path);
	}
	strvec_release(&paths);
	return fresh;
}

static int64_t modified_at(const char *path)
{
	struct stat file;

	return stat(path, &file) ? -1 : file.st_mtim.tv_sec * 1000000000LL + file.st_mtim.tv_nsec;
}

/* Whether a child may be the runner: a shell's failed, or another's did once there were results. */
static bool has_failed_step(const struct opaque_process *process)
{
	char *step = path_join(process->scratch, "step");
	char *child = path_join(process->scratch, "child");
	int64_t failed_at = modified_at(child);
	bool found = dir_exists(step);
	struct strvec paths = {0};

	if (!found && failed_at >= 0)
		find_junit_files(process->setup, &paths);
	VEC_EACH (path, &paths)
		found |= !is_stale(earlier_at(process, *path)) && modified_at(*path) <= failed_at;
	strvec_release(&paths);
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

/* A script that stops at a failure, even an excused one, leaves its later tests unrun. */
static void name_unwritten_files(const struct opaque_process *process, bool failed,
				 struct buf *problems)
{
	struct buf names = {0};

	VEC_EACH (pattern, process->setup->junit) {
		struct strvec paths = {0};
		bool written = false;

		files_matching(process->setup->command->cwd, *pattern, &paths);
		VEC_EACH (path, &paths)
			written |= !is_stale(earlier_at(process, *path));
		if (!written)
			buf_printf(&names, "%s%s", names.len ? ", " : "the command wrote no ",
				   *pattern);
		strvec_release(&paths);
	}
	if (names.len && failed)
		buf_printf(problems, "%s, so some of its tests may not have run\n", names.data);
	if (names.len && !failed) {
		buf_puts(&names, "; that will block any run in which it fails");
		process->sink->emit(process->sink,
				    &(struct event){.type = EVENT_NOTE, .text = buf_span(&names)});
	}
	buf_release(&names);
}

static void restore_files(struct opaque_process *process)
{
	struct error err;

	VEC_EACH (file, &process->earlier) {
		const struct timespec times[] = {file->status.st_atim, file->status.st_mtim};

		if (!file->copy || is_stale(file))
			continue;
		if (copy_file(file->copy, file->path, &err) == 0)
			utimensat(AT_FDCWD, file->path, times, 0);
		else
			process->sink->emit(
				process->sink,
				&(struct event){.type = EVENT_NOTE, .text = span_of(err.message)});
	}
}

static void finish(void *data, int wait_status, bool stopped)
{
	struct opaque_process *process = data;
	struct event end = {.type = EVENT_END, .ending = ENDING_PASSED};
	struct sink *sink = process->sink;
	struct buf problems = {0}, text = {0};
	size_t files = read_junit_files(process, &problems);

	end.by_step = has_failed_step(process);
	/* One of them had failures that are in no declared file, and so were not excused. */
	if (wait_status == 0 && steps_passed_over(process) > process->failed_files)
		wait_status = W_EXITCODE(1, 0);
	if (files > 0 && process->first_pass)
		name_unwritten_files(process, wait_status != 0, &problems);
	restore_files(process);
	if (files == 0 && wait_status == 0 && declares_junit(process->setup) && !process->only)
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
	else if (process->only && files > 0 && !process->only_found)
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
