#include "model/attempt.h"

const char *const purpose_names[] = {"first", "confirm",  "replay", "cold-cache",
				     "clean", "diagnose", NULL};
const char *const ending_names[] = {"unfinished", "passed",    "skipped", "failed",   "crashed",
				    "timed-out",  "gpu-fault", "absent",  "unusable", NULL};
static const char *const sign_names[] = {
	"gpu-fault",    "fault-expected", "sanitizer-error", "failed-inside",      "skipped-inside",
	"not-reported", "step",           "forgiven",        "started-suites",     "cut-short",
	"other-order",  "behind-death",   "hides-status",    "lacks-prerequisite", NULL};

// clang-format off
static const struct shape attachment_shape = SHAPE(struct attachment,
	FIELD(struct attachment, name, STRING),
	FIELD(struct attachment, log, INT),
	FIELD(struct attachment, offset, INT64),
	FIELD(struct attachment, length, INT64));

static const struct shape details_shape = SHAPE(struct attempt_details,
	FIELD(struct attempt_details, gpu, STRING),
	FIELD(struct attempt_details, sequence, INT64),
	FIELD(struct attempt_details, leftover, STRING),
	FIELD(struct attempt_details, only_a_mark, BOOL),
	FIELD(struct attempt_details, doubtful, BOOL),
	FIELD(struct attempt_details, altered, BOOL),
	FIELD(struct attempt_details, unwatched, STRING),
	FIELD_OF(struct attempt_details, inputs, OBJECT, &inputs_shape),
	FIELD_OF(struct attempt_details, files, LIST, &attachment_shape),
	FIELD_OF(struct attempt_details, reproduction, POINTER, &reproduction_shape),
	FIELD_OF(struct attempt_details, unread, FLAGS, switch_class_names),
	FIELD(struct attempt_details, unseen_reader, BOOL));

const struct shape attempt_shape = SHAPE(struct attempt,
	FIELD(struct attempt, test, INT),
	FIELD_OF(struct attempt, purpose, ENUM, purpose_names),
	FIELD_OF(struct attempt, conditions, OBJECT, &conditions_shape),
	{"ending", FIELD_ENUM, offsetof(struct attempt, seen), ending_names},
	FIELD_OF(struct attempt, signs, FLAGS, sign_names),
	FIELD(struct attempt, process, INT),
	FIELD(struct attempt, unfenced, BOOL),
	FIELD(struct attempt, displaced, BOOL),
	FIELD(struct attempt, started, DOUBLE),
	FIELD(struct attempt, duration, DOUBLE),
	FIELD(struct attempt, log, INT),
	FIELD(struct attempt, log_offset, INT64),
	FIELD(struct attempt, log_length, INT64),
	FIELD(struct attempt, gpu_memory_mib, INT),
	FIELD(struct attempt, note, STRING),
	FIELD_OF(struct attempt, cause, POINTER, &cause_shape),
	FIELD_OF(struct attempt, details, POINTER, &details_shape));
// clang-format on

bool ending_is_failure(enum ending ending)
{
	return ending >= ENDING_FAILED && ending <= ENDING_GPU_FAULT;
}

enum ending attempt_ending(const struct attempt *attempt)
{
	unsigned signs = attempt->signs;

	if (signs & (SIGN_NOT_REPORTED | SIGN_CUT_SHORT))
		return ENDING_UNUSABLE;
	if (signs & SIGN_GPU_FAULT && !(signs & SIGN_FAULT_EXPECTED))
		return ENDING_GPU_FAULT;
	if (signs & SIGN_FAILED_INSIDE)
		return ENDING_PASSED;
	if (signs & SIGN_SANITIZER_ERROR && !(signs & SIGN_GPU_FAULT) &&
	    !ending_is_failure(attempt->seen))
		return ENDING_FAILED;
	return signs & SIGN_SKIPPED_INSIDE ? ENDING_SKIPPED : attempt->seen;
}

enum ending attempt_native_ending(const struct attempt *attempt)
{
	enum ending ending = attempt_ending(attempt);

	return attempt->signs & SIGN_FORGIVEN && ending == attempt->seen ? ENDING_PASSED : ending;
}

unsigned attempt_shortcuts(const struct attempt *attempt)
{
	return (attempt->details && attempt->details->sequence ? SHORTCUT_TOGETHER : 0) |
	       (attempt->conditions.start == START_IMPORTED ? SHORTCUT_PRELOADED : 0);
}

void attempt_forgive(struct attempt *attempt)
{
	attempt->signs |= SIGN_FORGIVEN;
	/* History keeps causes, not attempts. */
	if (attempt->cause)
		attempt->cause->marks.items->forgiven =
			attempt_native_ending(attempt) == ENDING_PASSED;
}

struct attempt_details *attempt_details(struct attempt *attempt)
{
	if (!attempt->details)
		attempt->details = xcalloc(1, sizeof(*attempt->details));
	return attempt->details;
}

void attempt_release(struct attempt *attempt)
{
	shape_release(&attempt_shape, attempt);
}
