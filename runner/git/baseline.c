#include "git/baseline.h"

#include "base/encoding.h"
#include "base/files.h"
#include "git/trunk_choice.h"

#define DEEPEN_ADVICE                                                                              \
	"fetch more history (fetch-depth: 0 on GitHub, GIT_DEPTH: 0 on GitLab, or git fetch "      \
	"--unshallow)"

bool is_pull_request(const struct ci *ci)
{
	return ci->pr || ci->head_label;
}

enum file_lookup config_at_commit(const struct checkout *checkout, const char *commit,
				  const char *file, struct config *config)
{
	char *path = path_join(checkout->root, file);
	struct buf bytes = {0}, text = {0};
	enum file_lookup found = checkout_read_file(checkout, commit, file, &bytes);
	struct error ignored;

	if (found == FILE_FOUND) {
		text_decode(&text, buf_span(&bytes));
		if (config_parse(config, buf_span(&text), path, &ignored) != 0)
			found = FILE_UNREADABLE;
	}
	buf_release(&text);
	buf_release(&bytes);
	free(path);
	return found;
}

static bool holds_commit(const struct choice *choice, const char *commit)
{
	const char *checked_out = choice->revision->commit;
	char *known = checkout_resolve(choice->checkout, commit);
	/* A shallow clone knows the ids of the commits just past its edge. */
	char *common = known || checkout_is_shallow(choice->checkout)
			       ? checkout_merge_base(choice->checkout, checked_out, commit)
			       : NULL;
	bool holds = string_equals(common, commit) || strvec_contains(&choice->parents, commit);

	free(common);
	free(known);
	return holds;
}

/* The commits of one push are tested together. A shallow clone cannot show that it was not forced.
 */
static void reach_back_over_push(struct choice *choice)
{
	const struct ci *ci = choice->ci;
	struct revision *revision = choice->revision;

	if (revision->base && is_commit_id(ci->before) &&
	    string_equals(ci->commit, revision->commit) &&
	    !string_equals(ci->before, revision->commit) &&
	    (checkout_is_shallow(choice->checkout) || holds_commit(choice, ci->before)))
		string_replace(&revision->base, xstrdup(ci->before));
}

static void use_first_parent(struct choice *choice)
{
	struct revision *revision = choice->revision;

	string_replace(&revision->base,
		       choice->parents.len ? xstrdup(choice->parents.items[0]) : NULL);
	string_replace(&revision->parent, xstrdup(revision->base));
	if (!revision->base)
		revision->base_problem = xstrdup("this is trunk's first commit");
	reach_back_over_push(choice);
}

/* A commit cannot vouch for itself. Edits in CI come from the job, and are no change to judge. */
static void avoid_self_comparison(struct choice *choice, bool head_is_known)
{
	struct revision *revision = choice->revision;

	if (is_pull_request(choice->ci)) {
		string_replace(&revision->base, NULL);
		revision->base_problem =
			xstrdup("the commit that is checked out is already on trunk; check out the "
				"pull request, or name its trunk with --base");
		if (!head_is_known && choice->ci->is_job)
			revision->missing_head = xstrdup(UNKNOWN_HEAD);
		return;
	}
	revision->dirty = checkout_is_dirty(choice->checkout);
	if (!revision->dirty || choice->ci->is_job)
		use_first_parent(choice);
}

static char *explain_missing_base(const struct choice *choice)
{
	const char *trunk = choice->revision->trunk;
	bool shallow = checkout_is_shallow(choice->checkout);

	if (choice->tip && shallow)
		return xasprintf("this shallow clone ends before the merge base with %s; %s", trunk,
				 DEEPEN_ADVICE);
	if (choice->tip)
		return xasprintf("this commit shares no history with %s", trunk);
	if (trunk)
		return xasprintf("%s is not in this clone; %s", trunk,
				 shallow ? DEEPEN_ADVICE : "fetch it");
	if (shallow)
		return xstrdup("this shallow clone has no trunk branch; " DEEPEN_ADVICE);
	return xstrdup("no branch looks like trunk; name it with --base");
}

/* Whoever gives --commit says that the checkout stands for it, but trunk itself never can. */
static void check_head(struct choice *choice, bool given)
{
	struct revision *revision = choice->revision;
	const struct ci *ci = choice->ci;
	bool as_planned = string_equals(revision->commit, ci->commit);
	bool vouched =
		given ? !(as_planned && ci->commit_is_trunk) : as_planned && ci->commit_covers_head;

	if (!vouched && !holds_commit(choice, revision->head)) {
		revision->missing_head = revision->head;
		revision->head = xstrdup(revision->commit);
	}
}

static void choose_for_change(struct choice *choice, const struct baseline_query *query)
{
	const char *head = query->head ? query->head : choice->ci->head;
	bool synthetic = is_synthetic_merge(choice, head);
	struct revision *revision = choice->revision;
	const char *known = choice_true_base(choice, head);

	if (synthetic)
		head = choice->parents.items[1];
	revision->head = head ? checkout_resolve(choice->checkout, head) : NULL;
	if (!revision->head)
		revision->head = xstrdup(is_commit_id(head) ? head : revision->commit);
	check_head(choice, query->head);

	/* Another guess could excuse a failure that the true base does not have. */
	if (choice->is_doubtful && !known) {
		revision->base_problem = xasprintf("--base %s is not on %s in this clone, so it "
						   "may be part of the change; fetch "
						   "trunk, and name its branch",
						   query->base, revision->trunk);
		return;
	}
	/* The entries ahead in a queue land together with this one, and no history holds them. */
	if (choice->tip && (choice->asked || !known || choice->ci->queued))
		revision->base =
			checkout_merge_base(choice->checkout, revision->commit, choice->tip);
	if (!choice->tip && is_commit_id(choice->asked) && checkout_is_shallow(choice->checkout))
		known = choice->asked; /* beyond the edge, where it cannot be checked */
	if (!revision->base)
		revision->base = xstrdup(known);
	if (!revision->base)
		revision->base_problem = explain_missing_base(choice);
	else if (string_equals(revision->base, revision->commit))
		avoid_self_comparison(choice, head);
}

/* A shallow clone may hide the way from trunk to this commit; then only the CI system can tell. */
static bool builds_other_branch(const struct choice *choice)
{
	const char *trunk = choice->revision->trunk, *branch = choice->ci->branch;

	return branch && trunk && !is_commit_id(trunk) && !is_trunk_branch(choice, branch);
}

static bool is_off_trunk(const struct choice *choice)
{
	const char *commit = choice->revision->commit;
	char *ref = checkout_follow(choice->checkout, "HEAD");
	const char *branch = ref ? string_after(ref, "refs/heads/") : choice->ci->branch;
	char *base = checkout_merge_base(choice->checkout, commit, choice->tip);
	bool off = base ? !string_equals(base, commit)
			: !checkout_is_shallow(choice->checkout) || builds_other_branch(choice);

	/* Trunk's own branch may be ahead of what was last fetched. */
	if (off && branch && is_trunk_branch(choice, branch) && string_equals(base, choice->tip)) {
		char *head = checkout_resolve(choice->checkout, "HEAD");

		string_replace(&base,
			       head ? checkout_merge_base(choice->checkout, commit, head) : NULL);
		off = !string_equals(base, commit);
		free(head);
	}
	free(base);
	free(ref);
	return off;
}

static int refuse_unless_on_trunk(const struct choice *choice, struct error *err)
{
	if (is_pull_request(choice->ci) || is_synthetic_merge(choice, choice->ci->head))
		return error_set(err, ERR_USAGE,
				 "only trunk can be recorded, and this job tests a pull request");
	if (choice->tip ? is_off_trunk(choice) : builds_other_branch(choice))
		return error_set(
			err, ERR_USAGE,
			"only trunk can be recorded, and commit %.12s is not on %s; if trunk "
			"is another branch, name it with --base%s",
			choice->revision->commit, choice->revision->trunk,
			choice->ci->is_job ? ". In CI, also fetch the default branch, and list it "
					     "under other_trunks in that one's " CONFIG_NAME
					   : "");
	return 0;
}

static int choose_for_trunk(struct choice *choice, struct error *err)
{
	struct revision *revision = choice->revision;

	if (refuse_unless_on_trunk(choice, err) != 0)
		return -1;
	if (checkout_is_dirty(choice->checkout))
		return error_set(
			err, ERR_USAGE,
			"--record needs a clean checkout: tracked files differ from commit "
			"%.12s (see git status)",
			revision->commit);
	revision->head = xstrdup(revision->commit);
	use_first_parent(choice);
	return 0;
}

int baseline_choose(const struct checkout *checkout, const struct baseline_query *query,
		    struct revision *revision, struct error *err)
{
	struct choice choice;
	int rc = choice_init(&choice, checkout, query, revision, err);

	if (rc == 0 && query->on_trunk)
		rc = choose_for_trunk(&choice, err);
	else if (rc == 0)
		choose_for_change(&choice, query);
	choice_release(&choice);
	return rc;
}

char *baseline_trunk_tip(const struct checkout *checkout, const char *name, const struct ci *ci)
{
	struct baseline_query query = {.base = name, .base_is_configured = true, .ci = ci};
	struct revision revision = {0};
	struct choice choice;
	char *tip;

	choice_init(&choice, checkout, &query, &revision, NULL);
	tip = xstrdup(choice.tip);
	choice_release(&choice);
	shape_release(&revision_shape, &revision);
	return tip;
}

int baseline_trunk_commit(const struct checkout *checkout, const struct baseline_query *query,
			  const char *name, struct revision *revision, struct error *err)
{
	struct baseline_query for_trunk = *query;
	struct choice choice;
	bool visible;
	int rc;

	revision->commit = checkout->root ? checkout_resolve(checkout, name ? name : "HEAD") : NULL;
	visible = revision->commit != NULL;
	if (!visible && !is_commit_id(name))
		return error_set(err, ERR_USAGE,
				 "%s names no commit here; give its full id with --commit",
				 name ? name : "HEAD");
	if (!visible)
		revision->commit = xstrdup(name);
	for_trunk.on_trunk = true;
	rc = choice_init(&choice, checkout, &for_trunk, revision, err);
	if (!visible)
		string_replace(&choice.tip, NULL);
	if (rc == 0)
		rc = refuse_unless_on_trunk(&choice, err);
	use_first_parent(&choice);
	choice_release(&choice);
	return rc;
}
