#include "model/junit_totals.h"

#include "base/span.h"

struct junit_claim {
	struct junit_counts claimed, listed_before;
};

const char *junit_attribute(const char **attributes, const char *name)
{
	for (; *attributes; attributes += 2)
		if (strcmp(attributes[0], name) == 0)
			return attributes[1];
	return "";
}

static int64_t count_at(const char **attributes, const char *name)
{
	int count;

	return string_to_int(junit_attribute(attributes, name), &count) ? MAX(count, 0) : 0;
}

/* doctest and Catch2, whose host is always "tbd", count assertions. pytest counts subtests. */
static bool counts_checks(const char **attributes)
{
	return *junit_attribute(attributes, "doctest_version") ||
	       string_equals(junit_attribute(attributes, "hostname"), "tbd") ||
	       string_equals(junit_attribute(attributes, "name"), "pytest") ||
	       string_equals(junit_attribute(attributes, "name"), "pytest tests");
}

void junit_totals_open(struct junit_totals *totals, const char **attributes)
{
	struct junit_counts claimed = {
		.tests = count_at(attributes, "tests"),
		.failures = count_at(attributes, "failures") + count_at(attributes, "errors"),
		.skipped = count_at(attributes, "skipped") + count_at(attributes, "disabled")};

	totals->counts_checks |= counts_checks(attributes);
	VEC_PUSH(&totals->open, (struct junit_claim){claimed, totals->listed});
}

void junit_totals_close(struct junit_totals *totals)
{
	const struct junit_claim *claim = &totals->open.items[--totals->open.len];
	int64_t tests = totals->listed.tests - claim->listed_before.tests;
	int64_t failures = totals->listed.failures - claim->listed_before.failures;
	int64_t skipped = totals->listed.skipped - claim->listed_before.skipped;
	/* Some tools count the tests that they skip, and leave them out. */
	int64_t left_out = MAX(claim->claimed.skipped - skipped, 0);

	if (!totals->counts_checks || !tests)
		totals->unlisted.tests =
			MAX(totals->unlisted.tests, claim->claimed.tests - tests - left_out);
	totals->unlisted.failures =
		MAX(totals->unlisted.failures, claim->claimed.failures - failures);
}

void junit_totals_release(struct junit_totals *totals)
{
	VEC_RELEASE(&totals->open);
}
