#include "model/statement.h"

#include <math.h>

enum {
	UNPAIRED = -1,
	MOST_CELLS = 1 << 18 /* of the table that aligns two messages */
};

static bool fits(const struct token *a, const struct token *b)
{
	if (a->is_number || b->is_number)
		return a->is_number == b->is_number &&
		       (a->meaning == MEANING_GAP) == (b->meaning == MEANING_GAP);
	return a->hash == b->hash;
}

/* The longest common subsequence. What is too long for the table stays unpaired. */
static void align_middle(const struct token *a, size_t rows, const struct token *b, size_t columns,
			 int *partners, int offset)
{
	size_t width = columns + 1;
	uint16_t *lengths;

	if (!rows || !columns || (rows + 1) * width > MOST_CELLS)
		return;
	lengths = xcalloc((rows + 1) * width, sizeof(*lengths));
	for (size_t i = rows; i--;)
		for (size_t j = columns; j--;)
			lengths[i * width + j] =
				fits(&a[i], &b[j])
					? (uint16_t)(lengths[(i + 1) * width + j + 1] + 1)
					: MAX(lengths[(i + 1) * width + j],
					      lengths[i * width + j + 1]);
	for (size_t i = 0, j = 0; i < rows && j < columns;) {
		if (fits(&a[i], &b[j]))
			partners[i++] = offset + (int)j++;
		else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1])
			i++;
		else
			j++;
	}
	free(lengths);
}

/* For each token of `a`, the position of its like in `b`; and last, the end of `b`. To be freed. */
static int *align(const struct wording *a, const struct wording *b)
{
	int *partners = xcalloc(a->len + 1, sizeof(*partners));
	size_t head = 0, tail = 0, shorter = MIN(a->len, b->len);

	for (size_t i = 0; i < a->len; i++)
		partners[i] = UNPAIRED;
	partners[a->len] = (int)b->len;
	for (; head < shorter && fits(&a->items[head], &b->items[head]); head++)
		partners[head] = (int)head;
	for (; head + tail < shorter &&
	       fits(&a->items[a->len - tail - 1], &b->items[b->len - tail - 1]);
	     tail++)
		partners[a->len - tail - 1] = (int)(b->len - tail - 1);
	if (shorter)
		align_middle(a->items + head, a->len - head - tail, b->items + head,
			     b->len - head - tail, partners + head, (int)head);
	return partners;
}

void statement_init(struct statement *statement, struct span text, unsigned flags, int runs)
{
	*statement = (struct statement){text, flags, wording_read(text, flags), NULL, runs, 1};
	statement->variations = xcalloc(statement->wording.len + 1, sizeof(struct variation));
	for (size_t i = 0; i < statement->wording.len; i++)
		statement->variations[i].spread =
			spread_of(statement->wording.items[i].value, runs);
}

void statement_learn(struct statement *statement, struct span text, int runs)
{
	const struct wording *own = &statement->wording;
	struct wording other = wording_read(text, statement->flags);
	int *partners = align(own, &other), expected = 0;
	bool reworded = false;

	for (size_t i = 0; i <= own->len; i++) {
		struct variation *variation = &statement->variations[i];

		if (partners[i] == UNPAIRED) {
			variation->replaced = reworded = true;
			continue;
		}
		variation->preceded |= partners[i] > expected;
		reworded |= partners[i] > expected;
		expected = partners[i] + 1;
		if (i < own->len) {
			spread_add(&variation->spread, other.items[partners[i]].value, runs);
			variation->spread.varies |=
				other.items[partners[i]].hash != own->items[i].hash;
		}
	}
	statement->runs += runs;
	statement->forms += reworded;
	free(partners);
	VEC_RELEASE(&other);
}

void statement_repeat(struct statement *statement, int runs)
{
	for (size_t i = 0; i < statement->wording.len; i++)
		statement->variations[i].spread.runs += runs;
	statement->runs += runs;
}

void statement_release(struct statement *statement)
{
	VEC_RELEASE(&statement->wording);
	free(statement->variations);
}

/* Tokens of one side that the other has nothing like. There may be none. */
struct stretch {
	const struct statement *statement;
	size_t start, end;
};

enum noise {
	NOISE_NONE,    /* some of it was the same in every run */
	NOISE_ASSUMED, /* by its looks */
	NOISE_SEEN,
};

static enum noise noise_in(struct stretch stretch)
{
	const struct statement *statement = stretch.statement;
	const struct variation *variations = statement->variations;
	enum noise noise = NOISE_ASSUMED;

	if (stretch.start == stretch.end &&
	    (variations[stretch.end].preceded || variations[stretch.end].replaced ||
	     (stretch.end && variations[stretch.end - 1].replaced)))
		return NOISE_SEEN;
	for (size_t i = stretch.start; i < stretch.end; i++) {
		enum meaning meaning = statement->wording.items[i].meaning;

		if (variations[i].replaced || variations[i].spread.varies)
			noise = NOISE_SEEN;
		else if (meaning != MEANING_AMBIENT && meaning != MEANING_DERIVED &&
			 (meaning != MEANING_CHANCE || statement->runs >= STEADY_RUNS))
			return NOISE_NONE;
	}
	return noise;
}

static bool is_ambient(struct stretch stretch)
{
	for (size_t i = stretch.start; i < stretch.end; i++)
		if (stretch.statement->wording.items[i].meaning == MEANING_NAME)
			return false;
	return true;
}

/* What varies on one side is noise, unless the other has shown that it never varies there. */
static bool is_noise(struct stretch here, struct stretch trunk)
{
	enum noise in_here = noise_in(here), in_trunk = noise_in(trunk);
	bool only_here = trunk.start == trunk.end && in_trunk != NOISE_SEEN && !is_ambient(here);

	if (in_here && in_trunk && !only_here)
		return true;
	if (in_trunk == NOISE_SEEN)
		return here.statement->runs < STEADY_RUNS;
	/* Words that never come back; two that take turns may be two failures. */
	return in_here == NOISE_SEEN && trunk.statement->runs < STEADY_RUNS &&
	       here.statement->forms == here.statement->runs;
}

/* What a signature leaves out: numbers, and the names of temporary files. */
static bool has_steady_detail(struct stretch stretch)
{
	for (size_t i = stretch.start; i < stretch.end; i++) {
		const struct token *token = &stretch.statement->wording.items[i];
		const struct variation *variation = &stretch.statement->variations[i];

		if (token->meaning == (token->is_number ? MEANING_NAME : MEANING_CHANCE) &&
		    !variation->spread.varies && !variation->replaced)
			return true;
	}
	return false;
}

static struct span text_of(struct stretch stretch)
{
	const struct token *tokens = stretch.statement->wording.items;

	return stretch.start < stretch.end ? tokens[stretch.start].text : span_of("");
}

struct comparison {
	const struct statement *here, *trunk;
	const struct token *moved; /* an operand here that is not trunk's */
	double moved_from;
};

static bool is_about(double a, double b)
{
	return fabs(a - b) <= 1e-3 * fmax(fabs(a), fabs(b));
}

/* One operand is measured. If both differ, a loop or a helper has reached another case. */
static enum likeness compare_operands(struct comparison *comparison, size_t i, size_t j)
{
	const struct token *here = &comparison->here->wording.items[i];
	const struct token *trunk = &comparison->trunk->wording.items[j];
	const struct spread *in_here = &comparison->here->variations[i].spread;
	const struct spread *in_trunk = &comparison->trunk->variations[j].spread;

	if (here->is_list || trunk->is_list || in_here->varies || in_trunk->varies ||
	    MAX(in_here->runs, in_trunk->runs) < 2 || is_about(here->value, trunk->value))
		return LIKENESS_SAME;
	/* Nothing at all, or a negative status, is no better for being nearer. */
	if (here->is_whole && trunk->is_whole && here->value <= 0 && trunk->value > 0)
		return LIKENESS_DIFFERENT;
	if (comparison->moved && !(is_about(comparison->moved->value, here->value) &&
				   is_about(comparison->moved_from, trunk->value)))
		return LIKENESS_DIFFERENT;
	comparison->moved = here;
	comparison->moved_from = trunk->value;
	return LIKENESS_SAME;
}

static enum likeness compare_numbers(struct comparison *comparison, size_t i, size_t j)
{
	const struct token *here = &comparison->here->wording.items[i];
	const struct token *trunk = &comparison->trunk->wording.items[j];
	const struct spread *in_here = &comparison->here->variations[i].spread;
	const struct spread *in_trunk = &comparison->trunk->variations[j].spread;
	enum meaning meaning = here->meaning == trunk->meaning ? here->meaning : MEANING_NAME;

	if ((here->hash == trunk->hash && here->value == trunk->value) ||
	    meaning == MEANING_AMBIENT || meaning == MEANING_DERIVED ||
	    (meaning == MEANING_CHANCE && MAX(in_here->runs, in_trunk->runs) < STEADY_RUNS))
		return LIKENESS_SAME;
	if (meaning == MEANING_OPERAND)
		return compare_operands(comparison, i, j);
	if (meaning >= MEANING_ERROR)
		return spreads_compare_measure(in_here, in_trunk, meaning, trunk->step);
	return spreads_compare_name(in_here, in_trunk, here->is_whole && trunk->is_whole);
}

enum likeness statements_compare(const struct statement *here, const struct statement *trunk,
				 bool numbers_only, struct contrast *contrast)
{
	struct comparison comparison = {.here = here, .trunk = trunk};
	int *partners = align(&here->wording, &trunk->wording);
	struct stretch ours = {here, 0, 0}, theirs = {trunk, 0, 0};
	enum likeness likeness = LIKENESS_SAME;

	for (; ours.end <= here->wording.len && likeness != LIKENESS_DIFFERENT; ours.end++) {
		enum likeness found = LIKENESS_SAME;

		if (partners[ours.end] == UNPAIRED)
			continue;
		theirs.end = (size_t)partners[ours.end];
		if ((ours.start < ours.end || theirs.start < theirs.end) &&
		    (numbers_only ? has_steady_detail(ours) : !is_noise(ours, theirs))) {
			likeness = LIKENESS_DIFFERENT;
			*contrast = (struct contrast){text_of(ours), text_of(theirs)};
		} else if (ours.end < here->wording.len &&
			   here->wording.items[ours.end].is_number) {
			found = compare_numbers(&comparison, ours.end, theirs.end);
		}
		if (found < likeness) {
			likeness = found;
			*contrast = (struct contrast){here->wording.items[ours.end].text,
						      trunk->wording.items[theirs.end].text};
		}
		ours.start = ours.end + 1;
		theirs.start = theirs.end + 1;
	}
	free(partners);
	return likeness;
}
