/* Reads the shell scripts above a step that has failed, to see what they make of that. */
#include "agents/fence/fence.h"

#include "agents/common/programs.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* They start one program, and end as it does. */
#define PASSERS " env time timeout flock "
#define SHELLS " sh bash dash ash busybox zsh ksh "

enum {
	LONGEST_COMMAND = 2048,
	LAST_DESCRIPTOR = 32
};

/* Whether the script has a way out between the step and later work, whatever its condition. */
struct exits {
	char quitters[512];    /* `exit`, and the functions that have one */
	char function[32];     /* the one that is being read */
	int braces, cases;     /* that are open */
	int depth, step_depth; /* in conditions and loops */
	int best;              /* how many of the step's words its line holds */
	bool unseen_errexit;   /* a trap or a sourced file may do what `set -e` does */
	bool is_condition;     /* the step is one, and its branches are being read */
	bool is_settled;       /* they have been */
	bool in_other_branch;
	bool presumed; /* only `unseen_errexit` speaks for `found` */
	bool found, skips;
};

/* What the script says on the lines that are most like the step's command. */
struct reading {
	const char *name, *words; /* the step's program, and its whole command */
	char script[NAME_MAX + 1];
	bool errexit;
	char looped[32]; /* the variable of the latest `for` */
	char holder[32]; /* the variable or parameter that holds the step's program */
	int best;        /* how many of the step's words they hold */
	bool ignored;    /* each discards the status */
	bool fatal;      /* one of them ends the script when it fails */
	bool skips;      /* and then leaves commands out */
	bool chained;    /* the latest command is one of them, and has a check after `&&` */
	bool branched;   /* one was fatal, in a branch of the `if` that is being read */
	bool last;       /* the script has the status of one of them, as nothing follows it */
	struct exits exits;
};

static bool has_word(const char *line, const char *word, size_t len)
{
	for (const char *at = line; len && (at = memmem(at, strlen(at), word, len)); at++)
		if ((at == line || strchr(" \t\"'/(;", at[-1])) && strchr(" \t\n\"');", at[len]))
			return true;
	return false;
}

static int words_in(const struct reading *reading, const char *line)
{
	const char *name = reading->name, *words = reading->words;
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

/* Nothing is lost if it is left out. */
static bool only_tidies(const char *line)
{
	return starts_with_any(line, " rm rmdir printf kill ") && !strpbrk(line, "&|");
}

static bool expands(const char *text, size_t len, const char *variable)
{
	const char *end = text + len;

	while (*variable && text < end && (text = memchr(text, '$', (size_t)(end - text)))) {
		text += strspn(text, "${");
		if (strncmp(text, variable, strlen(variable)) == 0 &&
		    strchr(" \t\"})", text[strlen(variable)]))
			return true;
	}
	return false;
}

/* As in `"$1"` or `for each in a b; do timeout 60 ./$each`, where no word is the step's. */
static bool runs_variable(const struct reading *reading, const char *line)
{
	const char *program = line;

	while (starts_with_any(program, " do" PASSERS) || isdigit((unsigned char)*program)) {
		program += strcspn(program, " \t");
		program += strspn(program, " \t");
	}
	return expands(program, strcspn(program, " \t="), reading->looped) ||
	       expands(line, strlen(line), reading->holder);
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

/* The other branches of an `if` would not have run anyway. */
static void follow_branches(struct reading *reading, const char *line)
{
	if (starts_with_any(line, " else elif ")) {
		reading->branched |= reading->fatal;
		reading->fatal = false;
	} else if (starts_with_any(line, " fi ")) {
		reading->fatal |= reading->branched;
	}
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

/* Passes over keywords, brackets, the head of a function and the pattern of a case. */
static const char *bare_command(const char *at)
{
	for (;;) {
		size_t len;

		at += strspn(at, " \t\n'\"");
		len = strcspn(at, " \t");
		if (*at == '(' && at[1] != '(')
			at++;
		else if (starts_with_any(at, " if then elif else do while until ! { trap ") ||
			 (len && at[len - 1] == ')' && at[len] && !memchr(at, '$', len)))
			at += len;
		else
			return at;
	}
}

/* The next in `a && b || c | d`, or NULL. */
static const char *next_command(const char *at)
{
	while ((at = strpbrk(at, "&|")) && at[1] != ' ')
		at++;
	return at ? at + 2 : NULL;
}

static bool runs_any(const char *line, const char *commands)
{
	for (const char *at = line; at; at = next_command(at)) {
		at = bare_command(at);
		if (starts_with_any(at, commands) && !has_word(at, "exit 0", 6) &&
		    !has_word(at, "return 0", 8))
			return true;
	}
	return false;
}

/* Unlike keeping count, or telling how it went. */
static bool does_work(const struct exits *exits, const char *line)
{
	static const char chores[] = " [ [[ test case for done return continue break true : local "
				     "export unset shift let read wait sleep main printf date cat "
				     "tail head tee ls cp mv rm rmdir mkdir touch kill pushd "
				     "log info warn error fail die fatal abort ";

	for (const char *at = line; at; at = next_command(at)) {
		size_t len = strcspn(at = bare_command(at), " \t");
		const char *value = memchr(at, '=', len), *inner = strstr(at, "$(");

		if (value ? (inner ? inner[2] != '(' : !assigns(at) && !strchr("\"'(", value[1]))
			  : len && *at != '(' && at[len - 1] != ')' && !checks_nothing(at) &&
				    !starts_with_any(at, chores) &&
				    !(starts_with_any(at, exits->quitters) && strpbrk(at, "\"'") &&
				      at != bare_command(line)))
			return true;
	}
	return false;
}

static void follow_functions(struct exits *exits, const char *line)
{
	size_t used = strlen(exits->quitters);

	if (starts_with_any(line, " function "))
		sscanf(line, "function %31[^ ({]", exits->function);
	else if (strncmp(line + strcspn(line, "(=\"'"), "()", 2) == 0)
		sscanf(line, "%31[^ (]", exits->function);
	exits->braces += has_word(line, "{", 1);
	if (*exits->function && runs_any(line, exits->quitters) &&
	    !has_word(exits->quitters, exits->function, strlen(exits->function)))
		snprintf(exits->quitters + used, sizeof(exits->quitters) - used, "%s ",
			 exits->function);
	if (*line == '}' && --exits->braces <= 0)
		*exits->function = '\0';
}

static void follow_blocks(struct exits *exits, const char *line)
{
	const char *first =
		line + (starts_with_any(line, " then else do ") ? strcspn(line, " ") : 0);
	size_t len = strcspn(line, " \t");
	bool is_steps = exits->best && exits->depth == exits->step_depth;

	exits->cases += starts_with_any(line, " case ") - starts_with_any(line, " esac ");
	if (is_steps && exits->depth > 0 && !exits->is_condition)
		exits->in_other_branch |= starts_with_any(line, " else elif ") ||
					  (exits->cases && len > 1 && line[len - 1] == ')' &&
					   !memchr(line, '(', len));
	if (starts_with_any(first + strspn(first, " "), " if case for while until ") ||
	    strstr(line, "| while ")) {
		exits->depth++;
	} else if (starts_with_any(line, " fi esac done ")) {
		exits->depth--;
		if (!is_steps)
			return;
		exits->step_depth--;
		exits->skips |= exits->found && starts_with_any(line, " done ");
		exits->is_settled |= exits->is_condition;
		exits->is_condition = exits->in_other_branch = false;
	}
}

static bool may_call_function(const struct reading *reading, const char *command)
{
	size_t len = strcspn(command, " \t");

	return strcspn(command, "/$=") >= len && !starts_with_any(command, PASSERS) &&
	       strncmp(command, reading->name, len) != 0;
}

static void follow_exits(struct reading *reading, const char *line)
{
	struct exits *exits = &reading->exits;
	const char *command = bare_command(line);
	bool works = does_work(exits, line);
	int count = works ? words_in(reading, line) + runs_variable(reading, command) : 0;

	follow_functions(exits, line);
	follow_blocks(exits, line);
	if (has_word(line, "ERR", 3))
		exits->unseen_errexit = runs_any(line, exits->quitters);
	else if (starts_with_any(line, " source . ") || strncmp(line, "set +e", 6) == 0)
		exits->unseen_errexit = !starts_with_any(line, " set ");
	exits->found &= !(exits->presumed && (strstr(line, "$?") || strstr(line, "PIPESTATUS")));
	exits->presumed = false;
	if (count > exits->best) {
		exits->best = count;
		exits->step_depth = exits->depth;
		exits->is_condition = starts_with_any(line, " if elif while until ");
		exits->is_settled = exits->in_other_branch = exits->skips = false;
		exits->found = exits->presumed = exits->unseen_errexit && !exits->is_condition &&
						 !strstr(line, "||") &&
						 !may_call_function(reading, command);
	} else if (!exits->in_other_branch) {
		exits->skips |= exits->found && works;
	}
	/* A folder that was there for the step is there for the next. */
	if (exits->best && !exits->is_settled && !exits->in_other_branch &&
	    (works || !starts_with_any(command, " cd pushd popd ")))
		exits->found |= runs_any(line, exits->quitters) || runs_any(line, " return ");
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
	else if (strstr(line, "while ") && strstr(line, " read "))
		sscanf(strrchr(line, ' '), "%31s", reading->looped);
	if (!*line || *line == '#' || take_holder(reading, line))
		return;
	follow_exits(reading, line);
	follow_branches(reading, line);
	/* A chain whose status nobody takes is a condition, as in `has_gpu && ./gpu_tests`. */
	if (!starts_with_any(line, " fi esac } ")) {
		reading->skips |= reading->chained && strstr(line, "$?");
		reading->chained = false;
		reading->last &= starts_with_any(line, " exit ") && strstr(line, "$?");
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
		reading->fatal = reading->skips = reading->branched = false;
	}
	reading->last = !strchr(line, '|');
	otherwise = strstr(line, "|| ");
	reading->chained = breaks_chain(reading, line);
	reading->skips |= reading->chained && otherwise &&
			  (starts_with_any(otherwise + 3, " exit ") || assigns(otherwise + 3));
	reading->ignored &= strstr(line, "|| true") || strstr(line, "|| :");
	reading->fatal |= strstr(line, "|| exit") ||
			  (reading->errexit && !strstr(line, "||") && ends_chain(reading, line) &&
			   !starts_with_any(line, " if elif while until ! "));
}

/* Commands end at a semicolon, or at a line's end that has no backslash or `&&`. */
static void read_script(struct reading *reading, FILE *script)
{
	char command[LONGEST_COMMAND];
	size_t len = 0;

	/* A file that it sources may define the others. */
	strcpy(reading->exits.quitters, " exit die fatal abort ");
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
