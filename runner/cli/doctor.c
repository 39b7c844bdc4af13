#include "cli/doctor.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/post_options.h"

#include <stdarg.h>
#include <stdio.h>

enum {
	GRADE_WIDTH = 9,
	TOPIC_WIDTH = 15
};

struct doctor_options {
	struct history_options history;
	struct post_options post;
	bool trunk;
	const char *filter;
};

static void print_row(const char *grade, const char *topic, const char *text)
{
	struct buf row = {0};

	buf_printf(&row, "%-*s%-*s%s\n", GRADE_WIDTH, grade, TOPIC_WIDTH, topic, text);
	history_print(&row);
	fflush(stdout);
	buf_release(&row);
}

void doctor_say(struct doctor *doctor, enum grade grade, const char *format, ...)
{
	static const char *const names[] = {"ok", "warning", "PROBLEM"};
	char text[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	doctor->counts[grade]++;
	print_row(names[grade], doctor->topic, text);
}

void doctor_advise(const char *advice)
{
	char *text = xasprintf("fix: %s", advice);

	print_row("", "", text);
	free(text);
}

static void check_ci_system(struct doctor *doctor)
{
	const struct ci *ci = &doctor->context.ci;
	struct buf facts = {0};

	doctor->topic = "CI system";
	buf_puts(&facts, ci->system ? ci->system : "none");
	if (ci->repo)
		buf_printf(&facts, ", repository %s", ci->repo);
	if (ci->pr)
		buf_printf(&facts, ", pull request %d", ci->pr);
	else if (ci->branch)
		buf_printf(&facts, ", branch %s", ci->branch);
	doctor_say(doctor, GRADE_OK, "%s", buf_string(&facts));
	buf_release(&facts);
}

static void check_token(struct doctor *doctor, const struct post_options *post)
{
	const struct ci *ci = &doctor->context.ci;
	struct buf sentence = {0};
	struct error err;

	doctor->topic = "token";
	if (!ci->system && !post->forge && !post->api_url && !post->repo)
		doctor_say(doctor, GRADE_OK,
			   "not needed outside CI; to try one, give --forge, --api-url and --repo");
	else if (publish_check_token(post, ci, &sentence, &err) == 0)
		doctor_say(doctor, GRADE_OK, "%s", buf_string(&sentence));
	else
		doctor_say(doctor, err.kind == ERR_USAGE ? GRADE_WARNING : GRADE_PROBLEM,
			   "--post would fail: %s", err.message);
	buf_release(&sentence);
}

static int doctor_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct doctor_options *options = raw;
	struct doctor doctor = {0};
	struct error unloaded;
	size_t problems, warnings;
	bool loaded;

	if (!options->trunk && (operands->command.len || options->filter ||
				options->history.build || options->history.variant))
		return error_set(err, ERR_USAGE,
				 "a command, --build, --variant and --filter need --trunk");
	if (history_check_operands(operands, NULL, err) ||
	    publish_check_options(&options->post, err))
		return -1;
	loaded = history_context_load(&doctor.context, &options->history, &unloaded) == 0;
	doctor_check_gpus(&doctor);
	doctor_check_tools(&doctor);
	doctor.topic = "configuration";
	if (loaded)
		doctor_check_configuration(&doctor);
	else
		doctor_say(&doctor, GRADE_PROBLEM, "%s", unloaded.message);
	doctor_check_repository(&doctor);
	if (loaded)
		doctor_check_history(&doctor);
	if (loaded && options->trunk)
		doctor_check_trunk(&doctor, &operands->command, options->filter);
	check_ci_system(&doctor);
	check_token(&doctor, &options->post);

	problems = doctor.counts[GRADE_PROBLEM];
	warnings = doctor.counts[GRADE_WARNING];
	printf("\n%zu problem%s, %zu warning%s\n", problems, plural(problems), warnings,
	       plural(warnings));
	shape_release(&revision_shape, &doctor.revision);
	history_context_close(&doctor.context);
	return problems > 0;
}

_Static_assert(offsetof(struct doctor_options, history) == 0, "HISTORY_OPTION counts from 0");

static const struct cli_option doctor_option_table[] = {
	HISTORY_OPTION(base, TEXT, "REF", "trunk (default: from the CI system or the repository)"),
	HISTORY_FILE_OPTIONS,
	{"trunk", 0, OPTION_FLAG, offsetof(struct doctor_options, trunk), NULL,
	 "build trunk, run one test of each suite there, and say whether that run was clean", NULL},
	HISTORY_OPTION(build, TEXT, "CMD", "with --trunk: as for run"),
	HISTORY_OPTION(variant, TEXT, "NAME", "with --trunk: as for run"),
	{"filter", 0, OPTION_TEXT, offsetof(struct doctor_options, filter), "PATTERN",
	 "with --trunk: the test to run (default: the first that does not skip)", NULL},
	{"forge", 0, OPTION_TEXT, offsetof(struct doctor_options, post.forge), "NAME",
	 "try the token on this forge (default: the CI system's)", forge_names},
	{"api-url", 0, OPTION_TEXT, offsetof(struct doctor_options, post.api_url), "URL",
	 "with this API root", NULL},
	{"repo", 0, OPTION_TEXT, offsetof(struct doctor_options, post.repo), "OWNER/NAME",
	 "and this repository", NULL},
	{0},
};

const struct cli_command doctor_command = {
	.name = "doctor",
	.summary = "check the GPUs, tools, repository, history and token",
	.usage = "[OPTIONS] [--trunk [-- COMMAND...]]",
	.description =
		"Checks what a run would rely on, and says how to fix what is missing. It posts "
		"nothing, and runs a test only with --trunk.\n\n"
		"Exits with 1 for a problem: something that is set up but broken, such as a bad "
		"GPU "
		"or a refused token. A warning, such as a missing tool or no GPU at all, only "
		"limits what a run can tell, and exits with 0.",
	.examples = "culprit doctor\n"
		    "culprit doctor --trunk --build 'pip install .' -- pytest tests\n"
		    "culprit doctor --forge gitea --api-url https://git.example.org/api/v1 "
		    "--repo team/kernels",
	.options = doctor_option_table,
	.options_size = sizeof(struct doctor_options),
	.main = doctor_main,
};
