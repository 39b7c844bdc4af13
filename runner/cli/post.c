#include "cli/commands.h"

#include "cli/post_options.h"
#include "model/folder.h"

/* One shard's own folder is posted under that shard's name; any other folder must hold them all. */
static bool is_one_jobs(const struct results *results, const struct post_options *options,
			const struct ci *ci)
{
	VEC_EACH (run, &results->runs)
		if ((*run)->facts.merged ||
		    (*run)->facts.shard != results->runs.items[0]->facts.shard)
			return false;
	return !options->job_status && !ci->reports_other_run;
}

static int send_results(const char *folder, struct results *results,
			const struct post_options *options, struct error *err)
{
	struct outcome outcome = {0};
	struct report report = {.results = results, .outcome = &outcome, .folder = folder};
	struct strvec env = {0};
	struct ci ci;
	int rc;

	env_inherit(&env);
	ci_detect(&ci, &env);
	if (is_one_jobs(results, options, &ci))
		judge_own_results(results, &outcome);
	else
		judge_results(results, &outcome);
	publish_to_ci_log(&report, &ci);
	rc = publish_to_forge(&report, options, &ci, err);
	outcome_release(&outcome);
	ci_release(&ci);
	strvec_release(&env);
	return rc;
}

static int post_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct post_options *options = raw;
	struct results results = {0};
	int rc;

	if (operands->words.len != 1 || operands->command.len)
		return error_set(err, ERR_USAGE,
				 "post takes one results folder, as in `culprit post culprit-out`; "
				 "`culprit report` merges several into one");
	if (publish_check_options(options, err))
		return -1;
	rc = folder_load(operands->words.items[0], &results, err);
	if (rc == 0)
		rc = send_results(operands->words.items[0], &results, options, err);
	results_release(&results);
	return rc;
}

const struct cli_command post_command = {
	.name = "post",
	.summary = "send results to the pull request",
	.usage = "[OPTIONS] DIR",
	.description =
		"Keeps one comment on the pull request up to date with the results in DIR, and "
		"sets "
		"a commit status. What the flags do not say comes from the CI system, never from "
		"DIR. The token is CULPRIT_TOKEN, or else GITHUB_TOKEN, GITLAB_TOKEN or "
		"GITEA_TOKEN. "
		"Exits 0 once the results are delivered, whatever they say, and 3 when the forge "
		"fails or refuses.",
	.examples = "culprit post culprit-out\n"
		    "culprit post culprit-out --forge github --api-url https://api.github.com "
		    "--repo OWNER/NAME --pr 12",
	.options = (const struct cli_option[]){POST_OPTIONS(0), JOB_STATUS_OPTION(0), {0}},
	.options_size = sizeof(struct post_options),
	.main = post_main,
};
