#include "model/attempt.h"

const char *const side_names[] = {"change", "trunk", NULL};
const char *const purpose_names[] = {"first", "confirm", "replay", "cold-cache", "diagnose", NULL};
const char *const switch_class_names[] = {"serial-compile", "no-cache",       "sync-launch",
					  "better-trace",   "no-memory-pool", "poison-memory",
					  "share-gpu",      "core-dump",      NULL};
const char *const tool_names[] = {"none",      "probe", "memcheck", "racecheck", "initcheck",
				  "synccheck", "junk",  "nan",      NULL};
const char *const ending_names[] = {"unfinished", "passed",    "skipped", "failed",   "crashed",
				    "timed-out",  "gpu-fault", "absent",  "unusable", NULL};

// clang-format off
const struct shape method_shape = SHAPE(struct method,
	FIELD_OF(struct method, switches, FLAGS, switch_class_names),
	FIELD_OF(struct method, tool, ENUM, tool_names));

const struct shape attempt_shape = SHAPE(struct attempt,
	FIELD(struct attempt, test, INT),
	FIELD_OF(struct attempt, side, ENUM, side_names),
	FIELD_OF(struct attempt, purpose, ENUM, purpose_names),
	FIELD_OF(struct attempt, method, OBJECT, &method_shape),
	FIELD_OF(struct attempt, ending, ENUM, ending_names),
	FIELD(struct attempt, process, INT),
	FIELD(struct attempt, forked, BOOL),
	FIELD(struct attempt, unfenced, BOOL),
	FIELD(struct attempt, displaced, BOOL),
	FIELD(struct attempt, after, INTS),
	FIELD(struct attempt, started, DOUBLE),
	FIELD(struct attempt, duration, DOUBLE),
	FIELD(struct attempt, log, INT),
	FIELD(struct attempt, log_offset, INT64),
	FIELD(struct attempt, log_length, INT64),
	FIELD(struct attempt, gpu_memory_mib, INT),
	FIELD(struct attempt, gpu, STRING),
	FIELD(struct attempt, note, STRING),
	FIELD_OF(struct attempt, cause, POINTER, &cause_shape));
// clang-format on

bool tool_is_sanitizer(enum tool tool)
{
	return tool >= TOOL_MEMCHECK && tool <= TOOL_SYNCCHECK;
}

bool ending_is_failure(enum ending ending)
{
	return ending >= ENDING_FAILED && ending <= ENDING_GPU_FAULT;
}
