/* A stranger's results, as a journal or a JUnit file: read, judged, copied and reported. */
#include "base/files.h"
#include "model/journal.h"
#include "report/formats.h"
#include "report/import.h"

#include <expat.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	COMMENT_BYTES = 3000 /* small enough that comments are often cut */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void check_json(struct span text)
{
	json_t *json = json_loadb(text.data, text.len, 0, NULL);

	require(json);
	json_decref(json);
}

static void check_xml(struct span text)
{
	XML_Parser parser = XML_ParserCreate(NULL);

	require(XML_Parse(parser, text.data, (int)text.len, true) == XML_STATUS_OK);
	XML_ParserFree(parser);
}

static void check_terminal(struct span text)
{
	require(!memchr(text.data, '\033', text.len));
}

static void terminal_write(const struct digest *digest, FILE *stream)
{
	report_terminal(digest->report, stream);
}

static void write_and_check(const struct digest *digest,
			    void (*write)(const struct digest *digest, FILE *stream),
			    void (*check)(struct span text))
{
	char *text;
	size_t len;
	FILE *stream = open_memstream(&text, &len);

	write(digest, stream);
	fclose(stream);
	if (check)
		check((struct span){text, len});
	free(text);
}

static void judge_and_report(struct results *results)
{
	struct outcome outcome;
	struct report report = {results, &outcome, NULL, "https://example.invalid/o/r/blob"};
	struct buf comment = {0};
	struct digest digest;

	judge_results(results, &outcome);
	require(outcome.exit_status || !outcome.not_run);
	digest_init(&digest, &report);
	write_and_check(&digest, json_write, check_json);
	write_and_check(&digest, junit_write, check_xml);
	write_and_check(&digest, html_write, NULL);
	write_and_check(&digest, terminal_write, check_terminal);
	markdown_write(&digest, COMMENT_BYTES, &comment);
	require(comment.len <= COMMENT_BYTES);
	buf_release(&comment);
	digest_release(&digest);
	outcome_release(&outcome);
}

/* As merging does. */
static void copy_runs(struct results *results)
{
	struct journal journal;

	require(journal_open(&journal, "/dev/null", NULL) == 0);
	VEC_EACH (run, &results->runs)
		journal_copy_run(&journal, *run);
	journal_close(&journal, NULL);
}

static int read_junit(const char *path, struct results *results, struct error *err)
{
	static struct stacks *stacks;
	struct buf log = {0};
	int rc;

	require(stacks || stacks_load(&stacks, NULL, NULL) == 0);
	rc = import_junit(path, stacks, results, &log, err);
	buf_release(&log);
	return rc;
}

static int read_journal(const char *path, struct results *results, struct error *err)
{
	FILE *stream = fopen(path, "re");
	int rc;

	require(stream);
	rc = journal_read(stream, JOURNAL_NAME, results, err);
	fclose(stream);
	return rc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("results", MFD_CLOEXEC);
	char *path = xasprintf("/proc/self/fd/%d", fd);
	struct results results = {0};
	struct error err;

	require(fd_write_all(fd, (struct span){(const char *)data, size}) == 0);
	if ((size && *data == '{' ? read_journal : read_junit)(path, &results, &err) == 0) {
		judge_and_report(&results);
		copy_runs(&results);
	}
	results_release(&results);
	free(path);
	close(fd);
	return 0;
}
