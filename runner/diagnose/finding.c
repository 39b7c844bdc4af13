#include "diagnose/finding.h"

#include "base/strmap.h"
#include "base/text.h"
#include "diagnose/normalise.h"

#include <ctype.h>
#include <math.h>

enum {
	LONGEST_NAME = 600,
	LONGEST_LINE = 2000,
	LONGEST_MESSAGE = 4000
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
	finding->position = position;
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
	buf_release(&finding->message);
	buf_release(&finding->check);
	strvec_release(&finding->parts);
	free(finding->mark.signature);
	free(finding->mark.context);
	free(finding);
}

struct span finding_headline(const struct finding *finding)
{
	struct span rest = buf_span(&finding->message), line = span_of("");

	span_split(&rest, '\n', &line);
	return line;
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

/* Python's assertions go on with dumps and diffs of values, whose layout varies with the values. */
static bool shows_values(const struct finding *finding, struct span line)
{
	return finding->in_python && finding_is_check(finding) && strchr(" +-?[", line.data[0]);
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
	buf_release(&plain);
}

void finding_add_line(struct finding *finding, const struct log_context *context, struct span line,
		      bool in_front)
{
	struct buf *message = &finding->message;

	line = utf8_head(in_front || !message->len ? span_trim(line) : line, LONGEST_LINE);
	if (!span_trim(line).len)
		return;
	if (message->len || finding->role == ROLE_FATAL || finding_is_check(finding))
		digest_line(finding, context, line, !message->len);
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

static double number_from(struct span text)
{
	char *digits = span_dup(text);
	double number = fabs(strtod(digits, NULL)) < INFINITY ? strtod(digits, NULL) : NAN;

	free(digits);
	return number;
}

static void take_value(struct finding *finding, struct span text)
{
	double value = text.len ? number_from(text) : NAN;

	if (isnan(value) || finding->has_error)
		return;
	if (!finding->has_value)
		finding->first_value = value;
	finding->has_value = true;
	finding->mark.magnitude =
		fmin(fmax(finding->mark.magnitude, fabs(value - finding->first_value)), 1e308);
}

static void take_numbers(struct finding *finding, const struct span *groups)
{
	if (groups[GROUP_ERROR].len && !finding->has_error) {
		finding->mark.magnitude = fmax(fabs(number_from(groups[GROUP_ERROR])), 0);
		finding->has_error = true;
	}
	take_value(finding, groups[GROUP_VALUE]);
	take_value(finding, groups[GROUP_EXPECTED]);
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
	take_name(&finding->cause.kernel, groups[GROUP_KERNEL]);
	take_name(&finding->cause.block, groups[GROUP_BLOCK]);
	take_name(&finding->cause.thread, groups[GROUP_THREAD]);
	take_name(&finding->cause.rank, groups[GROUP_RANK]);
	take_numbers(finding, groups);
	if (groups[GROUP_FAILURES].len)
		finding->mark.count = line_number_from(groups[GROUP_FAILURES]);
	if (groups[GROUP_TEST].len)
		finding->rest_hash = hash_bytes(finding->rest_hash, groups[GROUP_TEST]);
	if (groups[GROUP_CHECK].len && finding->check.len < LONGEST_MESSAGE) {
		buf_puts(&finding->check, finding->check.len ? ", " : "");
		buf_add(&finding->check, span_trim(groups[GROUP_CHECK]));
	}
}
