/* Walking over a history, series by series and test by test, to answer a maintainer's questions. */
#pragma once

#include "history/timeline.h"

struct survey_query {
	struct series_key filter; /* wildcards; NULL for any */
	const char *test;         /* a name or wildcards; NULL for all */
	struct strvec lineage;    /* trunk as far as the repository knows it, newest first */
	size_t commits;           /* the last so many of each series */
};

struct survey {
	struct history *history;
	const struct series_key *series;
	struct timeline timeline; /* never empty */

	/* Set by survey_next_test. */
	struct stored_test test;
	struct showing *showings; /* one for each commit */

	const char *wanted;
	sqlite3_stmt *rows;
};

/* Calls `visit` for each series. What it saw is void if this fails. */
int survey_history(struct history *history, const struct survey_query *query,
		   void (*visit)(void *context, struct survey *survey), void *context,
		   struct error *err);
/* Moves to the next test, by name, that has a result in the timeline. */
bool survey_next_test(struct survey *survey);
/* Appends the first line of a stored cause's message. */
void survey_describe_cause(struct survey *survey, int id, struct buf *out);
/* A recorded name that `typed` may have meant, or NULL. */
char *survey_suggest_name(struct history *history, const char *typed);
