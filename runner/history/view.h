/* What the files behind a history_view share. */
#pragma once

#include "history/timeline.h"
#include "model/test_names.h"

/* The suite's names here, set against those of the baseline's run that is most like this one. */
struct pairing {
	size_t made_at; /* one more than the tests that the run had then; 0 before that */
	struct lone_names ours, theirs; /* a position of theirs is a stored id */
	struct strvec vanished;
	int vanished_passes, added; /* like `vanished`, only those that the filters want */
	bool spans_shards; /* it is about the whole suite, of which this run is one shard */
};

struct history_view {
	struct history *history;
	const struct run *run;
	int suite;
	struct history_listing listing;
	struct series_key series;
	char *selection;
	struct strvec commits; /* the baseline, then its window */
	int distance;          /* from the merge base to the baseline */
	bool used_gpu;

	/* Loaded when first needed, as a run needs none of it to start. */
	bool loaded;
	struct timeline timeline;
	const struct recorded_commit *base; /* NULL when the baseline was not recorded */
	bool base_is_complete;              /* all of this run's selection has results there */
	bool base_hides_tests;              /* behind a collection error or a dead process */
	struct showing *showings;           /* room for one test's */
	struct pairing pairing;
	bool flakes_sought;
	struct strvec open_flakes;
	struct strmap flake_positions;
};

/* Each reading is one transaction. */
void view_begin_reading(struct history_view *view);
int view_end_reading(struct history_view *view, struct error *err);
/* The stored id. 0, which no run covers, for a test that the history does not know. */
int view_find_test(struct history_view *view, const struct test *test);
/* Behind a collection error or a dead process. */
bool commit_hides_tests(struct history *history, const struct recorded_commit *commit);
/* Rows of id and name. */
sqlite3_stmt *view_query_tests(struct history_view *view, const char *suite);
/* Whether the run's filters would take a test of this name. */
bool view_wants(const struct history_view *view, const char *name);

/* Needs a recorded baseline. */
const struct pairing *view_pairing(struct history_view *view);
/* Goes by an older record where the job has none of the baseline. */
void view_add_unstarted_suites(struct history_view *view, struct run *judged,
			       struct shortfall *shortfall);
void pairing_release(struct pairing *pairing);
