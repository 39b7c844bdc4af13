#include "verdict/pollution.h"

enum {
	MOST_STEPS = 80
};

/* The search starts over at each reading, and stops at the first replay that was never made. */
struct search {
	const struct reruns *reruns;
	struct pollution *pollution;
	bool *dropped; /* by position in the worker's order */
	int steps;
};

static void list_kept(struct search *search)
{
	const struct intvec *sequence = search->reruns->sequence;

	search->pollution->tests.len = 0;
	for (size_t i = 0; i < sequence->len; i++)
		if (!search->dropped[i])
			VEC_PUSH(&search->pollution->tests, sequence->items[i]);
}

static const struct attempt *find_replay(const struct test *test, const struct intvec *after)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->purpose == PURPOSE_REPLAY && attempt->conditions.tree == TREE_CHANGE &&
		    attempt_stands(attempt) && after->len &&
		    intvec_equal(&attempt->conditions.after, after))
			return attempt;
	return NULL;
}

/* Drops the tests from `low` up to `high` if the failure stays without them. */
static bool try_dropping(struct search *search, size_t low, size_t high)
{
	struct pollution *pollution = search->pollution;
	const struct attempt *replay;

	if (pollution->state != POLLUTION_DONE)
		return false;
	memset(search->dropped + low, true, high - low);
	list_kept(search);
	replay = find_replay(search->reruns->test, &pollution->tests);
	if (++search->steps > MOST_STEPS || (replay && replay->ending == ENDING_UNUSABLE))
		pollution->state = POLLUTION_STUCK;
	else if (!replay)
		pollution->state = POLLUTION_GOING;
	else if (ending_is_failure(replay->ending))
		return true;
	memset(search->dropped + low, false, high - low);
	return false;
}

/* The range holds a polluter. When neither half can go, each holds one. */
static void shrink(struct search *search, size_t low, size_t high)
{
	size_t middle = low + (high - low) / 2;

	if (high - low < 2 || search->pollution->state != POLLUTION_DONE)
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

static const struct test *find_owner(const struct reruns *reruns, const struct intvec *polluters)
{
	const struct test *suspect = reruns->run->tests.items[polluters->items[0]];
	const struct attempt *its_run = test_first_attempt(suspect);

	if (polluters->len == 1 && reruns->first->unfenced && reruns->first->cause->sticky &&
	    its_run && its_run->ending == ENDING_PASSED)
		return suspect;
	return NULL;
}

void pollution_read(struct pollution *pollution, const struct reruns *reruns)
{
	struct search search = {.reruns = reruns, .pollution = pollution};

	*pollution = (struct pollution){0};
	/* A step that passes or fails by chance would point at an innocent test. */
	if (reruns->setting != SETTING_ORDERED || !reruns->sequence->len || reruns->skips_alone ||
	    reruns->needs_order || !tally_is_steady(reruns_here(reruns)) ||
	    reruns->trials[SETTING_ALONE].tally.failures)
		return;
	pollution->state = POLLUTION_DONE;
	search.dropped = xcalloc(reruns->sequence->len, sizeof(*search.dropped));
	shrink(&search, 0, reruns->sequence->len);
	if (pollution->state == POLLUTION_DONE) {
		list_kept(&search);
		pollution->owner = find_owner(reruns, &pollution->tests);
	}
	free(search.dropped);
}
