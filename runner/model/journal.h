/*
 * The journal: one JSON object a line, only ever appended to. Verdicts and reports are functions
 * of it. docs/contributing/formats.md describes the records.
 */
#pragma once

#include "base/error.h"
#include "model/run.h"

#include <stdio.h>

#define JOURNAL_NAME "journal.jsonl"
enum {
	JOURNAL_VERSION = 2,
	MOST_TESTS = 10000000
};

/* It follows a run in memory, and writes what that has gained whenever it is called. */
struct journal {
	struct run *run; /* borrowed */
	int fd;          /* -1: nothing is written */
	char *path;
	struct buf pending;
	int write_errno; /* of the first write that failed */
	struct journal_counts {
		size_t trees, suites, tests, attempts, notes, health, differences, blames,
			divergences;
	} written;
};

/* Opens for appending, after cutting off a last line that a killed runner left unfinished. */
int journal_open(struct journal *journal, const char *path, struct error *err);
/* Follows a new run from here on. */
void journal_begin(struct journal *journal, struct run *run);
/* Takes up `run`, which is the last in the file, to add to it as it stands. */
void journal_follow(struct journal *journal, struct run *run);
/* Goes on with `run`, which was the last in the file. */
void journal_resume(struct journal *journal, struct run *run);
/* These record again what the caller has changed in place. */
void journal_update_facts(struct journal *journal);
void journal_update_suite(struct journal *journal, int suite);
void journal_update_evidence(struct journal *journal, const struct test *test);
void journal_add_start(struct journal *journal, int test, int process);
void journal_end(struct journal *journal, struct run_end end);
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
