/* github.com and GitHub Enterprise. */
#include "forges/api.h"

/* /user refuses an App's token, but GraphQL names it. */
static char *identify_app(struct api *api)
{
	bool enterprise = string_ends(api->root, github_forge.api_suffix);
	int len = (int)(strlen(api->root) - (enterprise ? strlen("/v3") : 0));
	char *url = xasprintf("%.*s/graphql", len, api->root), *login = NULL;
	json_t *reply;

	if (api_call(api, "POST", url, json_pack("{ss}", "query", "{viewer{login}}"), &reply,
		     NULL) == 0)
		login = xstrdup(json_string_value(json_field(reply, "data.viewer.login")));
	json_decref(reply);
	free(url);
	return login;
}

const struct forge github_forge = {
	.name = "github",
	.token_header = "Authorization: Bearer ",
	.headers = {"Accept: application/vnd.github+json", "X-GitHub-Api-Version: 2022-11-28"},
	.rights =
		"pull-requests: write and statuses: write, which a fork's pull request never gets",
	.api_suffix = "/api/v3",
	.source_path = "/blob",
	.repos_path = "/repos/",
	.pull_path = "/pulls/{pr}",
	.head_field = "head.sha",
	.pulls_by_head_path = "/pulls?state=open&per_page=100&head=",
	.commit_path = "/git/commits/",
	.comments_path = "/issues/{pr}/comments",
	.comments_query = "?per_page=100",
	.comment_path = "/issues/comments/{id}",
	.update_method = "PATCH",
	.author_field = "user",
	.login_field = "login",
	.actions_logins = {"github-actions[bot]"},
	.identify = identify_app,
	.states = {"success", "failure", "error"},
	.context_field = "context",
};
