#include "cluster/slurm.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/keeper.h"
#include "base/proctree.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const programs[] = {"sbatch", "squeue", "scancel"};
static const char *const reserved_options[] = {
	"--array", "--job-name",  "--output",   "--error",       "--open-mode", "--wait",
	"--wrap",  "--test-only", "--clusters", "--export-file", "--quiet"};

static int check_option(const char *option, struct error *err)
{
	struct span name = {option, strcspn(option, "=")};

	if (!span_starts(name, "--") || name.len == 2 || span_find(name, " "))
		return error_set(err, ERR_USAGE,
				 "--sbatch is '%s', expected one long option of sbatch, as in "
				 "--sbatch=--partition=gpu",
				 option);
	/* sbatch takes abbreviations. */
	for (size_t i = 0; i < COUNT_OF(reserved_options); i++)
		if (strncmp(reserved_options[i], name.data, name.len) == 0)
			return error_set(err, ERR_USAGE,
					 "sbatch's %.*s cannot be honoured, as culprit starts and "
					 "follows the tasks itself",
					 SPAN_ARGS(name));
	return 0;
}

int slurm_check(const struct strvec *options, struct error *err)
{
	VEC_EACH (option, options)
		if (check_option(*option, err))
			return -1;
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		char *path = program_find(programs[i], NULL, NULL);

		if (!path)
			return error_set(err, ERR_USAGE,
					 "--on slurm needs %s, which is not on PATH; run culprit "
					 "where Slurm jobs are submitted",
					 programs[i]);
		free(path);
	}
	return 0;
}

/* The user's defaults could hide our jobs from squeue and scancel, or make sbatch block. */
static void begin_command(const struct slurm *slurm, const char *program, struct command *command)
{
	*command = (struct command){0};
	strvec_push(&command->argv, program);
	strvec_pushf(&command->argv, "--%s=%s",
		     string_equals(program, "sbatch") ? "job-name" : "name", slurm->name);
	VEC_EACH (entry, slurm->request.env)
		if (!string_starts(*entry, "SQUEUE_") && !string_starts(*entry, "SCANCEL_") &&
		    !string_starts(*entry, "SBATCH_WAIT="))
			strvec_push(&command->env, *entry);
}

static void describe_failure(struct span output, const struct command_result *result,
			     struct buf *out)
{
	struct span line;

	while (span_split(&output, '\n', &line))
		if (line.len)
			buf_printf(out, "%s%.*s", out->len ? "; " : "", SPAN_ARGS(line));
	if (result->timed_out)
		buf_puts(out, out->len ? "; no answer in time" : "no answer in time");
	else if (!out->len)
		wait_status_describe(out, result->wait_status);
}

/* Releases the command. */
static int call(struct command *command, double seconds, struct buf *output, struct error *err)
{
	struct command_options options = {.timeout = seconds};
	struct command_result result;
	struct buf why = {0};
	int rc = command_run(command, &options, output, &result, err);

	if (rc == 0 && !command_succeeded(&result)) {
		bool unreachable;

		describe_failure(buf_span(output), &result, &why);
		unreachable = result.timed_out || strstr(why.data, "Unable to contact") ||
			      strstr(why.data, "timed out");
		rc = error_set(err, unreachable ? ERR_SYSTEM : ERR_USAGE, "%s", why.data);
	}
	buf_release(&why);
	command_release(command);
	return rc;
}

/* In a session of its own, so that what kills our process group spares it. */
static _Noreturn void guard(const struct slurm *slurm, int lifeline)
{
	int nothing = open("/dev/null", O_RDWR);
	char byte;

	interrupt_reset();
	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(nothing, fd);
	close_descriptors_except(lifeline);
	if (read(lifeline, &byte, 1) == 0)
		slurm_cancel(slurm, 0, NULL);
	_exit(0);
}

int slurm_open(struct slurm *slurm, const struct slurm_request *request, struct error *err)
{
	int ends[2], rc = 0;

	*slurm = (struct slurm){*request, xasprintf("culprit-%016" PRIx64, random_bits())};
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno(err, "cannot make a pipe");
	slurm->guard = fork();
	if (slurm->guard == 0)
		guard(slurm, ends[0]);
	if (slurm->guard < 0) {
		rc = error_errno(err, "cannot start a process");
		close(ends[1]);
	}
	close(ends[0]);
	slurm->lifeline = ends[1];
	return rc;
}

void slurm_close(struct slurm *slurm)
{
	if (slurm->guard > 0) {
		kill(slurm->guard, SIGKILL);
		waitpid(slurm->guard, NULL, 0);
		close(slurm->lifeline);
	}
	free(slurm->name);
	*slurm = (struct slurm){0};
}

static int gpus_to_request(const struct slurm_request *request)
{
	VEC_EACH (option, request->options)
		if (string_starts(*option, "--gpus") || string_starts(*option, "--gres="))
			return 0;
	return request->gpus;
}

static void add_tasks(const char *folder, const struct intvec *tasks, struct strvec *argv)
{
	struct buf word = {0};

	buf_puts(&word, "--array=");
	VEC_EACH (task, tasks)
		buf_printf(&word, "%s%d", task == tasks->items ? "" : ",", *task);
	strvec_push_owned(argv, buf_detach(&word));
	buf_puts(&word, "--output=");
	for (const char *c = folder; *c; c++)
		buf_append(&word, *c == '%' ? "%%" : c, *c == '%' ? 2 : 1);
	buf_puts(&word, "/%a.log");
	strvec_push_owned(argv, buf_detach(&word));
}

/* A site's filters may print lines of their own around it. 0 when there is none. */
static int job_number(struct span output)
{
	struct span line;
	int job = 0;

	while (span_split(&output, '\n', &line)) {
		char *digits = xstrndup(line.data, strcspn(line.data, ";\n"));
		int number;

		if (string_to_int(digits, &number))
			job = number;
		free(digits);
	}
	return job;
}

int slurm_submit(const struct slurm *slurm, const char *script, const char *folder,
		 const struct intvec *tasks, double seconds, int *job, struct error *err)
{
	int gpus = gpus_to_request(&slurm->request), rc;
	struct buf output = {0};
	struct command command;

	begin_command(slurm, "sbatch", &command);
	strvec_push_each(&command.argv, "--parsable", "--export=ALL", "--open-mode=append",
			 "--nodes=1");
	add_tasks(folder, tasks, &command.argv);
	if (gpus)
		strvec_pushf(&command.argv, "--gres=gpu:%d", gpus);
	if (slurm->request.cpus)
		strvec_pushf(&command.argv, "--cpus-per-task=%d", slurm->request.cpus);
	strvec_push_array(&command.argv, slurm->request.options->items);
	strvec_push(&command.argv, script);
	rc = call(&command, seconds, &output, err);
	*job = job_number(buf_span(&output));
	if (rc == 0 && !*job)
		rc = error_set(err, ERR_USAGE, "sbatch gave no job number");
	if (rc && gpus && err->kind == ERR_USAGE)
		error_format_context(err,
				     "Slurm did not take the job, with %d GPU%s a shard (--gpus)",
				     gpus, plural((size_t)gpus));
	else if (rc)
		error_format_context(err, "Slurm did not take the job");
	buf_release(&output);
	return rc;
}

/* "TASK STATE REASON". Any other line is a warning. */
static void read_task(struct span line, enum slurm_state *states, int count, struct buf *reason)
{
	struct span number = {0}, state = {0};
	char *digits;
	int task;

	span_split(&line, ' ', &number);
	span_split(&line, ' ', &state);
	digits = span_dup(number);
	if (string_to_int(digits, &task) && task >= 1 && task <= count) {
		states[task - 1] = span_equals(state, "PENDING") ? SLURM_WAITING : SLURM_RUNNING;
		if (states[task - 1] == SLURM_WAITING && !reason->len && !span_equals(line, "None"))
			buf_add(reason, line);
	}
	free(digits);
}

int slurm_poll(const struct slurm *slurm, enum slurm_state *states, int count, double seconds,
	       struct buf *reason, struct error *err)
{
	struct buf output = {0};
	struct command command;
	struct span line;
	int rc;

	begin_command(slurm, "squeue", &command);
	strvec_push_each(&command.argv, "--all", "--array", "--noheader", "--format=%K %T %r");
	strvec_pushf(&command.argv, "--user=%u", (unsigned)getuid());
	rc = call(&command, seconds, &output, err);
	if (rc == 0) {
		memset(states, 0, (size_t)count * sizeof(*states));
		buf_truncate(reason, 0);
		for (struct span rest = buf_span(&output); span_split(&rest, '\n', &line);)
			read_task(line, states, count, reason);
	}
	buf_release(&output);
	return rc;
}

int slurm_cancel(const struct slurm *slurm, double seconds, struct error *err)
{
	struct buf output = {0};
	struct command command;
	int rc;

	begin_command(slurm, "scancel", &command);
	strvec_pushf(&command.argv, "--user=%u", (unsigned)getuid());
	rc = call(&command, seconds, &output, err);
	buf_release(&output);
	return rc ? error_context(err,
				  "`scancel --name=%s` failed, so the job may still be running",
				  slurm->name)
		  : 0;
}
