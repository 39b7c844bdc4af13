/* Lines that look like failures and are none. */
#include "diagnose/log_stream.h"

static bool any_is_harmless(const struct log_context *context, struct span text,
			    const struct intvec *positions)
{
	struct match match;

	VEC_EACH (position, positions) {
		struct pattern *pattern = &context->stacks->all.patterns.items[*position];

		if (pattern->role == ROLE_HARMLESS && pattern_is_in_use(pattern, context) &&
		    regex_match(&pattern->match, text, &match))
			return true;
	}
	return false;
}

bool line_is_harmless(const struct log_state *state, const struct log_line *line, bool to_guess)
{
	const struct log_context *context = &state->findings->context;

	return any_is_harmless(context, line->text, &state->candidates) ||
	       any_is_harmless(context, line->text, &context->stacks->unsieved) ||
	       (to_guess && any_is_harmless(context, line->text, &context->stacks->doubts));
}
