/* Python's tracebacks, in the interpreter's format and in pytest's long and short ones. */
#include "diagnose/log_stream.h"

#include "diagnose/frames.h"

#include <ctype.h>

static const char traceback_start[] = "Traceback (most recent call last):";
static const char cause_link[] = "The above exception was the direct cause of the following";
static const char context_link[] = "During handling of the above exception, another exception";

const char *const python_trace_words[] = {traceback_start, "File \"", "E   ", ">   ", ".py:", NULL};

static size_t indent_of(struct span text)
{
	size_t indent = 0;

	while (indent < text.len && text.data[indent] == ' ')
		indent++;
	return indent;
}

/* The dotted name that starts the text, which may pass through <locals>. */
static struct span leading_name(struct span text)
{
	size_t len = 0;

	while (len < text.len && (isalnum((unsigned char)text.data[len]) || text.data[len] & 0x80 ||
				  (text.data[len] && strchr(len ? "_.<>" : "_", text.data[len]))))
		len++;
	return (struct span){text.data, len};
}

static bool ends_with(struct span text, const char *suffix)
{
	return text.len >= strlen(suffix) &&
	       span_equals(span_from(text, text.len - strlen(suffix)), suffix);
}

/* The type in "Type" or "Type: message"; empty if the line is not of that form. */
static struct span exception_type(struct span text)
{
	struct span type = leading_name(text), rest = span_from(text, type.len);
	bool lower = false, marked = false;

	for (size_t i = 0; i < type.len; i++) {
		lower |= islower((unsigned char)type.data[i]) != 0;
		marked |= isupper((unsigned char)type.data[i]) || type.data[i] == '.';
	}
	if (lower && marked &&
	    (!span_trim(rest).len || span_equals(rest, ":") || span_starts(rest, ": ")))
		return type;
	return span_of("");
}

struct span python_traceback_prefix(struct span text)
{
	struct span line = span_trim_end(text);
	struct span prefix = {line.data, ends_with(line, traceback_start)
						 ? line.len - strlen(traceback_start)
						 : 0};
	struct span mark = span_trim(prefix);

	return mark.len && strchr(":]|>)-", mark.data[mark.len - 1]) && !span_starts(text, "E ")
		       ? prefix
		       : span_of("");
}

static void drop_frames(struct python_trace *trace)
{
	VEC_EACH (frame, &trace->frames)
		shape_release(&frame_shape, frame);
	trace->frames.len = 0;
	trace->reading = trace->announced = trace->wants_source = false;
}

/* Every test's first line comes here, and few have one. */
static void forget_twin(struct python_trace *trace)
{
	if (!trace->twin.type && !trace->twin.frames.len)
		return;
	shape_release(&cause_shape, &trace->twin);
	trace->twin = (struct cause){0};
}

void python_trace_reset(struct python_trace *trace)
{
	drop_frames(trace);
	string_replace(&trace->function, NULL);
	string_replace(&trace->source, NULL);
	trace->in_error_lines = false;
	trace->overlapping = 0;
	forget_twin(trace);
}

static void push_frame(struct python_trace *trace, struct frame frame)
{
	/* A deep recursion keeps both its ends. */
	if (trace->frames.len == MOST_FRAMES) {
		struct frame *middle = &trace->frames.items[MOST_FRAMES / 2];

		shape_release(&frame_shape, middle);
		memmove(middle, middle + 1,
			(--trace->frames.len - MOST_FRAMES / 2) * sizeof(frame));
	}
	frame.language = FRAME_PYTHON;
	VEC_PUSH(&trace->frames, frame);
}

static struct frame copy_of(const struct frame *frame)
{
	struct frame copy = {0};

	shape_copy(&frame_shape, &copy, frame);
	return copy;
}

static size_t position_among(const struct frame *frames, size_t count, const struct frame *frame)
{
	size_t at = 0;

	while (at < count &&
	       !(frames[at].line == frame->line && string_equals(frames[at].file, frame->file)))
		at++;
	return at;
}

/* The start of this traceback was read as part of the one that ended before it. */
static void resume_twin(struct python_trace *trace, size_t frames)
{
	for (size_t at = 0; at < frames; at++)
		push_frame(trace, copy_of(&trace->twin.frames.items[at]));
}

/* False for a frame that another of the overlapping tracebacks has shown already. */
static bool take_frame(struct python_trace *trace, struct frame frame)
{
	size_t shared = position_among(trace->twin.frames.items, trace->twin.frames.len, &frame);

	if (!trace->frames.len && shared < trace->twin.frames.len)
		resume_twin(trace, shared);
	if (trace->overlapping &&
	    position_among(trace->frames.items, trace->frames.len, &frame) < trace->frames.len) {
		shape_release(&frame_shape, &frame);
		return false;
	}
	push_frame(trace, frame);
	return true;
}

static bool is_twins_type(const struct python_trace *trace, struct span type)
{
	return trace->twin.type && span_equals(type, trace->twin.type);
}

static void end_overlapping(struct python_trace *trace, struct span type)
{
	if (!trace->frames.len && is_twins_type(trace, type))
		resume_twin(trace, trace->twin.frames.len);
	forget_twin(trace);
	trace->overlapping -= !trace->announced;
	if (!trace->overlapping)
		return;
	trace->twin.type = name_from(type);
	VEC_EACH (frame, &trace->frames)
		VEC_PUSH(&trace->twin.frames, copy_of(frame));
}

static void take_source(struct python_trace *trace, struct span text)
{
	if (trace->wants_source && trace->frames.len)
		VEC_LAST(&trace->frames)->source = name_from(text);
	trace->wants_source = false;
}

static void start_exception(struct log_state *state, struct stream *stream,
			    const struct log_line *line, struct span type)
{
	struct python_trace *trace = &stream->python;
	bool is_check = ends_with(type, "AssertionError") || span_equals(type, "Failed") ||
			ends_with(type, "outcomes.Failed");
	struct finding *finding = stream_new_finding(state, stream, line, ROLE_FATAL,
						     is_check ? KIND_ASSERTION : KIND_EXCEPTION);

	finding->in_python = true;
	finding->flags = PATTERN_THROWN;
	finding->block = "python";
	finding->cause.type = name_from(type);
	finding->delimited = line->is_quoted || state->is_report;
	finding->extent = finding->delimited ? EXTENT_BLOCK : EXTENT_INDENTED;
	if (trace->announced) {
		finding->position = trace->position;
		finding->only_a_warning |= stream->ignored_line != 0;
	}
	stream->ignored_line = 0;
	if (trace->overlapping)
		end_overlapping(trace, type);
	while (trace->frames.len)
		frames_add(&finding->cause, trace->frames.items[--trace->frames.len]);
	drop_frames(trace);
	stream_open(state, stream, line, finding);
	patterns_read_line(state, stream, line, true);
}

/*   File "path", line 12, in function */
static bool read_frame(struct python_trace *trace, struct span text)
{
	struct span rest = span_trim(text), after;
	const char *quote, *in;

	if (!span_take(&rest, "File \"") || !(quote = span_find(rest, "\", line ")))
		return false;
	after = span_from(rest, (size_t)(quote - rest.data) + strlen("\", line "));
	in = span_find(after, " in ");
	if (in && in[-1] != ',')
		return false; /* faulthandler's form, whose order is the opposite */
	trace->wants_source = take_frame(
		trace,
		(struct frame){
			.file = name_from((struct span){rest.data, (size_t)(quote - rest.data)}),
			.line = line_number_from(after),
			.function = in ? name_from(span_from(after, (size_t)(in - after.data) + 4))
				       : NULL});
	trace->reading = true;
	trace->indent = indent_of(text);
	return true;
}

static bool holds_a_traceback(const struct finding *finding, const struct log_line *line)
{
	if (!finding || !finding->in_python)
		return false;
	if (line->is_quoted || span_starts(span_trim(line->text), "Original "))
		return true;
	return finding->extent >= EXTENT_PARAGRAPH && !finding_is_check(finding) &&
	       (finding->role < ROLE_ERROR ||
		ends_with(span_trim(buf_span(&finding->message)), ":"));
}

static void start_traceback(struct log_state *state, struct stream *stream,
			    const struct log_line *line)
{
	struct python_trace *trace = &stream->python;

	if (trace->announced && !line->is_quoted) {
		trace->overlapping++;
		state->findings->garbled = true;
		return;
	}
	if (holds_a_traceback(stream->current, line))
		stream_nest(state, stream);
	else if (stream->current)
		stream_close(state, stream);
	if (stream->ignored_line != line->number)
		stream->ignored_line = 0;
	drop_frames(trace);
	trace->reading = trace->announced = true;
	trace->in_entry &= line->is_quoted;
	trace->indent = 1;
	trace->position = line->position;
}

static bool read_inside_traceback(struct log_state *state, struct stream *stream,
				  struct log_line *line)
{
	struct python_trace *trace = &stream->python;
	struct span text = span_trim(line->text), type = exception_type(text);

	if (text.len && indent_of(line->text) >= MAX(trace->indent, 1)) {
		take_source(trace, text);
		return true;
	}
	if (type.len && (trace->announced || is_twins_type(trace, type) ||
			 ends_with(type, "Error") || ends_with(type, "Exception"))) {
		line->text = text;
		start_exception(state, stream, line, type);
		return true;
	}
	if (!trace->announced)
		drop_frames(trace);
	return false;
}

static bool read_traceback_line(struct log_state *state, struct stream *stream,
				struct log_line *line)
{
	struct span text = span_trim(line->text);
	const struct finding *current = stream->current;

	if (line->is_quoted && current && finding_is_check(current) && !stream->wrapper)
		return false;
	if (ends_with(span_trim_end(text), traceback_start)) {
		start_traceback(state, stream, line);
		return true;
	}
	if (span_starts(text, cause_link) || span_starts(text, context_link)) {
		stream_chain(state, stream, span_starts(text, cause_link));
		stream->python.in_entry |= state->is_report;
		return true;
	}
	if ((stream->python.reading || stream->python.overlapping || !current ||
	     !current->in_python) &&
	    read_frame(&stream->python, line->text))
		return true;
	stream->python.reading |= is_twins_type(&stream->python, exception_type(line->text));
	return stream->python.reading && read_inside_traceback(state, stream, line);
}

static void push_entry(struct python_trace *trace, char *file, int line)
{
	push_frame(trace, (struct frame){.function = trace->function,
					 .source = trace->source,
					 .file = file,
					 .line = line});
	trace->function = trace->source = NULL;
}

static bool read_first_error_line(struct log_state *state, struct stream *stream,
				  struct log_line *line)
{
	struct python_trace *trace = &stream->python;

	trace->error_indent = indent_of(line->text);
	/* The long format names the last frame's file only after the error. */
	if (trace->source)
		push_entry(trace, NULL, 0);
	if (span_starts(span_trim(line->text), "File \"")) {
		trace->error_indent -= 2; /* a syntax error starts with its place */
		line->text = span_from(line->text, trace->error_indent);
		return read_frame(trace, line->text);
	}
	line->text = span_trim(line->text);
	start_exception(state, stream, line,
			span_starts(line->text, "assert ") ? span_of("AssertionError")
							   : exception_type(line->text));
	return true;
}

static bool read_error_line(struct log_state *state, struct stream *stream, struct log_line *line)
{
	struct python_trace *trace = &stream->python;
	bool is_first = !trace->in_error_lines;

	trace->in_error_lines = trace->in_entry = line->is_quoted = true;
	line->text = span_from(line->text, 1);
	if (is_first)
		return read_first_error_line(state, stream, line);
	line->text = span_from(line->text, MIN(trace->error_indent, indent_of(line->text)));
	return read_traceback_line(state, stream, line);
}

static void end_error_lines(struct log_state *state, struct stream *stream)
{
	python_trace_reset(&stream->python);
	stream_fold(state, stream);
	if (stream->current)
		stream->current->extent = EXTENT_LINE;
}

static void place_last_entry(struct finding *finding, char *file, int line)
{
	VEC_EACH (frame, &finding->cause.frames)
		if (file && frame->language == FRAME_PYTHON && !frame->file) {
			frame->file = file;
			frame->line = line;
			file = NULL;
		}
	free(file);
}

/* "path:12: in function" opens an entry in the short format; "path:12: Type" ends a long one. */
static bool read_location(struct stream *stream, struct span text)
{
	struct python_trace *trace = &stream->python;
	const char *colon = text.len ? memrchr(text.data, ':', text.len) : NULL;
	const char *before = colon ? memrchr(text.data, ':', (size_t)(colon - text.data)) : NULL;
	struct span file, tail;
	int number;

	if (!before || strspn(before + 1, "0123456789") != (size_t)(colon - before - 1))
		return false;
	file = (struct span){text.data, (size_t)(before - text.data)};
	tail = span_trim(span_from(text, (size_t)(colon + 1 - text.data)));
	number = line_number_from(span_from(text, file.len + 1));
	if (!file.len || !(trace->in_entry || ends_with(file, ".py")))
		return false;
	if (span_take(&tail, "in ")) {
		trace->wants_source = !trace->source;
		trace->in_entry = true;
		string_replace(&trace->function, name_from(tail));
		push_entry(trace, name_from(file), number);
		return true;
	}
	if (!trace->in_entry || leading_name(tail).len != tail.len)
		return false;
	if (trace->source)
		push_entry(trace, name_from(file), number);
	else if (stream->current && stream->current->in_python)
		place_last_entry(stream->current, name_from(file), number);
	else
		return false;
	return true;
}

/* Source and the values of arguments may quote any error, so no pattern gets to see them. */
static bool read_entry_line(struct stream *stream, struct span text)
{
	struct python_trace *trace = &stream->python;
	struct span code = span_trim(text);

	if (stream->current && stream->current->extent != EXTENT_LINE)
		return false;
	if (span_take(&text, ">   ")) {
		string_replace(&trace->source, name_from(text));
		trace->in_entry = true;
		return true;
	}
	if (!trace->in_entry || !span_starts(text, "    "))
		return read_location(stream, text) ||
		       (trace->in_entry && leading_name(text).len &&
			span_starts(span_trim(span_from(text, leading_name(text).len)), "= "));
	if (trace->wants_source)
		take_source(trace, code);
	else if (!trace->function && (span_take(&code, "def ") || span_take(&code, "async def ")))
		trace->function = name_from(leading_name(code));
	return true;
}

static bool is_error_line(const struct stream *stream, struct span text)
{
	if (stream->python.in_error_lines)
		return span_starts(text, "E ") || span_equals(text, "E");
	return span_starts(text, "E   ") && span_trim(text).len > 1 &&
	       !(stream->current && stream->current->delimited && stream->current->extent);
}

bool python_read_line(struct log_state *state, struct stream *stream, struct log_line *line)
{
	const struct python_trace *trace = &stream->python;
	bool taken;

	if (!line->has_python_word && !trace->reading && !trace->in_entry &&
	    !trace->in_error_lines && !(stream->current && stream->current->in_python))
		return false;
	if (is_error_line(stream, line->text)) {
		stream->last_active = line->number;
		return read_error_line(state, stream, line);
	}
	if (stream->python.in_error_lines)
		end_error_lines(state, stream);
	taken = (!stream->python.reading && read_entry_line(stream, line->text)) ||
		read_traceback_line(state, stream, line);
	if (taken)
		stream->last_active = line->number;
	return taken;
}
