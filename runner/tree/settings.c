#include "tree/settings.h"

#include "base/files.h"
#include "base/path_set.h"
#include "config/config.h"
#include "git/git.h"
#include "tree/shell_text.h"

enum {
	LONGEST_JOB_FILE = 256 << 10,
	MOST_REFERENCES = 2
};

static void list_arguments(const struct strvec *argv, struct settings *settings)
{
	for (size_t at = argv->len > 2 && string_equals(argv->items[1], "-m") ? 3 : 1;
	     at < argv->len; at++) {
		const char *word = argv->items[at], *before = argv->items[at - 1];
		size_t len = strcspn(word, "= ");

		if (len && word[len] == '=')
			VEC_PUSH(settings, (struct setting){xstrndup(word, len), word + len + 1});
		else if (*word != '-' && string_starts(before, "--") && !strchr(before, '='))
			VEC_PUSH(settings, (struct setting){xstrdup(before), word});
		else
			VEC_PUSH(settings,
				 (struct setting){NULL, word,
						  .option = *before == '-' && *word != '-' ? before
											   : NULL});
	}
}

void settings_list(const struct command *command, const struct places *places,
		   const struct stacks *stacks, struct settings *settings)
{
	list_arguments(&command->argv, settings);
	VEC_EACH (entry, &command->env) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));
		enum variable_kind kind = stacks_kind_of_variable(stacks, name);

		if (*name && env_get(&command->env, name) && kind != VARIABLE_OF_MACHINE &&
		    kind != VARIABLE_SEARCH_PATH && !string_equals(name, "CI") &&
		    !path_set_has(&places->passing_variables, name))
			VEC_PUSH(settings, (struct setting){name, *entry + strlen(name) + 1, true});
		else
			free(name);
	}
}

void settings_release(struct settings *settings)
{
	VEC_EACH (setting, settings)
		free(setting->name);
	VEC_RELEASE(settings);
}

static bool is_of_job(const struct places *places, const char *name)
{
	char *anchored = path_join("/", name);
	bool found = path_set_has(&places->environment_files, anchored) ||
		     path_set_has(&places->variable_files, anchored) ||
		     string_equals(path_name(name), CONFIG_NAME);

	free(anchored);
	return found;
}

static void run_git(const char *tree, const struct strvec *words, struct buf *output)
{
	struct checkout checkout;

	if (!checkout_find(&checkout, tree))
		return;
	checkout_run_git(&checkout, (const char *const *)words->items, output);
	checkout_release(&checkout);
}

void job_text_read(const struct places *places, const char *tree, struct buf *text)
{
	struct strvec words = {0};
	struct buf names = {0};
	struct span rest, name;

	strvec_push_each(&words, "ls-files", "-z");
	run_git(tree, &words, &names);
	for (rest = buf_span(&names); span_split(&rest, '\0', &name);) {
		char *path = is_of_job(places, name.data) ? path_join(tree, name.data) : NULL;

		if (path)
			file_read_text(path, LONGEST_JOB_FILE, text);
		free(path);
	}
	buf_release(&names);
	strvec_release(&words);
}

/* As in NAME=, `NAME: ` and `NAME := `. */
static const char *assigned_in(const char *line, const char *name)
{
	for (const char *at = line; (at = text_find_word(at, name)); at += strlen(name)) {
		const char *rest = at + strlen(name);
		size_t len = strspn(rest, " \t:?+=\"'");

		if (at == line || !strchr("${", at[-1]))
			if (memchr(rest, '=', len) || memchr(rest, ':', len) || *name == '-')
				return rest + len;
	}
	return NULL;
}

const char *job_computes_variable(const char *line, const char *name)
{
	const char *value = assigned_in(line, name);
	const char *command = value ? shell_substitution(value) : NULL;

	return command && (size_t)(command - value) <= strcspn(value, " ") ? command : NULL;
}

/* NAME for $NAME, ${NAME} and ${{ inputs.NAME }}; NULL for anything else. */
static char *name_referred_to(const char *value)
{
	size_t len;

	if (*value++ != '$')
		return NULL;
	value += strspn(value, "{ ");
	for (; value[len = strspn(value, NAME_CHARACTERS)] == '.'; value += len + 1)
		if (string_starts(value, "steps.") || string_starts(value, "needs."))
			return NULL;
	return len ? xstrndup(value, len) : NULL;
}

/* With no name it is an argument on the line that starts us. */
static bool gives_word(const struct strvec *job, const char *name, const char *word, int depth)
{
	bool given = false, from_matrix = false, anywhere = false, computed = false;

	for (size_t at = 0; at < job->len && !computed; at++) {
		const char *line = job->items[at], *value = name ? assigned_in(line, name) : NULL;
		bool has_word = text_find_word(line, word);

		anywhere |= has_word;
		if (value && strstr(value, "matrix")) {
			from_matrix = true;
		} else if (value && *value && strchr("$`", *value) &&
			   !text_find_word(value, word)) {
			char *source = depth ? name_referred_to(value) : NULL;
			bool passes_on = source && string_equals(source, name);

			computed =
				!passes_on && !(source && gives_word(job, source, word, depth - 1));
			given |= !passes_on;
			free(source);
		} else if (value || !name) {
			given |= has_word && (value || strstr(line, "culprit"));
		}
	}
	return !computed && (given || (from_matrix && anywhere));
}

bool job_writes_word(const struct strvec *job, const struct setting *setting, const char *word)
{
	return gives_word(job, setting->name, word, MOST_REFERENCES) ||
	       (setting->option && gives_word(job, setting->option, word, MOST_REFERENCES));
}

void names_keep_read(const struct places *places, const char *tree, struct strvec *names)
{
	struct strvec words = {0}, kept = {0};
	struct buf matches = {0};
	struct span rest, line;

	strvec_push_each(&words, "grep", "-IwFoz", "--no-color", "--no-line-number", "--no-column");
	VEC_EACH (name, names)
		strvec_push_each(&words, "-e", *name);
	if (names->len)
		run_git(tree, &words, &matches);
	for (rest = buf_span(&matches); span_split(&rest, '\n', &line);) {
		struct span file;
		char *name;

		if (!span_split(&line, '\0', &file) || !line.len)
			continue;
		name = span_dup(line);
		if (!strvec_contains(&kept, name) && !string_ends(file.data, ".md") &&
		    !is_of_job(places, file.data))
			strvec_push(&kept, name);
		free(name);
	}
	strvec_release(names);
	*names = kept;
	buf_release(&matches);
	strvec_release(&words);
}
