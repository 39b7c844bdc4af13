/*
 * The files that the script uses, so that the runner can tell whether the change chose a suite's
 * arguments. A note is the kind of use, the tag of the Python program that made it, a space and the
 * path.
 */
#undef _FORTIFY_SOURCE
#include "agents/takeover/takeover.h"

#include "agents/common/hash.h"
#include "agents/common/memo.h"
#include "agents/fence/fence.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char own_tag[16];
static char *const *arguments; /* NULL while no runner follows */
static bool is_git, is_shell;

static bool ends_with(const char *text, const char *end)
{
	size_t len = strlen(text);

	return len >= strlen(end) && strcmp(text + len - strlen(end), end) == 0;
}

void reads_init(char *const *argv)
{
	const char *name = program_invocation_short_name;

	arguments = argv;
	is_git = strcmp(name, "git") == 0;
	is_shell = ends_with(name, "sh") || (ends_with(name, "make") && strcmp(name, "cmake") != 0);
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

/* As are most of the programs and libraries, which each start notes again. */
static bool is_installed(const char *path)
{
	return path &&
	       (strncmp(path, "/usr/", strlen("/usr/")) == 0 ||
		strncmp(path, "/lib", strlen("/lib")) == 0) &&
	       !strstr(path, "-packages/");
}

static void note(enum use use, int folder, const char *path, const char *tag)
{
	char text[sizeof(own_tag) + 2 + PATH_MAX + PIPE_BUF], *end;
	enum memo_part part = is_installed(path) ? MEMO_START : MEMO_FILES;
	int saved = errno;
	uint64_t hash;

	*text = (char)use;
	end = stpcpy(stpcpy(text + 1, tag), " ");
	if (arguments && path && (*path == '/' || put_folder(end, folder))) {
		if (*path != '/')
			end = stpcpy(end + strlen(end), "/");
		memccpy(end, path, '\0', PIPE_BUF);
		text[PIPE_BUF - 1] = '\0';
		hash = hash_text(HASH_START, text);
		if (!memo_has(part, hash) && notes_send(text))
			memo_add(part, hash);
	}
	errno = saved;
}

/* Otherwise it goes to the runner, or nowhere. Both of those files outlive the script. */
static bool is_captured(int fd, const char *link)
{
	char target[PATH_MAX];
	struct stat file;
	uint64_t hash;
	ssize_t len;

	if (syscall(SYS_fstat, fd, &file) != 0)
		return false;
	if (!S_ISFIFO(file.st_mode) && !S_ISCHR(file.st_mode))
		return true;
	hash = hash_bytes(hash_text(HASH_START, "stream"), &file.st_dev, sizeof(file.st_dev));
	hash = hash_bytes(hash, &file.st_ino, sizeof(file.st_ino));
	if (memo_has(MEMO_START, hash) || (len = readlink(link, target, sizeof(target) - 1)) <= 0)
		return false;
	target[len] = '\0';
	if (strcmp(target, "/dev/null") != 0 && !ends_with(target, "/channel"))
		return true;
	memo_add(MEMO_START, hash);
	return false;
}

static bool output_is_captured(void)
{
	int saved = errno;
	bool found = is_captured(STDOUT_FILENO, "/proc/self/fd/1") ||
		     is_captured(STDERR_FILENO, "/proc/self/fd/2");

	errno = saved;
	return found;
}

static void note_date(int folder, const char *path)
{
	char tag[sizeof(own_tag)];
	struct stat file;
	int saved = errno;

	if (!is_installed(path) && syscall(SYS_newfstatat, folder, path, &file, 0) == 0 &&
	    S_ISREG(file.st_mode) &&
	    snprintf(tag, sizeof(tag), "%lld",
		     file.st_ctim.tv_sec * 1000LL + file.st_ctim.tv_nsec / 1000000) <
		    (int)sizeof(tag))
		note(USE_DATED, folder, path, tag);
	errno = saved;
}

/* A shell redirects its own output as it goes. */
static void note_read(int folder, const char *path)
{
	static int captured = -1;
	char pid[16];

	if (captured < 0 || is_shell)
		captured = output_is_captured();
	note(USE_READ, folder, path, own_tag);
	if (captured || is_shell)
		note_date(folder, path);
	if (captured)
		note(USE_CAPTURED, folder, path, own_tag);
	if (is_shell) {
		snprintf(pid, sizeof(pid), "%d", (int)getpid());
		note(USE_SOURCED, folder, path, pid);
	}
}

void program_starts(const char *program)
{
	note(USE_READ, AT_FDCWD, program, "");
	if (arguments && output_is_captured())
		note(USE_CAPTURED, AT_FDCWD, program, "");
}

static int note_library(struct dl_phdr_info *library, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	if (strchr(library->dlpi_name, '/') && library->dlpi_name != takeover_library &&
	    !strstr(library->dlpi_name, "/libc.so") && !strstr(library->dlpi_name, "/ld-linux"))
		note_read(AT_FDCWD, library->dlpi_name);
	return 0;
}

__attribute__((destructor)) static void note_libraries(void)
{
	if (arguments && !is_shell)
		dl_iterate_phdr(note_library, NULL);
}

static void note_git(void)
{
	char words[PIPE_BUF / 2] = "/";

	for (char *const *word = arguments + 1; *word; word++)
		snprintf(words + strlen(words), sizeof(words) - strlen(words), "%s\n", *word);
	note(USE_GIT, AT_FDCWD, words, "");
	if (output_is_captured())
		note(USE_CAPTURED_GIT, AT_FDCWD, words, "");
}

void reads_note_loaded(void)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const char *program = (const char *)getauxval(AT_EXECFN);

	if (is_git)
		note_git();
	if (!is_installed(program))
		note(USE_STARTED, AT_FDCWD, program, "");
	/* posix_spawn redirects after its caller has noted the program. */
	if (program && strncmp(program, "/usr/bin/", strlen("/usr/bin/")) != 0 &&
	    output_is_captured())
		note(USE_CAPTURED, AT_FDCWD, program, own_tag);
	note_libraries();
}

void reads_tag(const char *driver)
{
	snprintf(own_tag, sizeof(own_tag), "%.*s", (int)strcspn(driver, " "), driver);
}

/* A compiler reads hundreds of these for each file, and no checkout lies there. A package may. */
static bool is_of_system(const char *path)
{
	static const char *const folders[] = {"/usr/include/", "/usr/local/include/",
					      "/usr/lib",      "/usr/share/",
					      "/lib",          "/etc/",
					      "/proc/",        "/sys/",
					      "/dev/"};

	for (size_t i = 0; path && i < sizeof(folders) / sizeof(*folders); i++)
		if (strncmp(path, folders[i], strlen(folders[i])) == 0)
			return !strstr(path, "-packages/");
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
	if (!arguments || !path || is_of_system(path) || (is_git && !is_argument(path)))
		return;
	if (use == USE_READ)
		note_read(folder, path);
	else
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

EXPORT int __openat_2(int fd, const char *file, int oflag);
EXPORT int __openat_2(int fd, const char *file, int oflag)
{
	return openat(fd, file, oflag);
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

EXPORT FILE *freopen(const char *filename, const char *modes, FILE *stream)
{
	static FILE *(*real)(const char *, const char *, FILE *);

	if (!real)
		real = (FILE * (*)(const char *, const char *, FILE *)) dlsym(RTLD_NEXT, "freopen");
	if (*modes == 'r')
		reads_note_use(USE_READ, AT_FDCWD, filename);
	return real(filename, modes, stream);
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
EXPORT int __openat64_2(int fd, const char *file, int oflag) __attribute__((alias("__openat_2")));
EXPORT FILE *freopen64(const char *filename, const char *modes, FILE *stream)
	__attribute__((alias("freopen")));
