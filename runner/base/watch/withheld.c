#include "base/watch/withheld.h"

#include "base/files.h"
#include "base/watch/undo.h"

#include <errno.h>

/* No unit's, as the processes under one keeper pass on what they have learnt. */
static bool remembers(const struct sight *sight, enum access_kind kind, const char *path, bool add)
{
	char *key = xasprintf("shown %d %s", kind, path);
	bool known = strmap_get(&sight->observer->said, key) >= 0;

	if (add && !known)
		strmap_set(&sight->observer->said, key, 0);
	else
		free(key);
	return known;
}

/* Questions follow links, and look at the link itself only if that gives another name. */
static bool can_be_withheld(const struct place *place)
{
	char *target = S_ISLNK(place->file.mode) ? realpath(place->path, NULL) : NULL;
	bool renames = target && !string_equals(path_name(target), path_name(place->path));

	free(target);
	return renames || S_ISREG(place->file.mode) || S_ISDIR(place->file.mode);
}

bool place_is_withheld(const struct sight *sight, const struct place *place)
{
	const struct watch_rules *rules = sight->observer->rules;
	char *folder;
	bool listed;

	if (!rules->withholds || !can_be_withheld(place) ||
	    !rules->withholds(rules->context, place->path, &place->file) ||
	    undo_is_new(rules->undo, place->path) || undo_is_marked(rules->undo, place->path))
		return false;
	folder = path_parent(place->path);
	listed = remembers(sight, ACCESS_LISTED, folder, false);
	free(folder);
	return !listed;
}

int withheld_deny(const struct sight *sight, const struct place *place)
{
	remembers(sight, ACCESS_WITHHELD, place->path, true);
	sight_note(sight, ACCESS_WITHHELD, place);
	return ENOENT;
}

bool withheld_was_denied(const struct sight *sight, const struct place *place)
{
	return remembers(sight, ACCESS_WITHHELD, place->path, false);
}

bool withheld_hand_over(const struct sight *sight, const struct place *place)
{
	return undo_mark(sight->observer->rules->undo, place->path);
}

void withheld_show_entries(const struct sight *sight, const struct place *folder)
{
	if (sight->observer->rules->withholds)
		remembers(sight, ACCESS_LISTED, folder->path, true);
}
