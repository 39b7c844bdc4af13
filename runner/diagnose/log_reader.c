/* From bytes to lines: skips what holds no needle, and removes colours and prefixes from the rest.
 */
#include "diagnose/log_reader.h"

#include "base/secrets.h"
#include "base/text.h"
#include "diagnose/failed_steps.h"
#include "diagnose/log_prefix.h"
#include "diagnose/log_stream.h"

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
	WINDOW = 8192, /* the most of a line that is read at once */
	LEAD = 512,    /* how much of a long line is read before a needle */
	PATIENCE = 40, /* lines after which a silent stream's finding is closed */
	MOST_STREAMS = 32,
	EAGER_LESSONS = 64,
	FLOOD = 20000, /* findings */
	ESCAPE = 0x1b
};

struct log_reader {
	struct log_state state;
	struct stream streams[MOST_STREAMS];
	size_t stream_count;
	struct buf unfinished; /* the start of a line that the next piece continues */
	struct buf cleaned;
	bool was_coloured; /* the last line that was read */
	struct span piece; /* being fed */
	uint64_t piece_position;
	struct learnt_prefix prefix;
	uint64_t lessons,
		next_lesson; /* how often a prefix was looked for, and where it may be next */
	struct buf traceback_prefix;
	const struct sieve *sieve; /* decides which lines are read while no finding is open */
	struct sieve *narrow_sieve;
	size_t seen_when_narrowed;
	uint64_t position, line_number;
	uint64_t busy_until; /* up to this line number, lines without a needle matter too */
};

struct log_reader *log_reader_new(struct findings *findings, bool is_report)
{
	struct log_reader *reader = xcalloc(1, sizeof(*reader));

	stacks_index(findings->context.stacks, python_trace_words);
	reader->state.findings = findings;
	reader->state.is_report = is_report;
	reader->sieve = findings->context.stacks->pattern_sieve;
	reader->stream_count = 1;
	reader->streams[0].python.in_entry = is_report;
	return reader;
}

static struct stream *find_stream(struct log_reader *reader, struct span name)
{
	struct stream *chosen = &reader->streams[1];

	if (!name.len || reader->state.is_report)
		return &reader->streams[0];
	name = utf8_head(name, 64);
	for (size_t i = 1; i < reader->stream_count; i++) {
		if (span_equals(name, reader->streams[i].name))
			return &reader->streams[i];
		if (reader->streams[i].last_active < chosen->last_active)
			chosen = &reader->streams[i];
	}
	if (reader->stream_count < MOST_STREAMS)
		chosen = &reader->streams[reader->stream_count++];
	stream_close(&reader->state, chosen);
	stream_release(chosen);
	chosen->name = span_dup(name);
	return chosen;
}

/* Text that was copied from a web page has no-break spaces. */
static void make_spaces_plain(struct buf *text)
{
	size_t kept = 0;

	if (!text->len || !memchr(text->data, NO_BREAK_SPACE[0], text->len))
		return;
	for (size_t at = 0; at < text->len; at++) {
		bool found = span_starts(span_from(buf_span(text), at), NO_BREAK_SPACE);

		text->data[kept++] = (char)(found ? ' ' : text->data[at]);
		at += found;
	}
	buf_truncate(text, kept);
}

/* Terminals pad their lines. One space stays after a colon, where a message may be empty. */
static void remove_padding(struct log_reader *reader, struct log_line *line)
{
	size_t len = span_trim_end(line->text).len;

	len += len && len < line->text.len && line->text.data[len - 1] == ':';
	buf_truncate(&reader->cleaned, reader->cleaned.len - (line->text.len - len));
	line->text.len = len;
}

static struct span clean_line(struct log_reader *reader, struct span text)
{
	buf_truncate(&reader->cleaned, 0);
	reader->was_coloured = text.len && memchr(text.data, ESCAPE, text.len);
	if (reader->was_coloured)
		text_clean(&reader->cleaned, text);
	else
		buf_add(&reader->cleaned, text);
	secrets_redact(&reader->cleaned);
	make_spaces_plain(&reader->cleaned);
	return (struct span){buf_string(&reader->cleaned), reader->cleaned.len};
}

/* Gives the name of the line's writer, if the prefix has one. */
static struct span remove_known_prefix(struct stacks *stacks, struct log_line *line)
{
	struct match match;
	const struct span *groups = match.groups;

	if (!stacks_match_prefix(stacks, line->text, &match))
		return span_of("");
	line->text = span_from(line->text, match.whole.len);
	line->rank = groups[GROUP_RANK].len ? groups[GROUP_RANK] : line->rank;
	line->is_warning |= groups[GROUP_WARNING].data != NULL;
	if (groups[GROUP_FILE].len) {
		line->is_logged = true;
		line->file = groups[GROUP_FILE];
		line->line = groups[GROUP_LINE];
	}
	return groups[GROUP_STREAM].len ? groups[GROUP_STREAM] : groups[GROUP_RANK];
}

/* Learning costs as much as reading many lines, so it is tried ever more seldom. */
static bool learn_prefix(struct log_reader *reader)
{
	uint64_t at = reader->position - MIN(reader->position, reader->piece_position);

	if (reader->state.is_report || reader->position < reader->next_lesson || !reader->piece.len)
		return false;
	reader->next_lesson =
		reader->position + (reader->lessons++ < EAGER_LESSONS ? LEAD : 16 * WINDOW);
	prefix_learn(&reader->prefix, reader->state.findings->context.stacks, reader->piece,
		     (size_t)MIN(at, reader->piece.len));
	/* In the middle of a finding, indentation is likelier to be the text's own. */
	if (reader->line_number <= reader->busy_until && !reader->prefix.count)
		reader->prefix.margin = 0;
	return true;
}

/* The lines of a list look as if they had a prefix, which its message's first line lacks. */
static bool in_unprefixed_message(const struct log_reader *reader, struct span text)
{
	const struct stream *latest = reader->state.latest;

	return latest && latest->current && !latest->current->shown.prefix &&
	       finding_may_take(latest->current, text);
}

static struct stream *remove_prefix(struct log_reader *reader, struct log_line *line)
{
	struct stacks *stacks = reader->state.findings->context.stacks;
	struct span writer = remove_known_prefix(stacks, line), inner;
	struct prefix_names names;
	const char *start = line->text.data;

	if (in_unprefixed_message(reader, line->text))
		return find_stream(reader, writer);
	if (prefix_take(&reader->prefix, stacks, &line->text, &names) ||
	    (learn_prefix(reader) && prefix_take(&reader->prefix, stacks, &line->text, &names))) {
		inner = remove_known_prefix(stacks, line);
		line->learnt = (struct span){start, (size_t)(line->text.data - start)};
		writer = inner.len ? inner : writer.len ? writer : names.writer;
		line->words = names.words;
		line->label = names.label;
	}
	return find_stream(reader, writer);
}

static bool is_busy(const struct log_reader *reader)
{
	return reader->state.is_report || reader->line_number < reader->busy_until ||
	       reader->state.guess_sequel.lines_left ||
	       reader->state.findings->context.stacks->must_read_all;
}

static void rest_stream(struct log_reader *reader, struct stream *stream)
{
	stream_close(&reader->state, stream);
	python_trace_reset(&stream->python);
	stream->python.in_entry = stream->in_account = false;
}

/* Each GPU thread prints a failed assert, so a million lines may differ only in their numbers. */
static bool repeats_a_fault(const struct stream *stream, struct span text)
{
	const struct finding *fault = stream->current;
	struct span rest = text;

	/* Numbers also tell kernel_1 from kernel_2. */
	return fault && fault->role == ROLE_FAULT &&
	       take_alike(&rest, buf_string(&fault->message)) && !rest.len &&
	       (!fault->cause.kernel || span_find(text, fault->cause.kernel)) &&
	       span_find(text, buf_string(&fault->check));
}

/* What stands before a traceback's first line is likely to stand before the others. */
static void remove_traceback_prefix(struct log_reader *reader, struct log_line *line)
{
	struct span prefix =
		line->has_python_word ? python_traceback_prefix(line->text) : span_of("");

	if (prefix.len) {
		buf_truncate(&reader->traceback_prefix, 0);
		buf_add(&reader->traceback_prefix, prefix);
	}
	if (reader->traceback_prefix.len)
		take_alike(&line->text, reader->traceback_prefix.data);
}

static void find_needles(struct log_state *state, struct log_line *line)
{
	const struct stacks *stacks = state->findings->context.stacks;
	struct intvec *found = &state->candidates;

	found->len = 0;
	sieve_collect(stacks->pattern_sieve, line->text, found);
	line->has_python_word = found->len && *VEC_LAST(found) == (int)stacks->all.patterns.len;
	found->len -= line->has_python_word;
}

/*
 * After very many failures, more of the same weight cannot change the root, and their number
 * already makes the cause vague. From then on, only lines that could outweigh them are looked for.
 */
static void narrow_sieve(struct log_reader *reader)
{
	struct findings *findings = reader->state.findings;
	enum role role = 0;

	if (findings->seen < reader->seen_when_narrowed + FLOOD)
		return;
	reader->seen_when_narrowed = findings->seen;
	VEC_EACH (item, &findings->list)
		if ((*item)->role <= ROLE_SANITIZER && !(*item)->in_passed_test)
			role = MAX(role, (*item)->role);
	if (role < ROLE_FATAL)
		return;
	sieve_free(reader->narrow_sieve);
	reader->sieve = reader->narrow_sieve = stacks_sieve_above(findings->context.stacks, role);
	findings->overflowed = true;
}

static void read_window(struct log_reader *reader, struct span text)
{
	struct log_line line = {.text = clean_line(reader, text),
				.number = ++reader->line_number,
				.position = reader->position};
	struct stream *stream = remove_prefix(reader, &line);

	remove_padding(reader, &line);
	/* The lines of every other stream pass in between, so patience grows with their number. */
	if (!reader->state.is_report &&
	    line.number > stream->last_active + PATIENCE * reader->stream_count)
		rest_stream(reader, stream);
	if (repeats_a_fault(stream, line.text)) {
		stream->last_active = line.number;
	} else {
		find_needles(&reader->state, &line);
		remove_traceback_prefix(reader, &line);
		if (!python_read_line(&reader->state, stream, &line))
			patterns_read_line(&reader->state, stream, &line, false);
	}
	narrow_sieve(reader);
	if (stream->last_active == line.number &&
	    (!reader->narrow_sieve || sieve_skip(reader->sieve, line.text) < line.text.len))
		reader->busy_until = line.number + PATIENCE * MIN(reader->stream_count, 4);
	else if (reader->line_number == reader->busy_until && !reader->state.is_report)
		for (size_t i = 0; i < reader->stream_count; i++)
			rest_stream(reader, &reader->streams[i]);
}

/* A long line is read at its start, and around each needle further on. */
static void read_line(struct log_reader *reader, struct span text)
{
	if (span_starts(text, STEP_NOTICE))
		return;
	if (reader->state.findings->context.explaining)
		asides_add_escaped(&reader->state.findings->asides, reader->position, text);
	read_window(reader, utf8_head(text, WINDOW));
	while (text.len > WINDOW) {
		size_t hit;

		text = span_from(text, WINDOW - 2 * LEAD);
		hit = sieve_skip(reader->sieve, span_from(text, LEAD));
		if (hit + LEAD == text.len)
			break;
		text = span_from(text, hit);
		read_window(reader, utf8_head(text, WINDOW));
	}
}

/* Progress bars end their lines with a carriage return alone. */
static void read_physical_line(struct log_reader *reader, struct span text)
{
	struct span piece;

	while (text.len && text.data[text.len - 1] == '\r')
		text.len--;
	if (!text.len || !memchr(text.data, '\r', text.len)) {
		read_line(reader, text);
		return;
	}
	while (span_split(&text, '\r', &piece))
		if (is_busy(reader) || sieve_skip(reader->sieve, piece) < piece.len)
			read_line(reader, piece);
}

/* Every line with a colour is read, and one tends to follow another. */
static struct span from_next_wanted_line(const struct log_reader *reader, struct span text)
{
	const char *newline = reader->was_coloured ? memchr(text.data, '\n', text.len) : NULL;
	size_t hit;

	if (newline && memchr(text.data, ESCAPE, (size_t)(newline - text.data)))
		return text;
	hit = sieve_skip(reader->sieve, text);
	if (hit == text.len)
		return span_of("");
	newline = memrchr(text.data, '\n', hit);
	return span_from(text, newline ? (size_t)(newline + 1 - text.data) : 0);
}

static void read_lines(struct log_reader *reader, struct span text)
{
	uint64_t end = reader->position + text.len;
	struct span line;

	while (text.len) {
		if (!is_busy(reader))
			text = from_next_wanted_line(reader, text);
		reader->position = end - text.len;
		if (span_split(&text, '\n', &line))
			read_physical_line(reader, line);
	}
	reader->position = end;
}

static void read_unfinished(struct log_reader *reader, size_t keep)
{
	read_lines(reader, buf_span(&reader->unfinished));
	buf_consume(&reader->unfinished, reader->unfinished.len - keep);
	reader->position -= keep;
}

static void hold(struct log_reader *reader, struct span bytes)
{
	while (bytes.len) {
		size_t len = MIN(bytes.len, 16 * (size_t)WINDOW);

		buf_append(&reader->unfinished, bytes.data, len);
		bytes = span_from(bytes, len);
		if (reader->unfinished.len >= 16 * (size_t)WINDOW)
			read_unfinished(reader, 2 * LEAD);
	}
}

void log_reader_feed(struct log_reader *reader, struct span bytes)
{
	const char *first = bytes.len ? memchr(bytes.data, '\n', bytes.len) : NULL;

	reader->piece = bytes;
	reader->piece_position = reader->position + reader->unfinished.len;
	if (first) {
		const char *last = memrchr(bytes.data, '\n', bytes.len);

		hold(reader, (struct span){bytes.data, (size_t)(first + 1 - bytes.data)});
		read_unfinished(reader, 0);
		read_lines(reader, (struct span){first + 1, (size_t)(last - first)});
		bytes = span_from(bytes, (size_t)(last + 1 - bytes.data));
	}
	hold(reader, bytes);
	reader->piece = span_of("");
}

void log_reader_finish(struct log_reader *reader)
{
	read_unfinished(reader, 0);
	reader->state.findings->length = reader->position;
	for (size_t i = 0; i < reader->stream_count; i++) {
		stream_close(&reader->state, &reader->streams[i]);
		stream_release(&reader->streams[i]);
	}
	VEC_RELEASE(&reader->state.candidates);
	buf_release(&reader->unfinished);
	buf_release(&reader->cleaned);
	buf_release(&reader->traceback_prefix);
	sieve_free(reader->narrow_sieve);
	free(reader);
}

void log_read(struct findings *findings, struct span text, bool is_report)
{
	struct log_reader *reader = log_reader_new(findings, is_report);

	log_reader_feed(reader, text);
	log_reader_finish(reader);
}
