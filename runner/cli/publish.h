/* Sending results to the pull request: the part that `run --post` and `post` share. */
#pragma once

#include "cli/cli.h"
#include "config/ci.h"
#include "forges/forge.h"
#include "report/report.h"

/* Whatever is not given comes from the CI system. */
struct post_options {
	const char *forge;
	const char *api_url;
	const char *repo;
	int pr;
	const char *commit;
	const char *job;
	const char *job_status; /* how the CI jobs behind merged results ended */
};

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

/* Refuses bad values (ERR_USAGE) before any test runs. */
int publish_check_options(const struct post_options *options, struct error *err);
/* The owned value for a report's `source_url`, or NULL when the forge is not known. */
char *publish_source_url(const struct post_options *options, const struct ci *ci);
/*
 * Posts the comment and the commit status, and says so on standard error. ERR_USAGE: where to post,
 * or the token, is not known. ERR_SYSTEM: the forge failed or refused.
 */
int publish_to_forge(const struct report *report, const struct post_options *options,
		     const struct ci *ci, struct error *err);
/* Writes the step summary and annotations where the CI system has them. Needs no token. */
void publish_to_ci_log(const struct report *report, const struct ci *ci);
/* Asks the forge whether it accepts the token, and appends a sentence about it. Writes nothing. */
int publish_check_token(const struct post_options *options, const struct ci *ci,
			struct buf *finding, struct error *err);
