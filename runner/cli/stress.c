#include "cli/commands.h"

#include "base/text.h"
#include "cli/refusal.h"
#include "cli/repeats.h"

#include <math.h>

enum {
	DEFAULT_COUNT = 100
};

struct stress_options {
	struct suite_options suites;
	struct strvec after;
	const char *test, *out, *jobs, *sanitize, *fill;
	int count;
	double seconds;
	bool fail_fast, fresh_seeds, shift_layout, core_dumps, share_process;
};

#define AT(member) offsetof(struct stress_options, member)

static const char *const fill_names[] = {"junk", "nan", NULL};

// clang-format off
static const struct cli_option stress_option_table[] = {
	{"count", 'n', OPTION_COUNT, AT(count), "N", "runs to make (default: 100, or no limit with --time)"},
	{"time", 0, OPTION_SECONDS, AT(seconds), "TIME", "start runs for this long"},
	{"jobs", 'j', OPTION_TEXT, AT(jobs), "N|auto", "runs at a time (default: what COMMAND asks for, or 1)"},
	{"fail-fast", 0, OPTION_FLAG, AT(fail_fast), NULL, "stop at the first failure"},
	{"fresh-seeds", 0, OPTION_FLAG, AT(fresh_seeds), NULL, "draw new values of the seed variables for each run"},
	{"shift-layout", 0, OPTION_FLAG, AT(shift_layout), NULL, "move the stack, the heap and GPU allocations in each run"},
	{"fill", 0, OPTION_TEXT, AT(fill), "junk|nan", "fill fresh and freed GPU memory, and pad each allocation with NaN", fill_names},
	{"sanitize", 0, OPTION_TEXT, AT(sanitize), "TOOL", "memcheck, racecheck, initcheck or synccheck", sanitizer_names},
	{"core-dumps", 0, OPTION_FLAG, AT(core_dumps), NULL, "take a light GPU core dump of each fault, for its line"},
	{"after", 0, OPTION_LIST, AT(after), "TEST", "run this test first, in the same process"},
	SHARE_PROCESS_OPTION(AT(share_process)),
	{"test", 0, OPTION_TEXT, AT(test), "NAME", "TEST, for a name that starts with a dash"},
	{"out", 0, OPTION_TEXT, AT(out), "DIR", "the results folder (default: culprit-out/stress)"},
	SUITE_OPTIONS(AT(suites)),
	{0},
};
// clang-format on

/* Wilson's interval, which stays honest at no failures and at nothing but failures. */
static void print_rate(struct tally tally)
{
	const double z = 1.96, runs = tally.runs, rate = tally.failures / runs;
	double centre = rate + z * z / (2 * runs), scale = 1 + z * z / runs;
	double spread = z * sqrt(rate * (1 - rate) / runs + z * z / (4 * runs * runs));

	printf("\nFailed %d of %d run%s: %.1f%% (95%% interval %.1f%% to %.1f%%)\n", tally.failures,
	       tally.runs, plural((size_t)tally.runs), 100 * rate,
	       100 * fmax((centre - spread) / scale, 0), 100 * fmin((centre + spread) / scale, 1));
}

static int describe_session(const struct stress_options *options, struct session_options *session,
			    struct error *err)
{
	if ((options->fill != NULL) + (options->sanitize != NULL) + options->core_dumps > 1)
		return error_set(
			err, ERR_USAGE,
			"the driver allows only one of --fill, --sanitize and --core-dumps");
	method_add_tool(&session->method, options->fill ? options->fill : options->sanitize);
	if (options->core_dumps)
		session->method.switches |= SWITCH_CORE_DUMP;
	session->share_process = options->share_process;
	return parse_jobs(options->jobs, &session->jobs, err);
}

static const char *folder_of(const struct stress_options *options)
{
	return options->out ? options->out : "culprit-out/stress";
}

static void stress_refused(const void *options, const struct operands *operands,
			   const struct error *why)
{
	refusal_void_reports(folder_of(options), &(struct strvec){0}, "run", why);
}

static int stress_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct stress_options *options = raw;
	struct repeat_options plan = {
		.after = &options->after,
		.count = options->count || options->seconds > 0 ? options->count : DEFAULT_COUNT,
		.seconds = options->seconds,
		.until_failure = options->fail_fast,
		.fresh_seeds = options->fresh_seeds,
		.shift_layout = options->shift_layout};
	struct invocation invocation = {0};
	struct repeated repeated = {0};
	int status = -1;

	if (repeated_test_name(options->test, operands, &plan.test, err) == 0 &&
	    invocation_open(&invocation, &options->suites, &operands->command, err) == 0 &&
	    describe_session(options, &invocation.session, err) == 0) {
		invocation.session.repeat = &plan;
		status = repeated_run(&repeated, &invocation, folder_of(options), err);
	}
	if (status == 0) {
		repeated_print_causes(&repeated);
		if (repeated.tally.runs)
			print_rate(repeated.tally);
		status = repeated_exit_status(&repeated);
	}
	repeated_release(&repeated);
	invocation_release(&invocation);
	if (status < 0)
		stress_refused(options, operands, err);
	return status;
}

const struct cli_command stress_command = {
	.name = "stress",
	.summary = "hunt a rare fault by running one test many times",
	.usage = "[OPTIONS] TEST [-- COMMAND...]",
	.description = "Runs TEST again and again, each time in a fresh process, and gives its "
		       "failure rate "
		       "and each distinct cause. Exits with 1 if any run failed.",
	.examples = "culprit stress -n 500 -j 8 Reduce.Large -- ./unit_tests\n"
		    "culprit stress --time 10m --fresh-seeds --core-dumps "
		    "tests/test_ops.py::test_scan\n"
		    "culprit stress -n 3 --fill junk tests/test_ops.py::test_sum -- python -m "
		    "pytest tests/",
	.options = stress_option_table,
	.options_size = sizeof(struct stress_options),
	.main = stress_main,
	.refused = stress_refused,
};
