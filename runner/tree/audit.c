#include "tree/audit.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/servers.h"
#include "verdict/inputs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
	NOBODY = -1
};
#define ALWAYS INT64_MAX

/* Moments count the entries of the record. */
struct finding {
	struct used_input input;
	int64_t moment;
	bool only_asked; /* whether it exists */
};

/* What `unit` had used until then passes to the one that holds this. */
struct debt {
	int unit;
	int64_t until, moment;
	const char *via;
};

struct unit {
	uint64_t id;
	int parent;
	int64_t alive_at; /* the last time at which it is known to have run; 0 while it still may */
	VEC(struct finding) findings;
	VEC(struct debt) debts;
	VEC(const struct package *) packages;
};

/* A file, or a socket by its inode. */
struct thing {
	char *key, *name;
	int maker, writer;  /* the units that made it and that wrote to it last */
	bool with_contents; /* a folder that was moved here whole */
	int64_t written;
	int64_t changed_before; /* still its time if the call that was to make it failed */
	int64_t examined;       /* its time when the facts were found; -1 before that */
	int64_t size;
	unsigned facts;
	const struct package *package;
};

struct audit {
	struct finder finder;
	struct record_reader reader;
	int64_t moment;
	VEC(struct unit) units;
	VEC(struct thing) things;
	struct strmap positions; /* of things */
	bool found_any, folders_moved;
	bool installs; /* a package manager has run */
};

int audit_new(struct audit **out, const struct surroundings *around, const char *record,
	      struct error *err)
{
	struct record_reader reader;

	if (record_create(&reader, record) != 0)
		return error_errno(err, "cannot write %s", record);
	*out = xcalloc(1, sizeof(**out));
	(*out)->reader = reader;
	finder_init(&(*out)->finder, around);
	return 0;
}

void audit_free(struct audit *audit)
{
	if (!audit)
		return;
	VEC_EACH (unit, &audit->units) {
		VEC_EACH (finding, &unit->findings)
			free(finding->input.name);
		VEC_RELEASE(&unit->findings);
		VEC_RELEASE(&unit->debts);
		VEC_RELEASE(&unit->packages);
	}
	VEC_EACH (thing, &audit->things) {
		free(thing->key);
		free(thing->name);
	}
	VEC_RELEASE(&audit->units);
	VEC_RELEASE(&audit->things);
	strmap_release(&audit->positions);
	record_close(&audit->reader);
	finder_release(&audit->finder);
	free(audit);
}

static int find_unit(const struct audit *audit, uint64_t id)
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

static bool is_installers_own(struct audit *audit, const char *path)
{
	const struct places *places = audit->finder.around.places;

	if (!path_set_has(&places->package_stores, path))
		return false;
	for (size_t i = 0; i < audit->things.len && !audit->installs; i++)
		audit->installs = path_set_has(&places->installers, audit->things.items[i].key);
	return audit->installs;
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

static void weigh_question(struct audit *audit, struct unit *unit, const char *path, unsigned facts)
{
	size_t before = unit->findings.len;

	weigh(audit, unit, path, facts);
	if (unit->findings.len > before)
		VEC_LAST(&unit->findings)->only_asked = true;
}

/* cp and its like ask for a file before they write over it. */
static void forget_question(const struct audit *audit, struct unit *unit, const char *path)
{
	char *name;

	if (!unit->findings.len || !VEC_LAST(&unit->findings)->only_asked)
		return;
	name = shown(audit, path);
	if (string_equals(VEC_LAST(&unit->findings)->input.name, name))
		free(unit->findings.items[--unit->findings.len].input.name);
	free(name);
}

/* Only an answer that the change has altered counts, and none about the tree's own files. */
static void take_question(struct audit *audit, struct unit *unit, const struct access *access)
{
	const struct surroundings *around = &audit->finder.around;
	const char *inside = path_below(access->path, around->root);
	int at = strmap_get(&audit->positions, access->path);
	const struct package *package;
	unsigned facts;

	if ((at >= 0 && audit->things.items[at].maker != NOBODY) ||
	    moved_folder_above(audit, access->path) || path_set_has(around->own, access->path) ||
	    (inside ? file_exists_in(around->tree, inside) == (access->file.mode != 0)
		    : access->file.born && access->file.born < around->times.arrived))
		return;
	if (!S_ISREG(access->file.mode)) {
		VEC_EACH (name, around->edited)
			if (path_below(*name, inside))
				weigh_question(audit, unit, access->path,
					       INPUT_IN_CHECKOUT | INPUT_EDITED);
		return;
	}
	facts = finder_facts(&audit->finder, access->path, &access->file, &package);
	/* Elsewhere, one from before the tests may as well be another job's. */
	if ((inside || access->file.changed >= around->times.tested ||
	     facts & (INPUT_OF_PROJECT | INPUT_EDITED)) &&
	    !strstr(access->path, "/.git/") &&
	    !(facts & INPUT_UNPROVEN && is_installers_own(audit, access->path)))
		weigh_question(audit, unit, access->path, facts);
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
	if (access->kind == ACCESS_MADE) {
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
	if (!socket->name)
		socket->facts = server_facts(&audit->finder, access, &socket->name);
	weigh(audit, unit, socket->name, socket->facts);
}

static void take(struct audit *audit, const struct access *access)
{
	int at = find_unit(audit, access->unit);
	struct unit *unit;

	if (at == NOBODY) {
		int parent =
			access->kind == ACCESS_BEGAN ? find_unit(audit, access->other) : NOBODY;

		at = (int)VEC_PUSH(&audit->units, (struct unit){access->unit, parent});
	}
	unit = &audit->units.items[at];
	/* It goes on after it was asked about. */
	if (access->at > unit->alive_at)
		unit->alive_at = 0;
	audit->moment++;
	if (access->kind == ACCESS_MADE || access->kind == ACCESS_REFUSED)
		forget_question(audit, unit, access->path);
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
		take_use(audit, unit, access);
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

static void catch_up(struct audit *audit)
{
	struct access access;

	while (record_next(&audit->reader, &access))
		take(audit, &access);
}

struct search {
	const struct audit *audit;
	int64_t *reached; /* by unit: the moment until which it has been looked at */
	struct inputs *inputs;
};

static void collect(struct search *search, int at, int64_t until, const char *via)
{
	const struct unit *unit;

	if (at == NOBODY || search->reached[at] >= until)
		return;
	search->reached[at] = until;
	unit = &search->audit->units.items[at];
	VEC_EACH (finding, &unit->findings)
		if (finding->moment <= until && !(via && finding->input.facts & INPUT_REFUSED))
			input_list_add(&search->inputs->notable,
				       (struct used_input){finding->input.name,
							   finding->input.facts, (char *)via});
	if (!via) {
		VEC_EACH (package, &unit->packages) {
			char *text = xasprintf("%s %s", (*package)->name, (*package)->version);

			strvec_push_unique(&search->inputs->packages, text);
			free(text);
		}
	}
	collect(search, unit->parent, until, via);
	VEC_EACH (debt, &unit->debts)
		if (debt->moment <= until)
			collect(search, debt->unit, debt->until, via ? via : debt->via);
}

static bool descends(const struct audit *audit, int unit, int ancestor)
{
	while (unit > ancestor)
		unit = audit->units.items[unit].parent;
	return unit == ancestor;
}

void audit_unit(struct audit *audit, const char *unit, struct inputs *inputs)
{
	struct search search = {audit, NULL, inputs};
	int at;

	catch_up(audit);
	at = find_unit(audit, unit_id(unit));
	inputs->watched = at != NOBODY;
	if (!record_is_whole(&audit->reader))
		input_list_add(
			&inputs->notable,
			(struct used_input){"the record of it could not be written", INPUT_UNSEEN});
	if (at == NOBODY)
		return;
	audit->units.items[at].alive_at = file_clock_now();
	search.reached = xcalloc(audit->units.len, sizeof(*search.reached));
	for (int each = at; each < (int)audit->units.len; each++)
		if (descends(audit, each, at))
			collect(&search, each, ALWAYS, NULL);
	strvec_sort(&inputs->packages);
	free(search.reached);
}

unsigned audit_facts(struct audit *audit, const char *path)
{
	struct file_state file = file_state_at(AT_FDCWD, path);
	const struct package *package;

	return finder_facts(&audit->finder, path, &file, &package);
}

void audit_object(struct audit *audit, const char *unit, const char *name, unsigned facts)
{
	int at;

	audit->found_any = true;
	catch_up(audit);
	at = find_unit(audit, unit_id(unit));
	if (at != NOBODY)
		VEC_PUSH(&audit->units.items[at].findings,
			 (struct finding){{xstrdup(name), facts}});
}

bool audit_found_any(struct audit *audit)
{
	catch_up(audit);
	return audit->found_any || !record_is_whole(&audit->reader);
}

void audit_list_files(const struct audit *audit, struct strvec *paths)
{
	VEC_EACH (thing, &audit->things)
		strvec_push(paths, thing->key);
}

void audit_list_foundations(const struct audit *audit, struct strvec *files)
{
	const unsigned passing =
		INPUT_OWN | INPUT_SHARED | INPUT_SYSTEM | INPUT_RECORD | INPUT_AS_ON_TRUNK;
	const struct places *places = audit->finder.around.places;
	const struct package *last = NULL;

	VEC_EACH (thing, &audit->things) {
		if (!thing->size || thing->writer != NOBODY || thing->facts & passing ||
		    path_set_has(&places->by_products, thing->key) ||
		    path_set_has(&places->downloads, thing->key) ||
		    path_set_has(&places->package_stores, thing->key) ||
		    path_set_has(&places->settings, thing->key))
			continue;
		strvec_pushf(files, "%" PRId64 " %s", thing->size, thing->key);
		/* Its path has the version in it. */
		if (thing->package && thing->package != last && thing->package->version)
			strvec_pushf(files, "0 %s", (last = thing->package)->record);
	}
}
