#include "git/trunk_choice.h"

#include "base/files.h"
#include "git/baseline.h"

#include <fnmatch.h>

enum {
	SHORTEST_ID = 7
};

static const char *const remotes[] = {"upstream", "origin"};
static const char *const usual_trunks[] = {"main", "master", "trunk", "develop"};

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

bool is_commit_id(const char *text)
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
bool is_synthetic_merge(const struct choice *choice, const char *head)
{
	if (choice->parents.len != 2)
		return false;
	if (head)
		return strlen(head) >= SHORTEST_ID && string_starts(choice->parents.items[1], head);
	return has_github_merge_subject(choice);
}

const char *choice_true_base(const struct choice *choice, const char *head)
{
	if (is_synthetic_merge(choice, head))
		return choice->parents.items[0];
	return is_commit_id(choice->ci->base_commit) ? choice->ci->base_commit : NULL;
}

/* A branch's own name may have slashes too, as in alice/main. */
static const char *without_remote(const struct choice *choice, const char *name)
{
	const char *slash = name ? strchr(name, '/') : NULL;
	char *first = slash ? xstrndup(name, (size_t)(slash - name)) : NULL;
	char *url = first && choice->checkout->root ? remote_url(choice->checkout, first) : NULL;
	bool is_remote = url;

	for (size_t i = 0; i < COUNT_OF(remotes); i++)
		is_remote |= string_equals(first, remotes[i]);
	free(url);
	free(first);
	return is_remote ? slash + 1 : name;
}

bool is_trunk_branch(const struct choice *choice, const char *branch)
{
	const char *trunk = choice->revision->trunk;

	return string_equals(trunk, branch) || string_equals(without_remote(choice, trunk), branch);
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
		return choice->ci->branch && is_trunk_branch(choice, choice->ci->branch);
	if (string_equals(choice->tip, commit))
		names = choice->ci->branch || tests_trunk_itself(choice) ||
			is_name_of(choice->asked, commit) || string_equals(choice->asked, "@");
	else
		names = string_equals(choice->tip, head) ||
			(choice->ci->branch && is_trunk_branch(choice, choice->ci->branch));
	/* Outside CI, uncommitted edits are the change. */
	return names && (choice->ci->is_job || !checkout_is_dirty(choice->checkout));
}

static bool agrees_to_trunk(const struct choice *choice, const struct config *config)
{
	const char *branch = without_remote(choice, choice->revision->trunk);

	VEC_EACH (pattern, &config->other_trunks)
		if (branch && fnmatch(*pattern, branch, 0) == 0)
			return true;
	return string_equals(config->base, choice->asked) ||
	       (config->base && is_trunk_branch(choice, without_remote(choice, config->base)));
}

/*
 * A name for trunk may be the change's own doing, so the branch that would be trunk without it has
 * a say. In CI its configuration must not differ; and a branch that calls `itself` trunk, and so
 * could excuse its own earlier commits, needs that configuration to agree, or GitLab to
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
	const char *asked = choice->asked;
	bool overruled;
	char *before;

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
	before = choice->tip;
	choice->tip = NULL;
	find_trunk(choice);
	if (overruled && !is_trunk_branch(choice, asked) && !string_equals(before, choice->tip))
		choice->revision->refused_trunk = xstrdup(query->base);
	free(before);
}

static bool builds_default_branch(const struct choice *choice)
{
	const struct ci *ci = choice->ci;
	bool is_usual = false;

	for (size_t i = 0; i < COUNT_OF(usual_trunks); i++)
		is_usual |= string_equals(ci->branch, usual_trunks[i]);
	return !is_pull_request(ci) &&
	       (ci->base_branch ? string_equals(ci->branch, ci->base_branch) : is_usual);
}

static bool names_branch(const struct choice *choice)
{
	static const char *const folders[] = {"refs/heads/", "refs/remotes/"};
	bool names = string_equals(choice->asked, "FETCH_HEAD");

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		const char *brief = string_after(choice->asked, folders[i]);
		char *ref = xasprintf("%s%s", folders[i], brief ? brief : choice->asked);
		char *commit = strpbrk(ref, "~^@") ? NULL : checkout_resolve(choice->checkout, ref);

		names |= commit != NULL;
		free(commit);
		free(ref);
	}
	return names;
}

/* Where the CI system names no target, any branch may be that, unless it has the change too. */
static bool is_on_other_branch(const struct choice *choice)
{
	char *checked_out = checkout_follow(choice->checkout, "HEAD");
	const char *own =
		choice->ci->branch ? choice->ci->branch : string_after(checked_out, "refs/heads/");
	struct buf refs = {0};
	struct span rest = {0}, line;
	bool found = false;

	if (CHECKOUT_GIT(choice->checkout, &refs, "for-each-ref", "--format=%(refname:lstrip=2)",
			 "--contains", choice->tip, "--no-contains", choice->revision->commit,
			 "refs/heads", "refs/remotes") == 0)
		rest = buf_span(&refs);
	while (!found && span_split(&rest, '\n', &line)) {
		char *name = span_dup(line);
		const char *branch = without_remote(choice, name);

		found = !string_equals(branch, own) && !string_equals(branch, "HEAD");
		free(name);
	}
	buf_release(&refs);
	free(checked_out);
	return found;
}

enum kinship {
	UNRELATED, /* as far as the clone shows */
	HOLDS_IT,
	LACKS_IT
};

/* Of that commit, to the one that was asked for. */
static enum kinship kinship_of(const struct choice *choice, const char *commit)
{
	char *common = commit ? checkout_merge_base(choice->checkout, commit, choice->tip) : NULL;
	enum kinship kinship = string_equals(common, choice->tip) ? HOLDS_IT : LACKS_IT;

	kinship = common ? kinship : UNRELATED;
	free(common);
	return kinship;
}

static bool is_job_of_change(const struct choice *choice)
{
	const struct ci *ci = choice->ci;

	return (ci->branch || is_pull_request(ci)) && !builds_default_branch(choice) &&
	       !string_starts(ci->branch, "refs/tags/");
}

static bool builds_second_trunk(const struct choice *choice)
{
	struct revision revision = {.trunk = choice->ci->branch};
	struct choice own = {.checkout = choice->checkout,
			     .ci = choice->ci,
			     .revision = &revision,
			     .asked = choice->ci->branch};

	return choice->ci->branch && !default_branch_overrules(&own, true);
}

/* Whether --base is a commit before this one, which the clone does not show to be on trunk. */
static bool names_doubtful_commit(const struct choice *choice)
{
	const struct ci *ci = choice->ci;
	const char *true_base = choice_true_base(choice, ci->head);
	struct revision revision = {0};
	struct choice plain = {.checkout = choice->checkout, .ci = ci, .revision = &revision};
	enum kinship trunk;

	if (choice->configured || !choice->tip || !is_job_of_change(choice) ||
	    names_branch(choice) || string_equals(choice->tip, choice->revision->commit) ||
	    kinship_of(choice, choice->revision->commit) != HOLDS_IT ||
	    kinship_of(choice, true_base) == HOLDS_IT)
		return false;
	find_trunk(&plain);
	trunk = kinship_of(choice, plain.tip);
	shape_release(&revision_shape, &revision);
	free(plain.tip);
	if (true_base || trunk != LACKS_IT)
		return true_base && trunk != HOLDS_IT;
	return (is_pull_request(ci) && ci->base_branch) ||
	       !(is_on_other_branch(choice) || builds_second_trunk(choice));
}

/* Such as HEAD~1, or where the branch was before a push: no more trunk than that branch is. */
static bool names_earlier_commit(const struct choice *choice, const struct baseline_query *query)
{
	const struct ci *ci = choice->ci;
	const char *asked = choice->asked;
	bool is_relative = (string_starts(asked, "HEAD") || *asked == '@') && strpbrk(asked, "~^");

	if (!ci->branch && !is_pull_request(ci))
		return false;
	return (is_relative && is_job_of_change(choice)) || is_name_of(asked, ci->before) ||
	       (query->on_trunk && is_commit_id(asked));
}

int choice_init(struct choice *choice, const struct checkout *checkout,
		const struct baseline_query *query, struct revision *revision, struct error *err)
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
	if (choice->asked && ci->is_job &&
	    (names_earlier_commit(choice, query) ||
	     (choice->is_doubtful = names_doubtful_commit(choice)))) {
		choice->asked = is_pull_request(ci) || choice->is_doubtful ? NULL : ci->branch;
		string_replace(&choice->tip, NULL);
		find_trunk(choice);
	}
	/* Outside CI, whoever records has typed the name. */
	if (choice->asked && (!query->on_trunk || ci->is_job))
		check_trunk(choice, query);
	if (choice->asked && !choice->tip && !choice->configured && !checkout_is_shallow(checkout))
		return error_set(err, ERR_USAGE, "--base %s names no commit in %s", choice->asked,
				 checkout->root);
	return 0;
}

void choice_release(struct choice *choice)
{
	strvec_release(&choice->parents);
	free(choice->tip);
}
