/* What each entry of the record means for the unit that made it. */
#include "base/files.h"
#include "base/path_set.h"
#include "tree/audit_state.h"
#include "tree/hosts.h"
#include "tree/servers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static struct thing *socket_for(struct audit *audit, const struct access *access)
{
	char *key = access->other ? xasprintf("socket %" PRIu64, access->other)
				  : xasprintf("socket at %s", access->path);
	struct thing *thing = audit_thing(audit, key);

	free(key);
	return thing;
}

/* Outside the tree's own folders, the change's processes may have written the file since. */
static bool is_as_made(const struct audit *audit, const struct thing *made,
		       const struct unit *reader, const struct access *access)
{
	const struct unit *writer =
		made->maker == NOBODY ? NULL : &audit->units.items[made->writer];

	return writer && (made->with_contents || access->file.changed != made->changed_before) &&
	       (writer == reader || !writer->alive_at || access->file.changed <= writer->alive_at);
}

static void add_package(struct unit *unit, const struct package *package)
{
	if (!package || !package->version)
		return;
	VEC_EACH (known, &unit->packages)
		if (*known == package)
			return;
	VEC_PUSH(&unit->packages, package);
}

static bool escapes_watching(const struct audit *audit, const struct access *access)
{
	/* Under the filter a set-user-id program runs without its privileges. */
	return access->kind == ACCESS_RAN &&
	       (path_set_has(&audit->finder.around.places->remote_programs, access->path) ||
		(access->file.mode & S_ISUID && access->file.owner != (int)geteuid()));
}

/* A site's name server may lead a package manager to a mirror that no setting names. */
static bool fetches_packages(struct audit *audit, const char *server)
{
	return audit->finder.around.building && server_is_elsewhere(server) &&
	       path_set_has(&audit->finder.around.places->download_ports, server) &&
	       audit_has_installed(audit);
}

static void take_use(struct audit *audit, struct unit *unit, const struct access *access)
{
	struct thing *thing = audit_thing(audit, access->path);
	const struct thing *made =
		thing->writer != NOBODY ? thing : audit_moved_folder_above(audit, access->path);

	if (made)
		audit_owe_writer(audit, unit, thing, made);
	/* Bytecode that a tree's process wrote for the change's source is still the change's. */
	if (made && is_as_made(audit, made, unit, access) && !string_ends(access->path, ".pyc"))
		return;
	if (thing->examined != access->file.changed) {
		thing->examined = access->file.changed;
		thing->size = S_ISREG(access->file.mode) ? access->file.size : 0;
		thing->facts =
			finder_facts(&audit->finder, access->path, &access->file, &thing->package);
		thing->facts = audit_trust_store(audit, access->path, thing->facts);
	}
	add_package(unit, thing->package);
	audit_weigh(audit, unit, access->path,
		    thing->facts | (escapes_watching(audit, access) ? INPUT_UNSEEN : 0));
}

static void take_write(struct audit *audit, int unit, const struct access *access)
{
	struct thing *thing = audit_thing(audit, access->path);

	/* What is written on top keeps what was there, with whatever that came from. */
	if (access->kind == ACCESS_EDITED)
		audit_owe_writer(audit, &audit->units.items[unit], thing, thing);
	if (thing->writer == NOBODY && !access->file.mode)
		thing->created_at = access->at;
	thing->writer = unit;
	thing->written = audit->moment;
	/* An empty one is a lock, and keeps nothing. */
	if (access->kind == ACCESS_MADE || (S_ISREG(access->file.mode) && !access->file.size)) {
		/* Times are coarse, so a file that was made twice in a row may keep its own. */
		thing->changed_before = thing->maker == NOBODY ? access->file.changed : 0;
		thing->maker = unit;
		thing->with_contents = access->other;
		audit->folders_moved |= thing->with_contents;
	}
}

/* uv keeps one copy of equal wheels, so what it built may become a link to an earlier build. */
static void take_stored_build(struct audit *audit, int unit, const struct access *access)
{
	const struct places *places = audit->finder.around.places;
	char *folder = path_set_has(&places->local_builds, access->path)
			       ? path_resolved(access->path)
			       : NULL;

	if (folder && !string_equals(folder, access->path) &&
	    path_set_has(&places->package_stores, folder))
		take_write(audit, unit,
			   &(struct access){ACCESS_MADE, .other = 1, .path = folder,
					    .file = file_state_at(AT_FDCWD, folder)});
	free(folder);
}

static void take_connection(struct audit *audit, struct unit *unit, const struct access *access)
{
	struct thing *socket = socket_for(audit, access);

	if (access->other && socket->maker != NOBODY) {
		if (!socket->name)
			socket->name = xstrdup(access->path);
		audit_owe(audit, unit, socket->maker, ALWAYS, socket->name);
		return;
	}
	if (fetches_packages(audit, access->path))
		return;
	if (!socket->name)
		socket->facts = server_facts(&audit->finder, access, &socket->name);
	audit_weigh(audit, unit, socket->name, socket->facts);
}

static void take(struct audit *audit, const struct access *access)
{
	int at = audit_find_unit(audit, access->unit);
	const struct surroundings *around = &audit->finder.around;
	struct unit *unit;

	if (at == NOBODY) {
		int parent = access->kind == ACCESS_BEGAN ? audit_find_unit(audit, access->other)
							  : NOBODY;

		at = (int)VEC_PUSH(&audit->units, (struct unit){access->unit, parent});
	}
	unit = &audit->units.items[at];
	/* It goes on after it was asked about. */
	if (access->at > unit->alive_at)
		unit->alive_at = 0;
	audit->moment++;
	switch (access->kind) {
	case ACCESS_BEGAN:
		break;
	case ACCESS_ENSURED:
		audit_claim_write(audit, access);
		break;
	case ACCESS_BLIND:
		audit_weigh(audit, unit, access->path, INPUT_UNSEEN);
		break;
	case ACCESS_READ:
	case ACCESS_RAN:
	case ACCESS_MISSED:
		if (S_ISDIR(access->file.mode) && !path_below(access->path, around->root))
			audit_take_listing(audit, unit, access);
		else
			take_use(audit, unit, access);
		break;
	case ACCESS_LISTED:
		audit_take_listing(audit, unit, access);
		break;
	case ACCESS_ASKED:
		audit_take_question(audit, unit, access);
		break;
	case ACCESS_WITHHELD:
		audit_take_denial(audit, unit, access);
		break;
	case ACCESS_NAMED:
		audit_take_links(audit, unit, access);
		break;
	case ACCESS_GONE:
		audit_take_loss(audit, unit, access);
		break;
	case ACCESS_REMOVED:
		audit_take_removal(audit, unit, access);
		break;
	case ACCESS_MADE:
	case ACCESS_EDITED:
		audit_claim_write(audit, access);
		take_write(audit, at, access);
		take_stored_build(audit, at, access);
		break;
	case ACCESS_REFUSED:
		audit_weigh(
			audit, unit, access->path,
			INPUT_REFUSED |
				(path_below(access->path, around->root) ? INPUT_IN_CHECKOUT : 0));
		break;
	case ACCESS_BOUND:
		socket_for(audit, access)->maker = at;
		break;
	case ACCESS_CONNECTED:
		take_connection(audit, unit, access);
		break;
	}
}

void audit_catch_up(struct audit *audit)
{
	struct access access;

	while (record_next(&audit->reader, &access))
		take(audit, &access);
}
