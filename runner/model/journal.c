#include "model/journal.h"

#include "base/files.h"
#include "base/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

enum {
	FLUSH_BYTES = 1 << 16
};

static int cut_unfinished_line(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END), end = size;

	while (end > 0) {
		char block[4096];
		off_t start = MAX(end - (off_t)sizeof(block), 0);
		const char *newline;

		if (pread(fd, block, (size_t)(end - start), start) != end - start)
			return -1;
		newline = memrchr(block, '\n', (size_t)(end - start));
		end = newline ? start + (newline - block) + 1 : start;
		if (newline)
			break;
	}
	return end < size ? ftruncate(fd, end) : 0;
}

int journal_open(struct journal *journal, const char *path, struct error *err)
{
	int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);

	*journal = (struct journal){.fd = fd, .path = xstrdup(path)};
	if (fd >= 0 && cut_unfinished_line(fd) == 0)
		return 0;
	error_format_errno(err, "cannot write %s", path);
	journal_close(journal, NULL);
	return -1;
}

int journal_flush(struct journal *journal, struct error *err)
{
	/* Nothing follows a failed write, so that the file never has a gap. */
	if (journal->fd >= 0 && !journal->write_errno &&
	    fd_write_all(journal->fd, buf_span(&journal->pending)) != 0)
		journal->write_errno = errno;
	buf_truncate(&journal->pending, 0);
	errno = journal->write_errno;
	return journal->write_errno ? error_errno(err, "cannot write %s", journal->path) : 0;
}

int journal_close(struct journal *journal, struct error *err)
{
	int rc = journal_flush(journal, err);

	if (journal->fd >= 0 && close(journal->fd) != 0 && rc == 0)
		rc = error_errno(err, "cannot write %s", journal->path);
	buf_release(&journal->pending);
	free(journal->path);
	*journal = (struct journal){.fd = -1};
	return rc;
}

static void open_record(struct journal *journal, const char *type)
{
	buf_puts(&journal->pending, "{\"record\":\"");
	buf_puts(&journal->pending, type);
	buf_putc(&journal->pending, '"');
}

static void put_number(struct journal *journal, const char *key, int value)
{
	json_put_key(&journal->pending, key);
	buf_put_int(&journal->pending, value);
}

static void close_record(struct journal *journal, const struct shape *shape, const void *object)
{
	if (shape)
		shape_write_members(shape, object, &journal->pending);
	buf_puts(&journal->pending, "}\n");
	if (journal->fd < 0)
		buf_release(&journal->pending);
	else if (journal->pending.len >= FLUSH_BYTES)
		journal_flush(journal, NULL);
}

static void write_record(struct journal *journal, const char *type, const struct shape *shape,
			 const void *object)
{
	open_record(journal, type);
	close_record(journal, shape, object);
}

void journal_begin(struct journal *journal, struct run *run)
{
	journal->run = run;
	open_record(journal, "run");
	put_number(journal, "format", JOURNAL_VERSION);
	close_record(journal, &run_facts_shape, &run->facts);
}

void journal_resume(struct journal *journal, struct run *run)
{
	journal->run = run;
	run_reopen(run);
	write_record(journal, "resume", NULL, NULL);
}

void journal_update_facts(struct journal *journal)
{
	write_record(journal, "facts", &run_facts_shape, &journal->run->facts);
}

void journal_update_suite(struct journal *journal, int suite)
{
	open_record(journal, "suite");
	put_number(journal, "suite", suite);
	close_record(journal, &suite_shape, &journal->run->suites.items[suite]);
}

void journal_update_evidence(struct journal *journal, const struct test *test)
{
	open_record(journal, "evidence");
	put_number(journal, "test", test->id);
	close_record(journal, &trunk_evidence_shape, test->evidence);
}

int journal_add_suite(struct journal *journal, struct suite suite)
{
	int position = (int)VEC_PUSH(&journal->run->suites, suite);

	journal_update_suite(journal, position);
	return position;
}

struct test *journal_add_test(struct journal *journal, struct test test)
{
	write_record(journal, "test", &test_shape, &test);
	return run_add_test(journal->run, test);
}

void journal_add_start(struct journal *journal, int test, int process)
{
	open_record(journal, "start");
	put_number(journal, "test", test);
	put_number(journal, "process", process);
	close_record(journal, NULL, NULL);
}

struct attempt *journal_add_attempt(struct journal *journal, struct attempt attempt)
{
	write_record(journal, "attempt", &attempt_shape, &attempt);
	return run_add_attempt(journal->run, attempt);
}

static void add_note(struct journal *journal, struct note note, const char *format, va_list args)
{
	char raw[4096];
	struct buf text = {0};

	vsnprintf(raw, sizeof(raw), format, args);
	buf_puts(&text, raw);
	secrets_redact(&text);
	VEC_EACH (known, &journal->run->notes) {
		if (known->level == note.level && string_equals(known->text, text.data)) {
			buf_release(&text);
			return;
		}
	}
	note.text = buf_detach(&text);
	VEC_PUSH(&journal->run->notes, note);
	write_record(journal, "note", &note_shape, &note);
}

void journal_add_note(struct journal *journal, enum note_level level, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_note(journal, (struct note){.level = level}, format, args);
	va_end(args);
}

void journal_add_passing_note(struct journal *journal, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_note(journal, (struct note){.level = NOTE_DISTRUST, .passing = true}, format, args);
	va_end(args);
}

void journal_add_health(struct journal *journal, struct health_event event)
{
	write_record(journal, "health", &health_event_shape, &event);
	VEC_PUSH(&journal->run->health, event);
}

void journal_add_difference(struct journal *journal, struct difference difference)
{
	write_record(journal, "difference", &difference_shape, &difference);
	VEC_PUSH(&journal->run->differences, difference);
}

void journal_add_end(struct journal *journal, struct run_end end)
{
	write_record(journal, "end", &run_end_shape, &end);
	journal->run->end = end;
	journal->run->ended = true;
}

static int compare_order(const void *a, const void *b)
{
	const struct attempt *first = *(const struct attempt *const *)a;
	const struct attempt *second = *(const struct attempt *const *)b;

	return first->order - second->order;
}

static void copy_attempts(struct journal *journal, const struct run *run)
{
	VEC(const struct attempt *) attempts = {0};

	VEC_EACH (test, &run->tests)
		EACH_ATTEMPT (attempt, *test)
			VEC_PUSH(&attempts, attempt);
	if (attempts.len)
		qsort(attempts.items, attempts.len, sizeof(const struct attempt *), compare_order);
	VEC_EACH (attempt, &attempts)
		write_record(journal, "attempt", &attempt_shape, *attempt);
	VEC_RELEASE(&attempts);
}

void journal_copy_run(struct journal *journal, struct run *run)
{
	journal_begin(journal, run);
	for (size_t i = 0; i < run->suites.len; i++)
		journal_update_suite(journal, (int)i);
	VEC_EACH (test, &run->tests) {
		write_record(journal, "test", &test_shape, *test);
		if ((*test)->evidence)
			journal_update_evidence(journal, *test);
	}
	copy_attempts(journal, run);
	VEC_EACH (note, &run->notes)
		write_record(journal, "note", &note_shape, note);
	VEC_EACH (event, &run->health)
		write_record(journal, "health", &health_event_shape, event);
	VEC_EACH (difference, &run->differences)
		write_record(journal, "difference", &difference_shape, difference);
	if (run->ended)
		write_record(journal, "end", &run_end_shape, &run->end);
}
