/*
 * Which round of a step failed. A round is known by the arguments and variables in which it differs
 * from the others, so a pool may run them in any order, and a change may add one. Only a hash is
 * told, since the values may be secret. Nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/hash.h"
#include "agents/fence/children.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	SHORTEST_ID = 4, /* in digits; fewer belong to a name, as in fp16 */
	SLOTS = 512,
	LABEL_ROOM = 64,
	NAME_LETTERS = 8,
};

/* Hashes of the driver's own first environment. */
static uint32_t inherited[SLOTS];

static uint32_t fold(uint64_t hash)
{
	return (uint32_t)(hash ^ hash >> 32) | 1;
}

/* The slot that holds it, or else a free one if there is any. */
static uint32_t *slot_of(uint32_t hash)
{
	uint32_t at = hash / 2 % SLOTS;

	for (int tried = 1; tried < SLOTS && inherited[at] && inherited[at] != hash; tried++)
		at = (at + 1) % SLOTS;
	return &inherited[at];
}

void rounds_init(void)
{
	for (char **entry = environ; entry && *entry; entry++) {
		uint32_t hash = fold(hash_text(HASH_START, *entry));

		*slot_of(hash) = hash;
	}
}

/* Without folders and temporary names, which differ from tree to tree and from run to run. */
static uint64_t hash_steady_part(uint64_t hash, const char *text, bool with_numbers)
{
	for (const char *at = text; *at;) {
		char before = (char)(at > text ? at[-1] : ' ');
		size_t digits = strspn(at, "0123456789"), len = digits ? digits : 1;

		if (*at == '/' && strchr(" =:\"", before))
			len += (size_t)((char *)memrchr(at, '/', strcspn(at, " :")) - at);
		else if (strchr(" =/", before) && strncmp(at, "tmp", 3) == 0)
			len = strcspn(at, " /");
		else if (!digits || with_numbers ||
			 (digits < SHORTEST_ID &&
			  (isalpha((unsigned char)before) || before == '_')))
			hash = hash_bytes(hash, at, len);
		at += len;
	}
	return hash;
}

/* The runner takes numbers for noise, so commands that differ in no more are rounds of one step. */
uint64_t rounds_step_of(const char *words)
{
	return hash_steady_part(HASH_START, words, false);
}

static bool names_port(const char *word)
{
	size_t len = strcspn(word, "=");

	return len >= 4 && strncasecmp(word + len - 4, "port", 4) == 0 &&
	       (len == 4 || !isalpha((unsigned char)word[len - 5]));
}

uint32_t rounds_traits_of(char *const argv[], char *const env[], uint32_t *traits)
{
	uint32_t count = 0;

	for (const char *last = ""; *argv && count < MOST_TRAITS; last = *argv++, count++) {
		bool is_port = names_port(*argv) || (names_port(last) && !strchr(last, '='));

		traits[count] = fold(hash_steady_part(HASH_START + count, *argv, !is_port));
	}
	for (; env && *env && count < MOST_TRAITS; env++) {
		uint32_t hash = fold(hash_text(HASH_START, *env));

		if (*slot_of(hash) != hash && strncmp(*env, "PWD=", 4) != 0 &&
		    strncmp(*env, "OLDPWD=", 7) != 0 && strncmp(*env, "CULPRIT_", 8) != 0)
			traits[count++] =
				fold(hash_steady_part(HASH_START, *env, !names_port(*env)));
	}
	return count;
}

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

/* Rounds that look alike may differ in their input. A poll takes any number of them. */
static void put_order(char *label, const struct child *failed)
{
	const struct child *last = failed;
	int count = 0, passes = 0, number = 0;

	for (const struct child *other = NULL; (other = next_round(failed, other));) {
		if (other->trait_sum != failed->trait_sum)
			continue;
		count++;
		passes += other->has_ended && !other->status;
		number += !comes_after(other, failed);
		last = comes_after(other, last) ? other : last;
	}
	if (!passes)
		stpcpy(label, " (no try passed)");
	else if (passes == 1 && last->has_ended && !last->status)
		stpcpy(label, " (until it passed)");
	else
		stpcpy(put_number(put_number(label, " (try ", number), " of ", count), ")");
}

static void report(struct child *child, int status, const char *remark)
{
	char label[LABEL_ROOM];

	put_order(put_name(label, sum_of_own_traits(child)), child);
	step_report_child(child, status, remark, label);
	child->is_reported = true;
}

void rounds_report(struct child *failed)
{
	report(failed, failed->status, "");
}

void rounds_report_alone(const struct child *failed)
{
	char label[LABEL_ROOM] = "";

	put_name(label, failed->trait_sum);
	step_report_child(failed, failed->status, "", label);
}

/* Which of several ranks fails before the rest are ended is chance. */
void rounds_report_cut_short(const struct child *failed)
{
	for (struct child *other = NULL; (other = next_round(failed, other));)
		if (!other->is_reported && (!other->has_ended || other->status == 128 + SIGTERM))
			report(other, failed->status, ", or was cut short");
}

bool rounds_are_several(const struct child *child)
{
	return next_round(child, next_round(child, NULL));
}
