/*
 * Giving a file another name, as `mv` and `ln` do. It counts as a read, like a copy, since nothing
 * shows afterwards which file the script read under that name.
 */
#include "agents/takeover/takeover.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A relative target starts from the link's folder. */
static void note_target(const char *target, int folder, const char *link)
{
	int len = *target != '/' && strrchr(link, '/') ? (int)(strrchr(link, '/') + 1 - link) : 0;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s%s", len, link, target);
	reads_note_use(USE_READ, folder, path);
}

/* Only what succeeded is noted, so the paths are valid. */
#define RENAME(name, parameters, arguments, note)                                                  \
	EXPORT int name parameters                                                                 \
	{                                                                                          \
		static __typeof__(name) *real;                                                     \
		int result;                                                                        \
                                                                                                   \
		if (!real)                                                                         \
			real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                        \
		result = real arguments;                                                           \
		if (result == 0)                                                                   \
			(note);                                                                    \
		return result;                                                                     \
	}

RENAME(rename, (const char *old, const char *new), (old, new),
       reads_note_use(USE_READ, AT_FDCWD, old))
RENAME(renameat, (int oldfd, const char *old, int newfd, const char *new), (oldfd, old, newfd, new),
       reads_note_use(USE_READ, oldfd, old))
RENAME(renameat2, (int oldfd, const char *old, int newfd, const char *new, unsigned flags),
       (oldfd, old, newfd, new, flags), reads_note_use(USE_READ, oldfd, old))
RENAME(link, (const char *from, const char *to), (from, to),
       reads_note_use(USE_READ, AT_FDCWD, from))
RENAME(linkat, (int fromfd, const char *from, int tofd, const char *to, int flags),
       (fromfd, from, tofd, to, flags), reads_note_use(USE_READ, fromfd, from))
RENAME(symlink, (const char *from, const char *to), (from, to), note_target(from, AT_FDCWD, to))
RENAME(symlinkat, (const char *from, int tofd, const char *to), (from, tofd, to),
       note_target(from, tofd, to))
