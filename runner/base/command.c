#include "base/command.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/keeper.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <unistd.h>

enum {
	OUTPUT_LIMIT = 256 << 20,
	OUTPUT_TAIL = 1 << 20
};

static double common_deadline = INFINITY;

void command_set_deadline(double deadline)
{
	common_deadline = deadline;
}

void command_copy(struct command *to, const struct command *from)
{
	*to = (struct command){.cwd = xstrdup(from->cwd), .inheritance = from->inheritance};
	strvec_push_array(&to->argv, from->argv.items);
	strvec_push_array(&to->env, from->env.items);
}

void command_release(struct command *command)
{
	strvec_release(&command->argv);
	strvec_release(&command->env);
	string_replace(&command->cwd, NULL);
}

char *command_find_program(const struct command *command, struct error *err)
{
	const char *name = command->argv.len ? command->argv.items[0] : "";
	char *program = program_find(name, env_get(&command->env, "PATH"), command->cwd);
	char *beside = path_join(command->cwd, name);
	const char *reason = "no such program";

	if (command->cwd && !dir_exists(command->cwd)) {
		error_format(err, ERR_USAGE, "cannot run %s: there is no folder %s", name,
			     command->cwd);
		string_replace(&program, NULL);
	} else if (!program) {
		if (dir_exists(beside))
			reason = "it is a folder";
		else if (file_exists(beside))
			reason = strchr(name, '/') ? "it is not executable"
						   : "it is not on PATH; write ./ before it";
		else if (command->argv.len == 1 && strchr(name, ' '))
			reason = "no such program; give each word of the command as an argument of "
				 "its own";
		error_format(err, ERR_USAGE, "cannot run %s: %s", name, reason);
	}
	free(beside);
	return program;
}

/* False at the end of the output. */
static bool relay_output(int fd, const struct command_options *options, struct buf *output)
{
	char chunk[65536];
	ssize_t got = read(fd, chunk, sizeof(chunk));

	if (got <= 0)
		return false;
	if (options->on_output)
		options->on_output(options->context, (struct span){chunk, (size_t)got});
	if (!output)
		return true;
	if (output->len > OUTPUT_LIMIT + 2 * OUTPUT_TAIL) {
		memmove(output->data + OUTPUT_LIMIT, output->data + output->len - OUTPUT_TAIL,
			OUTPUT_TAIL);
		buf_truncate(output, OUTPUT_LIMIT + OUTPUT_TAIL);
	}
	buf_append(output, chunk, (size_t)got);
	return true;
}

static void follow(struct keeper *keeper, int output_fd, const struct command_options *options,
		   struct buf *output, struct command_result *result)
{
	struct pollfd sources[] = {
		{output_fd, POLLIN, 0}, {keeper->reports, POLLIN, 0}, {interrupt_fd(), POLLIN, 0}};
	double deadline = fmin(common_deadline,
			       options->timeout > 0 ? clock_now() + options->timeout : INFINITY);
	struct exit_report report;

	while (!interrupt_signal()) {
		double left = deadline - clock_now();

		if (left <= 0) {
			result->timed_out = true;
			return;
		}
		if (poll(sources, COUNT_OF(sources), (int)(MIN(left, 1) * 1000) + 1) <= 0) {
			if (options->on_output)
				options->on_output(options->context, span_of(""));
			continue;
		}
		if (sources[0].revents && !relay_output(output_fd, options, output))
			sources[0].fd = -1;
		if (!sources[1].revents)
			continue;
		if (!keeper_read_report(keeper, &report))
			return;
		if (report.pid == keeper->child)
			result->wait_status = report.wait_status;
	}
}

int command_run(const struct command *command, const struct command_options *options,
		struct buf *output, struct command_result *result, struct error *err)
{
	struct keeper_job job = {.command = command,
				 .discard_stderr = options->discard_stderr,
				 .watch = options->watch,
				 .unit = options->unit};
	struct keeper keeper;
	int output_pipe[2];
	int rc;

	*result = (struct command_result){.wait_status = KILLED_WAIT_STATUS};
	if (pipe2(output_pipe, O_CLOEXEC) != 0)
		return error_errno(err, "cannot make a pipe");
	job.output = output_pipe[1];
	rc = keeper_start(&keeper, &job, err);
	close(output_pipe[1]);
	if (rc == 0) {
		follow(&keeper, output_pipe[0], options, output, result);
		keeper_end(&keeper);
		fcntl(output_pipe[0], F_SETFL, O_NONBLOCK);
		while (relay_output(output_pipe[0], options, output))
			;
		if (interrupt_signal())
			rc = error_set(err, ERR_SYSTEM, "interrupted");
	}
	close(output_pipe[0]);
	return rc;
}

bool command_succeeded(const struct command_result *result)
{
	return !result->timed_out && result->wait_status == 0;
}
