/* How a test is run: in which tree, under which switches and instrument, and after which tests. */
#pragma once

#include "base/shape.h"

/* Positions among a run's trees. Any further ones are a commit with hunks applied. */
enum {
	TREE_CHANGE,
	TREE_TRUNK
};
/* "change", "trunk" or "patched". */
const char *tree_name(int tree);

/* The classes of switches in the stack profiles. */
enum switch_class {
	SWITCH_SERIAL_COMPILE = 1 << 0,
	SWITCH_NO_CACHE = 1 << 1,
	SWITCH_SYNC_LAUNCH = 1 << 2,
	SWITCH_BETTER_TRACE = 1 << 3,
	SWITCH_NO_POOL = 1 << 4,
	SWITCH_POISON_MEMORY = 1 << 5,
	SWITCH_SHARE_GPU = 1 << 6,
	SWITCH_CORE_DUMP = 1 << 7,
};
#define SWITCHES_DIAGNOSTIC                                                                        \
	(SWITCH_SERIAL_COMPILE | SWITCH_NO_CACHE | SWITCH_SYNC_LAUNCH | SWITCH_BETTER_TRACE)
extern const char *const switch_class_names[];

/* A row of `instruments`. */
enum tool {
	TOOL_NONE,
	TOOL_PROBE, /* names the faulting launch and its host stack */
	TOOL_MEMCHECK,
	TOOL_RACECHECK,
	TOOL_INITCHECK,
	TOOL_SYNCCHECK,
	TOOL_FILL_JUNK,
	TOOL_FILL_NAN,
	TOOL_TRACE, /* fingerprints the memory of every launch */
	TOOLS
};
extern const char *const tool_names[];

/* What carries an instrument into a process. The driver serves one of these at a time. */
enum carrier {
	CARRIER_NONE,
	CARRIER_SANITIZER,
	CARRIER_PROBE
};

struct instrument {
	enum carrier carrier;
	bool locates;       /* it often finds the place, so it goes before the others */
	const char *option; /* more arguments of the sanitizer, or a variable for the probe */
	const char *fill;   /* what it puts into fresh memory, in words; NULL for nothing */
	unsigned needs;     /* switches without which it would miss things */
	int slowdown;       /* how many times longer than its first run a test may take */
};
extern const struct instrument instruments[TOOLS];
bool tool_is_sanitizer(enum tool tool);

/* What an attempt changes. Zeroed is unchanged. */
struct method {
	unsigned switches;
	enum tool tool;
};
extern const struct shape method_shape;

/* How much a process shares with its siblings. */
enum start {
	START_COLD,
	START_IMPORTED,  /* a fork of one that had imported installed libraries alone */
	START_COLLECTED, /* a fork of one that had collected the tests */
};

/* Zeroed is the change as it is, in a fresh process. */
struct conditions {
	int tree;
	struct method method;
	enum start start;    /* in a request, the warmest that will do */
	struct intvec after; /* the tests that are run first, in this order */
};
extern const struct shape conditions_shape;

struct conditions conditions_copy(const struct conditions *conditions);
bool conditions_equal(const struct conditions *a, const struct conditions *b);
void conditions_release(struct conditions *conditions);
