/* The words and commands on one line of a shell script. */
#include "agents/fence/shell.h"

#include <ctype.h>
#include <string.h>

bool has_word(const char *line, const char *word, size_t len)
{
	for (const char *at = line; len && (at = memmem(at, strlen(at), word, len)); at++)
		if ((at == line || strchr(" \t\"'/(;", at[-1])) && strchr(" \t\n\"');", at[len]))
			return true;
	return false;
}

/* As `./unit $FLAGS` is for any call of that program. */
static bool differs_only_by_variables(const struct reading *reading, const char *command)
{
	bool any = false;

	for (size_t len; (len = strcspn(command += strspn(command, " \t"), " \t|&<>"));
	     command += len) {
		bool is_variable = memchr(command, '$', len);

		if (!is_variable && !has_word(reading->words, command, len) &&
		    !isdigit((unsigned char)*command))
			return false;
		any |= is_variable;
	}
	return any;
}

int words_in(const struct reading *reading, const char *line)
{
	const char *name = reading->name, *words = reading->words;
	int count = has_word(line, name, strlen(name));
	bool has_all = count && differs_only_by_variables(reading, bare_command(line));

	for (const char *word = strchrnul(words + 1, ' '); *word; word = strchrnul(word + 1, ' '))
		count += has_all || has_word(line, word + 1, strcspn(word + 1, " "));
	return count;
}

bool starts_with_any(const char *line, const char *commands)
{
	char word[16];

	snprintf(word, sizeof(word), " %.*s ", (int)strcspn(line, " \t\n;"), line);
	return strstr(commands, word);
}

bool checks_nothing(const char *command)
{
	return starts_with_any(command, " set echo exit cd popd fi esac } ");
}

bool expands(const char *text, size_t len, const char *variable)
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
bool runs_variable(const struct reading *reading, const char *line)
{
	const char *program = line;

	while (starts_with_any(program, " do" PASSERS) || isdigit((unsigned char)*program)) {
		program += strcspn(program, " \t");
		program += strspn(program, " \t");
	}
	if (reading->guesses)
		return memchr(program, '$', strcspn(program, " \t=")) ||
		       starts_with_any(program, " eval ");
	return expands(program, strcspn(program, " \t="), reading->looped) ||
	       expands(line, strlen(line), reading->holder);
}

bool assigns(const char *command)
{
	size_t word = strcspn(command, " \t");

	return memchr(command, '=', word) &&
	       strchr("|", command[word + strspn(command + word, " \t")]);
}

/* Passes over keywords, brackets, the head of a function and the pattern of a case. */
const char *bare_command(const char *at)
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
const char *next_command(const char *at)
{
	while ((at = strpbrk(at, "&|")) && at[1] != ' ')
		at++;
	return at ? at + 2 : NULL;
}

bool runs_any(const char *line, const char *commands)
{
	for (const char *at = line; at; at = next_command(at)) {
		at = bare_command(at);
		if (starts_with_any(at, commands) && !has_word(at, "exit 0", 6) &&
		    !has_word(at, "return 0", 8))
			return true;
	}
	return false;
}
