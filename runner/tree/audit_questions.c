/* What a unit learns without reading a file: that one exists, is gone, or leads elsewhere. */
#include "base/files.h"
#include "base/path_set.h"
#include "tree/audit_state.h"
#include "tree/folders.h"
#include "tree/links.h"
#include "tree/notes.h"
#include "verdict/inputs.h"

#include <fcntl.h>

enum {
	MAKING_TIME = 1000 * 1000 * 1000 /* from a call's entry in the record to the file's birth */
};

static unsigned claims_on(const struct audit *audit, const char *path)
{
	int at = strmap_get(&audit->claim_positions, path);

	return at < 0 ? 0 : audit->claims.items[at].kinds;
}

static void claim(struct audit *audit, const char *path, unsigned kinds)
{
	int at = strmap_get(&audit->claim_positions, path);

	if (at < 0) {
		at = (int)VEC_PUSH(&audit->claims, (struct claim){xstrdup(path)});
		strmap_set(&audit->claim_positions, audit->claims.items[at].path, at);
	}
	audit->claims.items[at].kinds |= kinds;
}

void audit_claim_write(struct audit *audit, const struct access *access)
{
	bool creates = !access->file.mode && !(claims_on(audit, access->path) & CLAIM_WRITTEN);
	char *above;

	if (path_set_has(audit->finder.around.own, access->path))
		return;
	claim(audit, access->path, CLAIM_WITHIN | CLAIM_WRITTEN | (creates ? CLAIM_CREATED : 0));
	for (above = path_parent(access->path); !(claims_on(audit, above) & CLAIM_WITHIN);
	     string_replace(&above, path_parent(above)))
		claim(audit, above, CLAIM_WITHIN);
	free(above);
}

bool audit_question_stands(const struct audit *audit, const struct question *question)
{
	return !(claims_on(audit, question->finding.input.name) & question->voided_by);
}

static void ask(struct audit *audit, struct unit *unit, const char *path, unsigned facts,
		unsigned voided_by)
{
	if (input_standing(facts) == STANDING_CLEAN || claims_on(audit, path) & voided_by)
		return;
	audit->asked_any = true;
	VEC_PUSH(&unit->questions,
		 (struct question){{{xstrdup(path), facts | INPUT_ASKED}, audit->moment},
				   voided_by});
}

static const struct thing *made_by_tree(const struct audit *audit, const char *path)
{
	int at = strmap_get(&audit->positions, path);

	return at >= 0 && audit->things.items[at].maker != NOBODY ? &audit->things.items[at] : NULL;
}

static bool is_trees_own(const struct audit *audit, const char *path)
{
	return made_by_tree(audit, path) || audit_moved_folder_above(audit, path) ||
	       path_set_has(audit->finder.around.own, path);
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
				audit_weigh(audit, unit, access->path,
					    INPUT_IN_CHECKOUT | INPUT_EDITED);
	} else if (!strstr(access->path, "/.git/")) {
		unsigned facts =
			finder_facts(&audit->finder, access->path, &access->file, &package);

		audit_weigh(audit, unit, access->path,
			    audit_trust_store(audit, access->path, facts));
	}
}

/* What counts against finding that there, outside the checkout. */
static unsigned facts_of_presence(struct audit *audit, const char *path,
				  const struct file_state *file)
{
	struct finder *finder = &audit->finder;
	const struct package *package;
	unsigned facts;

	if (S_ISDIR(file->mode))
		return folder_is_unexplained(finder, path, file) ? INPUT_RECENT : 0;
	if (file->born && file->born < finder->around.times.arrived)
		return 0;
	facts = audit_trust_store(audit, path, finder_facts(finder, path, file, &package));
	if (!(facts & (INPUT_RECENT | INPUT_OF_PROJECT | INPUT_EDITED)) ||
	    input_standing(facts) == STANDING_CLEAN || file_is_test_report(path, file) ||
	    file_is_trunks_leftover(finder, path, file))
		return 0;
	return facts;
}

bool audit_would_mind(struct audit *audit, const char *path, const struct file_state *file)
{
	/* That would hold up every call, and tests install none of the system's packages. */
	audit->finder.packages.system_read = true;
	return facts_of_presence(audit, path, file);
}

/*
 * To write over a file does not unsay that it was there, except for cp and its like. One that went
 * by itself, so that the tree could create it, was a lock. A folder that the tree fills is one that
 * it needs; had the change's tests made it, it would have been withheld.
 */
void audit_take_question(struct audit *audit, struct unit *unit, const struct access *access)
{
	const char *inside = path_below(access->path, audit->finder.around.root);
	const struct thing *made = made_by_tree(audit, access->path);
	unsigned voided_by = S_ISDIR(access->file.mode) ? CLAIM_WITHIN
			     : access->other            ? CLAIM_WRITTEN
							: CLAIM_CREATED;

	if (made && S_ISREG(access->file.mode))
		audit_owe_writer(audit, unit, made, made);
	if (is_trees_own(audit, access->path))
		return;
	if (inside)
		take_question_inside(audit, unit, access, inside);
	else
		ask(audit, unit, access->path,
		    facts_of_presence(audit, access->path, &access->file), voided_by);
}

/* Until the tree makes it too, it may be another's work that the tree should have found. */
void audit_take_denial(struct audit *audit, struct unit *unit, const struct access *access)
{
	claim(audit, access->path, CLAIM_DENIED);
	ask(audit, unit, access->path, INPUT_RECENT, CLAIM_WRITTEN);
}

/* The folder is read only now, so it may show what the tree has added since. */
static void ask_for_entry(struct audit *audit, struct unit *unit, const char *path)
{
	struct file_state file = file_state_at(AT_FDCWD, path);
	bool may_be_jobs = S_ISDIR(file.mode) && file.born < audit->finder.around.times.tested;

	if (!is_trees_own(audit, path) &&
	    !(S_ISDIR(file.mode) && claims_on(audit, path) & CLAIM_WRITTEN))
		ask(audit, unit, path, INPUT_RECENT, may_be_jobs ? CLAIM_WITHIN : CLAIM_CREATED);
}

static void owe_makers_of_entries(struct audit *audit, struct unit *unit, const char *folder)
{
	if (!(claims_on(audit, folder) & CLAIM_WITHIN))
		return;
	VEC_EACH (each, &audit->claims) {
		const char *name = path_below(each->path, folder);
		const struct thing *made = name && *name && !strchr(name, '/')
						   ? made_by_tree(audit, each->path)
						   : NULL;

		if (made)
			audit_owe_writer(audit, unit, made, made);
	}
}

/* Of a folder outside the checkout. It asks for all that is in it. */
void audit_take_listing(struct audit *audit, struct unit *unit, const struct access *access)
{
	bool is_common = access->file.mode & S_ISVTX;
	struct strvec newcomers = {0};

	audit_take_question(audit, unit, access);
	if (is_common && access->kind != ACCESS_LISTED)
		return;
	owe_makers_of_entries(audit, unit, access->path);
	if (!is_common && is_trees_own(audit, access->path))
		return;
	folder_list_newcomers(&audit->finder, access->path, &access->file, &newcomers);
	VEC_EACH (path, &newcomers)
		ask_for_entry(audit, unit, *path);
	strvec_release(&newcomers);
}

/* That it succeeds says that the file was there. */
void audit_take_removal(struct audit *audit, struct unit *unit, const struct access *access)
{
	char *folder = path_parent(access->path);

	claim(audit, folder, CLAIM_THINNED);
	if (access->other)
		claim(audit, access->path, CLAIM_DENIED | CLAIM_WRITTEN);
	else if (!is_trees_own(audit, access->path))
		ask(audit, unit, access->path,
		    facts_of_presence(audit, access->path, &access->file),
		    S_ISDIR(access->file.mode) ? CLAIM_WITHIN : 0);
	free(folder);
}

/* What the tree makes itself, or removes, it does not miss. */
void audit_take_loss(struct audit *audit, struct unit *unit, const struct access *access)
{
	char *folder = xstrndup(access->path, access->other);

	if (!(claims_on(audit, folder) & CLAIM_THINNED) && !is_trees_own(audit, folder) &&
	    folder_is_telling(&audit->finder, folder, &access->file) &&
	    !notes_have_leftover(audit->finder.around.notes, LEFTOVER_TIDIED, folder,
				 &access->file))
		ask(audit, unit, access->path, INPUT_GONE,
		    access->path[access->other] ? CLAIM_WITHIN : 0);
	free(folder);
}

void audit_take_links(struct audit *audit, struct unit *unit, const struct access *access)
{
	struct strvec links = {0};

	links_list(access->path, &links);
	VEC_EACH (link, &links)
		if (!is_trees_own(audit, *link))
			audit_weigh(audit, unit, *link,
				    link_facts(&audit->finder, *link, access->path));
	strvec_release(&links);
}

static bool is_as_created(const struct audit *audit, const char *path)
{
	const struct thing *made = made_by_tree(audit, path);
	struct file_state file = file_state_at(AT_FDCWD, path);

	return made && made->created_at && S_ISREG(file.mode) && !file.size &&
	       (file.born ? file.born : file.changed) < made->created_at + MAKING_TIME;
}

static void note_tidying(struct strvec *notes, const struct claim *claim)
{
	char *folder = path_parent(claim->path);

	if (claim->kinds & CLAIM_THINNED)
		note_leftover(notes, LEFTOVER_TIDIED, claim->path);
	if (claim->kinds & CLAIM_CREATED && !file_exists(claim->path))
		note_leftover(notes, LEFTOVER_TIDIED, folder);
	free(folder);
}

void audit_note_leftovers(const struct audit *audit, bool clean, struct strvec *notes)
{
	const unsigned made_by_both = CLAIM_DENIED | CLAIM_WRITTEN;

	VEC_EACH (each, &audit->claims) {
		if (each->kinds & CLAIM_CREATED && is_as_created(audit, each->path))
			note_leftover(notes, clean ? LEFTOVER_OF_TRUNK : LEFTOVER_OF_TESTS,
				      each->path);
		else if ((each->kinds & made_by_both) == made_by_both)
			note_leftover(notes, LEFTOVER_OF_TESTS, each->path);
		note_tidying(notes, each);
	}
}
