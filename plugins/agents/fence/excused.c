/*
 * Lets a script go on as if its runner had passed, which shows whether anything else fails it. The
 * runner is the innermost child of a shell, make or the like that fails after a complete JUnit file
 * with failures was written in its time. Shells reap in signal handlers, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/hash.h"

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
#include <sys/wait.h>
#include <unistd.h>

static char *marks;    /* a folder; NULL when this process has no part in it */
static char *results;  /* lines of a folder, a slash and a pattern; NULL in a first pass */
static int64_t newest; /* the date of the latest of them, before the children that now live began */
static int64_t at_start; /* likewise, before this process began */
static bool has_children;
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

static bool reports_failures(int folder, const char *name, size_t size)
{
	int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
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

/* A file speaks for one step alone, since the runner sees only what it holds in the end. */
static bool claim(const char *place, int folder, const char *name, const struct stat *file)
{
	char mark[24];

	snprintf(mark, sizeof(mark), "%" PRIx64, hash_text(hash_text(HASH_START, place), name));
	return date_of(file) > newest && reports_failures(folder, name, (size_t)file->st_size) &&
	       leave_mark(mark);
}

static bool note_date(const char *place, int folder, const char *name, const struct stat *file)
{
	newest = date_of(file) > newest ? date_of(file) : newest;
	return false;
}

typedef bool visit_fn(const char *place, int folder, const char *name, const struct stat *file);

static bool visit_folder(const char *place, const char *pattern, visit_fn *visit)
{
	int folder = open(place, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char entries[4096];
	bool any = false;

	for (ssize_t got; (got = getdents64(folder, entries, sizeof(entries))) > 0;) {
		for (ssize_t at = 0; at < got;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			struct stat file;

			at += entry->d_reclen;
			if (fnmatch(pattern, entry->d_name, 0) == 0 &&
			    fstatat(folder, entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode))
				any |= visit(place, folder, entry->d_name, &file);
		}
	}
	close(folder);
	return any;
}

static bool visit_results(visit_fn *visit)
{
	char line[PATH_MAX], *slash;
	bool any = false;

	for (const char *at = results, *end; (end = strchr(at, '\n')); at = end + 1) {
		snprintf(line, sizeof(line), "%.*s", (int)(end - at), at);
		if ((slash = strrchr(line, '/'))) {
			*slash = '\0';
			any |= visit_folder(line, slash + 1, visit);
		}
	}
	return any;
}

void excused_before_child(void)
{
	int saved = errno;

	if (results && !has_children)
		visit_results(note_date);
	errno = saved;
}

static void before_fork(void)
{
	excused_before_child();
	has_children = true;
}

static void in_child(void)
{
	has_children = false;
}

pid_t excused_reaped(pid_t pid, int *status)
{
	int saved = errno;
	siginfo_t unused;

	if (!marks || pid <= 0 || !status)
		return pid;
	if (WIFEXITED(*status) && WEXITSTATUS(*status) && (!results || visit_results(claim))) {
		leave_mark("step");
		*status = results ? 0 : *status;
	}
	has_children = results && waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
	excused_before_child();
	errno = saved;
	return pid;
}

/* make runs no tests itself, so when it gives up, its parent must not take it for the runner. */
static void at_end_of_make(int status, void *unused)
{
	newest = at_start;
	if (status && getpid() == make && visit_results(claim))
		leave_mark("step");
}

void excused_init(bool is_make)
{
	const char *folder = getenv("CULPRIT_FENCE_MARKS");
	const char *patterns = getenv("CULPRIT_FENCE_RESULTS");

	marks = folder ? strdup(folder) : NULL;
	results = marks && patterns ? strdup(patterns) : NULL;
	if (results)
		pthread_atfork(before_fork, NULL, in_child);
	excused_before_child();
	at_start = newest;
	make = getpid();
	if (results && is_make)
		on_exit(at_end_of_make, NULL);
}
