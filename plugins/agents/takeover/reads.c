/*
 * The files that the script uses, so that the runner can tell whether the change chose a suite's
 * arguments. A note is the kind of use, the tag of the Python program that made it, a space and the
 * path.
 */
#undef _FORTIFY_SOURCE
#include "agents/takeover/takeover.h"

#include "agents/common/hash.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char own_tag[16];
static char *const *arguments; /* NULL while no runner follows */
static bool is_git;

void reads_init(char *const *argv)
{
	arguments = argv;
	is_git = strcmp(program_invocation_short_name, "git") == 0;
}

static bool put_folder(char *out, int folder)
{
	char link[32];
	ssize_t len;

	if (folder == AT_FDCWD)
		return getcwd(out, PATH_MAX);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", folder);
	len = readlink(link, out, PATH_MAX - 1);
	out[len > 0 ? len : 0] = '\0';
	return len > 0;
}

static void note(enum use use, int folder, const char *path, const char *tag)
{
	char text[sizeof(own_tag) + 2 + PATH_MAX + PIPE_BUF], *end;
	int saved = errno;
	uint64_t hash;

	*text = (char)use;
	end = stpcpy(stpcpy(text + 1, tag), " ");
	if (arguments && path && (*path == '/' || put_folder(end, folder))) {
		if (*path != '/')
			end = stpcpy(end + strlen(end), "/");
		memccpy(end, path, '\0', PIPE_BUF);
		text[PIPE_BUF - 1] = '\0';
		hash = hash_bytes(HASH_START, text, strlen(text));
		if (!notes_are_told(TOPIC_FILE, hash) && notes_send(text))
			notes_mark_told(TOPIC_FILE, hash);
	}
	errno = saved;
}

void reads_note(const char *program)
{
	note(USE_READ, AT_FDCWD, program, "");
}

void reads_tag(const char *driver)
{
	snprintf(own_tag, sizeof(own_tag), "%.*s", (int)strcspn(driver, " "), driver);
}

/* A compiler reads hundreds of these for each file, and no checkout lies there. */
static bool is_of_system(const char *path)
{
	static const char *const folders[] = {"/usr/include/", "/usr/local/include/",
					      "/usr/lib",      "/usr/share/",
					      "/lib",          "/etc/",
					      "/proc/",        "/sys/",
					      "/dev/"};

	for (size_t i = 0; path && i < sizeof(folders) / sizeof(*folders); i++)
		if (strncmp(path, folders[i], strlen(folders[i])) == 0)
			return true;
	return false;
}

static bool is_argument(const char *path)
{
	for (char *const *word = arguments; *word; word++)
		if (strcmp(*word, path) == 0)
			return true;
	return false;
}

void reads_note_use(enum use use, int folder, const char *path)
{
	/* Git goes through the whole checkout just to compare it with its index. */
	if (path && !is_of_system(path) && (!is_git || is_argument(path)))
		note(use, folder, path, own_tag);
}

static int open_noted(int folder, const char *path, int flags, va_list more)
{
	static int (*real)(int, const char *, int, ...);
	int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(more, int) : 0;

	if (!real)
		real = (int (*)(int, const char *, int, ...))dlsym(RTLD_NEXT, "openat");
	if ((flags & O_ACCMODE) != O_WRONLY && !(flags & (O_TRUNC | O_EXCL)))
		reads_note_use(flags & O_DIRECTORY ? USE_LISTED : USE_READ, folder, path);
	return real(folder, path, flags, mode);
}

EXPORT int open(const char *file, int oflag, ...)
{
	va_list more;
	int fd;

	va_start(more, oflag);
	fd = open_noted(AT_FDCWD, file, oflag, more);
	va_end(more);
	return fd;
}

EXPORT int openat(int fd, const char *file, int oflag, ...)
{
	va_list more;

	va_start(more, oflag);
	fd = open_noted(fd, file, oflag, more);
	va_end(more);
	return fd;
}

EXPORT int __open_2(const char *file, int oflag);
EXPORT int __open_2(const char *file, int oflag)
{
	return open(file, oflag);
}

EXPORT FILE *fopen(const char *filename, const char *modes)
{
	static FILE *(*real)(const char *, const char *);

	if (!real)
		real = (FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen");
	if (*modes == 'r')
		reads_note_use(USE_READ, AT_FDCWD, filename);
	return real(filename, modes);
}

EXPORT DIR *opendir(const char *name)
{
	static DIR *(*real)(const char *);

	if (!real)
		real = (DIR * (*)(const char *)) dlsym(RTLD_NEXT, "opendir");
	reads_note_use(USE_LISTED, AT_FDCWD, name);
	return real(name);
}

EXPORT int open64(const char *file, int oflag, ...) __attribute__((alias("open")));
EXPORT int openat64(int fd, const char *file, int oflag, ...) __attribute__((alias("openat")));
EXPORT int __open64_2(const char *file, int oflag) __attribute__((alias("__open_2")));
EXPORT FILE *fopen64(const char *filename, const char *modes) __attribute__((alias("fopen")));
