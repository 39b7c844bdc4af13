#include "history/survey.h"

#include "base/text.h"

static void survey_series(struct survey *survey, const struct survey_query *query)
{
	timeline_load(&survey->timeline, survey->history, survey->series, &query->lineage,
		      query->commits);
	survey->showings = xcalloc(survey->timeline.len, sizeof(*survey->showings));
	survey->rows = database_query(survey->history,
				      "SELECT " TEST_COLUMNS
				      " FROM tests WHERE suite = ? ORDER BY name, occurrence",
				      "t", survey->series->suite);
}

static bool suite_has_match(struct history *history, const char *suite, const char *wanted)
{
	return !wanted || strpbrk(wanted, "*?") ||
	       database_value(history, "SELECT 1 FROM tests WHERE suite = ? AND name = ?", "tt",
			      suite, wanted);
}

int survey_history(struct history *history, const struct survey_query *query,
		   void (*visit)(void *context, struct survey *survey), void *context,
		   struct error *err)
{
	struct series_list list = {0};

	database_begin(history);
	series_list_load(&list, history, &query->filter);
	VEC_EACH (series, &list) {
		struct survey survey = {
			.history = history, .series = series, .wanted = query->test};

		if (suite_has_match(history, series->suite, query->test))
			survey_series(&survey, query);
		if (survey.timeline.len && !history->failed)
			visit(context, &survey);
		timeline_release(&survey.timeline);
		free(survey.showings);
	}
	series_list_release(&list);
	return database_end(history, err);
}

bool survey_next_test(struct survey *survey)
{
	while (database_next(survey->history, survey->rows)) {
		stored_test_read(&survey->test, survey->rows);
		if (survey->wanted && !wildcard_matches(survey->wanted, survey->test.name))
			continue;
		timeline_showings(&survey->timeline, survey->test.id, survey->showings);
		for (size_t i = 0; i < survey->timeline.len; i++)
			if (survey->showings[i].letter != '-')
				return true;
	}
	return false;
}

void survey_describe_cause(struct survey *survey, int id, struct buf *out)
{
	struct cause *cause = stored_cause_load(survey->history, id);
	const char *message = cause->message && *cause->message ? cause->message : "no message";

	text_clean_name(out, (struct span){message, strcspn(message, "\n")});
	cause_free(cause);
}

char *survey_suggest_name(struct history *history, const char *typed)
{
	struct strvec names = {0};
	const char *best = NULL;
	sqlite3_stmt *rows;
	char *copy;

	database_begin(history);
	rows = database_query(history, "SELECT name FROM tests ORDER BY length(name)", "");
	while (database_next(history, rows))
		strvec_push(&names, column_text(rows, 0));
	database_end(history, NULL);
	VEC_EACH (name, &names)
		if (!best && strstr(*name, typed))
			best = *name;
	if (!best && names.len)
		best = nearest_word(typed, (const char *const *)names.items);
	copy = string_equals(best, typed) ? NULL : xstrdup(best);
	strvec_release(&names);
	return copy;
}
