/* The lines that add to a finding: its frames, its place, its numbers, and its end. */
#include "diagnose/log_stream.h"

#include "diagnose/frames.h"

struct addition {
	const struct log_context *context;
	struct finding *finding;
	struct span text;
	bool has_frame;
	struct line_use use;
};

static void add_frame(struct finding *finding, const struct pattern *pattern,
		      const struct span *groups)
{
	unsigned flags = pattern->flags | (finding->flags & PATTERN_DEVICE);
	enum frame_language language = flags & PATTERN_PYTHON   ? FRAME_PYTHON
				       : flags & PATTERN_DEVICE ? FRAME_DEVICE
								: FRAME_NATIVE;
	char *offset = name_from(groups[GROUP_OFFSET]);
	struct frame *last = finding->cause.frames.len ? VEC_LAST(&finding->cause.frames) : NULL;

	/* A second stack, such as where the memory was allocated, counts from 0 again. */
	if (span_equals(groups[GROUP_INDEX], "0")) {
		finding->frames_ended |= finding->frames_started;
		finding->frames_started = true;
	}
	if (pattern->flags & PATTERN_PART) {
		if (last && !last->module)
			last->module = name_from(groups[GROUP_MODULE]);
	} else if (!finding->frames_ended) {
		frames_add(&finding->cause,
			   (struct frame){.language = language,
					  .function = name_from(groups[GROUP_FUNCTION]),
					  .file = name_from(groups[GROUP_FILE]),
					  .line = line_number_from(groups[GROUP_LINE]),
					  .module = name_from(groups[GROUP_MODULE]),
					  .offset = offset ? strtoll(offset, NULL, 16) : 0});
	}
	free(offset);
}

static void add_to_message(struct addition *addition, unsigned flags, struct span message)
{
	addition->use.wanted |= (flags & PATTERN_KEEP) != 0;
	addition->use.spent |= (flags & PATTERN_ADVICE) != 0;
	if (flags & PATTERN_HEADLINE)
		addition->finding->wants_headline = !message.data;
	if (!message.data || !(flags & (PATTERN_KEEP | PATTERN_HEADLINE)))
		return;
	finding_add_line(addition->finding, addition->context, message, flags & PATTERN_HEADLINE);
	addition->use.spent = true;
	addition->use.is_head |= (flags & PATTERN_HEADLINE) != 0;
}

static void add_detail(struct addition *addition, const struct pattern *pattern,
		       const struct match *match)
{
	struct finding *finding = addition->finding;

	if (pattern->kind && (finding_is_check(finding) || finding->cause.kind == KIND_EXCEPTION))
		finding->cause.kind = pattern->kind;
	if (pattern->opens)
		finding->block = pattern->opens;
	if (finding->extent != EXTENT_LINE)
		finding->extent = MAX(finding->extent, pattern->extent);
	finding->flags |= pattern->flags &
			  (PATTERN_MASKED | PATTERN_PART | PATTERN_VAGUE | PATTERN_FREE_TEXT);
	finding->part_count += !!(pattern->flags & PATTERN_PART);
	if (pattern->flags & PATTERN_PRECISE && match->groups[GROUP_FILE].len)
		string_replace(&finding->cause.file, NULL);
	finding_take_groups(finding, match);
	add_to_message(addition, pattern->flags, match->groups[GROUP_MESSAGE]);
}

static bool applies(const struct addition *addition, const struct pattern *pattern)
{
	const char *block = addition->finding->block;

	if ((pattern->role == ROLE_FRAME && addition->has_frame) ||
	    !pattern_is_in_use(pattern, addition->context))
		return false;
	if (!pattern->inside)
		return pattern->role == ROLE_DETAIL || pattern->role == ROLE_FRAME;
	return !*pattern->inside ||
	       (*block == *pattern->inside && string_starts(block, pattern->inside));
}

static void try_pattern(struct addition *addition, struct pattern *pattern)
{
	struct finding *finding = addition->finding;
	struct match match;

	if (!applies(addition, pattern) || !regex_match(&pattern->match, addition->text, &match))
		return;
	addition->use.matched = true;
	if (pattern->role == ROLE_FRAME) {
		addition->has_frame = addition->use.spent = true;
		add_frame(finding, pattern, match.groups);
	} else if (pattern->role == ROLE_END) {
		finding->extent = EXTENT_LINE;
		finding->frames_ended |= finding->frames_started;
	} else {
		add_detail(addition, pattern, &match);
	}
}

struct line_use details_read_line(struct log_state *state, struct finding *finding,
				  struct span text)
{
	struct addition addition = {
		.context = &state->findings->context, .finding = finding, .text = text};
	struct stacks *stacks = addition.context->stacks;

	VEC_EACH (position, &state->candidates)
		try_pattern(&addition, &stacks->all.patterns.items[*position]);
	VEC_EACH (position, &stacks->unsieved)
		try_pattern(&addition, &stacks->all.patterns.items[*position]);
	return addition.use;
}
