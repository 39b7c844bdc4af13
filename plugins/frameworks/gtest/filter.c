/* The cheapest --gtest_filter for a set of cases. Names are hashed, but each pattern is scanned. */
#include "frameworks/gtest/gtest.h"

/* Trying a pattern on this many cases costs about as much as reading one more name. */
enum {
	MATCHES_PER_NAME = 2000
};

/* The filter has no escapes. The extra cases that ? matches are run, and ignored. */
void gtest_filter_add(struct buf *filter, struct span name)
{
	size_t from;

	if (filter->len > 0 && strcmp(filter->data, "-") != 0)
		buf_putc(filter, ':');
	from = filter->len;
	buf_add(filter, name);
	for (size_t i = from; i < filter->len; i++)
		if (strchr(GTEST_FILTER_SPECIALS, filter->data[i]))
			filter->data[i] = '?';
}

static size_t suite_end(const struct gtest_suite *suite, size_t first)
{
	const struct gtest_case *cases = suite->cases.items;
	size_t end = first + 1;

	while (end < suite->cases.len && cases[end].suite_len == cases[first].suite_len &&
	       memcmp(cases[end].name, cases[first].name, (size_t)cases[first].suite_len) == 0)
		end++;
	return end;
}

/* Adds the cases whose `wanted` equals `side`. */
static void add_cases(const struct gtest_suite *suite, const bool *wanted, bool side,
		      struct buf *filter)
{
	const struct gtest_case *cases = suite->cases.items;

	for (size_t first = 0, end; first < suite->cases.len; first = end) {
		bool whole = suite->complete && side;

		end = suite_end(suite, first);
		for (size_t i = first; i < end; i++)
			whole &= wanted[i] || cases[i].disabled;
		if (whole && end - first > 1 &&
		    (end - first) * MATCHES_PER_NAME > suite->cases.len) {
			gtest_filter_add(filter,
					 (struct span){cases[first].name, cases[first].suite_len});
			buf_puts(filter, ".*");
			continue;
		}
		for (size_t i = first; i < end; i++)
			if (wanted[i] == side && !cases[i].disabled)
				gtest_filter_add(filter, span_of(cases[i].name));
	}
}

void gtest_filter(const struct gtest_suite *suite, const bool *wanted, struct buf *filter)
{
	bool can_exclude = suite->complete;
	size_t left_out = 0;

	for (size_t i = 0; i < suite->cases.len; i++) {
		const struct gtest_case *item = &suite->cases.items[i];

		if (wanted[i] || item->disabled)
			continue;
		left_out++;
		can_exclude = can_exclude && !item->has_twin &&
			      !strpbrk(item->name, GTEST_FILTER_SPECIALS);
	}
	if (left_out == 0)
		return;
	can_exclude &= left_out < suite->cases.len / 4;
	if (can_exclude)
		buf_putc(filter, '-');
	add_cases(suite, wanted, !can_exclude, filter);
}
