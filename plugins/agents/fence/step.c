/* Says which of a script's steps fail, since the script's own status may stand for any of them. */
#include "agents/fence/fence.h"

#include "agents/common/hash.h"
#include "agents/common/lasting.h"
#include "agents/common/memo.h"
#include "agents/common/programs.h"
#include "agents/common/reach.h"
#include "agents/fence/children.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LAUNCHERS " sh bash dash ash zsh ksh env time timeout flock xargs make gmake "
#define BEFORE_UNSEEN ", and what drives the next is out of sight"
#define WITH_SCRIPT ", and its script with it"

static const char *const driver_remarks[] = {
	[DRIVER_GAVE_UP] = ", after one that it drives",
	[DRIVER_UNHEEDED] = ", unheeded, after one that it drives",
};

static pid_t self;
static char *channel;
static bool is_inside_step;
static struct command_line own_command;

/* The line goes into the command's output, wherever the step's own has been sent. */
static void write_notice(const char *status, const char *remark, const char *command)
{
	char line[sizeof(own_command.words) + 200];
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

static enum output output_of(int fd)
{
	struct stat own, commands;

	if (fstat(fd, &own) != 0 || S_ISCHR(own.st_mode) || stat(channel, &commands) != 0 ||
	    (own.st_ino == commands.st_ino && own.st_dev == commands.st_dev))
		return OUTPUT_NOT_KEPT;
	return S_ISREG(own.st_mode) ? OUTPUT_TO_FILE : OUTPUT_TO_PIPE;
}

static bool is_output_kept(int fd)
{
	return output_of(fd) != OUTPUT_NOT_KEPT;
}

static void report_failure(int status, void *unused)
{
	struct script_fate script;

	if (!(status & 0xff) || getpid() != self || lineage_is_the_command())
		return;
	fflush(NULL);
	script = script_fate(getppid(), own_command.name, own_command.words);
	if (script.ignored && is_output_kept(STDOUT_FILENO))
		give_notice(status & 0xff, ", forgiven", own_command.words);
	if (script.ignored)
		return;
	excused_step_failed();
	give_notice(status & 0xff, script.skips ? WITH_SCRIPT : "", own_command.words);
}

/* A driver that exits 0 may still be judged by what it printed or made. */
static void report_children(int status)
{
	if (children_any_failed() && getpid() == self && driver_is_outside_tests())
		children_report(!status);
}

/* If its status fails nothing, a later step may still check its log, or what it has left undone. */
static void report_driver(int status, void *unused)
{
	enum driving ending = channel ? driver_ending(status & 0xff) : DRIVES_NOTHING;

	report_children(status & 0xff);
	if (!ending)
		return;
	if ((!(status & 0xff) ||
	     script_fate(getppid(), own_command.name, own_command.words).ignored) &&
	    !is_output_kept(STDOUT_FILENO) && !is_output_kept(STDERR_FILENO) &&
	    !children_keep_log())
		ending = DRIVER_UNHEEDED;
	give_notice(status & 0xff, driver_remarks[ending], own_command.words);
}

void step_leaves(int status)
{
	report_driver(status, NULL);
}

/* A script starts the same few programs many times, and each look at one costs system calls. */
static enum reach reach_of(char *const argv[], char *const env[])
{
	bool is_anywhere = argv && *argv && (**argv == '/' || !strchr(*argv, '/'));
	uint64_t is_whole = is_anywhere ? hash_text(hash_text(HASH_START, "reach"), *argv) : 0;
	enum reach reach;

	if (memo_has(MEMO_START, is_whole))
		return REACH_WHOLE;
	reach = command_reach("", argv, env);
	if (reach == REACH_WHOLE)
		memo_add(MEMO_START, is_whole);
	return reach;
}

/* Before it starts, since a script that gives up may still succeed, or never be waited for. */
static void report_if_unseen(char *const argv[], char *const env[], enum reach least)
{
	struct command_line command;
	int saved = errno;

	if (channel && reach_of(argv, env) >= least && driver_is_outside_tests()) {
		command_line_fill(&command, argv);
		write_notice("unknown", BEFORE_UNSEEN, command.words);
	}
	errno = saved;
}

/* Another user can open neither the agent nor the channel. */
void step_changes_user(uid_t user)
{
	/* The first are judged by their words, and helpers such as apt's run no tests. */
	if (name_is_among(program_invocation_short_name, CONFINERS) ||
	    strncmp(program_invocation_name, "/usr/lib/", strlen("/usr/lib/")) == 0)
		return;
	if (channel && user != (uid_t)-1 && user != geteuid() && driver_is_outside_tests())
		write_notice("unknown", BEFORE_UNSEEN, own_command.words);
}

/* Unlike a runner of test programs, a shell or an interpreter will weigh how the child ends. */
void step_starts_child(char *const argv[], char *const env[])
{
	report_if_unseen(argv, env, driver_starts_tests() ? REACH_ENDS : REACH_ENDS_AT_SCRIPT);
}

void step_gives_way(char *const argv[], char *const env[])
{
	pid_t own = getpid();

	if (own != self) {
		if (children_are_followed())
			children_add(own, argv, env, output_of(STDOUT_FILENO));
		step_starts_child(argv, env);
		return;
	}
	/* It will have no other chance to tell. */
	if (shell_gave_up(0))
		step_leaves(1);
	else
		report_children(1);
	report_if_unseen(argv, env, REACH_ENDS);
}

void step_report_child(const struct child *child, const char *label)
{
	char command[sizeof(own_command.words) + 64];

	snprintf(command, sizeof(command), " %s%s", *child->words ? child->words + 1 : child->name,
		 label);
	give_notice(child->status, ", as its parent counts the rounds", command);
}

void step_report_stop(int status, const struct child *child, bool is_heeded)
{
	if (driver_is_outside_tests())
		give_notice(child_status(status),
			    is_heeded ? BEFORE_UNSEEN : ", unheeded" BEFORE_UNSEEN,
			    child ? child->words : own_command.words);
}

void step_report_runner(int status)
{
	if (channel && !is_inside_step)
		give_notice(status, "", " the one that wrote the JUnit file");
}

/* A step is the outermost process that is no shell or the like. It may replace its program. */
void step_init(int argc, char **argv)
{
	const char *outer = getenv("CULPRIT_STEP"), *path = getenv("CULPRIT_CHANNEL");
	bool is_one_test = getenv("CULPRIT_FENCE_PROGRAM");
	bool is_launcher = name_is_among(program_invocation_short_name, LAUNCHERS);
	char own[16];

	self = getpid();
	snprintf(own, sizeof(own), "%d", self);
	excused_init(is_launcher);
	if (!path || !(is_one_test || getenv("CULPRIT_FENCE_RUNNER")) || argc < 1 ||
	    !(channel = lasting_copy(path)))
		return;
	command_line_fill(&own_command, argv);
	driver_init(argv);
	on_exit(report_driver, NULL);
	is_inside_step = outer && strcmp(outer, own) != 0;
	if (!is_one_test || is_inside_step || is_launcher)
		return;
	setenv("CULPRIT_STEP", own, 1);
	on_exit(report_failure, NULL);
}
