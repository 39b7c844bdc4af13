#include "schedule/own_order.h"

#include "base/strmap.h"
#include "base/text.h"
#include "verdict/order_proof.h"

#include <limits.h>

enum {
	NOT_IN_CHANGE = INT_MAX,
	PLACED = -2
};

static const struct listed_suite *trunk_of(struct planned_suite *suite)
{
	return suite_listing(suite, TREE_TRUNK)->tests;
}

static bool may_set_up(const struct listed_test *test)
{
	return !test->skipped && !test->reruns_alone && !test->is_opaque;
}

static void compare_listings(struct planned_suite *suite)
{
	const struct listing *trunk = &trunk_of(suite)->listing, *change = &suite->tests->listing;
	struct strmap positions = {0};
	int groups = 1, *latest; /* by group: the last position in the change so far */

	for (size_t at = change->tests.len; at-- > 0;)
		strmap_set(&positions, change->tests.items[at].name, (int)at);
	VEC_EACH (test, &trunk->tests)
		groups = MAX(groups, test->group + 1);
	latest = xcalloc((size_t)groups, sizeof(*latest));
	VEC_EACH (test, &trunk->tests) {
		size_t at = suite->counterparts.len;
		/* Several tests may have one name. */
		int found = at < change->tests.len &&
					    string_equals(change->tests.items[at].name, test->name)
				    ? (int)at
				    : strmap_get(&positions, test->name);
		int position = found < 0 ? NOT_IN_CHANGE : found;

		VEC_PUSH(&suite->counterparts,
			 (struct counterpart){position, latest[test->group] > position});
		if (may_set_up(test))
			latest[test->group] = MAX(latest[test->group], position);
	}
	free(latest);
	strmap_release(&positions);
}

static struct counterpart *counterpart_of(struct planned_suite *suite, int listed)
{
	if (listed < 0 || !suite->tests || !trunk_of(suite) || suite->spec->opaque)
		return NULL;
	if (!suite->counterparts.len)
		compare_listings(suite);
	return (size_t)listed < suite->counterparts.len ? &suite->counterparts.items[listed] : NULL;
}

bool own_order_differs(struct planned_suite *suite, int listed)
{
	const struct counterpart *counterpart = counterpart_of(suite, listed);

	return counterpart && counterpart->follows_others;
}

bool own_order_count_death(struct planned_suite *suite, int listed, struct attempt attempt)
{
	struct counterpart *counterpart = counterpart_of(suite, listed);

	attempt.conditions.tree = TREE_TRUNK;
	attempt.ending = attempt_ending(&attempt);
	return counterpart && attempt_ends_trunks_process(&attempt) &&
	       counterpart->deaths++ < DEATHS_TO_LEAVE_OUT;
}

struct sequence {
	struct intvec tests, members;
	int *member_of; /* by position; PLACED once it has its place */
};

static void place(struct sequence *sequence, int listed)
{
	if (sequence->member_of[listed] == PLACED)
		return;
	VEC_PUSH(&sequence->tests, listed);
	VEC_PUSH(&sequence->members, sequence->member_of[listed]);
	sequence->member_of[listed] = PLACED;
}

void own_order_restore(struct planned_suite *suite, struct intvec *tests, struct intvec *members)
{
	const struct listing *trunk = &trunk_of(suite)->listing;
	struct sequence sequence = {.member_of = xcalloc(trunk->tests.len, sizeof(int))};
	int subject = members->len ? UNLISTED : *VEC_LAST(tests);

	memset(sequence.member_of, -1, trunk->tests.len * sizeof(int));
	for (size_t at = 0; at < members->len; at++)
		sequence.member_of[tests->items[at]] = members->items[at];
	VEC_EACH (test, tests) {
		int end = own_order_differs(suite, *test) ? *test : 0;

		for (int earlier = 0; earlier < end; earlier++)
			if (suite->counterparts.items[earlier].position >
				    suite->counterparts.items[*test].position &&
			    suite->counterparts.items[earlier].deaths < DEATHS_TO_LEAVE_OUT &&
			    earlier != subject && may_set_up(&trunk->tests.items[earlier]) &&
			    trunk->tests.items[earlier].group == trunk->tests.items[*test].group)
				place(&sequence, earlier);
		place(&sequence, *test);
	}
	VEC_RELEASE(tests);
	*tests = sequence.tests;
	if (members->len) {
		VEC_RELEASE(members);
		*members = sequence.members;
	} else {
		VEC_RELEASE(&sequence.members);
	}
	free(sequence.member_of);
}
