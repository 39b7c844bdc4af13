/* culprit history import. */
#include "cli/history_common.h"

#include "base/text.h"
#include "device/monitor.h"
#include "git/baseline.h"
#include "report/import.h"
#include "verdict/judge.h"

static int read_files(const struct history_context *context, const struct strvec *files,
		      struct results *results, struct error *err)
{
	struct stacks *stacks = NULL;
	struct buf log = {0};
	int rc = stacks_load(&stacks, context->config.stacks, err);

	for (size_t i = 0; rc == 0 && i < files->len; i++) {
		buf_truncate(&log, 0);
		rc = import_junit(files->items[i], stacks, results, &log, err);
	}
	buf_release(&log);
	stacks_free(stacks);
	return rc;
}

static char *this_platform(const struct strvec *env, struct error *err)
{
	struct monitor *monitor;
	char *key;

	if (monitor_start(&monitor, env, err) != 0)
		return NULL;
	monitor_wait(monitor, false);
	key = xstrdup(monitor_devices(monitor)->platform.key);
	monitor_free(monitor);
	return key ? key : xstrdup("");
}

/* A JUnit suite is often one class or file, while a suite of ours is a whole command. */
static void join_suites(struct run *run, const char *name)
{
	struct strmap seen = {0};

	VEC_EACH (test, &run->tests) {
		(*test)->suite = 0;
		(*test)->occurrence = strmap_get(&seen, (*test)->name) + 1;
		strmap_set(&seen, (*test)->name, (*test)->occurrence);
	}
	strmap_release(&seen);
	if (run->suites.len)
		string_replace(&run->suites.items[0].name, xstrdup(name));
}

static void label_run(struct run *run, const struct history_context *context,
		      const struct revision *revision, const char *platform)
{
	const struct history_options *options = context->options;
	const struct config *config = &context->config;
	const char *variant = options->variant ? options->variant : config->variant;
	struct run_facts *facts = &run->facts;

	shape_copy(&revision_shape, &facts->revision, revision);
	facts->variant = xstrdup(variant);
	facts->leg = xstrdup(context->ci.leg);
	facts->platform.key = xstrdup(platform);
	/* Importing a file again replaces it, unless it is said to come from somewhere else. */
	string_replace(&facts->id,
		       xasprintf("%s %.12s %s %s%s", facts->id, revision->commit,
				 variant ? variant : "", platform, facts->leg ? facts->leg : ""));
	if (options->suite || config->suites.len == 1)
		join_suites(run, options->suite ? options->suite : config->suites.items[0].name);
}

static int record_runs(struct history_context *context, struct results *results,
		       const struct revision *revision, struct error *err)
{
	const char *given = context->options->platform;
	char *platform = given ? xstrdup(given) : this_platform(&context->env, err);
	struct buf line = {0};
	size_t tests = 0;
	int rc = platform ? 0 : -1;

	VEC_EACH (run, &results->runs)
		tests += (*run)->tests.len;
	if (rc == 0 && !tests)
		rc = error_set(err, ERR_USAGE, "there is no test in what was given");
	if (rc == 0)
		rc = history_context_open(context, true, err);
	for (size_t i = 0; rc == 0 && i < results->runs.len; i++) {
		label_run(results->runs.items[i], context, revision, platform);
		judge_run(results->runs.items[i]);
		rc = history_record(context->history, results->runs.items[i], err);
	}
	if (rc == 0)
		buf_printf(&line, "Imported %zu result%s of commit %.12s on %s\n", tests,
			   plural(tests), revision->commit, platform);
	history_print(&line);
	buf_release(&line);
	free(platform);
	return rc;
}

static int import(struct history_context *context, const struct strvec *files, struct error *err)
{
	const struct history_options *options = context->options;
	struct baseline_query query = {.base = options->base ? options->base : context->config.base,
				       .base_is_configured = !options->base,
				       .ci = &context->ci};
	struct revision revision = {0};
	struct results results = {0};
	int rc = baseline_trunk_commit(&context->checkout, &query, options->commit, &revision, err);

	if (rc == 0)
		rc = read_files(context, files, &results, err);
	if (rc == 0)
		rc = record_runs(context, &results, &revision, err);
	results_release(&results);
	shape_release(&revision_shape, &revision);
	return rc;
}

static int import_main(const void *options, const struct operands *operands, struct error *err)
{
	struct history_context context;
	int rc = history_context_load(&context, options, err);

	if (rc == 0 && !operands->words.len)
		rc = error_set(err, ERR_USAGE, "name a JUnit file");
	if (rc == 0)
		rc = import(&context, &operands->words, err);
	history_context_close(&context);
	return rc;
}

const struct cli_command history_import_command = {
	.name = "import",
	.summary = "seed the history from JUnit files",
	.usage = "[OPTIONS] FILE...",
	.description = "Records another runner's results of one trunk commit. A run uses them only "
		       "if its\n"
		       "suite, variant and platform are the same.",
	.examples = "culprit history import --suite unit results/*.xml\n"
		    "culprit history import --suite unit --commit main~3 nightly.xml",
	.options =
		(const struct cli_option[]){
			HISTORY_OPTION(commit, TEXT, "REF",
				       "the commit that was tested (default: HEAD)"),
			HISTORY_OPTION(
				suite, TEXT, "NAME",
				"default: culprit.json's only suite, or the files' own names"),
			HISTORY_OPTION(variant, TEXT, "NAME", "default: culprit.json's"),
			HISTORY_OPTION(platform, TEXT, "NAME",
				       "as history show names it (default: this machine's)"),
			HISTORY_OPTION(base, TEXT, "REF",
				       "trunk (default: from the CI system or the repository)"),
			HISTORY_FILE_OPTIONS,
			{0},
		},
	.options_size = sizeof(struct history_options),
	.main = import_main,
};
