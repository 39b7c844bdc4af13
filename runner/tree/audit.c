#include "tree/audit.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/audit_state.h"

#include <fcntl.h>
#include <inttypes.h>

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
		VEC_EACH (question, &unit->questions)
			free(question->finding.input.name);
		VEC_RELEASE(&unit->findings);
		VEC_RELEASE(&unit->questions);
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
	VEC_EACH (claim, &audit->claims)
		free(claim->path);
	VEC_RELEASE(&audit->claims);
	strmap_release(&audit->claim_positions);
	record_close(&audit->reader);
	finder_release(&audit->finder);
	free(audit);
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
	VEC_EACH (question, &unit->questions) {
		const struct finding *finding = &question->finding;

		if (finding->moment <= until && audit_question_stands(search->audit, question))
			input_list_add(&search->inputs->notable,
				       (struct used_input){finding->input.name,
							   finding->input.facts, (char *)via});
	}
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

	audit_catch_up(audit);
	at = audit_find_unit(audit, unit_id(unit));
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
	audit_catch_up(audit);
	at = audit_find_unit(audit, unit_id(unit));
	if (at != NOBODY)
		VEC_PUSH(&audit->units.items[at].findings,
			 (struct finding){{xstrdup(name), facts}});
}

bool audit_found_any(struct audit *audit)
{
	audit_catch_up(audit);
	VEC_EACH (unit, &audit->units)
		VEC_EACH (question, &unit->questions)
			if (audit_question_stands(audit, question))
				return true;
	return audit->found_any || !record_is_whole(&audit->reader);
}

bool audit_wrote_in(const struct audit *audit, const struct strvec *paths)
{
	VEC_EACH (thing, &audit->things)
		if (thing->writer != NOBODY && path_set_has(paths, thing->key))
			return true;
	return false;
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
