#include "exec/scratch.h"

#include "base/clock.h"
#include "base/embedded.h"
#include "base/files.h"
#include "base/keeper.h"
#include "base/watch/record.h"
#include "base/watch/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

/* LD_PRELOAD cannot quote, and a library cannot be loaded from a noexec mount. */
static bool can_hold_agents(const char *dir)
{
	struct statvfs mount;

	return dir && dir[0] == '/' && !strpbrk(dir, " :,\t\n") && access(dir, W_OK | X_OK) == 0 &&
	       statvfs(dir, &mount) == 0 && !(mount.f_flag & ST_NOEXEC);
}

static int make_folder(struct scratch *scratch, struct error *err)
{
	const char *places[] = {env_lookup("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};

	error_format(
		err, ERR_SYSTEM,
		"no usable temporary folder: set TMPDIR to a writable one without spaces in its "
		"path, on a file system that allows execution");
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (!can_hold_agents(places[i]))
			continue;
		scratch->path = path_join(places[i], "culprit-XXXXXX");
		if (mkdtemp(scratch->path))
			return 0;
		error_format_errno(err, "cannot create a folder in %s", places[i]);
		string_replace(&scratch->path, NULL);
	}
	return -1;
}

/* Backwards, so that what a tree's tests did is undone before what its build did. */
static void apply_ledgers(const char *path)
{
	glob_t ledgers = {0};

	if (chdir(path) == 0 && glob("*/*" LEDGER_SUFFIX, 0, NULL, &ledgers) == 0)
		for (size_t i = ledgers.gl_pathc; i-- > 0;)
			undo_apply(ledgers.gl_pathv[i]);
	globfree(&ledgers);
}

static void set_date(int fd, int64_t date)
{
	struct timespec time = {date / 1000000000, date % 1000000000};

	futimens(fd, (struct timespec[]){time, time});
}

static void end_pulse(const struct pulse *pulse, int fd)
{
	struct buf words = {0};

	pulse->last_words(pulse->context, &words);
	fd_write_all(fd, buf_span(&words));
	futimens(fd, NULL);
	buf_release(&words);
}

static _Noreturn void clean_up_after_runner(const struct scratch *scratch, int lifeline)
{
	const char *path = scratch->path;
	sigset_t all;
	int pulse = -1;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "culprit-janitor");
	dup2(lifeline, STDIN_FILENO);
	close_descriptors_except(-1);
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	/* It stays open, as the next run may put its own file there before this one is done. */
	if (scratch->pulse.path)
		pulse = open(scratch->pulse.path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
	/* Ahead of time, since the janitor may be killed along with the runner. */
	do
		set_date(pulse, file_clock_now() + PULSE_LEAD);
	while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, PULSE_LEAD / 2000000) <= 0);
	/* Workers that are still dying may write there for a moment. */
	for (int tries = 0; tries < 20 && file_exists(path); tries++) {
		clock_sleep(0.1);
		apply_ledgers(path);
		if (!tries && pulse >= 0)
			end_pulse(&scratch->pulse, pulse);
		tree_remove(path);
	}
	_exit(0);
}

static int start_janitor(struct scratch *scratch, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno(err, "cannot make a pipe");
	scratch->janitor = fork();
	if (scratch->janitor == 0)
		clean_up_after_runner(scratch, ends[0]);
	if (scratch->janitor < 0)
		error_format_errno(err, "cannot start a process");
	close(ends[0]);
	scratch->lifeline = ends[1];
	return scratch->janitor < 0 ? -1 : 0;
}

/* Nothing reads the folder yet, so there is no need for file_write's care, which is slow. */
static int unpack_file(const char *path, struct span bytes, struct error *err)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	int fd = open(path, flags, 0666), rc = 0;

	if (fd < 0 && errno == ENOENT) {
		char *parent = path_parent(path);

		rc = dir_create(parent, err);
		free(parent);
		if (rc)
			return -1;
		fd = open(path, flags, 0666);
	}
	if (fd < 0 || fd_write_all(fd, bytes))
		rc = error_errno(err, "cannot write %s", path);
	if (fd >= 0 && close(fd) != 0 && rc == 0)
		rc = error_errno(err, "cannot write %s", path);
	return rc;
}

static int unpack_agents(const struct scratch *scratch, struct error *err)
{
	int rc = 0;

	for (const struct embedded_file *file = embedded_files; rc == 0 && file->path; file++) {
		char *path = path_join(scratch->path, file->path);

		if (string_starts(file->path, "agents/"))
			rc = unpack_file(path, embedded_bytes(file), err);
		free(path);
	}
	return rc;
}

int scratch_create(struct scratch *scratch, struct pulse pulse, struct error *err)
{
	*scratch = (struct scratch){.pulse = pulse};
	if (make_folder(scratch, err))
		return -1;
	scratch->agents = path_join(scratch->path, "agents");
	return start_janitor(scratch, err) || unpack_agents(scratch, err) ? -1 : 0;
}

char *scratch_new_path(struct scratch *scratch)
{
	return xasprintf("%s/%d", scratch->path, ++scratch->folders);
}

void scratch_release(struct scratch *scratch)
{
	if (scratch->path)
		tree_remove(scratch->path);
	if (scratch->janitor > 0) {
		kill(scratch->janitor, SIGKILL);
		waitpid(scratch->janitor, NULL, 0);
	}
	if (scratch->janitor)
		close(scratch->lifeline);
	if (scratch->pulse.path)
		utimensat(AT_FDCWD, scratch->pulse.path, NULL, AT_SYMLINK_NOFOLLOW);
	free(scratch->path);
	free(scratch->agents);
	*scratch = (struct scratch){0};
}
