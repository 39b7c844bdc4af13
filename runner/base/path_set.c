#include "base/path_set.h"

#include "base/text.h"

#include <limits.h>

static bool covers(const char *pattern, const char *path)
{
	size_t len = strlen(pattern);
	char below[PATH_MAX + 3];

	if (!len || len > PATH_MAX || strncmp(pattern, path, strcspn(pattern, "*?")) != 0)
		return false;
	memcpy(mempcpy(below, pattern, len), "/*", 3);
	return wildcard_matches(pattern, path) || wildcard_matches(below, path);
}

bool path_set_has(const struct strvec *patterns, const char *path)
{
	for (size_t i = patterns->len; i-- > 0;) {
		bool excludes = patterns->items[i][0] == '!';

		if (covers(patterns->items[i] + excludes, path))
			return !excludes;
	}
	return false;
}
