/* What a watched process may change, and the record of it. Each int is 0, or the call's error. */
#pragma once

#include "base/watch/sight.h"

enum write_kind {
	WRITE_REPLACE,
	WRITE_MOVE_FOLDER_IN,
	WRITE_APPEND,
	WRITE_IN_PLACE,
	WRITE_REMOVE,
	WRITE_MOVE_AWAY,
};

/* Lets the write be undone later, or refuses it. Only a refusal is recorded. */
int admit_write(const struct sight *sight, const struct place *place, enum write_kind kind);
int see_write(const struct sight *sight, const struct place *place, enum write_kind kind);
/* `unseen`: the caller is not told that the file was there. */
int see_removal(const struct sight *sight, const struct place *place, enum write_kind kind,
		bool unseen);
int see_unlink(const struct sight *sight, const struct place *place);
/* For a call that makes something under a name that is taken. */
int see_collision(const struct sight *sight, const struct place *place);
int see_taken_lock(const struct sight *sight, const struct place *place);

/* Whether the calling program is one of the rules' `copiers`. */
bool caller_is_copier(const struct sight *sight);
