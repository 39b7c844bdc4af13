/* What each entry of the record means for the unit that made it. */
#include "base/files.h"
#include "base/path_set.h"
#include "tree/audit_state.h"
#include "tree/change.h"
#include "tree/folders.h"
#include "tree/hosts.h"
#include "tree/servers.h"
#include "tree/settings.h"
#include "tree/shell_text.h"
#include "verdict/inputs.h"

#include <inttypes.h>
#include <unistd.h>

int audit_find_unit(const struct audit *audit, uint64_t id)
{
	for (size_t i = audit->units.len; i-- > 0;)
		if (audit->units.items[i].id == id)
			return (int)i;
	return NOBODY;
}

static struct thing *thing_for(struct audit *audit, const char *key)
{
	int at = strmap_get(&audit->positions, key);

	if (at >= 0)
		return &audit->things.items[at];
	VEC_PUSH(&audit->things,
		 (struct thing){xstrdup(key), .maker = NOBODY, .writer = NOBODY, .examined = -1});
	strmap_set(&audit->positions, VEC_LAST(&audit->things)->key, (int)audit->things.len - 1);
	return VEC_LAST(&audit->things);
}

static struct thing *socket_for(struct audit *audit, const struct access *access)
{
	char *key = access->other ? xasprintf("socket %" PRIu64, access->other)
				  : xasprintf("socket at %s", access->path);
	struct thing *thing = thing_for(audit, key);

	free(key);
	return thing;
}

static char *shown(const struct audit *audit, const char *path)
{
	char *source = source_of_bytecode(audit->finder.around.places, path);
	const char *name = source ? source : path;
	const char *inside = path_below(name, audit->finder.around.root);
	char *text = xstrdup(inside && *inside ? inside : name);

	free(source);
	return text;
}

static void weigh(struct audit *audit, struct unit *unit, const char *name, unsigned facts)
{
	if (input_standing(facts) == STANDING_CLEAN)
		return;
	/* What has not been written holds nothing of the change. */
	audit->found_any |= !(facts & INPUT_REFUSED);
	if (unit->findings.len < (facts & INPUT_REFUSED ? 1 : MOST_NOTABLE))
		VEC_PUSH(&unit->findings,
			 (struct finding){{shown(audit, name), facts}, audit->moment});
}

static void owe(struct audit *audit, struct unit *unit, int lender, int64_t until, const char *via)
{
	if (lender == NOBODY || &audit->units.items[lender] == unit ||
	    (until != ALWAYS && !audit->found_any))
		return;
	VEC_EACH (debt, &unit->debts)
		if (debt->unit == lender && debt->until >= until)
			return;
	VEC_PUSH(&unit->debts, (struct debt){lender, until, audit->moment, via});
}

static const struct thing *moved_folder_above(const struct audit *audit, const char *path)
{
	for (const char *slash = path; audit->folders_moved && (slash = strchr(slash + 1, '/'));) {
		int at = strmap_get_span(&audit->positions,
					 (struct span){path, (size_t)(slash - path)});

		if (at >= 0 && audit->things.items[at].with_contents)
			return &audit->things.items[at];
	}
	return NULL;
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

static bool has_installed(struct audit *audit)
{
	const struct places *places = audit->finder.around.places;

	for (size_t i = 0; i < audit->things.len && !audit->installs; i++)
		audit->installs = path_set_has(&places->installers, audit->things.items[i].key);
	return audit->installs;
}

/* A package manager checks what it takes from its store. */
static bool is_installers_own(struct audit *audit, const char *path)
{
	return path_set_has(&audit->finder.around.places->package_stores, path) &&
	       has_installed(audit);
}

/* A site's name server may lead a package manager to a mirror that no setting names. */
static bool fetches_packages(struct audit *audit, const char *server)
{
	return audit->finder.around.building && server_is_elsewhere(server) &&
	       path_set_has(&audit->finder.around.places->download_ports, server) &&
	       has_installed(audit);
}

static void take_use(struct audit *audit, struct unit *unit, const struct access *access)
{
	const struct places *places = audit->finder.around.places;
	struct thing *thing = thing_for(audit, access->path);
	const struct thing *made =
		thing->writer != NOBODY ? thing : moved_folder_above(audit, access->path);

	if (made && !path_set_has(&places->by_products, access->path) &&
	    !path_set_has(&places->shared, access->path))
		owe(audit, unit, made->writer, made->written, thing->key);
	/* Bytecode that a tree's process wrote for the change's source is still the change's. */
	if (made && is_as_made(audit, made, unit, access) && !string_ends(access->path, ".pyc"))
		return;
	if (thing->examined != access->file.changed) {
		thing->examined = access->file.changed;
		thing->size = S_ISREG(access->file.mode) ? access->file.size : 0;
		thing->facts =
			finder_facts(&audit->finder, access->path, &access->file, &thing->package);
		if (thing->facts & INPUT_UNPROVEN && is_installers_own(audit, access->path))
			thing->facts &= ~(unsigned)INPUT_UNPROVEN;
	}
	add_package(unit, thing->package);
	weigh(audit, unit, access->path,
	      thing->facts | (escapes_watching(audit, access) ? INPUT_UNSEEN : 0));
}

static bool is_trees_own(const struct audit *audit, const char *path)
{
	int at = strmap_get(&audit->positions, path);

	return (at >= 0 && audit->things.items[at].maker != NOBODY) ||
	       moved_folder_above(audit, path) || path_set_has(audit->finder.around.own, path);
}

/* cp asks for a file before it writes over it, and many ask for a folder before they fill it. */
static void claim(struct audit *audit, const char *path)
{
	char *above = xstrdup(path);

	for (char *end = above + strlen(above);
	     end && *above && strmap_get(&audit->is_claimed, above) < 0;) {
		strvec_push(&audit->claims, above);
		strmap_set(&audit->is_claimed, *VEC_LAST(&audit->claims), 0);
		if ((end = strrchr(above, '/')))
			*end = '\0';
	}
	free(above);
}

static void weigh_question(struct audit *audit, struct unit *unit, const char *path, unsigned facts)
{
	if (input_standing(facts) == STANDING_CLEAN || strmap_get(&audit->is_claimed, path) >= 0)
		return;
	audit->found_any = true;
	VEC_PUSH(&unit->questions,
		 (struct finding){{xstrdup(path), facts | INPUT_ASKED}, audit->moment});
}

/* Only an answer that the change has altered counts. */
static void take_question_inside(struct audit *audit, struct unit *unit,
				 const struct access *access, const char *inside)
{
	const struct surroundings *around = &audit->finder.around;
	const struct package *package;

	if (file_exists_in(around->tree, inside) == (access->file.mode != 0))
		return;
	if (!S_ISREG(access->file.mode)) {
		VEC_EACH (name, around->edited)
			if (path_below(*name, inside))
				weigh(audit, unit, access->path, INPUT_IN_CHECKOUT | INPUT_EDITED);
	} else if (!strstr(access->path, "/.git/")) {
		unsigned facts =
			finder_facts(&audit->finder, access->path, &access->file, &package);

		if (!(facts & INPUT_UNPROVEN && is_installers_own(audit, access->path)))
			weigh(audit, unit, access->path, facts);
	}
}

/*
 * An empty file from before the tests is a lock or, like a variable, a switch of the job's. One
 * that the job's scripts name may say how the change's build went.
 */
static bool is_jobs_flag(struct audit *audit, const struct access *access)
{
	const struct surroundings *around = &audit->finder.around;
	const char *name = path_name(access->path);

	if (access->file.size || access->file.changed >= around->times.tested)
		return false;
	if (!audit->job.len) {
		job_text_read(around->places, around->tree, &audit->job);
		buf_putc(&audit->job, '\n');
	}
	return !text_find_word(buf_string(&audit->job), name) &&
	       !change_mentions(around->root, around->tree, around->edited, name);
}

static void take_question(struct audit *audit, struct unit *unit, const struct access *access)
{
	const struct surroundings *around = &audit->finder.around;
	const char *inside = path_below(access->path, around->root);
	const struct package *package;
	unsigned facts;

	if (is_trees_own(audit, access->path))
		return;
	if (inside) {
		take_question_inside(audit, unit, access, inside);
	} else if (S_ISDIR(access->file.mode)) {
		if (folder_is_unexplained(&audit->finder, access->path, &access->file))
			weigh_question(audit, unit, access->path, INPUT_RECENT);
	} else if (!access->file.born || access->file.born >= around->times.arrived) {
		facts = finder_facts(&audit->finder, access->path, &access->file, &package);
		if (facts == INPUT_RECENT && is_jobs_flag(audit, access))
			return;
		if (facts & (INPUT_RECENT | INPUT_OF_PROJECT | INPUT_EDITED) &&
		    !(facts & INPUT_UNPROVEN && is_installers_own(audit, access->path)) &&
		    !file_is_test_report(access->path, &access->file))
			weigh_question(audit, unit, access->path, facts);
	}
}

/* Of a folder outside the checkout. It asks for all that is in it. */
static void take_listing(struct audit *audit, struct unit *unit, const struct access *access)
{
	struct strvec newcomers = {0};

	take_question(audit, unit, access);
	if (access->kind == ACCESS_LISTED)
		folder_list_leaks(&audit->finder, access->path, &newcomers);
	else if (!is_trees_own(audit, access->path))
		folder_list_newcomers(&audit->finder, access->path, &access->file, &newcomers);
	VEC_EACH (path, &newcomers)
		if (!is_trees_own(audit, *path))
			weigh_question(audit, unit, *path, INPUT_RECENT);
	strvec_release(&newcomers);
}

static void take_write(struct audit *audit, int unit, const struct access *access)
{
	struct thing *thing = thing_for(audit, access->path);

	/* What is written on top keeps what was there, with whatever that came from. */
	if (access->kind == ACCESS_EDITED &&
	    !path_set_has(&audit->finder.around.places->by_products, access->path) &&
	    !path_set_has(&audit->finder.around.places->shared, access->path))
		owe(audit, &audit->units.items[unit], thing->writer, thing->written, thing->key);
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

static void take_connection(struct audit *audit, struct unit *unit, const struct access *access)
{
	struct thing *socket = socket_for(audit, access);

	if (access->other && socket->maker != NOBODY) {
		if (!socket->name)
			socket->name = xstrdup(access->path);
		owe(audit, unit, socket->maker, ALWAYS, socket->name);
		return;
	}
	if (fetches_packages(audit, access->path))
		return;
	if (!socket->name)
		socket->facts = server_facts(&audit->finder, access, &socket->name);
	weigh(audit, unit, socket->name, socket->facts);
}

static void take(struct audit *audit, const struct access *access)
{
	int at = audit_find_unit(audit, access->unit);
	bool writes = access->kind == ACCESS_MADE || access->kind == ACCESS_ENSURED ||
		      (access->kind == ACCESS_EDITED && !access->file.size);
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
	if (writes && !path_set_has(around->own, access->path))
		claim(audit, access->path);
	switch (access->kind) {
	case ACCESS_BEGAN:
	case ACCESS_ENSURED:
		break;
	case ACCESS_BLIND:
		weigh(audit, unit, access->path, INPUT_UNSEEN);
		break;
	case ACCESS_READ:
	case ACCESS_RAN:
	case ACCESS_MISSED:
		if (S_ISDIR(access->file.mode) && !path_below(access->path, around->root))
			take_listing(audit, unit, access);
		else
			take_use(audit, unit, access);
		break;
	case ACCESS_LISTED:
		take_listing(audit, unit, access);
		break;
	case ACCESS_ASKED:
		take_question(audit, unit, access);
		break;
	case ACCESS_MADE:
	case ACCESS_EDITED:
		take_write(audit, at, access);
		break;
	case ACCESS_REFUSED:
		weigh(audit, unit, access->path, INPUT_REFUSED);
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
