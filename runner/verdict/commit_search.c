#include "verdict/commit_search.h"

#include "verdict/rates.h"

#include <math.h>

#define CERTAINTY 0.997
#define NO_CULPRIT_PRIOR 0.4
/* The share of the best run's information that is worth taking in order to save a build. */
#define GOOD_ENOUGH 0.5
enum {
	MOST_RUNS = 1000,
	MOST_RECORDED_RUNS = 20 /* of one commit: they are from another day */
};

/* How often a test may fail, and how likely that is before and after a culprit, or with none. */
static const struct {
	double rate, before, after, throughout;
} rates[] = {{0.001, 12, 0, 4}, {0.04, 1, 0, 1}, {0.1, 1, 1, 1}, {0.17, 1, 1, 1}, {0.25, 1, 1, 1},
	     {0.35, 1, 1, 1},   {0.55, 0, 1, 1}, {0.8, 0, 1, 1}, {0.999, 0, 8, 2}};

/* That the rate rises at one commit; or, at position 0, that it never does. */
struct hypothesis {
	double mass;
	double before, after; /* the expected rates */
};

/* A smaller rise would take thousands of runs to place. */
static double prior_of_rise(size_t from, size_t to)
{
	return rates[to].rate >= fmin(8 * rates[from].rate, rates[from].rate + 0.5)
		       ? rates[from].before * rates[to].after
		       : 0;
}

static double log_likelihood(struct tally tally, size_t rate)
{
	return tally.failures * log(rates[rate].rate) +
	       (tally.runs - tally.failures) * log1p(-rates[rate].rate);
}

static struct tally evidence_of(const struct searched_commit *commit)
{
	struct tally recorded = commit->recorded;

	if (recorded.runs > MOST_RECORDED_RUNS)
		recorded = (struct tally){
			(int)lround(1.0 * recorded.failures * MOST_RECORDED_RUNS / recorded.runs),
			MOST_RECORDED_RUNS};
	return tally_sum(recorded, commit->live);
}

/* The mass is its logarithm. With `rises` false, `older` has no runs. */
static struct hypothesis weigh_split(struct tally older, struct tally newer, bool rises)
{
	double early[COUNT_OF(rates)], late[COUNT_OF(rates)];
	double best_early = -INFINITY, best_late = -INFINITY, priors = 0;
	struct hypothesis sum = {0};

	for (size_t rate = 0; rate < COUNT_OF(rates); rate++) {
		best_early = fmax(best_early, early[rate] = log_likelihood(older, rate));
		best_late = fmax(best_late, late[rate] = log_likelihood(newer, rate));
	}
	for (size_t rate = 0; rate < COUNT_OF(rates); rate++) {
		early[rate] = exp(early[rate] - best_early);
		late[rate] = exp(late[rate] - best_late);
	}
	for (size_t from = 0; from < COUNT_OF(rates); from++) {
		for (size_t to = from; to < COUNT_OF(rates); to++) {
			double prior = rises ? prior_of_rise(from, to)
					     : (from == to) * rates[to].throughout;
			double mass = prior * early[from] * late[to];

			priors += prior;
			sum.mass += mass;
			sum.before += mass * rates[from].rate;
			sum.after += mass * rates[to].rate;
		}
	}
	if (sum.mass <= 0)
		return (struct hypothesis){-INFINITY, 0.5, 0.5};
	return (struct hypothesis){log(sum.mass / priors) + best_early + best_late,
				   sum.before / sum.mass, sum.after / sum.mass};
}

/* The testable commit before this one, or -1. */
static int testable_before(const struct commit_search *search, int at)
{
	while (--at >= 0 && search->commits[at].untestable)
		;
	return at;
}

/* Nothing can tell untestable commits from the next that is not, so it stands for them too. */
static void weigh_all(const struct commit_search *search, struct hypothesis *hypotheses)
{
	struct tally older = {0}, newer = {0};
	double best, total = 0;

	for (int at = 0; at < search->count; at++)
		newer = tally_sum(newer, evidence_of(&search->commits[at]));
	hypotheses[0] = weigh_split(older, newer, false);
	best = hypotheses[0].mass += log(NO_CULPRIT_PRIOR);
	for (int at = 1; at < search->count; at++) {
		struct tally passed = evidence_of(&search->commits[at - 1]);
		int good = search->commits[at].untestable ? -1 : testable_before(search, at);

		older = tally_sum(older, passed);
		newer = (struct tally){newer.failures - passed.failures, newer.runs - passed.runs};
		hypotheses[at] = weigh_split(older, newer, true);
		hypotheses[at].mass +=
			good < 0 ? -INFINITY
				 : log((1 - NO_CULPRIT_PRIOR) * (at - good) / (search->count - 1));
		best = fmax(best, hypotheses[at].mass);
	}
	for (int at = 0; at < search->count; at++)
		total += hypotheses[at].mass = exp(hypotheses[at].mass - best);
	for (int at = 0; at < search->count; at++)
		hypotheses[at].mass /= total;
}

static double entropy(double chance)
{
	return -chance * log(chance) - (1 - chance) * log1p(-chance);
}

/*
 * That the commit has the test. Were this left out, every commit before the test was written would
 * be built in turn.
 */
static double chance_of_test(const struct commit_search *search, int at)
{
	int has = at, lacks = at;

	while (has < search->count && !search->commits[has].live.runs)
		has++;
	while (lacks >= 0 && !search->commits[lacks].lacks_test)
		lacks--;
	return lacks < 0 || has == at ? 1 : 1.0 * (at - lacks) / (has - lacks);
}

/* The commit whose next result would tell most about which hypothesis holds. */
static int most_telling(const struct commit_search *search, const struct hypothesis *hypotheses,
			int built)
{
	double failing = 0, noise = 0, most = -INFINITY, without_build = -INFINITY;
	int best = -1;

	for (const struct hypothesis *each = hypotheses; each < hypotheses + search->count;
	     each++) {
		failing += each->mass * each->before;
		noise += each->mass * entropy(each->before);
	}
	for (int at = 0; at < search->count; at++) {
		const struct hypothesis *here = &hypotheses[at];
		double gain;

		failing += here->mass * (here->after - here->before);
		noise += here->mass * (entropy(here->after) - entropy(here->before));
		gain = entropy(failing) - noise;
		if (search->commits[at].untestable)
			continue;
		gain *= chance_of_test(search, at);
		without_build = at == built ? gain : without_build;
		best = gain > most ? at : best;
		most = fmax(most, gain);
	}
	return without_build >= GOOD_ENOUGH * most ? built : best;
}

/*
 * A machine that broke or was mended at some time would make a culprit of whichever commit had its
 * turn then. So each side must show its result after the other has.
 */
static int to_confirm(const struct commit_search *search, struct search_state state, int built)
{
	struct turns passed = search->commits[state.good].passed,
		     failed = search->commits[state.bad].failed;

	if (!passed.first && (failed.first || built == state.good))
		return state.good;
	if (!failed.first || failed.last < passed.first)
		return state.bad;
	return passed.last < failed.first ? state.good : -1;
}

void commit_search_add(struct commit_search *search, int commit, bool failed)
{
	struct searched_commit *searched = &search->commits[commit];
	struct turns *turns = failed ? &searched->failed : &searched->passed;

	searched->live = tally_sum(searched->live, (struct tally){failed, 1});
	turns->last = ++search->turns;
	turns->first = turns->first ? turns->first : turns->last;
}

void commit_search_note_absence(struct commit_search *search, int commit)
{
	bool in_older = false, in_newer = false;

	for (int at = 0; at < search->count; at++)
		*(at < commit ? &in_older : &in_newer) |=
			evidence_of(&search->commits[at]).runs > 0;
	search->commits[commit].lacks_test = true;
	for (int at = 0; in_newer && !in_older && at <= commit; at++)
		search->commits[at].untestable = true;
}

struct search_state commit_search_weigh(const struct commit_search *search, int built)
{
	struct hypothesis *hypotheses = xcalloc((size_t)search->count, sizeof(*hypotheses));
	struct search_state state = {.next = -1};
	int likeliest = 0, runs = 0, testable = 0, newest = testable_before(search, search->count);

	weigh_all(search, hypotheses);
	for (int at = 0; at < search->count; at++) {
		likeliest = hypotheses[at].mass > hypotheses[likeliest].mass ? at : likeliest;
		runs += search->commits[at].live.runs;
		testable += !search->commits[at].untestable;
	}
	state.bad = likeliest ? likeliest : -1;
	state.good = testable_before(search, likeliest);
	state.confidence = hypotheses[likeliest].mass;
	if (testable < 2 || runs >= MOST_RUNS)
		state.next = -1;
	else if (!search->commits[newest].live.runs)
		state.next = newest;
	else if (state.confidence < CERTAINTY)
		state.next = most_telling(search, hypotheses, built);
	else if (likeliest)
		state.certain = (state.next = to_confirm(search, state, built)) < 0;
	else
		state.certain = newest == search->count - 1;
	free(hypotheses);
	return state;
}
