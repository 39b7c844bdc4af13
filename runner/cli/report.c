#include "cli/commands.h"

#include "cli/post_options.h"
#include "cli/refusal.h"
#include "model/folder_names.h"
#include "report/merge.h"

struct report_options {
	const char *out;
	bool post;
	struct post_options target;
};

static int write_and_show(const struct report_options *options, const struct report *report,
			  const struct ci *ci)
{
	struct error problem;
	bool written = report_write_files(report, &problem) == 0;
	int status = report->outcome->exit_status;

	if (!written)
		console_warn("%s", problem.message);
	publish_to_ci_log(report, ci);
	report_terminal(report, stdout);
	if (ferror(stdout)) {
		console_warn("cannot write to standard output");
		written = false;
	}
	if (options->post && publish_to_forge(report, &options->target, ci, &problem))
		console_warn("%s", problem.message);
	return written || status ? status : ERR_SYSTEM;
}

static int judge_and_report(const struct report_options *options, const char *folder,
			    struct results *results)
{
	struct outcome outcome = {0};
	struct report report = {.results = results, .outcome = &outcome, .folder = folder};
	struct strvec env = {0};
	struct ci ci = {0};
	char *source_url;
	int status;

	env_inherit(&env);
	ci_detect(&ci, &env);
	report.source_url = source_url = publish_source_url(&options->target, &ci);
	judge_results(results, &outcome);
	status = write_and_show(options, &report, &ci);
	outcome_release(&outcome);
	free(source_url);
	ci_release(&ci);
	strvec_release(&env);
	return status;
}

static void list_inputs(const struct operands *operands, struct strvec *inputs)
{
	strvec_push_array(inputs, operands->words.items);
	strvec_push_array(inputs, operands->command.items);
}

static void report_refused(const void *raw, const struct operands *operands,
			   const struct error *why)
{
	const struct report_options *options = raw;
	struct strvec inputs = {0};

	list_inputs(operands, &inputs);
	/* The default folder may hold a run that has nothing to do with this report. */
	if (options->out)
		refusal_void_reports(options->out, &inputs, "report", why);
	strvec_release(&inputs);
}

static int report_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct report_options *options = raw;
	struct strvec inputs = {0};
	struct results results = {0};
	struct folder folder = {.lock = -1};
	int status = 0;

	list_inputs(operands, &inputs);
	if (!inputs.len)
		status = error_set(err, ERR_USAGE, "report needs a results folder or a JUnit file");
	else if (options->post)
		status = publish_check_options(&options->target, err);
	if (status == 0)
		status = merge_results(options->out ? options->out : USUAL_RESULTS_FOLDER,
				       options->out ? MERGE_REPORT : MERGE_REPORT_SAFELY, &inputs,
				       &folder, &results, err);
	if (status == 0)
		status = judge_and_report(options, folder.path, &results);
	results_release(&results);
	folder_release(&folder);
	strvec_release(&inputs);
	if (status < 0)
		report_refused(options, operands, err);
	return status;
}

const struct cli_command report_command = {
	.name = "report",
	.summary = "merge results folders or JUnit files into one report",
	.usage = "[OPTIONS] INPUT...",
	.description =
		"Each INPUT is a results folder or another runner's JUnit file. Merges them into "
		"one results folder, judges the whole and writes its reports. The folder may be "
		"one "
		"of the inputs, which recovers the reports of a run that was killed. The exit "
		"status is that of run.",
	.examples = "culprit report --post shard-1 shard-2 shard-3\n"
		    "culprit report culprit-out\n"
		    "culprit report --out merged build/junit/*.xml",
	.options =
		(const struct cli_option[]){
			{"out", 0, OPTION_TEXT, offsetof(struct report_options, out), "DIR",
			 "the results folder to write (default: culprit-out, unless another run is "
			 "in it)",
			 NULL},
			{"post", 0, OPTION_FLAG, offsetof(struct report_options, post), NULL,
			 "comment on the pull request", NULL},
			POST_OPTIONS(offsetof(struct report_options, target)),
			JOB_STATUS_OPTION(offsetof(struct report_options, target)),
			{0}},
	.options_size = sizeof(struct report_options),
	.main = report_main,
	.refused = report_refused,
};
