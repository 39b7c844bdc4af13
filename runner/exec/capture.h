/* A worker's output on its way to its log: bounded, redacted, and cut into attempts. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct log_file {
	int number;
	char *path;
	int fd;
	int64_t size; /* counts what is pending too */
	struct buf pending;
	int write_errno;
};

int log_open(struct log_file *log, const char *folder, int number, struct error *err);
int log_flush(struct log_file *log, struct error *err);
void log_close(struct log_file *log);

/* The output since the last cut. Past 4 MB, only its head and its tail are kept. */
struct capture {
	struct log_file *log; /* NULL: nothing is written */
	struct buf head, tail;
	int64_t dropped;
	size_t written; /* bytes of the head that are in the log */
	int64_t logged; /* their length there, after redaction */
};

struct excerpt {
	int log;
	int64_t offset, length;
	struct buf text; /* not redacted */
	bool truncated;
};

void capture_add(struct capture *capture, struct span bytes);
/* What came since the last cut, or the end of it if there was much. */
struct span capture_latest(const struct capture *capture);
/* Writes the whole lines so far, so that a long test's output can be followed. */
void capture_sync(struct capture *capture);
/* Writes the rest and starts afresh. The caller releases the text of `excerpt`, which may be NULL.
 */
void capture_cut(struct capture *capture, struct excerpt *excerpt);
void capture_release(struct capture *capture);
