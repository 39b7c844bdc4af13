/* From bytes to lines: skips what holds no needle, and removes colours and prefixes from the rest.
 */
#include "diagnose/log_reader.h"

#include "base/secrets.h"
#include "base/text.h"
#include "diagnose/log_stream.h"

enum {
	WINDOW = 8192, /* the most of a line that is read at once */
	LEAD = 512,    /* how much of a long line is read before a needle */
	PATIENCE = 40, /* lines after which a silent stream's finding is closed */
	MOST_STREAMS = 32,
	ESCAPE = 0x1b
};

struct log_reader {
	struct log_state state;
	struct stream streams[MOST_STREAMS];
	size_t stream_count;
	struct buf unfinished; /* the start of a line that the next piece continues */
	struct buf cleaned;
	uint64_t position, line_number;
	uint64_t busy_until; /* up to this line number, lines without a needle matter too */
};

struct log_reader *log_reader_new(struct findings *findings, bool is_report)
{
	struct log_reader *reader = xcalloc(1, sizeof(*reader));

	stacks_index(findings->context.stacks, python_trace_words);
	reader->state.findings = findings;
	reader->state.is_report = is_report;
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

static struct span clean_line(struct log_reader *reader, struct span text)
{
	buf_truncate(&reader->cleaned, 0);
	if (text.len && memchr(text.data, ESCAPE, text.len))
		text_clean(&reader->cleaned, text);
	else
		buf_add(&reader->cleaned, text);
	secrets_redact(&reader->cleaned);
	return (struct span){buf_string(&reader->cleaned), reader->cleaned.len};
}

static struct stream *remove_prefix(struct log_reader *reader, struct log_line *line)
{
	struct match match;

	if (!regex_match(&reader->state.findings->context.stacks->prefix, line->text, &match))
		return &reader->streams[0];
	line->text = span_from(line->text, match.whole.len);
	line->rank = match.groups[GROUP_RANK];
	line->is_warning = match.groups[GROUP_WARNING].data != NULL;
	return find_stream(reader, match.groups[GROUP_STREAM].len ? match.groups[GROUP_STREAM]
								  : line->rank);
}

static bool is_busy(const struct log_reader *reader)
{
	return reader->state.is_report || reader->line_number < reader->busy_until ||
	       reader->state.findings->context.stacks->must_read_all;
}

static void rest_stream(struct log_reader *reader, struct stream *stream)
{
	stream_close(&reader->state, stream);
	python_trace_reset(&stream->python);
	stream->python.in_entry = false;
}

static void read_window(struct log_reader *reader, struct span text)
{
	struct log_line line = {.text = clean_line(reader, text),
				.number = ++reader->line_number,
				.position = reader->position};
	struct stream *stream = remove_prefix(reader, &line);

	/* The lines of every other stream pass in between, so patience grows with their number. */
	if (!reader->state.is_report &&
	    line.number > stream->last_active + PATIENCE * reader->stream_count)
		rest_stream(reader, stream);
	if (!python_read_line(&reader->state, stream, &line))
		patterns_read_line(&reader->state, stream, &line, false);
	if (stream->last_active == line.number)
		reader->busy_until = line.number + PATIENCE * MIN(reader->stream_count, 4);
	else if (reader->line_number == reader->busy_until && !reader->state.is_report)
		for (size_t i = 0; i < reader->stream_count; i++)
			rest_stream(reader, &reader->streams[i]);
}

/* A long line is read at its start, and around each needle further on. */
static void read_line(struct log_reader *reader, struct span text)
{
	const struct sieve *sieve = reader->state.findings->context.stacks->pattern_sieve;

	read_window(reader, utf8_head(text, WINDOW));
	while (text.len > WINDOW) {
		size_t hit;

		text = span_from(text, WINDOW - 2 * LEAD);
		hit = sieve_skip(sieve, span_from(text, LEAD));
		if (hit + LEAD == text.len)
			break;
		text = span_from(text, hit);
		read_window(reader, utf8_head(text, WINDOW));
	}
}

/* Progress bars end their lines with a carriage return alone. */
static void read_physical_line(struct log_reader *reader, struct span text)
{
	const struct sieve *sieve = reader->state.findings->context.stacks->pattern_sieve;
	struct span piece;

	while (text.len && text.data[text.len - 1] == '\r')
		text.len--;
	if (!text.len || !memchr(text.data, '\r', text.len)) {
		read_line(reader, text);
		return;
	}
	while (span_split(&text, '\r', &piece))
		if (is_busy(reader) || sieve_skip(sieve, piece) < piece.len)
			read_line(reader, piece);
}

static void read_lines(struct log_reader *reader, struct span text)
{
	const struct sieve *sieve = reader->state.findings->context.stacks->pattern_sieve;
	uint64_t end = reader->position + text.len;
	struct span line;

	while (text.len) {
		if (!is_busy(reader)) {
			size_t hit = sieve_skip(sieve, text);
			const char *newline = memrchr(text.data, '\n', hit);

			if (hit == text.len)
				break;
			text = span_from(text, newline ? (size_t)(newline + 1 - text.data) : 0);
		}
		reader->position = end - text.len;
		span_split(&text, '\n', &line);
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

	if (first) {
		const char *last = memrchr(bytes.data, '\n', bytes.len);

		hold(reader, (struct span){bytes.data, (size_t)(first + 1 - bytes.data)});
		read_unfinished(reader, 0);
		read_lines(reader, (struct span){first + 1, (size_t)(last - first)});
		bytes = span_from(bytes, (size_t)(last + 1 - bytes.data));
	}
	hold(reader, bytes);
}

void log_reader_finish(struct log_reader *reader)
{
	read_unfinished(reader, 0);
	for (size_t i = 0; i < reader->stream_count; i++) {
		stream_close(&reader->state, &reader->streams[i]);
		stream_release(&reader->streams[i]);
	}
	VEC_RELEASE(&reader->state.candidates);
	buf_release(&reader->unfinished);
	buf_release(&reader->cleaned);
	free(reader);
}

void log_read(struct findings *findings, struct span text, bool is_report)
{
	struct log_reader *reader = log_reader_new(findings, is_report);

	log_reader_feed(reader, text);
	log_reader_finish(reader);
}
