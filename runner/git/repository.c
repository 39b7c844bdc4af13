#include "git/repository.h"

#include "base/files.h"
#include "base/strmap.h"
#include "git/baseline.h"
#include "git/quarantine.h"
#include "model/diff.h"

enum {
	SOURCE_LIMIT = 64 << 20
};

struct file_change {
	char *file;
	bool edited;
	struct intvec ranges; /* pairs: the first changed line, and the one after the last */
};

struct repository {
	struct checkout checkout;
	char *base;
	char *tip; /* of trunk, if the clone has it without the change */
	bool on_trunk;
	bool list_is_trunks;             /* no quarantine entry can come from a change */
	VEC(struct file_change) changes; /* of the files that were asked about */
	struct strmap change_positions;
};

static int without_baseline(const struct baseline_query *query, struct revision *revision,
			    const char *problem, struct error *err)
{
	const struct ci *ci = query->ci;

	if (query->on_trunk)
		return error_set(err, ERR_USAGE, "--record needs a trunk commit, and %s", problem);
	revision->base_problem = xstrdup(problem);
	/* Where git is missing, actions/checkout unpacks an archive: of trunk, unless told
	 * otherwise. */
	if (ci && ci->commit_is_trunk && !query->head && !string_equals(ci->head, ci->commit))
		revision->missing_head = xstrdup(ci->head);
	return 0;
}

/* By what the CI system says. */
static bool may_be_a_change(const struct ci *ci)
{
	return ci && (is_pull_request(ci) ||
		      (ci->is_job && !(ci->branch && string_equals(ci->branch, ci->base_branch))));
}

/* A forge's own CI system tells each push by where the branch was before. */
static bool may_be_a_push(const struct ci *ci)
{
	return ci && ci->is_job &&
	       (ci->before || !ci->system || !string_equals(ci->system, ci->forge));
}

static int find_revision(struct repository *repository, const char *dir,
			 const struct baseline_query *query, struct revision *revision,
			 struct error *err)
{
	struct checkout *checkout = &repository->checkout;

	repository->list_is_trunks = !may_be_a_change(query->ci) && !may_be_a_push(query->ci);
	if (!checkout_open(checkout, dir))
		return without_baseline(query, revision, "this is not a git repository", err);
	revision->root = xstrdup(checkout->root);
	revision->commit = checkout_resolve(checkout, "HEAD");
	if (!revision->commit)
		return without_baseline(query, revision, "the repository has no readable commit",
					err);
	if (baseline_choose(checkout, query, revision, err) != 0)
		return -1;
	repository->base = xstrdup(revision->base);
	repository->tip = revision->trunk ? checkout_resolve(checkout, revision->trunk) : NULL;
	/* A fork's own branch may bear trunk's name, and a push to trunk is a change too. */
	if ((may_be_a_change(query->ci) && string_equals(repository->tip, revision->commit)) ||
	    (revision->parent && (query->on_trunk || may_be_a_push(query->ci))))
		string_replace(&repository->tip, NULL);
	repository->on_trunk = query->on_trunk;
	repository->list_is_trunks = query->on_trunk && !revision->base;
	return 0;
}

int repository_open(struct repository **out, const char *dir, const struct baseline_query *query,
		    struct revision *revision, struct error *err)
{
	struct repository *repository = xcalloc(1, sizeof(*repository));
	int rc = find_revision(repository, dir, query, revision, err);

	*out = rc == 0 ? repository : NULL;
	if (rc != 0)
		repository_free(repository);
	return rc;
}

void repository_free(struct repository *repository)
{
	if (!repository)
		return;
	VEC_EACH (change, &repository->changes) {
		free(change->file);
		VEC_RELEASE(&change->ranges);
	}
	VEC_RELEASE(&repository->changes);
	strmap_release(&repository->change_positions);
	checkout_release(&repository->checkout);
	free(repository->base);
	free(repository->tip);
	free(repository);
}

bool repository_is_dirty(struct repository *repository)
{
	return repository && repository->checkout.root && checkout_is_dirty(&repository->checkout);
}

void repository_ancestors(struct repository *repository, size_t limit, struct strvec *commits)
{
	if (repository && repository->base)
		checkout_lineage(&repository->checkout, repository->base, limit, commits);
}

bool repository_lineage(struct repository *repository, const char *commit, size_t limit,
			struct strvec *commits)
{
	checkout_lineage(&repository->checkout, commit, limit, commits);
	return commits->len < limit && checkout_is_shallow(&repository->checkout);
}

void repository_move_base(struct repository *repository, const char *base)
{
	string_replace(&repository->base, xstrdup(base));
}

uint64_t repository_edits(struct repository *repository)
{
	struct buf patch = {0};
	uint64_t hash;

	/* The patch names the new content of a binary file too, by its id. */
	if (repository->checkout.root)
		CHECKOUT_GIT(&repository->checkout, &patch, "diff-index", "--patch", "--unified=0",
			     "--full-index", "--submodule=diff", "--ignore-submodules=untracked",
			     "HEAD");
	hash = patch.len ? hash_bytes(HASH_START, buf_span(&patch)) : 0;
	buf_release(&patch);
	return hash;
}

bool repository_change_is_prose(struct repository *repository)
{
	struct strvec files = {0};
	bool prose = repository && repository->base &&
		     checkout_changed_files(&repository->checkout, repository->base, NULL, &files);

	VEC_EACH (file, &files)
		prose &= file_is_prose(*file);
	strvec_release(&files);
	return prose;
}

bool repository_change_meets_trunks(struct repository *repository, const char *older)
{
	struct strvec trunks = {0}, ours = {0};
	bool meets = false;

	if (repository && repository->base && older &&
	    checkout_changed_files(&repository->checkout, older, repository->base, &trunks))
		checkout_changed_files(&repository->checkout, repository->base, NULL, &ours);
	VEC_EACH (file, &ours)
		meets = meets || (!file_is_prose(*file) && strvec_contains(&trunks, *file));
	strvec_release(&trunks);
	strvec_release(&ours);
	return meets;
}

static enum file_lookup find_text(const struct checkout *checkout, const char *commit,
				  const char *file, const char *text)
{
	struct buf bytes = {0};
	enum file_lookup found = checkout_read_file(checkout, commit, file, &bytes);

	if (found == FILE_FOUND && text && !span_find(buf_span(&bytes), text))
		found = FILE_ABSENT;
	buf_release(&bytes);
	return found;
}

bool repository_trunk_removed(struct repository *repository, const char *older, const char *path,
			      const char *text)
{
	const struct checkout *checkout =
		repository && repository->base ? &repository->checkout : NULL;
	char *plain = path_absolute(path);
	const char *file = checkout ? path_below(plain, checkout->root) : NULL;
	bool removed = file && find_text(checkout, older, file, text) == FILE_FOUND &&
		       find_text(checkout, repository->base, file, text) == FILE_ABSENT;

	free(plain);
	return removed;
}

void repository_files(struct repository *repository, struct strvec *files)
{
	struct buf listing = {0};
	struct span rest, name;

	if (repository->checkout.root)
		CHECKOUT_GIT(&repository->checkout, &listing, "ls-files", "-z",
			     "--recurse-submodules");
	for (rest = buf_span(&listing); span_split(&rest, '\0', &name);)
		strvec_push_owned(files, span_dup(name));
	buf_release(&listing);
}

static int note_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
	struct file_change *change = context;

	change->edited = true;
	VEC_PUSH(&change->ranges, hunk->new_start);
	VEC_PUSH(&change->ranges, hunk->new_start + hunk->new_lines);
	return 0;
}

/* A generated file, or one of a submodule, is not in the baseline either, but is no addition. */
static bool is_added(const struct checkout *checkout, const char *file)
{
	struct buf listing = {0};
	bool added;

	CHECKOUT_GIT(checkout, &listing, "ls-files", "--cached", "--others", "--exclude-standard",
		     "--", file);
	added = listing.len > 0;
	buf_release(&listing);
	return added;
}

static void compare_file(const struct repository *repository, struct file_change *change)
{
	const struct checkout *checkout = &repository->checkout;
	char *path = path_join(checkout->root, change->file);
	git_diff_options options = {.version = GIT_DIFF_OPTIONS_VERSION};
	struct buf before = {0}, now = {0};
	enum file_lookup found = FILE_UNREADABLE;

	options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_IGNORE_WHITESPACE_EOL;
	if (file_read(path, SOURCE_LIMIT, &now, NULL) == 0)
		found = checkout_read_file(checkout, repository->base, change->file, &before);
	if (found == FILE_FOUND || (found == FILE_ABSENT && is_added(checkout, change->file)))
		git_diff_buffers(before.data, before.len, NULL, now.data, now.len, NULL, &options,
				 NULL, NULL, note_hunk, NULL, change);
	buf_release(&before);
	buf_release(&now);
	free(path);
}

bool repository_change_touches(struct repository *repository, const char *file, int line)
{
	const struct file_change *change;
	int at;

	if (!repository || !repository->base || !file || file[0] == '/' || strstr(file, "../"))
		return false;
	at = strmap_get(&repository->change_positions, file);
	if (at < 0) {
		at = (int)VEC_PUSH(&repository->changes,
				   (struct file_change){.file = xstrdup(file)});
		strmap_set(&repository->change_positions, repository->changes.items[at].file, at);
		compare_file(repository, &repository->changes.items[at]);
	}
	change = &repository->changes.items[at];
	for (size_t i = 0; i < change->ranges.len; i += 2)
		if (line >= change->ranges.items[i] && line < change->ranges.items[i + 1])
			return true;
	return line <= 0 && change->edited;
}

bool repository_quarantine(struct repository *repository, const struct config *config,
			   struct quarantine_list *out)
{
	if (!repository || repository->list_is_trunks) {
		quarantine_take(config, out);
		return true;
	}
	return quarantine_read(&(struct quarantine_source){&repository->checkout, repository->base,
							   repository->tip, repository->on_trunk},
			       config, out);
}
