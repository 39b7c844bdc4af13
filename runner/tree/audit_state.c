#include "tree/audit_state.h"

#include "base/files.h"
#include "base/path_set.h"
#include "verdict/inputs.h"

int audit_find_unit(const struct audit *audit, uint64_t id)
{
	for (size_t i = audit->units.len; i-- > 0;)
		if (audit->units.items[i].id == id)
			return (int)i;
	return NOBODY;
}

struct thing *audit_thing(struct audit *audit, const char *key)
{
	int at = strmap_get(&audit->positions, key);

	if (at >= 0)
		return &audit->things.items[at];
	VEC_PUSH(&audit->things,
		 (struct thing){xstrdup(key), .maker = NOBODY, .writer = NOBODY, .examined = -1});
	strmap_set(&audit->positions, VEC_LAST(&audit->things)->key, (int)audit->things.len - 1);
	return VEC_LAST(&audit->things);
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

void audit_weigh(struct audit *audit, struct unit *unit, const char *name, unsigned facts)
{
	if (input_standing(facts) == STANDING_CLEAN)
		return;
	/* What has not been written holds nothing of the change. */
	audit->found_any |= !(facts & INPUT_REFUSED);
	if (unit->findings.len < (facts & INPUT_REFUSED ? 1 : MOST_NOTABLE))
		VEC_PUSH(&unit->findings,
			 (struct finding){{shown(audit, name), facts}, audit->moment});
}

void audit_owe(struct audit *audit, struct unit *unit, int lender, int64_t until, const char *via)
{
	if (lender == NOBODY || &audit->units.items[lender] == unit ||
	    (until != ALWAYS && !audit->found_any && !audit->asked_any))
		return;
	VEC_EACH (debt, &unit->debts)
		if (debt->unit == lender && debt->until >= until)
			return;
	VEC_PUSH(&unit->debts, (struct debt){lender, until, audit->moment, via});
}

void audit_owe_writer(struct audit *audit, struct unit *unit, const struct thing *used,
		      const struct thing *made)
{
	const struct places *places = audit->finder.around.places;

	if (!path_set_has(&places->by_products, used->key) &&
	    !path_set_has(&places->shared, used->key))
		audit_owe(audit, unit, made->writer, made->written, used->key);
}

const struct thing *audit_moved_folder_above(const struct audit *audit, const char *path)
{
	for (const char *slash = path; audit->folders_moved && (slash = strchr(slash + 1, '/'));) {
		int at = strmap_get_span(&audit->positions,
					 (struct span){path, (size_t)(slash - path)});

		if (at >= 0 && audit->things.items[at].with_contents)
			return &audit->things.items[at];
	}
	return NULL;
}

bool audit_has_installed(struct audit *audit)
{
	const struct places *places = audit->finder.around.places;

	for (size_t i = 0; i < audit->things.len && !audit->installs; i++)
		audit->installs = path_set_has(&places->installers, audit->things.items[i].key);
	return audit->installs;
}

unsigned audit_trust_store(struct audit *audit, const char *path, unsigned facts)
{
	bool checked = facts & INPUT_UNPROVEN &&
		       path_set_has(&audit->finder.around.places->package_stores, path) &&
		       audit_has_installed(audit);

	return checked ? facts & ~(unsigned)INPUT_UNPROVEN : facts;
}
