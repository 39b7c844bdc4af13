/* Several commits may land at once, and a job may be cancelled: the parent need not have been
 * tested. */
#include "history/timeline.h"

enum {
	MOST_PARTIAL = 20 /* records in a row that were cut short, before they are all there is */
};

static bool was_tested_in_full(struct history *history, const struct series_key *series,
			       const char *commit)
{
	struct timeline timeline = {0};
	bool in_full = timeline_append(&timeline, history, series, commit) &&
		       recorded_in_full(timeline.items, NULL);

	timeline_release(&timeline);
	return in_full;
}

/* A position among the commits, or -1. */
static int find_nearest(struct history *history, const struct series_key *series,
			const struct strvec *commits, bool partial_counts)
{
	int nearest = -1, partial = 0;

	for (int at = 0; (size_t)at < commits->len && partial < MOST_PARTIAL; at++) {
		if (!series_has_commit(history, series, commits->items[at]))
			continue;
		if (partial_counts || was_tested_in_full(history, series, commits->items[at]))
			return at;
		nearest = partial++ ? nearest : at;
	}
	return nearest;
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
		int nearest;

		series_choose(&series, history, run, suite, &commits);
		nearest = find_nearest(history, &series, &commits, line->partial_counts);
		farthest = MAX(farthest, nearest);
		series_key_release(&series);
	}
	commit = database_end(history, NULL) == 0 && farthest >= 0
			 ? xstrdup(commits.items[farthest])
			 : NULL;
	strvec_release(&commits);
	return commit;
}
