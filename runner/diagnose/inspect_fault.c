/* Reads what a GPU fault left behind: core.HOST.PID from the driver, launch.PID from the probe. */
#include "diagnose/inspect.h"

#include "base/files.h"
#include "diagnose/inspect_elf.h"
#include "diagnose/inspect_symbols.h"

#include <unistd.h>

#define DUMP_READING_SECONDS 30.0
#define RECORD_START "launch 1\n"

enum {
	LARGEST_LAUNCH_FILE = 1 << 20,
	MOST_TRACES_READ = 4, /* the ranks of one job mostly fail alike */
};

struct trace {
	char *path;
	int pid;
	bool is_dump;
};

struct trace_list {
	struct trace *items;
	size_t len, cap;
};

struct launch {
	int error;
	char *kernel;
	VEC(struct host_frame) frames;
};

static bool is_wanted(const struct intvec *pids, int pid)
{
	if (!pids || !pids->len)
		return true;
	VEC_EACH (wanted, pids)
		if (*wanted == pid)
			return true;
	return false;
}

static void find_traces(const char *dir, const struct intvec *pids, struct trace_list *list)
{
	struct strvec names = {0};
	int pid;

	dir_list(dir, &names);
	VEC_EACH (name, &names) {
		const char *dot = strrchr(*name, '.');
		bool is_dump = string_starts(*name, "core.");

		if ((is_dump || string_starts(*name, "launch.")) && string_to_int(dot + 1, &pid) &&
		    is_wanted(pids, pid))
			VEC_PUSH(list, (struct trace){path_join(dir, *name), pid, is_dump});
	}
	strvec_release(&names);
}

static void trace_list_release(struct trace_list *list)
{
	VEC_EACH (trace, list)
		free(trace->path);
	VEC_RELEASE(list);
}

static bool is_instrument(const char *module)
{
	const char *name = path_name(module);

	return string_equals(name, "probe.so") || string_starts(name, "libcupti.so") ||
	       string_starts(name, "libcuda.so");
}

static void parse_launch(struct span record, struct launch *launch)
{
	struct span line;

	while (span_split(&record, '\n', &line)) {
		struct host_frame frame;
		struct span address;

		if (span_take(&line, "error "))
			launch->error = (int)strtol(line.data, NULL, 10);
		if (span_take(&line, "kernel ") && line.len)
			string_replace(&launch->kernel, span_dup(line));
		if (!span_take(&line, "frame ") || !span_split(&line, ' ', &address))
			continue;
		frame = (struct host_frame){span_dup(line), strtoull(address.data, NULL, 16)};
		if (is_instrument(frame.module))
			free(frame.module);
		else
			VEC_PUSH(&launch->frames, frame);
	}
}

static void read_launch(const char *path, struct launch *launch)
{
	struct buf file = {0};
	struct span record;

	file_read(path, LARGEST_LAUNCH_FILE, &file, NULL);
	record = buf_span(&file);
	if (span_take(&record, RECORD_START))
		parse_launch(record, launch);
	buf_release(&file);
}

static void launch_release(struct launch *launch)
{
	VEC_EACH (frame, &launch->frames)
		free(frame->module);
	VEC_RELEASE(&launch->frames);
	free(launch->kernel);
}

bool fault_left_traces(const char *dir, const struct intvec *pids)
{
	struct trace_list list = {0};
	bool found;

	find_traces(dir, pids, &list);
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
	print_kernel(elf_dumped_kernel(dump));
	elf_unmap(dump);
}

static void inspect_launch(const struct toolbox *tools, const char *path)
{
	struct launch launch = {0};

	read_launch(path, &launch);
	if (launch.error) {
		putchar('\n');
		print_kernel(launch.kernel);
		printf("culprit: host stack of the faulting launch (CUDA error %d):\n",
		       launch.error);
		symbols_print_stack(tools, launch.frames.items, launch.frames.len);
	}
	launch_release(&launch);
}

void inspect_fault(const struct toolbox *tools, const char *dir, const struct intvec *pids)
{
	struct trace_list list = {0};

	find_traces(dir, pids, &list);
	for (size_t i = 0; i < list.len; i++) {
		const struct trace *trace = &list.items[i];

		if (i < MOST_TRACES_READ && trace->is_dump)
			inspect_dump(tools, trace->path, trace->pid);
		else if (i < MOST_TRACES_READ)
			inspect_launch(tools, trace->path);
		fflush(stdout);
		unlink(trace->path);
	}
	trace_list_release(&list);
}
