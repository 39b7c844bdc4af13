#include "diagnose/measures.h"

#include <math.h>

enum {
	LARGEST_OPERAND = 9999 /* a larger number may well be a hash, an id or an address */
};
/* Arrays are printed rounded, so that a smaller difference may show as none. */
#define PRINTED_PRECISION 1e-4

/* Reads the numbers of a list such as "1.5, 2", with NaN for those that are not finite. */
static int read_values(struct span text, double values[MOST_VALUES])
{
	char *copy, *at, *end;
	int count = 0;

	if (!text.len)
		return 0;
	for (at = copy = span_dup(text); count < MOST_VALUES; at = end + strspn(end, ", ")) {
		double value = strtod(at, &end);

		if (end == at)
			break;
		values[count++] = isfinite(value) ? value : NAN;
	}
	free(copy);
	return count;
}

static bool is_small_and_whole(double value)
{
	return fabs(value) <= LARGEST_OPERAND && value == trunc(value);
}

static void note_operands(struct failure_mark *mark, double left, double right)
{
	if (mark->has_operands || !is_small_and_whole(left) || !is_small_and_whole(right))
		return;
	mark->has_operands = true;
	mark->left = (int)left;
	mark->right = (int)right;
}

static void take_operand(struct finding *finding, struct span text)
{
	struct failure_mark *mark = &finding->mark;
	const double *first = finding->first_values;
	double values[MOST_VALUES];
	int count;

	if (finding->has_error)
		return;
	if (!finding->first_value_count) {
		finding->first_value_count = read_values(text, finding->first_values);
		return;
	}
	count = read_values(text, values);
	/* Python cuts its lists anywhere, and says in words which is longer. */
	if (count && count != finding->first_value_count && !finding->in_python)
		finding->length_order = count > finding->first_value_count ? 1 : -1;
	count = MIN(count, finding->first_value_count);
	for (int i = 0; i < count; i++)
		mark->magnitude = fmin(fmax(mark->magnitude, fabs(values[i] - first[i])), 1e308);
	if (count == 1)
		note_operands(mark, first[0], values[0]);
	else if (count)
		mark->magnitude = fmax(mark->magnitude, PRINTED_PRECISION);
}

static void take_error(struct finding *finding, struct span text, double ideal)
{
	double values[MOST_VALUES];

	if (finding->has_error || !read_values(text, values))
		return;
	finding->mark.magnitude = fmax(fabs(values[0] - ideal), 0);
	finding->has_error = true;
}

void measures_take(struct finding *finding, const struct span *groups)
{
	take_error(finding, groups[GROUP_ERROR], 0);
	take_error(finding, groups[GROUP_SCORE], 1);
	take_operand(finding, groups[GROUP_VALUE]);
	take_operand(finding, groups[GROUP_EXPECTED]);
	if (groups[GROUP_MISMATCHES].len)
		finding->mark.mismatches = line_number_from(groups[GROUP_MISMATCHES]);
}
