#include "history/records.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"
#include "tree/relocate.h"

#include <inttypes.h>
#include <math.h>

#define SHORTEST_SECONDS 1e-5
#define NEW_DURATION_WEIGHT 0.3

enum {
	STEPS_PER_DOUBLING = 8,
	MESSAGE_LIMIT = 400,
	MARK_LIMIT = 500,
	MOST_ATTEMPTS = 100000,
	KEPT_COMMITS = 1000, /* of each series */
	PRUNE_BATCH = 50,    /* commits past that before pruning, which reads every table */
	SIZE_LIMIT = 190000000
};

void stored_test_read(struct stored_test *test, sqlite3_stmt *row)
{
	struct span trend = column_bytes(row, 8);
	double duration = sqlite3_column_double(row, 6);
	int scope = sqlite3_column_int(row, 4);

	*test = (struct stored_test){
		.id = sqlite3_column_int(row, 0),
		.suite = column_text(row, 1),
		.name = column_text(row, 2),
		.occurrence = sqlite3_column_int(row, 3),
		.scope = scope == SCOPE_TEST || scope == SCOPE_COLLECTION ? scope : SCOPE_PROCESS,
		.seen_at = sqlite3_column_int64(row, 5),
		.duration = isfinite(duration) && duration > 0 ? duration : 0,
		.gpu_memory_mib = MAX(sqlite3_column_int(row, 7), 0),
		.trend_len = MIN(trend.len, TREND_LENGTH)};
	if (test->trend_len)
		memcpy(test->trend, trend.data, test->trend_len);
}

bool stored_test_find(struct history *history, struct stored_test *test)
{
	const char *suite = test->suite, *name = test->name;
	sqlite3_stmt *row = database_query(
		history,
		"SELECT " TEST_COLUMNS
		" FROM tests WHERE suite = ? AND name = ? AND occurrence = ? AND scope = ?",
		"ttii", suite, name, test->occurrence, test->scope);

	if (!database_next(history, row))
		return false;
	stored_test_read(test, row);
	test->suite = suite;
	test->name = name;
	sqlite3_reset(row);
	return true;
}

void stored_test_save(struct history *history, struct stored_test *test)
{
	struct span trend = {(const char *)test->trend, test->trend_len};

	if (test->id)
		database_value(history,
			       "UPDATE tests SET seen_at = ?, duration = ?, gpu_memory_mib = ?, "
			       "trend = ? WHERE id = ?",
			       "ldibi", test->seen_at, test->duration, test->gpu_memory_mib, trend,
			       test->id);
	else
		test->id = database_insert(
			history, "INSERT INTO tests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
			"ttiildib", test->suite, test->name, test->occurrence, test->scope,
			test->seen_at, test->duration, test->gpu_memory_mib, trend);
	if (test->id < 0 || test->id > HIGHEST_ID) {
		database_damaged(history, "a test's id is out of range");
		test->id = 0;
	}
}

double trend_seconds(unsigned char step)
{
	return SHORTEST_SECONDS * exp2((double)step / STEPS_PER_DOUBLING);
}

void stored_test_add_duration(struct stored_test *test, double seconds)
{
	double step;

	seconds = isfinite(seconds) ? fmax(seconds, SHORTEST_SECONDS) : SHORTEST_SECONDS;
	step = round(log2(seconds / SHORTEST_SECONDS) * STEPS_PER_DOUBLING);
	test->duration +=
		(test->duration > 0 ? NEW_DURATION_WEIGHT : 1) * (seconds - test->duration);
	if (test->trend_len == TREND_LENGTH)
		memmove(test->trend, test->trend + 1, --test->trend_len);
	test->trend[test->trend_len++] = (unsigned char)fmin(step, UINT8_MAX);
}

static double to_three_digits(double value)
{
	char text[32];

	snprintf(text, sizeof(text), "%.2e", value);
	return strtod(text, NULL);
}

/* A hash of all that verdicts compare. */
static int64_t cause_identity(const struct cause *cause)
{
	struct cause key = {.kind = cause->kind, .vague = cause->vague, .sticky = cause->sticky};
	struct buf text = {0};
	uint64_t hash;

	if (cause->vague || !cause->marks.len)
		key.message = cause->message;
	VEC_EACH (mark, &cause->marks) {
		VEC_PUSH(&key.marks, *mark);
		VEC_LAST(&key.marks)->magnitude = to_three_digits(mark->magnitude);
	}
	shape_write(&cause_shape, &key, &text);
	hash = hash_bytes(HASH_START, buf_span(&text));
	VEC_RELEASE(&key.marks);
	buf_release(&text);
	return (int64_t)hash;
}

int stored_cause_save(struct history *history, const struct cause *cause)
{
	int64_t identity = cause_identity(cause);
	int id =
		(int)database_value(history, "SELECT id FROM causes WHERE hash = ?", "l", identity);
	struct cause brief = *cause;
	struct buf message = {0}, json = {0};

	if (id)
		return id;
	buf_add(&message, span_of(cause->message));
	secrets_redact(&message);
	brief.message = span_dup(utf8_head(buf_span(&message), MESSAGE_LIMIT));
	brief.frames.len = 0;
	brief.display = (struct cause_display){0};
	brief.marks.len = MIN(brief.marks.len, MARK_LIMIT);
	shape_write(&cause_shape, &brief, &json);
	id = database_insert(history, "INSERT INTO causes VALUES (NULL, ?, ?)", "lt", identity,
			     json.data);
	free(brief.message);
	buf_release(&message);
	buf_release(&json);
	return id;
}

struct cause *stored_cause_load(struct history *history, int id)
{
	sqlite3_stmt *row =
		database_query(history, "SELECT json FROM causes WHERE id = ?", "i", id);
	json_t *json =
		database_next(history, row) ? json_loads(column_text(row, 0), 0, NULL) : NULL;
	struct cause *cause = xcalloc(1, sizeof(*cause));

	if (!json_is_object(json) || !shape_read(&cause_shape, cause, json))
		database_damaged(history, "a cause cannot be read");
	json_decref(json);
	return cause;
}

void series_key_of(struct series_key *key, const struct run *run, int suite, const char *leg)
{
	enum tool tool = run->facts.method.tool;
	struct buf variant = {0};

	buf_add(&variant, span_of(run->facts.variant));
	/* What a sanitizer finds says nothing about a plain run, nor the other way round. */
	if (tool)
		buf_printf(&variant, "+%s", tool_names[tool]);
	if (leg)
		buf_printf(&variant, "%s[%s]", variant.len ? " " : "", leg);
	key->suite = xstrdup(run->suites.items[suite].name);
	key->platform = xstrdup(run->facts.platform.key);
	key->variant = buf_detach(&variant);
}

void series_key_release(struct series_key *key)
{
	free(key->suite);
	free(key->variant);
	free(key->platform);
	*key = (struct series_key){0};
}

void portable_command(const struct run *run, int suite, struct buf *out)
{
	const struct suite *facts = &run->suites.items[suite];
	const char *directory = facts->directory && *facts->directory ? facts->directory : ".";
	struct span rest = span_of(directory), name;
	struct buf way_up = {0}, word = {0};

	buf_putc(&way_up, '.');
	while (span_split(&rest, '/', &name))
		buf_puts(&way_up, span_equals(name, ".") ? "" : "/..");
	buf_append(out, directory, strlen(directory) + 1);
	VEC_EACH (given, &facts->command) {
		struct relocation move = {run->facts.revision.root, way_up.data};
		char *moved = move.from ? relocate_text(&move, *given) : xstrdup(*given);

		buf_truncate(&word, 0);
		buf_puts(&word, moved);
		secrets_redact(&word);
		buf_append(out, buf_string(&word), word.len + 1);
		free(moved);
	}
	buf_release(&way_up);
	buf_release(&word);
}

char *selection_of(const struct run *run, int suite)
{
	uint64_t hash = HASH_START;
	struct buf command = {0};
	struct span rest, word;

	portable_command(run, suite, &command);
	rest = buf_span(&command);
	for (int position = 0; span_split(&rest, '\0', &word); position++) {
		/* The program's own folder varies by machine, as a virtual environment's does. */
		const char *text = position == 1 ? path_name(word.data) : word.data;

		hash = hash_bytes(hash, (struct span){text, strlen(text) + 1});
	}
	buf_release(&command);
	hash = hash_bytes(hash, span_of(run->suites.items[suite].selectors));
	return xasprintf("%016" PRIx64, hash);
}

uint64_t job_of(const struct run *run)
{
	return run->facts.job ? hash_bytes(HASH_START, span_of(run->facts.job)) : 0;
}

char *plan_of(const struct run *run, int suite)
{
	const struct suite *about = &run->suites.items[suite];

	return xasprintf("%s/%s", about->list_hash ? about->list_hash : "",
			 about->plan_hash ? about->plan_hash : "");
}

static int save_blob(struct history *history, struct span data)
{
	int64_t hash = (int64_t)hash_bytes(HASH_START, data);
	int id = (int)database_value(history, "SELECT id FROM blobs WHERE hash = ? AND data = ?",
				     "lb", hash, data);

	return id ? id
		  : database_insert(history, "INSERT INTO blobs VALUES (NULL, ?, ?)", "lb", hash,
				    data);
}

static int save_set(struct history *history, const struct idset *set)
{
	struct buf bytes = {0};
	int id;

	idset_encode(set, &bytes);
	id = save_blob(history, buf_span(&bytes));
	buf_release(&bytes);
	return id;
}

/* Lent until the next call. The hash shows damage inside a blob, which SQLite cannot see. */
static struct span load_blob(struct history *history, int id)
{
	sqlite3_stmt *row =
		database_query(history, "SELECT data, hash FROM blobs WHERE id = ?", "i", id);

	if (database_next(history, row) &&
	    (int64_t)hash_bytes(HASH_START, column_bytes(row, 0)) == sqlite3_column_int64(row, 1))
		return column_bytes(row, 0);
	database_damaged(history, "a list of tests is missing or altered");
	return span_of("");
}

static void load_results(struct history *history, int id, struct stored_run *run)
{
	sqlite3_stmt *rows = database_query(
		history, "SELECT test, cause, attempts FROM results WHERE run = ? ORDER BY test",
		"i", id);

	while (database_next(history, rows)) {
		struct stored_result result = {sqlite3_column_int(rows, 0),
					       sqlite3_column_int(rows, 1),
					       sqlite3_column_int(rows, 2)};

		if (result.test < 1 || !idset_has(&run->covered, result.test) || result.cause < 0 ||
		    result.attempts < 1 || result.attempts > MOST_ATTEMPTS)
			database_damaged(history, "a result is out of range");
		else
			VEC_PUSH(&run->results, result);
	}
}

static char *column_commit(struct history *history, sqlite3_stmt *row, int column)
{
	const char *id = column_text(row, column);

	if (id[strspn(id, "0123456789abcdef")])
		database_damaged(history, "a commit id is malformed");
	return xstrdup(id);
}

#define RUN_COLUMNS                                                                                \
	"uid, commit_id, parent, suite, variant, platform, selection, plan, shard, shards, "       \
	"complete, gpu, recorded_at, seconds, covered, skipped, quarantine, command"

/* After the NUL that ends the command's last word come any job, as "@HASH\n", and the versions. */
static void split_command(struct stored_run *run, struct span blob)
{
	const char *last = blob.len ? memrchr(blob.data, '\0', blob.len) : NULL;
	size_t len = last ? (size_t)(last - blob.data) + 1 : blob.len;
	struct span rest = span_from(blob, len), line;

	buf_add(&run->command, (struct span){blob.data, len});
	if (span_starts(rest, "@") && memchr(rest.data, '\n', rest.len) &&
	    span_split(&rest, '\n', &line))
		run->job = strtoull(line.data + 1, NULL, 16);
	buf_add(&run->versions, rest);
}

static int save_command(struct history *history, const struct stored_run *run)
{
	struct buf blob = {0};
	int id;

	buf_add(&blob, buf_span(&run->command));
	if (run->job)
		buf_printf(&blob, "@%" PRIx64 "\n", run->job);
	buf_add(&blob, buf_span(&run->versions));
	id = save_blob(history, buf_span(&blob));
	buf_release(&blob);
	return id;
}

void stored_run_load(struct history *history, int id, struct stored_run *run)
{
	int64_t highest = database_value(history, "SELECT max(id) FROM tests", "");
	sqlite3_stmt *row =
		database_query(history, "SELECT " RUN_COLUMNS " FROM runs WHERE id = ?", "i", id);

	*run = (struct stored_run){0};
	if (!database_next(history, row))
		return;
	*run = (struct stored_run){.uid = xstrdup(column_text(row, 0)),
				   .commit = column_commit(history, row, 1),
				   .parent = column_commit(history, row, 2),
				   .series.suite = xstrdup(column_text(row, 3)),
				   .series.variant = xstrdup(column_text(row, 4)),
				   .series.platform = xstrdup(column_text(row, 5)),
				   .selection = xstrdup(column_text(row, 6)),
				   .plan = xstrdup(column_text(row, 7)),
				   .shard = sqlite3_column_int(row, 8),
				   .shards = sqlite3_column_int(row, 9),
				   .complete = sqlite3_column_int(row, 10),
				   .gpu = sqlite3_column_int(row, 11),
				   .recorded_at = sqlite3_column_int64(row, 12),
				   .seconds = sqlite3_column_double(row, 13)};
	if (highest < 0 || highest > HIGHEST_ID ||
	    !idset_decode(&run->covered, load_blob(history, sqlite3_column_int(row, 14)),
			  (int)highest) ||
	    !idset_decode(&run->skipped, load_blob(history, sqlite3_column_int(row, 15)),
			  (int)highest))
		database_damaged(history, "a list of tests cannot be read");
	buf_add(&run->quarantine, load_blob(history, sqlite3_column_int(row, 16)));
	split_command(run, load_blob(history, sqlite3_column_int(row, 17)));
	load_results(history, id, run);
}

void stored_run_save(struct history *history, const struct stored_run *run)
{
	const struct series_key *series = &run->series;
	int covered = save_set(history, &run->covered), skipped = save_set(history, &run->skipped);
	int quarantine = save_blob(history, buf_span(&run->quarantine));
	int command = save_command(history, run);
	int id;

	database_value(history,
		       "DELETE FROM results WHERE run IN "
		       "(SELECT id FROM runs WHERE uid = ? AND suite = ?)",
		       "tt", run->uid, series->suite);
	id = database_insert(history,
			     "REPLACE INTO runs(" RUN_COLUMNS
			     ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			     "ttttttttiiiildiiii", run->uid, run->commit, run->parent,
			     series->suite, series->variant, series->platform, run->selection,
			     run->plan, run->shard, run->shards, run->complete, run->gpu,
			     run->recorded_at, isfinite(run->seconds) ? run->seconds : 0, covered,
			     skipped, quarantine, command);
	VEC_EACH (result, &run->results)
		database_value(
			history,
			"INSERT INTO results VALUES (?, ?, ?, ?) ON CONFLICT(run, test, cause) "
			"DO UPDATE SET attempts = attempts + excluded.attempts",
			"iiii", id, result->test, result->cause, result->attempts);
}

void stored_run_release(struct stored_run *run)
{
	free(run->uid);
	free(run->commit);
	free(run->parent);
	series_key_release(&run->series);
	free(run->selection);
	free(run->plan);
	VEC_RELEASE(&run->covered);
	VEC_RELEASE(&run->skipped);
	VEC_RELEASE(&run->results);
	buf_release(&run->quarantine);
	buf_release(&run->command);
	buf_release(&run->versions);
}

const struct stored_result *stored_run_results(const struct stored_run *run, int test)
{
	size_t low = 0, high = run->results.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (run->results.items[middle].test < test)
			low = middle + 1;
		else
			high = middle;
	}
	return low < run->results.len && run->results.items[low].test == test
		       ? &run->results.items[low]
		       : NULL;
}

static void drop_unused_rows(struct history *history)
{
	static const char *const statements[] = {
		"DELETE FROM results WHERE run NOT IN (SELECT id FROM runs)",
		"DELETE FROM causes WHERE id NOT IN (SELECT cause FROM results)",
		("DELETE FROM blobs WHERE id NOT IN (SELECT covered FROM runs UNION "
		 "SELECT skipped FROM runs UNION SELECT quarantine FROM runs UNION "
		 "SELECT command FROM runs)"),
		("DELETE FROM tests WHERE id NOT IN (SELECT tests.id FROM (SELECT suite, "
		 "min(recorded_at) AS oldest FROM runs GROUP BY suite) JOIN tests USING (suite) "
		 "WHERE seen_at >= oldest)"),
		"PRAGMA incremental_vacuum",
	};

	for (size_t i = 0; i < COUNT_OF(statements); i++)
		database_value(history, statements[i], "");
}

static bool is_too_large(struct history *history)
{
	return database_value(history, "PRAGMA page_count", "") *
		       database_value(history, "PRAGMA page_size", "") >
	       SIZE_LIMIT;
}

void records_prune(struct history *history)
{
	if (database_value(history,
			   "SELECT max(commits) FROM (SELECT count(DISTINCT commit_id) AS commits "
			   "FROM runs GROUP BY suite, variant, platform)",
			   "") > KEPT_COMMITS + PRUNE_BATCH) {
		database_value(history,
			       "DELETE FROM runs WHERE (suite, variant, platform, commit_id) IN ("
			       "SELECT suite, variant, platform, commit_id FROM (SELECT *, "
			       "row_number() OVER "
			       "(PARTITION BY suite, variant, platform ORDER BY max(recorded_at) "
			       "DESC, max(id) "
			       "DESC) AS age FROM runs GROUP BY suite, variant, platform, "
			       "commit_id) WHERE age > ?)",
			       "i", KEPT_COMMITS);
		drop_unused_rows(history);
	}
	while (is_too_large(history) &&
	       database_value(history, "SELECT count(*) FROM runs", "") > 1) {
		database_value(history,
			       "DELETE FROM runs WHERE id IN (SELECT id FROM runs ORDER BY "
			       "recorded_at, id "
			       "LIMIT (SELECT count(*) / 10 + 1 FROM runs))",
			       "");
		drop_unused_rows(history);
	}
}
