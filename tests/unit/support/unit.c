#include "support/unit.h"

#include "base/files.h"

void assert_contains(const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		fail_msg("\"%s\" is not in \"%s\"", part, text ? text : "(null)");
}

char *temporary_folder(void)
{
	char *path =
		xasprintf("%s/unit-XXXXXX", env_lookup("TMPDIR") ? env_lookup("TMPDIR") : "/tmp");

	assert_non_null(mkdtemp(path));
	return path;
}

int seeded_below(uint64_t *state, int limit)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (int)((*state >> 33) % (uint64_t)limit);
}
