#include "cli/commands.h"

#include "base/secrets.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

struct top_options {
	bool version;
};

static int top_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct top_options *options = raw;

	if (operands->command.len)
		return error_set(err, ERR_USAGE, "write run before --, as in culprit run -- %s ...",
				 operands->command.items[0]);
	if (options->version)
		printf("culprit %s\n", CULPRIT_VERSION);
	else
		cli_print_help(operands->root, operands->root->name);
	return options->version ? 0 : ERR_USAGE;
}

static const struct cli_command *const commands[] = {
	&run_command,        &list_command,
	&explain_command,    &report_command,
	&post_command,       &repro_command,
	&stress_command,     &bisect_command,
	&history_command,    &doctor_command,
	&init_command,       &manual_command,
	&completion_command, NULL,
};

static const struct cli_command culprit_command = {
	.name = "culprit",
	.summary = "a CI test runner for GPU projects",
	.usage = "COMMAND [OPTIONS]",
	.description =
		"Runs a GPU test suite and says, for each failure, which test did it, at which "
		"line, and whether this change is to blame. It tells by comparing with trunk, the "
		"branch that you merge into.",
	.examples = "culprit run -- python -m pytest tests/\n"
		    "culprit run --help",
	.options = (const struct cli_option[]){{"version", 0, OPTION_FLAG,
						offsetof(struct top_options, version), NULL,
						"show the version", NULL},
					       {0}},
	.options_size = sizeof(struct top_options),
	.subcommands = commands,
	.main = top_main,
};

/* Otherwise the first file that we open would receive our output. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
	struct strvec env = {0}, words = {0};

	fill_standard_descriptors();
	/* Failed writes are reported where they happen. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	env_inherit(&env);
	secrets_learn(&env);
	strvec_release(&env);
	strvec_push_array(&words, argv);
	secrets_learn_words(&words);
	strvec_release(&words);
	return cli_dispatch(&culprit_command, argv + (argc > 0));
}
