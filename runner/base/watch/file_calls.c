#include "base/watch/file_calls.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/text.h"
#include "base/watch/copy.h"
#include "base/watch/route.h"
#include "base/watch/withheld.h"
#include "base/watch/writes.h"

#include <fcntl.h>
#include <unistd.h>

enum {
	USUAL_NAME = 256 /* bytes; to read more would mostly pin a second page */
};

static bool read_name(const struct sight *sight, int position, char name[PATH_MAX])
{
	ssize_t got = sight_read(sight, position, name, USUAL_NAME, true);

	if (got == USUAL_NAME && !memchr(name, '\0', USUAL_NAME))
		got = sight_read(sight, position, name, PATH_MAX, true);
	return got > 0 && memchr(name, '\0', (size_t)got);
}

static bool find_named(const struct sight *sight, int folder, const char *name, bool follow,
		       struct place *place)
{
	if (!sight_find(sight, folder, name, follow, place))
		return false;
	route_note(sight, folder, name, place);
	return true;
}

static bool find_argument(const struct sight *sight, int folder, int path, bool follow,
			  struct place *place)
{
	char name[PATH_MAX];

	return read_name(sight, path, name) && find_named(sight, folder, name, follow, place);
}

/* An import asks for several files and folders for each that it opens, and that is what matters. */
static bool is_among_modules(const char *path)
{
	return strstr(path, "/lib/python3");
}

static void note_read(const struct sight *sight, const struct place *place)
{
	if ((place->file.mode && !(S_ISDIR(place->file.mode) && is_among_modules(place->path))) ||
	    path_below(place->path, sight->observer->rules->misses_below))
		sight_note(sight, place->file.mode ? ACCESS_READ : ACCESS_MISSED, place);
}

static void note_if_absent(const struct sight *sight, const struct place *place)
{
	if (!place->file.mode && sight->observer->rules->notes_absence)
		note_read(sight, place);
}

static void note_question(const struct sight *sight, const struct place *place)
{
	const struct watch_rules *rules = sight->observer->rules;

	if (rules->copiers.len && S_ISREG(place->file.mode) &&
	    place->file.changed >= rules->changed_since && caller_is_copier(sight))
		sight_append(sight, (struct access){.kind = ACCESS_ASKED,
						    .other = 1,
						    .file = place->file,
						    .path = place->path});
	else if (place->file.mode || path_below(place->path, rules->misses_below))
		sight_note(sight, ACCESS_ASKED, place);
}

/* Most names lead to themselves, and those need no second look. */
static bool is_withheld_link(const struct sight *sight, const char *name, const struct place *place,
			     struct place *link)
{
	return sight->observer->rules->withholds &&
	       !string_equals(path_name(name), path_name(place->path)) &&
	       sight_find(sight, sight->type->folder, name, false, link) &&
	       S_ISLNK(link->file.mode) && place_is_withheld(sight, link);
}

/* `place` is where the name leads. Gives the error if that, or the link to it, is withheld. */
static int deny_or_follow(const struct sight *sight, const char *name, struct place *place)
{
	struct place link;

	if (is_withheld_link(sight, name, place, &link))
		return withheld_deny(sight, &link);
	route_note(sight, sight->type->folder, name, place);
	return place_is_withheld(sight, place) ? withheld_deny(sight, place) : 0;
}

int see_question(const struct sight *sight)
{
	char name[PATH_MAX];
	struct place place;
	int error;

	if (!read_name(sight, sight->type->path, name) || is_among_modules(name))
		return 0;
	if (sight->observer->rules->repeats_questions &&
	    sight_find(sight, sight->type->folder, name, false, &place) && S_ISLNK(place.file.mode))
		sight_note(sight, ACCESS_ASKED, &place);
	if (!sight_find(sight, sight->type->folder, name, true, &place))
		return 0;
	if (!(error = deny_or_follow(sight, name, &place)))
		note_question(sight, &place);
	return error;
}

/* Python touches a file by setting its times, and makes it only if that fails. */
int see_peek(const struct sight *sight)
{
	char name[PATH_MAX];
	struct place place;

	if (!sight->observer->rules->changed_since || !read_name(sight, sight->type->path, name) ||
	    is_among_modules(name) || !sight_find(sight, sight->type->folder, name, true, &place))
		return 0;
	return deny_or_follow(sight, name, &place);
}

static char *key_of_opened(const struct place *folder)
{
	return xasprintf("opened %s", folder->path);
}

/* mkdir -p and gzip open a folder only to work in it, so its entries count once it is listed. */
static bool defers_listing(const struct sight *sight, const struct place *place)
{
	const struct watch_rules *rules = sight->observer->rules;
	char *key;

	if (!S_ISDIR(place->file.mode) || !rules->changed_since || is_among_modules(place->path) ||
	    path_below(place->path, rules->misses_below))
		return false;
	if (strmap_get(&sight->observer->said, key = key_of_opened(place)) < 0)
		strmap_set(&sight->observer->said, key, 0);
	else
		free(key);
	sight_note(sight, ACCESS_ASKED, place);
	return true;
}

/* OpenMP's runtime opens /dev/shm in every process, only to see that it is there. */
void see_listing(const struct sight *sight)
{
	struct place place;
	char *key;

	if (!sight_find(sight, sight->type->folder, ".", true, &place))
		return;
	withheld_show_entries(sight, &place);
	route_note_listing(sight, &place);
	if (place.file.mode & S_ISVTX)
		sight_note(sight, ACCESS_LISTED, &place);
	/* An import opens its folders unseen. */
	if (strmap_get(&sight->observer->said, key = key_of_opened(&place)) >= 0)
		note_read(sight, &place);
	free(key);
}

static void begin_unit(struct sight *sight, const char *name)
{
	uint64_t parent = sight->unit;

	if (unit_id(name) == parent)
		return;
	sight->unit = unit_id(name);
	units_assign(&sight->observer->units, sight->call->thread, sight->unit);
	sight_append(sight, (struct access){.kind = ACCESS_BEGAN, .other = parent});
}

/* Afterwards `place` is the copy, so that the write leaves the lent file alone. */
static void copy_if_lent(const struct sight *sight, const char *name, struct place *place)
{
	const struct watch_rules *rules = sight->observer->rules;
	struct place link;

	if (!path_set_has(&rules->lent, place->path) ||
	    path_set_has(&rules->writable, place->path) ||
	    !sight_find(sight, sight->type->folder, name, false, &link) ||
	    !S_ISLNK(link.file.mode) || !path_set_has(&rules->writable, link.path))
		return;
	note_read(sight, place);
	if (link_replace_with_copy(link.path, place->path))
		sight_find(sight, sight->type->folder, name, true, place);
}

int see_open(struct sight *sight, uint64_t flags)
{
	const char *marks = sight->observer->rules->unit_marks;
	bool writes = (flags & O_ACCMODE) != O_RDONLY, reads = (flags & O_ACCMODE) != O_WRONLY;
	char name[PATH_MAX];
	struct place place;

	if (flags & O_PATH || (flags & O_TMPFILE) == O_TMPFILE ||
	    !read_name(sight, sight->type->path, name))
		return 0;
	if (marks && wildcard_matches(marks, name))
		begin_unit(sight, name);
	if (!find_named(sight, sight->type->folder, name, !(flags & O_NOFOLLOW), &place))
		return 0;
	if (flags & O_CREAT && (flags & O_EXCL || !(flags & O_TRUNC)))
		note_if_absent(sight, &place);
	if (!place.file.mode && flags & O_CREAT)
		return see_write(sight, &place, flags & O_APPEND ? WRITE_APPEND : WRITE_REPLACE);
	if (flags & O_CREAT && flags & O_EXCL)
		return reads && S_ISREG(place.file.mode) && place_is_withheld(sight, &place)
			       ? see_taken_lock(sight, &place)
			       : see_collision(sight, &place);
	/* flock opens its lock like this, which comes to the same whether it was there or not. */
	if (flags & O_CREAT && !writes && S_ISREG(place.file.mode) && !place.file.size) {
		if (place_is_withheld(sight, &place))
			withheld_hand_over(sight, &place);
		sight_note(sight, ACCESS_ENSURED, &place);
		return 0;
	}
	if (!S_ISREG(place.file.mode) || !writes) {
		if (!S_ISCHR(place.file.mode) && !S_ISBLK(place.file.mode) &&
		    !defers_listing(sight, &place))
			note_read(sight, &place);
		return 0;
	}
	copy_if_lent(sight, name, &place);
	if (flags & O_TRUNC)
		return see_write(sight, &place, WRITE_REPLACE);
	/* An empty one is a lock. */
	if (reads && place.file.size)
		note_read(sight, &place);
	return see_write(sight, &place, flags & O_APPEND ? WRITE_APPEND : WRITE_IN_PLACE);
}

/* The kernel opens a script's interpreter without a call that could be seen. */
static void note_interpreter(const struct sight *sight, const struct place *script)
{
	char line[256] = "", *name = line + 2;
	int fd = open(script->path, O_RDONLY | O_CLOEXEC);
	struct place place;

	if (fd < 0)
		return;
	if (read(fd, line, sizeof(line) - 1) > 2 && string_starts(line, "#!")) {
		name += strspn(name, " \t");
		name[strcspn(name, " \t\r\n")] = '\0';
		if (*name && find_named(sight, 0, name, true, &place) && S_ISREG(place.file.mode))
			sight_note(sight, ACCESS_RAN, &place);
	}
	close(fd);
}

void see_run(const struct sight *sight)
{
	struct place place;

	if (!find_argument(sight, sight->type->folder, sight->type->path, true, &place))
		return;
	if (!S_ISREG(place.file.mode)) {
		note_read(sight, &place);
		return;
	}
	sight_note(sight, ACCESS_RAN, &place);
	note_interpreter(sight, &place);
}

/* Under its new name a file holds what it held before, so it counts as read. */
int see_rename_or_link(const struct sight *sight)
{
	const struct call_type *type = sight->type;
	uint64_t flags = call_argument(sight->call, type->flags);
	bool renames = type->kind == CALL_RENAME;
	struct place from, to;
	bool named = find_argument(sight, type->folder, type->path, false, &from);
	int error = 0;

	if (named)
		note_if_absent(sight, &from);
	if ((named && !from.file.mode) ||
	    !find_argument(sight, type->second_folder, type->second_path, false, &to))
		return 0;
	if (named && !S_ISLNK(from.file.mode))
		note_read(sight, &from);
	if (!renames || flags & RENAME_NOREPLACE) {
		if (to.file.mode)
			return see_collision(sight, &to);
		note_if_absent(sight, &to);
	}
	if (named && renames && (error = see_removal(sight, &from, WRITE_MOVE_AWAY, false)))
		return error;
	if (flags & RENAME_EXCHANGE)
		note_read(sight, &to);
	/* That fails unless the folder is empty, so its files stay whose they are. */
	if (S_ISDIR(to.file.mode))
		return admit_write(sight, &to, WRITE_REMOVE);
	return see_write(sight, &to,
			 named && S_ISDIR(from.file.mode) ? WRITE_MOVE_FOLDER_IN : WRITE_REPLACE);
}

/* One that is withheld serves as the new one, and what it holds stays withheld. */
static int see_folder_again(const struct sight *sight, const struct place *place)
{
	bool made = string_starts(sight->type->name, "mkdir") && place_is_withheld(sight, place) &&
		    withheld_hand_over(sight, place);

	sight_note(sight, ACCESS_ENSURED, place);
	return made ? CALL_IS_DONE : 0;
}

/* To make a folder with its parents, Python tries it first, and them only if that fails. */
static void hand_over_parents(const struct sight *sight, const struct place *place)
{
	struct place parent = *place;

	for (char *slash; (slash = strrchr(parent.path, '/')) && slash > parent.path;) {
		*slash = '\0';
		parent.file = file_state_at(AT_FDCWD, parent.path);
		if (!place_is_withheld(sight, &parent))
			return;
		withheld_hand_over(sight, &parent);
		sight_note(sight, ACCESS_ENSURED, &parent);
	}
}

int see_entry(const struct sight *sight)
{
	enum call_kind kind = sight->type->kind;
	struct place place;

	if (!find_argument(sight, sight->type->folder, sight->type->path, kind == CALL_TRUNCATE,
			   &place))
		return 0;
	if (string_starts(sight->type->name, "mkdir") && sight->observer->rules->withholds)
		hand_over_parents(sight, &place);
	note_if_absent(sight, &place);
	if (kind == CALL_NEW_ENTRY && S_ISDIR(place.file.mode))
		return see_folder_again(sight, &place);
	if (kind == CALL_NEW_ENTRY && place.file.mode)
		return see_collision(sight, &place);
	if ((kind == CALL_NEW_ENTRY) != !place.file.mode)
		return 0;
	if (kind == CALL_REMOVE)
		return see_unlink(sight, &place);
	return see_write(sight, &place, kind == CALL_TRUNCATE ? WRITE_IN_PLACE : WRITE_REPLACE);
}

void see_inherited_files(const struct sight *sight)
{
	struct strvec fds = {0};
	int fd;

	dir_list("/proc/self/fd", &fds);
	VEC_EACH (name, &fds) {
		char *link = path_join("/proc/self/fd", *name);
		struct place place = {0};

		if (string_to_int(*name, &fd) && fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 &&
		    (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY && realpath(link, place.path) &&
		    path_below(place.path, sight->observer->rules->misses_below)) {
			place.file = file_state_at(fd, "");
			note_read(sight, &place);
		}
		free(link);
	}
	strvec_release(&fds);
}
