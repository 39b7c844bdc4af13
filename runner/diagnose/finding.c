#include "diagnose/finding.h"

#include "base/strmap.h"
#include "base/text.h"
#include "diagnose/measures.h"
#include "diagnose/normalise.h"

#include <ctype.h>

enum {
	LONGEST_NAME = 600,
	LONGEST_LINE = 2000,
	LONGEST_MESSAGE = 4000,
	LONGEST_SAID = 2500
};

char *name_from(struct span text)
{
	text = utf8_head(span_trim(text), LONGEST_NAME);
	return text.len ? span_dup(text) : NULL;
}

int line_number_from(struct span text)
{
	int number = 0;

	for (size_t i = 0; i < MIN(text.len, 9) && isdigit((unsigned char)text.data[i]); i++)
		number = number * 10 + text.data[i] - '0';
	return number;
}

struct finding *finding_new(enum role role, enum cause_kind kind, uint64_t position)
{
	struct finding *finding = xcalloc(1, sizeof(*finding));

	finding->role = role;
	finding->cause.kind = kind;
	finding->position = finding->shown.end = position;
	finding->rest_hash = HASH_START;
	finding->block = "";
	return finding;
}

void finding_free(struct finding *finding)
{
	if (!finding)
		return;
	shape_release(&cause_shape, &finding->cause);
	free(finding->test);
	free(finding->stream);
	free(finding->label);
	free(finding->function);
	free(finding->prefix_words);
	buf_release(&finding->message);
	buf_release(&finding->check);
	strvec_release(&finding->parts);
	free(finding->mark.signature);
	free(finding->mark.context);
	free(finding->mark.site);
	buf_release(&finding->said);
	strvec_release(&finding->repeats);
	buf_release(&finding->shown.sequel);
	buf_release(&finding->shown.dropped);
	buf_release(&finding->shown.outcome);
	free(finding->shown.prefix);
	free(finding->shown.file);
	free(finding);
}

struct span finding_headline(const struct finding *finding)
{
	struct span rest = buf_span(&finding->message), line = span_of("");

	span_split(&rest, '\n', &line);
	return line;
}

bool finding_announces_more(const struct finding *finding)
{
	struct span text = span_trim(buf_span(&finding->message));

	return !text.len || text.data[text.len - 1] == ':';
}

bool finding_may_take(const struct finding *finding, struct span line)
{
	if (finding->extent != EXTENT_INDENTED)
		return finding->extent != EXTENT_LINE;
	return (line.len && isspace((unsigned char)*line.data)) || finding_announces_more(finding);
}

void finding_show(struct buf *out, const struct finding *finding)
{
	struct span message = buf_span(&finding->message);
	char *prefix = name_from(span_of(finding->shown.prefix));

	if (prefix)
		span_take(&message, prefix);
	buf_add(out, span_trim(message));
	buf_add(out, span_from(buf_span(&finding->shown.sequel),
			       !message.len && finding->shown.sequel.len));
	buf_add(out, buf_span(&finding->shown.outcome));
	free(prefix);
}

bool finding_is_check(const struct finding *finding)
{
	return finding->cause.kind == KIND_ASSERTION ||
	       finding->cause.kind == KIND_NUMERIC_MISMATCH;
}

bool finding_is_gpu_fault(const struct finding *finding)
{
	return finding->cause.sticky ||
	       (finding->role >= ROLE_DUMP && finding->role <= ROLE_SANITIZER &&
		finding->cause.kind != KIND_HOST_CRASH);
}

bool finding_is_known_from_device(const struct finding *finding)
{
	return finding->cause.sticky && finding->role != ROLE_SANITIZER &&
	       (finding->cause.kernel || finding->role == ROLE_FAULT);
}

/* Python's assertions go on with dumps and diffs of values, whose layout varies with the values. */
static bool shows_values(const struct finding *finding, struct span line)
{
	return finding->in_python && finding_is_check(finding) && strchr(" +-?[", line.data[0]);
}

/* pytest explains each part of an expression in a line that is cut at any byte. */
static bool explains_expression(struct span line)
{
	if (!span_take(&line, " +  "))
		return false;
	line = span_trim(line);
	return span_starts(line, "where ") || span_starts(line, "and ");
}

static void note_word(struct finding *finding, struct span word)
{
	uint64_t hash = hash_bytes(HASH_START, word);

	if (!span_equals(word, "True") && !span_equals(word, "False"))
		finding->words[(hash >> 32) % WORD_SLOTS] |= UINT64_C(1) << hash % 64;
}

/* Whatever the layout and the order, other words mean another string, key or length. */
static void note_words(struct finding *finding, struct span text)
{
	size_t start = 0;

	for (size_t i = 0; i <= text.len; i++) {
		if (i < text.len && (isalnum((unsigned char)text.data[i]) || text.data[i] & 0x80))
			continue;
		if (i > start)
			note_word(finding, (struct span){text.data + start, i - start});
		start = i + 1;
	}
}

static void digest_line(struct finding *finding, const struct log_context *context,
			struct span line, bool is_headline)
{
	struct buf plain = {0};
	unsigned seen = text_normalise(&plain, line, context->root, NUMBERS_DROPPED);

	finding->saw_nan |= (seen & SEEN_NAN) != 0;
	/* A relative error is infinite whenever an expected value happens to be zero. */
	finding->saw_infinity |= seen & SEEN_INFINITY && !span_find(line, "relative");
	if (!is_headline && !shows_values(finding, line) && finding->role < ROLE_DUMP)
		finding->rest_hash = hash_bytes(finding->rest_hash, buf_span(&plain));
	else if (!is_headline && shows_values(finding, line) && !explains_expression(line))
		note_words(finding, buf_span(&plain));
	buf_release(&plain);
}

/* The measures of a check come last, after values of any length. */
static void note_said(struct finding *finding, struct span line)
{
	struct buf *said = &finding->said;

	if (said->len >= (explains_expression(line) ? LONGEST_MESSAGE : LONGEST_SAID)) {
		finding->mark.cut = true;
		return;
	}
	buf_puts(said, said->len ? "\n" : "");
	buf_add(said, line);
}

/* pytest leaves the type out of some messages, and NumPy's start on the line after it. */
struct span finding_said_after_type(const struct finding *finding, struct span text)
{
	struct span rest = text;

	if (finding->cause.type && span_take(&rest, finding->cause.type) &&
	    (!rest.len || strchr(":\n", rest.data[0])))
		text = span_from(rest, 1);
	return span_trim(text);
}

struct span finding_message_after_type(const struct finding *finding)
{
	return finding_said_after_type(finding, buf_span(&finding->message));
}

void finding_add_line(struct finding *finding, const struct log_context *context, struct span line,
		      bool in_front)
{
	struct buf *message = &finding->message;

	line = utf8_head(in_front || !message->len ? span_trim(line) : span_trim_end(line),
			 LONGEST_LINE);
	if (!span_trim(line).len)
		return;
	if (message->len || finding->role == ROLE_FATAL || finding_is_check(finding))
		digest_line(finding, context, line, !message->len);
	note_said(finding, line);
	if (in_front && message->len) {
		struct buf joined = {0};

		buf_add(&joined, line);
		buf_putc(&joined, '\n');
		buf_add(&joined, utf8_head(buf_span(message), LONGEST_MESSAGE));
		buf_release(message);
		*message = joined;
	} else if (message->len < LONGEST_MESSAGE) {
		buf_puts(message, message->len ? "\n" : "");
		buf_add(message, line);
	}
}

static void take_place(struct cause *cause, const struct span *groups)
{
	if (!groups[GROUP_FILE].len)
		return;
	if (!cause->file) {
		cause->file = name_from(groups[GROUP_FILE]);
		cause->line = line_number_from(groups[GROUP_LINE]);
	} else if (cause->kind == KIND_RACE && !cause->other_file) {
		cause->other_file = name_from(groups[GROUP_FILE]);
		cause->other_line = line_number_from(groups[GROUP_LINE]);
	}
}

static void take_name(char **slot, struct span text)
{
	if (!*slot && text.len)
		*slot = name_from(text);
}

void finding_take_groups(struct finding *finding, const struct match *match)
{
	const struct span *groups = match->groups;

	take_place(&finding->cause, groups);
	take_name(&finding->cause.type, groups[GROUP_TYPE]);
	take_name(&finding->function, groups[GROUP_FUNCTION]);
	take_name(&finding->cause.kernel, groups[GROUP_KERNEL]);
	take_name(&finding->cause.block, groups[GROUP_BLOCK]);
	take_name(&finding->cause.thread, groups[GROUP_THREAD]);
	take_name(&finding->cause.rank, groups[GROUP_RANK]);
	measures_take(finding, groups);
	if (groups[GROUP_FAILURES].len)
		finding->mark.count = line_number_from(groups[GROUP_FAILURES]);
	if (groups[GROUP_TEST].len)
		finding->rest_hash = hash_bytes(finding->rest_hash, groups[GROUP_TEST]);
	/* A blank line may have ended the message before its scopes. */
	if (groups[GROUP_TEST].len && finding->extent == EXTENT_LINE)
		note_said(finding, utf8_head(groups[GROUP_TEST], LONGEST_LINE));
	if (groups[GROUP_CHECK].len && finding->check.len < LONGEST_MESSAGE) {
		buf_puts(&finding->check, finding->check.len ? ", " : "");
		buf_add(&finding->check, span_trim(groups[GROUP_CHECK]));
	}
}
