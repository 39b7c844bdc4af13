/*
 * The journal: one JSON object a line, only ever appended to. Verdicts and reports are functions
 * of it. docs/formats.md describes the records.
 */
#pragma once

#include "base/error.h"
#include "model/run.h"

#include <stdio.h>

#define JOURNAL_NAME "journal.jsonl"
enum {
	JOURNAL_VERSION = 1,
	MOST_TESTS = 10000000
};

/* Each journal_add_ stores a value in `run`, taking over what it owns, and appends its record. */
struct journal {
	struct run *run; /* borrowed */
	int fd;          /* -1: nothing is written */
	char *path;
	struct buf pending;
	int write_errno; /* of the first write that failed */
};

/* Opens for appending, after cutting off a last line that a killed runner left unfinished. */
int journal_open(struct journal *journal, const char *path, struct error *err);
/* Starts the records of a new run, from its facts. */
void journal_begin(struct journal *journal, struct run *run);
/* Goes on with `run`, which was the last in the file. */
void journal_resume(struct journal *journal, struct run *run);
/* These record again what the caller has changed in place. */
void journal_update_facts(struct journal *journal);
void journal_update_suite(struct journal *journal, int suite);
void journal_update_evidence(struct journal *journal, const struct test *test);

int journal_add_suite(struct journal *journal, struct suite suite);
struct test *journal_add_test(struct journal *journal, struct test test);
void journal_add_start(struct journal *journal, int test, int process);
struct attempt *journal_add_attempt(struct journal *journal, struct attempt attempt);
/* A note that the run already has is not added again. */
void journal_add_note(struct journal *journal, enum note_level level, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* Why the run stopped short and cannot be trusted, until it is resumed. */
void journal_add_passing_note(struct journal *journal, const char *format, ...) PRINTF_LIKE(2, 3);
void journal_add_health(struct journal *journal, struct health_event event);
void journal_add_difference(struct journal *journal, struct difference difference);
void journal_add_end(struct journal *journal, struct run_end end);
/* Writes all the records of a run that was built or loaded elsewhere. */
void journal_copy_run(struct journal *journal, struct run *run);

int journal_flush(struct journal *journal, struct error *err);
/* Flushes, and releases the journal whatever the result. */
int journal_close(struct journal *journal, struct error *err);

/*
 * Appends the runs of a journal, which may come from a stranger: every position in them is checked,
 * and the names of suites and tests are clean and never NULL. An unfinished last line is ignored.
 */
int journal_read(FILE *stream, const char *label, struct results *results, struct error *err);
