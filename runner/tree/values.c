#include "tree/values.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/watch/record.h"
#include "tree/change.h"

#include <fcntl.h>

enum {
	LARGEST_FILE = 64 << 10,
	LEAST_TELLING_TEXT = 3
};
#define WORD_ENDS " \t\r\n\"'=,"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Words with one space after each, so that a shell's splitting and quoting do not matter. */
static void put_words(struct buf *out, const char *text)
{
	while (*(text += strspn(text, WORD_ENDS))) {
		size_t len = strcspn(text, WORD_ENDS);

		buf_printf(out, "%.*s ", (int)len, text);
		text += len;
	}
}

static char *words_of(const char *text)
{
	struct buf words = {0};

	buf_putc(&words, ' ');
	put_words(&words, text);
	return buf_detach(&words);
}

/* A variable or the arguments to a line. CI's own variables quote commit messages. */
static void list_values(const struct places *places, const struct command *command, struct buf *out)
{
	buf_putc(out, ' ');
	VEC_EACH (word, &command->argv)
		put_words(out, *word);
	VEC_EACH (entry, &command->env) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));

		buf_puts(out, "\n ");
		if (!path_set_has(&places->passing_variables, name))
			put_words(out, *entry + strlen(name));
		free(name);
	}
}

static bool is_quoted_whole(const char *values, const char *here, const char *there)
{
	char *words = words_of(here), *before = words_of(there);
	bool found = strlen(words) >= LEAST_TELLING_TEXT + 2 && !string_equals(words, before) &&
		     strstr(values, words);

	free(before);
	free(words);
	return found;
}

/* Gives -1 for a line that is no NAME=VALUE, and else whether the job has just that variable. */
static int job_has(const struct strvec *env, struct span line)
{
	char *name, *value, *actual;
	size_t len;
	int has;

	line = span_trim(line);
	span_take(&line, "export ");
	name = span_dup(line);
	len = strspn(name, NAME_CHARACTERS);
	if (!len || name[len] != '=') {
		free(name);
		return -1;
	}
	name[len] = '\0';
	value = words_of(name + len + 1);
	actual = env_get(env, name) ? words_of(env_get(env, name)) : NULL;
	has = string_equals(value, actual);
	free(actual);
	free(value);
	free(name);
	return has;
}

/* A new line gives one of the job's variables, or the file is a list of them that has changed. */
static bool assigns_variable(const struct strvec *env, const char *here, const char *there)
{
	struct span rest = span_of(here), line;
	bool is_list = !string_equals(here, there), any = false, any_new = false;

	while (span_split(&rest, '\n', &line)) {
		int has = job_has(env, line);

		is_list &= has >= 0;
		any |= has > 0;
		any_new |= has > 0 &&
			   !span_holds(span_of(there), (struct span){line.data, line.len + 1});
	}
	return any_new || (is_list && any);
}

/* Gives whether the tree has it. */
static bool read_small(const struct places *places, const char *tree, const char *name,
		       struct buf *out)
{
	char *path = path_join(tree, name);
	struct file_state file = file_state_at(AT_FDCWD, path);

	free(path);
	if (S_ISREG(file.mode) && file.size <= LARGEST_FILE)
		read_what_counts(places, tree, name, out);
	return file.mode;
}

void values_find_sources(const struct places *places, const char *root, const char *tree,
			 const struct strvec *edited, const struct command *command,
			 struct input_list *found)
{
	struct buf values = {0};

	list_values(places, command, &values);
	VEC_EACH (name, edited) {
		char *anchored = path_join("/", *name);
		struct buf here = {0}, there = {0};

		if (path_set_has(&places->value_files, anchored) &&
		    read_small(places, root, *name, &here)) {
			bool on_trunk = read_small(places, tree, *name, &there);

			if ((on_trunk && is_quoted_whole(buf_string(&values), buf_string(&here),
							 buf_string(&there))) ||
			    assigns_variable(&command->env, buf_string(&here), buf_string(&there)))
				input_list_add(found, (struct used_input){
							      *name, INPUT_DEFINES_ENVIRONMENT});
		}
		buf_release(&here);
		buf_release(&there);
		free(anchored);
	}
	buf_release(&values);
}
