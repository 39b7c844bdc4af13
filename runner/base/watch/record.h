/* What watched processes did, in the order in which they did it. It lasts for one run. */
#pragma once

#include "base/buf.h"

#include <sys/stat.h>

enum access_kind {
	ACCESS_BEGAN, /* a unit; `other` is the one that it came from, or 0 */
	ACCESS_BLIND, /* something could not be watched; `path` says what */
	ACCESS_READ,  /* opened for reading, which mapping needs too */
	ACCESS_RAN,
	ACCESS_MISSED, /* looked for, and not there */
	ACCESS_MADE,   /* created, emptied or put in place; `other` is 1 for a folder with its files
			*/
	ACCESS_EDITED, /* written, on top of what it held */
	ACCESS_REFUSED,
	ACCESS_BOUND,     /* `other` is the socket's inode */
	ACCESS_CONNECTED, /* `other` is the inode of the socket that listens, or 0 if unknown */
	ACCESS_ENSURED,   /* a folder or lock that it would have made was there already */
	ACCESS_ASKED,     /* whether it exists; `other` is 1 if one of the rules' `copiers` asks */
	ACCESS_LISTED,    /* a sticky folder; for any other, a read stands for that */
	ACCESS_WITHHELD,  /* asked for, and said to be absent (withheld.h) */
	ACCESS_NAMED,     /* `path` is as the call gave it, with links that led elsewhere */
	/* Missed or listed in a folder that lost an entry, whose path is `other` bytes long. */
	ACCESS_GONE,
	ACCESS_REMOVED, /* or moved away; `other` is 1 if the caller was told that it was absent */
};

/* Times are nanoseconds of Unix time. Zeroed for a file that does not exist. */
struct file_state {
	uint32_t mode;
	int32_t owner; /* -1 when unknown */
	int64_t size;
	int64_t modified, changed;
	int64_t born; /* 0 where the file system does not say */
};
/* Follows links. With a descriptor, `path` is "". */
struct file_state file_state_at(int fd, const char *path);
/* Of a symbolic link itself. */
struct file_state link_state(const char *path);
int64_t file_clock_now(void);
/* What a file would be dated now, which lags by up to a tick. */
int64_t file_date_now(void);

struct access {
	enum access_kind kind;
	uint64_t unit, other;
	int64_t at;
	struct file_state file; /* just before the call */
	const char *path;       /* with links resolved; or HOST:PORT, or @NAME of a socket */
};

uint64_t unit_id(const char *name);
/* Returns 0, or -1 when it could not be written whole. */
int record_append(int fd, const struct access *access);

struct record_reader {
	int fd;
	struct buf pending;
	size_t taken;
};

/* Makes an empty record. Returns 0, or -1 with errno set. */
int record_create(struct record_reader *reader, const char *path);
/* False when there is no more for now. The path lasts until the next call. */
bool record_next(struct record_reader *reader, struct access *access);
void record_rewind(struct record_reader *reader);
/* False once a keeper has failed to write to it. */
bool record_is_whole(const struct record_reader *reader);
void record_close(struct record_reader *reader);
