/*
 * Finds the shell scripts above a step that has failed, to see what they make of that. The step may
 * be in a signal handler, with malloc's lock held, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/programs.h"
#include "agents/fence/shell.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHELLS " sh bash dash ash busybox zsh ksh "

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

/* A subshell has closed the file, so `shell` becomes the one that has not. */
static bool load_inherited_script(pid_t *shell, const char *name, char *text)
{
	bool found;

	while (!(found = load_script(*shell, name, text)) &&
	       program_is_among(lineage_parent(*shell), SHELLS))
		*shell = lineage_parent(*shell);
	return found;
}

/* The shell's first operand is its script, as a file or as text. The others are parameters. */
static pid_t read_shell(struct reading *reading, pid_t shell)
{
	char path[64], *text;
	const char *script = NULL, *end;
	bool is_text = false;
	int parameter = 0;

	if (!program_is_among(shell, SHELLS))
		return shell;
	text = mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (text == MAP_FAILED)
		return shell;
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
	if (script && is_text) {
		read_script(reading, script);
	} else if (script) {
		snprintf(reading->script, sizeof(reading->script), "%s", basename(script));
		if (load_inherited_script(&shell, reading->script, text))
			read_script(reading, text);
	}
	munmap(text, ROOM);
	return shell;
}

struct script_fate script_fate(const char *name, const char *words)
{
	struct reading reading = {name, words};
	char inner[NAME_MAX + 1] = "";
	struct script_fate fate;
	pid_t starter = read_shell(&reading, getppid());
	bool is_sure = true;

	fate = (struct script_fate){reading.ignored, reading.skips,
				    .may_skip = reading.exits.skips};
	/* To the script above, an inner script that fails with its step is the step. */
	while (!reading.skips) {
		bool passes_on =
			reading.fatal || reading.last || program_is_among(starter, PASSERS);

		if (!(passes_on || reading.exits.found) || (starter = lineage_parent(starter)) <= 0)
			break;
		is_sure &= passes_on;
		if (*reading.script)
			memcpy(inner, reading.script, sizeof(inner));
		reading = *inner ? (struct reading){inner, " "} : (struct reading){name, words};
		starter = read_shell(&reading, starter);
		fate.skips_outside = is_sure && reading.skips;
		fate.may_skip |= reading.skips || reading.exits.skips;
	}
	return fate;
}
