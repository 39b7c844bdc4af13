/* Which names the run and the baseline's record do not share. */
#include "history/view.h"

/* What ran together: one run, or the shards of one division. */
struct whole {
	struct idset covered;
	size_t shared, size;
};

static bool belong_together(const struct stored_run *a, const struct stored_run *b)
{
	return a == b ||
	       (a->shards > 1 && a->shards == b->shards && string_equals(a->plan, b->plan) &&
		string_equals(a->selection, b->selection));
}

static struct whole gather_whole(const struct history_view *view, const struct stored_run *first,
				 bool alone, const struct idset *ours)
{
	struct whole whole = {0};

	VEC_EACH (run, &view->base->runs)
		if (alone ? run == first : belong_together(run, first))
			IDSET_EACH (id, &run->covered)
				idset_add(&whole.covered, id);
	IDSET_EACH (id, &whole.covered) {
		whole.shared += idset_has(ours, id);
		whole.size++;
	}
	return whole;
}

/* The same shard of the same division is the best match, as it also holds the same inner tests. */
static const struct stored_run *find_same_shard(const struct history_view *view)
{
	char *plan = plan_of(view->run, view->suite);
	const struct stored_run *same = NULL;

	VEC_EACH (run, &view->base->runs)
		if (run->shards > 1 && run->shard == view->run->facts.shard &&
		    run->shards == view->run->facts.shards && string_equals(run->plan, plan) &&
		    string_equals(run->selection, view->selection))
			same = run;
	free(plan);
	return same;
}

/* One command may stand for several sets of tests, as when a script shards by a variable. */
static const struct stored_run *find_most_alike(const struct history_view *view,
						const struct idset *ours, struct whole *best)
{
	const struct stored_run *chosen = NULL;

	VEC_EACH (run, &view->base->runs) {
		struct whole whole;

		if (!string_equals(run->selection, view->selection) ||
		    (chosen && belong_together(run, chosen)))
			continue;
		whole = gather_whole(view, run, false, ours);
		if (!chosen || whole.shared > best->shared ||
		    (whole.shared == best->shared && whole.size < best->size)) {
			VEC_RELEASE(&best->covered);
			*best = whole;
			chosen = run;
		} else {
			VEC_RELEASE(&whole.covered);
		}
	}
	return chosen;
}

sqlite3_stmt *view_query_tests(struct history_view *view, const char *suite)
{
	return database_query(view->history,
			      "SELECT id, name FROM tests WHERE suite = ? AND scope = 0", "t",
			      suite);
}

struct our_names {
	struct strvec listed;    /* owns those that only the listing has */
	VEC(const char *) all;   /* each once */
	struct strmap positions; /* in `all` */
	struct idset stored;
};

static void add_our_name(struct our_names *names, const char *name)
{
	if (strmap_get(&names->positions, name) < 0)
		strmap_set(&names->positions, name, (int)VEC_PUSH(&names->all, name));
}

static void find_our_names(struct history_view *view, bool whole_listing, struct our_names *names)
{
	sqlite3_stmt *rows = view_query_tests(view, view->series.suite);

	if (whole_listing && view->listing.add_names)
		view->listing.add_names(view->listing.context, view->suite, &names->listed);
	VEC_EACH (name, &names->listed)
		add_our_name(names, *name);
	VEC_EACH (test, &view->run->tests)
		if ((*test)->suite == view->suite && (*test)->scope == SCOPE_TEST)
			add_our_name(names, (*test)->name);
	while (database_next(view->history, rows))
		if (strmap_get(&names->positions, column_text(rows, 1)) >= 0)
			idset_add(&names->stored, sqlite3_column_int(rows, 0));
}

bool view_wants(const struct history_view *view, const char *name)
{
	return !view->listing.wanted || view->listing.wanted(view->listing.context, name);
}

static void add_theirs(struct history_view *view, int id, const char *name)
{
	struct pairing *pairing = &view->pairing;

	lone_names_add(&pairing->theirs, name, id);
	if (!view_wants(view, name))
		return;
	strvec_push(&pairing->vanished, name);
	pairing->vanished_passes += commit_showing(view->base, id).letter == 'p';
}

/* Gives the hash of the whole's names. */
static uint64_t pair_names(struct history_view *view, const struct our_names *names,
			   const struct whole *whole)
{
	bool *shared = xcalloc(names->all.len, sizeof(*shared));
	sqlite3_stmt *rows = view_query_tests(view, view->series.suite);
	uint64_t hash = 0;

	while (database_next(view->history, rows)) {
		const char *name = column_text(rows, 1);
		int id = sqlite3_column_int(rows, 0), at = strmap_get(&names->positions, name);

		if (!idset_has(&whole->covered, id))
			continue;
		hash += test_name_hash(name);
		if (at >= 0)
			shared[at] = true;
		else
			add_theirs(view, id, name);
	}
	for (size_t i = 0; i < names->all.len; i++) {
		if (!shared[i]) {
			lone_names_add(&view->pairing.ours, names->all.items[i], 0);
			view->pairing.added += view_wants(view, names->all.items[i]);
		}
	}
	free(shared);
	return hash;
}

/* Otherwise it holds tests that were found inside others, and a part of the suite finds only its
 * own. */
static bool holds_only_listed_tests(const struct stored_run *run, uint64_t hash)
{
	return strtoull(run->plan, NULL, 16) == hash;
}

const struct pairing *view_pairing(struct history_view *view)
{
	const struct stored_run *same_shard, *chosen;
	struct pairing *pairing = &view->pairing;
	struct our_names names = {0};
	struct whole whole = {0};

	if (pairing->made_at == view->run->tests.len + 1)
		return pairing;
	pairing_release(pairing);
	pairing->made_at = view->run->tests.len + 1;
	chosen = same_shard = find_same_shard(view);
	find_our_names(view, !same_shard, &names);
	if (same_shard)
		whole = gather_whole(view, same_shard, true, &names.stored);
	else
		chosen = find_most_alike(view, &names.stored, &whole);
	if (chosen) {
		uint64_t hash = pair_names(view, &names, &whole);

		pairing->spans_shards = view->run->facts.shards > 1 && !same_shard;
		if ((pairing->spans_shards || view->run->suites.items[view->suite].filtered) &&
		    !holds_only_listed_tests(chosen, hash)) {
			strvec_release(&pairing->vanished);
			pairing->vanished_passes = 0;
		}
	}
	VEC_RELEASE(&whole.covered);
	strvec_release(&names.listed);
	VEC_RELEASE(&names.all);
	strmap_release(&names.positions);
	VEC_RELEASE(&names.stored);
	return pairing;
}

void pairing_release(struct pairing *pairing)
{
	lone_names_release(&pairing->ours);
	lone_names_release(&pairing->theirs);
	strvec_release(&pairing->vanished);
	*pairing = (struct pairing){0};
}
