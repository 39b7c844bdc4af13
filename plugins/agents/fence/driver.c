/* A driver runs the steps of a test, and may have left some out when it fails. */
#include "agents/fence/fence.h"

#include "agents/common/lasting.h"
#include "agents/common/programs.h"
#include "agents/fence/children.h"
#include "agents/fence/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUILD_TOOLS " make gmake ninja "

/* xargs goes on after any failure but those for which it has these statuses. */
enum {
	XARGS_GAVE_UP = 124,
	XARGS_CHILD_KILLED = 125
};

static pid_t self;
static char *cmake_script;
static bool builds; /* like make: `cmake --build`, or a dashboard script */
static bool is_test_runner, starts_tests, is_torch_launcher, has_script_file;
static bool is_systems_tool, is_shell, is_pools_worker;
static int children;
static bool any_failed;

/* As in `python -u -m coverage run -m pytest`. */
static bool names_tool(char *const argv[], const char *program, const char *modules)
{
	for (char *const *word = argv; *word; word++)
		if ((word <= argv + 1 && strcmp(basename(*word), program) == 0) ||
		    (word > argv && strcmp(word[-1], "-m") == 0 && name_is_among(*word, modules)))
			return true;
	return false;
}

static bool names_test_runner(char *const argv[])
{
	return names_tool(argv, "pytest", " pytest unittest ");
}

/* Such as ldd or pip, which try things that fail as a matter of course. */
static bool names_systems_tool(char *const argv[])
{
	for (argv++; *argv && **argv == '-';)
		argv++;
	return *argv && (strncmp(*argv, "/usr/bin/", 9) == 0 || strncmp(*argv, "/bin/", 5) == 0 ||
			 starts_with_any(basename(*argv), " pip pip3 conda mamba "));
}

void driver_init(char **argv)
{
	self = getpid();
	is_shell = shell_init();
	for (char **word = argv + 1; *word; word++)
		is_pools_worker |= strstr(*word, POOL_HELPER) != NULL;
	has_script_file = argv[1] && strcmp(argv[1], "-c") != 0;
	is_systems_tool = names_systems_tool(argv);
	starts_tests = getenv("CULPRIT_FENCE_RUNNER") && lineage_is_the_command();
	is_test_runner = starts_tests || names_test_runner(argv);
	is_torch_launcher =
		names_tool(argv, "torchrun", " torch.distributed.run torch.distributed.launch ");
	if (is_shell || (!is_test_runner && this_program_is_interpreter()))
		children_init();
	if (strcmp(basename(argv[0]), "ctest") == 0)
		for (char **word = argv; *word; word++)
			builds |= strncmp(*word, "-S", 2) == 0 || strcmp(*word, "--script") == 0;
	if (strcmp(basename(argv[0]), "cmake") != 0)
		return;
	builds = argv[1] && strcmp(argv[1], "--build") == 0;
	for (; *argv && !cmake_script; argv++)
		if (strncmp(*argv, "-P", 2) == 0 && ((*argv)[2] || argv[1]))
			cmake_script = lasting_copy((*argv)[2] ? *argv + 2 : argv[1]);
}

bool driver_starts_tests(void)
{
	return starts_tests;
}

/* It starts one program and no more, and which of its ranks fails first is chance. */
static bool launches_ranks(void)
{
	return is_torch_launcher || lineage_is_among(MPI_LAUNCHERS);
}

/* As a server ends when it is no longer needed, or a pipe's writer. */
static bool is_helpers_end(int status)
{
	return WIFSIGNALED(status) && (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGPIPE);
}

static void weigh_end(pid_t pid, int status)
{
	struct child *child = children_note_end(pid, status);
	bool counts = false;

	if (!status)
		return;
	if (child && is_helpers_end(status))
		shell_note_helpers_end(status);
	else if (child && is_pools_worker && driver_is_outside_tests())
		rounds_report_alone(child);
	else if (child)
		counts = is_shell ? shell_weigh_failure(child) || child->is_output_kept
				  : !launches_ranks();
	if (counts)
		children_note_failure(child);
	/* A pool's worker or server is never told what a failure leads to. */
	if (is_pools_worker || (child && child->leaves_reach))
		step_report_stop(status, child, counts || !is_shell);
}

void driver_reaped(pid_t pid, int status)
{
	int saved = errno;

	weigh_end(pid, status);
	if (getpid() == self) {
		children++;
		any_failed |= status != 0;
	}
	errno = saved;
}

/* Such a script cannot be read for what it would have done otherwise. */
static bool is_interpreter_of_steps(void)
{
	return !is_test_runner && program_runs_scripts(self) && !launches_ranks();
}

/* Its caller may still fail the test by what it printed, or by what it did not make. */
static bool gave_up_quietly(void)
{
	if (cmake_script)
		return any_failed && !cmake_script_is_through(cmake_script, children);
	return (shell_gave_up(0) || (children_any_ended_badly() && is_interpreter_of_steps())) &&
	       (!is_systems_tool || lineage_is_the_command());
}

static enum driving own_ending(int status)
{
	if (children_are_too_many() && (status || any_failed))
		return DRIVER_GAVE_UP;
	if (!status)
		return gave_up_quietly() ? DRIVER_GAVE_UP : DRIVES_NOTHING;
	if (shell_gave_up(status) || ((status == XARGS_GAVE_UP || status == XARGS_CHILD_KILLED) &&
				      lineage_is_among(" xargs ")))
		return DRIVER_GAVE_UP;
	if (cmake_script)
		return children && !cmake_script_is_through(cmake_script, children)
			       ? DRIVER_GAVE_UP
			       : DRIVES_NOTHING;
	/* The outermost speaks for them all. */
	if (builds || lineage_is_among(BUILD_TOOLS))
		return program_is_among(getppid(), BUILD_TOOLS) ? DRIVES_NOTHING : DRIVER_GAVE_UP;
	return (children_any_ended_badly() || children_any_unfinished()) &&
			       is_interpreter_of_steps()
		       ? DRIVER_GAVE_UP
		       : DRIVES_NOTHING;
}

static bool runs_tests(pid_t pid)
{
	char text[1024], *words[16] = {0};
	ssize_t len;
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/cmdline", pid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	len = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[len > 0 ? len : 0] = '\0';
	for (ssize_t at = 0, count = 0; at < len && count < 15;
	     at += (ssize_t)strlen(text + at) + 1)
		words[count++] = text + at;
	return names_test_runner(words);
}

bool driver_is_outside_tests(void)
{
	for (pid_t above = getppid(); above > 1;) {
		bool is_keeper;
		pid_t next = lineage_describe(above, &is_keeper);

		if (is_keeper)
			return true;
		if (runs_tests(above))
			return false;
		above = next;
	}
	return true;
}

enum driving driver_ending(int status)
{
	enum driving ending = getpid() == self ? own_ending(status) : DRIVES_NOTHING;

	if (!ending || lineage_started_by_wrappers())
		return ending;
	/* The driver above this one may be exempt, or see nothing but its success. */
	if (driver_is_outside_tests() || (status && shell_gave_up(status) && has_script_file))
		return ending;
	return DRIVES_NOTHING;
}
