#include "frameworks/detect/cmake_calls.h"

#include <ctype.h>

enum {
	MOST_FOLDERS = 50000
};

/* Takes [[TEXT]] or [=[TEXT]=], in which nothing has a meaning. */
static bool take_brackets(struct span *rest, struct span *text)
{
	struct span after = *rest;
	struct buf closing = {0};
	bool opens = span_take(&after, "[");

	if (!opens)
		return false;
	buf_putc(&closing, ']');
	while (span_take(&after, "="))
		buf_putc(&closing, '=');
	buf_putc(&closing, ']');
	opens = span_take(&after, "[");
	if (opens) {
		const char *end = span_find(after, buf_string(&closing));

		*text = (struct span){after.data, end ? (size_t)(end - after.data) : after.len};
		*rest = span_from(after, text->len + closing.len);
	}
	buf_release(&closing);
	return opens;
}

static char take_byte(struct span *rest)
{
	char byte = rest->data[0];

	*rest = span_from(*rest, 1);
	return byte;
}

static void skip_spaces_and_comments(struct span *rest)
{
	struct span comment;

	while (rest->len) {
		if (isspace((unsigned char)rest->data[0]))
			take_byte(rest);
		else if (!span_take(rest, "#"))
			return;
		else if (!take_brackets(rest, &comment))
			span_split(rest, '\n', &comment);
	}
}

static bool take_variable(struct span *rest)
{
	if (!span_take(rest, "${") && !span_take(rest, "$ENV{") && !span_take(rest, "$CACHE{"))
		return false;
	for (int depth = 1; depth && rest->len;) {
		char byte = take_byte(rest);

		depth += (byte == '{') - (byte == '}');
	}
	return true;
}

static bool ends_word(char byte)
{
	return byte && strchr(" \t\r\n()#\"", byte);
}

static char *take_word(struct span *rest)
{
	struct buf word = {0};
	struct span text;
	bool quoted;

	if (take_brackets(rest, &text))
		return span_dup(text);
	quoted = span_take(rest, "\"");
	while (rest->len && (quoted ? !span_take(rest, "\"") : !ends_word(rest->data[0]))) {
		if (take_variable(rest))
			buf_putc(&word, '*');
		else if (!span_take(rest, "\\\n") && (!span_take(rest, "\\") || rest->len))
			buf_putc(&word, take_byte(rest));
	}
	return buf_detach(&word);
}

/* From after the opening parenthesis to after the one that closes it. */
static void take_arguments(struct span *rest, struct strvec *arguments)
{
	for (int depth = 1; depth && rest->len; skip_spaces_and_comments(rest)) {
		if (span_take(rest, "("))
			depth++;
		else if (span_take(rest, ")"))
			depth--;
		else
			strvec_push_owned(arguments, take_word(rest));
	}
}

static void read_calls(struct span rest, cmake_call_fn found, void *context)
{
	for (skip_spaces_and_comments(&rest); rest.len; skip_spaces_and_comments(&rest)) {
		char *command = take_word(&rest);
		struct strvec arguments = {0};

		for (char *letter = command; *letter; letter++)
			*letter = (char)tolower((unsigned char)*letter);
		skip_spaces_and_comments(&rest);
		if (span_take(&rest, "(")) {
			skip_spaces_and_comments(&rest);
			take_arguments(&rest, &arguments);
			found(context, command, &arguments);
		} else {
			span_take(&rest, ")");
		}
		strvec_release(&arguments);
		free(command);
	}
}

static bool may_hold_sources(const struct project *project, const char *folder)
{
	return !string_ends(folder, ".git") && !string_ends(folder, ".culprit") &&
	       !project_has_file(project, folder, "CMakeCache.txt") &&
	       !project_is_environment(project, folder);
}

void cmake_each_call(const struct project *project, cmake_call_fn found, void *context)
{
	struct strvec folders = {0};

	strvec_push(&folders, ".");
	for (size_t next = 0; next < MIN(folders.len, MOST_FOLDERS); next++) {
		const char *folder = folders.items[next];
		struct strvec names = {0};

		if (next == 0 || may_hold_sources(project, folder))
			project_list(project, folder, &names);
		VEC_EACH (name, &names) {
			struct buf text = {0};

			if (project_has_folder(project, folder, *name))
				strvec_push_owned(&folders, project_path(folder, *name));
			else if ((string_equals(*name, "CMakeLists.txt") ||
				  string_ends(*name, ".cmake")) &&
				 project_read(project, folder, *name, &text))
				read_calls(buf_span(&text), found, context);
			buf_release(&text);
		}
		strvec_release(&names);
	}
	strvec_release(&folders);
}
