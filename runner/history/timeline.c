#include "history/timeline.h"

#include "base/text.h"

bool timeline_append(struct timeline *timeline, struct history *history,
		     const struct series_key *series, const char *commit)
{
	sqlite3_stmt *rows =
		database_query(history,
			       "SELECT id FROM runs WHERE commit_id = ? AND suite = ? AND variant "
			       "= ? AND platform = ?",
			       "tttt", commit, series->suite, series->variant, series->platform);
	struct recorded_commit recorded = {0};

	while (database_next(history, rows)) {
		struct stored_run run;

		stored_run_load(history, sqlite3_column_int(rows, 0), &run);
		if (run.uid)
			VEC_PUSH(&recorded.runs, run);
	}
	if (recorded.runs.len)
		VEC_PUSH(timeline, recorded);
	return recorded.runs.len > 0;
}

static void index_names(struct strmap *map, const struct strvec *names)
{
	for (size_t i = 0; i < names->len; i++)
		strmap_set(map, names->items[i], (int)i);
}

/* Jobs finish out of order, so time alone may put a commit before its parent. */
static void put_parents_first(struct strvec *commits, const struct strvec *parents)
{
	bool *placed = xcalloc(commits->len, sizeof(*placed));
	struct strmap positions = {0};
	struct strvec ordered = {0};
	struct intvec chain = {0};

	index_names(&positions, commits);
	for (size_t i = 0; i < parents->len; i++) {
		for (int at = (int)i; at >= 0 && !placed[at];
		     at = strmap_get(&positions, parents->items[at])) {
			placed[at] = true;
			VEC_PUSH(&chain, at);
		}
		while (chain.len)
			strvec_push(&ordered, commits->items[chain.items[--chain.len]]);
	}
	VEC_RELEASE(&chain);
	strmap_release(&positions);
	strvec_release(commits);
	*commits = ordered;
	free(placed);
}

/* Reorders, within the places that they hold, the commits that the repository knows. */
static void follow_lineage(struct strvec *commits, const struct strvec *lineage)
{
	struct strmap recorded = {0}, known = {0};
	struct strvec ordered = {0};
	size_t next = lineage->len;

	index_names(&recorded, commits);
	index_names(&known, lineage);
	VEC_EACH (commit, commits) {
		if (strmap_get(&known, *commit) < 0) {
			strvec_push(&ordered, *commit);
			continue;
		}
		while (strmap_get(&recorded, lineage->items[--next]) < 0)
			;
		strvec_push(&ordered, lineage->items[next]);
	}
	strmap_release(&recorded);
	strmap_release(&known);
	strvec_release(commits);
	*commits = ordered;
}

void timeline_load(struct timeline *timeline, struct history *history,
		   const struct series_key *series, const struct strvec *lineage, size_t limit)
{
	sqlite3_stmt *rows = database_query(
		history,
		"SELECT commit_id, max(parent) FROM runs WHERE suite = ? AND variant = ? AND "
		"platform = ? GROUP BY commit_id ORDER BY min(recorded_at), min(id)",
		"ttt", series->suite, series->variant, series->platform);
	struct strvec commits = {0}, parents = {0};

	while (database_next(history, rows)) {
		strvec_push(&commits, column_text(rows, 0));
		strvec_push(&parents, column_text(rows, 1));
	}
	put_parents_first(&commits, &parents);
	follow_lineage(&commits, lineage);
	for (size_t i = commits.len - MIN(limit, commits.len); i < commits.len; i++)
		timeline_append(timeline, history, series, commits.items[i]);
	strvec_release(&commits);
	strvec_release(&parents);
}

void timeline_release(struct timeline *timeline)
{
	VEC_EACH (commit, timeline) {
		VEC_EACH (run, &commit->runs)
			stored_run_release(run);
		VEC_RELEASE(&commit->runs);
	}
	VEC_RELEASE(timeline);
}

const char *recorded_commit_id(const struct recorded_commit *commit)
{
	return commit->runs.items[0].commit;
}

static bool has_shard(const struct recorded_commit *commit, const struct stored_run *like,
		      int shard)
{
	VEC_EACH (run, &commit->runs)
		if (run->complete && run->shard == shard && run->shards == like->shards &&
		    string_equals(run->selection, like->selection) &&
		    string_equals(run->plan, like->plan))
			return true;
	return false;
}

bool recorded_in_full(const struct recorded_commit *commit, const char *selection)
{
	VEC_EACH (run, &commit->runs) {
		int shard = 1;

		if (selection && !string_equals(run->selection, selection))
			continue;
		while (shard <= run->shards && has_shard(commit, run, shard))
			shard++;
		if (shard > MAX(run->shards, 1))
			return true;
	}
	return false;
}

bool series_has_commit(struct history *history, const struct series_key *series, const char *commit)
{
	return database_value(
		history,
		"SELECT 1 FROM runs WHERE commit_id = ? AND suite = ? AND variant = ? "
		"AND platform = ?",
		"tttt", commit, series->suite, series->variant, series->platform);
}

void series_choose(struct series_key *series, struct history *history, const struct run *run,
		   int suite, const struct strvec *commits)
{
	series_key_of(series, run, suite, run->facts.leg);
	if (!run->facts.leg)
		return;
	VEC_EACH (commit, commits)
		if (series_has_commit(history, series, *commit))
			return;
	series_key_release(series);
	series_key_of(series, run, suite, NULL);
}

double recorded_commit_seconds(const struct recorded_commit *commit)
{
	double seconds = 0;

	VEC_EACH (run, &commit->runs) {
		bool repeats = false;

		for (const struct stored_run *other = commit->runs.items; other < run; other++)
			repeats |= run->complete && other->complete && other->shard == run->shard &&
				   string_equals(other->selection, run->selection);
		seconds += repeats ? 0 : run->seconds;
	}
	return seconds;
}

static bool passes_filter(const char *pattern, const char *text)
{
	return !pattern || wildcard_matches(pattern, text);
}

/* A variant's name stands for all its legs. */
static bool variant_passes(const char *pattern, const char *stored)
{
	char *legs = pattern ? xasprintf("%s [*]", pattern) : NULL;
	bool passes = passes_filter(pattern, stored) || passes_filter(legs, stored);

	free(legs);
	return passes;
}

void series_list_load(struct series_list *list, struct history *history,
		      const struct series_key *filter)
{
	sqlite3_stmt *rows = database_query(
		history, "SELECT DISTINCT suite, variant, platform FROM runs ORDER BY 1, 2, 3", "");

	while (database_next(history, rows)) {
		const char *suite = column_text(rows, 0), *variant = column_text(rows, 1);
		const char *platform = column_text(rows, 2);

		if (passes_filter(filter->suite, suite) &&
		    variant_passes(filter->variant, variant) &&
		    passes_filter(filter->platform, platform))
			VEC_PUSH(list, (struct series_key){xstrdup(suite), xstrdup(variant),
							   xstrdup(platform)});
	}
}

void series_list_release(struct series_list *list)
{
	VEC_EACH (series, list)
		series_key_release(series);
	VEC_RELEASE(list);
}

void series_describe(const struct series_key *series, struct buf *out)
{
	buf_puts(out, series->suite);
	if (*series->variant)
		buf_printf(out, " (%s)", series->variant);
	if (*series->platform)
		buf_printf(out, " on %s", series->platform);
}

struct showing commit_showing(const struct recorded_commit *commit, int test)
{
	struct showing showing = {.letter = '-'};

	VEC_EACH (run, &commit->runs) {
		int attempts = 0, failures = 0;

		if (!idset_has(&run->covered, test))
			continue;
		if (idset_has(&run->skipped, test)) {
			showing.letter = 's';
			continue;
		}
		EACH_RESULT (result, run, test) {
			attempts += result->attempts;
			failures += result->cause ? result->attempts : 0;
			showing.cause = result->cause ? result->cause : showing.cause;
		}
		showing.attempts += failures ? attempts : 1;
		showing.failures += failures;
		showing.repeats += failures ? 0 : MAX(attempts - 1, 0);
	}
	if (showing.failures)
		showing.letter = showing.failures == showing.attempts ? 'f' : 'i';
	else if (showing.attempts)
		showing.letter = 'p';
	return showing;
}

/* A failure that was never rerun, as in imported results, is a flake if passes surround it. */
static bool is_lone_failure(const struct showing *showings, size_t count, size_t at)
{
	size_t before = at, after = at + 1;

	while (before > 0 && !showings[before - 1].attempts)
		before--;
	while (after < count && !showings[after].attempts)
		after++;
	return showings[at].attempts == 1 && (!before || showings[before - 1].letter != 'f') &&
	       after < count && showings[after].letter != 'f';
}

void timeline_showings(const struct timeline *timeline, int test, struct showing *showings)
{
	size_t broken = 0, flaked = 0;

	for (size_t i = 0; i < timeline->len; i++)
		showings[i] = commit_showing(&timeline->items[i], test);
	for (size_t i = 0; i < timeline->len; i++) {
		showings[i].broken =
			showings[i].letter == 'f' && !is_lone_failure(showings, timeline->len, i);
		broken += showings[i].broken;
		flaked += showings[i].failures && !showings[i].broken;
	}
	/* A test that flakes on many commits fails every attempt on others by chance. */
	if (flaked >= 3 && broken <= 2 * flaked)
		for (size_t i = 0; i < timeline->len; i++)
			showings[i].broken = false;
}

struct flakiness flakiness_of(const struct showing *showings, size_t count)
{
	struct flakiness flakiness = {0};

	for (const struct showing *showing = showings; showing < showings + count; showing++) {
		if (showing->broken)
			continue;
		flakiness.attempts += showing->attempts;
		flakiness.failures += showing->failures;
		flakiness.commits += showing->failures > 0;
		flakiness.cause = showing->failures ? showing->cause : flakiness.cause;
	}
	return flakiness;
}
