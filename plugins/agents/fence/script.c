/*
 * Finds a shell's script, to see what that makes of a step that has failed. The caller may be a
 * signal handler, with malloc's lock held, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/programs.h"
#include "agents/fence/shell.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	LAST_DESCRIPTOR = 32,
	ROOM = 4 << 20, /* for a script or a command line */
};

/* `text` has ROOM bytes, and gets a NUL at its end. */
static size_t load(const char *path, char *text)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t len = 0;

	for (ssize_t got; (got = read(fd, text + len, ROOM - 1 - len)) > 0;)
		len += (size_t)got;
	close(fd);
	text[len] = '\0';
	return len;
}

/*
 * The shell may have left the folder that its script was named from, but keeps the file open: bash
 * as 255, and the others as the first free descriptor from 10 on.
 */
static bool load_script(pid_t shell, const char *name, char *text)
{
	char link[64], path[PATH_MAX];
	bool found = false;
	struct stat status;

	for (int fd = 9; fd < LAST_DESCRIPTOR; fd++) {
		ssize_t len;

		snprintf(link, sizeof(link), "/proc/%d/fd/%d", shell, fd == 9 ? 255 : fd);
		if (stat(link, &status) != 0 || !S_ISREG(status.st_mode) ||
		    (len = readlink(link, path, sizeof(path) - 1)) < 0)
			continue;
		path[len] = '\0';
		/* It has another name if it was started through a link. */
		if (!found || strcmp(basename(path), name) == 0)
			found = load(link, text) > 0;
	}
	return found;
}

/* A subshell has closed the file, but the shell that it came from has not. */
static bool load_inherited_script(pid_t shell, const char *script, char *text)
{
	char name[NAME_MAX + 1];
	bool found;

	/* The script's name is in `text`. */
	snprintf(name, sizeof(name), "%s", basename(script));
	while (!(found = load_script(shell, name, text)) &&
	       program_is_among(lineage_parent(shell), SHELLS))
		shell = lineage_parent(shell);
	return found;
}

/* The shell's first operand is its script, as a file or as text. The others are parameters. */
static void read_shell(struct reading *reading, pid_t shell)
{
	char path[64], *text;
	const char *script = NULL, *end;
	bool is_text = false;
	int parameter = 0;

	text = mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (text == MAP_FAILED)
		return;
	snprintf(path, sizeof(path), "/proc/%d/cmdline", shell);
	end = text + load(path, text);
	for (const char *word = text; word < end; word += strlen(word) + 1) {
		if (script) {
			parameter++;
			if (!*reading->holder && strcmp(basename(word), reading->name) == 0)
				snprintf(reading->holder, sizeof(reading->holder), "%d",
					 parameter - is_text);
		} else if (word == text || !*word || *word == '-' ||
			   strcmp(word, "pipefail") == 0) {
			read_options(reading, word);
			is_text |= *word == '-' && word[1] != '-' && strchr(word, 'c');
		} else {
			script = word;
		}
	}
	if (script && is_text)
		read_script(reading, script);
	else if (script && load_inherited_script(shell, script, text))
		read_script(reading, text);
	munmap(text, ROOM);
}

struct script_fate script_fate(pid_t shell, const char *name, const char *words)
{
	struct reading reading = {name, words};

	if (!program_is_among(shell, SHELLS))
		return (struct script_fate){0};
	read_shell(&reading, shell);
	/* The step may as well be in a file that the script sources. */
	if (!reading.best && !reading.sources) {
		reading = (struct reading){name, words, .guesses = true};
		read_shell(&reading, shell);
	}
	return (struct script_fate){reading.ignored, reading.skips, reading.exits.skips,
				    !reading.best, reading.repeats};
}

bool script_has_early_exit(void)
{
	struct reading reading = {"", " ", .best = INT_MAX, .exits = {.best = INT_MAX}};

	read_shell(&reading, getpid());
	return reading.exits.has_work_after_exit;
}

bool script_may_drop_jobs(bool any_unfinished)
{
	struct reading reading = {"", " ", .best = INT_MAX, .exits = {.best = INT_MAX}};

	read_shell(&reading, getpid());
	/* A file that it sources may do the waiting. */
	return (reading.waits && (reading.kills || any_unfinished)) ||
	       (reading.sources && reading.notes_jobs);
}

/* As in `timeout -k 5 60 ./unit`, where the script's other lines may have the same first words. */
char *const *command_past_passers(char *const argv[])
{
	while (argv[1] && starts_with_any(basename(*argv), PASSERS))
		for (argv++; argv[1] && (**argv == '-' || isdigit((unsigned char)**argv) ||
					 strchr(*argv, '='));)
			argv++;
	return argv;
}

/* Whole words only, and quoted if they have parts, as half of a secret could not be redacted. */
void command_line_fill(struct command_line *command, char *const argv[])
{
	char *end = command->words;
	size_t len = strnlen(basename(argv[0]), NAME_MAX);

	*(char *)mempcpy(command->name, basename(argv[0]), len) = '\0';
	*end = '\0';
	for (; *argv && end + strlen(*argv) + 5 <= command->words + sizeof(command->words);
	     argv++) {
		bool has_parts = strpbrk(*argv, " \t\n");

		if (has_parts && strpbrk(*argv, "\n\"\\="))
			end = stpcpy(end, " ...");
		else if (has_parts)
			end = stpcpy(stpcpy(stpcpy(end, " \""), *argv), "\"");
		else
			end = stpcpy(stpcpy(end, " "), *argv);
	}
}
