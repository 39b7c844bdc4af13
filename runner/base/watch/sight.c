#include "base/watch/sight.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

void sight_append(const struct sight *sight, struct access access)
{
	access.unit = sight->unit;
	access.at = file_clock_now();
	if (record_append(sight->observer->record, &access) != 0)
		unlink(sight->observer->rules->record);
}

char *sight_key(const struct sight *sight, enum access_kind kind, const char *path, int64_t version)
{
	return xasprintf("%" PRIx64 " %d %" PRIx64 " %s", sight->unit, kind, version, path);
}

void sight_note_once(const struct sight *sight, struct access access)
{
	char *key = sight_key(sight, access.kind, access.path, access.file.changed);

	if (strmap_get(&sight->observer->said, key) >= 0) {
		free(key);
		return;
	}
	strmap_set(&sight->observer->said, key, 0);
	sight_append(sight, access);
}

void sight_note(const struct sight *sight, enum access_kind kind, const struct place *place)
{
	struct access access = {.kind = kind, .file = place->file, .path = place->path};

	if (sight->observer->rules->repeats_questions &&
	    (kind == ACCESS_ASKED || S_ISDIR(place->file.mode)))
		sight_append(sight, access);
	else
		sight_note_once(sight, access);
}

void sight_note_blind(const struct sight *sight, const char *reason)
{
	sight_note_once(sight, (struct access){.kind = ACCESS_BLIND, .path = reason});
}

ssize_t sight_read(const struct sight *sight, int position, void *out, size_t len, bool is_text)
{
	ssize_t got =
		call_read(sight->call, call_argument(sight->call, position), out, len, is_text);

	/* After those two the call itself fails, or its thread is gone. */
	if (got < 0 && errno != EFAULT && errno != ESRCH)
		sight_note_blind(sight, "a process kept its memory from being read");
	return got;
}

int sight_folder(const struct sight *sight, int folder)
{
	return folder ? (int)call_argument(sight->call, folder) : AT_FDCWD;
}

bool sight_find(const struct sight *sight, int folder, const char *name, bool follow,
		struct place *place)
{
	/* These would lead to the keeper's own streams. */
	return !string_starts(name, "/dev/std") &&
	       place_find(place, sight->call->thread, sight_folder(sight, folder), name, follow);
}
