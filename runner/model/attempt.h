/* One execution of one test: on the change or on trunk, by some method, after some predecessors. */
#pragma once

#include "model/cause.h"

enum side {
	SIDE_CHANGE,
	SIDE_TRUNK
};
extern const char *const side_names[];

enum purpose {
	PURPOSE_FIRST,      /* the suite's own run */
	PURPOSE_CONFIRM,    /* unchanged, alone in a fresh process: a sample of the failure rate */
	PURPOSE_REPLAY,     /* unchanged, after the predecessors in `after` */
	PURPOSE_COLD_CACHE, /* alone, with empty caches and nothing else changed */
	PURPOSE_DIAGNOSE,   /* under switches or a tool; says nothing about flakiness */
};
extern const char *const purpose_names[];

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

enum tool {
	TOOL_NONE,
	TOOL_PROBE, /* names the faulting launch and its host stack */
	TOOL_MEMCHECK,
	TOOL_RACECHECK,
	TOOL_INITCHECK,
	TOOL_SYNCCHECK,
	TOOL_FILL_JUNK,
	TOOL_FILL_NAN,
};
extern const char *const tool_names[];
bool tool_is_sanitizer(enum tool tool);

/* What an attempt changes. Zeroed is unchanged. */
struct method {
	unsigned switches;
	enum tool tool;
};
extern const struct shape method_shape;

enum ending {
	ENDING_UNFINISHED, /* the run was stopped first */
	ENDING_PASSED,
	ENDING_SKIPPED,
	ENDING_FAILED,  /* the framework or a tool said so */
	ENDING_CRASHED, /* a signal, or an exit in mid-test */
	ENDING_TIMED_OUT,
	ENDING_GPU_FAULT, /* the fence found a sticky error */
	ENDING_ABSENT,    /* that tree has no such test */
	ENDING_UNUSABLE,  /* it could not be run as asked; `note` says why */
};
extern const char *const ending_names[];
bool ending_is_failure(enum ending ending);

struct attempt {
	int test; /* position in the run's tests */
	enum side side;
	enum purpose purpose;
	struct method method;
	enum ending ending;
	int process;    /* numbered from 1 within the run; 0 when it never had one */
	int order;      /* position among all the attempts of the run */
	bool forked;    /* shares import-time state with its siblings; otherwise a cold start */
	bool unfenced;  /* nothing checked the GPU context after it */
	bool displaced; /* does not count: something else spoiled it, and the test ran again */
	struct intvec after; /* the tests that were run before it on request */
	double started;      /* seconds into the run */
	double duration;
	int log;            /* logs/<log>.log in the results folder; 0 for none */
	int gpu_memory_mib; /* the peak of its process; 0 when unknown */
	int64_t log_offset, log_length;

	char *gpu;           /* the UUIDs it was given, when workers are spread over devices */
	char *note;          /* why it was skipped, displaced or unusable */
	struct cause *cause; /* set for every failure */

	struct attempt *next; /* the test's next attempt */
};
extern const struct shape attempt_shape;
