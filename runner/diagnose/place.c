#include "diagnose/place.h"

#include "diagnose/frames.h"

static bool take_named(struct cause *cause, struct stacks *stacks, struct span text)
{
	struct match match;

	VEC_EACH (spelling, &stacks->all.places)
		if (regex_match(spelling, text, &match) && match.groups[GROUP_FILE].len) {
			cause->file = name_from(match.groups[GROUP_FILE]);
			cause->line = line_number_from(match.groups[GROUP_LINE]);
			return true;
		}
	return false;
}

static bool has_telling_frame(const struct cause *cause)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->file && (!frame->framework || frame->language == FRAME_DEVICE))
			return true;
	return false;
}

/* Python shows the line that it could not parse as a frame without a function. */
static bool take_unparsed_line(struct cause *cause)
{
	const struct frame *first = cause->frames.len ? cause->frames.items : NULL;

	if (!first || first->language != FRAME_PYTHON || first->function || !first->file ||
	    *first->file == '<' ||
	    !(string_equals(cause->type, "SyntaxError") ||
	      string_equals(cause->type, "IndentationError")))
		return false;
	cause->file = xstrdup(first->file);
	cause->line = first->line;
	return true;
}

/* A project's own assertion helpers are no more the place than its framework's. */
static bool take_caller_of_helper(struct cause *cause)
{
	bool in_helper = false;

	VEC_EACH (frame, &cause->frames) {
		if (frame->language != FRAME_PYTHON || frame->framework || !frame->file)
			continue;
		if (string_starts(frame->function, "assert") ||
		    string_starts(frame->function, "_assert")) {
			in_helper = true;
			continue;
		}
		if (in_helper) {
			cause->file = xstrdup(frame->file);
			cause->line = frame->line;
		}
		return in_helper;
	}
	return false;
}

void place_from_words(struct cause *cause, const struct finding *finding, struct stacks *stacks)
{
	struct buf words = {0};

	if (cause->file || take_unparsed_line(cause) ||
	    (finding_is_check(finding) && take_caller_of_helper(cause)) || has_telling_frame(cause))
		return;
	buf_add(&words, buf_span(&finding->message));
	buf_add(&words, buf_span(&finding->shown.sequel));
	if (!take_named(cause, stacks, buf_span(&words)) &&
	    !take_named(cause, stacks, buf_span(&finding->shown.dropped))) {
		cause->file = xstrdup(finding->shown.file);
		cause->line = finding->shown.line;
	}
	buf_release(&words);
	for (char *at = cause->file; at && (at = strchr(at, '\\'));)
		*at = '/';
}
