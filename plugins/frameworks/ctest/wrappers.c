/* Reads an entry's words and scripts, to see whether it may be no more than a wrapper. */
#include "frameworks/ctest/ctest.h"

#include "base/elf.h"
#include "base/files.h"
#include "frameworks/described/described.h"

#include <sys/stat.h>

enum {
	SCRIPT_LIMIT = 64 << 10
};

static bool is_shell(const char *word)
{
	return word_is_among(span_of(path_name(word)), " sh bash dash zsh ksh ");
}

static bool is_cmake(const char *word)
{
	return word_is_among(span_of(path_name(word)), " cmake cmake3 ");
}

static bool read_script(const char *cwd, const char *name, struct buf *text)
{
	char *path = name ? path_join(cwd, name) : NULL;
	struct stat file;
	bool readable = path && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
			file.st_size <= SCRIPT_LIMIT &&
			file_read(path, SCRIPT_LIMIT, text, NULL) == 0;

	free(path);
	return readable;
}

/* `words` ends at NULL. The script's text is added to `text`. */
static bool shell_only_wraps(char *const *words, const char *cwd, struct buf *text)
{
	bool is_text = false;

	for (words++; *words && (**words == '-' || strcmp(*words, "pipefail") == 0); words++)
		is_text |= **words == '-' && (*words)[1] != '-' && strchr(*words, 'c');
	if (is_text && *words)
		buf_puts(text, *words);
	else if (!read_script(cwd, *words, text))
		return false;
	return ctest_shell_only_wraps(buf_string(text));
}

static bool cmake_only_wraps(char *const *words, const char *cwd, struct buf *text)
{
	if (string_equals(words[1], "-E"))
		return word_is_among(span_of(words[2]), " env chdir time ");
	for (; *words; words++) {
		const char *name = string_after(*words, "-P");

		if (name)
			return read_script(cwd, *name ? name + (*name == '=') : words[1], text) &&
			       ctest_cmake_only_wraps(buf_string(text));
	}
	return false;
}

bool ctest_helper_only_wraps(char *const *words, const char *cwd, struct buf *text)
{
	if (is_shell(*words))
		return shell_only_wraps(words, cwd, text);
	return !is_cmake(*words) || cmake_only_wraps(words, cwd, text);
}

/* As in "#!/bin/sh -e" or "#!/usr/bin/env bash". */
static bool starts_with_shell(const char *script)
{
	char *line = xstrndup(script, strcspn(script, "\n"));
	struct strvec words = {0};
	bool found = false;

	split_quoted(string_after(line, "#!"), &words);
	VEC_EACH (word, &words)
		found |= is_shell(*word);
	strvec_release(&words);
	free(line);
	return found;
}

const struct framework *ctest_framework_of(const char *path)
{
	static const struct framework *const by_link[] = {[LINKS_GTEST] = &gtest_framework,
							  [LINKS_CATCH2_V2] = &catch2_framework,
							  [LINKS_CATCH2_V3] = &catch2_framework,
							  [LINKS_DOCTEST] = &doctest_framework};
	const struct framework *framework = by_link[file_links(path)];
	struct command command = {0};

	strvec_push(&command.argv, path);
	VEC_EACH (description, descriptions_shipped())
		if (!framework && description->run.events.test_ends &&
		    described_recognises(description, &command))
			framework = described_framework(description);
	command_release(&command);
	return framework;
}

/* Only there can the fence stop it and give it its words. */
static bool is_dynamic_suite(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	bool found = ctest_framework_of(path) != NULL;
	struct span file = found ? elf_map(path) : (struct span){0};

	found = elf_section_named(file, ".interp").len > 0;
	elf_unmap(file);
	free(path);
	return found;
}

static bool names_a_suite(const char *text, const char *script, const struct command *command)
{
	char *copy = xstrdup(text), *rest = copy, *joined = path_join(command->cwd, script);
	char *folder = path_parent(joined);
	bool found = false;

	for (const char *piece; !found && (piece = strsep(&rest, " \t\r\n\"'(){};=$&"));) {
		const char *value = env_get(&command->env, piece);

		piece = value ? value : piece;
		found = *piece && (is_dynamic_suite(command->cwd, piece) ||
				   is_dynamic_suite(command->cwd, path_name(piece)) ||
				   is_dynamic_suite(folder, piece + (*piece == '/')));
	}
	free(folder);
	free(joined);
	free(copy);
	return found;
}

static bool is_launcher(const char *word)
{
	return is_cmake(word) || word_is_among(span_of(path_name(word)),
					       " env time timeout nice stdbuf taskset numactl ");
}

bool ctest_may_only_wrap(const struct command *command)
{
	const struct strvec *words = &command->argv;
	bool plain = true, named = false;

	for (size_t i = 0; plain && i < words->len; i++) {
		const char *word = words->items[i];
		struct buf text = {0};

		if (is_shell(word) || is_cmake(word))
			plain = ctest_helper_only_wraps(words->items + i, command->cwd, &text);
		else if (read_script(command->cwd, word, &text) &&
			 span_starts(buf_span(&text), "#!"))
			plain = starts_with_shell(text.data) && ctest_shell_only_wraps(text.data);
		else
			plain = i > 0 || is_launcher(word);
		/* Without the fence in it, a trial would run the tests. */
		plain &= !word_is_among(span_of(word), " -i --ignore-environment ") &&
			 !strstr(word, "LD_PRELOAD") && !strstr(buf_string(&text), "env -i");
		named = named || (plain && (names_a_suite(word, word, command) ||
					    (strlen(buf_string(&text)) == text.len &&
					     names_a_suite(buf_string(&text), word, command))));
		buf_release(&text);
	}
	return plain && named;
}

bool ctest_tool_passes_words_on(const struct command *command)
{
	static const char tools[] = " valgrind compute-sanitizer ";
	const struct strvec *words = &command->argv;
	bool is_tool = word_is_among(span_of(path_name(words->items[0])), tools);

	if (!is_tool && (!is_launcher(words->items[0]) || is_cmake(words->items[0])))
		return false;
	for (size_t i = 1; i < words->len; i++) {
		const char *word = words->items[i];
		char *path = program_find(word, env_get(&command->env, "PATH"), command->cwd);
		bool passes = !path || is_launcher(word) ||
			      word_is_among(span_of(path_name(word)), tools);
		bool is_gtest = file_links(path) == LINKS_GTEST;

		free(path);
		if (!passes || is_cmake(word) || strcmp(word, "-i") == 0 ||
		    string_starts(word, "GTEST_"))
			return is_gtest;
	}
	return false;
}
