#include "cli/commands.h"

#include "cli/publish.h"
#include "cli/suites.h"
#include "model/folder.h"

#include "base/files.h"

struct run_options {
	struct suite_options suites;
	struct filter_options filters;
	struct post_options destination;
	const char *out, *jobs, *base, *build, *variant, *sanitize;
	double budget, deadline;
	bool append, resume, last_failed, record, post, advisory;
	bool no_reruns, fail_fast, core_dumps, cold_cache, verbose;
};

#define AT(member) offsetof(struct run_options, member)

// clang-format off
static const struct cli_option run_option_table[] = {
	{"out", 0, OPTION_TEXT, AT(out), "DIR", "the results folder (default: culprit-out)"},
	{"append", 0, OPTION_FLAG, AT(append), NULL, "add to the results in DIR, for jobs that run several commands"},
	{"resume", 0, OPTION_FLAG, AT(resume), NULL, "finish the run in DIR that was stopped or killed"},
	{"jobs", 'j', OPTION_TEXT, AT(jobs), "N|auto", "workers (default: what COMMAND asks for, so a serial suite stays serial)"},
	SUITE_OPTIONS(AT(suites)),
	FILTER_OPTIONS(AT(filters)),
	{"last-failed", 0, OPTION_FLAG, AT(last_failed), NULL, "only the tests that failed in the results in DIR"},
	{"fail-fast", 0, OPTION_FLAG, AT(fail_fast), NULL, "start no more tests after the first failure"},
	{"deadline", 0, OPTION_SECONDS, AT(deadline), "TIME", "stop and report within this time, before the CI system kills the job"},
	{"base", 0, OPTION_TEXT, AT(base), "REF", "trunk (default: from the CI system or the repository)"},
	{"build", 0, OPTION_TEXT, AT(build), "CMD", "the shell command that builds the suite from the repository root; allows live runs on trunk"},
	{"record", 0, OPTION_FLAG, AT(record), NULL, "this is a trunk run: add it to the history"},
	{"variant", 0, OPTION_TEXT, AT(variant), "NAME", "keeps this build's history apart from others, such as debug"},
	{"budget", 0, OPTION_SECONDS, AT(budget), "TIME", "for reruns, diagnosis and trunk (default: 2m or a quarter of the run)"},
	{"no-reruns", 0, OPTION_FLAG, AT(no_reruns), NULL, "run nothing twice"},
	{"core-dumps", 0, OPTION_FLAG, AT(core_dumps), NULL, "take a light GPU core dump on the first run too"},
	{"sanitize", 0, OPTION_TEXT, AT(sanitize), "TOOL", "run everything under memcheck, racecheck, initcheck or synccheck", sanitizer_names},
	{"cold-cache", 0, OPTION_FLAG, AT(cold_cache), NULL, "run everything with empty kernel caches, and skip precompiling"},
	{"advisory", 0, OPTION_FLAG, AT(advisory), NULL, "report everything, but exit as the native runner would"},
	{"post", 0, OPTION_FLAG, AT(post), NULL, "post the summary to the pull request when done"},
	POST_OPTIONS(AT(destination)),
	{"verbose", 'v', OPTION_FLAG, AT(verbose), NULL, "print a line for every attempt"},
	{0},
};
// clang-format on

static const char *folder_of(const struct run_options *options)
{
	return options->out ? options->out : "culprit-out";
}

static int describe_session(const struct run_options *options, struct invocation *invocation,
			    struct error *err)
{
	struct session_options *session = &invocation->session;

	if (options->resume && (options->append || options->last_failed))
		return error_set(err, ERR_USAGE, "--resume cannot be combined with --%s",
				 options->append ? "append" : "last-failed");
	if (options->destination.pr)
		invocation->ci.pr = options->destination.pr;
	session->budget = options->budget;
	session->deadline = options->deadline;
	session->base = options->base;
	session->head = options->destination.commit;
	session->job = options->destination.job;
	session->build = options->build;
	session->variant = options->variant;
	session->record = options->record;
	session->advisory = options->advisory;
	session->no_reruns = options->no_reruns;
	session->fail_fast = options->fail_fast;
	if (options->core_dumps || invocation->config.core_dumps)
		session->method.switches |= SWITCH_CORE_DUMP;
	if (options->cold_cache)
		session->method.switches |= SWITCH_NO_CACHE;
	method_add_tool(&session->method, options->sanitize);
	if (parse_jobs(options->jobs, &session->jobs, err) ||
	    invocation_filter(invocation, &options->filters, err))
		return -1;
	return publish_check_options(&options->destination, err);
}

static int load_last_failures(const char *folder, struct results *results, struct error *err)
{
	struct outcome outcome = {0};
	size_t failed;

	if (folder_load(folder, results, err))
		return -1;
	judge_results(results, &outcome);
	failed = outcome.failed;
	outcome_release(&outcome);
	return failed ? 0 : error_set(err, ERR_USAGE, "no test failed in %s", folder);
}

static int load_kept_runs(const char *folder, struct results *results, struct error *err)
{
	char *journal = path_join(folder, JOURNAL_NAME);
	int rc = file_exists(journal) ? folder_load(folder, results, err) : 0;

	free(journal);
	return rc;
}

static int run_session(const struct run_options *options, struct invocation *invocation,
		       struct folder *folder, struct results *results, struct error *err)
{
	bool keep = options->append || options->resume;
	struct session *session;
	int rc;

	if (session_new(&session, &invocation->session, err))
		return -1;
	rc = folder_claim(folder, folder_of(options), keep, err);
	if (rc == 0 && keep)
		rc = load_kept_runs(folder->path, results, err);
	if (rc == 0) {
		invocation->session.progress = progress_new(stdout, options->verbose);
		/* A runner killed before its first record leaves nothing to resume but the whole.
		 */
		rc = session_run(session, folder->path, results,
				 options->resume && results->runs.len, err);
		progress_free(invocation->session.progress);
	}
	session_free(session);
	return rc;
}

/* Gives the exit status that the results call for. */
static int deliver(const struct run_options *options, const struct ci *ci, struct results *results,
		   bool quietly)
{
	struct outcome outcome = {0};
	char *source_url = publish_source_url(&options->destination, ci);
	struct report report = {results, &outcome, folder_of(options), source_url};
	struct error err;
	int status;

	judge_own_results(results, &outcome);
	status = outcome.exit_status;
	if (report_write_files(&report, &err)) {
		cli_warn("%s", err.message);
		status = status ? status : ERR_SYSTEM;
	}
	if (!quietly)
		report_terminal(&report, stdout);
	publish_to_ci_log(&report, ci);
	if (options->post && publish_to_forge(&report, &options->destination, ci, &err))
		cli_warn("%s", err.message);
	free(source_url);
	outcome_release(&outcome);
	return status;
}

static int run_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct run_options *options = raw;
	struct results results = {0}, earlier = {0};
	struct invocation invocation = {0};
	struct folder folder = {0};
	int status = -1;

	if (refuse_operands(operands, "run", err) == 0 &&
	    invocation_open(&invocation, &options->suites, &operands->command, err) == 0 &&
	    describe_session(options, &invocation, err) == 0 &&
	    (!options->last_failed || load_last_failures(folder_of(options), &earlier, err) == 0)) {
		invocation.session.failed_in = options->last_failed ? &earlier : NULL;
		status = run_session(options, &invocation, &folder, &results, err);
	}
	if (results.runs.len && (*VEC_LAST(&results.runs))->ended) {
		bool nothing_ran = status < 0 && !(*VEC_LAST(&results.runs))->attempt_count;
		int judged = deliver(options, &invocation.ci, &results, nothing_ran);

		if (status == 0)
			status = judged;
	}
	folder_release(&folder);
	results_release(&results);
	results_release(&earlier);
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
		"Exit status: 0 nothing blocks; 1 a failure blocks; 2 bad usage or no tests; 3 "
		"nothing blocks, but the run cannot be trusted.",
	.examples = "culprit run -- ./unit_tests\n"
		    "culprit run -j auto -- python -m pytest tests/ -k gemm\n"
		    "culprit run --build 'cmake -B build && cmake --build build' --post -- ctest "
		    "--test-dir build\n"
		    "culprit run --record --history trunk.db",
	.options = run_option_table,
	.options_size = sizeof(struct run_options),
	.main = run_main,
};
