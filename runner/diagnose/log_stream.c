/* Opening and closing findings, and folding chained exceptions into one. */
#include "diagnose/log_stream.h"

#include "diagnose/frames.h"

/* Programs catch these as a matter of course, so what the handler raises is the failure. */
static const char *const routine_exceptions[] = {
	"KeyError",      "IndexError",  "AttributeError",
	"StopIteration", "ImportError", "ModuleNotFoundError",
	"_queue.Empty",  "queue.Empty", NULL};

static bool is_plain(const struct finding *finding)
{
	return finding->cause.kind == KIND_EXCEPTION;
}

/* A compiler wraps whatever goes wrong in it in a message that says little. */
static bool only_names_the_compiler(const struct finding *outer, const struct finding *inner)
{
	return outer->cause.kind == KIND_COMPILE_ERROR && !(outer->flags & PATTERN_PRECISE) &&
	       (is_plain(inner) || inner->cause.kind == KIND_ASSERTION);
}

static bool is_routine(const struct finding *finding)
{
	return finding->cause.type && string_index(routine_exceptions, finding->cause.type) >= 0;
}

static bool later_is_root(const struct finding *earlier, const struct finding *later, bool direct)
{
	if (later->role < ROLE_ERROR || only_names_the_compiler(later, earlier))
		return false;
	if (earlier->role < ROLE_ERROR || later->role > earlier->role)
		return true;
	if (finding_is_check(later) && !finding_is_check(earlier))
		return !earlier->cause.sticky && (!direct || is_plain(earlier));
	if (!direct && is_routine(earlier))
		return true;
	return !finding_is_check(earlier) && later->cause.kind != KIND_EXCEPTION &&
	       later->strength > earlier->strength;
}

/* An inner traceback starts at the frame that caught it; the callers are in the outer one. */
static void add_callers(struct cause *inner, struct cause *outer)
{
	const struct frame *catcher = inner->frames.len ? VEC_LAST(&inner->frames) : NULL;
	size_t first = 0;

	for (size_t i = 0; catcher && !first && i < outer->frames.len; i++) {
		const struct frame *frame = &outer->frames.items[i];

		if (string_equals(frame->function, catcher->function) &&
		    (!frame->file || string_equals(frame->file, catcher->file)))
			first = i + 1;
	}
	for (size_t i = first; i < outer->frames.len; i++) {
		frames_add(inner, outer->frames.items[i]);
		outer->frames.items[i] = (struct frame){0};
	}
}

/* A pool raises its worker's exception again. */
static bool repeats(const struct finding *a, const struct finding *b)
{
	struct span first = finding_headline(a), second = finding_headline(b);

	return first.len == second.len && memcmp(first.data, second.data, first.len) == 0;
}

static struct finding *absorb(struct log_state *state, struct finding *root, struct finding *other,
			      const char *relation)
{
	if (other->role >= ROLE_ERROR && !only_names_the_compiler(other, root) &&
	    !repeats(other, root)) {
		char *line = xasprintf("%s %.*s", relation, SPAN_ARGS(finding_headline(other)));

		finding_add_line(root, &state->findings->context, span_of(line), false);
		free(line);
	}
	if (!root->cause.kernel)
		root->cause.kernel = xstrdup(other->cause.kernel);
	if (!root->cause.rank)
		root->cause.rank = xstrdup(other->cause.rank);
	root->position = MIN(root->position, other->position);
	root->shown.end = MAX(root->shown.end, other->shown.end);
	root->shown.reach.lines_left = 0;
	root->extent = EXTENT_LINE;
	finding_free(other);
	return root;
}

static struct finding *absorb_outer(struct log_state *state, struct finding *inner,
				    struct finding *outer)
{
	if (only_names_the_compiler(outer, inner)) {
		inner->cause.kind = KIND_COMPILE_ERROR;
		outer->role = ROLE_WRAPPER;
	}
	add_callers(&inner->cause, &outer->cause);
	return absorb(state, inner, outer, "which led to");
}

static void fold_chain(struct log_state *state, struct stream *stream)
{
	struct finding *earlier = stream->earlier, *later = stream->current;

	stream->earlier = NULL;
	if (!earlier || !later)
		stream->current = earlier ? earlier : later;
	/* Where a wrapper can give way in its turn, it leads further than a routine exception. */
	else if (later_is_root(earlier, later, stream->directly_caused) ||
		 (state->findings->context.explaining && !stream->directly_caused &&
		  is_routine(earlier) && later->role == ROLE_WRAPPER))
		stream->current = absorb(state, later, earlier, "while handling");
	else
		stream->current = absorb_outer(state, earlier, later);
}

void stream_fold(struct log_state *state, struct stream *stream)
{
	struct finding *wrapper = stream->wrapper;

	fold_chain(state, stream);
	stream->wrapper = NULL;
	if (wrapper && stream->current) {
		stream->current->flags |= wrapper->flags & PATTERN_MASKED;
		stream->current = absorb_outer(state, stream->current, wrapper);
	} else if (wrapper) {
		stream->current = wrapper;
	}
}

void stream_chain(struct log_state *state, struct stream *stream, bool directly_caused)
{
	fold_chain(state, stream);
	stream->earlier = stream->current;
	stream->current = NULL;
	stream->directly_caused = directly_caused;
}

void stream_nest(struct log_state *state, struct stream *stream)
{
	stream_fold(state, stream);
	stream->wrapper = stream->current;
	stream->current = NULL;
}

void stream_close(struct log_state *state, struct stream *stream)
{
	stream_fold(state, stream);
	if (stream->current)
		findings_add(state->findings, stream->current);
	stream->current = NULL;
}

struct finding *stream_new_finding(const struct log_state *state, const struct stream *stream,
				   const struct log_line *line, enum role role,
				   enum cause_kind kind)
{
	struct finding *finding = finding_new(role, kind, line->position);

	finding->test = xstrdup(stream->test);
	finding->stream = xstrdup(stream->name);
	finding->label = name_from(line->label);
	finding->prefix_words = name_from(line->words);
	finding->cause.rank = name_from(line->rank);
	finding->from_report = state->is_report || stream->in_account;
	finding->only_a_warning = line->is_warning && !state->is_report;
	finding->shown.prefix = line->learnt.len ? span_dup(line->learnt) : NULL;
	finding->shown.file = name_from(line->file);
	finding->shown.line = line_number_from(line->line);
	return finding;
}

void stream_open(struct log_state *state, struct stream *stream, const struct log_line *line,
		 struct finding *finding)
{
	struct finding *before = stream->current;

	/* An error that was only printed may be a further line of the message before it. */
	if (before && (before->role == ROLE_FATAL || before->role == ROLE_ERROR) &&
	    finding->role == ROLE_ERROR &&
	    sequel_read(&before->shown.reach, state->findings->context.stacks, line,
			&before->shown.sequel, buf_span(&before->message)))
		before->shown.interrupted_at = line->position;
	if (state->findings->context.explaining && !finding->delimited &&
	    finding->role != ROLE_STACK)
		sequel_start(&finding->shown.reach, line, finding->flags & PATTERN_THROWN);
	if (stream->current || !finding->in_python)
		stream_close(state, stream);
	stream->current = finding;
	stream->last_active = line->number;
	state->latest = stream;
}

void stream_release(struct stream *stream)
{
	python_trace_reset(&stream->python);
	VEC_RELEASE(&stream->python.frames);
	free(stream->name);
	free(stream->test);
	*stream = (struct stream){0};
}
