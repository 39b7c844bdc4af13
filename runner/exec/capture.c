#include "exec/capture.h"

#include "base/files.h"
#include "base/secrets.h"
#include "model/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
	HEAD_BYTES = 2 << 20,
	TAIL_BYTES = 2 << 20,
	FLUSH_BYTES = 1 << 16,
	LONG_LINE = 1 << 14
};

int log_open(struct log_file *log, const char *folder, int number, struct error *err)
{
	*log = (struct log_file){.number = number, .path = folder_log_path(folder, number)};
	log->fd = open(log->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (log->fd >= 0)
		return 0;
	error_format_errno(err, "cannot write %s", log->path);
	log_close(log);
	return -1;
}

int log_flush(struct log_file *log, struct error *err)
{
	if (!log->write_errno && fd_write_all(log->fd, buf_span(&log->pending)) != 0)
		log->write_errno = errno;
	buf_truncate(&log->pending, 0);
	errno = log->write_errno;
	return log->write_errno ? error_errno(err, "cannot write %s", log->path) : 0;
}

void log_close(struct log_file *log)
{
	if (log->fd >= 0)
		close(log->fd);
	buf_release(&log->pending);
	string_replace(&log->path, NULL);
}

static void write_head_up_to(struct capture *capture, size_t end)
{
	struct log_file *log = capture->log;
	struct buf redacted = {0};

	if (!log || end <= capture->written)
		return;
	buf_append(&redacted, capture->head.data + capture->written, end - capture->written);
	secrets_redact(&redacted);
	buf_add(&log->pending, buf_span(&redacted));
	log->size += (int64_t)redacted.len;
	capture->logged += (int64_t)redacted.len;
	capture->written = end;
	buf_release(&redacted);
	if (log->pending.len >= FLUSH_BYTES) {
		log_flush(log, NULL);
		buf_release(&log->pending);
	}
}

static void drop_from_tail(struct capture *capture, size_t len)
{
	capture->dropped += (int64_t)len;
	buf_consume(&capture->tail, len);
}

void capture_add(struct capture *capture, struct span bytes)
{
	size_t for_head = MIN(bytes.len, HEAD_BYTES - capture->head.len);

	buf_append(&capture->head, bytes.data, for_head);
	if (for_head == bytes.len)
		return;
	if (capture->tail.len + bytes.len >= 2 * TAIL_BYTES && capture->tail.len > TAIL_BYTES)
		drop_from_tail(capture, capture->tail.len - TAIL_BYTES);
	buf_add(&capture->tail, span_from(bytes, for_head));
}

struct span capture_latest(const struct capture *capture)
{
	return buf_span(capture->tail.len ? &capture->tail : &capture->head);
}

static size_t whole_lines(const struct buf *text)
{
	const char *newline = text->len ? memrchr(text->data, '\n', text->len) : NULL;

	return newline ? (size_t)(newline - text->data) + 1 : 0;
}

void capture_sync(struct capture *capture)
{
	if (capture->head.len > capture->written)
		write_head_up_to(capture, whole_lines(&capture->head));
}

/* The cut falls between lines where it can, so that it does not split a secret. */
static void mark_gap(struct capture *capture)
{
	struct buf *head = &capture->head, *tail = &capture->tail;
	size_t kept = MAX(whole_lines(head), head->len - LONG_LINE);
	const char *newline;

	drop_from_tail(capture, tail->len - MIN(tail->len, TAIL_BYTES));
	newline = memchr(tail->data, '\n', MIN(tail->len, LONG_LINE));
	drop_from_tail(capture, newline ? (size_t)(newline - tail->data) + 1 : 0);
	capture->dropped += (int64_t)(head->len - kept);
	buf_truncate(head, kept);
	buf_printf(head, "\n[culprit: %" PRId64 " bytes left out]\n", capture->dropped);
}

void capture_cut(struct capture *capture, struct excerpt *excerpt)
{
	struct log_file *log = capture->log;
	bool truncated = capture->dropped || capture->tail.len > TAIL_BYTES;

	if (truncated)
		mark_gap(capture);
	if (capture->tail.len)
		buf_add(&capture->head, buf_span(&capture->tail));
	write_head_up_to(capture, capture->head.len);
	if (excerpt) {
		*excerpt = (struct excerpt){.text = capture->head, .truncated = truncated};
		capture->head = (struct buf){0};
	}
	if (excerpt && capture->logged) {
		excerpt->log = log->number;
		excerpt->offset = log->size - capture->logged;
		excerpt->length = capture->logged;
	}
	capture_release(capture);
	capture->log = log;
}

void capture_release(struct capture *capture)
{
	buf_release(&capture->head);
	buf_release(&capture->tail);
	*capture = (struct capture){0};
}
