/* The flags that say where to post, for the commands that do. */
#pragma once

#include "cli/cli.h"
#include "forges/publish/publish.h"

/* The rows for a command whose options hold a struct post_options at offset `at`. */
// clang-format off
#define POST_OPTIONS(at) \
	{"forge", 0, OPTION_TEXT, (at) + offsetof(struct post_options, forge), "NAME", "github, gitlab or gitea", forge_names}, \
	{"api-url", 0, OPTION_TEXT, (at) + offsetof(struct post_options, api_url), "URL", "the forge's API root", NULL}, \
	{"repo", 0, OPTION_TEXT, (at) + offsetof(struct post_options, repo), "OWNER/NAME", "the repository on the forge", NULL}, \
	{"pr", 0, OPTION_COUNT, (at) + offsetof(struct post_options, pr), "N", "the pull request's number", NULL}, \
	{"commit", 0, OPTION_TEXT, (at) + offsetof(struct post_options, commit), "SHA", "the pull request's head commit", NULL}, \
	{"job", 0, OPTION_TEXT, (at) + offsetof(struct post_options, job), "NAME", "tells this job's comment and status from other jobs'", NULL}
/* One more row, for a command that posts the results of other jobs. */
#define JOB_STATUS_OPTION(at) \
	{"job-status", 0, OPTION_TEXT, (at) + offsetof(struct post_options, job_status), "STATUS", "how the jobs that ran the tests ended; unless it is success, a pass is not trusted", NULL}
// clang-format on
