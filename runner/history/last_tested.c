/* Several commits may land at once, and a job may be cancelled: the parent need not have been
 * tested. */
#include "history/timeline.h"

enum {
	MOST_PARTIAL = 20, /* records in a row that were cut short, before they are all there is */
	MOST_OTHERS = 200, /* or of other commands, before this one counts as new */
};

/* Filters are not recorded, but one job keeps to the same. */
static bool has_selection(const struct recorded_commit *commit, const char *selection, uint64_t job)
{
	VEC_EACH (run, &commit->runs)
		if (string_equals(run->selection, selection) && run->job == job)
			return true;
	return false;
}

/*
 * A position among the commits, or -1. Records of the same command come first: a nightly run has
 * tests that the quick run of each commit left out.
 */
static int find_nearest(struct history *history, const struct series_key *series,
			const char *selection, uint64_t job, const struct strvec *commits,
			bool partial_counts)
{
	int nearest = -1, nearest_whole = -1, records = 0;

	for (int at = 0; (size_t)at < commits->len && records < MOST_OTHERS; at++) {
		struct timeline timeline = {0};
		bool same, whole;

		if (!timeline_append(&timeline, history, series, commits->items[at]))
			continue;
		same = partial_counts ? has_selection(timeline.items, selection, job)
				      : recorded_in_full(timeline.items, selection);
		whole = partial_counts || recorded_in_full(timeline.items, NULL);
		timeline_release(&timeline);
		if (same)
			return at;
		if (whole && nearest_whole < 0)
			nearest_whole = at;
		nearest = records++ ? nearest : at;
		if (nearest_whole < 0 && records == MOST_PARTIAL)
			break;
	}
	return nearest_whole >= 0 ? nearest_whole : nearest;
}

/* Past the edge of the clone, the order of recording stands in for trunk's own. */
static void add_earlier_records(struct history *history, const struct run *run,
				struct strvec *commits)
{
	sqlite3_stmt *rows = database_query(
		history,
		"SELECT commit_id FROM runs GROUP BY commit_id HAVING min(recorded_at) < "
		"coalesce((SELECT min(recorded_at) FROM runs WHERE commit_id = ?), 1e18) "
		"ORDER BY min(recorded_at) DESC",
		"t", run->facts.revision.commit);

	while (database_next(history, rows))
		strvec_push(commits, column_text(rows, 0));
}

char *history_last_tested(struct history *history, const struct run *run,
			  const struct trunk_line *line)
{
	struct strvec commits = {0};
	int farthest = -1;
	char *commit;

	database_begin(history);
	strvec_push_array(&commits, line->commits->items);
	if (line->is_cut && line->pushed_onto)
		strvec_push(&commits, line->pushed_onto);
	if (line->is_cut)
		add_earlier_records(history, run, &commits);
	for (int suite = 0; (size_t)suite < run->suites.len; suite++) {
		struct series_key series;
		char *selection = selection_of(run, suite);
		int nearest;

		series_choose(&series, history, run, suite, &commits);
		nearest = find_nearest(history, &series, selection, job_of(run), &commits,
				       line->partial_counts);
		farthest = MAX(farthest, nearest);
		series_key_release(&series);
		free(selection);
	}
	commit = database_end(history, NULL) == 0 && farthest >= 0
			 ? xstrdup(commits.items[farthest])
			 : NULL;
	strvec_release(&commits);
	return commit;
}
