#include "tree/script_use.h"

#include "base/files.h"
#include "tree/change.h"
#include "tree/script_answers.h"
#include "tree/state.h"
#include "verdict/inputs.h"

#include <ctype.h>
#include <fcntl.h>

enum {
	LONGEST_SCRIPT = 4 << 20
};

static const char *root_of(const struct worktree *tree)
{
	return tree->request.revision->root;
}

static void object(struct inputs *inputs, const struct worktree *tree, const char *path)
{
	const char *name = path_below(path, root_of(tree));

	input_list_add(&inputs->notable,
		       (struct used_input){(char *)(name && *name ? name : path),
					   INPUT_DEFINES_ENVIRONMENT | INPUT_OF_SCRIPT});
}

static void index_by_name(struct strmap *names, const struct strvec *paths, const char *root)
{
	VEC_EACH (path, paths)
		if (path_below(*path, root))
			strmap_set(names, path_below(*path, root), 0);
}

static bool looks_differ(const struct worktree *tree, const char *name)
{
	char *here = path_join(root_of(tree), name), *there = path_join(tree->path, name);
	bool differ = !files_look_alike(here, there);

	free(here);
	free(there);
	return differ;
}

/* The file, or a folder above it, looks different on trunk, and the script asked for it. */
static bool changes_an_answer(const struct strmap *probed, const struct worktree *tree,
			      const char *edited)
{
	char *name = xstrdup(edited), *end = name + strlen(name);
	bool found = false;

	for (; end && !found; end = strrchr(name, '/')) {
		*end = '\0';
		found = strmap_get(probed, name) >= 0 && looks_differ(tree, name);
	}
	free(name);
	return found;
}

/* As in `for each in $(ls settings); do . $each; done`. */
static bool would_have_been_read(const struct script_use *use, const char *removed)
{
	char *folder = path_parent(removed);
	const char *ending = strrchr(path_name(removed), '.');
	bool found = false;

	if (strvec_contains(&use->listed, folder))
		VEC_EACH (path, &use->read) {
			const char *name = path_below(*path, folder);

			found |= name && *name && !strchr(name, '/') &&
				 string_equals(strrchr(name, '.'), ending) && file_exists(*path);
		}
	free(folder);
	return found;
}

static void find_edits(const struct script_use *use, const struct worktree *tree,
		       struct inputs *inputs)
{
	struct strmap read = {0}, probed = {0};

	index_by_name(&read, &use->read, root_of(tree));
	index_by_name(&probed, &use->probed, root_of(tree));
	VEC_EACH (name, &tree->survey.edited) {
		char *path = path_join(root_of(tree), *name);

		if (strmap_get(&read, *name) >= 0 || changes_an_answer(&probed, tree, *name) ||
		    (!file_exists(path) && would_have_been_read(use, path)))
			object(inputs, tree, path);
		free(path);
	}
	strmap_release(&read);
	strmap_release(&probed);
}

static bool has_word(const char *texts, const char *word)
{
	for (const char *at = texts; (at = strstr(at, word)); at++)
		if ((at == texts || !isalnum((unsigned char)at[-1])) &&
		    !isalnum((unsigned char)at[strlen(word)]))
			return true;
	return false;
}

/* Where a word can be written without the change: in the job, and in trunk's copy of a file. */
static void gather_texts(const struct script_use *use, const struct worktree *tree,
			 struct buf *texts)
{
	strvec_join(&use->script->argv, "\n", texts);
	buf_putc(texts, '\n');
	VEC_EACH (path, &use->read) {
		const char *name = path_below(*path, root_of(tree));
		char *there = name ? path_join(tree->path, name) : NULL;

		if (there || strvec_contains(&use->script->argv, *path))
			file_read_text(there ? there : *path, LONGEST_SCRIPT, texts);
		free(there);
	}
	VEC_EACH (entry, &use->script->env) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));

		if (*name && has_word(buf_string(texts), name))
			buf_printf(texts, "\n%s", *entry);
		free(name);
	}
}

/* A script may put a value together from several. */
static bool has_words(const char *texts, const char *value)
{
	bool found = true;

	for (size_t len; found && *value; value += MAX(len, 1)) {
		char *word;

		for (len = 0; isalnum((unsigned char)value[len]); len++)
			;
		word = xstrndup(value, len);
		found = !len || has_word(texts, word);
		free(word);
	}
	return found;
}

/* NULL for a bare option, and for a path: trunk's tests get trunk's file. */
static const char *value_of(const char *choice, const char *root)
{
	const char *equals = strchr(choice, '='), *value = equals ? equals + 1 : choice;
	const char *dot = strrchr(value, '.');

	if (!*value || (!equals && *choice == '-') || strchr(value, '/') ||
	    (dot && isalpha((unsigned char)dot[1])) || file_exists_in(root, value))
		return NULL;
	return value;
}

static bool has_computed_choice(const struct script_use *use, const struct worktree *tree)
{
	struct buf texts = {0};
	bool found = false;

	VEC_EACH (choice, use->choices) {
		const char *value = value_of(*choice, root_of(tree));

		if (value && !texts.len)
			gather_texts(use, tree, &texts);
		found |= value && !has_words(buf_string(&texts), value);
	}
	buf_release(&texts);
	return found;
}

static bool is_of_change(struct worktree *tree, const char *path)
{
	return input_standing(audit_facts(tree->audit, path)) == STANDING_TAINTED;
}

/* As `conda run` writes the script that activates an environment. What went into it was read too.
 */
static bool is_own_script(const struct script_use *use, struct worktree *tree, const char *path)
{
	struct file_state file = file_state_at(AT_FDCWD, path);

	return strvec_contains(&use->sourced, path) && file.born >= use->began &&
	       file.changed < tree->request.tests_began &&
	       audit_facts(tree->audit, path) == INPUT_RECENT;
}

/*
 * Scripts often import the installed project, list a folder or print a log, to no effect on their
 * suites. Where no answer was seen to reach the script, these count only if a suite got a value
 * that is written nowhere.
 */
static void find_sources_of_values(const struct script_use *use, struct worktree *tree,
				   struct inputs *inputs)
{
	if (!has_computed_choice(use, tree))
		return;
	VEC_EACH (path, &use->read)
		if (!inputs->notable.len && file_exists(*path) && is_of_change(tree, *path) &&
		    !is_own_script(use, tree, *path))
			object(inputs, tree, *path);
	VEC_EACH (path, &use->listed)
		if (path_below(*path, root_of(tree)) &&
		    audit_facts(tree->audit, *path) & INPUT_EDITED)
			object(inputs, tree, *path);
}

void script_use_judge(const struct script_use *use, struct worktree *tree, struct inputs *inputs)
{
	const char *answer;

	find_edits(use, tree, inputs);
	if (!inputs->notable.len && (answer = script_find_answer(use, tree)))
		object(inputs, tree, answer);
	if (!inputs->notable.len)
		find_sources_of_values(use, tree, inputs);
}

void script_use_release(struct script_use *use)
{
	strvec_release(&use->read);
	strvec_release(&use->started);
	strvec_release(&use->older);
	strvec_release(&use->probed);
	strvec_release(&use->listed);
	strvec_release(&use->captured);
	strvec_release(&use->sourced);
	strvec_release(&use->git);
	strvec_release(&use->captured_git);
}
