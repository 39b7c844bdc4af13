#include "model/cause.h"

const char *const cause_kind_names[] = {
	"none",          "illegal-access",   "device-assert", "illegal-instruction",
	"launch-config", "gpu-oom",          "host-oom",      "compile-error",
	"race",          "uninitialized",    "collective",    "library-error",
	"gpu-error",     "device-unhealthy", "host-crash",    "numeric-mismatch",
	"assertion",     "exception",        "timeout",       NULL};

static const char *const language_names[] = {"native", "python", "device", NULL};

// clang-format off
const struct shape frame_shape = SHAPE(struct frame,
	FIELD_OF(struct frame, language, ENUM, language_names),
	FIELD(struct frame, function, STRING),
	FIELD(struct frame, file, STRING),
	FIELD(struct frame, line, INT),
	FIELD(struct frame, module, STRING),
	FIELD(struct frame, offset, INT64),
	FIELD(struct frame, source, STRING),
	FIELD(struct frame, own_file, STRING),
	FIELD(struct frame, framework, BOOL));

static const struct shape mark_shape = SHAPE(struct failure_mark,
	FIELD(struct failure_mark, signature, STRING),
	FIELD(struct failure_mark, context, STRING),
	FIELD(struct failure_mark, site, STRING),
	FIELD(struct failure_mark, texts, STRINGS),
	FIELD(struct failure_mark, cut, BOOL),
	FIELD(struct failure_mark, forgiven, BOOL),
	FIELD(struct failure_mark, names_step, BOOL),
	FIELD(struct failure_mark, unmeasured, BOOL),
	FIELD(struct failure_mark, count, INT),
	FIELD(struct failure_mark, magnitude, DOUBLE),
	FIELD(struct failure_mark, mismatches, INT),
	FIELD(struct failure_mark, not_finite, BOOL),
	FIELD(struct failure_mark, occurrences, INT),
	FIELD(struct failure_mark, has_operands, BOOL),
	FIELD(struct failure_mark, left, INT),
	FIELD(struct failure_mark, right, INT));

static const struct shape display_shape = SHAPE(struct cause_display,
	FIELD(struct cause_display, file, STRING),
	FIELD(struct cause_display, line, INT),
	FIELD(struct cause_display, detail, STRING),
	FIELD(struct cause_display, printed, INT64));

const struct shape cause_shape = SHAPE(struct cause,
	FIELD_OF(struct cause, kind, ENUM, cause_kind_names),
	FIELD(struct cause, message, STRING),
	FIELD(struct cause, type, STRING),
	FIELD(struct cause, file, STRING),
	FIELD(struct cause, line, INT),
	FIELD(struct cause, other_file, STRING),
	FIELD(struct cause, other_line, INT),
	FIELD(struct cause, kernel, STRING),
	FIELD(struct cause, block, STRING),
	FIELD(struct cause, thread, STRING),
	FIELD(struct cause, rank, STRING),
	FIELD(struct cause, other_errors, INT),
	FIELD(struct cause, sticky, BOOL),
	FIELD(struct cause, masked, BOOL),
	FIELD(struct cause, stopped, BOOL),
	FIELD(struct cause, garbled, BOOL),
	FIELD(struct cause, vague, BOOL),
	FIELD(struct cause, guess, BOOL),
	FIELD_OF(struct cause, frames, LIST, &frame_shape),
	FIELD_OF(struct cause, marks, LIST, &mark_shape),
	FIELD_OF(struct cause, display, OBJECT, &display_shape));
// clang-format on

struct cause *cause_copy(const struct cause *cause)
{
	struct cause *copy;

	if (!cause)
		return NULL;
	copy = xcalloc(1, sizeof(*copy));
	shape_copy(&cause_shape, copy, cause);
	return copy;
}

void cause_free(struct cause *cause)
{
	if (cause)
		shape_release(&cause_shape, cause);
	free(cause);
}

bool cause_same_root(const struct cause *a, const struct cause *b)
{
	return a && b && a->kind == b->kind && a->marks.len && b->marks.len &&
	       string_equals(a->marks.items[0].signature, b->marks.items[0].signature);
}

bool cause_same_site(const struct cause *a, const struct cause *b)
{
	return cause_same_root(a, b) ||
	       (a && b && a->kind == b->kind && a->marks.len && b->marks.len &&
		a->marks.items[0].site &&
		string_equals(a->marks.items[0].site, b->marks.items[0].site));
}

int cause_operands_differing(const struct cause *a, const struct cause *b)
{
	const struct failure_mark *one = a->marks.items, *other = b->marks.items;

	if (!cause_same_root(a, b) || !one->has_operands || !other->has_operands)
		return 0;
	return (one->left != other->left) + (one->right != other->right);
}

static bool has_crash(const struct cause *cause)
{
	VEC_EACH (mark, &cause->marks)
		if (mark->signature &&
		    string_starts(mark->signature, cause_kind_names[KIND_HOST_CRASH]))
			return true;
	return cause->kind == KIND_HOST_CRASH;
}

bool cause_is_severe(const struct cause *cause)
{
	return cause &&
	       (cause->sticky || cause->kind == KIND_ILLEGAL_ACCESS ||
		cause->kind == KIND_DEVICE_ASSERT || cause->kind == KIND_ILLEGAL_INSTRUCTION ||
		cause->kind == KIND_RACE || cause->kind == KIND_UNINITIALIZED || has_crash(cause));
}

bool cause_has_nan(const struct cause *cause)
{
	VEC_EACH (mark, &cause->marks)
		if (mark->not_finite)
			return true;
	return false;
}
