/*
 * Whether a script's own statements only prepare for one command. Which programs it starts, and
 * what becomes of their status, is found by trying it; that cannot show what it does by itself.
 */
#include "frameworks/ctest/ctest.h"

#include <ctype.h>

static const char shell_preparations[] =
	" cd pushd export set unset ulimit umask shift echo printf "
	": true test [ [[ pwd exit dirname basename readlink "
	"realpath nproc uname ";
static const char cmake_preparations[] =
	" cmake_minimum_required cmake_policy set unset list string math if elseif else endif "
	"foreach endforeach message get_filename_component cmake_path separate_arguments ";

struct shell {
	const char *at;
	int commands; /* that do real work */
	bool plain;
};

static void read_statements(struct shell *shell, char closing);

static void read_substitution(struct shell *shell, char closing)
{
	struct shell inner = {shell->at, .plain = true};

	read_statements(&inner, closing);
	shell->plain &= inner.plain && inner.commands == 0 && *inner.at == closing;
	shell->at = inner.at + (*inner.at != '\0');
}

/* Gives the word less its quotes. */
static char *read_word(struct shell *shell, char closing)
{
	struct buf word = {0};
	char quote = 0;

	while (*shell->at &&
	       (quote || !(strchr(" \t\r\n;&|<>()", *shell->at) || *shell->at == closing))) {
		char c = *shell->at++;

		if (quote ? c == quote : c == '"' || c == '\'') {
			quote = (char)(quote ? 0 : c);
		} else if (quote != '\'' && (c == '`' || (c == '$' && *shell->at == '('))) {
			shell->at += c == '$';
			read_substitution(shell, c == '`' ? '`' : ')');
			buf_putc(&word, '$');
		} else if (quote != '\'' && c == '\\' && *shell->at) {
			buf_append(&word, shell->at, *shell->at != '\n');
			shell->at++;
		} else {
			buf_putc(&word, c);
		}
	}
	return buf_detach(&word);
}

static bool is_assignment(const char *word)
{
	size_t len = strcspn(word, "=");

	return word[len] && len > 0 && !memchr(word, '/', len) && !memchr(word, '$', len);
}

static void weigh_statement(struct shell *shell, const struct strvec *words)
{
	size_t at = 0;
	struct span name;

	while (at < words->len &&
	       (is_assignment(words->items[at]) ||
		word_is_among(span_of(words->items[at]), " if then elif else fi { } ")))
		at++;
	if (at == words->len)
		return;
	name = span_of(words->items[at]);
	if (word_is_among(name, " ! for while until case eval . source trap function ") ||
	    (span_equals(name, "mkdir") && !strvec_contains(words, "-p")))
		shell->plain = false;
	else if (shell->commands > 0)
		shell->plain &= word_is_among(name, " exit echo printf ");
	else if (!span_equals(name, "mkdir") && !word_is_among(name, shell_preparations))
		shell->commands++;
}

static bool take(struct shell *shell, const char *text)
{
	bool found = string_starts(shell->at, text);

	shell->at += found ? strlen(text) : 0;
	return found;
}

static void read_statements(struct shell *shell, char closing)
{
	struct strvec words = {0};

	while (shell->plain && *shell->at && *shell->at != closing) {
		if (take(shell, " ") || take(shell, "\t") || take(shell, "\r") ||
		    take(shell, "\\\n") || take(shell, "2>&1") || take(shell, ">&2") ||
		    take(shell, "2>/dev/null") || (closing && take(shell, ">/dev/null")))
			continue;
		if (*shell->at == '#') {
			shell->at = strchrnul(shell->at, '\n');
		} else if (take(shell, "\n") || take(shell, ";") || take(shell, "&&") ||
			   take(shell, "||")) {
			weigh_statement(shell, &words);
			strvec_release(&words);
		} else if (strchr("&|<>()", *shell->at)) {
			shell->plain = false;
		} else {
			strvec_push_owned(&words, read_word(shell, closing));
		}
	}
	weigh_statement(shell, &words);
	strvec_release(&words);
}

bool ctest_shell_only_wraps(const char *text)
{
	struct shell shell = {text, .plain = true};

	read_statements(&shell, '\0');
	return shell.plain && shell.commands == 1;
}

/* Steps over a comment, a bracket or a quoted argument, if one starts here. */
static const char *past_cmake_text(const char *at)
{
	const char *bracket = at + (*at == '#'), *end;
	size_t equals = *bracket == '[' ? strspn(bracket + 1, "=") : 0;

	if (*bracket == '[' && bracket[equals + 1] == '[') {
		char *closing = xasprintf("]%.*s]", (int)equals, bracket + 1);

		end = strstr(bracket, closing);
		free(closing);
		return end ? end + equals + 2 : at + strlen(at);
	}
	if (*at == '#')
		return strchrnul(at, '\n');
	if (*at != '"')
		return at;
	for (at++; *at && *at != '"'; at++)
		at += *at == '\\' && at[1];
	return at + (*at == '"');
}

/* Gives the place after the command's parenthesis, and its arguments that have no quotes. */
static const char *read_cmake_arguments(const char *at, struct buf *bare)
{
	for (int depth = 0; *at;) {
		const char *past = past_cmake_text(at);

		if (past != at) {
			at = past;
			continue;
		}
		depth += (*at == '(') - (*at == ')');
		buf_putc(bare, *at++);
		if (depth == 0 && at[-1] == ')')
			break;
	}
	return at;
}

static bool leaves_output_alone(const char *arguments)
{
	return !strstr(arguments, "OUTPUT_VARIABLE") && !strstr(arguments, "OUTPUT_FILE") &&
	       !strstr(arguments, "ERROR_VARIABLE") && !strstr(arguments, "ERROR_FILE");
}

bool ctest_cmake_only_wraps(const char *text)
{
	bool plain = true, started = false;

	while (plain && *(text += strspn(text, " \t\r\n"))) {
		struct buf name = {0}, arguments = {0};

		if (*text == '#') {
			text = past_cmake_text(text);
			continue;
		}
		for (; isalnum((unsigned char)*text) || *text == '_'; text++)
			buf_putc(&name, (char)tolower((unsigned char)*text));
		text = read_cmake_arguments(text, &arguments);
		if (started)
			plain = word_is_among(buf_span(&name), " if else endif message ") &&
				!strstr(buf_string(&arguments), "EXISTS");
		else if (span_equals(buf_span(&name), "execute_process"))
			plain = started = leaves_output_alone(buf_string(&arguments));
		else
			plain = word_is_among(buf_span(&name), cmake_preparations);
		buf_release(&name);
		buf_release(&arguments);
	}
	return plain && started;
}
