#include "config/ci_systems.h"

#define DIGITS "0123456789"

const char *ci_variable(const struct strvec *env, const char *name)
{
	const char *value = env_get(env, name);

	return value && *value ? value : NULL;
}

static const char *either(const struct strvec *env, const char *first, const char *second)
{
	return ci_variable(env, ci_variable(env, first) ? first : second);
}

int64_t ci_number(const char *text)
{
	return text && !text[strspn(text, DIGITS)] ? strtoll(text, NULL, 10) : 0;
}

bool commit_id_is_valid(const char *text)
{
	size_t len = text ? strspn(text, DIGITS "abcdef") : 0;

	return len >= 7 && len <= 64 && !text[len];
}

char *ci_commit(const char *text)
{
	/* Zeros stand for no commit. */
	return commit_id_is_valid(text) && text[strspn(text, "0")] ? xstrdup(text) : NULL;
}

char *ci_branch(const char *ref)
{
	const char *branch = string_after(ref, "refs/heads/");

	return xstrdup(branch ? branch : ref);
}

char *ci_root_url(const char *url)
{
	return url ? xstrndup(url, strlen(url) - string_ends(url, "/")) : NULL;
}

char *ci_job_name(const char *outer, const char *inner)
{
	return outer && inner ? xasprintf("%s / %s", outer, inner) : xstrdup(outer ? outer : inner);
}

/* `parallel: 3` appends " 1/3" to the name. */
static char *gitlab_job(const struct strvec *env)
{
	const char *name = ci_variable(env, "CI_JOB_NAME");
	const char *shard = name ? strrchr(name, ' ') : NULL;

	if (shard && strchr(shard, '/') && !shard[1 + strspn(shard + 1, DIGITS "/")])
		return xstrndup(name, (size_t)(shard - name));
	return xstrdup(name);
}

static void read_gitlab(struct ci *ci, const struct strvec *env)
{
	ci->forge = "gitlab";
	ci->api_url = ci_root_url(ci_variable(env, "CI_API_V4_URL"));
	ci->server_url = ci_root_url(ci_variable(env, "CI_SERVER_URL"));
	ci->repo_id = xstrdup(either(env, "CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID"));
	ci->repo = xstrdup(either(env, "CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH"));
	ci->pr = (int)ci_number(ci_variable(env, "CI_MERGE_REQUEST_IID"));
	ci->commit = ci_commit(ci_variable(env, "CI_COMMIT_SHA"));
	ci->head = ci_commit(ci_variable(env, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"));
	ci->branch = ci_branch(either(env, "CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME"));
	if (ci->branch && ci_variable(env, "CI_COMMIT_TAG"))
		string_replace(&ci->branch, xasprintf("refs/tags/%s", ci->branch));
	ci->base_branch =
		ci_branch(either(env, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH"));
	ci->base_commit = ci_commit(either(env, "CI_MERGE_REQUEST_TARGET_BRANCH_SHA",
					   "CI_MERGE_REQUEST_DIFF_BASE_SHA"));
	ci->queued = string_equals(ci_variable(env, "CI_MERGE_REQUEST_EVENT_TYPE"), "merge_train");
	ci->before = ci_commit(ci_variable(env, "CI_COMMIT_BEFORE_SHA"));
	ci->protected = string_equals(ci_variable(env, "CI_COMMIT_REF_PROTECTED"), "true");
	ci->commit_covers_head = true;
	ci->job = gitlab_job(env);
	ci->leg = ci_gitlab_leg(env);
	ci->run_url = xstrdup(either(env, "CI_JOB_URL", "CI_PIPELINE_URL"));
	ci->run = ci_number(ci_variable(env, "CI_PIPELINE_ID"));
	if (ci->pr && !ci->head)
		ci->head = xstrdup(ci->commit);
}

/* GIT_COMMIT may be a merge that only this machine has, so it is not taken for the head. */
static void read_jenkins(struct ci *ci, const struct strvec *env)
{
	const char *branch = ci_variable(env, "BRANCH_NAME");
	const char *fetched = ci_variable(env, "GIT_BRANCH");
	char *project = xstrdup(ci_variable(env, "JOB_NAME"));
	char *leaf = project && branch ? strrchr(project, '/') : NULL;

	if (!ci_read_pr_url(ci, ci_variable(env, "CHANGE_URL")))
		ci_read_clone_url(ci, ci_variable(env, "GIT_URL"), NULL);
	if (ci_variable(env, "CHANGE_ID"))
		ci->pr = (int)ci_number(ci_variable(env, "CHANGE_ID"));
	if (!branch)
		branch = string_starts(fetched, "origin/") ? fetched + strlen("origin/") : fetched;
	/* A multibranch job's name ends in its branch. */
	if (leaf)
		*leaf = '\0';
	ci->commit = ci_commit(ci_variable(env, "GIT_COMMIT"));
	ci->before = ci_commit(ci_variable(env, "GIT_PREVIOUS_COMMIT"));
	ci->branch = ci_branch(branch);
	ci->base_branch = ci_branch(ci_variable(env, "CHANGE_TARGET"));
	ci->job = ci_job_name(project, ci_variable(env, "STAGE_NAME"));
	ci->run_url = xstrdup(ci_variable(env, "BUILD_URL"));
	ci->run = ci_number(ci_variable(env, "BUILD_NUMBER"));
	ci->instance = xstrdup(ci_variable(env, "WORKSPACE"));
	free(project);
}

/* A label tells the jobs of a matrix apart, but may also hold the number of a shard. */
static void read_buildkite(struct ci *ci, const struct strvec *env)
{
	bool sharded = ci_variable(env, "BUILDKITE_PARALLEL_JOB") != NULL;

	ci_read_clone_url(ci, ci_variable(env, "BUILDKITE_REPO"),
			  ci_variable(env, "BUILDKITE_PIPELINE_PROVIDER"));
	ci->pr = (int)ci_number(ci_variable(env, "BUILDKITE_PULL_REQUEST"));
	ci->commit = ci_commit(ci_variable(env, "BUILDKITE_COMMIT"));
	ci->head = ci->pr ? xstrdup(ci->commit) : NULL;
	ci->branch = ci_branch(ci_variable(env, "BUILDKITE_BRANCH"));
	ci->base_branch = ci_branch(either(env, "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
					   "BUILDKITE_PIPELINE_DEFAULT_BRANCH"));
	ci->job = ci_job_name(ci_variable(env, "BUILDKITE_PIPELINE_SLUG"),
			      sharded ? either(env, "BUILDKITE_STEP_KEY", "BUILDKITE_LABEL")
				      : either(env, "BUILDKITE_LABEL", "BUILDKITE_STEP_KEY"));
	ci->run_url = xstrdup(ci_variable(env, "BUILDKITE_BUILD_URL"));
	ci->run = ci_number(ci_variable(env, "BUILDKITE_BUILD_NUMBER"));
	ci->attempt = (int)ci_number(ci_variable(env, "BUILDKITE_RETRY_COUNT"));
	ci->instance = xstrdup(ci_variable(env, "BUILDKITE_JOB_ID"));
}

static void read_circleci(struct ci *ci, const struct strvec *env)
{
	const char *owner = ci_variable(env, "CIRCLE_PROJECT_USERNAME");
	const char *name = ci_variable(env, "CIRCLE_PROJECT_REPONAME");

	if (!ci_read_pr_url(ci, ci_variable(env, "CIRCLE_PULL_REQUEST")))
		ci_read_clone_url(ci, ci_variable(env, "CIRCLE_REPOSITORY_URL"), NULL);
	if (!ci->repo && owner && name)
		ci->repo = xasprintf("%s/%s", owner, name);
	if (!ci->pr)
		ci->pr = (int)ci_number(ci_variable(env, "CIRCLE_PR_NUMBER"));
	ci->commit = ci_commit(ci_variable(env, "CIRCLE_SHA1"));
	ci->head = ci->pr ? xstrdup(ci->commit) : NULL;
	ci->branch = ci_branch(ci_variable(env, "CIRCLE_BRANCH"));
	ci->job = xstrdup(ci_variable(env, "CIRCLE_JOB"));
	ci->run_url = xstrdup(ci_variable(env, "CIRCLE_BUILD_URL"));
	ci->run = ci_number(ci_variable(env, "CIRCLE_BUILD_NUM"));
}

static void read_azure(struct ci *ci, const struct strvec *env)
{
	const char *collection = ci_variable(env, "SYSTEM_COLLECTIONURI");
	const char *project = either(env, "SYSTEM_TEAMPROJECTID", "SYSTEM_TEAMPROJECT");

	ci_read_clone_url(ci, ci_variable(env, "BUILD_REPOSITORY_URI"),
			  ci_variable(env, "BUILD_REPOSITORY_PROVIDER"));
	if (!ci->forge)
		string_replace(&ci->repo, xstrdup(ci_variable(env, "BUILD_REPOSITORY_NAME")));
	ci->pr = (int)ci_number(either(env, "SYSTEM_PULLREQUEST_PULLREQUESTNUMBER",
				       "SYSTEM_PULLREQUEST_PULLREQUESTID"));
	ci->commit = ci_commit(ci_variable(env, "BUILD_SOURCEVERSION"));
	ci->head = ci_commit(ci_variable(env, "SYSTEM_PULLREQUEST_SOURCECOMMITID"));
	ci->branch = ci_branch(ci_variable(env, "BUILD_SOURCEBRANCH"));
	ci->base_branch = ci_branch(ci_variable(env, "SYSTEM_PULLREQUEST_TARGETBRANCH"));
	ci->job = ci_job_name(ci_variable(env, "BUILD_DEFINITIONNAME"),
			      either(env, "SYSTEM_PHASEDISPLAYNAME", "SYSTEM_JOBDISPLAYNAME"));
	ci->run = ci_number(ci_variable(env, "BUILD_BUILDID"));
	ci->attempt = (int)ci_number(ci_variable(env, "SYSTEM_JOBATTEMPT"));
	ci->instance = xstrdup(ci_variable(env, "SYSTEM_JOBID"));
	if (collection && project && ci->run)
		ci->run_url = xasprintf("%s%s%s/_build/results?buildId=%lld", collection,
					string_ends(collection, "/") ? "" : "/", project,
					(long long)ci->run);
}

static const struct {
	const char *variable, *system;
	void (*read)(struct ci *ci, const struct strvec *env);
} systems[] = {
	{"FORGEJO_ACTIONS", "gitea", ci_read_actions},
	{"GITEA_ACTIONS", "gitea", ci_read_actions},
	{"GITHUB_ACTIONS", "github", ci_read_actions},
	{"GITLAB_CI", "gitlab", read_gitlab},
	{"BUILDKITE", "buildkite", read_buildkite},
	{"CIRCLECI", "circleci", read_circleci},
	{"TF_BUILD", "azure", read_azure},
	{"JENKINS_URL", "jenkins", read_jenkins},
};

/* NVIDIA's projects copy a vetted pull request to the branch pull-request/N and test that. */
static void read_mirrored_branch(struct ci *ci)
{
	ci->pr = (int)ci_number(string_after(ci->branch, "pull-request/"));
	if (ci->pr > 0 && !ci->head)
		ci->head = xstrdup(ci->commit);
}

static bool is_on(const struct strvec *env, const char *name)
{
	const char *value = ci_variable(env, name);

	return value && strcasecmp(value, "false") != 0;
}

void ci_detect(struct ci *ci, const struct strvec *env)
{
	*ci = (struct ci){.matrix = xstrdup(ci_variable(env, "CULPRIT_MATRIX"))};
	for (size_t i = 0; i < COUNT_OF(systems) && !ci->system; i++) {
		if (is_on(env, systems[i].variable)) {
			ci->system = systems[i].system;
			systems[i].read(ci, env);
		}
	}
	ci->is_job = ci->system || is_on(env, "CI");
	if (ci->matrix)
		string_replace(&ci->leg, ci_leg(ci->matrix));
	if (ci->pr <= 0)
		read_mirrored_branch(ci);
	ci->pr = MAX(ci->pr, 0);
	if (ci->pr)
		string_replace(&ci->branch, NULL);
}

void ci_release(struct ci *ci)
{
	char *owned[] = {ci->api_url,     ci->server_url, ci->repo,         ci->repo_id,
			 ci->head,        ci->commit,     ci->branch,       ci->base_branch,
			 ci->base_commit, ci->job,        ci->matrix,       ci->run_url,
			 ci->instance,    ci->head_label, ci->step_summary, ci->leg,
			 ci->before};

	for (size_t i = 0; i < COUNT_OF(owned); i++)
		free(owned[i]);
	*ci = (struct ci){0};
}

/* In the order of preference. A row without a forge is only kept from tests. */
static const struct {
	const char *variable, *forge;
} tokens[] = {
	{"CULPRIT_TOKEN", NULL},       {"GITHUB_TOKEN", "github"},        {"GH_TOKEN", "github"},
	{"GITLAB_TOKEN", "gitlab"},    {"FORGEJO_TOKEN", "gitea"},        {"GITEA_TOKEN", "gitea"},
	{"GH_ENTERPRISE_TOKEN", NULL}, {"GITHUB_ENTERPRISE_TOKEN", NULL}, {"CI_JOB_TOKEN", NULL},
	{"SYSTEM_ACCESSTOKEN", NULL},
};

const char *ci_token(const struct ci *ci, const struct strvec *env)
{
	const char *token = ci_variable(env, "CULPRIT_TOKEN");

	for (size_t i = 0; i < COUNT_OF(tokens) && !token; i++)
		if (ci->forge && string_equals(tokens[i].forge, ci->forge))
			token = ci_variable(env, tokens[i].variable);
	/* Only in Gitea's own Actions is this variable not a secret of GitHub's. */
	if (!token && string_equals(ci->system, "gitea") && string_equals(ci->forge, "gitea"))
		token = ci_variable(env, "GITHUB_TOKEN");
	return token;
}

/* CI_REPOSITORY_URL and the like hold a token too. A short one could match by chance. */
static void remove_copies(struct strvec *env, const char *token)
{
	const size_t shortest_token = 16;

	for (size_t i = env->len; strlen(token) >= shortest_token && i-- > 0;)
		if (strstr(strchrnul(env->items[i], '='), token))
			strvec_remove(env, i);
}

void ci_remove_tokens(struct strvec *env)
{
	for (size_t i = 0; i < COUNT_OF(tokens); i++) {
		char *token = xstrdup(env_get(env, tokens[i].variable));

		env_unset(env, tokens[i].variable);
		if (token)
			remove_copies(env, token);
		free(token);
	}
}
