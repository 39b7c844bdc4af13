/* Says which of a script's steps fail, since the script's own status may stand for any of them. */
#include "agents/fence/fence.h"

#include "agents/common/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WITH_SCRIPT ", and its script with it"

static const char *const driver_remarks[] = {
	[DRIVER_GAVE_UP] = ", after one that it drives",
	[DRIVER_WENT_ON] = ", a while after one that it drives",
	[DRIVER_HAD_OTHERS] = ", after one of several that it drives",
	[DRIVER_UNHEEDED] = ", unheeded, after one that it drives",
};

static const char launchers[] =
	" sh bash dash ash zsh ksh env time timeout flock xargs make gmake ";

static pid_t step; /* this process, unless it is a launcher or inside a step */
static char *channel;
static bool is_one_test, is_inside_step;
static struct command_line own_command;
static bool *keeps_log; /* of a child; shared with the children until they start their program */

static bool is_launcher(const char *program)
{
	char word[NAME_MAX + 3];

	snprintf(word, sizeof(word), " %s ", program);
	return strstr(launchers, word);
}

/* The line goes into the command's output, wherever the step's own has been sent. */
static void write_notice(const char *status, const char *remark, const char *command)
{
	char line[sizeof(own_command.words) + 100];
	int len = snprintf(line, sizeof(line), "culprit: a step ended with status %s%s:%s\n",
			   status, remark, command);
	int fd = open(channel, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return;
	fcntl(fd, F_SETFL, 0);
	while (write(fd, line, (size_t)len) < 0 && errno == EINTR)
		;
	close(fd);
}

static void give_notice(int status, const char *remark, const char *command)
{
	char number[16];

	snprintf(number, sizeof(number), "%d", status);
	write_notice(number, remark, command);
}

static bool is_output_kept(int fd)
{
	struct stat own, commands;

	return fstat(fd, &own) == 0 && !S_ISCHR(own.st_mode) && stat(channel, &commands) == 0 &&
	       (own.st_ino != commands.st_ino || own.st_dev != commands.st_dev);
}

static void report_failure(int status, void *unused)
{
	struct script_fate script;

	if (!(status & 0xff) || getpid() != step || lineage_is_the_command())
		return;
	fflush(NULL);
	script = script_fate(getppid(), &own_command);
	if (script.ignored && is_output_kept(STDOUT_FILENO))
		give_notice(status & 0xff, ", forgiven", own_command.words);
	if (script.ignored)
		return;
	excused_step_failed();
	give_notice(status & 0xff, script.skips ? WITH_SCRIPT : "", own_command.words);
}

/* If its status fails nothing, a later step may still check its log, or what it has left undone. */
static void report_driver(int status, void *unused)
{
	enum driving ending = channel ? driver_ending(status & 0xff) : DRIVES_NOTHING;

	if (status & 0xff)
		shell_ends();
	if (!ending)
		return;
	if ((!(status & 0xff) || script_fate(getppid(), &own_command).ignored) &&
	    !is_output_kept(STDOUT_FILENO) && !is_output_kept(STDERR_FILENO) &&
	    !(keeps_log && *keeps_log))
		ending = DRIVER_UNHEEDED;
	give_notice(status & 0xff, driver_remarks[ending], own_command.words);
}

void step_leaves(int status)
{
	report_driver(status, NULL);
}

void step_starts(const char *path, char *const argv[], char *const env[], bool replaces)
{
	struct command_line command;
	struct stat output;

	if (replaces)
		shell_starts(argv);
	if (keeps_log && replaces && fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode))
		*keeps_log = true;
	if (!channel || !driver_starts_unseen(path, argv, env, replaces))
		return;
	command_line_fill(&command, argv);
	write_notice("unknown", ", like any that it drives", command.words);
}

void step_report_round(const char *program, int round, int status)
{
	char words[NAME_MAX];

	snprintf(words, sizeof(words), " %s #%d", program, round);
	if (is_one_test && driver_is_outside_tests())
		give_notice(status, ", as the shell counts its rounds", words);
}

void step_report_runner(int status)
{
	if (channel && !is_inside_step)
		give_notice(status, "", " the one that wrote the JUnit file");
}

/* A step is the outermost process that is no shell or the like. It may replace its program. */
__attribute__((constructor)) static void step_init(int argc, char **argv)
{
	const char *outer = getenv("CULPRIT_STEP"), *path = getenv("CULPRIT_CHANNEL");
	char own[16];

	is_one_test = getenv("CULPRIT_FENCE_PROGRAM");
	snprintf(own, sizeof(own), "%d", getpid());
	excused_init(is_launcher(program_invocation_short_name));
	if (!path || !(is_one_test || getenv("CULPRIT_FENCE_RUNNER")) || argc < 1 ||
	    !(channel = strdup(path)))
		return;
	command_line_fill(&own_command, argv);
	driver_init(argv);
	if (this_program_is_interpreter()) {
		void *shared = mmap(NULL, sizeof(*keeps_log), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

		keeps_log = shared == MAP_FAILED ? NULL : shared;
	}
	on_exit(report_driver, NULL);
	is_inside_step = outer && strcmp(outer, own) != 0;
	if (!is_one_test || is_inside_step || is_launcher(program_invocation_short_name))
		return;
	step = getpid();
	setenv("CULPRIT_STEP", own, 1);
	on_exit(report_failure, NULL);
}
