#include "tree/shell_text.h"

#include "base/text.h"

#include <ctype.h>

#define COMMAND_ENDS ";&|(`\n"

static bool is_in_name(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

const char *text_find_word(const char *text, const char *word)
{
	for (const char *at = text; *word && (at = strstr(at, word)); at++)
		if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(word)]))
			return at;
	return NULL;
}

const char *shell_substitution(const char *line)
{
	for (const char *at = line; *at; at++) {
		if (*at == '`')
			return at + 1;
		if (strchr("$<", *at) && at[1] == '(' && at[2] != '(')
			return at + 2;
	}
	return NULL;
}

static bool starts_with_one_of(const char *command, const char *const *words)
{
	for (; *words; words++) {
		const char *rest = string_after(command, *words);

		if (rest && strchr(" \t)\"'" COMMAND_ENDS, *rest))
			return true;
	}
	return false;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t@");
}

static bool is_assignment(const char *word)
{
	size_t len = strspn(word, NAME_CHARACTERS);

	return len && (word[len] == '=' || string_starts(word + len, "+="));
}

/* Past keywords and assignments. */
static const char *program_of(const char *command)
{
	static const char *const keywords[] = {"if", "then", "else", "elif", "fi", "while", "until",
					       "do", "done", "!",    "{",    "}",  "shell", NULL};

	for (command = skip_blanks(command);
	     starts_with_one_of(command, keywords) || is_assignment(command);)
		command = skip_blanks(command + strcspn(command, " \t" COMMAND_ENDS));
	return command;
}

static bool is_plain(const char *command, const struct strvec *plain)
{
	const char *program = program_of(command);
	char *words = xasprintf("%.*s ", (int)strcspn(program, ")" COMMAND_ENDS), program);
	/* A number follows the & of a redirection. */
	bool found = *words == ' ' || isdigit((unsigned char)*words) || strchr("\"'>", *words);

	found &= *program != '"' || !strchr("$./", program[1]) || !program[1];
	VEC_EACH (pattern, plain)
		found |= wildcard_matches(*pattern, words);
	free(words);
	return found;
}

static bool are_all_plain(const char *start, const char *end, const struct strvec *plain)
{
	char *text = xstrndup(start, (size_t)(end - start));
	bool found = true;

	for (const char *at = text; found && at; at = strpbrk(at, COMMAND_ENDS)) {
		at += strspn(at, COMMAND_ENDS);
		found = is_plain(at, plain);
		at += *at != '\0';
	}
	free(text);
	return found;
}

/* Unlike a command that is run or not, it alters what a later one gets. */
static bool alters_shell(const char *commands)
{
	static const char *const words[] = {"export",   "unset",  "set",   ".",
					    "source",   "cd",     "break", "eval",
					    "continue", "return", "exit",  NULL};

	for (const char *at = commands; (at = strstr(at, "&&"));) {
		const char *command = skip_blanks(at += 2), *program = program_of(command);

		if (starts_with_one_of(program, words) || *command == '{' ||
		    strchr(COMMAND_ENDS, *program) ||
		    (is_assignment(command) && strpbrk(command, "\"'")))
			return true;
	}
	return false;
}

static bool has_tested_condition(const char *line, const struct strvec *plain)
{
	static const char *const words[][2] = {
		{"if", "then"}, {"elif", "then"}, {"while", "do"}, {"until", "do"}};

	for (size_t i = 0; i < COUNT_OF(words); i++) {
		for (const char *at = line; (at = text_find_word(at, words[i][0]));) {
			const char *end = text_find_word(at += strlen(words[i][0]), words[i][1]);

			if (!*skip_blanks(at) ||
			    !are_all_plain(at, end ? end : at + strlen(at), plain))
				return true;
		}
	}
	return false;
}

static bool tests_status(const char *before, const char *line, const struct strvec *plain)
{
	static const char *const gives_up[] = {"true", ":", "exit", "echo", NULL};
	const char *at = strstr(line, "$?") ? strstr(line, "$?") : strstr(line, "PIPESTATUS");

	if (at && (!are_all_plain(line, at, plain) ||
		   (line + strcspn(line, ";|") > at &&
		    !are_all_plain(before, before + strlen(before), plain))))
		return true;
	for (at = line; (at = strstr(at, "||")); at += 2)
		if (!are_all_plain(line, at, plain) &&
		    !starts_with_one_of(skip_blanks(at + 2), gives_up))
			return true;
	for (at = line; (at = strstr(at, "&&")); at += 2)
		if (!are_all_plain(line, at, plain) && alters_shell(at))
			return true;
	return has_tested_condition(line, plain);
}

static bool keeps_output(const char *line, const struct strvec *plain)
{
	static const char *const readers[] = {"read", "mapfile", "readarray", "xargs", "stdin"};
	const char *inner = shell_substitution(line);

	for (size_t i = 0; i < COUNT_OF(readers); i++)
		if (text_find_word(line, readers[i]))
			return true;
	/* The second is make's way to assign an output. */
	return (inner && (!*inner || !are_all_plain(inner, inner + strlen(inner), plain))) ||
	       string_starts(skip_blanks(line + strspn(line, NAME_CHARACTERS)), "!=");
}

/* As in echo "version $(tool --version)". */
static bool only_prints(const char *line)
{
	const char *text = string_after(skip_blanks(line), "echo \"");

	return text && string_ends(text, "\"") && !strpbrk(text, ">|&") && !strstr(text, "\";");
}

struct listening shell_text_listens(const char *text, const struct strvec *plain)
{
	struct span rest = span_of(text), piece;
	struct listening found = {0};
	struct buf line = {0};
	char *before = xstrdup("");

	while (span_split(&rest, '\n', &piece)) {
		const char *whole;

		if (!span_starts(span_trim(piece), "#"))
			buf_add(&line, span_trim(piece));
		whole = buf_string(&line);
		if (line.len && string_ends(whole, "\\"))
			line.data[line.len - 1] = ' ';
		if (!line.len || (rest.len && strchr(" |&", whole[line.len - 1])))
			continue;
		if (!only_prints(whole)) {
			found.to_status |= tests_status(before, whole, plain);
			found.to_output |= keeps_output(whole, plain);
		}
		string_replace(&before, xstrdup(whole));
		buf_truncate(&line, 0);
	}
	buf_release(&line);
	free(before);
	return found;
}
