/* Says which of a script's steps fail, since the script's own status may stand for any of them. */
#include "agents/fence/fence.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	LONGEST_COMMAND = 2048
};

static const char launchers[] =
	" sh bash dash ash zsh ksh env time timeout flock xargs make gmake ";

static pid_t step;
static char *channel; /* NULL inside a step */
static char name[NAME_MAX + 1];
static char words[400];

static bool is_launcher(const char *program)
{
	char word[NAME_MAX + 3];

	snprintf(word, sizeof(word), " %s ", program);
	return strstr(launchers, word);
}

/* What the script says on the lines that are most like the step's command. */
struct reading {
	bool errexit;
	char looped[32]; /* the variable of the latest `for` */
	int best;        /* how many of the step's words they hold */
	bool ignored;    /* each discards the status */
	bool fatal;      /* one of them ends the script when it fails */
	bool skips;      /* and then leaves commands out */
	bool chained;    /* the latest command is one of them, and has a check after `&&` */
};

static bool has_word(const char *line, const char *word, size_t len)
{
	for (const char *at = line; len && (at = memmem(at, strlen(at), word, len)); at++)
		if ((at == line || strchr(" \t\"'/(;", at[-1])) && strchr(" \t\n\"');", at[len]))
			return true;
	return false;
}

static int words_in(const char *line)
{
	int count = has_word(line, name, strlen(name));

	for (const char *word = strchrnul(words + 1, ' '); *word; word = strchrnul(word + 1, ' '))
		count += has_word(line, word + 1, strcspn(word + 1, " "));
	return count;
}

static bool starts_with_any(const char *line, const char *commands)
{
	char word[16];

	snprintf(word, sizeof(word), " %.*s ", (int)strcspn(line, " \t\n;"), line);
	return strstr(commands, word);
}

/* As in "set -eu", "set +e" or "#!/bin/sh -e". */
static void read_options(struct reading *reading, const char *line)
{
	for (const char *at = line; (at = strpbrk(at, "-+")); at++) {
		size_t len = strspn(at + 1, "abcefhlmnouvxE");

		if ((at == line || at[-1] == ' ') && strchr(" \n", at[len + 1]) &&
		    (memchr(at + 1, 'e', len) || strncmp(at + 1, "o errexit", 9) == 0))
			reading->errexit = *at == '-';
	}
}

static bool checks_nothing(const char *command)
{
	return starts_with_any(command, " set echo exit cd popd fi esac } ");
}

/* Unlike `cd build && runner`. */
static bool is_idle(const char *line)
{
	const char *next = strstr(line, "&&");

	for (; next && checks_nothing(line); next = strstr(line, "&&"))
		line = next + 2 + strspn(next + 2, " \t\n");
	return checks_nothing(line);
}

/* As in `for each in a b; do ./$each`, where no word is the step's. */
static bool runs_loop_variable(const struct reading *reading, const char *line)
{
	const char *program = line, *name_at;
	size_t len = strlen(reading->looped);

	if (starts_with_any(line, " do "))
		program += 2 + strspn(line + 2, " \t");
	name_at = memchr(program, '$', strcspn(program, " \t="));
	if (!len || !name_at)
		return false;
	name_at += strspn(name_at, "${");
	return strncmp(name_at, reading->looped, len) == 0 && strchr(" \t\"}", name_at[len]);
}

static bool assigns(const char *command)
{
	size_t word = strcspn(command, " \t");

	return memchr(command, '=', word) &&
	       strchr("|", command[word + strspn(command + word, " \t")]);
}

/* As in `runner && passed=1 || passed=0`. */
static bool is_bookkeeping(const char *command)
{
	return checks_nothing(command) || starts_with_any(command, " true : break ") ||
	       assigns(command);
}

/* `set -e` heeds only the last command of `a && b`. */
static bool ends_chain(const char *line)
{
	const char *last = line;

	for (const char *next; (next = strstr(last, "&&"));)
		last = next + 2;
	return last == line || words_in(last) == words_in(line);
}

/* Whether the part of `a && b && c` that is most like the step has a check after it. */
static bool breaks_chain(const char *line)
{
	char part[LONGEST_COMMAND];
	bool breaks = false;
	int best = 0;

	/* A condition may well be false. */
	if (starts_with_any(line, " if elif while until ! "))
		return false;
	for (const char *end = line; end; line = end ? end + 2 : line) {
		int count;

		line += strspn(line, " \t\n");
		end = strstr(line, "&&");
		snprintf(part, sizeof(part), "%.*s", (int)(end ? end - line : INT_MAX), line);
		count = checks_nothing(part) ? 0 : words_in(part);
		breaks = count <= best && (breaks || (best && !is_bookkeeping(part)));
		best = count > best ? count : best;
	}
	return breaks;
}

static void read_command(struct reading *reading, const char *line)
{
	const char *otherwise;
	int count;

	line += strspn(line, " \t\n");
	if (starts_with_any(line, " set ") || strncmp(line, "#!", 2) == 0)
		read_options(reading, line);
	if (starts_with_any(line, " for "))
		sscanf(line, "for %31s", reading->looped);
	if (!*line || *line == '#')
		return;
	/* A chain whose status nobody takes is a condition, as in `has_gpu && ./gpu_tests`. */
	if (!starts_with_any(line, " fi esac } ")) {
		reading->skips |= reading->chained && strstr(line, "$?");
		reading->chained = false;
	}
	if (is_idle(line))
		return;
	reading->skips |= reading->fatal;
	count = words_in(line) + runs_loop_variable(reading, line);
	if (!count || count < reading->best)
		return;
	if (count > reading->best) {
		reading->best = count;
		reading->ignored = true;
		reading->fatal = reading->skips = false;
	}
	otherwise = strstr(line, "|| ");
	reading->chained = breaks_chain(line);
	reading->skips |= reading->chained && otherwise &&
			  (starts_with_any(otherwise + 3, " exit ") || assigns(otherwise + 3));
	reading->ignored &= strstr(line, "|| true") || strstr(line, "|| :");
	reading->fatal |= strstr(line, "|| exit") ||
			  (reading->errexit && !strstr(line, "||") && ends_chain(line) &&
			   !starts_with_any(line, " if elif while until ! "));
}

/* Commands end at a semicolon, or at a line's end that has no backslash or `&&`. */
static void read_script(struct reading *reading, FILE *script)
{
	char command[LONGEST_COMMAND];
	size_t len = 0;

	for (int byte = 0; script && byte != EOF;) {
		byte = getc(script);
		if (byte == '\n' && len && command[len - 1] == '\\') {
			command[len - 1] = ' ';
		} else if (byte == '\n' && len > 1 && memcmp(command + len - 2, "&&", 2) == 0) {
			continue;
		} else if (byte == EOF || byte == '\n' ||
			   (byte == ';' && !memchr(command, '#', len))) {
			command[len] = '\0';
			read_command(reading, command);
			len = 0;
		} else if (len + 1 < sizeof(command)) {
			command[len++] = (char)byte;
		}
	}
	if (script)
		fclose(script);
	reading->skips |= reading->chained;
}

/* The shell may have left the folder that its script was named from, but keeps the file open. */
static FILE *open_script(void)
{
	static const int descriptors[] = {255, 10}; /* bash's, and the other shells' */
	struct stat status;
	char path[64];

	for (size_t i = 0; i < sizeof(descriptors) / sizeof(*descriptors); i++) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", getppid(), descriptors[i]);
		if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
			return fopen(path, "re");
	}
	return NULL;
}

/* The parent's first operand is its script, as a file or as text. */
static struct reading read_parent(void)
{
	struct reading reading = {0};
	char path[64], *word = NULL;
	bool is_text = false;
	size_t room = 0;
	FILE *parent;

	snprintf(path, sizeof(path), "/proc/%d/cmdline", getppid());
	parent = fopen(path, "re");
	for (int i = 0; parent && getdelim(&word, &room, '\0', parent) > 0; i++) {
		if (!i || !*word || *word == '-' || strcmp(word, "pipefail") == 0) {
			read_options(&reading, word);
			is_text |= *word == '-' && word[1] != '-' && strchr(word, 'c');
			continue;
		}
		read_script(&reading, is_text ? fmemopen(word, strlen(word), "r") : open_script());
		break;
	}
	if (parent)
		fclose(parent);
	free(word);
	return reading;
}

/* The line goes into the command's output, wherever the step's own has been sent. */
static void give_notice(int status, bool ends_script, const char *command)
{
	char line[sizeof(words) + 80];
	int len = snprintf(line, sizeof(line), "culprit: a step ended with status %d%s:%s\n",
			   status, ends_script ? ", and its script with it" : "", command);
	int fd = open(channel, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return;
	fcntl(fd, F_SETFL, 0);
	while (write(fd, line, (size_t)len) < 0 && errno == EINTR)
		;
	close(fd);
}

static void report_failure(int status, void *unused)
{
	struct reading script;

	if (!(status & 0xff) || getpid() != step || lineage_is_the_command())
		return;
	fflush(NULL);
	script = read_parent();
	if (script.ignored)
		return;
	give_notice(status & 0xff, script.skips, words);
	excused_step_failed();
}

void step_report_runner(int status)
{
	if (channel)
		give_notice(status, false, " the one that wrote the JUnit file");
}

/* A step is the outermost process that is no shell or the like. It may replace its program. */
__attribute__((constructor)) static void step_init(int argc, char **argv)
{
	const char *outer = getenv("CULPRIT_STEP"), *path = getenv("CULPRIT_CHANNEL");
	char own[16];

	snprintf(own, sizeof(own), "%d", getpid());
	excused_init(is_launcher(program_invocation_short_name));
	if (!path || !getenv("CULPRIT_FENCE_PROGRAM") || argc < 1 ||
	    (outer && strcmp(outer, own) != 0))
		return;
	channel = strdup(path);
	if (!channel || is_launcher(program_invocation_short_name))
		return;
	step = getpid();
	setenv("CULPRIT_STEP", own, 1);
	snprintf(name, sizeof(name), "%s", program_invocation_short_name);
	/* Whole words only, as half of a secret could not be redacted. */
	for (int i = 0; i < argc && strlen(words) + strlen(argv[i]) + 2 <= sizeof(words); i++)
		snprintf(words + strlen(words), sizeof(words) - strlen(words), " %s",
			 strchr(argv[i], '\n') ? "..." : argv[i]);
	on_exit(report_failure, NULL);
}
