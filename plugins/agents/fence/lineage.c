/* What this process is to the runner: its command, a program behind wrappers, or a test's child. */
#include "agents/fence/fence.h"

#include "agents/common/channel.h"
#include "agents/common/hash.h"
#include "agents/common/memo.h"
#include "agents/common/programs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

pid_t lineage_describe(pid_t pid, bool *is_keeper)
{
	char text[128];
	const char *name_end;
	long fd, got;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	fd = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
	got = syscall(SYS_read, fd, text, sizeof(text) - 1);
	syscall(SYS_close, fd);
	text[got > 0 ? got : 0] = '\0';
	name_end = strrchr(text, ')');
	*is_keeper = name_end && strstr(text, " (culprit-keeper) ");
	return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

bool lineage_is_the_command(void)
{
	static pid_t described;
	static bool is_keeper;
	pid_t parent = getppid();

	/* A keeper is alone in its process group, and asking that is far cheaper than /proc. */
	if (getpgid(parent) == getpgrp())
		return false;
	if (parent != described)
		lineage_describe(parent, &is_keeper);
	described = parent;
	return is_keeper;
}

pid_t lineage_parent(pid_t pid)
{
	bool is_keeper;

	return lineage_describe(pid, &is_keeper);
}

static bool same_program(pid_t first, pid_t second)
{
	struct stat files[2];
	char link[64];

	for (int i = 0; i < 2; i++) {
		snprintf(link, sizeof(link), "/proc/%d/exe", i ? second : first);
		if (stat(link, &files[i]) != 0)
			return false;
	}
	return files[0].st_ino == files[1].st_ino && files[0].st_dev == files[1].st_dev;
}

/* Whether the process is the command, or a copy of it, when that is a runner of test programs. */
static bool is_runner(pid_t pid)
{
	bool is_keeper = false;
	pid_t command = pid;

	if (!carried_get("CULPRIT_FENCE_RUNNER"))
		return false;
	for (pid_t above = lineage_describe(pid, &is_keeper); above > 0;) {
		pid_t next = lineage_describe(above, &is_keeper);

		if (is_keeper)
			break;
		command = above;
		above = next;
	}
	return is_keeper && same_program(pid, command);
}

bool lineage_started_by_wrappers(void)
{
	bool is_keeper = lineage_is_the_command();

	for (pid_t pid = getppid(), above = 0;
	     !is_keeper && (program_is_wrapper(pid) || is_runner(pid));) {
		/* No other process gets the command's id while the script runs. */
		uint64_t is_command =
			hash_bytes(hash_text(HASH_START, "command"), &pid, sizeof(pid));

		if (memo_has(MEMO_START, is_command))
			return true;
		pid = above ? above : lineage_describe(pid, &is_keeper);
		if (pid <= 0)
			break;
		above = lineage_describe(pid, &is_keeper);
		if (is_keeper)
			memo_add(MEMO_START, is_command);
	}
	return is_keeper || channel_is_ranked();
}

bool lineage_is_among(const char *names)
{
	return program_is_among(getpid(), names);
}
