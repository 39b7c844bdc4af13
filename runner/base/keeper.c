#include "base/keeper.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/inheritance.h"
#include "base/interrupt.h"
#include "base/proctree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* A real-time signal, so that the SIGTERM a test sends to its parent means nothing. */
#define END_SIGNAL (SIGRTMIN + 3)
/* A process stuck in the GPU driver outlasts SIGKILL, and must not hang the run. */
#define LONGEST_KILL_SECONDS 10.0

enum {
	MOST_STOPS_AT_ONCE = 256
};

static bool is_among(const struct intvec *fds, int fd)
{
	VEC_EACH (each, fds)
		if (*each == fd)
			return true;
	return false;
}

static void close_all_but(const struct intvec *kept)
{
	struct strvec names = {0};
	int fd = STDERR_FILENO + 1;

	/* The listing needs a descriptor itself, when they may have run out. */
	while (is_among(kept, fd))
		fd++;
	close(fd);
	dir_list("/proc/self/fd", &names);
	VEC_EACH (name, &names)
		if (string_to_int(*name, &fd) && fd > STDERR_FILENO && !is_among(kept, fd))
			close(fd);
	strvec_release(&names);
}

void close_descriptors_except(int keep)
{
	close_all_but(&(struct intvec){&keep, 1, 1});
}

/* The runner's own descriptors close on exec; those it inherited, such as make's, pass on. */
static _Noreturn void become_child(const struct keeper_job *job, char *program, pid_t runner,
				   pid_t keeper, struct watch *watch)
{
	const struct command *command = job->command;
	sigset_t none;

	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* Lets the debugger that the runner starts for a hang attach. */
	prctl(PR_SET_PTRACER, runner);
	if (getppid() != keeper)
		_exit(127);
	if (watch)
		watch_enter(watch);
	interrupt_reset();
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!command) {
		int status;

		close_descriptors_except(-1);
		status = job->function(job->argument);
		fflush(stdout);
		_exit(status);
	}
	if (command->inheritance)
		inheritance_apply(command->inheritance);
	/* A script gets this path as $0, and may well put its folder in front. */
	if (strchr(command->argv.items[0], '/'))
		program = command->argv.items[0];
	if (!command->cwd || chdir(command->cwd) == 0)
		execvpe(program, command->argv.items,
			command->env.len ? command->env.items : environ);
	dprintf(STDERR_FILENO, "culprit: cannot run %s: %s\n", command->argv.items[0],
		strerror(errno));
	_exit(127);
}

static void send_report(int fd, pid_t pid, int wait_status)
{
	struct exit_report report = {pid, wait_status};

	fd_write_all(fd, (struct span){(const char *)&report, sizeof(report)});
}

/* False once there are no children left. */
static bool reap(int reports, struct watch *watch, pid_t child, bool *child_ended)
{
	int status, stops = 0;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		if (!watch || !watch_take_stop(watch, pid, status)) {
			send_report(reports, pid, status);
			*child_ended |= pid == child;
		} else if (++stops == MOST_STOPS_AT_ONCE) {
			/* Busy processes must not keep the order to end from being seen. */
			raise(SIGCHLD);
			return true;
		}
	}
	return pid == 0;
}

static void wait_for_end(const struct keeper_job *job, int reports, struct watch *watch,
			 pid_t child, const sigset_t *wakers)
{
	struct pollfd sources[] = {{signalfd(-1, wakers, SFD_CLOEXEC), POLLIN, 0}, {-1, POLLIN, 0}};
	bool ended = false;

	while (sources[0].fd >= 0 && (!ended || job->lingers)) {
		struct signalfd_siginfo signals[2] = {0};

		sources[1].fd = watch ? watch_fd(watch) : -1;
		if (poll(sources, COUNT_OF(sources), -1) <= 0)
			continue;
		if (sources[1].revents)
			watch_serve(watch, sources[1].revents);
		if (!sources[0].revents || read(sources[0].fd, signals, sizeof(signals)) <= 0)
			continue;
		if ((int)signals[0].ssi_signo == END_SIGNAL ||
		    (int)signals[1].ssi_signo == END_SIGNAL)
			return;
		reap(reports, watch, child, &ended);
	}
}

static void kill_descendants(int reports, struct watch *watch, const sigset_t *wakers)
{
	const struct timespec pause = {.tv_nsec = 20000000};
	double deadline = clock_now() + LONGEST_KILL_SECONDS;
	bool ignored = false;

	while (reap(reports, watch, 0, &ignored) && clock_now() < deadline) {
		struct intvec pids = {0};

		proctree_descendants(getpid(), &pids);
		VEC_EACH (pid, &pids)
			kill(*pid, SIGKILL);
		VEC_RELEASE(&pids);
		sigtimedwait(wakers, NULL, &pause);
	}
}

static void redirect(const struct keeper_job *job)
{
	int nothing;

	dup2(job->output, STDOUT_FILENO);
	dup2(job->output, STDERR_FILENO);
	close(STDIN_FILENO);
	nothing = open("/dev/null", O_RDWR);
	if (job->discard_stderr)
		dup2(nothing, STDERR_FILENO);
}

static _Noreturn void keep(const struct keeper_job *job, char *program, pid_t runner, int reports)
{
	pid_t self = getpid(), child;
	struct intvec kept = {0};
	struct watch *watch;
	sigset_t wakers;

	setsid();
	prctl(PR_SET_NAME, "culprit-keeper");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, END_SIGNAL);
	signal(SIGCHLD, SIG_DFL);
	if (getppid() != runner)
		_exit(0);
	redirect(job);
	watch = job->watch ? watch_new(job->watch, job->unit) : NULL;
	child = fork();
	if (child == 0)
		become_child(job, program, runner, self, watch);
	send_report(reports, child, errno);
	if (child < 0)
		_exit(0);
	VEC_PUSH(&kept, reports);
	if (watch) {
		watch_attach(watch, child);
		watch_descriptors(watch, &kept);
	}
	close_all_but(&kept);
	sigemptyset(&wakers);
	sigaddset(&wakers, SIGCHLD);
	sigaddset(&wakers, END_SIGNAL);
	wait_for_end(job, reports, watch, child, &wakers);
	kill_descendants(reports, watch, &wakers);
	_exit(0);
}

static pid_t fork_keeper(const struct keeper_job *job, char *program, int reports)
{
	pid_t runner = getpid(), pid;
	sigset_t all, before;

	fflush(stdout);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pid = fork();
	if (pid == 0)
		keep(job, program, runner, reports);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return pid;
}

int keeper_start(struct keeper *keeper, const struct keeper_job *job, struct error *err)
{
	char *program = job->command ? command_find_program(job->command, err) : NULL;
	struct exit_report first = {0};
	int reports[2];

	if (job->command && !program)
		return -1;
	/* The child changes folder first. Links stay: a virtual environment's python is one. */
	if (program && program[0] != '/') {
		char *here = path_absolute(".");

		string_replace(&program, path_join(here, program));
		free(here);
	}
	if (pipe2(reports, O_CLOEXEC) != 0) {
		free(program);
		return error_errno(err, "cannot start a process");
	}
	*keeper = (struct keeper){fork_keeper(job, program, reports[1]), 0, reports[0]};
	first.wait_status = errno;
	free(program);
	close(reports[1]);
	/* The first report names the child, or holds the errno of the failed fork. */
	if (keeper->pid > 0 && (!keeper_read_report(keeper, &first) || first.pid > 0)) {
		keeper->child = first.pid;
		return 0;
	}
	keeper_end(keeper);
	errno = first.wait_status;
	return error_errno(err, "cannot start a process");
}

bool keeper_read_report(const struct keeper *keeper, struct exit_report *report)
{
	ssize_t got;

	do
		got = read(keeper->reports, report, sizeof(*report));
	while (got < 0 && errno == EINTR);
	return got == sizeof(*report);
}

bool keeper_end(struct keeper *keeper)
{
	int status = 0;

	close(keeper->reports);
	if (keeper->pid > 0) {
		kill(keeper->pid, END_SIGNAL);
		kill(keeper->pid, SIGCONT);
		while (waitpid(keeper->pid, &status, 0) < 0 && errno == EINTR)
			;
	}
	*keeper = (struct keeper){.reports = -1};
	return !WIFSIGNALED(status);
}
