/*
 * Telling the runner something without waking it. A note goes into a pipe that the runner empties
 * before it acts. A child of vfork gets here, so nothing allocates.
 */
#include "agents/takeover/takeover.h"

#include "agents/common/memo.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *folder_name;

const char *notes_path(char *out, const char *name)
{
	size_t len = (size_t)(strrchr(takeover_library, '/') + 1 - takeover_library);

	stpcpy(stpcpy(stpcpy(mempcpy(out, takeover_library, len), folder_name), "/"), name);
	return out;
}

static long open_beside(const char *name)
{
	char path[NOTES_PATH_BYTES];

	return syscall(SYS_openat, AT_FDCWD, notes_path(path, name),
		       O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

bool notes_init(const char *socket_name)
{
	long fd, size;
	void *shared;

	folder_name = socket_name;
	if ((fd = open_beside("told")) < 0)
		return false;
	size = syscall(SYS_lseek, fd, 0L, SEEK_END);
	shared = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, (int)fd, 0);
	syscall(SYS_close, fd);
	if (shared != MAP_FAILED)
		memo_share(shared, (size_t)size);
	return true;
}

/* Opened for reading too, so that a runner which has gone causes no SIGPIPE. */
bool notes_send(const char *note)
{
	size_t size = strlen(note) + 1;
	long fd = size <= PIPE_BUF ? open_beside("notes") : -1, sent;

	if (fd < 0)
		return false;
	do
		sent = syscall(SYS_write, fd, note, size);
	while (sent < 0 && errno == EAGAIN && ask_to_read_notes());
	syscall(SYS_close, fd);
	return sent > 0;
}
