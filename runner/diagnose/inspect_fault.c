/* Reads what a GPU fault left behind: core.HOST.PID from the driver, launch.PID from the probe. */
#include "diagnose/inspect.h"

#include "base/files.h"
#include "diagnose/inspect_elf.h"
#include "diagnose/inspect_symbols.h"

#include <unistd.h>

#define DUMP_READING_SECONDS 30.0
#define RECORD_START "launch 1 error "

enum {
	LARGEST_LAUNCH_FILE = 1 << 20,
	MOST_DUMPS_READ = 4, /* the ranks of one job mostly fail alike */
};

struct traces {
	int pid;
	char *dump, *launches; /* file names; either may be NULL */
};

struct trace_list {
	struct traces *items;
	size_t len, cap;
};

struct launch {
	int error; /* 0 when the process ended inside it */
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

static struct traces *traces_of(struct trace_list *list, int pid)
{
	VEC_EACH (traces, list)
		if (traces->pid == pid)
			return traces;
	VEC_PUSH(list, (struct traces){.pid = pid});
	return VEC_LAST(list);
}

static void find_traces(const char *dir, const struct intvec *pids, struct trace_list *list)
{
	struct strvec names = {0};
	int pid;

	dir_list(dir, &names);
	VEC_EACH (name, &names) {
		const char *dot = strrchr(*name, '.');

		if (!dot || !string_to_int(dot + 1, &pid) || !is_wanted(pids, pid))
			continue;
		if (string_starts(*name, "core."))
			string_replace(&traces_of(list, pid)->dump, path_join(dir, *name));
		else if (string_starts(*name, "launch."))
			string_replace(&traces_of(list, pid)->launches, path_join(dir, *name));
	}
	strvec_release(&names);
}

static void trace_list_release(struct trace_list *list)
{
	VEC_EACH (traces, list) {
		free(traces->dump);
		free(traces->launches);
	}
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

	launch->error = (int)strtol(record.data + strlen(RECORD_START), NULL, 10);
	while (span_split(&record, '\n', &line)) {
		struct host_frame frame;
		struct span address;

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

/* The launch that failed, or else the only one under way when a dump ended the process. */
static bool read_launch(const struct traces *traces, struct launch *launch)
{
	struct span rest, record, chosen = {0};
	struct buf file = {0};
	int under_way = 0;

	if (traces->launches)
		file_read(traces->launches, LARGEST_LAUNCH_FILE, &file, NULL);
	for (rest = buf_span(&file); span_split(&rest, '\0', &record);) {
		if (!span_starts(record, RECORD_START))
			continue;
		if (!span_starts(record, RECORD_START "000")) {
			chosen = record;
			break;
		}
		chosen = traces->dump && !under_way++ ? record : (struct span){0};
	}
	if (chosen.len)
		parse_launch(chosen, launch);
	buf_release(&file);
	return chosen.len;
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
	bool found = false;

	find_traces(dir, pids, &list);
	VEC_EACH (traces, &list) {
		struct launch launch = {0};

		found = found || traces->dump || read_launch(traces, &launch);
		launch_release(&launch);
	}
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
		    span_starts(line, "The exception was"))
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

static void print_traces(const struct toolbox *tools, const struct traces *traces)
{
	struct span dump = traces->dump ? elf_map(traces->dump) : (struct span){0};
	const char *dumped_kernel = elf_dumped_kernel(dump);
	struct launch launch = {0};
	bool launched = read_launch(traces, &launch), located = false;

	if (traces->dump) {
		printf("\nculprit: GPU core dump of process %d:\n", traces->pid);
		if (tools->cuda_gdb)
			located = print_dump(tools->cuda_gdb, traces->dump);
		else
			printf("culprit: cuda-gdb would give the source line: install the CUDA "
			       "Toolkit's cuda-gdb package, and put it on PATH or set CUDA_HOME\n");
	} else if (launched) {
		putchar('\n');
	}
	print_kernel(launch.kernel || located ? launch.kernel : dumped_kernel);
	if (launched) {
		printf("culprit: host stack of the faulting launch");
		if (launch.error)
			printf(" (CUDA error %d)", launch.error);
		printf(":\n");
		symbols_print_stack(tools, launch.frames.items, launch.frames.len);
	}
	launch_release(&launch);
	elf_unmap(dump);
}

void inspect_fault(const struct toolbox *tools, const char *dir, const struct intvec *pids)
{
	struct trace_list list = {0};
	int dumps = 0;

	find_traces(dir, pids, &list);
	VEC_EACH (traces, &list) {
		if (!traces->dump || ++dumps <= MOST_DUMPS_READ)
			print_traces(tools, traces);
		fflush(stdout);
		if (traces->dump)
			unlink(traces->dump);
		if (traces->launches)
			unlink(traces->launches);
	}
	trace_list_release(&list);
}
