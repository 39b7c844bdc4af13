/* Sending results to the pull request: the part that `run --post` and `post` share. */
#pragma once

#include "config/ci.h"
#include "forges/forge.h"
#include "report/console.h"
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
			struct buf *sentence, struct error *err);
