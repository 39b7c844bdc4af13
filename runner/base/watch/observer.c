#include "base/watch/observer.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/sockets.h"
#include "base/text.h"
#include "base/watch/copy.h"
#include "base/watch/place.h"
#include "base/watch/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#define REFUSAL EROFS

/* One call, while it is being looked at. */
struct sight {
	struct observer *observer;
	const struct call *call;
	const struct call_type *type;
	uint64_t unit;
};

enum write_kind {
	WRITE_REPLACE,
	WRITE_MOVE_FOLDER_IN,
	WRITE_APPEND,
	WRITE_IN_PLACE,
	WRITE_REMOVE,
	WRITE_MOVE_AWAY,
};

static void append(const struct sight *sight, struct access access)
{
	access.unit = sight->unit;
	access.at = file_clock_now();
	if (record_append(sight->observer->record, &access) != 0)
		unlink(sight->observer->rules->record);
}

/* `version` tells apart the occasions that are each worth an entry. */
static char *said_key(const struct sight *sight, enum access_kind kind, const char *path,
		      int64_t version)
{
	return xasprintf("%" PRIx64 " %d %" PRIx64 " %s", sight->unit, kind, version, path);
}

static void append_once(const struct sight *sight, struct access access)
{
	char *key = said_key(sight, access.kind, access.path, access.file.changed);

	if (strmap_get(&sight->observer->said, key) >= 0) {
		free(key);
		return;
	}
	strmap_set(&sight->observer->said, key, 0);
	append(sight, access);
}

static void note(const struct sight *sight, enum access_kind kind, const struct place *place)
{
	struct access access = {.kind = kind, .file = place->file, .path = place->path};

	if (sight->observer->rules->repeats_questions &&
	    (kind == ACCESS_ASKED || S_ISDIR(place->file.mode)))
		append(sight, access);
	else
		append_once(sight, access);
}

static void note_blind(const struct sight *sight, const char *reason)
{
	append_once(sight, (struct access){.kind = ACCESS_BLIND, .path = reason});
}

static ssize_t read_argument(const struct sight *sight, int position, void *out, size_t len,
			     bool is_text)
{
	ssize_t got =
		call_read(sight->call, call_argument(sight->call, position), out, len, is_text);

	/* After those two the call itself fails, or its thread is gone. */
	if (got < 0 && errno != EFAULT && errno != ESRCH)
		note_blind(sight, "a process kept its memory from being read");
	return got;
}

static bool read_name(const struct sight *sight, int position, char name[PATH_MAX])
{
	ssize_t got = read_argument(sight, position, name, PATH_MAX, true);

	return got > 0 && memchr(name, '\0', (size_t)got);
}

static bool find(const struct sight *sight, int folder, const char *name, bool follow,
		 struct place *place)
{
	/* These would lead to the keeper's own streams. */
	return !string_starts(name, "/dev/std") &&
	       place_find(place, sight->call->thread,
			  folder ? (int)call_argument(sight->call, folder) : AT_FDCWD, name,
			  follow);
}

static bool find_argument(const struct sight *sight, int folder, int path, bool follow,
			  struct place *place)
{
	char name[PATH_MAX];

	return read_name(sight, path, name) && find(sight, folder, name, follow, place);
}

static void note_read(const struct sight *sight, const struct place *place)
{
	if ((place->file.mode && !S_ISDIR(place->file.mode)) ||
	    path_below(place->path, sight->observer->rules->misses_below))
		note(sight, place->file.mode ? ACCESS_READ : ACCESS_MISSED, place);
}

/* An import asks for several files for each that it opens, and then opens what matters. */
static void see_question(const struct sight *sight)
{
	char name[PATH_MAX];
	struct place place;

	if (!read_name(sight, sight->type->path, name) || strstr(name, "/lib/python3"))
		return;
	if (sight->observer->rules->repeats_questions &&
	    find(sight, sight->type->folder, name, false, &place) && S_ISLNK(place.file.mode))
		note(sight, ACCESS_ASKED, &place);
	if (find(sight, sight->type->folder, name, true, &place) &&
	    (S_ISREG(place.file.mode) ||
	     path_below(place.path, sight->observer->rules->misses_below)))
		note(sight, ACCESS_ASKED, &place);
}

/* A write to a place that is neither the watched processes' own nor guarded. */
static bool admit_elsewhere(const struct watch_rules *rules, const struct place *place,
			    enum write_kind kind)
{
	static const enum undo_kind for_new[] = {[WRITE_REPLACE] = UNDO_REMOVE,
						 [WRITE_MOVE_FOLDER_IN] = UNDO_REMOVE_TREE,
						 [WRITE_APPEND] = UNDO_LEAVE,
						 [WRITE_IN_PLACE] = UNDO_REMOVE};

	if (!rules->undo)
		return true;
	if (!place->file.mode)
		return undo_note(rules->undo, place->path, for_new[kind]);
	if (kind == WRITE_APPEND || undo_is_new(rules->undo, place->path))
		return true;
	if (rules->only_new_files || (kind == WRITE_MOVE_AWAY && S_ISDIR(place->file.mode)))
		return false;
	/* A database may have other writers, whose work must not be rolled back. */
	return kind == WRITE_IN_PLACE || undo_note(rules->undo, place->path, UNDO_RESTORE);
}

static int admit(const struct sight *sight, const struct place *place, enum write_kind kind)
{
	const struct watch_rules *rules = sight->observer->rules;

	if (path_set_has(&rules->writable, place->path) ||
	    (!path_set_has(&rules->guarded, place->path) && admit_elsewhere(rules, place, kind)))
		return 0;
	note(sight, ACCESS_REFUSED, place);
	return REFUSAL;
}

static int see_write(const struct sight *sight, const struct place *place, enum write_kind kind)
{
	bool whole = !place->file.mode || kind == WRITE_REPLACE || kind == WRITE_MOVE_FOLDER_IN;
	int error = place->has_folder ? admit(sight, place, kind) : 0;

	if (place->has_folder && !error)
		append(sight, (struct access){.kind = whole ? ACCESS_MADE : ACCESS_EDITED,
					      .other = kind == WRITE_MOVE_FOLDER_IN,
					      .file = place->file,
					      .path = place->path});
	return error;
}

static void begin_unit(struct sight *sight, const char *name)
{
	uint64_t parent = sight->unit;

	if (unit_id(name) == parent)
		return;
	sight->unit = unit_id(name);
	units_assign(&sight->observer->units, sight->call->thread, sight->unit);
	append(sight, (struct access){.kind = ACCESS_BEGAN, .other = parent});
}

/* Afterwards `place` is the copy, so that the write leaves the lent file alone. */
static void copy_if_lent(const struct sight *sight, const char *name, struct place *place)
{
	const struct watch_rules *rules = sight->observer->rules;
	struct place link;

	if (!path_set_has(&rules->lent, place->path) ||
	    path_set_has(&rules->writable, place->path) ||
	    !find(sight, sight->type->folder, name, false, &link) || !S_ISLNK(link.file.mode) ||
	    !path_set_has(&rules->writable, link.path))
		return;
	note_read(sight, place);
	if (link_replace_with_copy(link.path, place->path))
		find(sight, sight->type->folder, name, true, place);
}

static int see_open(struct sight *sight, uint64_t flags)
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
	if (!find(sight, sight->type->folder, name, !(flags & O_NOFOLLOW), &place))
		return 0;
	if (!place.file.mode && flags & O_CREAT)
		return see_write(sight, &place, flags & O_APPEND ? WRITE_APPEND : WRITE_REPLACE);
	if (flags & O_CREAT && flags & O_EXCL)
		return 0;
	if (!S_ISREG(place.file.mode) || !writes) {
		if (!S_ISCHR(place.file.mode) && !S_ISBLK(place.file.mode))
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
		if (*name && find(sight, 0, name, true, &place) && S_ISREG(place.file.mode))
			note(sight, ACCESS_RAN, &place);
	}
	close(fd);
}

static void see_run(const struct sight *sight)
{
	struct place place;

	if (!find_argument(sight, sight->type->folder, sight->type->path, true, &place))
		return;
	if (!S_ISREG(place.file.mode)) {
		note_read(sight, &place);
		return;
	}
	note(sight, ACCESS_RAN, &place);
	note_interpreter(sight, &place);
}

/* Under its new name a file holds what it held before, so it counts as read. */
static int see_rename_or_link(const struct sight *sight)
{
	const struct call_type *type = sight->type;
	uint64_t flags = call_argument(sight->call, type->flags);
	bool renames = type->kind == CALL_RENAME;
	struct place from, to;
	bool named = find_argument(sight, type->folder, type->path, false, &from);
	int error = 0;

	if ((named && !from.file.mode) ||
	    !find_argument(sight, type->second_folder, type->second_path, false, &to) ||
	    (to.file.mode && (!renames || flags & RENAME_NOREPLACE)))
		return 0;
	if (named && !S_ISLNK(from.file.mode))
		note_read(sight, &from);
	if (named && renames && (error = admit(sight, &from, WRITE_MOVE_AWAY)))
		return error;
	if (flags & RENAME_EXCHANGE)
		note_read(sight, &to);
	/* That fails unless the folder is empty, so its files stay whose they are. */
	if (S_ISDIR(to.file.mode))
		return admit(sight, &to, WRITE_REMOVE);
	return see_write(sight, &to,
			 named && S_ISDIR(from.file.mode) ? WRITE_MOVE_FOLDER_IN : WRITE_REPLACE);
}

static int see_entry(const struct sight *sight)
{
	enum call_kind kind = sight->type->kind;
	struct place place;

	if (!find_argument(sight, sight->type->folder, sight->type->path, kind == CALL_TRUNCATE,
			   &place))
		return 0;
	if (kind == CALL_NEW_ENTRY && S_ISDIR(place.file.mode))
		note(sight, ACCESS_ENSURED, &place);
	if ((kind == CALL_NEW_ENTRY) != !place.file.mode)
		return 0;
	if (kind == CALL_REMOVE)
		return admit(sight, &place, WRITE_REMOVE);
	return see_write(sight, &place, kind == CALL_TRUNCATE ? WRITE_IN_PLACE : WRITE_REPLACE);
}

static char *socket_link(const struct sight *sight)
{
	return xasprintf("/proc/%d/fd/%d", sight->call->thread, (int)sight->call->arguments[0]);
}

static bool sends_datagrams(const struct sight *sight)
{
	char *link = socket_link(sight), protocol[16] = "";
	bool datagrams =
		getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0 &&
		string_starts(protocol, "UDP");

	free(link);
	return datagrams;
}

/* Gives the name of a Unix socket as /proc/net has it, or NULL for an address of another kind. */
static char *read_address(const struct sight *sight, struct sockaddr_storage *address)
{
	size_t len = MIN((socklen_t)call_argument(sight->call, sight->type->path + 1),
			 sizeof(struct sockaddr_un));
	char *name = ((struct sockaddr_un *)address)->sun_path;

	*address = (struct sockaddr_storage){0};
	if (read_argument(sight, sight->type->path, address, len, false) <= 0 ||
	    address->ss_family != AF_UNIX)
		return NULL;
	if (!*name)
		for (char *at = name; at < (char *)address + len; at++)
			*at = (char)(*at ? *at : '@');
	return name;
}

/* Reading the kernel's tables is slow, and a client may connect thousands of times. */
static bool was_just_looked_up(const struct sight *sight, const char *server, bool found_now)
{
	char *key = said_key(sight, ACCESS_CONNECTED, server, file_clock_now() / 1000000000);
	bool known = strmap_get(&sight->observer->said, key) >= 0;

	if (found_now && !known)
		strmap_set(&sight->observer->said, key, 0);
	else
		free(key);
	return known;
}

static void see_connect(const struct sight *sight)
{
	struct sockaddr_storage address;
	const char *name = read_address(sight, &address);
	int port = name ? 0 : socket_local_port(&address);
	struct listeners listeners = {0};
	struct place server = {.file.owner = -1};
	bool listed;

	if (port)
		snprintf(server.path, sizeof(server.path), "localhost:%d", port);
	else if (name && *name == '@')
		snprintf(server.path, sizeof(server.path), "%s", name);
	else if (!name || !find(sight, 0, name, true, &server) || !S_ISSOCK(server.file.mode))
		return;
	if (was_just_looked_up(sight, server.path, false))
		return;
	listed = port ? listeners_on_port(port, sends_datagrams(sight), &listeners)
		      : listeners_on_name(name, &listeners);
	if (server.file.mode && !listeners.len)
		listeners_on_name(server.path, &listeners);
	/* A socket's file may be served under another name, or from outside this container. */
	if (!listeners.len && (!listed || server.file.mode))
		VEC_PUSH(&listeners, (struct listener){.uid = -1});
	VEC_EACH (listener, &listeners) {
		if (port)
			server.file.owner = listener->uid;
		append(sight, (struct access){.kind = ACCESS_CONNECTED,
					      .other = listener->inode,
					      .file = server.file,
					      .path = server.path});
	}
	was_just_looked_up(sight, server.path, listeners.len > 0);
	VEC_RELEASE(&listeners);
}

static int see_bind(const struct sight *sight)
{
	struct sockaddr_storage address;
	const char *name = sight->type->path ? read_address(sight, &address) : NULL;
	char *link = socket_link(sight);
	struct place place;

	append(sight, (struct access){.kind = ACCESS_BOUND, .other = socket_inode(link)});
	free(link);
	if (name && *name && *name != '@' && find(sight, 0, name, false, &place) &&
	    !place.file.mode)
		return see_write(sight, &place, WRITE_REPLACE);
	return 0;
}

static void see_blinding(const struct sight *sight)
{
	char *reason = xasprintf("a process called %s", sight->type->name);

	note_blind(sight, reason);
	free(reason);
}

int observer_see(struct observer *observer, const struct call *call)
{
	struct sight sight = {observer, call, call_type_of(call),
			      units_find(&observer->units, call->thread)};
	uint64_t flags;

	if (!sight.type) {
		note_blind(&sight, "a program of another architecture ran");
		return 0;
	}
	if (call_probe_answer(call))
		return call_probe_answer(call);
	switch (sight.type->kind) {
	case CALL_OPEN:
		return see_open(&sight, (uint32_t)call_argument(call, sight.type->flags));
	case CALL_OPEN_HOW:
		if (read_argument(&sight, sight.type->flags, &flags, sizeof(flags), false) !=
		    sizeof(flags))
			return 0;
		return see_open(&sight, flags);
	case CALL_CREATE:
		return see_open(&sight, O_WRONLY | O_CREAT | O_TRUNC);
	case CALL_TRUNCATE:
	case CALL_NEW_ENTRY:
	case CALL_REMOVE:
		return see_entry(&sight);
	case CALL_RENAME:
	case CALL_LINK:
		return see_rename_or_link(&sight);
	case CALL_BIND:
	case CALL_LISTEN:
		return see_bind(&sight);
	case CALL_ASK:
		see_question(&sight);
		break;
	case CALL_RUN:
		see_run(&sight);
		break;
	case CALL_CONNECT:
		see_connect(&sight);
		break;
	case CALL_BLINDS:
	case CALL_TRACES:
		see_blinding(&sight);
		break;
	}
	return 0;
}

/* Those of the checkout that were open before the watch began, as after `3<file`. */
static void note_inherited_files(const struct sight *sight)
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

void observer_start(struct observer *observer, const struct watch_rules *rules, uint64_t unit)
{
	*observer =
		(struct observer){.rules = rules,
				  .record = open(rules->record, O_WRONLY | O_APPEND | O_CLOEXEC),
				  .units.first = unit};
	append(&(struct sight){observer, .unit = unit}, (struct access){.kind = ACCESS_BEGAN});
	note_inherited_files(&(struct sight){observer, .unit = unit});
}

void observer_note_blind(struct observer *observer, const char *reason)
{
	note_blind(&(struct sight){observer, .unit = observer->units.first}, reason);
}
