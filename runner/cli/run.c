#include "cli/commands.h"

#include "base/files.h"
#include "cli/refusal.h"
#include "cli/run.h"

enum {
	EXIT_SIGNALLED = 128
};

#define AT(member) offsetof(struct run_options, member)

static const char *const places[] = {"slurm", NULL};

// clang-format off
static const struct cli_option run_option_table[] = {
	{"out", 0, OPTION_TEXT, AT(out), "DIR", "the results folder (default: culprit-out)"},
	{"append", 0, OPTION_FLAG, AT(append), NULL, "add to the results folder, for jobs that run several commands"},
	{"resume", 0, OPTION_FLAG, AT(resume), NULL, "finish the run in the results folder that was stopped or killed"},
	{"jobs", 'j', OPTION_TEXT, AT(jobs), "N|auto", "processes that run tests side by side (default: what COMMAND asks for, so a serial suite stays serial)"},
	SUITE_OPTIONS(AT(suites)),
	FILTER_OPTIONS(AT(filters)),
	{"last-failed", 0, OPTION_FLAG, AT(last_failed), NULL, "only the tests that failed in the results folder"},
	{"fail-fast", 0, OPTION_FLAG, AT(fail_fast), NULL, "start no more tests after a failure that blocks"},
	{"deadline", 0, OPTION_SECONDS, AT(deadline), "TIME", "stop and report within this time, such as 90s, 5m or 2h, before the CI system kills the job"},
	{"base", 0, OPTION_TEXT, AT(base), "REF", "trunk, the branch that you merge into (default: from the CI system or the repository)"},
	{"build", 0, OPTION_TEXT, AT(build), "CMD", "the shell command that builds trunk, in a copy of its own; build the change yourself first (default for a Python suite: a plain checkout)"},
	{"record", 0, OPTION_FLAG, AT(record), NULL, "this is a trunk run: add it to the history"},
	{"variant", 0, OPTION_TEXT, AT(variant), "NAME", "keeps this build's history apart from others, such as debug"},
	{"max-lost", 0, OPTION_TEXT, AT(max_lost), "N", "how many tests that pass on trunk may vanish or skip (default: half of them)"},
	{"budget", 0, OPTION_SECONDS, AT(budget), "TIME", "time for reruns, diagnosis and trunk's runs (default: 2m or a quarter of the run, and more if trunk must rerun the whole suite)"},
	{"no-reruns", 0, OPTION_FLAG, AT(no_reruns), NULL, "do not rerun failures on the change; trunk is still run, and so is the check of COMMAND's own status"},
	{"no-trunk", 0, OPTION_FLAG, AT(no_trunk), NULL, "never run trunk; compare with its history alone"},
	{"core-dumps", 0, OPTION_FLAG, AT(core_dumps), NULL, "take a light GPU core dump on the first run too"},
	{"sanitize", 0, OPTION_TEXT, AT(sanitize), "TOOL", "run everything under memcheck, racecheck, initcheck or synccheck", sanitizer_names},
	{"cold-cache", 0, OPTION_FLAG, AT(cold_cache), NULL, "run everything with empty kernel caches, and skip precompiling"},
	SHARE_PROCESS_OPTION(AT(share_process)),
	{"advisory", 0, OPTION_FLAG, AT(advisory), NULL, "report everything, but exit as COMMAND alone would"},
	{"post", 0, OPTION_FLAG, AT(post), NULL, "comment on the pull request when done"},
	POST_OPTIONS(AT(destination)),
	{"on", 0, OPTION_TEXT, AT(cluster.on), "slurm", "run the tests as shards of a Slurm job array, and merge their results", places},
	{"shards", 0, OPTION_COUNT, AT(cluster.shards), "N", "with --on: how many shards (default: 4)"},
	{"gpus", 0, OPTION_TEXT, AT(cluster.gpus), "N", "with --on: GPUs for each shard (default: the most that a test is configured to need, or 1)"},
	{"sbatch", 0, OPTION_LIST, AT(cluster.sbatch), "OPTION", "with --on slurm: an option for sbatch, as in --sbatch=--partition=gpu"},
	{"task", 0, OPTION_TEXT, AT(task), "DIR", NULL},
	{"verbose", 'v', OPTION_FLAG, AT(verbose), NULL, "print a line for every run of a test"},
	{0},
};

static const char *const run_option_groups[] = {
	"Options: jobs build post record budget out",
	"Which tests: suite framework config filter exclude last-failed shard plan",
	"How they run: timeout deadline fail-fast share-process cold-cache sanitize core-dumps",
	"Comparing with trunk: base history variant max-lost no-reruns no-trunk advisory",
	"Posting: job forge api-url repo pr commit",
	"On a cluster: on shards gpus sbatch",
	"Results and output: append resume verbose",
	NULL,
};
// clang-format on

static int judge(struct run_product *product, struct outcome *outcome)
{
	if (product->whole)
		judge_results(&product->results, outcome);
	else
		judge_own_results(&product->results, outcome);
	if (product->incomplete && outcome->exit_status == 0)
		outcome->exit_status = ERR_SYSTEM;
	return product->signal ? EXIT_SIGNALLED + product->signal : outcome->exit_status;
}

/* Gives the exit status that the results call for. */
static int deliver(const struct run_options *options, const struct ci *ci,
		   struct run_product *product, bool quietly)
{
	struct outcome outcome = {0};
	char *source_url = publish_source_url(&options->destination, ci);
	struct report report = {&product->results, &outcome, run_folder(options), source_url};
	int status = judge(product, &outcome);
	struct error err;

	if (report_write_files(&report, &err)) {
		console_warn("%s", err.message);
		status = status ? status : ERR_SYSTEM;
	}
	if (!quietly)
		report_terminal(&report, stdout);
	publish_to_ci_log(&report, ci);
	if (options->post && publish_to_forge(&report, &options->destination, ci, &err))
		console_warn("%s", err.message);
	free(source_url);
	outcome_release(&outcome);
	return status;
}

/* A lone script runs before the filters can be tried on its suites. */
static bool chose_nothing(const struct results *results)
{
	size_t tests = 0;

	VEC_EACH (run, &results->runs)
		tests += (*run)->tests.len;
	return tests <= 1;
}

static void leave_refusal(const struct run_options *options, bool well_formed,
			  const struct error *why)
{
	/* A later command may add to the folder. A slip at a terminal does not deserve one. */
	bool create = well_formed || options->append || env_lookup("CI");

	if (!options->task && (create || dir_exists(run_folder(options))))
		refusal_leave(run_folder(options), "run", why);
}

static void run_refused(const void *options, const struct operands *operands,
			const struct error *why)
{
	leave_refusal(options, false, why);
}

static int run_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct run_options *options = raw;
	struct invocation invocation = {0};
	struct run_product product = {0};
	bool opened;
	int status;

	if (options->task)
		return run_as_task(options, operands, err);
	status = run_open(options, operands, &invocation, err);
	opened = status == 0;
	if (status == 0 && options->cluster.on)
		status = run_on_cluster(options, &invocation, &operands->command, &product, err);
	else if (status == 0)
		status = run_here(options, &invocation, &product, err);
	if (product.reportable) {
		bool nothing_ran = status < 0 && !(*VEC_LAST(&product.results.runs))->attempt_count;
		int judged = deliver(options, &invocation.ci, &product, nothing_ran);

		if (status == 0)
			status = judged;
	}
	if (status < 0 && err->kind == ERR_USAGE && chose_nothing(&product.results) &&
	    folder_bring_back(&product.folder))
		product.reportable = false;
	run_product_release(&product);
	if (status < 0 && !product.reportable && !product.still_stands)
		leave_refusal(options, opened && !options->cluster.on, err);
	invocation_release(&invocation);
	return status;
}

const struct cli_command run_command = {
	.name = "run",
	.summary = "run a suite, diagnose its failures and compare them with trunk",
	.usage = "[OPTIONS] [-- COMMAND...]",
	.description =
		"Runs COMMAND's tests, or with no COMMAND the suites of culprit.json. Each failure "
		"is rerun, diagnosed and compared with trunk.\n\n"
		"Exit status: 0 nothing blocks; 1 a failure or the loss of tests blocks; 2 bad "
		"usage or no tests; 3 "
		"nothing blocks, but the run cannot be trusted.",
	.examples = "culprit run -- ./unit_tests\n"
		    "culprit run -j auto -- python -m pytest tests/ -k gemm\n"
		    "culprit run --build 'cmake -B build && cmake --build build' --post -- ctest "
		    "--test-dir build\n"
		    "culprit run --on slurm --shards 8 --sbatch=--partition=gpu -- pytest\n"
		    "culprit run --record --history trunk.db",
	.options = run_option_table,
	.option_groups = run_option_groups,
	.takes_only_command = true,
	.options_size = sizeof(struct run_options),
	.main = run_main,
	.refused = run_refused,
};
