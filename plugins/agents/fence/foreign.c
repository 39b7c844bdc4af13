/* A trunk run that uses the change's code would make every regression look broken on trunk. */
#include "agents/fence/fence.h"

#include "agents/common/channel.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char change_root[PATH_MAX], trunk_root[PATH_MAX];
static bool watching;

static bool is_below(const char *path, const char *root)
{
	size_t len = strlen(root);

	return len > 0 && strncmp(path, root, len) == 0 && path[len] == '/';
}

static bool holds(const char *folder, size_t len, const char *name)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%.*s/%s", (int)len, folder, name);
	return access(path, F_OK) == 0;
}

/* Environments of third-party packages, and the folder that this library was unpacked into. */
static bool is_installed(const char *path)
{
	const char *slash = path + strlen(change_root);

	while ((slash = strchr(slash + 1, '/'))) {
		size_t len = (size_t)(slash - path);

		if (holds(path, len, "pyvenv.cfg") || holds(path, len, "conda-meta") ||
		    holds(path, len, "fence.so"))
			return true;
	}
	return false;
}

static void check(const char *path)
{
	char real[PATH_MAX];
	int saved = errno;

	if (watching && path && *path && realpath(path, real) && is_below(real, change_root) &&
	    !is_below(real, trunk_root) && !is_installed(real)) {
		watching = false;
		channel_send_foreign(real);
	}
	errno = saved;
}

static int check_library(struct dl_phdr_info *info, size_t size, void *unused)
{
	check(info->dlpi_name);
	return 0;
}

void foreign_check_libraries(void)
{
	static unsigned long long looked_at;

	if (!watching || libraries_loaded() == looked_at)
		return;
	looked_at = libraries_loaded();
	dl_iterate_phdr(check_library, NULL);
}

static bool is_code(const char *path)
{
	static const char suffixes[] = ".py.pyc.sh.bash.pl.rb.js.lua.jl.cmake.so"
				       ".cu.cuh.hip.cl.ptx.cubin.fatbin.c.cc.cpp.h.hpp.";
	const char *suffix = strrchr(path, '.'), *at = suffixes;

	while (suffix && suffix[1] && (at = strstr(at, suffix))) {
		at += strlen(suffix);
		if (*at == '.')
			return true;
	}
	/* An interpreter's script need not have a suffix. */
	return fence_arguments[0] && fence_arguments[1] && strcmp(path, fence_arguments[1]) == 0;
}

void foreign_check_opened(const char *path)
{
	if (watching && is_code(path))
		check(path);
}

void foreign_init(void)
{
	const char *change = getenv("CULPRIT_FOREIGN_ROOT"), *trunk = getenv("CULPRIT_ROOT");

	watching = change && realpath(change, change_root);
	if (!watching)
		return;
	/* When the change lies inside trunk's tree, being inside that tree excuses nothing. */
	if (!trunk || !realpath(trunk, trunk_root) || is_below(change_root, trunk_root))
		*trunk_root = '\0';
	check("/proc/self/exe");
	check((const char *)getauxval(AT_EXECFN)); // NOLINT(performance-no-int-to-ptr)
	foreign_check_libraries();
}
