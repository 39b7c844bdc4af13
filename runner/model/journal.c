#include "model/journal.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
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

/* Nothing follows a failed write, so that the file never has a gap. */
static void write_pending(struct journal *journal)
{
	if (journal->fd >= 0 && !journal->write_errno &&
	    fd_write_all(journal->fd, buf_span(&journal->pending)) != 0)
		journal->write_errno = errno;
	buf_truncate(&journal->pending, 0);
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
	if (journal->pending.len >= FLUSH_BYTES)
		write_pending(journal);
}

static void write_record(struct journal *journal, const char *type, const struct shape *shape,
			 const void *object)
{
	open_record(journal, type);
	close_record(journal, shape, object);
}

static void write_suite(struct journal *journal, size_t suite)
{
	open_record(journal, "suite");
	put_number(journal, "suite", (int)suite);
	close_record(journal, &suite_shape, &journal->run->suites.items[suite]);
}

/* In an order in which each record refers only to those before it. */
static void catch_up(struct journal *journal)
{
	struct journal_counts *at = &journal->written;
	const struct run *run = journal->run;

	if (!run || journal->fd < 0)
		return;
	while (at->trees < run->patched_trees.len)
		write_record(journal, "tree", &patched_tree_shape,
			     &run->patched_trees.items[at->trees++]);
	while (at->suites < run->suites.len)
		write_suite(journal, at->suites++);
	while (at->tests < run->tests.len)
		write_record(journal, "test", &test_shape, run->tests.items[at->tests++]);
	while (at->attempts < run->attempt_count)
		write_record(journal, "attempt", &attempt_shape, run_attempt(run, at->attempts++));
	while (at->notes < run->notes.len)
		write_record(journal, "note", &note_shape, &run->notes.items[at->notes++]);
	while (at->health < run->health.len)
		write_record(journal, "health", &health_event_shape,
			     &run->health.items[at->health++]);
	while (at->differences < run->differences.len)
		write_record(journal, "difference", &difference_shape,
			     &run->differences.items[at->differences++]);
	while (at->blames < run->blames.len)
		write_record(journal, "blame", &blame_shape, &run->blames.items[at->blames++]);
	while (at->divergences < run->divergences.len)
		write_record(journal, "divergence", &divergence_shape,
			     &run->divergences.items[at->divergences++]);
}

int journal_flush(struct journal *journal, struct error *err)
{
	catch_up(journal);
	write_pending(journal);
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

static void open_run(struct journal *journal, struct run *run)
{
	catch_up(journal);
	journal->run = run;
	open_record(journal, "run");
	put_number(journal, "format", JOURNAL_VERSION);
}

void journal_begin(struct journal *journal, struct run *run)
{
	open_run(journal, run);
	close_record(journal, &run_facts_shape, &run->facts);
	journal->written = (struct journal_counts){0};
}

void journal_follow(struct journal *journal, struct run *run)
{
	journal->run = run;
	journal->written = (struct journal_counts){
		run->patched_trees.len, run->suites.len, run->tests.len,
		run->attempt_count,     run->notes.len,  run->health.len,
		run->differences.len,   run->blames.len, run->divergences.len};
}

/* A `run` record, so that a reader of the format in which the run began refuses what follows. */
void journal_resume(struct journal *journal, struct run *run)
{
	run_reopen(run);
	journal_follow(journal, run);
	open_run(journal, run);
	buf_puts(&journal->pending, ",\"resumes\":true");
	close_record(journal, NULL, NULL);
}

void journal_update_facts(struct journal *journal)
{
	write_record(journal, "facts", &run_facts_shape, &journal->run->facts);
}

void journal_update_suite(struct journal *journal, int suite)
{
	if ((size_t)suite < journal->written.suites)
		write_suite(journal, (size_t)suite);
}

void journal_update_evidence(struct journal *journal, const struct test *test)
{
	catch_up(journal);
	open_record(journal, "evidence");
	put_number(journal, "test", test->id);
	close_record(journal, &trunk_evidence_shape, test->evidence);
}

void journal_add_start(struct journal *journal, int test, int process)
{
	catch_up(journal);
	open_record(journal, "start");
	put_number(journal, "test", test);
	put_number(journal, "process", process);
	close_record(journal, NULL, NULL);
}

void journal_end(struct journal *journal, struct run_end end)
{
	catch_up(journal);
	write_record(journal, "end", &run_end_shape, &end);
	journal->run->end = end;
	journal->run->ended = true;
}

void journal_copy_run(struct journal *journal, struct run *run)
{
	journal_begin(journal, run);
	catch_up(journal);
	VEC_EACH (test, &run->tests)
		if ((*test)->evidence)
			journal_update_evidence(journal, *test);
	if (run->ended)
		journal_end(journal, run->end);
}
