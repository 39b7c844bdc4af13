#include "base/watch/writes.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/watch/undo.h"
#include "base/watch/withheld.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define REFUSAL EROFS

bool caller_is_copier(const struct sight *sight)
{
	char *link = xasprintf("/proc/%d/exe", sight->call->thread), *program = link_read(link);
	bool found = program && path_set_has(&sight->observer->rules->copiers, program);

	free(program);
	free(link);
	return found;
}

/* A write to a place that is neither the watched processes' own nor guarded. */
static bool admit_elsewhere(const struct watch_rules *rules, const struct place *place,
			    enum write_kind kind)
{
	enum undo_kind if_new = kind == WRITE_MOVE_FOLDER_IN ? UNDO_REMOVE_TREE
				: kind == WRITE_APPEND       ? UNDO_LEAVE
							     : UNDO_REMOVE;

	if (!rules->undo)
		return true;
	if (!place->file.mode)
		return undo_note(rules->undo, place->path, if_new);
	if (kind == WRITE_APPEND || undo_is_new(rules->undo, place->path))
		return true;
	if (rules->only_new_files || (kind == WRITE_MOVE_AWAY && S_ISDIR(place->file.mode)))
		return false;
	/* A database may have other writers, whose work must not be rolled back. */
	return kind == WRITE_IN_PLACE || undo_note(rules->undo, place->path, UNDO_RESTORE);
}

int admit_write(const struct sight *sight, const struct place *place, enum write_kind kind)
{
	const struct watch_rules *rules = sight->observer->rules;

	if (path_set_has(&rules->writable, place->path) ||
	    (!path_set_has(&rules->guarded, place->path) && admit_elsewhere(rules, place, kind)))
		return 0;
	sight_note(sight, ACCESS_REFUSED, place);
	return REFUSAL;
}

int see_write(const struct sight *sight, const struct place *place, enum write_kind kind)
{
	bool whole = !place->file.mode || kind == WRITE_REPLACE || kind == WRITE_MOVE_FOLDER_IN;
	int error = place->has_folder ? admit_write(sight, place, kind) : 0;

	if (!error && place_is_withheld(sight, place))
		withheld_hand_over(sight, place);
	if (place->has_folder && !error)
		sight_append(sight, (struct access){.kind = whole ? ACCESS_MADE : ACCESS_EDITED,
						    .other = kind == WRITE_MOVE_FOLDER_IN,
						    .file = place->file,
						    .path = place->path});
	return error;
}

int see_removal(const struct sight *sight, const struct place *place, enum write_kind kind,
		bool unseen)
{
	const struct watch_rules *rules = sight->observer->rules;
	int error = admit_write(sight, place, kind);

	if (!error && (rules->changed_since || rules->notes_absence) &&
	    !path_set_has(&rules->writable, place->path))
		sight_append(sight, (struct access){.kind = ACCESS_REMOVED,
						    .other = unseen,
						    .file = place->file,
						    .path = place->path});
	return error;
}

/* The file goes as it would have, but the caller does not learn that it was there. */
int see_unlink(const struct sight *sight, const struct place *place)
{
	bool withheld = place_is_withheld(sight, place);
	bool unseen = withheld && !S_ISDIR(place->file.mode);
	int error;

	/* rm -rf tries even after it was told that nothing is there. */
	if (withheld && !unseen && withheld_was_denied(sight, place))
		return ENOENT;
	error = see_removal(sight, place, WRITE_REMOVE, unseen);
	if (!error && unseen && unlink(place->path) != 0)
		sight_note(sight, ACCESS_ASKED, place);
	return error || !unseen ? error : ENOENT;
}

static int free_name(const struct sight *sight, const struct place *place)
{
	int error = see_write(sight, place, WRITE_REPLACE);

	if (!error && unlink(place->path) != 0 && errno != ENOENT)
		sight_note_blind(sight, "a file could not be moved out of its way");
	return error;
}

/*
 * A call that fails because the name is taken has asked for it, as one that takes a lock does. For
 * a caller that was told that the name is free, it is freed. ln -f would ask only afterwards, and
 * give up at that answer.
 */
int see_collision(const struct sight *sight, const struct place *place)
{
	if (!S_ISDIR(place->file.mode) && place_is_withheld(sight, place) &&
	    (withheld_was_denied(sight, place) || caller_is_copier(sight))) {
		sight_note(sight, ACCESS_WITHHELD, place);
		return free_name(sight, place);
	}
	sight_note(sight, ACCESS_ASKED, place);
	return 0;
}

/* filelock tries to create its file before it opens it. One that is locked now is no marker. */
int see_taken_lock(const struct sight *sight, const struct place *place)
{
	int fd = open(place->path, O_RDONLY | O_CLOEXEC), error = 0;

	sight_note(sight, ACCESS_WITHHELD, place);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
		error = free_name(sight, place);
	if (fd >= 0)
		close(fd);
	return error;
}
