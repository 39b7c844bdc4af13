#include "schedule/suite.h"

#include "base/text.h"
#include "model/test_names.h"

#include <math.h>

/* A short limit for tests is no limit for importing PyTorch. */
#define LEAST_STARTUP_SECONDS 600.0

void listed_count_occurrences(struct listed_suite *suite)
{
	const struct listing *listing = &suite->listing;
	struct strmap seen = {0};

	suite->occurrences = xcalloc(listing->tests.len, sizeof(int));
	for (size_t i = 0; i < listing->tests.len; i++) {
		suite->occurrences[i] = strmap_get(&seen, listing->tests.items[i].name) + 1;
		strmap_set(&seen, listing->tests.items[i].name, suite->occurrences[i]);
	}
	strmap_release(&seen);
}

static void find_lone_names(const struct listing *ours, const struct listing *theirs,
			    struct lone_names *lone)
{
	struct strmap known = {0};

	VEC_EACH (test, &theirs->tests)
		strmap_set(&known, test->name, 1);
	for (size_t at = 0; at < ours->tests.len; at++)
		if (strmap_get(&known, ours->tests.items[at].name) < 0)
			lone_names_add(lone, ours->tests.items[at].name, (int)at);
	strmap_release(&known);
}

static int find_by_another_name(const struct listing *other, const struct listing *change, int test)
{
	struct lone_names ours = {0}, theirs = {0};
	int found;

	find_lone_names(other, change, &theirs);
	if (theirs.len)
		find_lone_names(change, other, &ours);
	found = test_names_find(change->tests.items[test].name, &ours, &theirs);
	lone_names_release(&ours);
	lone_names_release(&theirs);
	return found == NAME_ABSENT ? UNLISTED : found == NAME_UNCERTAIN ? MAYBE_LISTED : found;
}

int listed_find(const struct listed_suite *other, const struct listed_suite *change, int test)
{
	size_t count = other->listing.tests.len;

	if (other == change)
		return test;
	/* An opaque command's one test is named after the command, which was mapped to the tree. */
	if (other->spec->opaque)
		return count ? 0 : UNLISTED;
	/* The two listings are much alike, so the search starts at the same place. */
	for (size_t step = 0; step < count; step++) {
		size_t at = ((size_t)test + (step % 2 ? count - step / 2 - 1 : step / 2)) % count;

		if (other->occurrences[at] == change->occurrences[test] &&
		    string_equals(other->listing.tests.items[at].name,
				  change->listing.tests.items[test].name))
			return (int)at;
	}
	return find_by_another_name(&other->listing, &change->listing, test);
}

static void apply_rule(struct test_rule *folded, const struct test_rule *rule, const char *name)
{
	if (!wildcard_matches(rule->match, name))
		return;
	if (rule->timeout > 0)
		folded->timeout = rule->timeout;
	if (rule->gpus)
		folded->gpus = rule->gpus;
	folded->whole_gpu |= rule->whole_gpu;
	folded->poisons_context |= rule->poisons_context;
}

struct test_rule listed_rule(const struct listed_suite *suite, int test)
{
	const struct suite_config *config = suite->spec->config;
	const char *name = suite->listing.tests.items[test].name;
	struct test_rule folded = {.gpus = config->gpus, .whole_gpu = config->whole_gpu};

	VEC_EACH (rule, &suite->spec->common->tests)
		apply_rule(&folded, rule, name);
	VEC_EACH (rule, &config->tests)
		apply_rule(&folded, rule, name);
	return folded;
}

struct needs listed_needs(const struct listed_suite *suite, int test)
{
	const struct listed_test *listed = &suite->listing.tests.items[test];
	struct test_rule rule = listed_rule(suite, test);

	return (struct needs){.group = listed->group,
			      .slots = MAX(listed->slots, 1),
			      .gpus = (short)MIN(rule.gpus, INT16_MAX),
			      .whole_gpu = rule.whole_gpu};
}

double listed_timeout(const struct listed_suite *suite, int test)
{
	double by_rule = listed_rule(suite, test).timeout;
	double own = suite->listing.tests.items[test].timeout;

	if (by_rule > 0)
		return by_rule;
	return own != 0 ? MAX(own, 0) : suite->spec->timeout;
}

double suite_startup_limit(const struct suite_spec *spec)
{
	return spec->timeout > 0 ? MAX(spec->timeout, LEAST_STARTUP_SECONDS) : INFINITY;
}
