/*
 * Finds a script's runner: the innermost process that fails after a complete JUnit file with
 * failures was written in its time. In a check, the script then goes on as if that had passed,
 * which shows whether anything else fails it. Shells reap in signal handlers, so nothing here
 * allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/hash.h"
#include "agents/common/lasting.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char *marks;    /* a folder; NULL when this process has no part in it */
static char *results;  /* lines of a folder, a tab and a pattern */
static char *nearby;   /* likewise, for results that are yet to be moved; only in a check */
static int64_t newest; /* the date of the latest result, before the children that now live began */
static int64_t at_start; /* likewise, before this process began */
static uint64_t fresh;   /* a result from before this process, but from the clock's same tick */
static int64_t children_began;
static bool has_children, is_launcher;
static bool has_claimed; /* for the child that is being reaped */
static pid_t make;

/* False if it was there already. */
static bool leave_mark(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", marks, name);
	return mkdir(path, 0700) == 0;
}

static int64_t date_of(const struct stat *file)
{
	return file->st_ctim.tv_sec * 1000000000LL + file->st_ctim.tv_nsec;
}

/* A file that is written from now on has a later date. */
static int64_t date_before_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec - 1;
}

static bool reports_failures(const char *path, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	bool reports;

	close(fd);
	if (text == MAP_FAILED)
		return false;
	reports = (memmem(text, size, "<failure", 8) || memmem(text, size, "<error", 6)) &&
		  memmem(text, size, "</testsuite", 11);
	munmap(text, size);
	return reports;
}

static uint64_t version_of(const struct stat *file)
{
	return (file->st_ino << 32) + (uint64_t)file->st_size + (uint64_t)date_of(file);
}

static bool note_fresh(const char *path, const struct stat *file)
{
	fresh = date_of(file) > newest ? version_of(file) : fresh;
	return false;
}

/* A file speaks for one step alone, since the runner sees only what it holds in the end. */
static bool claim(const char *path, const struct stat *file)
{
	char mark[24];

	snprintf(mark, sizeof(mark), "%" PRIx64, hash_text(HASH_START, path));
	return date_of(file) > newest && version_of(file) != fresh &&
	       reports_failures(path, (size_t)file->st_size) && leave_mark(mark);
}

/* The other files may be those of runners that ran beside it, and have yet to be reaped. */
static bool claim_share(const char *path, const struct stat *file)
{
	if (has_children && has_claimed)
		return false;
	has_claimed |= claim(path, file);
	return has_claimed;
}

static bool claim_unmoved(const char *path, const struct stat *file)
{
	return date_of(file) > children_began && file->st_uid == geteuid() && claim(path, file);
}

static bool note_date(const char *path, const struct stat *file)
{
	newest = date_of(file) > newest ? date_of(file) : newest;
	return false;
}

typedef bool visit_fn(const char *path, const struct stat *file);

static bool visit_below(char *path, size_t len, const char *pattern, visit_fn *visit);

/* `path` has room for PATH_MAX bytes, of which `len` name a folder. */
static bool visit_entry(char *path, size_t len, const char *name, const char *rest, visit_fn *visit)
{
	struct stat file;

	len += (size_t)snprintf(path + len, PATH_MAX - len, "/%s", name);
	if (len >= PATH_MAX)
		return false;
	if (*rest == '/')
		return visit_below(path, len, rest + 1, visit);
	return stat(path, &file) == 0 && S_ISREG(file.st_mode) && visit(path, &file);
}

/* As glob() does, which allocates. The pattern ends with its line. */
static bool visit_below(char *path, size_t len, const char *pattern, visit_fn *visit)
{
	const char *rest = pattern + strcspn(pattern, "/\n");
	_Alignas(struct dirent64) char entries[2048];
	char part[NAME_MAX + 1];
	bool any = false;
	int folder;

	snprintf(part, sizeof(part), "%.*s", (int)(rest - pattern), pattern);
	if (!strpbrk(part, "*?[\\"))
		return visit_entry(path, len, part, rest, visit);
	folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (ssize_t got; (got = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0;) {
		for (ssize_t at = 0; at < got;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

			at += entry->d_reclen;
			if (fnmatch(part, entry->d_name, FNM_PERIOD) == 0)
				any |= visit_entry(path, len, entry->d_name, rest, visit);
		}
	}
	close(folder);
	return any;
}

static bool visit_all(const char *lines, visit_fn *visit)
{
	char path[PATH_MAX];
	bool any = false;

	for (const char *at = lines, *end; (end = strchr(at, '\n')); at = end + 1) {
		const char *tab = memrchr(at, '\t', (size_t)(end - at));

		if (!tab)
			continue;
		snprintf(path, sizeof(path), "%.*s", (int)(tab - at), at);
		any |= visit_below(path, strlen(path), tab + 1, visit);
	}
	return any;
}

static void note_dates(void)
{
	if (nearby && !has_children) {
		children_began = date_before_now();
		visit_all(results, note_date);
	}
}

void excused_before_child(void)
{
	int saved = errno;

	note_dates();
	has_children = true;
	errno = saved;
}

static void in_child(void)
{
	has_children = false;
}

/* Any other program may be a runner whose tests are its children, which the mark's date tells. */
static void mark_failed_child(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/child", marks);
	if (!leave_mark(is_launcher ? "step" : "child") && !is_launcher)
		utimensat(AT_FDCWD, path, NULL, 0);
}

void excused_step_failed(void)
{
	if (marks && !nearby)
		visit_all(results, claim);
}

/* The runner counts them, since each must have a declared file to show for it. */
static void mark_passed_over(pid_t pid)
{
	char mark[48];

	leave_mark("step");
	snprintf(mark, sizeof(mark), "passed-%d-%" PRId64, pid, children_began);
	leave_mark(mark);
}

void excused_reaped(pid_t pid, int *status)
{
	int saved = errno;
	siginfo_t unused;
	bool failed;

	if (!marks || pid <= 0 || !status)
		return;
	failed = WIFEXITED(*status) && WEXITSTATUS(*status);
	has_children = nearby && waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
	has_claimed = false;
	if (failed && !nearby) {
		mark_failed_child();
		/* Otherwise another step's notice would be taken for the runner's. */
		if (is_launcher && visit_all(results, claim))
			step_report_runner(WEXITSTATUS(*status));
	} else if (failed &&
		   (visit_all(results, claim_share) || visit_all(nearby, claim_unmoved))) {
		mark_passed_over(pid);
		*status = 0;
	}
	note_dates();
	errno = saved;
}

/* make runs no tests itself, so when it gives up, its parent must not take it for the runner. */
static void at_end_of_make(int status, void *unused)
{
	newest = at_start;
	if (status && getpid() == make && visit_all(results, claim))
		leave_mark("step");
}

void excused_init(bool launches)
{
	const char *folder = getenv("CULPRIT_FENCE_MARKS");
	const char *patterns = getenv("CULPRIT_FENCE_RESULTS");
	const char *others = getenv("CULPRIT_FENCE_NEARBY");

	if (!folder || !patterns)
		return;
	results = lasting_copy(patterns);
	marks = results ? lasting_copy(folder) : NULL;
	nearby = marks && others ? lasting_copy(others) : NULL;
	if (nearby)
		pthread_atfork(excused_before_child, NULL, in_child);
	else
		newest = date_before_now();
	if (marks && !nearby && !launches)
		visit_all(results, note_fresh);
	is_launcher = launches;
	note_dates();
	at_start = newest;
	make = getpid();
	if (nearby && launches && strstr(program_invocation_short_name, "make"))
		on_exit(at_end_of_make, NULL);
}
