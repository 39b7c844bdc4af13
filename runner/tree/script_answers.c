#include "tree/script_answers.h"

#include "base/files.h"
#include "tree/relocate.h"
#include "tree/script_picks.h"
#include "tree/shell_text.h"
#include "tree/state.h"
#include "verdict/inputs.h"

#include <fcntl.h>

enum {
	LONGEST_SCRIPT = 4 << 20
};

enum source {
	SOURCE_OTHER,
	SOURCE_SCRIPT, /* written by it, so the change's only if it used something of the change */
	SOURCE_TESTS,  /* written since an earlier suite began */
	SOURCE_CHANGE,
};

struct inquiry {
	const struct script_use *use;
	struct worktree *tree;
	const char *root;
	struct buf text; /* of the shells and makes above the suite */
};

static bool is_the_script(const struct inquiry *inquiry, const char *path)
{
	VEC_EACH (word, &inquiry->use->script->argv)
		if (string_equals(path_name(*word), path_name(path)))
			return true;
	return false;
}

/* A sourced activate or conda.sh tests many things, and none of them is the project. */
static void gather_text(struct inquiry *inquiry)
{
	const struct script_use *use = inquiry->use;

	strvec_join(&use->script->argv, "\n", &inquiry->text);
	buf_printf(&inquiry->text, "\n%s\n", buf_string(&use->lineage->shell_text));
	VEC_EACH (path, &use->sourced)
		if (is_the_script(inquiry, *path) ||
		    (path_below(*path, inquiry->root) &&
		     !(audit_facts(inquiry->tree->audit, *path) & INPUT_SCAFFOLDING)))
			file_read_text(*path, LONGEST_SCRIPT, &inquiry->text);
}

/* A generated Makefile differs from trunk's by the folder that it names. */
static bool trunk_has_built_the_same(const struct inquiry *inquiry, const char *path)
{
	struct relocation move = {inquiry->root, inquiry->tree->path};
	char *there = relocate_text(&move, path), *moved;
	struct buf texts[2] = {0};
	bool same;

	file_read_text(path, LONGEST_SCRIPT, &texts[0]);
	file_read_text(there, LONGEST_SCRIPT, &texts[1]);
	moved = relocate_text(&move, buf_string(&texts[0]));
	same = texts[1].len && string_equals(moved, buf_string(&texts[1]));
	buf_release(&texts[0]);
	buf_release(&texts[1]);
	free(moved);
	free(there);
	return same;
}

static enum source source_of(const struct inquiry *inquiry, const char *path)
{
	struct file_state file = file_state_at(AT_FDCWD, path);
	unsigned facts = S_ISREG(file.mode) ? audit_facts(inquiry->tree->audit, path) : 0;

	/* The script has removed it, as by `make clean`, so only its place tells whose it was. */
	if (!file.mode && strvec_contains(&inquiry->use->started, path))
		return path_below(path, inquiry->root) ? SOURCE_CHANGE : SOURCE_SCRIPT;
	if (!file.mode && strvec_contains(&inquiry->use->older, path) &&
	    path_below(path, inquiry->root) &&
	    !file_exists_in(inquiry->tree->path, path_below(path, inquiry->root)))
		return SOURCE_CHANGE;
	if (input_standing(facts) == STANDING_CLEAN || span_find(span_of(path), "/.git/") ||
	    (facts & INPUT_IN_CHECKOUT && trunk_has_built_the_same(inquiry, path)))
		return SOURCE_OTHER;
	if (facts & (INPUT_EDITED | INPUT_OF_PROJECT))
		return SOURCE_CHANGE;
	if (is_the_script(inquiry, path) && strvec_contains(&inquiry->use->sourced, path))
		return SOURCE_OTHER;
	/* Tools keep files of their own, which are new in each job. */
	if (!(facts & INPUT_IN_CHECKOUT) && file.changed < inquiry->use->began &&
	    !text_find_word(buf_string(&inquiry->text), path_name(path)))
		return SOURCE_OTHER;
	return file.changed < inquiry->use->began                  ? SOURCE_CHANGE
	       : file.changed < inquiry->tree->request.tests_began ? SOURCE_SCRIPT
								   : SOURCE_TESTS;
}

static const char *first_of(const struct inquiry *inquiry, const struct strvec *paths,
			    enum source source)
{
	VEC_EACH (path, paths)
		if (source_of(inquiry, *path) == source)
			return *path;
	return NULL;
}

static const char *answer_among(const struct inquiry *inquiry, const struct strvec *paths)
{
	const char *found = first_of(inquiry, paths, SOURCE_CHANGE);

	if (!found && inquiry->use->follows_a_suite)
		found = first_of(inquiry, paths, SOURCE_TESTS);
	if (!found && first_of(inquiry, paths, SOURCE_SCRIPT))
		found = first_of(inquiry, &inquiry->use->read, SOURCE_CHANGE);
	return found;
}

static bool has_one_of(const struct strvec *words, const char *const *wanted)
{
	VEC_EACH (word, words)
		if (string_index(wanted, *word) >= 0)
			return true;
	return false;
}

/* Of the words REVISION:PATH and PATH. */
static bool names_file(const char *word, const char *edited)
{
	const char *name = strchr(word, ':') ? strchr(word, ':') + 1 : word;
	size_t len;

	while (string_starts(name, "./") || string_starts(name, "../"))
		name = strchr(name, '/') + 1;
	len = strlen(name) - string_ends(name, "/");
	for (const char *at = edited; len && at; at = strchr(at, '/'))
		if (strncmp(at += *at == '/', name, len) == 0 && strchr("/", at[len]))
			return true;
	return false;
}

/* Git reads the change from its objects, so only its words tell which file it shows. */
static const char *shown_by_git(const struct inquiry *inquiry, const char *call)
{
	static const char *const shows[] = {"show",    "diff",      "grep", "cat-file", "blame",
					    "archive", "diff-tree", "-p",   "--patch",  NULL};
	static const char *const only_names[] = {
		"--name-only", "--name-status", "--stat", "--no-patch", "-s", NULL};
	const struct strvec *edited = &inquiry->tree->survey.edited;
	struct span rest = span_of(call), piece;
	struct strvec words = {0};
	const char *found = NULL;
	bool has_paths = false, has_revision = false;

	while (span_split(&rest, '\n', &piece))
		strvec_push_owned(&words, span_dup(piece));
	for (size_t at = 1; at < words.len; at++) {
		const char *word = words.items[at];

		if (*word == '-' || string_equals(words.items[at - 1], "-C") ||
		    string_equals(word, "diff"))
			continue;
		has_revision = true;
		has_paths |= strchr(word, ':') ||
			     (file_exists_in(inquiry->root, word) && !string_equals(word, "."));
		VEC_EACH (name, edited)
			if (!found && names_file(word, *name))
				found = *name;
	}
	if (!found && !has_paths && has_revision && edited->len)
		found = edited->items[0];
	if (!has_one_of(&words, shows) || has_one_of(&words, only_names))
		found = NULL;
	strvec_release(&words);
	return found;
}

static const char *answer_of_git(const struct inquiry *inquiry, const struct strvec *calls)
{
	const char *found = NULL;

	for (size_t at = 0; at < calls->len && !found; at++)
		found = shown_by_git(inquiry, calls->items[at]);
	return found;
}

const char *script_find_answer(const struct script_use *use, struct worktree *tree)
{
	struct inquiry inquiry = {use, tree, tree->request.revision->root};
	struct listening listens = {true, true};
	const char *found;

	gather_text(&inquiry);
	if (!use->lineage->has_interpreter)
		listens =
			shell_text_listens(buf_string(&inquiry.text), &tree->places.plain_commands);
	found = answer_among(&inquiry, &use->sourced);
	if (!found && listens.to_output)
		found = answer_among(&inquiry, &use->captured);
	/* Nothing shows which program's status it was. */
	if (!found && listens.to_status)
		found = first_of(&inquiry, &use->read, SOURCE_CHANGE);
	if (!found && (listens.to_output || listens.to_status))
		found = answer_of_git(&inquiry, listens.to_status ? &use->git : &use->captured_git);
	/* It may have been kept in a file. */
	if (!found && first_of(&inquiry, &use->sourced, SOURCE_SCRIPT))
		found = answer_of_git(&inquiry, &use->captured_git);
	if (!found)
		found = script_find_pick(use, tree, buf_string(&inquiry.text));
	buf_release(&inquiry.text);
	return found;
}
