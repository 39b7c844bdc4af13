/* Which numbers of a message are measures, and in which direction they get worse. */
#include "model/wording.h"

#include <math.h>

enum {
	LABEL_WORDS = 5,
	LARGEST_OPERAND = 9999, /* a larger number may well be a hash, an id or an address */
};

static const char errors[] = "err error errors diff difference delta loss deviation deviates "
			     "diverge* drift* residual mse rmse nmse mae distance off latency "
			     "elapsed perplexity wer ulp ulps mismatch* differ differs";
static const char scores[] =
	"acc accuracy score similarity cosine psnr snr sqnr ssim recall f1 auc "
	"iou bleu rouge throughput speedup bandwidth correlation pcc";
static const char counts[] =
	"mismatch* wrong incorrect bad differ differing errors nans violations";
static const char bounds[] = "tol atol rtol tolerance threshold limit allowed expected exceeds "
			     "below above than least most desired want wanted y";
static const char operands[] = "is to actual obtained got";

static const struct {
	const char *names;
	double scale;
	bool is_time;
} units[] = {
	{"ns", 1e-9, true},
	{"us", 1e-6, true},
	{"ms msec milliseconds", 1e-3, true},
	{"s sec secs second seconds", 1, true},
	{"min minutes", 60, true},
	{"b byte bytes", 1, false},
	{"kb kib", 0x1p10, false},
	{"mb mib", 0x1p20, false},
	{"gb gib", 0x1p30, false},
	{"tb tib", 0x1p40, false},
};

/* The tokens of one line. */
struct line {
	struct token *start, *end;
	unsigned flags;
};

static bool line_has(const struct line *line, const char *words)
{
	for (const struct token *token = line->start; token < line->end; token++)
		if (!token->is_number && word_is(token->text, words))
			return true;
	return false;
}

/* Whether one of the `reach` words before a number, and after any earlier one, is among `words`. */
static bool follows(const struct line *line, const struct token *number, const char *words,
		    int reach)
{
	for (const struct token *token = number; reach-- && token-- > line->start;) {
		if (token->is_number)
			return false;
		if (word_has(token->text, words))
			return true;
	}
	return false;
}

/* The same for the words after it, up to any punctuation. */
static bool precedes(const struct line *line, const struct token *number, const char *words,
		     int reach)
{
	for (const struct token *token = number + 1;
	     reach-- && token < line->end && !span_trim(token->before).len; token++)
		if (word_is(token->text, words))
			return true;
	return false;
}

static bool is_equality(struct span text)
{
	return span_find(text, "==") || span_find(text, "!=");
}

static bool take_unit(const struct line *line, struct token *number)
{
	struct token *unit = number + 1;

	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (!precedes(line, number, units[i].names, 1))
			continue;
		number->value *= units[i].scale;
		number->step *= units[i].scale;
		number->is_whole = false;
		unit->meaning = MEANING_AMBIENT;
		if (units[i].is_time)
			number->meaning = MEANING_DURATION;
		else if (follows(line, number, "allocate allocating requested required leak* peak",
				 3))
			number->meaning = MEANING_ERROR;
		else if (precedes(line, unit, "free available use used allocated reserved total",
				  3) ||
			 follows(line, number, "free available used allocated reserved capacity",
				 3))
			number->meaning = MEANING_AMBIENT;
		else
			number->meaning = MEANING_CHANCE;
		return true;
	}
	return false;
}

/* "3 errors" counts something, and "error 3" names something. */
static enum meaning meaning_of_whole(const struct line *line, const struct token *number)
{
	bool is_total = span_find(number->before, "/") || follows(line, number, "of", 1);

	if (follows(line, number, "index at position row column step", 1) ||
	    (is_total && number > line->start + 1 &&
	     (number[-1].is_number || number[-2].is_number)))
		return MEANING_NAME;
	if (follows(line, number, counts, 2) || precedes(line, number, counts, LABEL_WORDS) ||
	    follows(line, number, "diff difference off", 3) ||
	    (follows(line, number, "err error", 2) && follows(line, number, "max* abs* mean", 3)))
		return MEANING_ERROR;
	return MEANING_NAME;
}

static enum meaning meaning_by_label(const struct line *line, const struct token *number)
{
	int reach = span_equals(number->before, "=") ? 2 : LABEL_WORDS;

	if (number->is_list ||
	    (follows(line, number, bounds, 1) && !follows(line, number, errors, 2)))
		return MEANING_NAME;
	if (number->is_whole)
		return meaning_of_whole(line, number);
	for (int words = 1; words <= reach; words++) {
		if (follows(line, number, scores, words))
			return MEANING_SCORE;
		if (follows(line, number, errors, words))
			return MEANING_ERROR;
	}
	return MEANING_NAME;
}

static bool is_in_equality(const struct line *line, const struct token *number)
{
	/* The number may be wrapped, as in np.int64(3). */
	for (const struct token *token = number; token >= line->start && number - token < 4;
	     token--)
		if (is_equality(token->before))
			return true;
	return number + 1 < line->end && is_equality(number[1].before);
}

static bool orders(const struct line *line, const struct token *token)
{
	static const char *const signs[] = {" < ", " <= ", " > ", " >= "};

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (span_find(token->before, signs[i]))
			return true;
	return word_is(token->text, "than exceeds exceeded below above") ||
	       (span_equals(token->text, "vs") && line_has(line, "actual"));
}

/*
 * Whichever side of a failed inequality was measured, the greater must not grow, the lesser must
 * not fall, and they must not move apart. Gives how far apart they are, or NaN if it is none.
 */
static double take_inequality(const struct line *line, struct token *left, struct token *right)
{
	bool ordered = false;

	for (const struct token *token = left + 1; token <= right; token++)
		ordered |= orders(line, token);
	if (!ordered || right - left > 12 || left->is_list || right->is_list ||
	    (left->is_whole && right->is_whole &&
	     (line->flags & WORDING_CODES || !(line->flags & WORDING_CHECK))))
		return NAN;
	left->meaning = left->value > right->value ? MEANING_ERROR : MEANING_SCORE;
	right->meaning = left->value > right->value ? MEANING_SCORE : MEANING_ERROR;
	return fabs(left->value - right->value);
}

static void mark_line(const struct line *line, struct wording *gaps)
{
	struct token *last = NULL;

	for (struct token *token = line->start; token < line->end; token++) {
		double gap;

		if (!token->is_number || token->meaning == MEANING_AMBIENT)
			continue;
		if (!take_unit(line, token) && !is_in_equality(line, token))
			token->meaning = meaning_by_label(line, token);
		if (token->meaning == MEANING_ERROR)
			token->value = fabs(token->value);
		if (last && !isnan(gap = take_inequality(line, last, token)))
			VEC_PUSH(gaps, (struct token){.text = last->text,
						      .meaning = MEANING_GAP,
						      .is_number = true,
						      .value = gap});
		last = token;
	}
}

/* A relative error is huge whenever an expected value happens to be near zero. */
static bool is_derived(const struct line *line, const struct token *number, bool has_absolute)
{
	const char *after = number->text.data + number->text.len;

	if (line_has(line, "relative") && has_absolute)
		return true;
	return (line_has(line, "difference") && number->is_whole && number->bracket) ||
	       (line_has(line, counts) && *after == '%');
}

static bool is_operand(const struct line *line, const struct token *number, bool stated)
{
	if (span_equals(number->before, "=") || follows(line, number, "expected desired y", 3))
		return false;
	if (!number->is_whole)
		return true;
	if (number->is_list)
		return stated && !(line->flags & WORDING_CODES);
	return !(line->flags & WORDING_CODES) && fabs(number->value) <= LARGEST_OPERAND &&
	       (is_in_equality(line, number) || follows(line, number, operands, 1));
}

/* Once the error of a check is known, its values may change as long as that gets no worse. */
static void mark_values(const struct line *line, bool stated, bool has_absolute)
{
	for (struct token *token = line->start; token < line->end; token++) {
		if (!token->is_number || token->meaning == MEANING_AMBIENT)
			continue;
		if (is_derived(line, token, has_absolute))
			token->meaning = MEANING_DERIVED;
		else if (token->meaning == MEANING_NAME && line->flags & WORDING_CHECK &&
			 (stated || line->flags & WORDING_MEASURED) &&
			 is_operand(line, token, stated))
			token->meaning = MEANING_OPERAND;
	}
}

static bool next_line(struct line *line, const struct wording *wording)
{
	const struct token *end = wording->items + wording->len;

	line->start = line->end;
	if (line->start == end)
		return false;
	for (line->end++; line->end < end && !token_starts_line(line->end);)
		line->end++;
	return true;
}

void tokens_mark_measures(struct wording *wording, unsigned flags)
{
	struct line all = {wording->items, wording->items + wording->len, flags};
	bool stated = false, has_absolute = line_has(&all, "absolute");
	struct wording gaps = {0};

	for (struct line line = {.end = all.start, .flags = flags}; next_line(&line, wording);)
		mark_line(&line, &gaps);
	VEC_EACH (token, wording)
		stated |= token->meaning == MEANING_ERROR;
	for (struct line line = {.end = all.start, .flags = flags}; next_line(&line, wording);)
		mark_values(&line, stated, has_absolute);
	VEC_EACH (gap, &gaps)
		VEC_PUSH(wording, *gap);
	VEC_RELEASE(&gaps);
}
