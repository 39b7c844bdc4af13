#include "model/conditions.h"

const char *const switch_class_names[] = {"serial-compile", "no-cache",       "sync-launch",
					  "better-trace",   "no-memory-pool", "poison-memory",
					  "share-gpu",      "core-dump",      NULL};
const char *const tool_names[] = {"none",      "probe", "memcheck", "racecheck", "initcheck",
				  "synccheck", "junk",  "nan",      "trace",     NULL};
static const char *const start_names[] = {"cold", "imported", "collected", NULL};

// clang-format off
const struct instrument instruments[TOOLS] = {
	[TOOL_NONE]      = {CARRIER_NONE,      false, NULL,                     NULL,   0,              10},
	[TOOL_PROBE]     = {CARRIER_PROBE,     true,  "CUDA_LAUNCH_BLOCKING=1", NULL,   0,              10},
	/* Without padding, an overrun into the next allocation is a legal access. */
	[TOOL_MEMCHECK]  = {CARRIER_SANITIZER, true,  "--padding 128",          NULL,   SWITCH_NO_POOL, 50},
	[TOOL_RACECHECK] = {CARRIER_SANITIZER, true,  NULL,                     NULL,   0,              50},
	[TOOL_INITCHECK] = {CARRIER_SANITIZER, false, NULL,                     NULL,   SWITCH_NO_POOL, 50},
	[TOOL_SYNCCHECK] = {CARRIER_SANITIZER, false, NULL,                     NULL,   0,              50},
	[TOOL_FILL_JUNK] = {CARRIER_PROBE,     false, "CULPRIT_FILL=junk",      "junk", SWITCH_NO_POOL, 10},
	[TOOL_FILL_NAN]  = {CARRIER_PROBE,     false, "CULPRIT_FILL=nan",       "NaN",  SWITCH_NO_POOL, 10},
	[TOOL_TRACE]     = {CARRIER_PROBE,     false, "CULPRIT_FILL=zero",      NULL,   0,              50},
};

const struct shape method_shape = SHAPE(struct method,
	FIELD_OF(struct method, switches, FLAGS, switch_class_names),
	FIELD_OF(struct method, tool, ENUM, tool_names));

const struct shape conditions_shape = SHAPE(struct conditions,
	FIELD(struct conditions, tree, INT),
	FIELD_OF(struct conditions, method, OBJECT, &method_shape),
	FIELD_OF(struct conditions, start, ENUM, start_names),
	FIELD(struct conditions, after, INTS));
// clang-format on

const char *tree_name(int tree)
{
	return tree == TREE_CHANGE ? "change" : tree == TREE_TRUNK ? "trunk" : "patched";
}

bool tool_is_sanitizer(enum tool tool)
{
	return instruments[tool].carrier == CARRIER_SANITIZER;
}

struct conditions conditions_copy(const struct conditions *conditions)
{
	struct conditions copy = *conditions;

	copy.after = intvec_copy(&conditions->after);
	return copy;
}

bool conditions_equal(const struct conditions *a, const struct conditions *b)
{
	return a->tree == b->tree && a->method.switches == b->method.switches &&
	       a->method.tool == b->method.tool && a->start == b->start &&
	       intvec_equal(&a->after, &b->after);
}

void conditions_release(struct conditions *conditions)
{
	VEC_RELEASE(&conditions->after);
}
