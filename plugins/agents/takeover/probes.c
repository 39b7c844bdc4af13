/*
 * Asking whether a file exists, as `[ -e FILE ]` does, or where a link leads. <sys/stat.h> is left
 * out, since each release of libc declares another set of its functions.
 */
#undef _FORTIFY_SOURCE
#include "agents/takeover/takeover.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Compilers and build tools ask for every source, and open those that they act on. */
static bool runs_scripts(void)
{
	static const char *const beginnings[] = {"python", "perl", "ruby"};
	static int known = -1;
	const char *name = program_invocation_short_name;
	size_t len;
	bool found;

	if (known >= 0)
		return known;
	/* Every program gets here, and fnmatch would cost it several pages. */
	len = strlen(name);
	found = (len >= 2 && strcmp(name + len - 2, "sh") == 0) || strcmp(name, "test") == 0 ||
		strcmp(name, "[") == 0 || strcmp(name, "node") == 0;
	for (size_t i = 0; i < sizeof(beginnings) / sizeof(*beginnings); i++)
		found |= strncmp(name, beginnings[i], strlen(beginnings[i])) == 0;
	known = found;
	return found;
}

/* CMake's scripts ask with access, and its check of dependencies with stat. */
static void note_access(int folder, const char *path)
{
	if (runs_scripts() || strcmp(program_invocation_short_name, "cmake") == 0)
		reads_note_use(USE_PROBED, folder, path);
}

/* Straight to the kernel, as dlsym does not find the names that libc only keeps for old programs.
 */
static int stat_noted(const char *path, void *out, int flags)
{
	if (runs_scripts())
		reads_note_use(USE_PROBED, AT_FDCWD, path);
	return (int)syscall(SYS_newfstatat, AT_FDCWD, path, out, flags);
}

/* The second is what a program calls if it was built for a glibc before 2.33. */
#define STAT(name, old_name, flags)                                                                \
	EXPORT int name(const char *path, void *out);                                              \
	EXPORT int name(const char *path, void *out)                                               \
	{                                                                                          \
		return stat_noted(path, out, flags);                                               \
	}                                                                                          \
	EXPORT int old_name(int form, const char *path, void *out);                                \
	EXPORT int old_name(int form, const char *path, void *out)                                 \
	{                                                                                          \
		(void)form;                                                                        \
		return stat_noted(path, out, flags);                                               \
	}

STAT(stat, __xstat, 0)
STAT(stat64, __xstat64, 0)
STAT(lstat, __lxstat, AT_SYMLINK_NOFOLLOW)
STAT(lstat64, __lxstat64, AT_SYMLINK_NOFOLLOW)

EXPORT int faccessat(int fd, const char *file, int type, int flag)
{
	static int (*real)(int, const char *, int, int);

	if (!real)
		real = (int (*)(int, const char *, int, int))dlsym(RTLD_NEXT, "faccessat");
	note_access(fd, file);
	return real(fd, file, type, flag);
}

EXPORT int access(const char *name, int type)
{
	note_access(AT_FDCWD, name);
	return (int)syscall(SYS_faccessat, AT_FDCWD, name, type);
}

EXPORT int euidaccess(const char *name, int type)
{
	return faccessat(AT_FDCWD, name, type, AT_EACCESS);
}

EXPORT int eaccess(const char *name, int type)
{
	return faccessat(AT_FDCWD, name, type, AT_EACCESS);
}

/* An allocator may call this as it starts, so the loader is not asked. */
EXPORT ssize_t readlinkat(int fd, const char *path, char *buf, size_t len)
{
	ssize_t got = syscall(SYS_readlinkat, fd, path, buf, len);

	if (got > 0)
		reads_note_use(USE_PROBED, fd, path);
	return got;
}

EXPORT ssize_t readlink(const char *path, char *buf, size_t len)
{
	return readlinkat(AT_FDCWD, path, buf, len);
}

/* Later paths start from the folder's real name, whichever link led there. */
EXPORT int chdir(const char *path)
{
	reads_note_use(USE_PROBED, AT_FDCWD, path);
	return (int)syscall(SYS_chdir, path);
}
