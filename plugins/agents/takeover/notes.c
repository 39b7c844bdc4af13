/*
 * Telling the runner something without waking it. A note goes into a pipe that the runner empties
 * before it acts, and the script's processes share a table of what has been told. The table may
 * forget, which only has a thing told again. A child of vfork gets here, so nothing allocates.
 */
#include "agents/takeover/takeover.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	WAYS = 8,
	/* Each program looks up all its variables, so these are kept to few pages. */
	START_ROWS = 256
};

static _Atomic uint64_t (*table)[WAYS];
static size_t rows;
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
	rows = (size_t)size / sizeof(*table);
	if (shared != MAP_FAILED && rows > START_ROWS)
		table = shared;
	return true;
}

static _Atomic uint64_t *row_of(enum topic topic, uint64_t hash)
{
	size_t place = hash ^ hash >> 32;

	return table[topic == TOPIC_START ? place % START_ROWS
					  : START_ROWS + place % (rows - START_ROWS)];
}

bool notes_are_told(enum topic topic, uint64_t hash)
{
	for (int way = 0; table && way < WAYS; way++)
		if (row_of(topic, hash)[way] == (hash | 1))
			return true;
	return false;
}

void notes_mark_told(enum topic topic, uint64_t hash)
{
	_Atomic uint64_t *row = table ? row_of(topic, hash) : NULL;
	size_t way = 0;

	if (!row || notes_are_told(topic, hash))
		return;
	while (way < WAYS && row[way])
		way++;
	row[way < WAYS ? way : (hash >> 24 ^ (size_t)getpid()) % WAYS] = hash | 1;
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
