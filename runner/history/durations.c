#include "history/durations.h"

#include "base/files.h"
#include "history/database.h"

enum {
	PLAN_VERSION = 1
};

int durations_write(struct history *history, const char *path, size_t *count, struct error *err)
{
	struct buf text = {0};
	char *suite = NULL;
	sqlite3_stmt *rows;
	int rc;

	*count = 0;
	buf_printf(&text, "{\"format\":%d,\"seconds\":{", PLAN_VERSION);
	database_begin(history);
	rows = database_query(history,
			      "SELECT suite, name, duration FROM tests WHERE scope = 0 AND "
			      "occurrence = 0 AND duration > 0 ORDER BY suite, name",
			      "");
	while (database_next(history, rows)) {
		if (string_equals(suite, column_text(rows, 0))) {
			buf_puts(&text, ",\n");
		} else {
			buf_puts(&text, suite ? "},\n" : "\n");
			string_replace(&suite, xstrdup(column_text(rows, 0)));
			json_put_string(&text, span_of(suite));
			buf_puts(&text, ":{\n");
		}
		json_put_string(&text, span_of(column_text(rows, 1)));
		buf_putc(&text, ':');
		json_put_double(&text, sqlite3_column_double(rows, 2));
		++*count;
	}
	buf_puts(&text, suite ? "}}}\n" : "}}\n");
	rc = database_end(history, err) || file_write(path, buf_span(&text), err) ? -1 : 0;
	buf_release(&text);
	free(suite);
	return rc;
}

json_t *durations_read(const char *path, struct error *err)
{
	json_error_t problem;
	json_t *plan = json_load_file(path, 0, &problem);

	if (json_int_at(plan, "format") == PLAN_VERSION &&
	    json_is_object(json_object_get(plan, "seconds")))
		return plan;
	error_format(err, ERR_USAGE, "--plan %s: %s; culprit history plan FILE writes a plan", path,
		     !file_exists(path) ? "there is no such file"
		     : plan             ? "it is no plan, or one of a newer format"
					: problem.text);
	json_decref(plan);
	return NULL;
}

double durations_find(const json_t *durations, const char *suite, const char *test)
{
	return json_number_at(json_object_get(json_object_get(durations, "seconds"), suite), test);
}
