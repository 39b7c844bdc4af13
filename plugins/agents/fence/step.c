/* Says which of a script's steps fail, since the script's own status may stand for any of them. */
#include "agents/fence/fence.h"

#include "agents/common/crash.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WITH_SCRIPT ", and its script with it"
#define WITH_DOUBT ", perhaps leaving others out"

static const char *const driver_remarks[] = {
	[DRIVER_GAVE_UP] = ", after one that it drives",
	[DRIVER_WENT_ON] = ", a while after one that it drives",
	[DRIVER_HAD_OTHERS] = ", after one of several that it drives",
};

static const char launchers[] =
	" sh bash dash ash zsh ksh env time timeout flock xargs make gmake ";

static pid_t step; /* this process, unless it is a launcher */
static char *channel;
static bool is_inside_step;
static char name[NAME_MAX + 1];
static char words[400];

static bool is_launcher(const char *program)
{
	char word[NAME_MAX + 3];

	snprintf(word, sizeof(word), " %s ", program);
	return strstr(launchers, word);
}

/* The line goes into the command's output, wherever the step's own has been sent. */
static void give_notice(int status, const char *remark, const char *command)
{
	char line[sizeof(words) + 100];
	int len = snprintf(line, sizeof(line), "culprit: a step ended with status %d%s:%s\n",
			   status, remark, command);
	int fd = open(channel, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return;
	fcntl(fd, F_SETFL, 0);
	while (write(fd, line, (size_t)len) < 0 && errno == EINTR)
		;
	close(fd);
}

static const char *remark_on(struct script_fate script)
{
	return script.skips || script.skips_outside ? WITH_SCRIPT
	       : script.may_skip                    ? WITH_DOUBT
						    : "";
}

/* For a crash, of which the shell tells, and inside a step such as `cmake -E env`, which tells too.
 */
static void report_if_script_ends(int status)
{
	struct script_fate script;

	if (getpid() != step || lineage_is_the_command() ||
	    (is_inside_step && !lineage_started_by_wrappers()))
		return;
	script = script_fate(name, words);
	if (*remark_on(script) && !script.ignored)
		give_notice(status,
			    is_inside_step ? driver_remarks[DRIVER_GAVE_UP] : remark_on(script),
			    words);
}

static void report_failure(int status, void *unused)
{
	struct script_fate script;

	if (status & 0xff && is_inside_step)
		report_if_script_ends(status & 0xff);
	if (!(status & 0xff) || is_inside_step || getpid() != step || lineage_is_the_command())
		return;
	fflush(NULL);
	script = script_fate(name, words);
	if (script.ignored)
		return;
	/* If it wrote the results, a check will run what the outer scripts left out. */
	if (excused_step_failed())
		script.skips_outside = script.may_skip = false;
	give_notice(status & 0xff, remark_on(script), words);
}

static void report_driver(int status, void *unused)
{
	enum driving ending = status & 0xff ? driver_ending() : DRIVES_NOTHING;

	if (ending && !script_fate(name, words).ignored)
		give_notice(status & 0xff, driver_remarks[ending], words);
}

void step_leaves(int status)
{
	if (status & 0xff)
		report_if_script_ends(status & 0xff);
	report_driver(status, NULL);
}

static void report_crash(int number)
{
	report_if_script_ends(128 + number);
}

/* AddressSanitizer ends a program without its exit handlers. */
extern void __asan_set_death_callback(void (*callback)(void))
	__attribute__((weak, visibility("default")));

static void report_sanitizer(void)
{
	report_if_script_ends(1);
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

	snprintf(own, sizeof(own), "%d", getpid());
	excused_init(is_launcher(program_invocation_short_name));
	if (!path || !getenv("CULPRIT_FENCE_PROGRAM") || argc < 1 || !(channel = strdup(path)))
		return;
	snprintf(name, sizeof(name), "%s", program_invocation_short_name);
	/* Whole words only, as half of a secret could not be redacted. */
	for (int i = 0; i < argc && strlen(words) + strlen(argv[i]) + 2 <= sizeof(words); i++)
		snprintf(words + strlen(words), sizeof(words) - strlen(words), " %s",
			 strchr(argv[i], '\n') ? "..." : argv[i]);
	driver_init(argv);
	on_exit(report_driver, NULL);
	is_inside_step = outer && strcmp(outer, own) != 0;
	if (is_launcher(program_invocation_short_name))
		return;
	step = getpid();
	if (!is_inside_step)
		setenv("CULPRIT_STEP", own, 1);
	on_exit(report_failure, NULL);
	crash_when_fatal(report_crash);
	if (__asan_set_death_callback)
		__asan_set_death_callback(report_sanitizer);
}
