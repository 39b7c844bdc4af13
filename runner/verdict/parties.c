#include "verdict/parties.h"

#include "verdict/requests.h"

/* Less than this of start-ups a round is not worth results that may have to be doubted. */
#define LEAST_SAVING_SECONDS 2.0
enum {
	LARGEST_PARTY = 4096 /* a member is found by searching */
};

bool step_may_share(const struct triage *triage, const struct failure *failure,
		    const struct step *step)
{
	const struct resources *resources = &triage->resources;
	double duration = failure_seconds(triage, failure) - failure->cost.start;

	/* Workers side by side are quicker for tests that take longer than their start. */
	return step->may_share && step->cold != COLD_ALL && failure->cost.company &&
	       resources->first_pass_done && !resources->budget_spent &&
	       duration * (resources->workers - 1) <= failure->cost.start;
}

/* Both sides must run the same sequence, so those that trunk will not run keep apart. */
static bool goes_to_trunk(const struct assessment *assessment)
{
	VEC_EACH (step, &assessment->steps)
		if (step->tree == TREE_TRUNK)
			return true;
	return assessment->reruns.shortcuts.reruns[TREE_TRUNK] > 0;
}

static const struct step *step_like(const struct triage *triage, const struct failure *failure,
				    const struct assessment *assessment, const struct step *model)
{
	bool cold;

	VEC_EACH (step, &assessment->steps)
		if (step->tree == model->tree && step_may_share(triage, failure, step) &&
		    !requests_of(triage, step, &cold))
			return step;
	return NULL;
}

static void reverse(struct intvec *party)
{
	for (size_t front = 0, back = party->len; front + 1 < back--; front++) {
		int kept = party->items[front];

		party->items[front] = party->items[back];
		party->items[back] = kept;
	}
}

struct intvec party_gather(const struct triage *triage, const struct failure *failure,
			   const struct assessment *assessment, const struct step *step, bool *cold)
{
	double seconds = failure->cost.start, left = triage->resources.seconds_left;
	struct intvec party = {0};

	*cold = false;
	VEC_EACH (other, &triage->failures) {
		double duration = failure_seconds(triage, other) - other->cost.start;
		const struct step *wanted;
		struct assessment theirs;

		if (party.len == LARGEST_PARTY || other->cost.company != failure->cost.company ||
		    (other != failure && left > 0 && seconds + duration > left) ||
		    !failure_assess(triage, other, &theirs))
			continue;
		wanted = step_like(triage, other, &theirs, step);
		if (wanted && theirs.precedent == assessment->precedent &&
		    goes_to_trunk(&theirs) == goes_to_trunk(assessment)) {
			VEC_PUSH(&party, (int)(other - triage->failures.items));
			seconds += duration;
			*cold |= wanted->cold == COLD_ONE;
		}
		assessment_release(&theirs);
	}
	if (party.len < 2 || (party.len <= SMALL_GROUP &&
			      (double)party.len * failure->cost.start < LEAST_SAVING_SECONDS))
		VEC_RELEASE(&party);
	if (step->backward)
		reverse(&party);
	return party;
}
