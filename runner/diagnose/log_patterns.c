/* Applies the profiles' patterns to one line. */
#include "diagnose/log_stream.h"

#include "base/text.h"
#include "diagnose/normalise.h"

enum {
	MOST_PARTS = 32,
	MOST_DROPPED = 1000,
	LONG_LINE = 1600,     /* bytes; past that, a message starts shortly before what matched */
	LONGEST_BLOCK = 50000 /* lines; a compile error may print a whole generated file */
};

/* A line's match with a pattern that reports a failure. */
struct report {
	const struct pattern *pattern;
	struct match *match;
	enum role role;
	enum cause_kind kind;
	const struct gpu_status *status;
	int strength;
};

struct reading {
	struct log_state *state;
	const struct log_context *context;
	struct stream *stream;
	const struct log_line *line;
	bool is_head;
	struct report thrown; /* the best of those that start an exception or a failed check */
	struct report error;  /* the best of the others */
	struct report stack;
	unsigned flags; /* of all that matched */
	bool finished;
};

static void look_up_status(const struct reading *reading, struct report *report)
{
	const struct stacks *stacks = reading->context->stacks;
	struct span code = report->match->groups[GROUP_CODE];

	report->status = code.len ? stacks_status_by_code(stacks, line_number_from(code)) : NULL;
	if (!report->status)
		report->status = stacks_status_in(stacks, reading->line->text);
	if (!report->status)
		return;
	report->kind = report->status->kind;
	if (report->status->sticky && (report->role == ROLE_ERROR || report->role == ROLE_FATAL))
		report->role = ROLE_STICKY;
	else if (report->status->follow_on)
		report->role = MIN(report->role, ROLE_FOLLOW_ON);
}

static void keep(struct report *kept, struct report report)
{
	*kept->match = *report.match;
	report.match = kept->match;
	*kept = report;
}

static void weigh(struct reading *reading, const struct pattern *pattern, struct match *match)
{
	struct report *best = pattern->flags & PATTERN_THROWN ? &reading->thrown : &reading->error;
	struct report report = {.pattern = pattern,
				.match = match,
				.role = pattern->role,
				.kind = pattern->kind ? pattern->kind : KIND_EXCEPTION};

	if (report.kind == KIND_GPU_ERROR)
		look_up_status(reading, &report);
	report.strength = 8 * (int)report.role + 4 * !!(pattern->flags & PATTERN_PRECISE) +
			  2 * (report.kind != KIND_GPU_ERROR && report.kind != KIND_EXCEPTION) +
			  (match->groups[GROUP_FILE].len > 0);
	/* A line that gives an exit status is that, whatever error words it holds. */
	if (report.role == ROLE_EXIT)
		report.strength = 8 * ROLE_WRAPPER - 1;
	reading->flags |= pattern->flags & PATTERN_MASKED;
	if (report.strength >= best->strength)
		keep(best, report);
}

/* Installers and build tools indent the output of what they run. */
static bool matches(const struct reading *reading, struct pattern *pattern, struct match *match)
{
	struct span text = reading->line->text;

	return regex_match(&pattern->match, text, match) ||
	       (reading->context->explaining && pattern->role >= ROLE_FOLLOW_ON &&
		pattern->role <= ROLE_SANITIZER && text.len && *text.data == ' ' &&
		regex_match(&pattern->match, span_trim(text), match));
}

/* Reads all but the patterns that add to a finding, which must wait until that is known. */
static void try_reporting(struct reading *reading, struct pattern *pattern)
{
	enum role role = pattern->role;
	struct match match;

	if (role == ROLE_GUESS || pattern->inside ||
	    !pattern_is_in_use(pattern, reading->context) || role == ROLE_DETAIL ||
	    role == ROLE_FRAME || (role == ROLE_HARMLESS && !(pattern->flags & PATTERN_PYTHON)) ||
	    (role > ROLE_HARMLESS && (reading->is_head || reading->line->is_quoted)) ||
	    (role == ROLE_HINT && (reading->error.role > ROLE_HINT || reading->is_head ||
				   findings_full_of_hints(reading->state->findings))) ||
	    !matches(reading, pattern, &match))
		return;
	if (role <= ROLE_SANITIZER) {
		weigh(reading, pattern, &match);
	} else if (role == ROLE_HARMLESS) {
		reading->stream->ignored_line = reading->line->number + 1;
	} else if (role == ROLE_STACK || role == ROLE_ACTIVITY) {
		keep(&reading->stack,
		     (struct report){.pattern = pattern, .match = &match, .role = role});
	} else if (role == ROLE_END) {
		stream_close(reading->state, reading->stream);
		reading->stream->python.in_entry = reading->stream->in_account = false;
	} else if (!reading->state->is_report || pattern->flags & PATTERN_PYTHON) {
		tests_read_marker(reading->state, reading->stream, reading->line, pattern, &match);
		reading->finished |= (role != ROLE_TEST_START && role != ROLE_RUN_START &&
				      !(pattern->flags & PATTERN_VAGUE)) ||
				     pattern->flags & PATTERN_PYTHON;
	}
}

static struct span message_of(const struct reading *reading, const struct match *match)
{
	struct span text = reading->line->text, learnt = reading->line->learnt;
	size_t end = (size_t)(match->whole.data - text.data) + match->whole.len;

	if (match->groups[GROUP_MESSAGE].data)
		return match->groups[GROUP_MESSAGE];
	if (end > LONG_LINE)
		return utf8_tail(text, text.len - end + LONG_LINE / 4);
	/* What looked like a prefix may be all that tells two failures apart. */
	if (learnt.len && learnt.data + learnt.len == text.data)
		return (struct span){learnt.data, learnt.len + text.len};
	return text;
}

static void adopt(struct finding *finding, const struct report *report)
{
	const struct pattern *pattern = report->pattern;

	if (report->kind != KIND_EXCEPTION || finding->cause.kind != KIND_COMPILE_ERROR)
		finding->cause.kind = report->kind;
	finding->status = report->status;
	finding->cause.sticky = report->role == ROLE_STICKY || report->role == ROLE_DUMP ||
				report->role == ROLE_FAULT;
	finding->flags = (finding->flags & ~(unsigned)PATTERN_VAGUE) | pattern->flags;
	finding->extent = MAX(finding->extent, pattern->extent);
	if (pattern->opens)
		finding->block = pattern->opens;
	if (report->match->groups[GROUP_FILE].len)
		string_replace(&finding->cause.file, NULL);
	finding_take_groups(finding, report->match);
}

static struct finding *finding_from(struct reading *reading, const struct report *report)
{
	struct finding *finding = stream_new_finding(reading->state, reading->stream, reading->line,
						     report->role, report->kind);
	struct span message = message_of(reading, report->match);

	adopt(finding, report);
	finding->strength = finding->flags & PATTERN_THROWN ? 0 : report->strength;
	finding->flags |= reading->flags;
	finding->delimited = reading->state->is_report && finding->flags & PATTERN_THROWN;
	if (finding->delimited)
		finding->extent = EXTENT_BLOCK;
	if (!message.len && report->status)
		message = span_of(report->status->text);
	finding_add_line(finding, reading->context, message, false);
	return finding;
}

static void note_part(struct reading *reading, struct finding *finding, struct span text)
{
	struct buf plain = {0};

	text_normalise(&plain, text, reading->context->root, NUMBERS_DROPPED);
	if (finding->parts.len < MOST_PARTS)
		strvec_push_unique(&finding->parts, buf_string(&plain));
	buf_release(&plain);
}

static void drop_native_frames(struct cause *cause)
{
	size_t kept = 0;

	VEC_EACH (frame, &cause->frames)
		if (frame->language == FRAME_NATIVE)
			shape_release(&frame_shape, frame);
		else
			cause->frames.items[kept++] = *frame;
	cause->frames.len = kept;
}

/* A check's text may quote an error; but a macro that wraps a GPU call passes on a real one. */
static bool tells_of_error(const struct finding *check, const struct report *report)
{
	return check->flags & PATTERN_FREE_TEXT && report->role >= ROLE_ERROR &&
	       report->kind != KIND_EXCEPTION;
}

/* A line of an exception's message says what kind it is. True if it became the message's first. */
static bool refine(struct reading *reading, struct finding *finding)
{
	const struct report *report = &reading->error;
	struct span message;
	bool is_first = reading->is_head || !finding->message.len;

	if (report->role <= ROLE_HINT ||
	    (finding_is_check(finding) && !tells_of_error(finding, report)) ||
	    (report->role == ROLE_WRAPPER && (!is_first || report->kind == KIND_ASSERTION)))
		return false;
	message = message_of(reading, report->match);
	finding->flags |= reading->flags;
	if (finding->flags & PATTERN_PART && report->role >= ROLE_ERROR)
		note_part(reading, finding, message);
	if (report->strength <= finding->strength)
		return false;
	if (report->role == ROLE_ERROR && finding->role < ROLE_ERROR)
		finding->role = finding->flags & PATTERN_THROWN ? ROLE_FATAL : ROLE_ERROR;
	else if (report->role != ROLE_ERROR)
		finding->role = report->role;
	finding->strength = report->strength;
	adopt(finding, report);
	if (is_first)
		return false;
	if (reading->context->explaining && finding->shown.dropped.len < MOST_DROPPED)
		buf_printf(&finding->shown.dropped, "%s\n", buf_string(&finding->message));
	buf_truncate(&finding->message, 0);
	finding_add_line(finding, reading->context, message, false);
	drop_native_frames(&finding->cause);
	finding->frames_started = finding->frames_ended = false;
	return true;
}

/* Whether the line goes on with the finding's message; if not, the message has ended. */
static bool continues_message(struct finding *finding, const struct log_line *line)
{
	bool blank = !span_trim(line->text).len;
	bool indented = !blank && span_trim(line->text).data != line->text.data;

	if (finding->extent == EXTENT_INDENTED && finding_announces_more(finding) &&
	    (finding->message.len || !indented))
		finding->extent = EXTENT_PARAGRAPH;
	if ((finding->extent == EXTENT_INDENTED && !indented) ||
	    (finding->extent == EXTENT_PARAGRAPH && blank && !finding_announces_more(finding)) ||
	    (finding->wants_headline && blank && !finding->delimited) ||
	    finding->line_count++ > LONGEST_BLOCK)
		finding->extent = EXTENT_LINE;
	return finding->extent != EXTENT_LINE;
}

/* Keeps for people what the compared message leaves out. */
static void show_line(struct reading *reading, struct finding *finding, bool in_message, bool spent)
{
	const struct log_line *line = reading->line;
	struct shown *shown = &finding->shown;

	if (!reading->context->explaining)
		return;
	if (spent || reading->is_head) {
		if (shown->dropped.len < MOST_DROPPED)
			buf_printf(&shown->dropped, "%.*s\n",
				   SPAN_ARGS(utf8_head(line->text, MOST_DROPPED)));
	} else if (!in_message && !sequel_read(&shown->reach, reading->context->stacks, line,
					       &shown->sequel, buf_span(&finding->message))) {
		return;
	}
	shown->end = line->position;
}

static void continue_finding(struct reading *reading, struct finding *finding, bool in_message)
{
	bool is_headline = finding->wants_headline;
	struct line_use use;

	finding->wants_headline = false;
	use = details_read_line(reading->state, finding, reading->line->text);
	reading->is_head |= use.is_head;
	if (in_message && (reading->is_head || !use.spent))
		use.spent |= refine(reading, finding);
	if (in_message || use.matched)
		reading->stream->last_active = reading->line->number;
	show_line(reading, finding, in_message || use.wanted, use.spent);
	/* A pattern that starts a finding has put its own line in the message. */
	if (!use.spent && (in_message || use.wanted) && !(reading->is_head && !finding->in_python))
		finding_add_line(finding, reading->context, reading->line->text, is_headline);
}

/* Whether the line reports something new, even in the middle of another finding's message. */
static bool interrupts(const struct reading *reading, const struct finding *finding)
{
	if (reading->line->is_quoted)
		return false;
	return reading->thrown.role >= ROLE_FATAL ||
	       (!finding->delimited &&
		(reading->stack.pattern || reading->error.role >= ROLE_DUMP ||
		 reading->error.role == ROLE_FATAL ||
		 (finding_is_check(finding) && finding->in_python &&
		  reading->error.role >= ROLE_ERROR &&
		  reading->error.kind != KIND_NUMERIC_MISMATCH)));
}

static void start_finding(struct reading *reading)
{
	bool is_thrown = reading->thrown.pattern && reading->error.role < ROLE_DUMP;
	struct finding *finding =
		finding_from(reading, is_thrown ? &reading->thrown : &reading->error);

	/* What follows a runner's totals is no longer its last test's. */
	if (finding->role == ROLE_EXIT && finding->mark.count) {
		string_replace(&reading->stream->test, NULL);
		reading->stream->in_account = false;
	}
	/* Inside a run, an exit status is that of a test's child, unless it comes with the totals.
	 */
	if (finding->role == ROLE_EXIT && (finding->mark.count || !reading->state->in_run)) {
		reading->state->step_position = reading->line->position + 1;
		reading->state->in_run = false;
	}
	if (finding->role <= ROLE_HINT) {
		details_read_line(reading->state, finding, reading->line->text);
		findings_add(reading->state->findings, finding);
		return;
	}
	stream_open(reading->state, reading->stream, reading->line, finding);
	reading->is_head = true;
	continue_finding(reading, finding, is_thrown);
}

/* Lines that follow a prefixed one often have no prefix of their own. */
static struct finding *finding_in_reach(struct reading *reading)
{
	struct stream *latest = reading->state->latest;

	if (!reading->stream->current && !reading->stream->name && latest && latest->current)
		reading->stream = latest;
	return reading->stream->current;
}

static void read_outside_message(struct reading *reading)
{
	enum role role = MAX(reading->thrown.role, reading->error.role);
	struct stream *own = reading->stream;
	struct finding *finding;

	if (role > ROLE_EXIT && role < ROLE_DUMP &&
	    line_is_harmless(reading->state, reading->line, false))
		role = 0;
	if (reading->context->explaining && role <= ROLE_HINT && !reading->stack.pattern &&
	    !guesses_continue(reading->state, reading->line))
		guesses_read_line(reading->state, reading->line);
	else if (role > ROLE_HINT || reading->stack.pattern)
		reading->state->guess_sequel.lines_left = 0;
	if (role > ROLE_HINT) {
		start_finding(reading);
	} else if (!reading->stack.pattern) {
		if ((finding = finding_in_reach(reading)))
			continue_finding(reading, finding, false);
		if (reading->stream->last_active == reading->line->number)
			own->last_active = reading->line->number;
		reading->stream = own;
		if (role && own->last_active != reading->line->number)
			start_finding(reading);
	}
	if (reading->stack.pattern)
		stream_open(reading->state, own, reading->line,
			    finding_from(reading, &reading->stack));
}

void patterns_read_line(struct log_state *state, struct stream *stream, const struct log_line *line,
			bool is_head)
{
	struct stacks *stacks = state->findings->context.stacks;
	struct match matches[3]; /* each is read only once its report has a pattern */
	struct reading reading = {.state = state,
				  .context = &state->findings->context,
				  .stream = stream,
				  .line = line,
				  .is_head = is_head,
				  .thrown.match = &matches[0],
				  .error.match = &matches[1],
				  .stack.match = &matches[2]};

	VEC_EACH (position, &state->candidates)
		try_reporting(&reading, &stacks->all.patterns.items[*position]);
	if (stacks->must_read_all)
		VEC_EACH (position, &stacks->unsieved)
			try_reporting(&reading, &stacks->all.patterns.items[*position]);
	if (reading.finished)
		return;
	if (is_head || (stream->current && continues_message(stream->current, line) &&
			!interrupts(&reading, stream->current)))
		continue_finding(&reading, stream->current, true);
	else
		read_outside_message(&reading);
}
