/* One execution of one test, as it was seen. */
#pragma once

#include "model/cause.h"
#include "model/conditions.h"
#include "model/inputs.h"
#include "model/reproduction.h"

enum purpose {
	PURPOSE_FIRST,      /* the suite's own run */
	PURPOSE_CONFIRM,    /* unchanged, in a fresh process: a sample of the failure rate */
	PURPOSE_REPLAY,     /* unchanged, after some predecessors */
	PURPOSE_COLD_CACHE, /* alone, with empty caches and nothing else changed */
	PURPOSE_CLEAN,      /* likewise, and without files of the run's that may have helped it */
	PURPOSE_DIAGNOSE,   /* under switches or a tool; says nothing about flakiness */
};
extern const char *const purpose_names[];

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

/* What was noticed beside the ending. */
enum sign {
	SIGN_GPU_FAULT = 1 << 0,       /* the fence saw a sticky error */
	SIGN_FAULT_EXPECTED = 1 << 1,  /* the configuration says that the test leaves one */
	SIGN_SANITIZER_ERROR = 1 << 2, /* in its output */
	SIGN_FAILED_INSIDE = 1 << 3,   /* tests inside the program account for its exit status */
	SIGN_SKIPPED_INSIDE = 1 << 4,  /* every test inside the program was skipped */
	SIGN_NOT_REPORTED = 1 << 5,    /* the ending is that of a program which left the test out */
	SIGN_STEP = 1 << 6,            /* of a step of the suite's, such as listing its tests */
	SIGN_FORGIVEN = 1 << 7,        /* its own runner lets the failure pass, as after a retry */
	SIGN_STARTED_SUITES = 1 << 8,  /* of a script, which is therefore run only once */
	SIGN_CUT_SHORT = 1 << 9,       /* by a limit that only reruns have */
	SIGN_OTHER_ORDER = 1 << 10,    /* trunk lists tests before it that the change does not */
	SIGN_BEHIND_DEATH = 1 << 11,   /* it was not reached, as trunk died in an earlier test */
	SIGN_HIDES_STATUS = 1 << 12,   /* a script or main that fails beside it would not be seen */
	SIGN_LACKS_PREREQUISITE = 1 << 13, /* skipped, as a test that it needs did not pass */
};

/* Ways to make a rerun cheaper, which may change its result. */
enum shortcut {
	SHORTCUT_TOGETHER = 1 << 0,
	SHORTCUT_PRELOADED = 1 << 1,
};

/* A file that belongs to an attempt, kept as a stretch of a log. */
struct attachment {
	char *name;
	int log;
	int64_t offset, length;
};

/* What few attempts have. It is kept apart, as there may be a million of them. */
struct attempt_details {
	char *gpu;        /* the UUIDs it was given, when workers are spread over devices */
	char *leftover;   /* a path that it used, and that the run had made since the test failed */
	bool only_a_mark; /* that is outside the checkout and caches, made by the failure, never
			     read */
	bool doubtful;    /* it only replaced that path or listed its folder, as many tests do */
	bool altered;     /* the run did not make that path, but removed or changed it */
	char *unwatched;  /* why such a path could have gone unnoticed */
	int64_t sequence; /* in a process shared by reruns, a hash of those before it; never 0 */
	struct inputs inputs;
	VEC(struct attachment) files;
	struct reproduction *reproduction; /* of a failure on the change; may be NULL */
	unsigned unread;    /* the classes of its switches that nothing was seen to read */
	bool unseen_reader; /* but it ran a program whose reads cannot be seen */
	bool traced;        /* it has left a launch trace; never stored */
};

struct attempt {
	int test; /* position in the run's tests */
	enum purpose purpose;
	struct conditions conditions;
	int process;      /* numbered from 1 within the run; 0 when it never had one */
	enum ending seen; /* what the framework or the process said */
	unsigned signs;
	enum ending ending : 8; /* what those come to; never stored, and set by run_add_attempt */
	bool follows_pass;      /* a first attempt after a pass in its process; set likewise */
	bool unfenced;          /* nothing checked the GPU context after it */
	bool displaced; /* does not count: something else spoiled it, and the test ran again */
	double started; /* seconds into the run */
	double duration;
	int log;            /* logs/<log>.log in the results folder; 0 for none */
	int gpu_memory_mib; /* the peak of its process; 0 when unknown */
	int64_t log_offset, log_length;

	char *note;                      /* for people: why it was skipped, displaced or unusable */
	struct cause *cause;             /* set for every failure */
	struct attempt_details *details; /* may be NULL */

	struct attempt *next; /* the test's next attempt */
};
extern const struct shape attempt_shape;

/* What the ending that was seen comes to, with all that was noticed beside it. */
enum ending attempt_ending(const struct attempt *attempt);
/* The same, but a pass where the native runner forgave a failure. */
enum ending attempt_native_ending(const struct attempt *attempt);
unsigned attempt_shortcuts(const struct attempt *attempt);
/* For a failure, with its cause, that the test's own runner lets pass. */
void attempt_forgive(struct attempt *attempt);
/* Makes them if there are none yet. */
NEVER_NULL struct attempt_details *attempt_details(struct attempt *attempt);
void attempt_release(struct attempt *attempt);
