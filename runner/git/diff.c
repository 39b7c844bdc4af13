#include "git/diff.h"

#include "model/outline.h"

/* The file whose part of the patch is being read. */
struct section {
	char *file, *old_file;
	size_t first; /* of its edits */
	bool whole, removed;
	char *old_commit, *new_commit;
};

/* git quotes a name as C does. */
static char *unquote(struct span text)
{
	static const char letters[] = "abtnvfr", codes[] = "\a\b\t\n\v\f\r";
	struct buf name = {0};

	if (!span_take(&text, "\""))
		return span_dup(text);
	for (size_t at = 0; at + 1 < text.len; at++) {
		const char *c = text.data + at;

		if (*c != '\\') {
			buf_putc(&name, *c);
		} else if (c[1] >= '0' && c[1] <= '3' && at + 3 < text.len) {
			buf_putc(&name, (char)((c[1] - '0') * 64 + (c[2] - '0') * 8 + c[3] - '0'));
			at += 3;
		} else {
			const char *letter = strchr(letters, c[1]);

			buf_putc(&name, *(letter ? codes + (letter - letters) : c + 1));
			at++;
		}
	}
	return buf_detach(&name);
}

/* Reads "LINE" or "LINE,COUNT". An empty range names the line before it. */
static const char *read_range(const char *text, int *skip, int *count)
{
	char *end;
	int line = (int)strtol(text, &end, 10);

	*count = *end == ',' ? (int)strtol(end + 1, &end, 10) : 1;
	*skip = *count ? line - 1 : line;
	return end;
}

static void add_hunk(struct diff *diff, const struct section *section, const char *ranges)
{
	struct edit edit = {{xstrdup(section->file)}};

	ranges = read_range(ranges, &edit.old_skip, &edit.old_count);
	read_range(ranges + strspn(ranges, " +"), &edit.new_skip, &edit.new_count);
	edit.hunk.first_line = edit.new_count ? edit.new_skip + 1 : MAX(edit.new_skip, 1);
	edit.hunk.last_line = edit.new_skip + MAX(edit.new_count, 1);
	VEC_PUSH(&diff->edits, edit);
}

/* A file that can only be taken or left has one edit, over all of its hunks. */
static void end_section(struct diff *diff, struct section *section)
{
	struct edit whole = {{section->file, 1, 1, section->removed},
			     .old_file = section->old_file,
			     .whole = true,
			     .old_commit = section->old_commit,
			     .new_commit = section->new_commit};
	size_t first_lines = section->first + (section->old_file != NULL);

	if (section->whole) {
		if (diff->edits.len > first_lines) {
			whole.hunk.first_line = diff->edits.items[first_lines].hunk.first_line;
			whole.hunk.last_line = VEC_LAST(&diff->edits)->hunk.last_line;
		}
		while (diff->edits.len > section->first)
			free(diff->edits.items[--diff->edits.len].hunk.file);
		VEC_PUSH(&diff->edits, whole);
	} else {
		if (section->old_file)
			diff->edits.items[section->first].old_file = section->old_file;
		free(section->file);
	}
	*section = (struct section){.first = diff->edits.len};
}

/* But for a rename, the header has one name twice. A file that changes type has two headers. */
static void begin_section(struct diff *diff, struct section *section, struct span names)
{
	char *first = xstrndup(names.data, names.len / 2), *file = unquote(span_of(first));

	if (!section->removed || !string_equals(file, section->file) ||
	    !span_equals(span_from(names, names.len / 2 + 1), first))
		end_section(diff, section);
	free(first);
	string_replace(&section->file, file);
	section->removed = false;
}

static void read_line(struct diff *diff, struct section *section, struct span line)
{
	if (span_take(&line, "diff --git ")) {
		begin_section(diff, section, line);
	} else if (span_take(&line, "@@ -")) {
		add_hunk(diff, section, line.data);
	} else if (span_take(&line, "rename from ")) {
		string_replace(&section->old_file, unquote(line));
	} else if (span_take(&line, "rename to ")) {
		string_replace(&section->file, unquote(line));
		VEC_PUSH(&diff->edits,
			 (struct edit){{xstrdup(section->file), 1, 1}, .unindented = true});
	} else if (span_starts(line, "deleted file mode ")) {
		section->whole = section->removed = true;
	} else if (span_starts(line, "new ") || span_starts(line, "Binary files ")) {
		section->whole = true;
	} else if (span_starts(line, "index ")) {
		section->whole |= span_find(line, " 160000") || span_find(line, " 120000");
	} else if (section->whole && span_take(&line, "-Subproject commit ")) {
		string_replace(&section->old_commit, span_dup(line));
	} else if (section->whole && span_take(&line, "+Subproject commit ")) {
		string_replace(&section->new_commit, span_dup(line));
	} else if (diff->edits.len > section->first &&
		   (span_take(&line, "+") || span_take(&line, "-"))) {
		VEC_LAST(&diff->edits)->unindented |= line_is_unindented(line);
	}
}

int checkout_read_diff(const struct checkout *checkout, const char *commit, struct diff *diff,
		       struct error *err)
{
	struct section section = {.first = diff->edits.len};
	struct buf patch = {0};
	struct span rest, line;
	int status = CHECKOUT_GIT(checkout, &patch, "diff-index", "--patch", "--unified=0",
				  "--find-renames", "--no-prefix", "--ignore-submodules=untracked",
				  commit, "--");

	for (rest = buf_span(&patch); status == 0 && span_split(&rest, '\n', &line);)
		read_line(diff, &section, line);
	end_section(diff, &section);
	buf_release(&patch);
	return status == 0 ? 0
			   : error_set(err, ERR_SYSTEM, "git cannot compare with %.12s", commit);
}
