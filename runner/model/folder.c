#include "model/folder.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define ASIDE_NAME ".culprit-earlier"

static const char *const report_files[] = {"report.json", "junit.xml", "summary.md", "report.html",
					   NULL};

/* The number in a name such as 12.log, or 0. */
static int log_number(const char *name)
{
	size_t digits = strspn(name, "0123456789");

	return digits < 9 && strcmp(name + digits, ".log") == 0 ? (int)strtol(name, NULL, 10) : 0;
}

char *folder_log_path(const char *folder, int log)
{
	return xasprintf("%s/logs/%d.log", folder, log);
}

void folder_list_logs(const char *folder, struct intvec *numbers)
{
	char *logs = path_join(folder, "logs");
	struct strvec names = {0};

	dir_list(logs, &names);
	VEC_EACH (name, &names)
		if (log_number(*name))
			VEC_PUSH(numbers, log_number(*name));
	strvec_release(&names);
	free(logs);
}

int folder_next_log(const char *folder)
{
	struct intvec numbers = {0};
	int highest = 0;

	folder_list_logs(folder, &numbers);
	VEC_EACH (number, &numbers)
		highest = MAX(highest, *number);
	VEC_RELEASE(&numbers);
	return highest + 1;
}

static void remove_and_free(char *path)
{
	unlink(path);
	free(path);
}

bool folder_has_reports(const char *folder)
{
	for (const char *const *name = report_files; *name; name++)
		if (file_exists_in(folder, *name))
			return true;
	return false;
}

void folder_remove_reports(const char *folder)
{
	for (const char *const *name = report_files; *name; name++)
		remove_and_free(path_join(folder, *name));
}

void folder_name_results(const char *folder, struct strvec *paths)
{
	for (const char *const *name = report_files; *name; name++)
		strvec_push_owned(paths, path_join(folder, *name));
	strvec_push_owned(paths, path_join(folder, JOURNAL_NAME));
	strvec_push_owned(paths, path_join(folder, FILE_LIST_NAME));
	strvec_push_owned(paths, path_join(folder, "logs"));
}

static void remove_results(const char *folder)
{
	struct intvec numbers = {0};

	folder_list_logs(folder, &numbers);
	VEC_EACH (number, &numbers)
		remove_and_free(folder_log_path(folder, *number));
	VEC_RELEASE(&numbers);
	folder_remove_reports(folder);
	remove_and_free(path_join(folder, JOURNAL_NAME));
	remove_and_free(path_join(folder, FILE_LIST_NAME));
}

static void move_and_free(char *from, char *to)
{
	rename(from, to);
	free(from);
	free(to);
}

static void move_results(const char *from, const char *to)
{
	struct intvec numbers = {0};

	folder_list_logs(from, &numbers);
	move_and_free(path_join(from, JOURNAL_NAME), path_join(to, JOURNAL_NAME));
	move_and_free(path_join(from, FILE_LIST_NAME), path_join(to, FILE_LIST_NAME));
	VEC_EACH (number, &numbers)
		move_and_free(folder_log_path(from, *number), folder_log_path(to, *number));
	VEC_RELEASE(&numbers);
}

void folder_set_aside(struct folder *folder)
{
	char *aside = path_join(folder->path, ASIDE_NAME), *logs = path_join(aside, "logs");

	folder_remove_reports(folder->path);
	if (folder_journal_size(folder->path) && dir_create(logs, NULL) == 0) {
		move_results(folder->path, aside);
		folder->aside = xstrdup(aside);
	}
	remove_results(folder->path);
	free(logs);
	free(aside);
}

bool folder_bring_back(struct folder *folder)
{
	if (!folder->aside)
		return false;
	remove_results(folder->path);
	move_results(folder->aside, folder->path);
	return true;
}

int64_t folder_journal_size(const char *folder)
{
	char *path = path_join(folder, JOURNAL_NAME);
	struct stat status;
	int64_t size = stat(path, &status) == 0 ? status.st_size : 0;

	free(path);
	return size;
}

/* Without our journal beside it, a file with one of our names is somebody else's. */
static int check_ownership(const char *folder, const struct strvec *names, struct error *err)
{
	char *logs = path_join(folder, "logs");
	struct stat status;
	bool linked = lstat(logs, &status) == 0 && !S_ISDIR(status.st_mode);
	const char *foreign = linked ? "logs" : NULL;

	free(logs);
	if (!strvec_contains(names, JOURNAL_NAME)) {
		VEC_EACH (name, names)
			if (string_index(report_files, *name) >= 0)
				foreign = *name;
		if (folder_next_log(folder) > 1)
			foreign = "logs";
	}
	if (foreign)
		return error_set(
			err, ERR_USAGE,
			"%s holds %s, which culprit did not write and would replace; choose "
			"another folder with --out",
			folder, foreign);
	return 0;
}

static int prepare(const char *folder, bool keep, struct error *err)
{
	char *logs = path_join(folder, "logs"), *ignore = path_join(folder, ".gitignore");
	char *aside = path_join(folder, ASIDE_NAME);
	struct strvec names = {0};
	int rc;

	dir_list(folder, &names);
	rc = check_ownership(folder, &names, err);
	if (rc == 0 && !keep)
		remove_results(folder);
	/* Left by a run that was killed. */
	if (rc == 0)
		tree_remove(aside);
	/* Only in a folder of our own: elsewhere it would hide the user's files from git. */
	if (rc == 0 && names.len == 0)
		rc = file_write(ignore, span_of("*\n"), err);
	if (rc == 0)
		rc = dir_create(logs, err);
	strvec_release(&names);
	free(logs);
	free(ignore);
	free(aside);
	return rc;
}

int folder_claim(struct folder *folder, const char *path, bool keep, struct error *err)
{
	int rc = 0;

	*folder = (struct folder){.lock = -1};
	if (dir_create(path, err))
		return -1;
	folder->path = xstrdup(path);
	folder->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder->lock < 0)
		rc = error_errno(err, "cannot open the folder %s", path);
	/* Other errors mean a file system without locks, which is no reason to stop. */
	else if (flock(folder->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		rc = error_set(err, ERR_USAGE,
			       "another culprit is writing to %s; choose another folder with --out",
			       path);
	else
		rc = prepare(path, keep, err);
	if (rc)
		folder_release(folder);
	return rc;
}

void folder_release(struct folder *folder)
{
	if (folder->aside)
		tree_remove(folder->aside);
	if (folder->path && folder->lock >= 0)
		close(folder->lock);
	free(folder->aside);
	free(folder->path);
	*folder = (struct folder){.lock = -1};
}

static int open_regular(int dir, const char *name)
{
	int fd = openat(dir, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;

	if (fd >= 0 && (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))) {
		close(fd);
		errno = EINVAL;
		return -1;
	}
	return fd;
}

int folder_load(const char *folder, struct results *results, struct error *err)
{
	char *path = path_join(folder, JOURNAL_NAME);
	int fd = open_regular(AT_FDCWD, path);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	int rc;

	if (stream) {
		rc = journal_read(stream, path, results, err);
		fclose(stream);
	} else {
		rc = error_set(
			err, ERR_USAGE, "%s is not a results folder: %s: %s", folder, JOURNAL_NAME,
			errno == ELOOP || errno == EINVAL ? "not a regular file" : strerror(errno));
	}
	free(path);
	return rc;
}

int folder_open_log(const char *folder, int log)
{
	char *logs = path_join(folder, "logs"), *name = xasprintf("%d.log", log);
	int dir = open(logs, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	int fd = dir < 0 ? -1 : open_regular(dir, name);

	if (dir >= 0)
		close(dir);
	free(logs);
	free(name);
	return fd;
}

static void read_range(int fd, int64_t offset, size_t len, struct buf *out)
{
	while (len) {
		char chunk[16384];
		ssize_t got = pread(fd, chunk, MIN(len, sizeof(chunk)), offset);

		if (got <= 0)
			return;
		buf_append(out, chunk, (size_t)got);
		offset += got;
		len -= (size_t)got;
	}
}

void folder_read_output(const char *folder, const struct attempt *attempt, size_t limit,
			struct buf *out)
{
	size_t length = (size_t)attempt->log_length, head = limit / 4, tail = limit - head;
	int fd = folder && attempt->log && length ? folder_open_log(folder, attempt->log) : -1;

	if (fd < 0)
		return;
	if (length <= limit) {
		read_range(fd, attempt->log_offset, length, out);
	} else if (attempt->log_offset <= INT64_MAX - attempt->log_length) {
		read_range(fd, attempt->log_offset, head, out);
		buf_printf(out, "\n[culprit: %zu bytes left out]\n", length - limit);
		read_range(fd, attempt->log_offset + (int64_t)(length - tail), tail, out);
	}
	close(fd);
}
