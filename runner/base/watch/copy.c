#include "base/watch/copy.h"

#include "base/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static bool copy_content(const char *from, const char *to, const struct stat *status)
{
	int source = open(from, O_RDONLY | O_CLOEXEC);
	int target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t sent;

	while ((sent = sendfile(target, source, NULL, 1 << 30)) > 0)
		;
	fchmod(target, status->st_mode);
	futimens(target, (struct timespec[]){status->st_atim, status->st_mtim});
	close(source);
	close(target);
	return sent == 0;
}

static bool copy_link(const char *from, const char *to)
{
	char *text = link_read(from);
	bool copied = text && symlink(text, to) == 0;

	free(text);
	return copied;
}

bool entry_copy(const char *from, const char *to)
{
	struct stat status;

	if (lstat(from, &status) != 0)
		return false;
	if (S_ISLNK(status.st_mode))
		return copy_link(from, to);
	if (S_ISDIR(status.st_mode))
		return mkdir(to, status.st_mode) == 0;
	return !S_ISREG(status.st_mode) || copy_content(from, to, &status);
}

bool link_replace_with_copy(const char *link, const char *file)
{
	char *temporary = xasprintf("%s.%d", link, (int)getpid());
	bool replaced = entry_copy(file, temporary) && rename(temporary, link) == 0;

	unlink(temporary);
	free(temporary);
	return replaced;
}
