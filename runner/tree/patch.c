#include "tree/patch.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/watch/record.h"
#include "tree/export.h"
#include "tree/places.h"
#include "tree/slot.h"

#include <limits.h>
#include <unistd.h>

/*
 * In the slot: both versions of each edited file, by the position of its first hunk. The user may
 * go on working in the checkout meanwhile.
 */
#define ORIGINALS "originals"
#define LIMIT ((size_t)1 << 30)
#define SECOND 1000000000LL
/* Files are stamped by a coarser clock. */
#define CLOCK_LAG (SECOND / 50)

/* A file's bytes or a link's target. Zeroed for neither. */
struct content {
	mode_t mode;
	struct buf bytes;
	time_t second; /* in which it was written */
};

/* The edits of one file. */
struct patched_file {
	const struct patch *patch;
	const struct edit *edits;
	const bool *applied;
	size_t count;
	char *path, *old_path; /* they differ if it is renamed */
	char *original, *changed, *in_checkout;
};

static int content_read(const char *path, struct content *content, struct error *err)
{
	struct stat status;
	char *target;

	if (lstat(path, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
		return 0;
	content->mode = status.st_mode;
	content->second = status.st_mtime;
	if (S_ISREG(status.st_mode))
		return file_read(path, LIMIT, &content->bytes, err);
	if (!(target = link_read(path)))
		return error_errno(err, "cannot read %s", path);
	buf_puts(&content->bytes, target);
	free(target);
	return 0;
}

static int content_write(const char *path, const struct content *content, struct error *err)
{
	char *folder = path_parent(path);
	int rc = 0;

	tree_remove(path);
	if (!content->mode)
		while (rmdir(folder) == 0)
			string_replace(&folder, path_parent(folder));
	else if (dir_create(folder, err))
		rc = -1;
	else if (S_ISREG(content->mode))
		rc = file_write(path, buf_span(&content->bytes), err);
	if (rc == 0 && content->mode &&
	    (S_ISLNK(content->mode) ? symlink(buf_string(&content->bytes), path)
				    : chmod(path, content->mode & 0777)) != 0)
		rc = error_errno(err, "cannot write %s", path);
	free(folder);
	return rc;
}

static bool content_equals(const struct content *a, const struct content *b)
{
	return (a->mode & (S_IFMT | S_IXUSR)) == (b->mode & (S_IFMT | S_IXUSR)) &&
	       a->bytes.len == b->bytes.len &&
	       memcmp(buf_string(&a->bytes), buf_string(&b->bytes), a->bytes.len) == 0;
}

/* Removes that many lines from *text, and gives them with their ends. */
static struct span take_lines(struct span *text, int count)
{
	struct span taken = *text, line;

	while (count-- > 0 && span_split(text, '\n', &line))
		;
	taken.len -= text->len;
	return taken;
}

static void splice(const struct patched_file *file, struct span old, struct span new,
		   struct buf *out)
{
	int old_line = 0, new_line = 0;

	for (size_t at = 0; at < file->count; at++) {
		const struct edit *edit = &file->edits[at];

		if (!file->applied[at])
			continue;
		buf_add(out, take_lines(&old, edit->old_skip - old_line));
		take_lines(&old, edit->old_count);
		take_lines(&new, edit->new_skip - new_line);
		buf_add(out, take_lines(&new, edit->new_count));
		old_line = edit->old_skip + edit->old_count;
		new_line = edit->new_skip + edit->new_count;
	}
	buf_add(out, old);
}

static int read_wanted(const struct patched_file *file, struct content *wanted, struct error *err)
{
	struct content old = {0}, new = {0};
	int rc;

	/* Not only a shortcut: git counts the lines of a filtered file, as with LFS, in another
	 * text. */
	if (!memchr(file->applied, !*file->applied, file->count))
		return content_read(*file->applied ? file->changed : file->original, wanted, err);
	rc = content_read(file->original, &old, err) || content_read(file->changed, &new, err);
	wanted->mode = old.mode;
	splice(file, buf_span(&old.bytes), buf_span(&new.bytes), &wanted->bytes);
	buf_release(&old.bytes);
	buf_release(&new.bytes);
	return rc ? -1 : 0;
}

/* Python's bytecode goes by a file's size and its whole second, and some installers by the second
 * alone. */
static void let_time_tell(const struct patch *patch, const struct content *present,
			  const struct content *wanted)
{
	while ((patch->builds || present->bytes.len == wanted->bytes.len) &&
	       (file_clock_now() - CLOCK_LAG) / SECOND <= present->second &&
	       file_clock_now() / SECOND >= present->second)
		clock_sleep(0.01);
}

/* A link that another hunk has put in a folder's place may lead anywhere. */
static bool lies_in_slot(const char *path)
{
	char *folder = path_parent(path), *resolved = path_resolved(folder);
	bool inside = string_equals(folder, resolved);

	free(resolved);
	free(folder);
	return inside;
}

static int put_content(const struct patched_file *file, const char *path,
		       const struct content *wanted, bool is_fresh, struct error *err)
{
	struct content present = {0};
	int rc = 0;

	if (lies_in_slot(path))
		rc = content_read(path, &present, err);
	else if (wanted->mode)
		rc = error_set(err, ERR_SYSTEM, "%s lies behind a link", file->edits->hunk.file);
	if (rc == 0 && !content_equals(&present, wanted)) {
		if (!is_fresh)
			let_time_tell(file->patch, &present, wanted);
		rc = content_write(path, wanted, err);
	}
	buf_release(&present.bytes);
	return rc;
}

static int patch_file(const struct patched_file *file, bool is_fresh, struct error *err)
{
	const char *path = *file->applied ? file->path : file->old_path;
	const char *other = *file->applied ? file->old_path : file->path;
	struct content wanted = {0};
	int rc = read_wanted(file, &wanted, err) ||
		 (file->edits->old_file &&
		  put_content(file, other, &(struct content){0}, is_fresh, err)) ||
		 put_content(file, path, &wanted, is_fresh, err);

	buf_release(&wanted.bytes);
	return rc ? -1 : 0;
}

/* Its original is no file but a mark, which is there while the submodule is the change's. */
static int patch_submodule(const struct patched_file *file, struct error *err)
{
	const char *commit = *file->applied ? file->edits->new_commit : file->edits->old_commit;

	if (*file->applied == file_exists(file->original))
		return 0;
	if (!lies_in_slot(file->path))
		return error_set(err, ERR_SYSTEM, "%s lies behind a link", file->edits->hunk.file);
	tree_remove(file->path);
	tree_remove(file->original);
	if (*file->applied && file_write(file->original, span_of(""), err))
		return -1;
	return commit ? export_commit(file->in_checkout, commit, file->path,
				      &(struct command_options){0}, err)
		      : 0;
}

static int keep_copy(const char *path, const char *copy, struct error *err)
{
	struct content content = {0};
	int rc = content_read(path, &content, err);

	if (rc == 0 && content.mode)
		rc = content_write(copy, &content, err);
	buf_release(&content.bytes);
	return rc;
}

enum pass {
	KEEP_ORIGINALS,
	PATCH_FRESH,
	PATCH_AGAIN
};

static int visit_files(const struct patch *patch, const char *root, const bool *applied,
		       enum pass pass, struct error *err)
{
	const struct edit *edits = patch->diff->edits.items;
	int rc = 0;

	for (size_t at = 0; rc == 0 && at < patch->diff->edits.len;) {
		const char *name = edits[at].hunk.file;
		const char *old_name = edits[at].old_file ? edits[at].old_file : name;
		struct patched_file file = {
			patch,
			edits + at,
			applied + at,
			diff_edits_of_file(patch->diff, at),
			xasprintf("%s/" SLOT_TREE "/%s", patch->slot, name),
			xasprintf("%s/" SLOT_TREE "/%s", patch->slot, old_name),
			xasprintf("%s/" ORIGINALS "/%zu", patch->slot, at),
			xasprintf("%s/" ORIGINALS "/%zu.changed", patch->slot, at),
			path_join(root, name)};

		at += file.count;
		if (pass == KEEP_ORIGINALS)
			rc = keep_copy(file.old_path, file.original, err) ||
					     keep_copy(file.in_checkout, file.changed, err)
				     ? -1
				     : 0;
		else if (file.edits->old_commit || file.edits->new_commit)
			rc = patch_submodule(&file, err);
		else
			rc = patch_file(&file, pass == PATCH_FRESH, err);
		free(file.path);
		free(file.old_path);
		free(file.original);
		free(file.changed);
		free(file.in_checkout);
	}
	return rc;
}

int patch_apply(const struct patch *patch, const char *root, struct error *err)
{
	char *originals = path_join(patch->slot, ORIGINALS);
	bool *applied = xcalloc(patch->diff->edits.len + 1, sizeof(*applied));
	bool is_fresh = !dir_exists(originals);
	int rc = dir_create(originals, err);

	VEC_EACH (position, patch->applied)
		applied[*position] = true;
	if (rc == 0 && is_fresh && (rc = visit_files(patch, root, applied, KEEP_ORIGINALS, err)))
		tree_remove(originals);
	if (rc == 0)
		rc = visit_files(patch, root, applied, is_fresh ? PATCH_FRESH : PATCH_AGAIN, err);
	free(applied);
	free(originals);
	return rc;
}
