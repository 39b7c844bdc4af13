/*
 * Which round of a step failed. A round is known by the traits in which it differs from the others,
 * so their order does not matter. Only a hash is told, since values may be secret. Nothing here
 * allocates.
 */
#include "agents/fence/children.h"
#include "agents/fence/fence.h"

#include <stdio.h>
#include <string.h>

enum {
	LABEL_ROOM = 64,
	NAME_LETTERS = 8,
	SHORTEST_PAUSE_MS = 10,
};

/* `likely` is where it was in another round. */
static bool has_trait(const struct child *child, uint32_t trait, uint32_t likely)
{
	for (uint32_t tried = 0; tried < child->trait_count; tried++)
		if (child->traits[(likely + tried) % child->trait_count] == trait)
			return true;
	return false;
}

static struct child *next_round(const struct child *of, const struct child *after)
{
	struct child *next = children_next(after);

	while (next && next->step != of->step)
		next = children_next(next);
	return next;
}

/* In letters that the runner takes for a word. Gives the end. */
static char *put_name(char *label, uint32_t name)
{
	static const char letters[] = "ghjklmnpqrsuvwxz";

	if (!name)
		return label;
	label = stpcpy(label, " (round ");
	for (int at = 0; at < NAME_LETTERS; at++, name /= 16)
		*label++ = letters[name % 16];
	return stpcpy(label, ")");
}

static uint32_t sum_of_own_traits(const struct child *child)
{
	bool is_own[MOST_TRAITS] = {0};
	uint32_t sum = 0;

	for (const struct child *other = NULL; (other = next_round(child, other));)
		for (uint32_t at = 0; at < child->trait_count; at++)
			is_own[at] = is_own[at] || !has_trait(other, child->traits[at], at);
	for (uint32_t at = 0; at < child->trait_count; at++)
		sum += is_own[at] ? child->traits[at] : 0;
	return sum;
}

static bool comes_after(const struct child *one, const struct child *other)
{
	for (int at = 0; at < DEEPEST_FORK; at++)
		if (one->place.forks[at] != other->place.forks[at])
			return one->place.forks[at] > other->place.forks[at];
	return one > other;
}

/* In groups of three digits, which the runner does not take for an id. */
static char *put_number(char *label, const char *before, int number)
{
	return label +
	       (number < 1000 ? sprintf(label, "%s%d", before, number)
			      : sprintf(label, "%s%d,%03d", before, number / 1000, number % 1000));
}

/* Rounds that look alike may differ in what a file holds, but a poll takes any number of them. */
static void put_order(char *label, const struct child *failed)
{
	const struct child *last = failed;
	int count = 0, passes = 0, number = 0;
	int64_t last_failure = 0;

	for (const struct child *other = NULL; (other = next_round(failed, other));) {
		if (other->trait_sum != failed->trait_sum)
			continue;
		count++;
		passes += other->ended && !other->status;
		number += !comes_after(other, failed);
		last = comes_after(other, last) ? other : last;
		if (other->status && other->ended > last_failure)
			last_failure = other->ended;
	}
	if (!passes)
		stpcpy(put_number(label, " (try ", number), ", and none passed)");
	else if (passes == 1 && last->ended && !last->status && !failed->is_no_condition &&
		 last->started >= last_failure + SHORTEST_PAUSE_MS)
		stpcpy(label, " (until it passed)");
	else
		stpcpy(put_number(put_number(label, " (try ", number), " of ", count), ")");
}

void rounds_report(struct child *failed)
{
	char label[LABEL_ROOM];

	put_order(put_name(label, sum_of_own_traits(failed)), failed);
	step_report_child(failed, label);
	failed->is_reported = true;
}

void rounds_report_alone(const struct child *failed)
{
	char label[LABEL_ROOM] = "";

	put_name(label, failed->trait_sum);
	step_report_child(failed, label);
}

bool rounds_are_several(const struct child *child)
{
	return next_round(child, next_round(child, NULL));
}
