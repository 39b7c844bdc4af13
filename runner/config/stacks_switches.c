/* The profiles' environment variables: debug switches and seeds. */
#include "config/stacks_patterns.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/strmap.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* Splits at commas outside brackets, since an entry may carry arguments: name(a,b). */
static void split_entries(const char *list, struct strvec *entries)
{
	const char *start = list;
	int depth = 0;

	for (const char *at = list; at; at = *at ? at + 1 : NULL) {
		depth += (*at == '(') - (*at == ')');
		if (*at && (*at != ',' || depth > 0))
			continue;
		if (at > start)
			strvec_push_owned(entries, xstrndup(start, (size_t)(at - start)));
		start = at + 1;
	}
}

static bool entry_is(const char *entry, const char *name)
{
	const char *rest = string_after(entry, name);

	return rest && (*rest == '\0' || *rest == '(');
}

static void edit_comma_list(struct buf *out, const char *old, const char *value, bool add)
{
	struct strvec entries = {0}, edits = {0};

	split_entries(old, &entries);
	split_entries(value, &edits);
	VEC_EACH (edit, &edits) {
		size_t at = 0;

		while (at < entries.len && !entry_is(entries.items[at], *edit))
			at++;
		if (add && at == entries.len)
			strvec_push(&entries, *edit);
		for (size_t i = entries.len; !add && i-- > at;)
			if (entry_is(entries.items[i], *edit))
				strvec_remove(&entries, i);
	}
	strvec_join(&entries, ",", out);
	strvec_release(&entries);
	strvec_release(&edits);
}

static void merge_value(struct strvec *env, const struct debug_switch *item, const char *value)
{
	const char *old = env_get(env, item->variable);
	struct span trimmed = span_trim(span_of(old));
	struct buf merged = {0};

	if (item->merge == MERGE_FLAG_LIST && trimmed.len && !span_starts(trimmed, "-"))
		return;
	if (item->merge == MERGE_COMMA_LIST || item->merge == MERGE_REMOVE)
		edit_comma_list(&merged, old ? old : "", value, item->merge == MERGE_COMMA_LIST);
	else if ((item->merge == MERGE_SPACE_LIST || item->merge == MERGE_FLAG_LIST) && trimmed.len)
		buf_printf(&merged, "%.*s %s", SPAN_ARGS(trimmed), value);
	else
		buf_puts(&merged, value);
	if (item->merge == MERGE_REMOVE && !merged.len)
		env_unset(env, item->variable);
	else
		env_set(env, item->variable, buf_string(&merged));
	buf_release(&merged);
}

static bool switch_applies(const struct debug_switch *item, const struct strvec *env)
{
	const char *old = env_get(env, item->variable);

	return !item->dropped && !(item->merge == MERGE_KEEP && old) &&
	       !(item->unless_set && env_get(env, item->unless_set)) &&
	       !(item->if_holds && !(old && strstr(old, item->if_holds)));
}

/* Links the user's downloads into the new cache, which would otherwise fetch them again. */
static int share_downloads(const struct debug_switch *item, const char *cache,
			   const struct strvec *env, struct error *err)
{
	const char *old = env_get(env, item->variable);
	char *given = path_join(old ? old : env_get(env, "HOME"), item->downloads);
	char *theirs = path_absolute(given), *link = path_join(cache, item->downloads);
	char *parent = path_parent(link);
	int rc = 0;

	if (dir_exists(theirs) && (rc = dir_create(parent, err)) == 0 && symlink(theirs, link) &&
	    errno != EEXIST)
		rc = error_errno(err, "cannot create %s", link);
	free(given);
	free(theirs);
	free(link);
	free(parent);
	return rc;
}

static int apply_switch(const struct debug_switch *item, const char *dir, struct strvec *env,
			struct error *err)
{
	const char *below = string_after(item->value, "${dir}");
	char *value = below ? xasprintf("%s%s", dir, below) : xstrdup(item->value);
	int rc = 0;

	if (below && string_ends(value, "/")) {
		value[strlen(value) - 1] = '\0';
		rc = dir_create(value, err);
	} else if (below) {
		rc = dir_create(dir, err);
	}
	if (rc == 0 && item->downloads)
		rc = share_downloads(item, value, env, err);
	if (rc == 0)
		merge_value(env, item, value);
	free(value);
	return rc;
}

int stacks_apply(const struct stacks *stacks, unsigned classes, const char *dir, struct strvec *env,
		 struct error *err)
{
	struct strvec given = {0};
	int rc = 0;

	strvec_push_array(&given, env->items);
	VEC_EACH (item, &stacks->all.switches) {
		unsigned reasons = item->classes & classes;

		/* Sharing a GPU is our own idea, and must not change what the user chose to test.
		 */
		if (reasons == SWITCH_SHARE_GPU && env_get(&given, item->variable))
			continue;
		if (rc == 0 && reasons && switch_applies(item, env))
			rc = apply_switch(item, dir, env, err);
	}
	strvec_release(&given);
	return rc;
}

/* Whether one of the words of `rejected` is the switch's entry, whatever follows its =. */
static bool names_switch(struct span rejected, const struct debug_switch *item)
{
	size_t len = strcspn(item->value, "=");
	struct span word;

	while (span_split(&rejected, ' ', &word))
		if (len && word.len >= len && memcmp(word.data, item->value, len) == 0 &&
		    (word.len == len || word.data[len] == '='))
			return true;
	return false;
}

static void drop_named(struct stacks *stacks, struct span rejected, struct buf *dropped)
{
	VEC_EACH (item, &stacks->all.switches) {
		if (item->dropped || item->merge == MERGE_REMOVE ||
		    !(names_switch(rejected, item) || span_equals(rejected, item->variable)))
			continue;
		item->dropped = true;
		buf_printf(dropped, "%s%s=%s", dropped->len ? ", " : "", item->variable,
			   item->value);
	}
}

char *stacks_drop_rejected(struct stacks *stacks, struct span output)
{
	struct buf dropped = {0};
	struct match match;

	VEC_EACH (rejection, &stacks->all.rejections)
		if (regex_match(rejection, output, &match))
			drop_named(stacks, span_trim(match.groups[GROUP_SWITCH]), &dropped);
	return dropped.len ? buf_detach(&dropped) : NULL;
}

void stacks_choose_seeds(const struct stacks *stacks, const struct strvec *env, uint64_t random,
			 struct strvec *seeds)
{
	uint64_t start = hash_bytes(HASH_START, (struct span){(char *)&random, sizeof(random)});

	VEC_EACH (seed, &stacks->all.seeds) {
		const char *given = env_get(env, seed->variable);
		uint64_t draw = hash_bytes(start, span_of(seed->variable)) >> 8;

		if (env_get(seeds, seed->variable))
			continue;
		if (given && *given && !string_equals(given, seed->means_random))
			strvec_pushf(seeds, "%s=%s", seed->variable, given);
		else
			strvec_pushf(seeds, "%s=%" PRIu64, seed->variable,
				     (uint64_t)seed->min +
					     draw % ((uint64_t)(seed->max - seed->min) + 1));
	}
}

/* The last wildcard that matches decides, and one with ! in front excludes. */
static bool is_among(const struct strvec *wildcards, const char *variable)
{
	char *name = xstrndup(variable, strcspn(variable, "="));
	bool among = false;

	VEC_EACH (wildcard, wildcards)
		if (wildcard_matches(*wildcard + (**wildcard == '!'), name))
			among = **wildcard != '!';
	free(name);
	return among;
}

char *stacks_hash_selectors(const struct stacks *stacks, const struct strvec *env)
{
	uint64_t sum = 0;

	VEC_EACH (variable, env)
		if (!string_ends(*variable, "=") && is_among(&stacks->all.selectors, *variable))
			sum += hash_bytes(HASH_START, span_of(*variable));
	return sum ? xasprintf("%016" PRIx64, sum) : NULL;
}

bool stacks_is_incidental(const struct stacks *stacks, const char *variable)
{
	return is_among(&stacks->all.incidentals, variable);
}

bool stacks_know_variable(const struct stacks *stacks, const char *variable)
{
	char *name = xstrndup(variable, strcspn(variable, "="));
	bool known = is_among(&stacks->all.variables, name);

	VEC_EACH (seed, &stacks->all.seeds)
		known |= string_equals(seed->variable, name);
	/* Where a cache or a dump goes is this machine's business, and so is a temporary folder. */
	VEC_EACH (item, &stacks->all.switches)
		if (string_equals(item->variable, name))
			known = !string_starts(item->value, "${dir}");
	known &= !secret_name(name);
	free(name);
	return known;
}

bool stacks_name_variable(const struct stacks *stacks, const char *variable)
{
	struct span name = {variable, strcspn(variable, "=")};
	bool named = false;

	VEC_EACH (each, &stacks->all.variables)
		named |= span_equals(name, *each);
	VEC_EACH (item, &stacks->all.switches)
		named |= span_equals(name, item->variable);
	return named;
}

enum variable_kind stacks_kind_of_variable(const struct stacks *stacks, const char *variable)
{
	struct span name = {variable, strcspn(variable, "=")};

	if (is_among(&stacks->all.search_paths, variable))
		return VARIABLE_SEARCH_PATH;
	if (is_among(&stacks->all.machine_variables, variable))
		return VARIABLE_OF_MACHINE;
	VEC_EACH (seed, &stacks->all.seeds)
		if (span_equals(name, seed->variable))
			return VARIABLE_SEED;
	return stacks_know_variable(stacks, variable) ? VARIABLE_OF_STACK : VARIABLE_UNKNOWN;
}

void stacks_name_switches(const struct stacks *stacks, struct strvec *names)
{
	VEC_EACH (item, &stacks->all.switches)
		strvec_push(names, item->variable);
}

unsigned stacks_classes_of(const struct stacks *stacks, const struct strvec *names)
{
	unsigned classes = 0;

	VEC_EACH (item, &stacks->all.switches)
		if (!item->dropped && strvec_contains(names, item->variable))
			classes |= item->classes;
	return classes;
}
