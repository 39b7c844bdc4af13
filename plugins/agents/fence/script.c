/* Finds the shell scripts above a step that has failed, to see what they make of that. */
#include "agents/fence/fence.h"

#include "agents/common/programs.h"
#include "agents/fence/shell.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHELLS " sh bash dash ash busybox zsh ksh "

enum {
	LAST_DESCRIPTOR = 32
};

/*
 * The shell may have left the folder that its script was named from, but keeps the file open: bash
 * as 255, and the others as the first free descriptor from 10 on.
 */
static FILE *open_script(pid_t shell, const char *name)
{
	char link[64], path[PATH_MAX];
	FILE *likeliest = NULL;
	struct stat status;

	for (int fd = 9; fd < LAST_DESCRIPTOR; fd++) {
		ssize_t len;

		snprintf(link, sizeof(link), "/proc/%d/fd/%d", shell, fd == 9 ? 255 : fd);
		if (stat(link, &status) != 0 || !S_ISREG(status.st_mode) ||
		    (len = readlink(link, path, sizeof(path) - 1)) < 0)
			continue;
		path[len] = '\0';
		/* It has another name if it was started through a link. */
		if (likeliest && strcmp(basename(path), name) != 0)
			continue;
		if (likeliest)
			fclose(likeliest);
		likeliest = fopen(link, "re");
	}
	return likeliest;
}

/* A subshell has closed the file, so `shell` becomes the one that has not. */
static FILE *open_inherited_script(pid_t *shell, const char *name)
{
	FILE *script;

	while (!(script = open_script(*shell, name)) &&
	       program_is_among(lineage_parent(*shell), SHELLS))
		*shell = lineage_parent(*shell);
	return script;
}

/* The shell's first operand is its script, as a file or as text. The others are parameters. */
static pid_t read_shell(struct reading *reading, pid_t shell)
{
	char path[64], *word = NULL, *script = NULL;
	bool is_text = false;
	size_t room = 0;
	int parameter = 0;
	FILE *words;

	if (!program_is_among(shell, SHELLS))
		return shell;
	snprintf(path, sizeof(path), "/proc/%d/cmdline", shell);
	words = fopen(path, "re");
	for (int i = 0; words && getdelim(&word, &room, '\0', words) > 0; i++) {
		if (script) {
			parameter++;
			if (!*reading->holder && strcmp(basename(word), reading->name) == 0)
				snprintf(reading->holder, sizeof(reading->holder), "%d",
					 parameter - is_text);
		} else if (!i || !*word || *word == '-' || strcmp(word, "pipefail") == 0) {
			read_options(reading, word);
			is_text |= *word == '-' && word[1] != '-' && strchr(word, 'c');
		} else {
			script = strdup(word);
		}
	}
	if (script && is_text) {
		read_script(reading, fmemopen(script, strlen(script), "r"));
	} else if (script) {
		snprintf(reading->script, sizeof(reading->script), "%s", basename(script));
		read_script(reading, open_inherited_script(&shell, reading->script));
	}
	if (words)
		fclose(words);
	free(script);
	free(word);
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
