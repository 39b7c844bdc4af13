#include "base/watch/route.h"

#include "base/files.h"
#include "base/path_set.h"

#include <fcntl.h>

enum {
	TICK = 10 * 1000 * 1000 /* a file and its folder may read the kernel's clock one apart */
};

static bool is_near(int64_t one, int64_t other)
{
	return llabs(one - other) <= TICK;
}

bool folder_has_entry_from(const char *folder, int64_t time)
{
	struct strvec names = {0};
	bool found = false;

	dir_list(folder, &names);
	for (size_t i = 0; i < names.len && !found; i++) {
		char *path = path_join(folder, names.items[i]);
		struct file_state entry = link_state(path);

		/* Without a birth on record, a later write hides when it came. */
		found = is_near(entry.born, time) || is_near(entry.changed, time) ||
			(!entry.born && entry.changed > time);
		free(path);
	}
	strvec_release(&names);
	return found;
}

static bool lost_an_entry(const struct sight *sight, const char *path,
			  const struct file_state *folder)
{
	const struct watch_rules *rules = sight->observer->rules;
	char *key;
	int lost;

	if (!S_ISDIR(folder->mode) || folder->mode & S_ISVTX ||
	    folder->modified < rules->changed_since || folder->born >= rules->changed_since)
		return false;
	key = xasprintf("lost %jd %s", (intmax_t)folder->modified, path);
	if ((lost = strmap_get(&sight->observer->said, key)) >= 0) {
		free(key);
		return lost;
	}
	lost = !path_set_has(&rules->writable, path) && !path_set_has(&rules->guarded, path) &&
	       !folder_has_entry_from(path, folder->modified);
	strmap_set(&sight->observer->said, key, lost);
	return lost;
}

static void note_if_gone(const struct sight *sight, const struct place *place)
{
	char *folder = xstrndup(place->path, place->existing_len);

	if (lost_an_entry(sight, folder, &place->existing))
		sight_note_once(sight, (struct access){.kind = ACCESS_GONE,
						       .other = place->existing_len,
						       .file = place->existing,
						       .path = place->path});
	free(folder);
}

void route_note_listing(const struct sight *sight, const struct place *folder)
{
	if (sight->observer->rules->changed_since &&
	    lost_an_entry(sight, folder->path, &folder->file))
		sight_note_once(sight, (struct access){.kind = ACCESS_GONE,
						       .other = strlen(folder->path),
						       .file = folder->file,
						       .path = folder->path});
}

void route_note(const struct sight *sight, int folder, const char *name, const struct place *place)
{
	char *named;

	if (!sight->observer->rules->changed_since)
		return;
	if (!place->file.mode)
		note_if_gone(sight, place);
	if (string_equals(name, place->path) || path_below(name, "/proc") ||
	    path_below(name, "/dev/fd"))
		return;
	named = place_full_name(sight->call->thread, sight_folder(sight, folder), name);
	if (named && !string_equals(named, place->path))
		sight_note_once(sight, (struct access){.kind = ACCESS_NAMED, .path = named});
	free(named);
}
