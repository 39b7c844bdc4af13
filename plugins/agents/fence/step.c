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

static const char launchers[] =
	" sh bash dash ash zsh ksh env time timeout flock xargs make gmake ";

static pid_t step;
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
	int best;     /* how many of the step's words they hold */
	bool ignored; /* each discards the status */
	bool fatal;   /* one of them ends the script when it fails */
	bool skips;   /* and then leaves commands out */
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

static void read_command(struct reading *reading, const char *line)
{
	int count;

	line += strspn(line, " \t\n");
	if (starts_with_any(line, " set ") || strncmp(line, "#!", 2) == 0)
		read_options(reading, line);
	if (!*line || *line == '#' || starts_with_any(line, " set echo exit cd popd fi esac } "))
		return;
	reading->skips |= reading->fatal;
	count = words_in(line);
	if (!count || count < reading->best)
		return;
	if (count > reading->best)
		*reading = (struct reading){reading->errexit, count, .ignored = true};
	reading->ignored &= strstr(line, "|| true") || strstr(line, "|| :");
	reading->fatal |= strstr(line, "|| exit") ||
			  (reading->errexit && !strstr(line, "||") && !strstr(line, "&&") &&
			   !starts_with_any(line, " if elif while until ! "));
}

/* Commands end at a semicolon, or at a line's end that has no backslash. */
static void read_script(struct reading *reading, FILE *script)
{
	char command[2048];
	size_t len = 0;

	for (int byte = 0; script && byte != EOF;) {
		byte = getc(script);
		if (byte == '\n' && len && command[len - 1] == '\\') {
			command[len - 1] = ' ';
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
static void report_failure(int status, void *channel)
{
	struct reading script;
	int fd;

	if (!(status & 0xff) || getpid() != step || lineage_is_the_command())
		return;
	fflush(NULL);
	script = read_parent();
	if (script.ignored || (fd = open(channel, O_WRONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
		return;
	fcntl(fd, F_SETFL, 0);
	dprintf(fd, "culprit: a step ended with status %d%s:%s\n", status & 0xff,
		script.skips ? ", and its script with it" : "", words);
	close(fd);
}

/* A step is the outermost process that is no shell or the like. It may replace its program. */
__attribute__((constructor)) static void step_init(int argc, char **argv)
{
	const char *outer = getenv("CULPRIT_STEP"), *path = getenv("CULPRIT_CHANNEL");
	char own[16];

	snprintf(own, sizeof(own), "%d", getpid());
	if (!path || !getenv("CULPRIT_FENCE_PROGRAM") || argc < 1 ||
	    is_launcher(program_invocation_short_name) || (outer && strcmp(outer, own) != 0))
		return;
	step = getpid();
	setenv("CULPRIT_STEP", own, 1);
	snprintf(name, sizeof(name), "%s", program_invocation_short_name);
	/* Whole words only, as half of a secret could not be redacted. */
	for (int i = 0; i < argc && strlen(words) + strlen(argv[i]) + 2 <= sizeof(words); i++)
		snprintf(words + strlen(words), sizeof(words) - strlen(words), " %s",
			 strchr(argv[i], '\n') ? "..." : argv[i]);
	on_exit(report_failure, strdup(path));
}
