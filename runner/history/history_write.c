/* Adding to a history: a run of our own, or the runs of another history. */
#include "history/records.h"

#include <time.h>

static int64_t milliseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void add_failure(struct history *history, struct stored_run *stored, int id,
			const struct cause *cause)
{
	static const struct cause unexplained = {.vague = true};

	VEC_PUSH(&stored->results,
		 (struct stored_result){
			 id, stored_cause_save(history, cause ? cause : &unexplained), 1});
}

/* A failure among them says nothing of the rate, since the test may need those before it. */
static void add_repeated_passes(struct stored_run *stored, int id, const struct test *test)
{
	int passes = 1;

	/* Whatever its first attempt says, it may have been found the victim of another's fault. */
	EACH_ATTEMPT (attempt, test) {
		if (ending_is_failure(attempt->ending) && !attempt->displaced)
			return;
		passes += attempt->purpose == PURPOSE_CONFIRM && attempt->ending == ENDING_PASSED;
	}
	if (passes > 1)
		VEC_PUSH(&stored->results, (struct stored_result){id, 0, passes});
}

static void add_results(struct history *history, struct stored_run *stored, int id,
			const struct test *test)
{
	int passes = 0;

	EACH_ATTEMPT (attempt, test) {
		if (!judgement_counts(test->judgement, attempt))
			continue;
		if (attempt->ending != ENDING_PASSED)
			add_failure(history, stored, id, attempt->cause);
		else if (attempt->purpose == PURPOSE_FIRST && test->judgement)
			add_failure(history, stored, id,
				    test->judgement->cause); /* found out later */
		else
			passes++;
	}
	if (passes)
		VEC_PUSH(&stored->results, (struct stored_result){id, 0, passes});
}

/* Its suites failed it, so whether the rest of it would have passed is unknown. */
static bool is_cut_script(const struct attempt *first)
{
	return first && first->signs & SIGN_STARTED_SUITES && first->signs & SIGN_FAILED_INSIDE;
}

static void add_test(struct history *history, struct stored_run *stored, const struct test *test,
		     const struct run_facts *facts)
{
	const struct attempt *first = test_first_attempt(test);
	struct stored_test row = {.suite = stored->series.suite,
				  .name = test->name,
				  .occurrence = test->occurrence,
				  .scope = test->scope};
	bool skipped = first && first->ending == ENDING_SKIPPED;

	if (!first || test->status == STATUS_NOT_RUN || is_cut_script(first) ||
	    !(skipped || judgement_counts(NULL, first)) ||
	    (test->judgement && test->judgement->verdict == VERDICT_INFRA)) {
		stored->complete = false;
		return;
	}
	stored_test_find(history, &row);
	row.seen_at = MAX(row.seen_at, stored->recorded_at);
	if (!facts->method.tool && (first->ending == ENDING_PASSED || row.duration == 0))
		stored_test_add_duration(&row, first->duration);
	/* A peak fades slowly, so that one light run does not lead to overpacking. */
	if (!facts->method.tool && first->gpu_memory_mib)
		row.gpu_memory_mib = MAX(first->gpu_memory_mib, row.gpu_memory_mib / 10 * 9);
	stored_test_save(history, &row);
	stored->seconds += first->duration;
	idset_add(&stored->covered, row.id);
	if (skipped)
		idset_add(&stored->skipped, row.id);
	else if (test->status == STATUS_PASSED)
		add_repeated_passes(stored, row.id, test);
	else
		add_results(history, stored, row.id, test);
}

static void put_quarantine_line(struct buf *out, const struct quarantine_entry *entry)
{
	buf_printf(out, "\n%s\t%s\t%s\n", entry->suite ? entry->suite : "*",
		   entry->test ? entry->test : "*", entry->expires ? entry->expires : "");
}

static void record_suite(struct history *history, const struct run *run, int suite)
{
	const struct run_facts *facts = &run->facts;
	const struct suite *about = &run->suites.items[suite];
	struct stored_run stored = {
		.uid = xstrdup(facts->id),
		.commit = xstrdup(facts->revision.commit),
		.parent = xstrdup(facts->revision.parent ? facts->revision.parent
							 : facts->revision.base),
		.selection = selection_of(run, suite),
		.plan = plan_of(run, suite),
		.job = job_of(run),
		.shard = MAX(facts->shard, 1),
		.shards = MAX(facts->shards, 1),
		.complete = !about->filtered && !facts->imported && !run->end.signal,
		.gpu = facts->platform.gpu != NULL,
		.recorded_at = milliseconds_now()};
	bool started_suites = false;

	series_key_of(&stored.series, run, suite, facts->leg);
	portable_command(run, suite, &stored.command);
	VEC_EACH (version, &about->versions)
		buf_printf(&stored.versions, "%s\n", *version);
	VEC_EACH (entry, &facts->quarantine)
		put_quarantine_line(&stored.quarantine, entry);
	VEC_EACH (test, &run->tests) {
		if ((*test)->suite != suite)
			continue;
		add_test(history, &stored, *test, facts);
		started_suites |= is_cut_script(test_first_attempt(*test));
	}
	if (stored.covered.len || started_suites || (stored.shards > 1 && about->listed))
		stored_run_save(history, &stored);
	stored_run_release(&stored);
}

int history_record(struct history *history, const struct run *run, struct error *err)
{
	if (!run->facts.revision.commit)
		return error_set(err, ERR_USAGE, "a run outside a repository cannot be recorded");
	database_begin_writing(history);
	for (size_t suite = 0; suite < run->suites.len; suite++)
		record_suite(history, run, (int)suite);
	records_prune(history);
	return database_end(history, err);
}

bool history_confirm_quarantine(struct history *history, const char *commit,
				struct quarantine_list *list)
{
	struct stored_run run;
	sqlite3_stmt *row;
	bool known;

	database_begin(history);
	if (!commit &&
	    database_next(history,
			  row = database_query(
				  history,
				  "SELECT commit_id FROM runs ORDER BY recorded_at DESC LIMIT 1",
				  "")))
		commit = column_text(row, 0);
	stored_run_load(
		history,
		(int)database_value(history,
				    "SELECT id FROM runs JOIN (SELECT id AS list, length(data) AS "
				    "size FROM blobs) ON list = quarantine WHERE commit_id = ? "
				    "ORDER BY size",
				    "t", commit),
		&run);
	known = database_end(history, NULL) == 0 && run.uid;
	VEC_EACH (entry, list) {
		struct buf line = {0};

		put_quarantine_line(&line, entry);
		if (known && span_find(buf_span(&run.quarantine), line.data))
			entry->state = quarantine_state_today(entry);
		buf_release(&line);
	}
	stored_run_release(&run);
	return known;
}

struct merge {
	struct history *to, *from;
	struct intvec tests, causes; /* our id for each of theirs; 0 when there is none yet */
};

/* NULL for an id that no sound history could have reached. */
static int *id_slot(struct merge *merge, struct intvec *ids, int id)
{
	if (id < 1 || id > HIGHEST_ID) {
		database_damaged(merge->from, "an id is out of range");
		return NULL;
	}
	while (ids->len <= (size_t)id)
		VEC_PUSH(ids, 0);
	return &ids->items[id];
}

static void merge_tests(struct merge *merge)
{
	sqlite3_stmt *rows =
		database_query(merge->from, "SELECT " TEST_COLUMNS " FROM tests ORDER BY id", "");

	while (database_next(merge->from, rows)) {
		struct stored_test theirs, ours;
		int *slot;

		stored_test_read(&theirs, rows);
		if (!(slot = id_slot(merge, &merge->tests, theirs.id)))
			return;
		ours = theirs;
		theirs.id = stored_test_find(merge->to, &ours) ? ours.id : 0;
		if (!theirs.id || theirs.seen_at > ours.seen_at)
			stored_test_save(merge->to, &theirs);
		*slot = theirs.id;
	}
}

static int our_test(struct merge *merge, int id)
{
	const int *slot = id_slot(merge, &merge->tests, id);
	int ours = slot ? *slot : 0;

	if (!ours && !merge->to->failed)
		database_damaged(merge->from, "a run names an unknown test");
	return ours;
}

static int our_cause(struct merge *merge, int id)
{
	int *slot = id ? id_slot(merge, &merge->causes, id) : NULL;

	if (slot && !*slot) {
		struct cause *cause = stored_cause_load(merge->from, id);

		*slot = stored_cause_save(merge->to, cause);
		cause_free(cause);
	}
	return slot ? *slot : 0;
}

static void renumber(struct merge *merge, struct idset *set)
{
	struct idset ours = {0};

	IDSET_EACH (id, set)
		idset_add(&ours, our_test(merge, id));
	VEC_RELEASE(set);
	*set = ours;
}

static void merge_run(struct merge *merge, int id)
{
	struct stored_run run;

	stored_run_load(merge->from, id, &run);
	renumber(merge, &run.covered);
	renumber(merge, &run.skipped);
	VEC_EACH (result, &run.results) {
		result->test = our_test(merge, result->test);
		result->cause = our_cause(merge, result->cause);
	}
	stored_run_save(merge->to, &run);
	stored_run_release(&run);
}

static size_t merge_runs(struct merge *merge)
{
	sqlite3_stmt *rows = database_query(
		merge->from, "SELECT id, uid, suite, recorded_at FROM runs ORDER BY id", "");
	size_t added = 0;

	while (database_next(merge->from, rows)) {
		if (database_value(
			    merge->to,
			    "SELECT 1 FROM runs WHERE uid = ? AND suite = ? AND recorded_at >= ?",
			    "ttl", column_text(rows, 1), column_text(rows, 2),
			    (int64_t)sqlite3_column_int64(rows, 3)))
			continue;
		if (!added++)
			merge_tests(merge);
		merge_run(merge, sqlite3_column_int(rows, 0));
	}
	return added;
}

int history_merge(struct history *to, struct history *from, size_t *added, struct error *err)
{
	struct merge merge = {.to = to, .from = from};

	database_begin(from);
	database_verify(from);
	database_begin_writing(to);
	*added = merge_runs(&merge);
	records_prune(to);
	if (database_end(from, &to->failure) != 0)
		to->failed = true;
	VEC_RELEASE(&merge.tests);
	VEC_RELEASE(&merge.causes);
	return database_end(to, err);
}
