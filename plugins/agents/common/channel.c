#include "agents/common/channel.h"

#include "agents/common/lasting.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	STAMP_SIZE = 16,
	HEADER_SIZE = 1 + STAMP_SIZE + 8 + 14 + 4 + 1,
	PAYLOAD_LIMIT = 4000,
	MESSAGE_LIMIT = 1 << 20,
	/* Out of the way of tests that expect to get the lowest descriptors. */
	LOWEST_DESCRIPTOR = 200,
};

static struct {
	char *path;
	char stamp[STAMP_SIZE + 1];
	bool ranked;
	int rank;
	int fd;
	struct stat identity;
	pthread_mutex_t lock;
} channel = {.fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};

static int launcher_rank(void)
{
	static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK",
					    "SLURM_PROCID"};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		const char *value = getenv(names[i]);

		if (value)
			return (int)strtol(value, NULL, 10);
	}
	return 0;
}

static void unlock_in_child(void)
{
	pthread_mutex_init(&channel.lock, NULL);
}

void channel_init(void)
{
	const char *path = getenv("CULPRIT_CHANNEL"), *stamp = getenv("CULPRIT_STAMP");
	const char *ranked = getenv("CULPRIT_RANKED");

	if (!path || !stamp || strlen(stamp) != STAMP_SIZE)
		return;
	channel.path = lasting_copy(path);
	memcpy(channel.stamp, stamp, STAMP_SIZE);
	channel.ranked = ranked && *ranked == '1';
	channel.rank = channel.ranked ? launcher_rank() : 0;
	pthread_atfork(NULL, NULL, unlock_in_child);
}

void channel_hide(void)
{
	static const char *const names[] = {"CULPRIT_CHANNEL", "CULPRIT_STAMP", "CULPRIT_RANKED",
					    "CULPRIT_ON_TRUNK", "CULPRIT_SWITCHES"};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		unsetenv(names[i]);
}

int channel_rank(void)
{
	return channel.rank;
}

bool channel_is_ranked(void)
{
	return channel.ranked;
}

/* System calls are made directly, since an agent may stand in for libc's open and write. */
static bool ensure_open(void)
{
	struct stat now;
	int fd;

	if (channel.fd >= 0 && fstat(channel.fd, &now) == 0 &&
	    now.st_ino == channel.identity.st_ino && now.st_dev == channel.identity.st_dev)
		return true;
	/* Without O_NONBLOCK this would wait for ever once the runner is gone. */
	fd = (int)syscall(SYS_openat, AT_FDCWD, channel.path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	channel.fd = fd;
	if (fd < 0)
		return false;
	fcntl(fd, F_SETFL, 0);
	channel.fd = fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
	if (channel.fd < 0)
		channel.fd = fd;
	else
		close(fd);
	return fstat(channel.fd, &channel.identity) == 0;
}

static void put_hex(char *at, uint64_t value, int digits)
{
	for (; digits-- > 0; value >>= 4)
		at[digits] = "0123456789abcdef"[value & 15];
}

static void send_frame(char *frame, size_t payload, bool more)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	frame[0] = 0x1e;
	memcpy(frame + 1, channel.stamp, STAMP_SIZE);
	put_hex(frame + 1 + STAMP_SIZE, (unsigned)getpid(), 8);
	put_hex(frame + 1 + STAMP_SIZE + 8, (uint64_t)(now.tv_sec * 1000000 + now.tv_nsec / 1000),
		14);
	put_hex(frame + 1 + STAMP_SIZE + 8 + 14, payload, 4);
	frame[HEADER_SIZE - 1] = more ? '+' : '.';
	while (syscall(SYS_write, channel.fd, frame, HEADER_SIZE + payload) < 0 && errno == EINTR)
		;
}

static void send_frames(const char *head, const char *body, size_t left)
{
	char frame[HEADER_SIZE + PAYLOAD_LIMIT];
	size_t used = strnlen(head, PAYLOAD_LIMIT);

	memcpy(frame + HEADER_SIZE, head, used);
	do {
		size_t piece = left < PAYLOAD_LIMIT - used ? left : PAYLOAD_LIMIT - used;

		memcpy(frame + HEADER_SIZE + used, body, piece);
		body += piece;
		left -= piece;
		send_frame(frame, used + piece, left > 0);
		used = 0;
	} while (left > 0);
}

void channel_send(const char *head, const char *body, size_t body_len)
{
	int saved = errno;

	if (!channel.path)
		return;
	pthread_mutex_lock(&channel.lock);
	if (ensure_open())
		send_frames(head, body, body_len < MESSAGE_LIMIT ? body_len : MESSAGE_LIMIT);
	pthread_mutex_unlock(&channel.lock);
	errno = saved;
}

static void send_event(const char *name, const char *members)
{
	char head[64];

	snprintf(head, sizeof(head), "{\"event\":\"%s\",\"rank\":%d", name, channel.rank);
	channel_send(head, members, strlen(members));
}

void channel_send_hello(void)
{
	send_event("hello", "}");
}

void channel_send_exiting(void)
{
	send_event("exiting", "}");
}

void channel_send_fault(int code)
{
	char members[32];

	snprintf(members, sizeof(members), ",\"code\":%d}", code);
	send_event("fault", members);
}
