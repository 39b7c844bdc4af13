#include "verdict/bisection.h"

enum {
	MOST_STEPS = 80
};

/* The search starts over at each reading, and stops at the first replay that was never made. */
struct search {
	const struct dossier *dossier;
	struct bisection *bisection;
	bool *dropped; /* by position in the worker's order */
	int steps;
};

static void list_kept(struct search *search)
{
	const struct intvec *sequence = search->dossier->sequence;

	search->bisection->tests.len = 0;
	for (size_t i = 0; i < sequence->len; i++)
		if (!search->dropped[i])
			VEC_PUSH(&search->bisection->tests, sequence->items[i]);
}

static const struct attempt *find_replay(const struct test *test, const struct intvec *after)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->purpose == PURPOSE_REPLAY && attempt->side == SIDE_CHANGE &&
		    attempt_stands(attempt) && attempt->after.len == after->len && after->len &&
		    memcmp(attempt->after.items, after->items, after->len * sizeof(int)) == 0)
			return attempt;
	return NULL;
}

/* Drops the tests from `low` up to `high` if the failure stays without them. */
static bool try_dropping(struct search *search, size_t low, size_t high)
{
	struct bisection *bisection = search->bisection;
	const struct attempt *replay;

	if (bisection->state != BISECTION_DONE)
		return false;
	memset(search->dropped + low, true, high - low);
	list_kept(search);
	replay = find_replay(search->dossier->test, &bisection->tests);
	if (++search->steps > MOST_STEPS || (replay && replay->ending == ENDING_UNUSABLE))
		bisection->state = BISECTION_STUCK;
	else if (!replay)
		bisection->state = BISECTION_GOING;
	else if (ending_is_failure(replay->ending))
		return true;
	memset(search->dropped + low, false, high - low);
	return false;
}

/* The range holds a polluter. When neither half can go, each holds one. */
static void shrink(struct search *search, size_t low, size_t high)
{
	size_t middle = low + (high - low) / 2;

	if (high - low < 2 || search->bisection->state != BISECTION_DONE)
		return;
	if (try_dropping(search, low, middle)) {
		shrink(search, middle, high);
	} else if (try_dropping(search, middle, high)) {
		shrink(search, low, middle);
	} else {
		shrink(search, low, middle);
		shrink(search, middle, high);
	}
}

static const struct test *find_owner(const struct dossier *dossier, const struct intvec *polluters)
{
	const struct test *suspect = dossier->run->tests.items[polluters->items[0]];
	const struct attempt *its_run = test_first_attempt(suspect);

	if (polluters->len == 1 && dossier->first->unfenced && dossier->first->cause->sticky &&
	    its_run && its_run->ending == ENDING_PASSED)
		return suspect;
	return NULL;
}

void bisection_read(struct bisection *bisection, const struct dossier *dossier)
{
	struct search search = {.dossier = dossier, .bisection = bisection};

	*bisection = (struct bisection){0};
	/* A step that passes or fails by chance would point at an innocent test. */
	if (dossier->setting != SETTING_ORDERED || !dossier->sequence->len ||
	    !tally_is_steady(dossier_here(dossier)) ||
	    dossier->trials[SETTING_ALONE].tally.failures)
		return;
	bisection->state = BISECTION_DONE;
	search.dropped = xcalloc(dossier->sequence->len, sizeof(*search.dropped));
	shrink(&search, 0, dossier->sequence->len);
	if (bisection->state == BISECTION_DONE) {
		list_kept(&search);
		bisection->owner = find_owner(dossier, &bisection->tests);
	}
	free(search.dropped);
}
