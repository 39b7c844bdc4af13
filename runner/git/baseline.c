#include "git/baseline.h"

#include "base/encoding.h"
#include "base/files.h"

#include <fnmatch.h>

#define DEEPEN_ADVICE                                                                              \
	"fetch more history (fetch-depth: 0 on GitHub, GIT_DEPTH: 0 on GitLab, or git fetch "      \
	"--unshallow)"

enum {
	SHORTEST_ID = 7
};

static const char *const remotes[] = {"upstream", "origin"};
static const char *const usual_trunks[] = {"main", "master", "trunk", "develop"};

struct choice {
	const struct checkout *checkout;
	const struct ci *ci;
	struct revision *revision;
	struct strvec parents; /* of what is checked out */
	const char *asked;     /* the user's name for trunk, or NULL */
	bool configured;       /* that name is the configuration's, not --base */
	char *tip;             /* of trunk; NULL when the clone does not have it */
};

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

/* Takes over `name`. */
static bool try_trunk(struct choice *choice, char *name)
{
	if (!choice->tip && name && (choice->tip = checkout_resolve(choice->checkout, name))) {
		const char *brief = string_after(name, "refs/remotes/");

		brief = brief ? brief : string_after(name, "refs/heads/");
		string_replace(&choice->revision->trunk, xstrdup(brief ? brief : name));
	}
	free(name);
	return choice->tip;
}

static void try_branch(struct choice *choice, const char *branch)
{
	for (size_t i = 0; i < COUNT_OF(remotes); i++)
		try_trunk(choice, xasprintf("refs/remotes/%s/%s", remotes[i], branch));
	try_trunk(choice, xasprintf("refs/heads/%s", branch));
}

static char *remote_url(const struct checkout *checkout, const char *remote)
{
	char *key = xasprintf("remote.%s.url", remote), *url = checkout_setting(checkout, key);

	free(key);
	return url;
}

/* The HEAD of such a remote is whatever happened to be checked out there, not its trunk. */
static bool is_working_clone(const char *url)
{
	const char *path = string_after(url, "file://");
	char *git_dir = path_join(path ? path : url, ".git");
	bool found = string_ends(url, "/.git") || file_exists(git_dir);

	free(git_dir);
	return found;
}

static void guess_trunk(struct choice *choice)
{
	for (size_t i = 0; i < COUNT_OF(remotes) && !choice->tip; i++) {
		char *url = remote_url(choice->checkout, remotes[i]);
		char *head = xasprintf("refs/remotes/%s/HEAD", remotes[i]);

		if (url && !is_working_clone(url))
			try_trunk(choice, checkout_follow(choice->checkout, head));
		for (size_t j = 0; url && j < COUNT_OF(usual_trunks); j++)
			try_trunk(choice,
				  xasprintf("refs/remotes/%s/%s", remotes[i], usual_trunks[j]));
		free(head);
		free(url);
	}
	for (size_t i = 0; i < COUNT_OF(usual_trunks); i++)
		try_branch(choice, usual_trunks[i]);
}

/* --base means what it would to git. A local branch may be stale, or hold the change itself. */
static void find_trunk(struct choice *choice)
{
	const char *wanted = choice->asked ? choice->asked : choice->ci->base_branch;

	string_replace(&choice->revision->trunk, xstrdup(wanted));
	if (!choice->configured)
		try_trunk(choice, xstrdup(choice->asked));
	if (wanted)
		try_branch(choice, wanted);
	else
		guess_trunk(choice);
	try_trunk(choice, xstrdup(choice->asked));
}

static bool is_commit_id(const char *text)
{
	size_t len = text ? strspn(text, "0123456789abcdef") : 0;

	return (len == 40 || len == 64) && !text[len];
}

static bool has_github_merge_subject(const struct choice *choice)
{
	char *subject = xasprintf("\n\nMerge %s into %s", choice->parents.items[1],
				  choice->parents.items[0]);
	struct buf text = {0};
	bool found = checkout_read_commit(choice->checkout, choice->revision->commit, &text) &&
		     span_find(buf_span(&text), subject);

	buf_release(&text);
	free(subject);
	return found;
}

/* A pull request's head can itself be a merge, so having two parents is not enough. */
static bool is_synthetic_merge(const struct choice *choice, const char *head)
{
	if (choice->parents.len != 2)
		return false;
	if (head)
		return strlen(head) >= SHORTEST_ID && string_starts(choice->parents.items[1], head);
	return has_github_merge_subject(choice);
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
	const char *known = synthetic ? choice->parents.items[0] : NULL;

	if (!known && is_commit_id(choice->ci->base_commit))
		known = choice->ci->base_commit;
	if (synthetic)
		head = choice->parents.items[1];
	revision->head = head ? checkout_resolve(choice->checkout, head) : NULL;
	if (!revision->head)
		revision->head = xstrdup(is_commit_id(head) ? head : revision->commit);
	check_head(choice, query->head);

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

static bool is_trunk_branch(const struct choice *choice, const char *branch)
{
	const char *trunk = choice->revision->trunk, *slash = trunk ? strchr(trunk, '/') : NULL;

	return string_equals(trunk, branch) || (slash && string_equals(slash + 1, branch));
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
			choice->ci->is_job ? ", and protect it or list it under other_trunks in "
					     "the default branch's " CONFIG_NAME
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

static bool tests_trunk_itself(const struct choice *choice)
{
	char *ref = checkout_follow(choice->checkout, "HEAD");
	const char *branch = ref ? string_after(ref, "refs/heads/") : choice->ci->branch;
	bool itself = branch ? is_trunk_branch(choice, branch) ||
				       string_equals(choice->revision->trunk, "HEAD")
			     : string_equals(choice->tip, choice->revision->commit);

	free(ref);
	return choice->revision->commit && itself;
}

static bool is_name_of(const char *name, const char *commit)
{
	return commit && strlen(name) >= SHORTEST_ID && string_starts(commit, name);
}

/* The flag may come from a variable of the job that holds the branch or the commit under test. */
static bool flag_names_the_change(const struct choice *choice, const struct baseline_query *query)
{
	const char *commit = choice->revision->commit, *head = query->head;
	bool names;

	if (!head)
		head = choice->ci->head;
	if (is_synthetic_merge(choice, head))
		return string_equals(choice->tip, choice->parents.items[1]) ||
		       is_name_of(choice->asked, choice->parents.items[1]) ||
		       string_equals(choice->tip, commit);
	if (!choice->tip)
		return false;
	if (string_equals(choice->tip, commit))
		names = tests_trunk_itself(choice) || is_name_of(choice->asked, commit) ||
			string_equals(choice->asked, "@");
	else
		names = string_equals(choice->tip, head) ||
			(choice->ci->branch && is_trunk_branch(choice, choice->ci->branch));
	/* Outside CI, uncommitted edits are the change. */
	return names && (choice->ci->is_job || !checkout_is_dirty(choice->checkout));
}

static bool agrees_to_trunk(const struct choice *choice, const struct config *config)
{
	const char *trunk = choice->revision->trunk, *slash = trunk ? strchr(trunk, '/') : NULL;

	VEC_EACH (pattern, &config->other_trunks)
		if (trunk && (fnmatch(*pattern, trunk, 0) == 0 ||
			      (slash && fnmatch(*pattern, slash + 1, 0) == 0)))
			return true;
	return string_equals(config->base, choice->asked) ||
	       (!choice->configured && config->base && is_trunk_branch(choice, config->base));
}

/*
 * A name for trunk may be the change's own doing, so the branch that would be trunk without it has
 * a say. In CI its configuration must not differ; and a branch that calls `itself` trunk, and so
 * could excuse its own earlier commits, needs that configuration to agree, or the forge to
 * protect it.
 */
static bool default_branch_overrules(const struct choice *choice, bool itself)
{
	struct revision revision = {0};
	struct choice plain = {
		.checkout = choice->checkout, .ci = choice->ci, .revision = &revision};
	struct config config = {0};
	bool overrules = false;

	if (choice->ci->protected && !is_pull_request(choice->ci) && choice->ci->branch &&
	    is_trunk_branch(choice, choice->ci->branch))
		return false;
	if (itself || choice->ci->is_job)
		find_trunk(&plain);
	if (plain.tip) {
		enum file_lookup found =
			config_at_commit(choice->checkout, plain.tip, CONFIG_NAME, &config);

		overrules = found == FILE_FOUND ? !agrees_to_trunk(choice, &config) : itself;
	} else if (!choice->configured || itself) {
		overrules = choice->ci->base_branch &&
			    !is_trunk_branch(choice, choice->ci->base_branch);
	}
	config_release(&config);
	shape_release(&revision_shape, &revision);
	free(plain.tip);
	return overrules;
}

static void check_trunk(struct choice *choice, const struct baseline_query *query)
{
	bool overruled;

	if (choice->configured)
		overruled = default_branch_overrules(choice, tests_trunk_itself(choice));
	else if (choice->revision->commit && flag_names_the_change(choice, query))
		overruled = is_pull_request(choice->ci) || default_branch_overrules(choice, true);
	else
		return;
	/* Even a name that stands means the remote's branch, not a local one with the change. */
	choice->configured = true;
	if (overruled)
		choice->asked = NULL;
	string_replace(&choice->tip, NULL);
	find_trunk(choice);
}

static int choice_init(struct choice *choice, const struct checkout *checkout,
		       const struct baseline_query *query, struct revision *revision,
		       struct error *err)
{
	static const struct ci no_ci;
	const struct ci *ci = query->ci ? query->ci : &no_ci;

	*choice = (struct choice){.checkout = checkout,
				  .ci = ci,
				  .revision = revision,
				  .asked = query->base,
				  .configured = query->base_is_configured};
	if (!checkout->root)
		return 0;
	/* The change can edit the configuration, but not what its pull request targets. */
	if (choice->configured && ci->pr && !ci->branch && (ci->base_branch || ci->base_commit))
		choice->asked = NULL;
	if (revision->commit)
		checkout_parents(checkout, revision->commit, &choice->parents);
	find_trunk(choice);
	/* Outside CI, whoever records has typed the name. */
	if (choice->asked && (!query->on_trunk || ci->is_job))
		check_trunk(choice, query);
	if (choice->asked && !choice->tip && !choice->configured && !checkout_is_shallow(checkout))
		return error_set(err, ERR_USAGE, "--base %s names no commit in %s", choice->asked,
				 checkout->root);
	return 0;
}

static void choice_release(struct choice *choice)
{
	strvec_release(&choice->parents);
	free(choice->tip);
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
