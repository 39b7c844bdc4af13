#include "tree/hunks.h"

#include "base/files.h"
#include "base/text.h"
#include "git/diff.h"
#include "model/journal.h"
#include "model/outline.h"
#include "tree/export.h"
#include "tree/slot.h"
#include "tree/state.h"

#include <fcntl.h>

/* In a slot: names relative to the tree, each ending in NUL. */
#define OPENED_BY_BUILD "opened"
#define LIMIT ((size_t)1 << 30)

static void list_opened(const struct worktree *tree, struct buf *names)
{
	struct strvec paths = {0};

	audit_list_files(tree->audit, &paths);
	VEC_EACH (path, &paths) {
		char *source = source_of_bytecode(&tree->places, *path);
		const char *name = path_below(source ? source : *path, tree->path);

		if (name)
			buf_append(names, name, strlen(name) + 1);
		free(source);
	}
	strvec_release(&paths);
}

int hunks_note_build(const struct worktree *tree, struct error *err)
{
	char *path = path_join(tree->slot, OPENED_BY_BUILD);
	struct buf names = {0};
	int rc;

	list_opened(tree, &names);
	rc = file_write(path, buf_span(&names), err);
	buf_release(&names);
	free(path);
	return rc;
}

/* Only these, since caches and downloads let code take effect without being opened. */
static bool is_no_code(const struct edit *edit, const char *root)
{
	const char *name = path_name(edit->hunk.file);
	char *path = path_join(root, edit->hunk.file);
	struct file_state file = file_state_at(AT_FDCWD, path);
	bool found = edit->whole && S_ISREG(file.mode) && !file.size && string_ends(name, ".py") &&
		     !string_equals(name, "__init__.py") && !string_equals(name, "conftest.py");

	free(path);
	return found || file_is_prose(name);
}

static void mark_opened(const struct worktree *trunk, struct diff *diff)
{
	char *path = path_join(trunk->slot, OPENED_BY_BUILD);
	struct strmap opened = {0};
	struct buf names = {0};
	struct span rest, name;

	file_read(path, LIMIT, &names, NULL);
	list_opened(trunk, &names);
	for (rest = buf_span(&names); span_split(&rest, '\0', &name);)
		strmap_set(&opened, name.data, 0);
	VEC_EACH (edit, &diff->edits) {
		if (edit->old_file && strmap_get(&opened, edit->old_file) >= 0)
			strmap_set(&opened, edit->hunk.file, 0);
		edit->opened = strmap_get(&opened, edit->hunk.file) >= 0;
	}
	strmap_release(&opened);
	buf_release(&names);
	free(path);
}

static bool is_by_product(const char *path)
{
	char *tag = path_join(path, "CACHEDIR.TAG"), *environment = path_join(path, "pyvenv.cfg");
	char *results = path_join(path, JOURNAL_NAME);
	bool found = string_ends(path, "/__pycache__/") || string_ends(path, ".egg-info/") ||
		     string_ends(path, "/.culprit/") || file_exists(tag) ||
		     file_exists(environment) || file_exists(results);

	free(results);
	free(environment);
	free(tag);
	return found;
}

/* When a tracked file was last written; at the end of time, if git is told to overlook one. */
static int64_t last_edit(const struct checkout *checkout)
{
	struct buf names = {0};
	int64_t last = CHECKOUT_GIT(checkout, &names, "ls-files", "-v", "-z") == 0 ? 0 : INT64_MAX;
	struct span rest, name;

	for (rest = buf_span(&names); span_split(&rest, '\0', &name);) {
		char *path = path_join(checkout->root, span_from(name, 2).data);
		struct file_state file = file_state_at(AT_FDCWD, path);

		if (S_ISREG(file.mode))
			last = MAX(last, span_starts(name, "H") ? file.changed : INT64_MAX);
		free(path);
	}
	buf_release(&names);
	return last;
}

/*
 * Whether an untracked file or folder was there before the run, and trunk's build makes none; or
 * before the last edit, so that it may be left from other sources.
 */
static bool has_strays(const struct checkout *checkout, const struct worktree *trunk, int64_t began)
{
	struct buf names = {0};
	int64_t edited = last_edit(checkout);
	bool found =
		edited > began || CHECKOUT_GIT(checkout, &names, "ls-files", "--others",
					       "--directory", "--no-empty-directory", "-z") != 0;
	struct span rest, name;

	for (rest = buf_span(&names); !found && span_split(&rest, '\0', &name);) {
		char *here = path_join(checkout->root, name.data);
		char *there = path_join(trunk->path, name.data);
		struct file_state file = file_state_at(AT_FDCWD, here);
		int64_t born = file.born ? file.born : file.modified;

		found = (file_exists(there) ? (S_ISDIR(file.mode) ? born : file.modified) < edited
					    : born < began) &&
			!is_by_product(here);
		free(there);
		free(here);
	}
	buf_release(&names);
	return found;
}

/* What the run itself has written to a tracked file is no part of the change. */
static void drop_rewritten(const char *root, int64_t began, struct diff *diff)
{
	struct diff dropped = {0};
	size_t kept = 0;

	VEC_EACH (edit, &diff->edits) {
		char *path = path_join(root, edit->hunk.file);
		struct file_state file = file_state_at(AT_FDCWD, path);

		if (S_ISREG(file.mode) && file.modified > began && file.changed > began)
			VEC_PUSH(&dropped.edits, *edit);
		else
			diff->edits.items[kept++] = *edit;
		free(path);
	}
	diff->edits.len = kept;
	diff->has_strays |= dropped.edits.len > 0;
	shape_release(&diff_shape, &dropped);
}

static void place_in_functions(const char *root, struct diff *diff)
{
	for (size_t at = 0, count; at < diff->edits.len; at += count) {
		struct edit *edits = diff->edits.items + at;
		char *path = path_join(root, edits->hunk.file);
		struct buf text = {0};

		count = diff_edits_of_file(diff, at);
		if (!edits->whole && file_read(path, LIMIT, &text, NULL) == 0)
			outline_place_edits(buf_span(&text), edits, count);
		buf_release(&text);
		free(path);
	}
}

/* A copy has what a shallow or partial clone lacks, so nothing is fetched into the checkout. */
static int read_diff(struct checkout checkout, const char *base, const char *slot,
		     struct diff *diff, struct error *err)
{
	char *copy = path_join(slot, SLOT_TREE), *objects = path_join(copy, ".git/objects");
	int rc;

	checkout.more_objects = objects;
	rc = export_once(checkout.root, base, copy, err) ||
	     checkout_read_diff(&checkout, base, diff, err);
	free(objects);
	free(copy);
	return rc ? -1 : 0;
}

int hunks_read(const struct revision *revision, const struct worktree *trunk,
	       const char *patched_slot, int64_t began, struct diff *diff, struct error *err)
{
	struct checkout checkout;
	int rc;

	if (!checkout_find(&checkout, revision->root))
		return error_set(err, ERR_SYSTEM, "%s is not a git repository", revision->root);
	rc = read_diff(checkout, revision->base, trunk ? trunk->slot : patched_slot, diff, err);
	drop_rewritten(revision->root, began, diff);
	place_in_functions(revision->root, diff);
	if (trunk) {
		mark_opened(trunk, diff);
		diff->has_strays |= has_strays(&checkout, trunk, began);
	}
	VEC_EACH (edit, &diff->edits)
		edit->inert = !edit->opened && !edit->old_file && is_no_code(edit, revision->root);
	checkout_release(&checkout);
	return rc;
}
