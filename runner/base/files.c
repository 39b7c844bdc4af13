#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read(const char *path, size_t limit, struct buf *out, struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t total = 0;
	int rc = 0;

	if (fd < 0)
		return error_errno(err, "cannot read %s", path);
	while (rc == 0) {
		char chunk[65536];
		ssize_t got = read(fd, chunk, sizeof(chunk));

		if (got == 0)
			break;
		if (got < 0) {
			rc = errno == EINTR ? 0 : error_errno(err, "cannot read %s", path);
			continue;
		}
		total += (size_t)got;
		if (total > limit)
			rc = error_set(err, ERR_USAGE, "%s is larger than the limit of %zu bytes",
				       path, limit);
		else
			buf_append(out, chunk, (size_t)got);
	}
	close(fd);
	return rc;
}

int fd_write_all(int fd, struct span bytes)
{
	while (bytes.len) {
		ssize_t written = write(fd, bytes.data, bytes.len);

		if (written < 0 && errno != EINTR)
			return -1;
		bytes = span_from(bytes, (size_t)MAX(written, 0));
	}
	return 0;
}

static void new_file_release(struct new_file *file)
{
	free(file->path);
	free(file->temporary);
	*file = (struct new_file){0};
}

int new_file_open(struct new_file *file, const char *path, struct error *err)
{
	struct stat existing;

	*file = (struct new_file){.path = xstrdup(path)};
	/* Renaming over a device or a pipe, such as /dev/null, would destroy it. */
	if (lstat(path, &existing) != 0 || S_ISREG(existing.st_mode) || S_ISLNK(existing.st_mode)) {
		file->temporary = xasprintf("%s.%d.partial", path, (int)getpid());
		unlink(file->temporary);
	}
	file->stream = file->temporary ? fopen(file->temporary, "wxe") : fopen(path, "we");
	if (file->stream)
		return 0;
	error_format_errno(err, "cannot write %s", path);
	new_file_release(file);
	return -1;
}

int new_file_commit(struct new_file *file, struct error *err)
{
	bool failed = ferror(file->stream);
	int rc = 0;

	failed |= fclose(file->stream) != 0;
	if (failed || (file->temporary && rename(file->temporary, file->path) != 0)) {
		rc = error_errno(err, "cannot write %s", file->path);
		if (file->temporary)
			unlink(file->temporary);
	}
	new_file_release(file);
	return rc;
}

int file_write(const char *path, struct span bytes, struct error *err)
{
	struct new_file file;

	if (new_file_open(&file, path, err))
		return -1;
	if (bytes.len)
		fwrite(bytes.data, 1, bytes.len, file.stream);
	return new_file_commit(&file, err);
}

void file_read_text(const char *path, size_t limit, struct buf *out)
{
	struct buf text = {0};
	struct stat status;

	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	    file_read(path, limit, &text, NULL) == 0 && strlen(buf_string(&text)) == text.len)
		buf_printf(out, "%s\n", buf_string(&text));
	buf_release(&text);
}

bool file_exists(const char *path)
{
	return access(path, F_OK) == 0;
}

bool file_exists_in(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	bool found = file_exists(path);

	free(path);
	return found;
}

bool dir_exists(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int dir_create(const char *path, struct error *err)
{
	char *partial = xstrdup(path);
	int rc = 0;

	for (size_t end = 1; rc == 0 && end <= strlen(path); end++) {
		if (path[end] != '/' && path[end] != '\0')
			continue;
		partial[end] = '\0';
		if (!dir_exists(partial) && mkdir(partial, 0777) != 0 &&
		    (errno != EEXIST || !dir_exists(partial)))
			rc = error_errno(err, "cannot create the folder %s", partial);
		partial[end] = path[end];
	}
	free(partial);
	return rc;
}

void dir_list(const char *path, struct strvec *names)
{
	DIR *dir = opendir(path);
	const struct dirent *entry;

	if (!dir)
		return;
	while ((entry = readdir(dir)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			strvec_push(names, entry->d_name);
	closedir(dir);
	strvec_sort(names);
}

/* Only folders are compared with `device`: on an overlay, files have that of their layer. */
static void remove_on(const char *path, const dev_t *device)
{
	struct strvec names = {0};
	struct stat status;

	if (unlink(path) == 0 || lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
	    (device && status.st_dev != *device))
		return;
	if ((status.st_mode & S_IRWXU) != S_IRWXU)
		chmod(path, status.st_mode | S_IRWXU);
	dir_list(path, &names);
	VEC_EACH (name, &names) {
		char *entry = path_join(path, *name);

		remove_on(entry, &status.st_dev);
		free(entry);
	}
	strvec_release(&names);
	rmdir(path);
}

void tree_remove(const char *path)
{
	remove_on(path, NULL);
}

char *path_join(const char *dir, const char *name)
{
	if (!dir || !*dir || name[0] == '/')
		return xasprintf("%s", name);
	return xasprintf("%s%s%s", dir, !*name || string_ends(dir, "/") ? "" : "/", name);
}

bool same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

char *link_read(const char *path)
{
	char target[PATH_MAX];
	ssize_t len = readlink(path, target, sizeof(target));

	return len > 0 ? xstrndup(target, (size_t)len) : NULL;
}

char *path_absolute(const char *path)
{
	char *resolved = realpath(path, NULL);
	char *cwd, *joined;
	struct buf clean = {0};
	struct span rest, part;

	if (resolved)
		return resolved;
	cwd = getcwd(NULL, 0);
	joined = path_join(cwd, path);
	for (rest = span_of(joined); span_split(&rest, '/', &part);) {
		if (span_equals(part, "..") && clean.len)
			buf_truncate(&clean, (size_t)(path_name(clean.data) - clean.data) - 1);
		else if (part.len && !span_equals(part, ".") && !span_equals(part, ".."))
			buf_printf(&clean, "/%.*s", SPAN_ARGS(part));
	}
	free(cwd);
	free(joined);
	buf_puts(&clean, clean.len ? "" : "/");
	return buf_detach(&clean);
}

char *path_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? xstrndup(path, MAX((size_t)(slash - path), 1)) : xstrndup(".", 1);
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *path_below(const char *path, const char *dir)
{
	const char *rest = dir ? string_after(path, dir) : NULL;

	if (!rest || (*rest && *rest != '/' && !string_ends(dir, "/")))
		return NULL;
	return rest + strspn(rest, "/");
}

static char *if_executable(const char *cwd, char *relative)
{
	char *path = path_join(cwd, relative);

	free(relative);
	if (access(path, X_OK) == 0 && !dir_exists(path))
		return path;
	free(path);
	return NULL;
}

char *program_find(const char *name, const char *search_path, const char *cwd)
{
	struct span rest, dir;
	char *found = NULL;

	if (strchr(name, '/'))
		return if_executable(cwd, xstrdup(name));
	if (!search_path)
		search_path = getenv("PATH");
	rest = span_of(search_path ? search_path : "/usr/local/bin:/usr/bin:/bin");
	while (!found && span_split(&rest, ':', &dir))
		found = if_executable(
			cwd, xasprintf("%s%.*s/%s", dir.len ? "" : ".", SPAN_ARGS(dir), name));
	return found;
}

void files_matching(const char *dir, const char *pattern, struct strvec *paths)
{
	struct buf full = {0};
	glob_t found = {0};

	if (*pattern != '/') {
		for (const char *at = dir; *at; at++)
			buf_printf(&full, "%s%c", strchr("*?[{\\", *at) ? "\\" : "", *at);
		buf_putc(&full, '/');
	}
	buf_puts(&full, pattern);
	if (glob(buf_string(&full), GLOB_BRACE, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (!dir_exists(found.gl_pathv[i]))
				strvec_push_unique(paths, found.gl_pathv[i]);
	globfree(&found);
	buf_release(&full);
}
