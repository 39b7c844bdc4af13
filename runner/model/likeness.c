#include "model/likeness.h"

#include "model/folder_names.h"
#include "model/statement.h"

#include <math.h>

enum {
	MOST_SIBLINGS = 12, /* other runs from which a message learns its noise */
	WHOLE_MESSAGE = -1, /* in place of a position among a mark's texts */
};

struct sample {
	const struct cause *cause;
	int runs;
};

/* One mark of one side's failure. */
struct place {
	int tree;
	const struct cause *cause;
	const struct failure_mark *mark;
};

struct known_statement {
	int tree;
	const char *text;
	struct statement statement;
};

struct samples {
	VEC(struct sample) sides[2];
	VEC(struct known_statement *) statements;
};

struct samples *samples_new(void)
{
	return xcalloc(1, sizeof(struct samples));
}

void samples_add(struct samples *samples, int tree, const struct cause *cause, int runs)
{
	if (cause && runs > 0)
		VEC_PUSH(&samples->sides[tree], (struct sample){cause, runs});
}

void samples_free(struct samples *samples)
{
	VEC_EACH (known, &samples->statements) {
		statement_release(&(*known)->statement);
		free(*known);
	}
	VEC_RELEASE(&samples->statements);
	VEC_RELEASE(&samples->sides[TREE_CHANGE]);
	VEC_RELEASE(&samples->sides[TREE_TRUNK]);
	free(samples);
}

static bool same_form(const struct failure_mark *a, const struct failure_mark *b)
{
	return string_equals(a->signature, b->signature) &&
	       span_equals(span_of(a->context), b->context ? b->context : "");
}

static bool same_site(const struct failure_mark *a, const struct failure_mark *b)
{
	return a->site && b->site ? string_equals(a->site, b->site) : same_form(a, b);
}

/* The mark that stands in the same place in another run: the same words, or else the same turn. */
static const struct failure_mark *sibling_in(const struct cause *other, struct place place)
{
	int turn = 0;

	VEC_EACH (mark, &other->marks)
		if (same_site(mark, place.mark) && same_form(mark, place.mark))
			return mark;
	for (const struct failure_mark *mark = place.cause->marks.items; mark < place.mark; mark++)
		turn += same_site(mark, place.mark);
	VEC_EACH (mark, &other->marks)
		if (same_site(mark, place.mark) && !turn--)
			return mark;
	return NULL;
}

static int runs_of(const struct samples *samples, struct place place)
{
	VEC_EACH (sample, &samples->sides[place.tree])
		if (sample->cause == place.cause)
			return sample->runs;
	return 1;
}

typedef double (*measure_fn)(const struct cause *cause, const struct failure_mark *mark);

static double magnitude_of(const struct cause *cause, const struct failure_mark *mark)
{
	return mark->magnitude;
}

static double mismatches_of(const struct cause *cause, const struct failure_mark *mark)
{
	return mark->mismatches;
}

/* A check whose message is noisy has a mark for each time that it failed. */
static double count_of(const struct cause *cause, const struct failure_mark *mark)
{
	double count = 0;

	VEC_EACH (each, &cause->marks)
		count += same_site(each, mark) ? each->count : 0;
	return count;
}

static struct spread spread_at(const struct samples *samples, struct place place,
			       measure_fn measure)
{
	struct spread spread = spread_of(measure(place.cause, place.mark), runs_of(samples, place));

	VEC_EACH (sample, &samples->sides[place.tree]) {
		const struct failure_mark *sibling =
			sample->cause == place.cause ? NULL : sibling_in(sample->cause, place);

		if (sibling)
			spread_add(&spread, measure(sample->cause, sibling), sample->runs);
	}
	return spread;
}

static enum likeness compare_measure(const struct samples *samples, struct place here,
				     struct place trunk, measure_fn measure)
{
	struct spread ours, theirs;

	if (measure(here.cause, here.mark) <= measure(trunk.cause, trunk.mark))
		return LIKENESS_SAME;
	ours = spread_at(samples, here, measure);
	theirs = spread_at(samples, trunk, measure);
	/* Rounding explains no further failed check, and no change in a whole number. */
	if (!theirs.varies && (measure == count_of || (measure == magnitude_of && !ours.varies &&
						       ours.runs > 1 && here.mark->has_operands)))
		return LIKENESS_DIFFERENT;
	return spreads_compare_measure(&ours, &theirs, MEANING_ERROR, 0);
}

static bool is_check(const struct cause *cause)
{
	return cause->marks.len &&
	       (cause->kind == KIND_ASSERTION || cause->kind == KIND_NUMERIC_MISMATCH);
}

static bool is_of_kind(const struct failure_mark *mark, enum cause_kind kind)
{
	return mark->signature && string_starts(mark->signature, cause_kind_names[kind]);
}

static unsigned flags_of(const struct failure_mark *mark)
{
	unsigned flags = is_of_kind(mark, KIND_COMPILE_ERROR) ? WORDING_NO_NUMBERS : 0;
	bool is_http = mark->has_operands && MIN(mark->left, mark->right) == 200 &&
		       MAX(mark->left, mark->right) >= 300 && MAX(mark->left, mark->right) < 600;

	if (!is_of_kind(mark, KIND_ASSERTION) && !is_of_kind(mark, KIND_NUMERIC_MISMATCH))
		return flags;
	return WORDING_CHECK | (mark->magnitude > 0 ? WORDING_MEASURED : 0) |
	       (is_http || wording_speaks_of_codes(span_of(mark->signature)) ? WORDING_CODES : 0);
}

/* Then a smaller number is no better. It may still be grossly wrong, which is the safe reading. */
static bool may_be_status(const struct failure_mark *mark)
{
	struct span check = span_of(mark->signature);

	if (!mark->has_operands)
		return false;
	if (word_has(check, "err ret retval rv"))
		return true;
	return (!mark->left || !mark->right) && word_has(check, "0 success ok") &&
	       !word_has(check, "mismatch* wrong incorrect bad errors failures nans violations "
				"count n num len sum total missing diff* leak*");
}

static const char *sibling_text(const struct failure_mark *sibling, const char *own, int position)
{
	if (strvec_contains(&sibling->texts, own))
		return own;
	return (size_t)position < sibling->texts.len ? sibling->texts.items[position] : NULL;
}

static void learn_noise(const struct samples *samples, struct place place, int position,
			struct statement *statement)
{
	int siblings = 0;

	VEC_EACH (sample, &samples->sides[place.tree]) {
		const struct failure_mark *sibling =
			sample->cause == place.cause ? NULL : sibling_in(sample->cause, place);
		const char *text = NULL;

		if (sibling && position != WHOLE_MESSAGE)
			text = sibling_text(sibling, statement->text.data, position);
		else if (sibling && sibling == sample->cause->marks.items)
			text = sample->cause->message;
		if (text && string_equals(statement->text.data, text))
			statement_repeat(statement, sample->runs);
		else if (text && siblings++ < MOST_SIBLINGS)
			statement_learn(statement, span_of(text), sample->runs);
	}
}

static const struct statement *statement_at(struct samples *samples, struct place place,
					    int position)
{
	const char *text = position == WHOLE_MESSAGE ? place.cause->message
						     : place.mark->texts.items[position];
	struct known_statement *known;

	VEC_EACH (each, &samples->statements)
		if ((*each)->text == text && (*each)->tree == place.tree)
			return &(*each)->statement;
	known = xcalloc(1, sizeof(*known));
	known->tree = place.tree;
	known->text = text;
	statement_init(&known->statement, span_of(text),
		       flags_of(place.mark) | (may_be_status(place.mark) ? WORDING_CODES : 0) |
			       (position == WHOLE_MESSAGE ? WORDING_UNEXPLAINED : 0),
		       runs_of(samples, place));
	learn_noise(samples, place, position, &known->statement);
	VEC_PUSH(&samples->statements, known);
	return &known->statement;
}

/* Such as a search path or a listing, which has other entries on each side, whatever the change. */
static bool show_our_folders(const char *here, const char *trunk, const struct contrast *contrast)
{
	return strstr(trunk, "/" TRUNK_FOLDERS) || strstr(here, "'" USUAL_RESULTS_FOLDER "'") ||
	       span_equals(contrast->trunk, TRUNK_COPY);
}

/* Each message of a check that failed several times needs its like, but trunk may have more. */
static enum likeness compare_texts(struct samples *samples, struct place here, struct place trunk,
				   struct contrast *contrast)
{
	enum likeness worst = LIKENESS_SAME;

	if ((here.mark->cut || trunk.mark->cut) && !same_form(here.mark, trunk.mark))
		return LIKENESS_DIFFERENT;
	for (size_t i = 0; i < here.mark->texts.len && worst; i++) {
		enum likeness best = strvec_contains(&trunk.mark->texts, here.mark->texts.items[i])
					     ? LIKENESS_SAME
					     : LIKENESS_DIFFERENT;

		for (size_t j = 0; j < trunk.mark->texts.len && best != LIKENESS_SAME; j++) {
			enum likeness found = statements_compare(
				statement_at(samples, here, (int)i),
				statement_at(samples, trunk, (int)j), false, contrast);

			if (!found && show_our_folders(here.mark->texts.items[i],
						       trunk.mark->texts.items[j], contrast))
				found = LIKENESS_UNKNOWN;
			best = MAX(best, found);
		}
		worst = MIN(worst, best);
	}
	return worst;
}

/* A number that is not in the check's source may be the size or the index of a case. */
static bool names_its_case(struct samples *samples, struct place place)
{
	for (size_t i = 0; i < place.mark->texts.len; i++) {
		const struct statement *statement = statement_at(samples, place, (int)i);

		for (size_t at = 0; at < statement->wording.len; at++) {
			const struct token *token = &statement->wording.items[at];

			if (token->is_number && token->meaning == MEANING_NAME &&
			    !statement->variations[at].spread.varies &&
			    !memmem(place.mark->signature, strlen(place.mark->signature),
				    token->text.data, token->text.len))
				return true;
		}
	}
	return false;
}

/* A mark without a site has its words but not its numbers. The root's are in the message. */
static enum likeness compare_with_unsited(struct samples *samples, struct place here,
					  struct place trunk)
{
	struct contrast unused;
	bool same;

	if (here.mark == here.cause->marks.items && trunk.mark == trunk.cause->marks.items)
		same = !here.mark->texts.len ||
		       statements_compare(statement_at(samples, here, WHOLE_MESSAGE),
					  statement_at(samples, trunk, WHOLE_MESSAGE), true,
					  &unused) == LIKENESS_SAME;
	else
		same = !names_its_case(samples, here);
	return same ? LIKENESS_SAME : LIKENESS_UNKNOWN;
}

static enum likeness compare_marks(struct samples *samples, struct place here, struct place trunk,
				   struct contrast *contrast)
{
	static const measure_fn measures[] = {count_of, magnitude_of, mismatches_of};
	bool is_older = here.mark->site && !trunk.mark->site;
	enum likeness likeness;

	/* Agents say more than they did, so another context need not be another failure. */
	if (!same_site(here.mark, trunk.mark))
		return is_older && string_equals(here.mark->signature, trunk.mark->signature) &&
				       here.mark->not_finite == trunk.mark->not_finite
			       ? LIKENESS_UNKNOWN
			       : LIKENESS_DIFFERENT;
	if (here.mark->not_finite != trunk.mark->not_finite ||
	    (trunk.mark->occurrences && here.mark->occurrences & ~trunk.mark->occurrences))
		return LIKENESS_DIFFERENT;
	likeness = is_older ? compare_with_unsited(samples, here, trunk)
			    : compare_texts(samples, here, trunk, contrast);
	for (size_t i = 0; likeness && i < COUNT_OF(measures); i++) {
		enum likeness found = compare_measure(samples, here, trunk, measures[i]);

		likeness = MIN(likeness, found);
	}
	return likeness;
}

static enum likeness account_for(struct samples *samples, struct place here,
				 const struct cause *trunk, struct contrast *contrast)
{
	const struct failure_mark *likeliest = sibling_in(trunk, here);
	struct contrast unused = {0};
	enum likeness best = LIKENESS_DIFFERENT;

	if (likeliest)
		best = compare_marks(samples, here, (struct place){TREE_TRUNK, trunk, likeliest},
				     contrast);
	VEC_EACH (mark, &trunk->marks) {
		if (best != LIKENESS_SAME && mark != likeliest) {
			enum likeness found = compare_marks(
				samples, here, (struct place){TREE_TRUNK, trunk, mark}, &unused);

			best = MAX(best, found);
		}
	}
	return best;
}

static enum likeness compare_causes(struct samples *samples, const struct cause *here,
				    const struct cause *trunk, struct contrast *contrast)
{
	enum likeness worst = LIKENESS_SAME;

	if (!here || !trunk || here->vague || trunk->vague)
		return LIKENESS_DIFFERENT;
	/* Mending the first of two failed checks makes the second the root. */
	if (!cause_same_site(here, trunk) && !(is_check(here) && is_check(trunk)))
		return LIKENESS_DIFFERENT;
	for (size_t i = 0; i < here->marks.len && worst; i++) {
		struct contrast found = {0};
		enum likeness likeness = account_for(
			samples, (struct place){TREE_CHANGE, here, &here->marks.items[i]}, trunk,
			&found);

		/* The change may only have edited a step, or added a probe. */
		if (i && here->marks.items[i].names_step) {
			likeness = MAX(likeness, LIKENESS_UNKNOWN);
			found.step = here->marks.items[i].signature;
		}
		if (likeness < worst && contrast)
			*contrast = found;
		worst = MIN(worst, likeness);
	}
	return worst;
}

enum likeness samples_compare(struct samples *samples, const struct cause *here,
			      const struct cause *trunk, struct contrast *contrast)
{
	enum likeness likeness = compare_causes(samples, here, trunk, contrast);

	for (size_t i = 0; likeness == LIKENESS_SAME && i < here->marks.len; i++)
		if (here->marks.items[i].unmeasured)
			return LIKENESS_UNSURE;
	return likeness;
}

bool cause_excused_by(const struct cause *here, const struct cause *trunk)
{
	struct samples *none = samples_new();
	bool same = compare_causes(none, here, trunk, NULL) == LIKENESS_SAME;

	samples_free(none);
	return same;
}

/* What a message says of the size that an error is to be held against. */
struct yardsticks {
	double tolerance, largest_value;
	bool collapsed; /* a score that should be near 1 is under half of that */
};

static struct yardsticks yardsticks_of(const struct failure_mark *mark)
{
	struct wording wording = wording_read(span_of(mark->texts.items[0]), flags_of(mark));
	struct yardsticks found = {0};

	VEC_EACH (token, &wording) {
		const struct token *last = token > wording.items ? token - 1 : token;

		if (!token->is_number)
			continue;
		if (token->meaning == MEANING_SCORE ||
		    word_is(last->text, "atol rtol tol tolerance \xc2\xb1") ||
		    (token + 1 < wording.items + wording.len && word_is(token[1].text, "allowed")))
			found.tolerance = fmax(found.tolerance, token->value);
		else if (token->meaning == MEANING_OPERAND)
			found.largest_value = fmax(found.largest_value, fabs(token->value));
		if (token->meaning == MEANING_GAP)
			found.collapsed |= token->value > 0.45 && token->value <= 1 &&
					   found.tolerance + token->value >= 0.9;
	}
	VEC_RELEASE(&wording);
	return found;
}

/* A check such as `not isnan(out).any()` fails without printing the NaN. */
static bool speaks_of_nan(const char *text)
{
	static const char *const phrases[] = {
		"isnan",    "is_nan",    "has_nan",    " nans",      "isinf",
		"isfinite", "is_finite", "non-finite", "not finite", "invalid value encountered"};

	for (size_t i = 0; text && i < COUNT_OF(phrases); i++)
		if (strcasestr(text, phrases[i]))
			return true;
	return false;
}

static const char *failed_assertion(const struct cause *cause)
{
	VEC_EACH (frame, &cause->frames)
		if (!frame->framework)
			return cause->kind == KIND_ASSERTION ? frame->source : NULL;
	return NULL;
}

static bool mark_is_gross(const struct failure_mark *mark, const char *source)
{
	struct yardsticks against;

	if (mark->not_finite || !mark->texts.len)
		return mark->not_finite;
	/* An error that was measured is finite, unless it is a count of NaNs. */
	if ((mark->magnitude <= 0 || mark->has_operands) &&
	    (speaks_of_nan(mark->texts.items[0]) || speaks_of_nan(source)))
		return true;
	if (mark->magnitude <= 0)
		return false;
	against = yardsticks_of(mark);
	if (against.collapsed)
		return true;
	/* Exact results are often off by a few, and a status is no measure. */
	if (mark->has_operands && (mark->magnitude < 100 || flags_of(mark) & WORDING_CODES))
		return false;
	if (!against.tolerance && !against.largest_value)
		return mark->magnitude >= 1;
	return mark->magnitude >= 100 * against.tolerance &&
	       mark->magnitude >= against.largest_value / 4;
}

bool cause_is_gross(const struct cause *cause)
{
	VEC_EACH (mark, &cause->marks)
		if (mark_is_gross(mark,
				  mark == cause->marks.items ? failed_assertion(cause) : NULL))
			return true;
	return false;
}
