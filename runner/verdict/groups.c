#include "verdict/groups.h"

enum {
	LEAST_PRECEDENT = 3
};

void numbering_release(struct numbering *numbering)
{
	strmap_release(&numbering->numbers);
	strvec_release(&numbering->keys);
}

int number_of(struct numbering *numbering, char *key)
{
	int number = strmap_get(&numbering->numbers, key);

	if (number >= 0) {
		free(key);
		return number;
	}
	number = (int)numbering->keys.len;
	strvec_push_owned(&numbering->keys, key);
	strmap_set(&numbering->numbers, key, number);
	return number;
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static const char *root_of(const struct cause *cause)
{
	return or_empty(cause->marks.len ? cause->marks.items[0].signature : cause->message);
}

int group_by_first_failure(struct numbering *groups, const struct run *run, const struct test *test)
{
	const struct cause *cause = test_first_attempt(test)->cause;

	return number_of(groups, xasprintf("%d %d %s", !quarantine_of(run, test, QUARANTINE_ACTIVE),
					   cause->kind, root_of(cause)));
}

int group_by_cause(struct numbering *groups, const struct cause *cause)
{
	/* A dump and a sanitizer word one fault differently. */
	if (cause_is_located(cause))
		return number_of(groups, xasprintf("%d at %s:%d", cause->kind,
						   or_empty(cause->file), cause->line));
	return number_of(groups, xasprintf("%d in %s: %s", cause->kind, or_empty(cause->kernel),
					   root_of(cause)));
}

enum precedent sample_precedent(const struct sample *sample)
{
	if (sample->by_verdict[VERDICT_BROKEN_ON_TRUNK] >= LEAST_PRECEDENT)
		return PRECEDENT_BROKEN;
	if (sample->size && sample->by_verdict[VERDICT_NEW] == sample->size)
		return PRECEDENT_NEW;
	return PRECEDENT_NONE;
}

bool failures_are_twins(const struct cause *a, const struct cause *b)
{
	/* The place of a masked error is only where it was noticed. */
	return !a->masked && !b->masked && !a->vague && !b->vague && a->line &&
	       a->line == b->line && string_equals(a->file, b->file);
}
