/*
 * Reads what a fault left behind: core.HOST.PID from the driver, launch.PID from the probe, and
 * crash.PID, signal.NUMBER.PID or stopped.PID from the recorder of crashes.
 */
#include "diagnose/inspect.h"

#include "base/elf.h"
#include "base/files.h"
#include "base/proctree.h"
#include "diagnose/gpu_dump.h"
#include "diagnose/inspect_symbols.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DUMP_READING_SECONDS 30.0

enum {
	LARGEST_RECORD = 1 << 20,
	SHELL_SIGNAL_BASE = 128,
	MOST_TRACES_READ = 4, /* the ranks of one job mostly fail alike */
};

enum trace_kind {
	TRACE_DUMP,
	TRACE_LAUNCH,
	TRACE_CRASH,
	TRACE_STOP,
	TRACE_NONE
};

struct trace {
	char *path;
	int pid;
	enum trace_kind kind;
};

struct trace_list {
	struct trace *items;
	size_t len, cap;
};

struct record {
	int error, signal;
	char *kernel;
	struct buf text;
};

/* A script may run a program in order to see it crash, and then it does not pass that on. */
static bool ended_command(const char *name, int wait_status)
{
	int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status)
					      : WEXITSTATUS(wait_status) - SHELL_SIGNAL_BASE;
	char start[32];

	snprintf(start, sizeof(start), "signal.%d.", number);
	return string_starts(name, start);
}

/* An earlier one is of a program that the test itself stopped. */
static bool is_stop_of_ours(const char *name, const struct fault_scene *scene)
{
	char *path = path_join(scene->dir, name);
	struct stat status;
	bool ours = scene->stopped_at && string_starts(name, "stopped.") &&
		    stat(path, &status) == 0 && status.st_mtime >= scene->stopped_at - 1;

	free(path);
	return ours;
}

static enum trace_kind kind_of(const char *name, const struct fault_scene *scene)
{
	if (is_stop_of_ours(name, scene))
		return TRACE_STOP;
	if (string_starts(name, "core."))
		return TRACE_DUMP;
	if (string_starts(name, "launch."))
		return TRACE_LAUNCH;
	return string_starts(name, "crash.") || ended_command(name, scene->wait_status)
		       ? TRACE_CRASH
		       : TRACE_NONE;
}

/* Of a script's programs that crashed, the last one gave it its exit status. */
static int compare_traces(const void *a, const void *b)
{
	const struct trace *left = a, *right = b;

	if (left->kind != right->kind)
		return (int)left->kind - (int)right->kind;
	return left->kind == TRACE_CRASH ? right->pid - left->pid : left->pid - right->pid;
}

static void find_traces(const struct fault_scene *scene, struct trace_list *list)
{
	struct strvec names = {0};
	int pid;

	dir_list(scene->dir, &names);
	VEC_EACH (name, &names) {
		enum trace_kind kind = kind_of(*name, scene);

		if (kind != TRACE_NONE && string_to_int(strrchr(*name, '.') + 1, &pid) &&
		    (!scene->pid || pid == scene->pid))
			VEC_PUSH(list, (struct trace){path_join(scene->dir, *name), pid, kind});
	}
	if (list->len)
		qsort(list->items, list->len, sizeof(*list->items), compare_traces);
	strvec_release(&names);
}

static void trace_list_release(struct trace_list *list)
{
	VEC_EACH (trace, list)
		free(trace->path);
	VEC_RELEASE(list);
}

static void parse_record(struct span text, struct record *record)
{
	struct span line;

	while (span_split(&text, '\n', &line)) {
		if (span_take(&line, "error "))
			record->error = (int)strtol(line.data, NULL, 10);
		if (span_take(&line, "signal "))
			record->signal = (int)strtol(line.data, NULL, 10);
		if (span_take(&line, "kernel ") && line.len)
			string_replace(&record->kernel, span_dup(line));
	}
}

static void read_record(const char *path, const char *first_line, struct record *record)
{
	struct buf file = {0};
	struct span text;

	file_read(path, LARGEST_RECORD, &file, NULL);
	text = buf_span(&file);
	if (span_take(&text, first_line))
		buf_add(&record->text, text);
	parse_record(buf_span(&record->text), record);
	buf_release(&file);
}

static void record_release(struct record *record)
{
	buf_release(&record->text);
	free(record->kernel);
}

bool fault_left_traces(const struct fault_scene *scene)
{
	struct trace_list list = {0};
	bool found;

	find_traces(scene, &list);
	found = list.len;
	trace_list_release(&list);
	return found;
}

/* False if cuda-gdb gave no frame. */
static bool print_dump(const char *cuda_gdb, const char *path)
{
	const struct command_options options = {.timeout = DUMP_READING_SECONDS};
	struct command command = {0};
	struct command_result result;
	struct buf output = {0};
	struct span rest, line, last = {0};
	struct error err;
	bool framed = false;

	debugger_command(cuda_gdb, &command);
	/* From its own folder, as gdb's versions disagree on how to quote a path. */
	command.cwd = path_parent(path);
	strvec_push(&command.argv, "-ex");
	strvec_pushf(&command.argv, "target cudacore %s", path_name(path));
	strvec_push_each(&command.argv, "-ex", "bt 32");
	if (command_run(&command, &options, &output, &result, &err) != 0)
		buf_puts(&output, err.message);
	for (rest = buf_span(&output); span_split(&rest, '\n', &line);) {
		/* It shows the innermost frame on opening the dump, and again in the trace. */
		bool frame = span_starts(line, "#");

		if (span_starts(line, "#0 ") && span_find(rest, "#0  "))
			continue;
		if (frame || span_find(line, "CUDA Exception") || span_find(line, "CUDA kernel") ||
		    span_find(line, "CUDA_EXCEPTION") || span_starts(line, "The exception was"))
			printf("%.*s\n", SPAN_ARGS(line));
		framed |= frame;
		last = line.len ? line : last;
	}
	if (!framed)
		printf("culprit: cuda-gdb could not read the dump: %.*s\n",
		       SPAN_ARGS(result.timed_out ? span_of("it took too long") : last));
	buf_release(&output);
	command_release(&command);
	return framed;
}

static void print_kernel(const char *symbol)
{
	char *name = symbol ? symbol_demangle(symbol) : NULL;

	if (name)
		printf("culprit: faulting kernel: %s\n", name);
	free(name);
}

static void inspect_dump(const struct toolbox *tools, const char *path, int pid)
{
	struct span dump;

	printf("\nculprit: GPU core dump of process %d:\n", pid);
	if (!tools->cuda_gdb)
		printf("culprit: cuda-gdb would give the source line: install the CUDA Toolkit's "
		       "cuda-gdb package, and put it on PATH or set CUDA_HOME\n");
	else if (print_dump(tools->cuda_gdb, path))
		return;
	dump = elf_map(path);
	print_kernel(gpu_dump_kernel(dump));
	elf_unmap(dump);
}

static void inspect_launch(const struct toolbox *tools, const char *memos, const char *path)
{
	struct record launch = {0};

	read_record(path, "launch 1\n", &launch);
	if (launch.error) {
		putchar('\n');
		print_kernel(launch.kernel);
		printf("culprit: host stack of the faulting launch (CUDA error %d):\n",
		       launch.error);
		symbols_print_stack(tools, memos, buf_span(&launch.text));
	}
	record_release(&launch);
}

static void inspect_crash(const struct toolbox *tools, const struct fault_scene *scene,
			  const char *path, bool after_dump)
{
	struct record crash = {0};
	struct buf how = {0};

	read_record(path, "crash 1\n", &crash);
	/* The driver aborts once it has written a dump. */
	if (crash.signal && !(after_dump && crash.signal == SIGABRT)) {
		wait_status_describe(&how, W_EXITCODE(0, crash.signal));
		printf("\nculprit: host stack of the %s: killed by %s\n",
		       scene->interpreted ? "interpreter" : "crash", buf_string(&how));
		symbols_print_stack(tools, scene->memos, buf_span(&crash.text));
	}
	buf_release(&how);
	record_release(&crash);
}

void stopped_python_stacks(const char *dir, int pid, struct buf *out)
{
	char *path = xasprintf("%s/stopped-python.%d", dir, pid);

	file_read(path, LARGEST_RECORD, out, NULL);
	free(path);
}

/* Python's stacks come first, as looking up the others may take longer than there is. */
static void inspect_stop(const struct toolbox *tools, const struct fault_scene *scene,
			 const struct trace *trace)
{
	struct record stop = {0};
	struct buf python = {0};

	stopped_python_stacks(scene->dir, trace->pid, &python);
	printf("\n%s", buf_string(&python));
	fflush(stdout);
	read_record(trace->path, "crash 1\n", &stop);
	if (scene->interpreted)
		printf("culprit: host stack of the interpreter: process %d\n", trace->pid);
	else
		printf("Thread 1 (process %d):\n", trace->pid);
	symbols_print_stack(tools, scene->memos, buf_span(&stop.text));
	buf_release(&python);
	record_release(&stop);
}

void inspect_fault(const struct toolbox *tools, const struct fault_scene *scene)
{
	struct trace_list list = {0};

	find_traces(scene, &list);
	for (size_t i = 0; i < list.len; i++) {
		const struct trace *trace = &list.items[i];

		if (i < MOST_TRACES_READ && trace->kind == TRACE_DUMP)
			inspect_dump(tools, trace->path, trace->pid);
		else if (i < MOST_TRACES_READ && trace->kind == TRACE_LAUNCH)
			inspect_launch(tools, scene->memos, trace->path);
		else if (i < MOST_TRACES_READ && trace->kind == TRACE_STOP)
			inspect_stop(tools, scene, trace);
		else if (i < MOST_TRACES_READ)
			inspect_crash(tools, scene, trace->path, list.items[0].kind == TRACE_DUMP);
		fflush(stdout);
		unlink(trace->path);
	}
	trace_list_release(&list);
}
