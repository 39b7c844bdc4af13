/* One call while it is being looked at, and what the observer's parts share for that. */
#pragma once

#include "base/watch/observer.h"
#include "base/watch/place.h"

struct sight {
	struct observer *observer;
	const struct call *call;
	const struct call_type *type;
	uint64_t unit;
};

void sight_append(const struct sight *sight, struct access access);
/* For the observer's `said`. `version` tells apart the occasions that are each worth an entry. */
NEVER_NULL char *sight_key(const struct sight *sight, enum access_kind kind, const char *path,
			   int64_t version);
/* These leave out what the unit has said before. */
void sight_note_once(const struct sight *sight, struct access access);
void sight_note(const struct sight *sight, enum access_kind kind, const struct place *place);
void sight_note_blind(const struct sight *sight, const char *reason);

/* What the argument at that position points at. Gives the count of bytes, or -1. */
ssize_t sight_read(const struct sight *sight, int position, void *out, size_t len, bool is_text);
/* `folder` is the position of the argument that holds its descriptor, or 0. */
int sight_folder(const struct sight *sight, int folder);
bool sight_find(const struct sight *sight, int folder, const char *name, bool follow,
		struct place *place);
