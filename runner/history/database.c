#include "history/database.h"

#include "base/files.h"

#include <stdarg.h>
#include <sys/stat.h>

#define DEFAULT_FOLDER ".culprit"

enum {
	APPLICATION_ID = 0x43554c50, /* "CULP" */
	LOCK_WAIT_MS = 60000
};

/* docs/contributing/formats.md describes the tables. */
static const char schema[] =
	"CREATE TABLE tests(id INTEGER PRIMARY KEY, suite TEXT NOT NULL, name TEXT NOT NULL,"
	" occurrence INT NOT NULL, scope INT NOT NULL, seen_at INT NOT NULL, duration REAL NOT "
	"NULL,"
	" gpu_memory_mib INT NOT NULL, trend BLOB NOT NULL, UNIQUE(suite, name, occurrence, "
	"scope));"
	"CREATE TABLE blobs(id INTEGER PRIMARY KEY, hash INT NOT NULL, data BLOB NOT NULL);"
	"CREATE INDEX blobs_by_hash ON blobs(hash);"
	"CREATE TABLE causes(id INTEGER PRIMARY KEY, hash INT NOT NULL UNIQUE, json TEXT NOT NULL);"
	"CREATE TABLE runs(id INTEGER PRIMARY KEY, uid TEXT NOT NULL, commit_id TEXT NOT NULL,"
	" parent TEXT NOT NULL, suite TEXT NOT NULL, variant TEXT NOT NULL, platform TEXT NOT NULL,"
	" selection TEXT NOT NULL, plan TEXT NOT NULL, shard INT NOT NULL, shards INT NOT NULL,"
	" complete INT NOT NULL, gpu INT NOT NULL, recorded_at INT NOT NULL, seconds REAL NOT NULL,"
	" covered INT NOT NULL, skipped INT NOT NULL, quarantine INT NOT NULL,"
	" command INT NOT NULL, UNIQUE(uid, suite));"
	"CREATE INDEX runs_by_commit ON runs(commit_id);"
	"CREATE TABLE results(run INT NOT NULL, test INT NOT NULL, cause INT NOT NULL,"
	" attempts INT NOT NULL, PRIMARY KEY(run, test, cause)) WITHOUT ROWID;";

void database_damaged(struct history *history, const char *what)
{
	if (!history->failed)
		error_format(&history->failure, ERR_SYSTEM,
			     "the history %s is corrupt (%s); it was left as it is: move it away, "
			     "then pull or record again",
			     history->label, what);
	history->failed = true;
}

static bool check(struct history *history, int code)
{
	if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
		return true;
	/* Our statements are right, so a plain error means that the tables are not. */
	if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
		database_damaged(history, sqlite3_errmsg(history->db));
	else if (!history->failed)
		error_format(&history->failure, ERR_SYSTEM, "cannot use the history %s: %s",
			     history->label, sqlite3_errmsg(history->db));
	history->failed = true;
	return false;
}

static void execute(struct history *history, const char *sql)
{
	if (!history->failed)
		check(history, sqlite3_exec(history->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct history *history, const char *sql)
{
	sqlite3_stmt *statement;

	if (history->failed)
		return NULL;
	VEC_EACH (known, &history->prepared) {
		if (known->sql == sql) {
			sqlite3_reset(known->statement);
			return known->statement;
		}
	}
	if (!check(history, sqlite3_prepare_v2(history->db, sql, -1, &statement, NULL)))
		return NULL;
	VEC_PUSH(&history->prepared, (struct prepared_statement){sql, statement});
	return statement;
}

static sqlite3_stmt *bind_values(sqlite3_stmt *statement, const char *types, va_list values)
{
	for (int at = 1; statement && *types; at++, types++) {
		if (*types == 'i') {
			sqlite3_bind_int(statement, at, va_arg(values, int));
		} else if (*types == 'l') {
			sqlite3_bind_int64(statement, at, va_arg(values, int64_t));
		} else if (*types == 'd') {
			sqlite3_bind_double(statement, at, va_arg(values, double));
		} else if (*types == 't') {
			const char *text = va_arg(values, const char *);

			sqlite3_bind_text(statement, at, text ? text : "", -1, SQLITE_STATIC);
		} else {
			struct span bytes = va_arg(values, struct span);

			sqlite3_bind_blob64(statement, at, bytes.len ? bytes.data : "", bytes.len,
					    SQLITE_STATIC);
		}
	}
	return statement;
}

sqlite3_stmt *database_query(struct history *history, const char *sql, const char *types, ...)
{
	sqlite3_stmt *rows;
	va_list values;

	va_start(values, types);
	rows = bind_values(prepare(history, sql), types, values);
	va_end(values);
	return rows;
}

bool database_next(struct history *history, sqlite3_stmt *rows)
{
	int code = history->failed ? SQLITE_DONE : sqlite3_step(rows);

	return check(history, code) && code == SQLITE_ROW;
}

static int64_t last_value(struct history *history, sqlite3_stmt *rows)
{
	int64_t value = 0;

	while (database_next(history, rows))
		value = sqlite3_column_int64(rows, 0);
	return value;
}

int64_t database_value(struct history *history, const char *sql, const char *types, ...)
{
	int64_t value;
	va_list values;

	va_start(values, types);
	value = last_value(history, bind_values(prepare(history, sql), types, values));
	va_end(values);
	return value;
}

int database_insert(struct history *history, const char *sql, const char *types, ...)
{
	va_list values;

	va_start(values, types);
	last_value(history, bind_values(prepare(history, sql), types, values));
	va_end(values);
	return history->failed ? 0 : (int)sqlite3_last_insert_rowid(history->db);
}

const char *column_text(sqlite3_stmt *row, int column)
{
	const unsigned char *text = sqlite3_column_text(row, column);

	return text ? (const char *)text : "";
}

struct span column_bytes(sqlite3_stmt *row, int column)
{
	const char *data = sqlite3_column_blob(row, column);

	return (struct span){data, (size_t)sqlite3_column_bytes(row, column)};
}

void database_begin(struct history *history)
{
	execute(history, "BEGIN");
}

void database_verify(struct history *history)
{
	sqlite3_stmt *rows =
		database_query(history, "SELECT sql FROM sqlite_master WHERE sql NOT NULL", "");

	while (database_next(history, rows)) {
		char *statement = xasprintf("%s;", column_text(rows, 0));

		if (!strstr(schema, statement))
			database_damaged(history, "its tables are not the expected ones");
		free(statement);
	}
	rows = database_query(history, "PRAGMA quick_check(1)", "");
	while (database_next(history, rows))
		if (!string_equals(column_text(rows, 0), "ok"))
			database_damaged(history, "it fails SQLite's integrity check");
}

void database_begin_writing(struct history *history)
{
	execute(history, "BEGIN IMMEDIATE");
	database_verify(history);
}

int database_end(struct history *history, struct error *err)
{
	VEC_EACH (known, &history->prepared)
		sqlite3_reset(known->statement);
	execute(history, "COMMIT");
	if (!history->failed)
		return 0;
	sqlite3_exec(history->db, "ROLLBACK", NULL, NULL, NULL);
	history->failed = false;
	if (err)
		*err = history->failure;
	return -1;
}

static void create_tables(struct history *history)
{
	char *stamp = xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %d",
				APPLICATION_ID, HISTORY_VERSION);

	execute(history, "PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE");
	/* Another job may have got here first. */
	if (!database_value(history, "SELECT count(*) FROM sqlite_master", "")) {
		execute(history, schema);
		execute(history, stamp);
	}
	execute(history, "COMMIT");
	free(stamp);
}

static void check_format(struct history *history)
{
	int64_t application = database_value(history, "PRAGMA application_id", "");
	int64_t version = database_value(history, "PRAGMA user_version", "");

	if (!history->failed && version > HISTORY_VERSION) {
		error_format(&history->failure, ERR_SYSTEM,
			     "the history %s has format version %d, newer than the %d that this "
			     "culprit reads; it was left as it is: upgrade culprit",
			     history->label, (int)version, HISTORY_VERSION);
		history->failed = true;
	} else if (application != APPLICATION_ID || version != HISTORY_VERSION) {
		database_damaged(history, "it is some other SQLite database");
	}
}

static int create_folder(const char *path, struct error *err)
{
	char *folder = path_parent(path), *ignore = path_join(folder, ".gitignore");
	int rc = dir_create(folder, err);

	if (rc == 0 && string_equals(path_name(folder), DEFAULT_FOLDER) && !file_exists(ignore))
		rc = file_write(ignore, span_of("*\n"), err);
	free(ignore);
	free(folder);
	return rc;
}

static void connect_to(struct history *history, const char *file, bool writable)
{
	/* A reader too asks for write access, to roll back what a killed writer left half done. */
	int flags = SQLITE_OPEN_READWRITE | (writable ? SQLITE_OPEN_CREATE : 0);

	if (!check(history, sqlite3_open_v2(file, &history->db, flags, NULL)))
		return;
	sqlite3_busy_timeout(history->db, LOCK_WAIT_MS);
	execute(history, "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON;"
			 "PRAGMA cache_size = -32000; PRAGMA temp_store = MEMORY");
}

int history_open_as(struct history **out, const char *path, const char *label, bool writable,
		    struct error *err)
{
	struct history *history;
	struct stat status;
	bool empty = stat(path, &status) != 0 || status.st_size == 0;
	char *file;

	*out = NULL;
	if (dir_exists(path))
		return error_set(err, ERR_SYSTEM, "the history %s is a folder, not a file", path);
	if (writable && create_folder(path, err) != 0)
		return error_context(err, "cannot write the history %s", path);
	history = xcalloc(1, sizeof(*history));
	history->label = xstrdup(label);
	file = path_absolute(path);
	connect_to(history, empty && !writable ? ":memory:" : file, writable);
	free(file);
	/* SQLite takes a file of one byte for an empty database. */
	if (!empty && status.st_size < 512)
		database_damaged(history, "file is not a database");
	if (empty || !database_value(history, "PRAGMA page_count", ""))
		create_tables(history);
	database_begin(history);
	check_format(history);
	if (database_end(history, err) != 0) {
		history_close(history);
		return -1;
	}
	*out = history;
	return 0;
}

int history_open(struct history **out, const char *path, bool writable, struct error *err)
{
	return history_open_as(out, path, path, writable, err);
}

void history_close(struct history *history)
{
	if (!history)
		return;
	VEC_EACH (known, &history->prepared)
		sqlite3_finalize(known->statement);
	VEC_RELEASE(&history->prepared);
	sqlite3_close(history->db);
	free(history->label);
	free(history);
}

char *history_default_path(const char *root)
{
	return path_join(root, DEFAULT_FOLDER "/history.db");
}
