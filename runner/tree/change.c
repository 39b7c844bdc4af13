#include "tree/change.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/strmap.h"
#include "base/text.h"
#include "base/watch/record.h"
#include "git/git.h"
#include "tree/notes.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	TEXT_LIMIT = 16 << 20
};
#define SECOND 1000000000LL

bool files_are_equal(const char *one, const char *other)
{
	struct file_state a = file_state_at(AT_FDCWD, one), b = file_state_at(AT_FDCWD, other);
	bool equal = S_ISREG(a.mode) && S_ISREG(b.mode) && a.size == b.size;
	FILE *first = equal ? fopen(one, "re") : NULL, *second = first ? fopen(other, "re") : NULL;
	char left[16384], right[sizeof(left)];
	size_t got = 1;

	for (equal = second; equal && got;) {
		got = fread(left, 1, sizeof(left), first);
		equal = fread(right, 1, sizeof(right), second) == got &&
			memcmp(left, right, got) == 0;
	}
	if (first)
		fclose(first);
	if (second)
		fclose(second);
	return equal;
}

bool files_look_alike(const char *one, const char *other)
{
	struct file_state a = file_state_at(AT_FDCWD, one), b = file_state_at(AT_FDCWD, other);
	char *first = link_read(one), *second = link_read(other);
	bool alike = !((a.mode ^ b.mode) & (S_IFMT | S_IXUSR)) &&
		     (!S_ISREG(a.mode) || !a.size == !b.size) &&
		     (first ? string_equals(first, second) : !second);

	free(first);
	free(second);
	return alike;
}

/* Each entry is "MODE ID STAGE\tPATH". */
struct index {
	struct buf listing, dirty;
	struct strmap entries;
};

static bool index_read(struct index *index, const char *root)
{
	struct checkout checkout;
	struct span rest, entry;
	bool read;

	*index = (struct index){0};
	if (!checkout_find(&checkout, root))
		return false;
	read = CHECKOUT_GIT(&checkout, &index->listing, "ls-files", "--stage", "-z") == 0 &&
	       CHECKOUT_GIT(&checkout, &index->dirty, "diff-files", "--name-only", "-z",
			    "--ignore-submodules") == 0;
	for (rest = buf_span(&index->listing); span_split(&rest, '\0', &entry);)
		strmap_set(&index->entries, entry.data, 0);
	checkout_release(&checkout);
	return read;
}

static void index_release(struct index *index)
{
	strmap_release(&index->entries);
	buf_release(&index->listing);
	buf_release(&index->dirty);
}

static bool is_repository(const char *folder)
{
	char *marker = path_join(folder, ".git");
	bool found = file_exists(marker);

	free(marker);
	return found;
}

static bool list_edits(const char *root, const char *tree, const char *prefix,
		       struct strvec *edited);

static bool add_entry(const char *root, const char *tree, const char *prefix, const char *name,
		      bool differs, struct strvec *edited)
{
	char *here = path_join(root, name), *there = path_join(tree, name);
	char *relative = path_join(prefix, name);
	bool listed = true;

	if (is_repository(here) && is_repository(there))
		listed = list_edits(here, there, relative, edited);
	else if (differs && !(files_are_equal(here, there) && files_look_alike(here, there)))
		strvec_push(edited, relative);
	free(relative);
	free(there);
	free(here);
	return listed;
}

static bool list_edits(const char *root, const char *tree, const char *prefix,
		       struct strvec *edited)
{
	struct index sides[2];
	bool listed = index_read(&sides[0], root);
	struct span rest, entry;

	listed &= index_read(&sides[1], tree);
	for (int side = 0; listed && side < 2; side++) {
		for (rest = buf_span(&sides[side].listing); span_split(&rest, '\0', &entry);) {
			bool differs = strmap_get(&sides[!side].entries, entry.data) < 0;
			const char *tab = strchr(entry.data, '\t');

			if (tab && (differs || (side == 0 && span_starts(entry, "160000 "))))
				listed &= add_entry(root, tree, prefix, tab + 1, differs, edited);
		}
	}
	for (rest = buf_span(&sides[0].dirty); span_split(&rest, '\0', &entry);)
		listed &= add_entry(root, tree, prefix, entry.data, true, edited);
	index_release(&sides[0]);
	index_release(&sides[1]);
	return listed;
}

int change_list_edits(const char *root, const char *tree, struct strvec *edited, struct error *err)
{
	if (!list_edits(root, tree, NULL, edited))
		return error_set(err, ERR_SYSTEM,
				 "git cannot list the files that the change edits");
	strvec_sort(edited);
	for (size_t i = edited->len; i-- > 1;)
		if (string_equals(edited->items[i], edited->items[i - 1]))
			strvec_remove(edited, i);
	return 0;
}

/* A job that is run again checks out the same commit, and finds what its first try left. */
static int64_t first_visit(const struct checkout *checkout, const struct revision *revision,
			   const struct strvec *notes)
{
	char *range = xasprintf("%s..HEAD", revision->base);
	struct buf commits = {0}, all = {0}, log = {0};
	struct span rest, line, id;
	int64_t earliest;

	CHECKOUT_GIT(checkout, &commits, "rev-list", "--first-parent", "--max-count=1000", range);
	buf_puts(&commits, revision->commit ? revision->commit : "");
	/* A fresh clone has no log of that try, and a forge makes a new merge for each. */
	CHECKOUT_GIT(checkout, &all, "rev-list", "--max-count=1000", range);
	earliest = notes_first_arrival(notes, buf_string(&all));
	CHECKOUT_GIT(checkout, &log, "log", "--walk-reflogs", "--date=unix", "--format=%H %gd",
		     "HEAD");
	for (rest = buf_span(&log);
	     span_split(&rest, '\n', &line) && span_split(&line, ' ', &id);) {
		char *commit = span_dup(id);

		/* The log has whole seconds; the end of one leaves exact times their say. */
		if (!string_equals(commit, revision->base) &&
		    strstr(buf_string(&commits), commit) && span_take(&line, "HEAD@{"))
			earliest = MIN(earliest, (strtoll(line.data, NULL, 10) + 1) * SECOND);
		free(commit);
	}
	buf_release(&commits);
	buf_release(&all);
	buf_release(&log);
	free(range);
	return earliest;
}

static struct file_state state_in(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	struct file_state state = file_state_at(AT_FDCWD, path);

	free(path);
	return state;
}

/* A branch may have been rebased, so the times need not be in order. */
static int64_t first_commit(const struct checkout *checkout, const struct revision *revision)
{
	char *range = xasprintf("%s..HEAD", revision->base);
	int64_t earliest = INT64_MAX;
	struct buf times = {0};
	struct span rest, line;

	CHECKOUT_GIT(checkout, &times, "log", "--max-count=1000", "--format=%ct", range);
	for (rest = buf_span(&times); span_split(&rest, '\n', &line);)
		earliest = MIN(earliest, MIN(strtoll(line.data, NULL, 10), UINT32_MAX) * SECOND);
	buf_release(&times);
	free(range);
	return earliest;
}

struct change_times change_find_times(const struct revision *revision, const struct strvec *edited,
				      const struct strvec *notes)
{
	struct checkout checkout;
	struct file_state moved;
	int64_t earliest, committed;

	if (!checkout_find(&checkout, revision->root))
		return (struct change_times){0};
	moved = state_in(checkout.git_dir, "logs/HEAD");
	if (!moved.mode)
		moved = state_in(checkout.git_dir, "HEAD");
	earliest = first_visit(&checkout, revision, notes);
	earliest = MIN(earliest, MIN(moved.modified, moved.changed));
	VEC_EACH (name, edited) {
		struct file_state file = state_in(revision->root, *name);

		if (S_ISREG(file.mode))
			earliest = MIN(earliest, file.changed);
	}
	committed = first_commit(&checkout, revision);
	checkout_release(&checkout);
	return (struct change_times){MIN(committed, earliest), earliest};
}

static bool is_inert(const struct places *places, struct span header)
{
	char *text = span_dup(header);
	bool inert = false;

	VEC_EACH (pattern, &places->inert_sections)
		inert |= wildcard_matches(*pattern, text);
	free(text);
	return inert;
}

void read_what_counts(const struct places *places, const char *root, const char *name,
		      struct buf *out)
{
	char *path = path_join(root, name);
	struct buf text = {0};
	struct span rest, line;
	bool inert = false;

	if (file_exists(path) && file_read(path, TEXT_LIMIT, &text, NULL) != 0)
		buf_puts(out, path); /* unlike the other side's */
	for (rest = buf_span(&text); span_split(&rest, '\n', &line);) {
		if (span_starts(line, "["))
			inert = is_inert(places, span_trim(line));
		if (!inert && span_trim(line).len && !span_starts(span_trim(line), "#"))
			buf_printf(out, "%.*s\n", SPAN_ARGS(line));
	}
	buf_release(&text);
	free(path);
}

/* Whether a line that only `text` has assigns a variable that the job has. */
static bool sets_variable(const struct buf *text, const struct buf *other, const struct strvec *env)
{
	struct span rest = buf_span(text), line;
	bool found = false;

	while (!found && span_split(&rest, '\n', &line)) {
		char *whole = xasprintf("%.*s\n", SPAN_ARGS(line)), *name;

		line = span_trim(line);
		span_take(&line, "export ");
		name = xstrndup(line.data, MIN(line.len, strcspn(line.data, "=:?+ \n")));
		found = !strstr(buf_string(other), whole) && isupper((unsigned char)*name) &&
			env_get(env, name) && span_find(line, "=");
		free(name);
		free(whole);
	}
	return found;
}

/* Keeps the commands that install something, with their continued lines. */
static void keep_installs(const struct places *places, struct buf *text)
{
	struct span rest = buf_span(text), line;
	struct buf kept = {0};
	bool continued = false;

	while (span_split(&rest, '\n', &line)) {
		char *command = xasprintf("%.*s ", SPAN_ARGS(span_trim(line)));
		bool installs = continued;

		VEC_EACH (pattern, &places->install_commands)
			installs |= wildcard_matches(*pattern, command);
		if (installs)
			buf_puts(&kept, command);
		continued = installs && string_ends(command, "\\ ");
		free(command);
	}
	buf_release(text);
	*text = kept;
}

void change_find_environment_edits(const struct places *places, const char *root, const char *tree,
				   const struct strvec *edited, const struct strvec *env,
				   struct input_list *found)
{
	VEC_EACH (name, edited) {
		char *anchored = path_join("/", *name);
		bool defines = path_set_has(&places->environment_files, anchored);
		struct buf here = {0}, there = {0};
		bool sets;

		if (defines || path_set_has(&places->variable_files, anchored)) {
			read_what_counts(places, root, *name, &here);
			read_what_counts(places, tree, *name, &there);
			sets = !defines && sets_variable(&here, &there, env);
			if (!defines) {
				keep_installs(places, &here);
				keep_installs(places, &there);
			}
			if (sets || !string_equals(buf_string(&here), buf_string(&there)))
				VEC_PUSH(found, (struct used_input){xstrdup(*name),
								    INPUT_DEFINES_ENVIRONMENT});
		}
		buf_release(&here);
		buf_release(&there);
		free(anchored);
	}
}
