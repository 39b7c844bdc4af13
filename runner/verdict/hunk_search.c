#include "verdict/hunk_search.h"

enum {
	MOST_TRIALS = 80,
	MOST_BLIND_TRIALS = 32, /* in search of any set that passes */
	MOST_ENTANGLED = 6,     /* hunks that only work together, and are still worth naming */
	MOST_CAUSES = 4,
	PROOF_TRIALS = 3,
	PASSES_BEYOND_LUCK = 6,
};

typedef unsigned char *hunk_set;

/* One playing of the search. Once it has stopped, every further trial is unresolved. */
struct play {
	const struct hunk_search *search;
	size_t count;
	size_t taken; /* of the trials */
	bool stopped;
	hunk_set wanted;    /* what it stopped for, if that was a trial */
	hunk_set none, all; /* the least and the most that a trial applies */
	VEC(hunk_set) sets;
};

/* A set that passes, within one that fails. The cause lies in what they differ by. */
struct bounds {
	hunk_set passing, failing;
};

static hunk_set new_set(struct play *play)
{
	VEC_PUSH(&play->sets, xcalloc(play->count + 1, 1));
	return *VEC_LAST(&play->sets);
}

static hunk_set with(struct play *play, const unsigned char *set, const unsigned char *more)
{
	hunk_set result = new_set(play);

	for (size_t i = 0; i < play->count; i++)
		result[i] = set[i] || more[i];
	return result;
}

static hunk_set without(struct play *play, const unsigned char *set, const unsigned char *less)
{
	hunk_set result = new_set(play);

	for (size_t i = 0; i < play->count; i++)
		result[i] = set[i] && !less[i];
	return result;
}

/* The first trial of the set from `from` on, or else a new one. */
static enum trial_result trial_since(struct play *play, hunk_set set, size_t from, size_t *position)
{
	const struct hunk_search *search = play->search;
	size_t at = from;

	if (play->stopped)
		return TRIAL_UNRESOLVED;
	while (at < play->taken && memcmp(search->trials.items[at].applied, set, play->count) != 0)
		at++;
	if (at >= search->trials.len) {
		play->stopped = true;
		play->wanted = at < MOST_TRIALS ? set : NULL;
		return TRIAL_UNRESOLVED;
	}
	play->taken = MAX(play->taken, at + 1);
	*position = at;
	return search->trials.items[at].result;
}

static enum trial_result trial(struct play *play, hunk_set set)
{
	return trial_since(play, set, 0, &(size_t){0});
}

static enum trial_result trial_anew(struct play *play, hunk_set set)
{
	return trial_since(play, set, play->taken, &(size_t){0});
}

/* The hunks between the bounds, the most suspect first, and otherwise as in the diff. */
static void list_between(const struct play *play, struct bounds bounds, struct intvec *hunks)
{
	const int *suspicion = play->search->suspicion.items;
	int highest = 0;

	hunks->len = 0;
	for (size_t i = 0; i < play->count; i++)
		highest = MAX(highest, suspicion[i]);
	for (int level = highest; level >= 0; level--)
		for (size_t i = 0; i < play->count; i++)
			if (suspicion[i] == level && bounds.failing[i] && !bounds.passing[i])
				VEC_PUSH(hunks, (int)i);
}

/* The first of two parts ends early where suspicion drops. */
static size_t part_start(const struct play *play, const struct intvec *hunks, size_t part,
			 size_t parts)
{
	const int *suspicion = play->search->suspicion.items;
	size_t start = hunks->len * part / parts;

	for (size_t at = 1; parts == 2 && part == 1 && at < start; at++)
		if (suspicion[hunks->items[at]] < suspicion[hunks->items[0]])
			return at;
	return start;
}

static hunk_set part_of(struct play *play, const struct intvec *hunks, size_t part, size_t parts)
{
	size_t end = part_start(play, hunks, part + 1, parts);
	hunk_set set = new_set(play);

	for (size_t at = part_start(play, hunks, part, parts); at < end; at++)
		set[hunks->items[at]] = 1;
	return set;
}

/* Moves a bound to the set, unless its trial is unresolved. */
static enum trial_result narrow(struct play *play, struct bounds *bounds, hunk_set set)
{
	enum trial_result result = trial(play, set);

	if (result == TRIAL_PASSED)
		bounds->passing = set;
	else if (result == TRIAL_FAILED)
		bounds->failing = set;
	/* Where even the whole change does not fail as it should, no trial can tell anything. */
	else if (trial(play, play->all) != TRIAL_FAILED)
		play->stopped = true;
	return result;
}

/* Gives the number of parts for the next round, or 0 when no part could be moved. */
static size_t narrow_by_parts(struct play *play, struct bounds *bounds, const struct intvec *hunks,
			      size_t parts)
{
	for (size_t at = 0; at < parts && !play->stopped; at++) {
		hunk_set part = part_of(play, hunks, at, parts);
		enum trial_result result =
			narrow(play, bounds, without(play, bounds->failing, part));

		if (result != TRIAL_UNRESOLVED)
			return result == TRIAL_PASSED ? 2 : MAX(parts - 1, 2);
		result = narrow(play, bounds, with(play, bounds->passing, part));
		if (result != TRIAL_UNRESOLVED)
			return result == TRIAL_FAILED ? 2 : MAX(parts - 1, 2);
	}
	return 0;
}

static hunk_set subset_of(struct play *play, const struct intvec *hunks, unsigned bits)
{
	hunk_set set = new_set(play);

	for (size_t at = 0; at < hunks->len; at++)
		set[hunks->items[at]] = bits >> at & 1;
	return set;
}

/* No single hunk can be moved, but these may still be two tangles, of which one is innocent. */
static bool narrow_by_subsets(struct play *play, struct bounds *bounds, const struct intvec *hunks)
{
	for (unsigned bits = 1; bits + 1 < 1U << hunks->len && !play->stopped; bits++)
		if (narrow(play, bounds,
			   with(play, bounds->passing, subset_of(play, hunks, bits))) !=
		    TRIAL_UNRESOLVED)
			return true;
	return false;
}

/* Delta debugging: brings the bounds together, and gives what is left between them, or NULL. */
static hunk_set isolate(struct play *play, struct bounds *bounds)
{
	struct intvec hunks = {0};
	size_t parts = 2, left;

	for (list_between(play, *bounds, &hunks); hunks.len > 1 && !play->stopped;
	     list_between(play, *bounds, &hunks)) {
		size_t next = narrow_by_parts(play, bounds, &hunks, MIN(parts, hunks.len));

		if (next)
			parts = next;
		else if (parts < hunks.len)
			parts *= 2;
		else if (hunks.len > MOST_ENTANGLED || !narrow_by_subsets(play, bounds, &hunks))
			break;
	}
	left = hunks.len;
	VEC_RELEASE(&hunks);
	return play->stopped || !left || left > MOST_ENTANGLED
		       ? NULL
		       : without(play, bounds->failing, bounds->passing);
}

/* An edited test may need some of the change in order to pass. */
static hunk_set find_passing(struct play *play)
{
	struct intvec hunks = {0};
	hunk_set found = NULL;

	if (play->search->base_passes || trial(play, play->none) == TRIAL_PASSED)
		return play->none;
	if (play->search->base_is_trunk)
		return NULL;
	list_between(play, (struct bounds){play->none, play->all}, &hunks);
	if (hunks.len < 2 || trial(play, play->all) != TRIAL_FAILED)
		hunks.len = 0;
	for (size_t parts = 2; parts < 2 * hunks.len; parts *= 2) {
		size_t count = MIN(parts, hunks.len);

		for (size_t at = 0;
		     at < count && !found && !play->stopped && play->taken < MOST_BLIND_TRIALS;
		     at++) {
			hunk_set set = without(play, play->all, part_of(play, &hunks, at, count));

			found = trial(play, set) == TRIAL_PASSED ? set : NULL;
		}
	}
	VEC_RELEASE(&hunks);
	return found;
}

/* Turns the search to the hunks in reserve, with all the others staying in. */
static hunk_set call_up_reserve(struct play *play)
{
	play->none = with(play, play->all, play->all);
	VEC_EACH (hunk, &play->search->reserve)
		play->none[*hunk] = 0;
	return play->search->reserve.len && trial(play, play->none) == TRIAL_PASSED ? play->none
										    : NULL;
}

static enum trial_result trial_alone(struct play *play, const unsigned char *hunks)
{
	return trial(play, with(play, play->none, hunks));
}

static enum trial_result trial_reverting(struct play *play, const unsigned char *hunks)
{
	return trial(play, without(play, play->all, hunks));
}

/*
 * The fewest of the causes, with the last among them, without which the test passes. Half of a pair
 * of edits that make up for each other looks like a cause, and is left out here.
 */
static hunk_set choose_causes(struct play *play, hunk_set *causes, int count)
{
	for (int size = 0; size < count; size++) {
		for (unsigned bits = 0; bits < 1U << (count - 1); bits++) {
			hunk_set chosen = causes[count - 1];

			if (__builtin_popcount(bits) != size)
				continue;
			for (int at = 0; at < count - 1; at++)
				chosen = bits >> at & 1 ? with(play, chosen, causes[at]) : chosen;
			if (trial_reverting(play, chosen) == TRIAL_PASSED)
				return chosen;
		}
	}
	return NULL;
}

/* The result of `then`, in a trial straight after one in which `first` came to `expected`. */
static enum trial_result trial_after(struct play *play, hunk_set first, enum trial_result expected,
				     hunk_set then)
{
	const struct hunk_trial *last = &play->search->trials.items[play->taken - 1];

	if ((memcmp(last->applied, first, play->count) != 0 ? trial_anew(play, first)
							    : last->result) != expected)
		play->stopped = true;
	return trial_anew(play, then);
}

/*
 * For hunks without which the test has passed once. A stale build only repeats the last result, so
 * the pass must come again straight after a failure. Unless they fail by themselves, only passes
 * speak against them, and a test that does not always fail gives a few of those by luck.
 */
static bool prove_cure(struct play *play, hunk_set guilty)
{
	hunk_set reverted = without(play, play->all, guilty);
	bool suffice = trial_alone(play, guilty) == TRIAL_FAILED;
	bool cured = trial_after(play, suffice ? with(play, play->none, guilty) : play->all,
				 TRIAL_FAILED, reverted) == TRIAL_PASSED;

	for (int passes = 2; cured && !suffice && passes < PASSES_BEYOND_LUCK; passes++)
		cured = trial_anew(play, reverted) == TRIAL_PASSED;
	return cured;
}

/* Whether the test stops passing as soon as that part of the guilty hunks is put back. */
static bool is_needed(struct play *play, hunk_set guilty, hunk_set part)
{
	hunk_set reverted = without(play, play->all, guilty), set = with(play, reverted, part);

	return memcmp(set, play->all, play->count) == 0 || trial(play, set) == TRIAL_UNRESOLVED ||
	       trial_after(play, reverted, TRIAL_PASSED, set) == TRIAL_FAILED;
}

/* Of each cause among them, and each other hunk: it may only have made a stale build catch up. */
static bool prove_need(struct play *play, hunk_set guilty, hunk_set *causes, int count)
{
	hunk_set others = guilty;
	bool needed = true;

	for (int at = 0; needed && at < count; at++) {
		if (memcmp(with(play, guilty, causes[at]), guilty, play->count) != 0)
			continue;
		needed = is_needed(play, guilty, causes[at]);
		others = without(play, others, causes[at]);
	}
	for (size_t hunk = 0; needed && hunk < play->count; hunk++)
		if (others[hunk]) {
			hunk_set part = new_set(play);

			part[hunk] = 1;
			needed = is_needed(play, guilty, part);
		}
	return needed;
}

/* Hunks that do no harm by themselves have accomplices. Reverting either side must cure it. */
static hunk_set add_accomplices(struct play *play, hunk_set guilty, hunk_set failing)
{
	for (int found = 1; found < MOST_CAUSES && trial_alone(play, guilty) == TRIAL_PASSED &&
			    trial(play, failing) == TRIAL_FAILED;
	     found++) {
		struct bounds bounds = {with(play, play->none, guilty), failing};
		hunk_set more = isolate(play, &bounds);

		if (!more || trial_reverting(play, more) != TRIAL_PASSED ||
		    trial_reverting(play, with(play, guilty, more)) != TRIAL_PASSED ||
		    !prove_cure(play, more))
			break;
		guilty = with(play, guilty, more);
		failing = bounds.failing;
	}
	return guilty;
}

/* Adds to *passing as much of hunks [start, end) as it can take. */
static void grow(struct play *play, hunk_set *passing, const struct intvec *hunks, size_t start,
		 size_t end)
{
	hunk_set set = with(play, *passing, play->none);

	for (size_t at = start; at < end; at++)
		set[hunks->items[at]] = 1;
	if (trial(play, set) == TRIAL_PASSED) {
		*passing = set;
	} else if (end - start > 1 && !play->stopped) {
		grow(play, passing, hunks, (start + end) / 2, end);
		grow(play, passing, hunks, start, (start + end) / 2);
	}
}

/* Some of `rest` do not work without the guilty hunks, and must be reverted with them. */
static hunk_set add_dependents(struct play *play, hunk_set passing, hunk_set rest)
{
	struct intvec hunks = {0};
	hunk_set guilty = NULL;

	list_between(play, (struct bounds){passing, rest}, &hunks);
	grow(play, &passing, &hunks, 0, hunks.len);
	while (!guilty && !play->stopped) {
		struct bounds bounds = {passing, play->all};

		list_between(play, bounds, &hunks);
		if (hunks.len > MOST_ENTANGLED)
			break;
		/* Innocent hunks that work only together are still among them. */
		for (unsigned bits = 1; bits + 1 < 1U << hunks.len && passing == bounds.passing;
		     bits++) {
			hunk_set set = with(play, passing, subset_of(play, &hunks, bits));

			passing = trial(play, set) == TRIAL_PASSED ? set : passing;
		}
		guilty = passing == bounds.passing ? without(play, play->all, passing) : NULL;
	}
	VEC_RELEASE(&hunks);
	return guilty;
}

static hunk_set find_guilty(struct play *play)
{
	hunk_set causes[MOST_CAUSES], passing = find_passing(play), rest = play->all;

	if (!passing)
		passing = call_up_reserve(play);
	for (int count = 0; passing && count < MOST_CAUSES; count++) {
		struct bounds bounds = {passing, rest};
		hunk_set guilty;

		if (!(causes[count] = isolate(play, &bounds)))
			return NULL;
		guilty = choose_causes(play, causes, count + 1);
		rest = without(play, rest, causes[count]);
		if (!guilty && trial(play, rest) == TRIAL_UNRESOLVED)
			guilty = add_dependents(play, bounds.passing, rest);
		if (guilty &&
		    (!prove_cure(play, guilty) || !prove_need(play, guilty, causes, count + 1)))
			return NULL;
		if (guilty)
			return guilty == causes[0] && passing == play->none
				       ? add_accomplices(play, guilty, bounds.failing)
				       : guilty;
		if (trial(play, rest) != TRIAL_FAILED || trial(play, passing) != TRIAL_PASSED)
			return NULL;
	}
	return NULL;
}

enum search_state hunk_search_next(const struct hunk_search *search, unsigned char *set)
{
	struct play play = {search, search->suspicion.len};
	enum search_state state = SEARCH_NOT_FOUND;
	hunk_set guilty;

	play.none = new_set(&play);
	play.all = new_set(&play);
	memset(play.all, 1, play.count);
	VEC_EACH (hunk, &search->reserve)
		play.none[*hunk] = 1;
	guilty = play.count ? find_guilty(&play) : NULL;
	if (play.wanted || (guilty && !play.stopped)) {
		memcpy(set, play.wanted ? play.wanted : guilty, play.count);
		state = play.wanted ? SEARCH_WANTS_TRIAL : SEARCH_FOUND;
	}
	VEC_EACH (each, &play.sets)
		free(*each);
	VEC_RELEASE(&play.sets);
	return state;
}

void hunk_search_add(struct hunk_search *search, const unsigned char *applied,
		     enum trial_result result)
{
	size_t count = search->suspicion.len;

	VEC_PUSH(&search->trials,
		 (struct hunk_trial){memcpy(xcalloc(count + 1, 1), applied, count), result});
}

int hunk_search_least_trials(size_t hunks)
{
	int trials = PROOF_TRIALS;

	for (; hunks > 3; hunks /= 2)
		trials++;
	return trials;
}

void hunk_search_release(struct hunk_search *search)
{
	VEC_EACH (each, &search->trials)
		free(each->applied);
	VEC_RELEASE(&search->trials);
	VEC_RELEASE(&search->suspicion);
	VEC_RELEASE(&search->reserve);
}
