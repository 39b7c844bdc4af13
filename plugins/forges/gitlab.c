#include "forges/forge.h"

const struct forge gitlab_forge = {
	.name = "gitlab",
	.token_header = "PRIVATE-TOKEN: ",
	.headers = {"Accept: application/json"},
	.rights = "the scope api and the Developer role (Maintainer on a protected branch), which "
		  "CI_JOB_TOKEN cannot stand in for",
	.api_suffix = "/api/v4",
	.source_path = "/-/blob",
	.repos_path = "/projects/",
	.repo_is_one_segment = true,
	.pull_path = "/merge_requests/{pr}",
	.head_field = "sha",
	.commit_path = "/repository/commits/",
	.comments_path = "/merge_requests/{pr}/notes",
	/* Oldest first, so that a note added meanwhile does not shift the pages. */
	.comments_query = "?per_page=100&sort=asc",
	.comment_path = "/merge_requests/{pr}/notes/{id}",
	.update_method = "PUT",
	.author_field = "author",
	.login_field = "username",
	.states = {"success", "failed", "failed"},
	.context_field = "name",
	.pipeline_field = "pipeline_id",
};
