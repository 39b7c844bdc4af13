#include "config/ci_systems.h"

#include "base/shape.h"

#include <limits.h>

static const json_t *member(const json_t *object, const char *outer, const char *inner)
{
	return json_object_get(json_object_get(object, outer), inner);
}

static const char *text_in(const json_t *object, const char *outer, const char *inner)
{
	return json_string_value(member(object, outer, inner));
}

static int number_of(const json_t *pull)
{
	int64_t number = json_int_at(pull, "number");

	return number > 0 && number <= INT_MAX ? (int)number : 0;
}

static void read_pull_request(struct ci *ci, const json_t *pull)
{
	ci->pr = number_of(pull);
	string_replace(&ci->head, ci_commit(text_in(pull, "head", "sha")));
	if (!ci->base_branch)
		ci->base_branch = ci_branch(text_in(pull, "base", "ref"));
}

static void read_merge_group(struct ci *ci, const json_t *group)
{
	string_replace(&ci->base_branch, ci_branch(json_text_at(group, "base_ref")));
	ci->base_commit = ci_commit(json_text_at(group, "base_sha"));
	ci->queued = true;
}

/* The list also holds pull requests from this branch into other people's forks. */
static void read_listed_pull_request(struct ci *ci, const json_t *run)
{
	const json_t *listed = json_object_get(run, "pull_requests");
	int64_t repository = json_integer_value(member(run, "repository", "id"));

	for (size_t i = 0; i < json_array_size(listed) && !ci->pr; i++) {
		const json_t *pull = json_array_get(listed, i);

		if (json_int_at(member(pull, "base", "repo"), "id") == repository) {
			ci->pr = number_of(pull);
			string_replace(&ci->base_branch, ci_branch(text_in(pull, "base", "ref")));
		}
	}
}

static void read_workflow_run(struct ci *ci, const json_t *run)
{
	const char *source = text_in(run, "head_repository", "full_name");
	const char *branch = json_text_at(run, "head_branch");
	const char *conclusion = json_text_at(run, "conclusion");
	bool for_pull_request = string_starts(json_text_at(run, "event"), "pull_request");

	ci->reports_other_run = ci->commit_is_trunk = true;
	ci->other_run_failed = conclusion && !string_equals(conclusion, "success");
	ci->head = ci_commit(json_text_at(run, "head_sha"));
	ci->run = json_int_at(run, "id");
	ci->attempt = (int)json_int_at(run, "run_attempt");
	string_replace(&ci->run_url, xstrdup(json_text_at(run, "html_url")));
	string_replace(&ci->job, xstrdup(json_text_at(run, "name")));
	string_replace(&ci->instance, NULL);
	/* A fork names its branches as it likes, pull-request/7 and main included. */
	string_replace(&ci->branch, for_pull_request ? NULL : ci_branch(branch));
	if (for_pull_request)
		read_listed_pull_request(ci, run);
	if (for_pull_request && source && branch)
		ci->head_label = xasprintf("%.*s:%s", (int)strcspn(source, "/"), source, branch);
}

static void read_event(struct ci *ci, const char *path)
{
	json_t *event = path ? json_load_file(path, JSON_ALLOW_NUL, NULL) : NULL;

	if (json_is_object(json_object_get(event, "workflow_run")))
		read_workflow_run(ci, json_object_get(event, "workflow_run"));
	else if (json_is_object(json_object_get(event, "pull_request")))
		read_pull_request(ci, json_object_get(event, "pull_request"));
	else if (json_is_object(json_object_get(event, "merge_group")))
		read_merge_group(ci, json_object_get(event, "merge_group"));
	if (!ci->reports_other_run && !ci->queued)
		ci->before = ci_commit(json_text_at(event, "before"));
	if (!ci->base_branch)
		ci->base_branch = ci_branch(text_in(event, "repository", "default_branch"));
	json_decref(event);
}

/* Old Forgejo runners set only GitHub's variables, but the API root gives them away. */
static bool is_gitea(const struct ci *ci, const struct strvec *env)
{
	return ci_variable(env, "FORGEJO_ACTIONS") || ci_variable(env, "GITEA_ACTIONS") ||
	       string_ends(ci->api_url, "/api/v1");
}

void ci_read_actions(struct ci *ci, const struct strvec *env)
{
	const char *ref = ci_variable(env, "GITHUB_REF");
	const char *pull = string_after(ref, "refs/pull/");
	const char *instance = ci_variable(env, "RUNNER_TRACKING_ID");
	const char *event = ci_variable(env, "GITHUB_EVENT_NAME");
	const char *page;
	bool gitea, forgejo;

	ci->api_url = ci_root_url(ci_variable(env, "GITHUB_API_URL"));
	gitea = is_gitea(ci, env);
	ci->system = ci->forge = gitea ? "gitea" : "github";
	ci->server_url = ci_root_url(ci_variable(env, "GITHUB_SERVER_URL"));
	ci->repo = xstrdup(ci_variable(env, "GITHUB_REPOSITORY"));
	ci->commit = ci_commit(ci_variable(env, "GITHUB_SHA"));
	ci->branch = ci_branch(ref ? ref : ci_variable(env, "GITHUB_REF_NAME"));
	ci->base_branch = ci_branch(ci_variable(env, "GITHUB_BASE_REF"));
	ci->job = ci_job_name(ci_variable(env, "GITHUB_WORKFLOW"), ci_variable(env, "GITHUB_JOB"));
	ci->run = ci_number(ci_variable(env, "GITHUB_RUN_ID"));
	ci->attempt = (int)ci_number(ci_variable(env, "GITHUB_RUN_ATTEMPT"));
	ci->instance = xstrdup(instance ? instance : ci_variable(env, "RUNNER_NAME"));
	ci->annotations = !gitea;
	ci->step_summary = xstrdup(ci_variable(env, "GITHUB_STEP_SUMMARY"));
	ci->commit_is_trunk = string_equals(event, "pull_request_target") ||
			      string_equals(event, "issue_comment");
	/* Forgejo's pages go by a run's number, as Gitea's did before 1.26. Posting asks the
	 * server. */
	forgejo = gitea &&
		  (ci_variable(env, "FORGEJO_ACTIONS") || !ci_variable(env, "GITEA_ACTIONS"));
	page = ci_variable(env, forgejo ? "GITHUB_RUN_NUMBER" : "GITHUB_RUN_ID");
	if (ci->server_url && ci->repo && page)
		ci->run_url = xasprintf("%s/%s/actions/runs/%s", ci->server_url, ci->repo, page);
	read_event(ci, ci_variable(env, "GITHUB_EVENT_PATH"));
	if (!ci->pr && pull)
		ci->pr = (int)strtol(pull, NULL, 10);
}
