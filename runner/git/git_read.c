#include "git/git.h"

#include "base/strmap.h"

static char *git_answer(const struct checkout *checkout, const char *const *words)
{
	struct buf output = {0};
	char *answer = NULL;

	if (checkout_run_git(checkout, words, &output) == 0 && output.len)
		answer = span_dup(span_trim(buf_span(&output)));
	buf_release(&output);
	return answer;
}
#define GIT_ANSWER(checkout, ...) git_answer((checkout), (const char *const[]){__VA_ARGS__, NULL})

char *checkout_resolve(const struct checkout *checkout, const char *revision)
{
	char *peeled = xasprintf("%s^{commit}", revision), *commit = NULL;
	git_object *object;

	if (!checkout->handle) {
		if (revision[0] != '-')
			commit = GIT_ANSWER(checkout, "rev-parse", "--quiet", "--verify", peeled);
	} else if (git_revparse_single(&object, checkout->handle, peeled) == 0) {
		commit = xstrdup(git_oid_tostr_s(git_object_id(object)));
		git_object_free(object);
	}
	free(peeled);
	return commit;
}

char *checkout_follow(const struct checkout *checkout, const char *ref)
{
	git_reference *reference;
	char *target;

	if (!checkout->handle)
		return GIT_ANSWER(checkout, "symbolic-ref", "--quiet", ref);
	if (git_reference_lookup(&reference, checkout->handle, ref) != 0)
		return NULL;
	target = xstrdup(git_reference_symbolic_target(reference));
	git_reference_free(reference);
	return target;
}

char *checkout_setting(const struct checkout *checkout, const char *key)
{
	git_config *config;
	const char *value;
	char *copy;

	if (!checkout->handle)
		return GIT_ANSWER(checkout, "config", "--get", key);
	if (git_repository_config_snapshot(&config, checkout->handle) != 0)
		return NULL;
	copy = git_config_get_string(&value, config, key) == 0 ? xstrdup(value) : NULL;
	git_config_free(config);
	return copy;
}

static bool read_object(git_repository *handle, const git_oid *id, struct buf *out)
{
	git_odb_object *object;
	git_odb *store;
	bool found;

	if (git_repository_odb(&store, handle) != 0)
		return false;
	found = git_odb_read(&object, store, id) == 0;
	if (found) {
		buf_append(out, git_odb_object_data(object), git_odb_object_size(object));
		git_odb_object_free(object);
	}
	git_odb_free(store);
	return found;
}

bool checkout_read_commit(const struct checkout *checkout, const char *commit, struct buf *out)
{
	git_oid id;

	if (!checkout->handle)
		return CHECKOUT_GIT(checkout, out, "cat-file", "commit", commit) == 0;
	return git_oid_fromstrp(&id, commit) == 0 && read_object(checkout->handle, &id, out);
}

bool checkout_parents(const struct checkout *checkout, const char *commit, struct strvec *parents)
{
	struct buf text = {0};
	bool found = checkout_read_commit(checkout, commit, &text);
	struct span rest = buf_span(&text), line;

	while (span_split(&rest, '\n', &line) && line.len)
		if (span_take(&line, "parent "))
			strvec_push_owned(parents, span_dup(line));
	buf_release(&text);
	return found;
}

/* One process for the whole walk, in place of one for each commit. */
static void push_lineage_from_git(const struct checkout *checkout, const char *commit, size_t limit,
				  struct strvec *commits)
{
	char *most = xasprintf("--max-count=%zu", limit);
	char *ids = GIT_ANSWER(checkout, "rev-list", "--first-parent", "--skip=1", most, commit);
	struct span rest = span_of(ids), line;

	while (span_split(&rest, '\n', &line))
		strvec_push_owned(commits, span_dup(line));
	free(ids);
	free(most);
}

void checkout_lineage(const struct checkout *checkout, const char *commit, size_t limit,
		      struct strvec *commits)
{
	size_t end = commits->len + limit;
	bool more = true;

	if (!limit)
		return;
	strvec_push(commits, commit);
	if (!checkout->handle)
		push_lineage_from_git(checkout, commit, limit - 1, commits);
	while (more && commits->len < end) {
		struct strvec parents = {0};

		checkout_parents(checkout, *VEC_LAST(commits), &parents);
		more = parents.len > 0;
		if (more)
			strvec_push(commits, parents.items[0]);
		strvec_release(&parents);
	}
}

/* The commits that a walk has met. First parents come before the lines that were merged in. */
struct walk {
	struct strvec commits;
	struct strmap positions;
};

/* Walks from `start` as far as the clone goes, but not past the commits of `fence`. */
static void walk_from(struct walk *walk, const struct checkout *checkout, const char *start,
		      const struct strmap *fence)
{
	struct strvec pending = {0};

	strvec_push(&pending, start);
	while (pending.len) {
		char *commit = xstrdup(*VEC_LAST(&pending));
		struct strvec parents = {0};

		strvec_remove(&pending, pending.len - 1);
		if (strmap_get(&walk->positions, commit) >= 0) {
			free(commit);
			continue;
		}
		strmap_set(&walk->positions, commit, (int)walk->commits.len);
		strvec_push_owned(&walk->commits, commit);
		if (strmap_get(fence, commit) < 0)
			checkout_parents(checkout, commit, &parents);
		for (size_t i = parents.len; i > 0; i--)
			strvec_push(&pending, parents.items[i - 1]);
		strvec_release(&parents);
	}
	strvec_release(&pending);
}

static void walk_release(struct walk *walk)
{
	strmap_release(&walk->positions);
	strvec_release(&walk->commits);
}

/* Of several common commits, one that no other descends from. */
static char *newest_of(const struct checkout *checkout, const struct strvec *common)
{
	const char *newest = common->len ? common->items[0] : NULL;

	for (size_t i = 1; i < common->len; i++) {
		struct walk below = {0};

		walk_from(&below, checkout, common->items[i], &(struct strmap){0});
		if (strmap_get(&below.positions, newest) >= 0)
			newest = common->items[i];
		walk_release(&below);
	}
	return xstrdup(newest);
}

/*
 * libgit2 1.5 trips over the edge of a shallow clone, and neither later versions nor git look at
 * the parents that the commits on the edge name. Those are often the answer.
 */
static char *shallow_merge_base(const struct checkout *checkout, const char *head,
				const char *trunk)
{
	struct walk of_trunk = {0}, of_head = {0};
	struct strvec common = {0};
	char *base;

	walk_from(&of_trunk, checkout, trunk, &(struct strmap){0});
	walk_from(&of_head, checkout, head, &of_trunk.positions);
	VEC_EACH (commit, &of_trunk.commits)
		if (strmap_get(&of_head.positions, *commit) >= 0)
			strvec_push(&common, *commit);
	base = newest_of(checkout, &common);
	strvec_release(&common);
	walk_release(&of_head);
	walk_release(&of_trunk);
	return base;
}

char *checkout_merge_base(const struct checkout *checkout, const char *head, const char *trunk)
{
	git_oid one, two, base;

	if (string_equals(head, trunk))
		return xstrdup(head);
	if (!checkout->handle)
		return GIT_ANSWER(checkout, "merge-base", head, trunk);
	if (checkout_is_shallow(checkout))
		return shallow_merge_base(checkout, head, trunk);
	if (git_oid_fromstrp(&one, head) != 0 || git_oid_fromstrp(&two, trunk) != 0 ||
	    git_merge_base(&base, checkout->handle, &one, &two) != 0)
		return NULL;
	return xstrdup(git_oid_tostr_s(&base));
}

static enum file_lookup read_file_with_libgit2(git_repository *handle, const char *commit,
					       const char *path, struct buf *out)
{
	char *name = xasprintf("%s^{tree}", commit);
	enum file_lookup found = FILE_UNREADABLE;
	git_tree_entry *entry = NULL;
	git_object *tree = NULL;

	if (git_revparse_single(&tree, handle, name) == 0) {
		int rc = git_tree_entry_bypath(&entry, (git_tree *)tree, path);

		if (rc == 0 && read_object(handle, git_tree_entry_id(entry), out))
			found = FILE_FOUND;
		else if (rc == GIT_ENOTFOUND && git_error_last()->klass == GIT_ERROR_TREE)
			found = FILE_ABSENT;
	}
	git_tree_entry_free(entry);
	git_object_free(tree);
	free(name);
	return found;
}

static enum file_lookup read_file_with_git(const struct checkout *checkout, const char *commit,
					   const char *path, struct buf *out)
{
	char *name = xasprintf("%s:%s", commit, path);
	enum file_lookup found = FILE_UNREADABLE;
	struct buf listing = {0};

	if (CHECKOUT_GIT(checkout, &listing, "ls-tree", commit, "--", path) == 0) {
		if (!listing.len)
			found = FILE_ABSENT;
		else if (CHECKOUT_GIT(checkout, out, "cat-file", "blob", name) == 0)
			found = FILE_FOUND;
	}
	buf_release(&listing);
	free(name);
	return found;
}

static bool has_commit(const struct checkout *checkout, const char *commit)
{
	char *found = checkout_resolve(checkout, commit);
	bool has = found != NULL;

	free(found);
	return has;
}

enum file_lookup checkout_read_file(const struct checkout *checkout, const char *commit,
				    const char *path, struct buf *out)
{
	enum file_lookup found = FILE_UNREADABLE;

	if (checkout->handle)
		found = read_file_with_libgit2(checkout->handle, commit, path, out);
	if (found == FILE_UNREADABLE && (!checkout->handle || has_commit(checkout, commit)))
		found = read_file_with_git(checkout, commit, path, out);
	return found;
}

bool checkout_changed_files(const struct checkout *checkout, const char *from, const char *to,
			    struct strvec *files)
{
	struct buf listing = {0};
	struct span rest, entry, count;
	/* Counting lines leaves out the files that were only touched. */
	int status = to ? CHECKOUT_GIT(checkout, &listing, "diff-tree", "-r", "--name-only", "-z",
				       from, to)
			: CHECKOUT_GIT(checkout, &listing, "diff-index", "--numstat", "-z", from);

	for (rest = buf_span(&listing); status == 0 && span_split(&rest, '\0', &entry);) {
		for (int column = 0; !to && column < 2; column++)
			span_split(&entry, '\t', &count);
		strvec_push_owned(files, span_dup(entry));
	}
	buf_release(&listing);
	return status == 0;
}

static bool libgit2_sees_changes(git_repository *handle)
{
	git_status_options options = {.version = GIT_STATUS_OPTIONS_VERSION};
	git_status_list *changes;
	bool any;

	options.flags = GIT_STATUS_OPT_EXCLUDE_SUBMODULES;
	if (git_status_list_new(&changes, handle, &options) != 0)
		return true;
	any = git_status_list_entrycount(changes) > 0;
	git_status_list_free(changes);
	return any;
}

/* git comes first here: libgit2 takes the files of LFS and of sparse checkouts for edits. */
bool checkout_is_dirty(const struct checkout *checkout)
{
	struct buf changes = {0};
	int status = CHECKOUT_GIT(checkout, &changes, "status", "--porcelain", "--no-renames",
				  "--untracked-files=no", "--ignore-submodules=dirty");
	bool dirty = changes.len > 0;

	buf_release(&changes);
	if (status == 0)
		return dirty;
	return !checkout->handle || libgit2_sees_changes(checkout->handle);
}
