#include "base/watch/place.h"

#include "base/files.h"
#include "base/watch/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	MOST_LINKS = 8
};

/* The same path in a form that means the same in this process. */
static char *seen_from_here(pid_t thread, int folder, const char *name)
{
	const char *rest;

	if ((rest = path_below(name, "/proc/self")) ||
	    (rest = path_below(name, "/proc/thread-self")))
		return xasprintf("/proc/%d/%s", thread, rest);
	if ((rest = path_below(name, "/dev/fd")))
		return xasprintf("/proc/%d/fd/%s", thread, rest);
	if (*name == '/')
		return xstrdup(name);
	if (folder == AT_FDCWD)
		return xasprintf("/proc/%d/cwd/%s", thread, name);
	return xasprintf("/proc/%d/fd/%d%s%s", thread, folder, *name ? "/" : "", name);
}

/* With no link and no dots in it, a path is its own real name, which is slow to ask of /proc. */
static int open_if_real(const char *path)
{
	static bool refused;
	const uint64_t how[] = {O_PATH | O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS};
	int fd;

	errno = 0;
	if (refused || string_starts(path, "/proc/") || strstr(path, "//") || strstr(path, "/./") ||
	    strstr(path, "/..") || string_ends(path, "/.") || string_ends(path, "/"))
		return -1;
	fd = (int)syscall(SYS_openat2, AT_FDCWD, path, how, sizeof(how));
	refused = fd < 0 && (errno == ENOSYS || errno == EPERM);
	return fd;
}

static bool find_existing(struct place *place, const char *path, bool follow)
{
	int fd = open_if_real(path);
	char link[32];
	ssize_t len;

	if (fd >= 0) {
		snprintf(place->path, sizeof(place->path), "%s", path);
	} else if (errno == ENOENT ||
		   (fd = open(path, O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW))) < 0) {
		return false;
	} else {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
		len = readlink(link, place->path, sizeof(place->path) - 1);
		place->path[MAX(len, 0)] = '\0';
	}
	place->file = file_state_at(fd, "");
	place->has_folder = true;
	close(fd);
	return true;
}

/* Resolves as much of the path as exists. */
static void find_missing(struct place *place, char *path)
{
	char *cut = path + strlen(path), *slash;
	size_t len;

	while (cut > path + 1 && cut[-1] == '/')
		*--cut = '\0';
	*place->path = '\0';
	while ((slash = memrchr(path, '/', (size_t)(cut - path)))) {
		bool found;

		*slash = '\0';
		found = find_existing(place, *path ? path : "/", true);
		*slash = '/';
		if (found)
			break;
		cut = slash;
	}
	len = strlen(place->path);
	place->existing_len = len;
	place->existing = len ? place->file : (struct file_state){0};
	len -= len == 1;
	if (slash && *place->path)
		snprintf(place->path + len, sizeof(place->path) - len, "%s", slash);
	place->has_folder = !*cut;
	place->file = (struct file_state){0};
}

bool place_find(struct place *place, pid_t thread, int folder, const char *name, bool follow)
{
	char *path = seen_from_here(thread, folder, name);

	for (int links = 0; !find_existing(place, path, follow); links++) {
		char target[PATH_MAX] = "", *parent;

		/* Creating a file through a link that leads nowhere creates its target. */
		if (links == MOST_LINKS || readlink(path, target, sizeof(target) - 1) <= 0) {
			find_missing(place, path);
			break;
		}
		parent = path_parent(path);
		string_replace(&path, path_join(parent, target));
		free(parent);
	}
	free(path);
	return *place->path == '/' && !string_ends(place->path, " (deleted)");
}

char *place_full_name(pid_t thread, int folder, const char *name)
{
	char link[64], *start, *full;

	if (*name == '/')
		return xstrdup(name);
	if (folder == AT_FDCWD)
		snprintf(link, sizeof(link), "/proc/%d/cwd", thread);
	else
		snprintf(link, sizeof(link), "/proc/%d/fd/%d", thread, folder);
	start = link_read(link);
	full = string_starts(start, "/") ? path_join(start, name) : NULL;
	free(start);
	return full;
}
