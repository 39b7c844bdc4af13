#include "model/diff.h"

#include "base/files.h"
#include "base/text.h"

static const char *const result_names[] = {"unresolved", "passed", "failed", NULL};

// clang-format off
const struct shape hunk_shape = SHAPE(struct hunk,
	FIELD(struct hunk, file, STRING),
	FIELD(struct hunk, first_line, INT),
	FIELD(struct hunk, last_line, INT),
	FIELD(struct hunk, removes_file, BOOL));

static const struct shape definition_shape = SHAPE(struct definition,
	FIELD(struct definition, head, STRING),
	FIELD(struct definition, first_line, INT),
	FIELD(struct definition, last_line, INT));

static const struct shape edit_shape = SHAPE(struct edit,
	FIELD_OF(struct edit, hunk, OBJECT, &hunk_shape),
	FIELD(struct edit, old_skip, INT),
	FIELD(struct edit, old_count, INT),
	FIELD(struct edit, new_skip, INT),
	FIELD(struct edit, new_count, INT),
	FIELD(struct edit, old_file, STRING),
	FIELD_OF(struct edit, within, OBJECT, &definition_shape),
	FIELD(struct edit, whole, BOOL),
	FIELD(struct edit, unindented, BOOL),
	FIELD(struct edit, old_commit, STRING),
	FIELD(struct edit, new_commit, STRING),
	FIELD(struct edit, opened, BOOL),
	FIELD(struct edit, inert, BOOL));

const struct shape diff_shape = SHAPE(struct diff,
	FIELD_OF(struct diff, edits, LIST, &edit_shape),
	FIELD(struct diff, has_strays, BOOL));

static const struct shape trial_shape = SHAPE(struct patch_trial,
	FIELD(struct patch_trial, tree, INT),
	FIELD_OF(struct patch_trial, result, ENUM, result_names),
	FIELD(struct patch_trial, duration, DOUBLE),
	FIELD(struct patch_trial, note, STRING));

const struct shape blame_shape = SHAPE(struct blame,
	FIELD(struct blame, test, INT),
	FIELD_OF(struct blame, hunks, LIST, &hunk_shape),
	FIELD_OF(struct blame, trials, LIST, &trial_shape),
	FIELD(struct blame, out_of_time, BOOL),
	FIELD(struct blame, build, STRING));
// clang-format on

void hunk_list_add(struct hunk_list *list, const struct hunk *hunk)
{
	VEC_PUSH(list, (struct hunk){0});
	shape_copy(&hunk_shape, VEC_LAST(list), hunk);
}

size_t diff_edits_of_file(const struct diff *diff, size_t first)
{
	const struct edit *edits = diff->edits.items + first;
	size_t count = 1;

	while (first + count < diff->edits.len &&
	       string_equals(edits[count].hunk.file, edits->hunk.file))
		count++;
	return count;
}

bool file_is_prose(const char *path)
{
	static const char *const prose[] = {"*.md", "*.rst", "README", "README.txt", "LICENSE"};

	for (size_t i = 0; i < COUNT_OF(prose); i++)
		if (wildcard_matches(prose[i], path_name(path)))
			return true;
	return false;
}
