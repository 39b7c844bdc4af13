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
