/* Gitea and Forgejo. */
#include "forges/forge.h"

const struct forge gitea_forge = {
	.name = "gitea",
	.token_header = "Authorization: token ",
	.headers = {"Accept: application/json"},
	.rights = "the scopes write:issue, write:repository and read:user",
	.api_suffix = "/api/v1",
	.source_path = "/src/commit",
	.repos_path = "/repos/",
	.pull_path = "/pulls/{pr}",
	.head_field = "head.sha",
	.commit_path = "/git/commits/",
	.run_path = "/actions/runs/",
	.comments_path = "/issues/{pr}/comments",
	.comments_query = "",
	.comment_path = "/issues/comments/{id}",
	.update_method = "PATCH",
	.author_field = "user",
	.login_field = "login",
	.actions_logins = {"gitea-actions", "forgejo-actions"},
	.states = {"success", "failure", "error"},
	.context_field = "context",
};
