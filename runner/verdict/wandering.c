#include "verdict/wandering.h"

enum {
	ENOUGH_CRASHES = 20, /* on trunk */
	LEAST_LONE_PLACES = 2,
	LEAST_COMMON_CRASHES = 2, /* here, in places that trunk has too */
	MOST_IN_A_PLACE = 1000    /* keeps sums in range, whatever a history claims */
};

struct crash_site {
	const struct cause *cause;
	int crashes[2]; /* by tree */
};

struct crash_sites {
	struct crash_site *items;
	size_t len, cap;
};

bool cause_may_wander(const struct cause *cause)
{
	return cause && cause->kind == KIND_HOST_CRASH && !cause->vague && cause->marks.len == 1;
}

static void count(struct crash_sites *sites, const struct cause *cause, int tree, int crashes)
{
	if (!cause_may_wander(cause) || crashes <= 0)
		return;
	VEC_EACH (site, sites) {
		if (cause_excused_by(cause, site->cause)) {
			site->crashes[tree] += crashes;
			return;
		}
	}
	VEC_PUSH(sites, (struct crash_site){cause});
	VEC_LAST(sites)->crashes[tree] = crashes;
}

static struct crash_sites sites_of(const struct reruns *reruns)
{
	const struct trunk_evidence *evidence = reruns->test->evidence;
	struct crash_sites sites = {0};

	EACH_ATTEMPT (attempt, reruns->test)
		if (reruns_must_explain(reruns, attempt) ||
		    (reruns_holds(reruns, attempt, TREE_TRUNK, reruns->setting) &&
		     reruns_counts_failure(reruns, attempt)))
			count(&sites, attempt->cause, attempt->conditions.tree, 1);
	if (evidence && evidence->recorded == RECORDED_RAN && reruns->setting == SETTING_ALONE)
		VEC_EACH (failure, &evidence->failures)
			count(&sites, failure->cause, TREE_TRUNK,
			      MIN(failure->on_base, MOST_IN_A_PLACE));
	return sites;
}

static bool crashes_here(const struct reruns *reruns)
{
	EACH_ATTEMPT (attempt, reruns->test)
		if (attempt->conditions.tree == TREE_CHANGE && cause_may_wander(attempt->cause))
			return true;
	return false;
}

enum wandering wandering_of(const struct reruns *reruns)
{
	struct tally unseen = {0}, lone = {0}; /* of the crashes here, and of those on trunk */
	int places_here = 0, places_there = 0, most_unseen = 0; /* in one place */
	struct crash_sites sites;

	if (!crashes_here(reruns))
		return WANDERING_NONE;
	sites = sites_of(reruns);
	VEC_EACH (site, &sites) {
		int here = site->crashes[TREE_CHANGE], there = site->crashes[TREE_TRUNK];

		unseen = tally_sum(unseen, (struct tally){there ? 0 : here, here});
		lone = tally_sum(lone, (struct tally){there == 1, there});
		places_here += here > 0;
		places_there += there > 0;
		most_unseen = MAX(most_unseen, there ? 0 : here);
	}
	VEC_RELEASE(&sites);
	if (!unseen.failures)
		return places_here > 1 ? WANDERING_SHOWN : WANDERING_NONE;
	/* One steady place is no chance, nor are many new ones once trunk has stopped finding any.
	 */
	if (places_there < 2 || (places_here == 1 && unseen.runs > 2) ||
	    (lone.runs >= ENOUGH_CRASHES && !lone.failures && rate_is_far_higher(unseen, lone)))
		return WANDERING_NONE;
	return lone.runs >= ENOUGH_CRASHES && lone.failures >= LEAST_LONE_PLACES &&
			       unseen.runs - unseen.failures >= LEAST_COMMON_CRASHES &&
			       most_unseen == 1 && unseen.runs >= FIRST_LOOK &&
			       rate_is_compatible(unseen, lone)
		       ? WANDERING_SHOWN
		       : WANDERING_OPEN;
}
