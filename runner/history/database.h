/*
 * The SQLite file behind a history. All work happens between database_begin and database_end. The
 * first failure is remembered and turns what follows into nothing, so callers check once, at the
 * end.
 */
#pragma once

#include "history/history.h"

#include <sqlite3.h>

enum {
	HISTORY_VERSION = 1
};

struct prepared_statement {
	const char *sql;
	sqlite3_stmt *statement;
};

struct history {
	sqlite3 *db;
	char *label;
	VEC(struct prepared_statement) prepared;
	bool failed;
	struct error failure;
};

void database_begin(struct history *history);
/* Checks the whole file first, so that a damaged one is never written to. */
void database_begin_writing(struct history *history);
/* Commits, or rolls back and gives the first failure. */
int database_end(struct history *history, struct error *err);
void database_damaged(struct history *history, const char *what);
/* Fails the transaction unless the file is sound and holds our tables and nothing else. */
void database_verify(struct history *history);

/*
 * `sql` must be a constant. `types` has a letter for each value that follows: i int, l int64_t,
 * d double, t text (NULL is ''), b struct span. Values are borrowed until the last row is read.
 */
sqlite3_stmt *database_query(struct history *history, const char *sql, const char *types, ...);
bool database_next(struct history *history, sqlite3_stmt *rows);
/* Runs a statement to its end. Gives the first column of its last row, or 0. */
int64_t database_value(struct history *history, const char *sql, const char *types, ...);
/* Gives the id of the new row. */
int database_insert(struct history *history, const char *sql, const char *types, ...);

NEVER_NULL const char *column_text(sqlite3_stmt *row, int column);
struct span column_bytes(sqlite3_stmt *row, int column);
