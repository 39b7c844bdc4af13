#include "cli/commands.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/refusal.h"
#include "cli/repeats.h"
#include "cli/repro_recipe.h"
#include "diagnose/tools.h"
#include "git/repository.h"
#include "model/folder_names.h"
#include "report/console.h"

#include <unistd.h>

#define REPRO_FOLDER "culprit-out/repro"
enum {
	SHOWN_OUTPUT_BYTES = 1 << 20
};

struct repro_options {
	struct suite_options suites;
	struct strvec env, after;
	const char *test, *from, *directory, *sanitize, *out;
	int repeat;
	bool cold_cache, diagnostic, debugger, print, share_process;
};

#define AT(member) offsetof(struct repro_options, member)

// clang-format off
static const struct cli_option repro_option_table[] = {
	{"from", 0, OPTION_TEXT, AT(from), "DIR", "the results to take the command, seeds and preceding tests from (default without COMMAND: culprit-out)"},
	{"diagnostic", 0, OPTION_FLAG, AT(diagnostic), NULL, "with serial compilation, empty caches, blocking launches and fuller traces"},
	{"sanitize", 0, OPTION_TEXT, AT(sanitize), "TOOL", "under memcheck, racecheck, initcheck or synccheck", sanitizer_names},
	{"debugger", 0, OPTION_FLAG, AT(debugger), NULL, "in cuda-gdb, or else gdb"},
	{"print", 0, OPTION_FLAG, AT(print), NULL, "only print a shell command that needs no culprit"},
	{"cold-cache", 0, OPTION_FLAG, AT(cold_cache), NULL, "with empty kernel caches"},
	{"repeat", 0, OPTION_COUNT, AT(repeat), "N", "try up to N times, until it fails"},
	{"after", 0, OPTION_LIST, AT(after), "TEST", "run this test first, in the same process"},
	SHARE_PROCESS_OPTION(AT(share_process)),
	{"env", 0, OPTION_LIST, AT(env), "NAME=VALUE", "set a variable"},
	{"dir", 0, OPTION_TEXT, AT(directory), "DIR", "run in this folder of the repository"},
	{"test", 0, OPTION_TEXT, AT(test), "NAME", "TEST, for a name that starts with a dash"},
	{"out", 0, OPTION_TEXT, AT(out), "DIR", "where its own results go (default: " REPRO_FOLDER ")"},
	SUITE_OPTIONS(AT(suites)),
	{0},
};
// clang-format on

struct repro {
	const struct repro_options *options;
	struct revision here;
	struct recipe recipe;
	struct repeat_options plan;
	struct invocation invocation;
	struct strvec env;
	char *directory;
};

static void apply_options(struct recipe *recipe, const struct repro_options *options)
{
	strvec_push_array(&recipe->env, options->env.items);
	strvec_push_array(&recipe->after, options->after.items);
	if (options->directory)
		string_replace(&recipe->directory, xstrdup(options->directory));
	if (options->repeat || !recipe->repeat)
		recipe->repeat = MAX(options->repeat, 1);
	recipe->share_process |= options->share_process;
	if (options->cold_cache)
		recipe->method.switches |= SWITCH_NO_CACHE;
	if (options->diagnostic)
		recipe->method.switches |= SWITCHES_DIAGNOSTIC;
	method_add_tool(&recipe->method, options->sanitize);
}

/* NULL when the command line alone says how to run the test. */
static const char *source_of(const struct repro_options *options, const struct operands *operands)
{
	return options->from ? options->from : operands->command.len ? NULL : USUAL_RESULTS_FOLDER;
}

static int find_recipe(struct repro *repro, const struct operands *operands, struct error *err)
{
	const struct repro_options *options = repro->options;
	struct repository *repository = NULL;
	int rc = repository_open(&repository, ".", &(struct baseline_query){.ci = &(struct ci){0}},
				 &repro->here, err);

	repository_free(repository);
	if (rc == 0 && source_of(options, operands))
		rc = recipe_from_results(&repro->recipe, source_of(options, operands),
					 repro->plan.test, &options->suites.suites, &repro->here,
					 err);
	if (operands->command.len) {
		strvec_release(&repro->recipe.command);
		strvec_push_array(&repro->recipe.command, operands->command.items);
	}
	apply_options(&repro->recipe, options);
	return rc;
}

static int describe_session(struct repro *repro, struct error *err)
{
	const struct recipe *recipe = &repro->recipe;
	struct suite_options suites = repro->options->suites;
	struct suite_config *suite = &repro->invocation.given;
	char *names[] = {recipe->suite, NULL};

	if (recipe->suite)
		suites.suites = (struct strvec){names, 1, 0};
	if (!suites.framework)
		suites.framework = recipe->framework;
	if (suites.timeout <= 0)
		suites.timeout = recipe->timeout;
	if (invocation_open(&repro->invocation, &suites, &recipe->command, err))
		return -1;
	strvec_push_array(&repro->env, suite->env.items);
	strvec_push_array(&repro->env, recipe->env.items);
	suite->env = repro->env;
	if (recipe->directory)
		repro->directory =
			path_join(repro->here.root, *recipe->directory ? recipe->directory : ".");
	suite->directory = repro->directory;
	repro->plan.after = &recipe->after;
	repro->plan.count = recipe->repeat;
	repro->plan.until_failure = true;
	repro->invocation.session.repeat = &repro->plan;
	repro->invocation.session.method = recipe->method;
	repro->invocation.session.share_process = recipe->share_process;
	repro->invocation.session.jobs = 1;
	return 0;
}

static const char *folder_of(const struct repro_options *options)
{
	return options->out ? options->out : REPRO_FOLDER;
}

static void print_output(const struct repeated *repeated)
{
	struct console console = console_on(stdout);
	struct buf raw = {0}, clean = {0};

	if (repeated->last)
		folder_read_output(repeated->folder.path, repeated->last, SHOWN_OUTPUT_BYTES, &raw);
	text_clean(&clean, span_trim(buf_span(&raw)));
	if (clean.len)
		console_print(&console, COLOUR_NONE, "", 0, clean.data);
	buf_release(&raw);
	buf_release(&clean);
}

static int run_test(struct repro *repro, struct error *err)
{
	struct repeated repeated = {0};
	int status = repeated_run(&repeated, &repro->invocation, folder_of(repro->options), err);

	if (status == 0) {
		const char *gpu = repeated.results.runs.items[0]->facts.platform.gpu;

		print_output(&repeated);
		repeated_print_causes(&repeated);
		if (repro->recipe.gpu && !string_equals(repro->recipe.gpu, gpu))
			console_warn("warning: it was run on %s, and this machine has %s",
				     repro->recipe.gpu, gpu ? gpu : "no GPU");
		status = repeated_exit_status(&repeated);
	}
	if (status == 0 || status == 1)
		printf("\n%s in %d run%s.\n", status ? "Reproduced" : "Did not fail",
		       repeated.tally.runs, plural((size_t)repeated.tally.runs));
	repeated_release(&repeated);
	return status;
}

static void print_command(const struct command *command)
{
	struct strvec ours = {0}, changes = {0};
	struct buf line = {0};

	env_inherit(&ours);
	env_difference(&ours, &command->env, &changes);
	buf_puts(&line, "cd ");
	shell_quote(&line, command->cwd);
	buf_puts(&line, " && env");
	VEC_EACH (change, &changes) {
		if (!strchr(*change, '=') || secret_name(*change) || string_starts(*change, "PWD="))
			continue;
		buf_putc(&line, ' ');
		shell_quote(&line, *change);
	}
	buf_putc(&line, ' ');
	shell_join(&line, &command->argv);
	secrets_redact(&line);
	puts(line.data);
	buf_release(&line);
	strvec_release(&changes);
	strvec_release(&ours);
}

/* Returns only on failure. */
static int enter_debugger(struct command *command, struct error *err)
{
	struct toolbox tools = {0};

	toolbox_find(&tools, &command->env);
	if (!tools.cuda_gdb && !tools.debugger) {
		toolbox_release(&tools);
		return error_set(err, ERR_USAGE,
				 "no debugger found: install the CUDA Toolkit's cuda-gdb, or gdb");
	}
	strvec_insert(&command->argv, 0, "--args");
	strvec_insert(&command->argv, 0, tools.cuda_gdb ? tools.cuda_gdb : tools.debugger);
	toolbox_release(&tools);
	fflush(stdout);
	if (chdir(command->cwd) == 0)
		execve(command->argv.items[0], command->argv.items, command->env.items);
	return error_errno(err, "cannot run %s", command->argv.items[0]);
}

static int hand_over(struct repro *repro, struct error *err)
{
	char *folder = path_absolute(folder_of(repro->options)),
	     *caches = path_join(folder, "caches");
	struct session *session = NULL;
	struct folder claimed = {0};
	struct command command = {0};
	int rc = folder_claim(&claimed, folder, true, err);

	if (rc == 0) {
		tree_remove(caches);
		if (dir_create(caches, err) ||
		    session_new(&session, &repro->invocation.session, err) ||
		    session_plain_command(session, caches, &command, err))
			rc = -1;
	}
	session_free(session);
	folder_release(&claimed);
	if (rc == 0 && repro->options->print)
		print_command(&command);
	else if (rc == 0)
		rc = enter_debugger(&command, err);
	command_release(&command);
	free(caches);
	free(folder);
	return rc;
}

static void repro_refused(const void *raw, const struct operands *operands, const struct error *why)
{
	const struct repro_options *options = raw;
	struct strvec inputs = {0};

	/* These would have written no results. */
	if (options->print || options->debugger)
		return;
	if (source_of(options, operands))
		strvec_push(&inputs, source_of(options, operands));
	refusal_void_reports(folder_of(options), &inputs, "run", why);
	strvec_release(&inputs);
}

static int repro_main(const void *raw, const struct operands *operands, struct error *err)
{
	struct repro repro = {.options = raw};
	int status = -1;

	if (repeated_test_name(repro.options->test, operands, &repro.plan.test, err) == 0 &&
	    find_recipe(&repro, operands, err) == 0 && describe_session(&repro, err) == 0)
		status = repro.options->print || repro.options->debugger ? hand_over(&repro, err)
									 : run_test(&repro, err);
	invocation_release(&repro.invocation);
	recipe_release(&repro.recipe);
	shape_release(&revision_shape, &repro.here);
	strvec_release(&repro.env);
	free(repro.directory);
	if (status < 0)
		repro_refused(raw, operands, err);
	return status;
}

const struct cli_command repro_command = {
	.name = "repro",
	.summary = "run a failed test again as it was run",
	.usage = "[OPTIONS] TEST [-- COMMAND...]",
	.description =
		"Reruns TEST with the arguments, environment, seeds and preceding tests of a "
		"results "
		"folder, which may have been downloaded from CI; it runs the command recorded "
		"there. "
		"With COMMAND, as a pull request's comment gives it, no results are needed. Exits "
		"with 1 when the test fails.",
	.examples = "culprit repro tests/test_ops.py::test_scan\n"
		    "culprit repro --from ~/Downloads/culprit-out --diagnostic Reduce.Large\n"
		    "culprit repro --debugger Reduce.Large -- ./unit_tests",
	.options = repro_option_table,
	.options_size = sizeof(struct repro_options),
	.main = repro_main,
	.refused = repro_refused,
};
