/* lit gives its tests only a few variables. LD_PRELOAD is among them, but ours are not. */
#include "agents/fence/fence.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Before the other constructors, which read them. */
__attribute__((constructor(101))) static void take_runners_variables(void)
{
	char path[32], *entry = NULL;
	bool is_runners = false;
	size_t room = 0;
	FILE *parents;

	if (getenv("CULPRIT_FENCE"))
		return;
	snprintf(path, sizeof(path), "/proc/%d/environ", getppid());
	if (!(parents = fopen(path, "re")))
		return;
	while (!is_runners && getdelim(&entry, &room, '\0', parents) > 0)
		is_runners = strcmp(entry, "CULPRIT_FENCE_RUNNER=1") == 0;
	rewind(parents);
	while (is_runners && getdelim(&entry, &room, '\0', parents) > 0) {
		char *value = strchr(entry, '=');

		if (!value || strncmp(entry, "CULPRIT_", strlen("CULPRIT_")) != 0)
			continue;
		*value = '\0';
		setenv(entry, value + 1, 0);
	}
	fclose(parents);
	free(entry);
}
