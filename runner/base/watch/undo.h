/*
 * A ledger of the files that watched processes made or replaced outside their own folders, from
 * which those places are put back. It is a folder with an entry for each path, so that keepers can
 * share it without locks.
 */
#pragma once

#include "base/alloc.h"

#define LEDGER_SUFFIX ".undo" /* by which the janitor finds them (exec/scratch.h) */

enum undo_kind {
	UNDO_REMOVE = 'r',      /* a new file, or a new folder that goes if it is empty */
	UNDO_REMOVE_TREE = 't', /* a folder that was moved here */
	UNDO_LEAVE = 'l',       /* a new log */
	UNDO_RESTORE = 's',
	UNDO_MOVE_BACK = 'm',
};

/* Call it before the write. Only the first for a path counts. False if it cannot be noted. */
bool undo_note(const char *ledger, const char *path, enum undo_kind kind);
/* Renames it; false, with errno set, if that fails. It comes back to its path, or beside that if
 * someone has put another file there. */
bool undo_move_away(const char *ledger, const char *path, const char *place);
/* Whether the watched processes brought the path into being. */
bool undo_is_new(const char *ledger, const char *path);
/* A mark for the keepers, which undoes nothing. False if the path had it already. */
bool undo_mark(const char *ledger, const char *path);
bool undo_is_marked(const char *ledger, const char *path);
/* Puts everything back and empties the ledger. */
void undo_apply(const char *ledger);
/* Whether undo_apply would change a file. */
bool undo_is_needed(const char *ledger);
