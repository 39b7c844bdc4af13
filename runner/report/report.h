/* The reports of a results folder. */
#pragma once

#include "base/error.h"
#include "verdict/judge.h"

#include <stdio.h>

struct report {
	const struct results *results; /* judged */
	const struct outcome *outcome;
	const char *folder;     /* for the logs */
	const char *source_url; /* what "/COMMIT/FILE#L9" is added to for a link; may be NULL */
};

/* Writes report.json, junit.xml, summary.md and report.html. Tries all, and gives the first error.
 */
int report_write_files(const struct report *report, struct error *err);
/* The pull request comment, in at most `limit` bytes. */
void report_markdown(const struct report *report, size_t limit, struct buf *out);
/* One plain line, such as "2 new failures, 1 flaky, 197 passed". */
void report_headline(const struct report *report, struct buf *out);
/* Failures, then totals. */
void report_terminal(const struct report *report, FILE *stream);
