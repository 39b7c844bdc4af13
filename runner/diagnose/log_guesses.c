/* Notes the lines that sound like an error, though no format says that they are one. */
#include "diagnose/log_stream.h"

#include "base/text.h"
#include "diagnose/log_prefix.h"

enum {
	LONGEST_GUESS = 2000,
	WEIGHED_SINGLY =
		2000, /* lines; later ones are judged like those that differ only in digits */
	MOST_WEIGHED = 200000
};

bool guesses_continue(struct log_state *state, const struct log_line *line)
{
	struct asides *asides = &state->findings->asides;
	struct aside *last = asides->list.len ? VEC_LAST(&asides->list) : NULL;

	if (!last || last->kind == ASIDE_QUOTED || last->position != state->guess_position)
		state->guess_sequel.lines_left = 0;
	return last && sequel_read(&state->guess_sequel, state->findings->context.stacks, line,
				   &last->text, span_of(""));
}

static enum aside_kind weight_of(const struct pattern *pattern)
{
	if (pattern->flags & PATTERN_PRECISE)
		return ASIDE_LIKELY;
	return pattern->flags & PATTERN_VAGUE ? ASIDE_FAINT : ASIDE_POSSIBLE;
}

static bool is_guessed(const struct log_state *state, const struct log_line *line,
		       enum aside_kind kind)
{
	struct stacks *stacks = state->findings->context.stacks;
	struct match match;

	if (!asides_want(&state->findings->asides, kind))
		return false;
	VEC_EACH (position, &state->candidates) {
		struct pattern *pattern = &stacks->all.patterns.items[*position];

		if (pattern->role == ROLE_GUESS && weight_of(pattern) == kind &&
		    regex_match(&pattern->match, line->text, &match))
			return true;
	}
	return false;
}

static bool has_candidate(const struct log_state *state)
{
	VEC_EACH (position, &state->candidates)
		if (state->findings->context.stacks->all.patterns.items[*position].role ==
		    ROLE_GUESS)
			return true;
	return false;
}

static bool add_guess(struct log_state *state, const struct log_line *line)
{
	enum aside_kind kind = ASIDE_LIKELY;
	struct aside *aside;

	for (; !is_guessed(state, line, kind); kind--)
		if (kind == ASIDE_FAINT)
			return false;
	if (line_is_harmless(state, line, true))
		return false;
	aside = asides_add(&state->findings->asides, line->is_logged ? ASIDE_LIKELY : kind,
			   line->position, utf8_head(span_trim(line->text), LONGEST_GUESS));
	aside->file = name_from(line->file);
	aside->line = line_number_from(line->line);
	state->guess_position = line->position;
	sequel_start(&state->guess_sequel, line, false);
	return true;
}

static bool knows_a_fault(const struct findings *findings)
{
	VEC_EACH (item, &findings->list)
		if ((*item)->role >= ROLE_STICKY && (*item)->role <= ROLE_SANITIZER &&
		    !(*item)->in_passed_test)
			return true;
	return false;
}

void guesses_read_line(struct log_state *state, const struct log_line *line)
{
	uint64_t shape, *innocent;

	if (line->is_warning || state->lines_weighed == MOST_WEIGHED || !has_candidate(state))
		return;
	shape = shape_of(line->text);
	innocent = &state->innocent[shape % INNOCENT_SHAPES];
	/* No guess outweighs a fault, so a long log is spared the cost. */
	if (state->lines_weighed >= WEIGHED_SINGLY &&
	    (*innocent == shape || knows_a_fault(state->findings)))
		return;
	state->lines_weighed++;
	if (!add_guess(state, line))
		*innocent = shape;
}
