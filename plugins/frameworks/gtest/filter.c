/*
 * The cheapest --gtest_filter for a set of cases. GoogleTest hashes names and tries each pattern on
 * every case; but it also copies the whole filter twice for each case that it runs.
 */
#include "frameworks/gtest/gtest.h"

enum {
	/* Trying a pattern on a case costs about as much as copying a name this often. */
	COPIES_PER_MATCH = 5,
	/* People read short filters, in reproduce commands. */
	FEWEST_NAMES_FOR_PATTERN = 16
};

/* Of the suite's sorted cases: all of one length that begin with some text. */
struct branch {
	size_t first, end;
};

struct filter_writer {
	const struct gtest_suite *suite;
	const bool *wanted;
	bool side; /* the filter names the cases whose `wanted` is this */
	size_t runs;
	VEC(struct branch) left;
	struct buf *filter;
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

/* Shorter names first: then a run of numbered cases stays together, and a few patterns cover it. */
static int compare_names(const void *a, const void *b, void *cases)
{
	const struct gtest_case *items = cases;
	const char *first = items[*(const int *)a].name, *second = items[*(const int *)b].name;
	int longer = (int)strlen(first) - (int)strlen(second);

	return longer ? longer : strcmp(first, second);
}

void gtest_filter_prepare(struct gtest_suite *suite)
{
	for (size_t i = 0; i < suite->cases.len; i++)
		if (!suite->cases.items[i].disabled)
			VEC_PUSH(&suite->sorted, (int)i);
	if (suite->sorted.len > 0)
		qsort_r(suite->sorted.items, suite->sorted.len, sizeof(int), compare_names,
			suite->cases.items);
}

static const char *name_at(const struct filter_writer *writer, size_t place)
{
	return writer->suite->cases.items[writer->suite->sorted.items[place]].name;
}

static size_t count_named(const struct filter_writer *writer, struct branch branch)
{
	size_t count = 0;

	for (size_t i = branch.first; i < branch.end; i++)
		count += writer->wanted[writer->suite->sorted.items[i]] == writer->side;
	return count;
}

static struct span shared_start(const struct filter_writer *writer, struct branch branch)
{
	const char *first = name_at(writer, branch.first), *last = name_at(writer, branch.end - 1);
	size_t len = 0;

	while (first[len] && first[len] == last[len])
		len++;
	return (struct span){first, len};
}

/* A pattern could match a case that a filter kept out of the listing. */
static bool pattern_pays(const struct filter_writer *writer, size_t names)
{
	return writer->suite->complete && names >= FEWEST_NAMES_FOR_PATTERN &&
	       names * writer->runs > COPIES_PER_MATCH * writer->suite->cases.len;
}

/* Leaves the parts whose names agree in length and in `shared` bytes, with the first on top. */
static void divide(struct filter_writer *writer, struct branch whole, size_t shared)
{
	for (size_t i = whole.end; i-- > whole.first;) {
		const char *name = name_at(writer, i);
		const char *before = i > whole.first ? name_at(writer, i - 1) : NULL;

		if (before && strlen(before) == strlen(name) && strncmp(before, name, shared) == 0)
			continue;
		VEC_PUSH(&writer->left, ((struct branch){i, whole.end}));
		whole.end = i;
	}
}

static void add_branch(struct filter_writer *writer, struct branch branch)
{
	size_t named = count_named(writer, branch);
	struct span start = shared_start(writer, branch);
	size_t rest = strlen(start.data + start.len);

	if (named == 0)
		return;
	if (rest > 0 && (named < branch.end - branch.first || !pattern_pays(writer, named))) {
		divide(writer, branch, start.len + 1);
		return;
	}
	gtest_filter_add(writer->filter, start);
	while (rest-- > 0)
		buf_putc(writer->filter, '?');
}

void gtest_filter(const struct gtest_suite *suite, const bool *wanted, struct buf *filter)
{
	bool can_exclude = suite->complete;
	struct filter_writer writer = {suite, wanted, .filter = filter};

	VEC_EACH (index, &suite->sorted) {
		const struct gtest_case *item = &suite->cases.items[*index];

		if (wanted[*index])
			writer.runs++;
		else if (can_exclude)
			can_exclude =
				!item->has_twin && !strpbrk(item->name, GTEST_FILTER_SPECIALS);
	}
	if (writer.runs == suite->sorted.len)
		return;
	writer.side = !can_exclude || suite->sorted.len - writer.runs >= suite->cases.len / 4;
	if (!writer.side)
		buf_putc(filter, '-');
	divide(&writer, (struct branch){0, suite->sorted.len}, 0);
	while (writer.left.len > 0)
		add_branch(&writer, writer.left.items[--writer.left.len]);
	VEC_RELEASE(&writer.left);
}
