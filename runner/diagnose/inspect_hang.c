/* Where the processes of a test that timed out stand. */
#include "diagnose/inspect.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/keeper.h"
#include "base/proctree.h"
#include "device/vendor.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#define GPU_QUESTION_SECONDS 3.0
#define DEBUGGER_SECONDS 20.0

enum {
	LARGEST_PROC_FILE = 1 << 20,
	MOST_LISTED = 64,
	MOST_DEBUGGED = 8,
	STACK_BYTES_EACH = 16 << 10,
	BUSY_PERCENT = 10,
};

/* A child whose output waits in memory, so that several can work at once. */
struct errand {
	struct keeper keeper;
	int output;
	bool started;
};

struct process {
	int pid;
	char *name, *rank;
	char state;
	struct errand debugger;
};

static void errand_start(struct errand *errand, struct keeper_job job)
{
	job.output = errand->output = memfd_create("errand", MFD_CLOEXEC);
	errand->started = job.output >= 0 && keeper_start(&errand->keeper, &job, NULL) == 0;
	if (!errand->started && job.output >= 0)
		close(job.output);
}

static void errand_finish(struct errand *errand, double deadline, struct buf *output)
{
	struct pollfd ended = {errand->keeper.reports, POLLIN, 0};
	struct exit_report report = {0};
	char chunk[4096];
	ssize_t got;

	if (!errand->started)
		return;
	while (report.pid != errand->keeper.child &&
	       poll(&ended, 1, (int)(MAX(deadline - clock_now(), 0) * 1000)) > 0 &&
	       keeper_read_report(&errand->keeper, &report))
		;
	keeper_end(&errand->keeper);
	while ((got = pread(errand->output, chunk, sizeof(chunk), (off_t)output->len)) > 0)
		buf_append(output, chunk, (size_t)got);
	close(errand->output);
}

static void read_proc(int pid, const char *file, struct buf *out)
{
	char *path = xasprintf("/proc/%d/%s", pid, file);

	buf_truncate(out, 0);
	file_read(path, LARGEST_PROC_FILE, out, NULL);
	free(path);
}

/* Asks about the GPUs that the process was given, in a child that exits afterwards. */
static int tell_gpu_activity(void *pid)
{
	struct devices devices = {0};
	struct strvec env = {0};
	struct buf variables = {0};
	struct span rest, variable;
	int busiest = -1;

	read_proc(*(pid_t *)pid, "environ", &variables);
	for (rest = buf_span(&variables); span_split(&rest, '\0', &variable);)
		strvec_push_owned(&env, span_dup(variable));
	buf_release(&variables);
	environ = env.items;
	devices.vendor = vendor_find(&env);
	if (devices.vendor)
		devices.vendor->discover(&devices, &env);
	for (size_t i = 0; devices.vendor && i < devices.gpus.len; i++) {
		int percent = devices.vendor->busy_percent(i);

		busiest = MAX(busiest, percent);
	}
	if (busiest >= BUSY_PERCENT)
		printf("culprit: hang: the GPU is busy (%d%% in use)\n", busiest);
	else if (busiest >= 0)
		printf("culprit: hang: the GPU is idle\n");
	devices_release(&devices);
	return 0;
}

/* Returns whether it is busy. */
static bool print_gpu_activity(pid_t pid)
{
	struct errand errand = {0};
	struct buf answer = {0};
	bool busy;

	errand_start(&errand, (struct keeper_job){.function = tell_gpu_activity,
						  .argument = &pid,
						  .discard_stderr = true});
	errand_finish(&errand, clock_now() + GPU_QUESTION_SECONDS, &answer);
	fputs(buf_string(&answer), stdout);
	busy = strstr(buf_string(&answer), "is busy");
	buf_release(&answer);
	return busy;
}

static char *rank_in(struct span environment)
{
	static const char *const variables[] = {
		"RANK=", "OMPI_COMM_WORLD_RANK=", "PMI_RANK=", "PMIX_RANK="};
	struct span entry;

	while (span_split(&environment, '\0', &entry))
		for (size_t i = 0; i < COUNT_OF(variables); i++)
			if (span_take(&entry, variables[i]))
				return span_dup(entry);
	return NULL;
}

/* False for one that has ended. */
static bool describe_process(int pid, struct process *process)
{
	struct buf text = {0};
	const char *open, *close;
	bool alive;

	read_proc(pid, "stat", &text); /* "123 (name) S ..." */
	open = strchr(buf_string(&text), '(');
	close = strrchr(buf_string(&text), ')');
	alive = open && close > open && close[1] && close[2] != 'Z';
	if (alive) {
		*process = (struct process){.pid = pid, .state = close[2]};
		process->name = xstrndup(open + 1, (size_t)(close - open - 1));
		read_proc(pid, "environ", &text);
		process->rank = rank_in(buf_span(&text));
	}
	buf_release(&text);
	return alive;
}

static bool is_compiler(const char *name)
{
	static const char *const names[] = {
		"nvcc", "ptxas",   "cicc",  "nvlink", "cudafe++", "fatbinary", "hipcc", "llc",
		"cc1",  "cc1plus", "lto1",  "gcc",    "g++",      "cc",        "c++",   "ld",
		"lld",  "ld.lld",  "ninja", "make",   "ccache",   "sccache",   NULL};

	return string_index(names, name) >= 0 || string_starts(name, "clang");
}

static bool deserves_stack(const struct process *process)
{
	static const char *const waiters[] = {"sh",    "bash",    "dash",           "env",
					      "sleep", "timeout", "culprit-keeper", NULL};

	return !is_compiler(process->name) && string_index(waiters, process->name) < 0;
}

static void start_debugger(const char *debugger, struct process *process)
{
	struct command command = {0};

	debugger_command(debugger, &command);
	/* cuda-gdb starts out in a running kernel, if there is one. */
	strvec_push_each(&command.argv, "-ex", "bt 8");
	strvec_push_each(&command.argv, "-ex", "thread apply all -ascending -s bt 40", "-p");
	strvec_pushf(&command.argv, "%d", process->pid);
	errand_start(&process->debugger, (struct keeper_job){.command = &command});
	command_release(&command);
}

static bool starts_thread(struct span line)
{
	return span_starts(line, "Thread ") && line.data[line.len - 1] == ':';
}

/* False if there were none. */
static bool print_stacks(struct process *process, double deadline)
{
	struct span rest, line;
	struct buf output = {0};
	size_t printed = 0;
	bool wanted;

	errand_finish(&process->debugger, deadline, &output);
	rest = buf_span(&output);
	/* The first trace is either a kernel's, or a thread's that comes again. */
	wanted = span_find(rest, "<<<");
	while (printed < STACK_BYTES_EACH && span_split(&rest, '\n', &line)) {
		/* The driver's own threads always wait. */
		if (starts_thread(line))
			wanted = span_starts(line, "Thread 1 ") || !span_find(line, " \"cuda");
		if (wanted && (starts_thread(line) || span_starts(line, "#")))
			printed += (size_t)printf("%.*s\n", SPAN_ARGS(line));
	}
	if (!printed && span_find(buf_span(&output), "ptrace"))
		printf("culprit: the debugger may not attach here: allow ptrace, as with "
		       "docker's --cap-add SYS_PTRACE, for native stacks\n");
	buf_release(&output);
	return printed;
}

static const char *state_text(char state)
{
	switch (state) {
	case 'R':
		return "running";
	case 'D':
		return "waiting in the kernel";
	case 'T':
	case 't':
		return "stopped";
	default:
		return "sleeping";
	}
}

static bool print_process(struct process *process, double deadline)
{
	bool shown;

	printf("culprit: hang: process %d (%s)", process->pid, process->name);
	if (process->rank)
		printf(", rank %s", process->rank);
	printf(": %s\n", state_text(process->state));
	shown = print_stacks(process, deadline);
	fflush(stdout);
	return shown;
}

/* Ranks come first, as only the first few processes get a debugger. */
static size_t list_processes(pid_t root, struct process listed[MOST_LISTED])
{
	struct intvec pids = {0};
	size_t count = 0, ranks = 0;

	VEC_PUSH(&pids, root);
	proctree_descendants(root, &pids);
	for (size_t i = 0; i < pids.len && count < MOST_LISTED; i++) {
		struct process process;
		size_t at;

		if (!describe_process(pids.items[i], &process))
			continue;
		at = process.rank ? ranks++ : count;
		memmove(&listed[at + 1], &listed[at], (count++ - at) * sizeof(process));
		listed[at] = process;
	}
	VEC_RELEASE(&pids);
	return count;
}

bool inspect_hang(const struct toolbox *tools, pid_t root)
{
	struct process listed[MOST_LISTED];
	size_t count = list_processes(root, listed), debugged = 0;
	const struct process *compiler = NULL;
	const char *debugger = tools->debugger;
	bool shown = false;
	double deadline;

	putchar('\n');
	if (print_gpu_activity(root) && tools->cuda_gdb)
		debugger = tools->cuda_gdb;
	/* The last is the deepest: the compiler itself rather than the build tool above it. */
	for (size_t i = 0; i < count; i++)
		compiler = is_compiler(listed[i].name) ? &listed[i] : compiler;
	if (compiler)
		printf("culprit: hang: a compiler is running: %s (process %d)\n", compiler->name,
		       compiler->pid);
	if (!debugger)
		printf("culprit: install gdb for the native stacks of all threads of a test that "
		       "hangs\n");
	for (size_t i = 0; debugger && i < count; i++)
		if (deserves_stack(&listed[i]) && debugged++ < MOST_DEBUGGED)
			start_debugger(debugger, &listed[i]);
	deadline = clock_now() + DEBUGGER_SECONDS;
	for (size_t i = 0; i < count; i++) {
		shown |= print_process(&listed[i], deadline);
		free(listed[i].name);
		free(listed[i].rank);
	}
	return shown;
}
