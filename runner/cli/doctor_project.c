#include "cli/doctor.h"

#include "base/files.h"
#include "base/text.h"
#include "frameworks/detect/project.h"
#include "frameworks/frameworks.h"
#include "frameworks/python.h"

#define PYTEST_ADVICE "install pytest there, or activate the environment that has it"

enum {
	SHORT_COMMIT = 12,
	IMPORT_SECONDS = 30,
};

struct history_tally {
	struct doctor *doctor;
	size_t series;
};

/* Only a command of the form `python -m pytest` can lack it and still be found. */
static bool lacks_pytest(const struct command *command)
{
	struct command question = {.env = command->env, .cwd = command->cwd};
	struct command_result result;
	bool lacks = false;

	for (size_t at = 1; at + 1 < command->argv.len && !question.argv.len; at++) {
		if (!string_equals(command->argv.items[at], "-m") ||
		    !string_equals(command->argv.items[at + 1], "pytest"))
			continue;
		for (size_t word = 0; word < at; word++)
			strvec_push(&question.argv, command->argv.items[word]);
		strvec_push_each(&question.argv, "-c", "import pytest");
		lacks = command_run(&question, &(struct command_options){.timeout = IMPORT_SECONDS},
				    NULL, &result, NULL) == 0 &&
			!result.timed_out && !command_succeeded(&result);
	}
	strvec_release(&question.argv);
	return lacks;
}

/* Behind a launcher such as env, the program that is found is not the one that imports. */
static const char *interpreter_of(const struct command *command, const char *program)
{
	const char *interpreter = program;

	for (size_t at = 1; at < command->argv.len && !string_equals(command->argv.items[at], "-m");
	     at++)
		if (python_is_program(command->argv.items[at]))
			interpreter = command->argv.items[at];
	return interpreter;
}

static void check_suite(struct doctor *doctor, const struct suite_config *suite)
{
	struct command command = {.argv = suite->command, .cwd = suite->directory};
	const struct framework *framework;
	struct error err;
	char *program;

	env_inherit(&command.env);
	env_apply(&command.env, &doctor->context.config.env);
	env_apply(&command.env, &suite->env);
	framework = framework_choose(&doctor->context.config.runners, suite->framework.text,
				     &command, &err);
	program = framework ? command_find_program(&command, &err) : NULL;
	if (!program) {
		doctor_say(doctor, GRADE_PROBLEM, "suite %s: %s", suite->name, err.message);
		doctor_advise("build the suite first, or correct its entry");
	} else if (lacks_pytest(&command)) {
		doctor_say(doctor, GRADE_PROBLEM, "suite %s: %s cannot import pytest", suite->name,
			   interpreter_of(&command, program));
		doctor_advise(PYTEST_ADVICE);
	} else if (framework == &command_framework && !suite->framework.text && !suite->junit.len) {
		doctor_say(doctor, GRADE_WARNING,
			   "suite %s: no framework is recognised, so it is one test unless it "
			   "starts one",
			   suite->name);
		doctor_advise(
			"give the test program itself as \"command\", or set \"framework\" or "
			"\"junit\"");
	} else {
		doctor_say(doctor, GRADE_OK, "suite %s: %s, by %s", suite->name, framework->name,
			   program);
	}
	free(program);
	strvec_release(&command.env);
}

/* The suites that `culprit init` would write. Asking uv would make it install the project. */
static void check_likely_suites(struct doctor *doctor)
{
	const char *checkout = doctor->context.checkout.root;
	char *root = path_absolute(checkout ? checkout : ".");
	struct command command = {.cwd = root};
	struct project project = {0};

	env_inherit(&command.env);
	project_examine(&project, root);
	VEC_EACH (suite, &project.suites) {
		command.argv = suite->command;
		if (string_equals(command.argv.items[0], "uv") || !lacks_pytest(&command))
			continue;
		doctor_say(doctor, GRADE_WARNING,
			   "this project has pytest's tests, and %s cannot import pytest",
			   command.argv.items[0]);
		doctor_advise(PYTEST_ADVICE);
		break;
	}
	project_release(&project);
	strvec_release(&command.env);
	free(root);
}

void doctor_check_configuration(struct doctor *doctor)
{
	const struct config *config = &doctor->context.config;

	doctor_say(doctor, GRADE_OK, "%s",
		   config->path ? config->path
				: "none, which is enough for culprit run -- COMMAND; culprit init "
				  "writes one");
	VEC_EACH (suite, &config->suites)
		check_suite(doctor, suite);
	if (!config->path)
		check_likely_suites(doctor);
}

static void describe_revision(struct doctor *doctor, const struct revision *revision)
{
	if (!revision->root) {
		doctor_say(doctor, GRADE_WARNING, "none here, so every failure is uncompared");
		doctor_advise("run culprit inside a git checkout");
		return;
	}
	doctor_say(doctor, GRADE_OK, "%s", revision->root);
	doctor->topic = "merge base";
	if (revision->base)
		doctor_say(doctor, GRADE_OK, "%.*s on %s", SHORT_COMMIT, revision->base,
			   revision->trunk ? revision->trunk : "trunk");
	else
		doctor_say(doctor, GRADE_WARNING, "every failure is uncompared: %s",
			   revision->base_problem);
}

void doctor_check_repository(struct doctor *doctor)
{
	const struct history_context *context = &doctor->context;
	const char *given = context->options->base;
	struct baseline_query query = {.base = given ? given : context->config.base,
				       .base_is_configured = !given,
				       .ci = &context->ci};
	struct repository *repository = NULL;
	struct error err;

	doctor->topic = "repository";
	if (repository_open(&repository, ".", &query, &doctor->revision, &err))
		doctor_say(doctor, GRADE_PROBLEM, "%s", err.message);
	else
		describe_revision(doctor, &doctor->revision);
	repository_free(repository);
}

static void describe_series(void *state, struct survey *survey)
{
	struct history_tally *tally = state;
	const char *base = tally->doctor->revision.base;
	struct timeline at_base = {0};
	struct buf name = {0};

	tally->series++;
	series_describe(survey->series, &name);
	if (!base || timeline_append(&at_base, survey->history, survey->series, base)) {
		doctor_say(tally->doctor, GRADE_OK, "%s: %s recorded", buf_string(&name),
			   base ? "the merge base is" : "trunk is");
	} else {
		doctor_say(tally->doctor, GRADE_WARNING,
			   "%s: the merge base is not recorded; the latest commit is %.*s",
			   buf_string(&name), SHORT_COMMIT,
			   recorded_commit_id(VEC_LAST(&survey->timeline)));
		doctor_advise("culprit history pull, or rebase onto a recorded commit");
	}
	timeline_release(&at_base);
	buf_release(&name);
}

void doctor_check_history(struct doctor *doctor)
{
	struct history_context *context = &doctor->context;
	struct history_tally tally = {.doctor = doctor};
	struct error err;

	doctor->topic = "history";
	if (file_exists(context->path) &&
	    history_context_survey(context, NULL, 1, describe_series, &tally, &err)) {
		doctor_say(doctor, GRADE_PROBLEM, "%s", err.message);
		doctor_advise("move the file away, then culprit history pull");
	} else if (!tally.series) {
		doctor_say(doctor, GRADE_WARNING, "nothing is recorded in %s", context->path);
		doctor_advise("culprit run --record on trunk, or culprit history pull");
	}
	doctor->topic = "trunk build";
	if (context->options->build) {
		doctor_say(doctor, GRADE_OK, "%s", context->options->build);
	} else if (context->config.build) {
		doctor_say(doctor, GRADE_OK, "%s", context->config.build);
	} else if (!tally.series) {
		doctor_say(doctor, GRADE_WARNING,
			   "none is configured; without one or a history, only Python suites are "
			   "compared");
		doctor_advise("set \"build\" in " CONFIG_NAME ", or give run --build CMD");
	}
}
