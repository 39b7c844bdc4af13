/* Why an attempt failed. */
#pragma once

#include "base/shape.h"

enum cause_kind {
	KIND_NONE,
	KIND_ILLEGAL_ACCESS,
	KIND_DEVICE_ASSERT,
	KIND_ILLEGAL_INSTRUCTION,
	KIND_LAUNCH_CONFIG,
	KIND_GPU_OOM,
	KIND_HOST_OOM,
	KIND_COMPILE_ERROR,
	KIND_RACE,
	KIND_UNINITIALIZED,
	KIND_COLLECTIVE,
	KIND_LIBRARY_ERROR,
	KIND_GPU_ERROR,
	KIND_DEVICE_UNHEALTHY,
	KIND_HOST_CRASH,
	KIND_NUMERIC_MISMATCH,
	KIND_ASSERTION,
	KIND_EXCEPTION,
	KIND_TIMEOUT,
};
extern const char *const cause_kind_names[];

enum frame_language {
	FRAME_NATIVE,
	FRAME_PYTHON,
	FRAME_DEVICE
};

struct frame {
	enum frame_language language;
	char *function;
	char *file; /* relative to the repository root when inside it */
	int line;
	char *module;   /* the program or library of a native frame, when the log names it */
	int64_t offset; /* of the address in that module; 0 when unknown */
	char *source;   /* the text of the line, when the log shows it */
	char *own_file; /* that file in the checkout, also when an installed copy ran */
	bool framework; /* not the user's code, so reports fold it */
};
extern const struct shape frame_shape;

/* One failed check or error of an attempt. Those stored by version 0.1 have no site and no texts.
 */
struct failure_mark {
	char *signature;     /* what failed; tests that fail for one reason share it */
	char *context;       /* a hash of how it was reached, and of the rest of its message */
	char *site;          /* a hash of what failed and how it was reached, without the message */
	struct strvec texts; /* its message, or the first few if it failed several times */
	bool cut;            /* a text was too long to keep whole */
	bool forgiven;       /* the test's own runner let the failure pass, as after a retry */
	bool names_step;     /* it only says which of a script's steps failed */
	bool unmeasured;     /* it compared values, and does not show how wrong they are */
	int count;           /* how often a check failed; 0 for anything else */
	double magnitude;    /* the size of a numeric error; 0 when there is none */
	int mismatches;      /* how many elements were wrong; 0 when unknown */
	bool not_finite;     /* NaN or infinity where a number was expected */
	int occurrences;     /* a bit for each of several identical source lines; 0 when unknown */
	bool has_operands;   /* it compared these two small whole numbers */
	int left, right;
};

/* Starts each line of a GoogleTest message that names a caller of the failed check. */
#define CALLER_NOTICE "  from the "

/* For reports alone: no verdict reads it, and history leaves it out. */
struct cause_display {
	char *file; /* the project's own line for the cause's place, which may be generated */
	int line;
	char *detail;    /* how compared arrays differ, or the code that a compiler points at */
	int64_t printed; /* bytes of the attempt's log before the framework's account */
};

struct cause {
	enum cause_kind kind;
	char *message; /* clean text, perhaps of several lines; the first says the most */
	char *type;    /* of the exception */
	char *file;    /* the place to look: the kernel's line for a GPU fault */
	int line;
	char *other_file; /* the second access of a race */
	int other_line;
	char *kernel;
	char *block, *thread;
	char *rank;       /* the rank that failed first */
	int other_errors; /* folded into an aggregated error beside the root */
	bool sticky;      /* a GPU error that spoils the context for all later work */
	bool masked;      /* the trace is a waiter's: a pool, a watchdog or a later GPU call */
	bool garbled;     /* processes printed their tracebacks into each other */
	bool stopped;     /* the program, or a runner inside it, gave up before its end */
	bool vague;       /* a bare exit status or the like: too little to match with another */
	bool guess;       /* no known format says that the message is the error */
	VEC(struct frame) frames;       /* innermost first, device frames before host frames */
	VEC(struct failure_mark) marks; /* the root first, then every other distinct failure */
	struct cause_display display;
};
extern const struct shape cause_shape;

/* NULL gives NULL. */
struct cause *cause_copy(const struct cause *cause);
void cause_free(struct cause *cause);

/* Whether `trunk` accounts for all that `here` says, with no other runs to go by (likeness.h). */
bool cause_excused_by(const struct cause *here, const struct cause *trunk);
/* How many of the two whole numbers that the roots compared differ; 0 if either has none. */
int cause_operands_differing(const struct cause *a, const struct cause *b);
/* Whether two causes have one root: enough to group failures, not to excuse one. */
bool cause_same_root(const struct cause *a, const struct cause *b);
/* The same, or else the same place with another message. */
bool cause_same_site(const struct cause *a, const struct cause *b);
/* Whether any of its failures shows NaN or infinity. */
bool cause_has_nan(const struct cause *cause);
/* A memory fault, device assert, race or crash: never excused unless trunk shows it too. */
bool cause_is_severe(const struct cause *cause);
