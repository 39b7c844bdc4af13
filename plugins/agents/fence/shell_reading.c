/* Reads a script, command by command, for what `set -e`, `&&` and `||` make of a failed step. */
#include "agents/fence/shell.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum {
	LONGEST_COMMAND = 2048
};

/* As in "set -eu", "set +e" or "#!/bin/sh -e". */
void read_options(struct reading *reading, const char *line)
{
	for (const char *at = line; (at = strpbrk(at, "-+")); at++) {
		size_t len = strspn(at + 1, "abcefhlmnouvxE");

		if ((at == line || at[-1] == ' ') && strchr(" \n", at[len + 1]) &&
		    (memchr(at + 1, 'e', len) || strncmp(at + 1, "o errexit", 9) == 0))
			reading->errexit = *at == '-';
	}
}

/* Unlike `cd build && runner`. */
static bool is_idle(const char *line)
{
	const char *next = strstr(line, "&&");

	for (; next && checks_nothing(line); next = strstr(line, "&&"))
		line = next + 2 + strspn(next + 2, " \t\n");
	return checks_nothing(line);
}

/* Nothing is lost if it is left out. */
static bool only_tidies(const char *line)
{
	return starts_with_any(line, " rm rmdir printf kill ") && !strpbrk(line, "&|");
}

/* As in `first=build/unit` or `first=$1`, which runs nothing. */
static bool take_holder(struct reading *reading, const char *line)
{
	size_t len = strcspn(line, " \t");

	if (!memchr(line, '=', len) || line[len + strspn(line + len, " \t")] ||
	    strpbrk(line, "(`") ||
	    !(has_word(strchr(line, '=') + 1, reading->name, strlen(reading->name)) ||
	      expands(line, len, reading->holder)))
		return false;
	return sscanf(line, "%31[^=]", reading->holder) == 1;
}

/* As in `runner && passed=1 || passed=0`. */
static bool is_bookkeeping(const char *command)
{
	return checks_nothing(command) || starts_with_any(command, " true : break ") ||
	       assigns(command);
}

/* `set -e` heeds only the last command of `a && b`. */
static bool ends_chain(const struct reading *reading, const char *line)
{
	const char *last = line;

	for (const char *next; (next = strstr(last, "&&"));)
		last = next + 2;
	return last == line || words_in(reading, last) == words_in(reading, line);
}

/* Whether the part of `a && b && c` that is most like the step has a check after it. */
static bool breaks_chain(const struct reading *reading, const char *line)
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
		count = checks_nothing(part) ? 0 : words_in(reading, part);
		breaks = count <= best && (breaks || (best && !is_bookkeeping(part)));
		best = count > best ? count : best;
	}
	return breaks;
}

static bool runs_if(const char *line)
{
	return starts_with_any(line, " if ") || strncmp(line, "do if ", 6) == 0;
}

/* Unlike `(./unit || true) | grep -q OK || status=1`. */
static bool discards_status(const char *line)
{
	const char *last = NULL;

	while ((line = strstr(line, "|| ")))
		last = line += strlen("|| ");
	return last && (strncmp(last, "true", 4) == 0 || *last == ':');
}

/* As in `kill $server; wait $server`. */
static bool waits_for_killed(const struct reading *reading, const char *line)
{
	const char *id = strstr(line, "wait");

	while ((id = strchr(id + 1, '$')))
		if (!has_word(reading->killed, id, strcspn(id, " \t\"'")))
			return false;
	return *reading->killed;
}

/* A quote, and then a signal's name. What the quotes hold has not run yet. */
static bool ends_trap(const char *line)
{
	while ((line = strpbrk(line, "'\"")))
		if (*++line == ' ' && (isupper((unsigned char)line[1]) || line[1] == '0'))
			return true;
	return false;
}

static void follow_jobs(struct reading *reading, const char *line)
{
	size_t used = strlen(reading->killed);

	if (starts_with_any(bare_command(line), " kill pkill killall "))
		snprintf(reading->killed + used, sizeof(reading->killed) - used, "%.*s ",
			 (int)strcspn(line, "&|"), line);
	else if (starts_with_any(line, " fi esac } else elif ") || does_work(&reading->exits, line))
		*reading->killed = '\0';
	if (runs_any(line, " wait ") || strstr(line, ") wait"))
		reading->waits |= !waits_for_killed(reading, line);
	if (ends_trap(line))
		*reading->killed = '\0';
	reading->notes_jobs |= strstr(line, "$!") != NULL;
	reading->kills |= strstr(line, "kill") != NULL;
}

static void read_command(struct reading *reading, const char *line)
{
	const char *otherwise;
	int count;

	line += strspn(line, " \t\n");
	if (starts_with_any(bare_command(line), " set ") || strncmp(line, "#!", 2) == 0)
		read_options(reading, line);
	reading->sources |= runs_any(line, " source . ");
	if (starts_with_any(line, " for "))
		sscanf(line, "for %31s", reading->looped);
	else if (strstr(line, "while ") && strstr(line, " read "))
		sscanf(strrchr(line, ' '), "%31s", reading->looped);
	if (!*line || *line == '#' || take_holder(reading, line))
		return;
	follow_exits(reading, line);
	follow_jobs(reading, line);
	reading->repeats |= reading->in_condition && has_word(line, "break", 5);
	reading->in_condition &= !starts_with_any(line, " fi ");
	/* A chain whose status nobody takes is a condition, as in `has_gpu && ./gpu_tests`. */
	if (!starts_with_any(line, " fi esac } ")) {
		reading->skips |= reading->chained && strstr(line, "$?");
		reading->chained = false;
	}
	if (is_idle(line))
		return;
	reading->skips |= reading->fatal && !only_tidies(line) && !reading->exits.in_other_branch;
	count = words_in(reading, line) + runs_variable(reading, line);
	/* As in `[ -x ./unit ] || exit 1`, which names the step and does not run it. */
	if (!count || count < reading->best ||
	    (starts_with_any(line, " [ [[ test ") && !does_work(&reading->exits, line)))
		return;
	if (count > reading->best) {
		reading->best = count;
		reading->ignored = true;
		reading->fatal = reading->skips = false;
	}
	reading->repeats = starts_with_any(line, " while until ") || has_word(line, "break", 5);
	reading->in_condition = runs_if(line);
	otherwise = strstr(line, "|| ");
	reading->chained = breaks_chain(reading, line);
	reading->exits.skips |= reading->chained;
	reading->skips |= reading->chained && otherwise &&
			  (starts_with_any(otherwise + 3, " exit ") || assigns(otherwise + 3));
	reading->ignored &= discards_status(line);
	reading->fatal |= strstr(line, "|| exit") || strstr(line, "|| return") ||
			  (reading->errexit && !strstr(line, "||") && ends_chain(reading, line) &&
			   !starts_with_any(line, " if elif while until ! "));
}

/* Commands end at a semicolon, or at a line's end that has no backslash or `&&`. */
void read_script(struct reading *reading, const char *script)
{
	char command[LONGEST_COMMAND];
	size_t len = 0;

	reading->text = script;
	/* A file that it sources may define the others. */
	strcpy(reading->exits.quitters, " exit die fatal abort ");
	for (int byte = 0; byte != EOF;) {
		byte = *script ? (unsigned char)*script++ : EOF;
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
	reading->skips |= reading->chained;
}
