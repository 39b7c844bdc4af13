#include "base/watch/record.h"

#include "base/strmap.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* An entry is the struct's own bytes and then the path, as only this program reads it. */
#define HEAD_SIZE offsetof(struct access, path)

static int64_t nanoseconds(struct statx_timestamp time)
{
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static struct file_state state_at(int fd, const char *path, int flags)
{
	struct statx status;

	if (statx(fd, path, flags, STATX_BASIC_STATS | STATX_BTIME, &status))
		return (struct file_state){0};
	return (struct file_state){
		.mode = status.stx_mode,
		.owner = (int32_t)status.stx_uid,
		.size = (int64_t)status.stx_size,
		.modified = nanoseconds(status.stx_mtime),
		.changed = nanoseconds(status.stx_ctime),
		.born = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
	};
}

struct file_state file_state_at(int fd, const char *path)
{
	return state_at(fd, path, *path ? 0 : AT_EMPTY_PATH);
}

struct file_state link_state(const char *path)
{
	return state_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
}

static int64_t nanoseconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t file_clock_now(void)
{
	return nanoseconds_on(CLOCK_REALTIME);
}

int64_t file_date_now(void)
{
	return nanoseconds_on(CLOCK_REALTIME_COARSE);
}

uint64_t unit_id(const char *name)
{
	return hash_bytes(HASH_START, span_of(name));
}

int record_append(int fd, const struct access *access)
{
	const char *path = access->path ? access->path : "";
	struct iovec parts[] = {{(void *)access, HEAD_SIZE}, {(void *)path, strlen(path) + 1}};

	return writev(fd, parts, 2) == (ssize_t)(HEAD_SIZE + parts[1].iov_len) ? 0 : -1;
}

int record_create(struct record_reader *reader, const char *path)
{
	*reader = (struct record_reader){
		.fd = open(path, O_RDONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
	return reader->fd < 0 ? -1 : 0;
}

bool record_next(struct record_reader *reader, struct access *access)
{
	for (;;) {
		struct span rest = span_from(buf_span(&reader->pending), reader->taken);
		const char *end = rest.len > HEAD_SIZE
					  ? memchr(rest.data + HEAD_SIZE, 0, rest.len - HEAD_SIZE)
					  : NULL;
		char chunk[65536];
		ssize_t got;

		if (end) {
			memcpy(access, rest.data, HEAD_SIZE);
			access->path = rest.data + HEAD_SIZE;
			reader->taken += (size_t)(end - rest.data) + 1;
			return true;
		}
		if ((got = read(reader->fd, chunk, sizeof(chunk))) <= 0)
			return false;
		buf_consume(&reader->pending, reader->taken);
		reader->taken = 0;
		buf_append(&reader->pending, chunk, (size_t)got);
	}
}

void record_rewind(struct record_reader *reader)
{
	lseek(reader->fd, 0, SEEK_SET);
	buf_release(&reader->pending);
	reader->taken = 0;
}

/* A keeper that cannot write removes the file, which needs no space. */
bool record_is_whole(const struct record_reader *reader)
{
	struct stat status;

	return fstat(reader->fd, &status) == 0 && status.st_nlink > 0;
}

void record_close(struct record_reader *reader)
{
	if (reader->fd >= 0)
		close(reader->fd);
	buf_release(&reader->pending);
	reader->fd = -1;
}
