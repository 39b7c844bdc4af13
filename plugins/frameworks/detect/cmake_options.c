#include "frameworks/detect/cmake_options.h"

#include "base/files.h"
#include "base/secret_places.h"
#include "base/secrets.h"
#include "base/text.h"

#include <ctype.h>

/* What stands between the paths in a list or in a compiler's flags. */
#define SEPARATORS " ;:,='\""

static bool is_number(const char *value)
{
	double number;

	return string_to_double(value, &number) && strlen(value) < SHORTEST_UNNAMED_SECRET;
}

static void note_secret(void *found, struct span secret)
{
	char *text = span_dup(secret);

	*(bool *)found |= cmake_truth(text) < 0 && !is_number(text);
	free(text);
}

static bool holds_secret(const struct cmake_variable *variable)
{
	const char *name = variable->name, *value = variable->value;
	struct buf shown = {0};
	bool secret;

	if (cmake_truth(value) >= 0)
		return false;
	/* MAX_TOKENS counts something, but a password may be all digits. */
	if (is_number(value))
		return secret_name(name) && is_secret_flag(span_of(name));
	buf_puts(&shown, value);
	secrets_redact(&shown);
	secret = !string_equals(buf_string(&shown), value) ||
		 (secret_name(name) && !(*value == '/' && file_exists(value)));
	find_assigned_secrets(span_of(value), true, note_secret, &secret);
	buf_release(&shown);
	return secret;
}

/* At the start of a word, or after a flag such as -I, or after file://. */
static bool starts_path(const char *word, const char *at)
{
	const char *start = at;

	while (start > word && !strchr(SEPARATORS, start[-1]))
		start--;
	if (*start == '-')
		for (start++; isalpha((unsigned char)*start);)
			start++;
	return *at == '/' && (start == at || (string_starts(start, "//") && start + 2 == at));
}

/* Trunk's copy has only what git tracks, so an installed environment is used where it is. */
static bool enters_environment(const struct project *project, const char *path)
{
	size_t len = strcspn(path, SEPARATORS);
	bool enters = false;

	for (size_t end = 1; end <= len && !enters; end++) {
		char *folder = span_dup((struct span){path, end});

		enters =
			(end == len || path[end] == '/') && project_is_environment(project, folder);
		free(folder);
	}
	return enters;
}

/* What follows the checkout's path at the start of `text`, by whichever links; or NULL. */
static const char *after_root(const struct project *project, const char *text)
{
	for (size_t len = 1; text[len - 1]; len++) {
		char *path, *real;
		bool is_root;

		if (text[len] && !strchr("/" SEPARATORS, text[len]))
			continue;
		path = span_dup((struct span){text, len});
		real = path_absolute(path);
		is_root = string_equals(real, project->root);
		free(real);
		free(path);
		if (is_root)
			return enters_environment(project, text + len) ? NULL : text + len;
	}
	return NULL;
}

static void put_quoted(struct buf *command, const char *start, const char *end)
{
	char *text = span_dup((struct span){start, (size_t)(end - start)});

	if (*text)
		shell_quote(command, text);
	free(text);
}

/* The command runs in the root of trunk's copy, which must not read the change's files. */
static void put_option(struct buf *command, const struct cmake_variable *variable,
		       const struct project *project)
{
	bool typed = cmake_type_was_given(variable);
	char *word = xasprintf("-D%s%s%s=%s", variable->name, typed ? ":" : "",
			       typed ? variable->type : "", variable->value);
	const char *pending = word, *at = word;

	buf_putc(command, ' ');
	while (*at) {
		const char *after = starts_path(word, at) ? after_root(project, at) : NULL;

		if (after) {
			put_quoted(command, pending, at);
			buf_puts(command, "\"$PWD\"");
			pending = after;
		}
		at = after ? after : at + 1;
	}
	put_quoted(command, pending, at);
	free(word);
}

/*
 * A default is left out: trunk must get its own, should a change alter it. Where that is unclear, a
 * switch or a number is copied; other text is too often a version or a path that would go stale.
 */
void cmake_put_options(struct buf *command, const struct cmake_cache *cache,
		       struct project *project)
{
	const char *generator = cmake_cache_value(cache, "CMAKE_GENERATOR");

	if (*generator && !string_equals(generator, "Unix Makefiles")) {
		buf_puts(command, " -G ");
		shell_quote(command, generator);
	}
	VEC_EACH (variable, &cache->variables) {
		enum cmake_origin origin = cmake_variable_origin(variable);
		bool simple = cmake_truth(variable->value) >= 0 || is_number(variable->value);

		if (origin == CMAKE_DEFAULT)
			continue;
		if (holds_secret(variable))
			strvec_push(&project->secret_options, variable->name);
		else if (origin == CMAKE_CHOSEN || (origin == CMAKE_UNCLEAR && simple))
			put_option(command, variable, project);
		else
			strvec_push(&project->unclear_options, variable->name);
	}
}
