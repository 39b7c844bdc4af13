/* From all that is known of a failed attempt to its cause. */
#pragma once

#include "config/stacks.h"
#include "diagnose/inner.h"

struct revision;

struct failure {
	enum ending ending;
	int wait_status;     /* of the process, when it has ended */
	int gpu_error;       /* the CUresult that the fence saw, or 0 */
	double timeout;      /* the limit, for ENDING_TIMED_OUT */
	struct span report;  /* the framework's own account: a traceback, or failed checks */
	struct span output;  /* what the test printed, then what the inspecting tools printed */
	bool truncated;      /* the middle of the output was dropped */
	bool outside_tests;  /* no test was running */
	bool opaque;         /* a whole program, so there may be many failures inside */
	bool left_steps_out; /* as its runner or its processes showed */
	bool started_suites; /* a script, which may have had more to start */
	bool is_run_without_excused; /* once more, which reaches what their failure cut off */
	const char *root;            /* the tree that it ran from; paths below it become relative */
	const char *cwd;             /* what relative paths in the text start from */
	const char *test_file; /* where the framework says that the test is defined; may be NULL */
	int test_line;
	const struct revision *revision; /* whose commits a message may name; may be NULL */
};

/* Always gives a cause, with a kind other than none, a message and at least one mark. */
NEVER_NULL struct cause *failure_cause(struct stacks *stacks, const struct failure *failure);
/* The cause of what a command's output shows beside the failures of its tests, or NULL. */
struct cause *failure_beside(struct stacks *stacks, const struct failure *failure,
			     const struct inner_tests *inner);
/* Whether a sanitizer reports an error in `output`. */
bool output_has_sanitizer_finding(struct stacks *stacks, struct span output);
/* Whether the output before or after a native framework's tests shows a failure of its wrapper. */
bool output_has_failed_step(struct stacks *stacks, struct span output);
/* Whether a skip's reason says that GPU memory was short. */
bool skipped_for_memory(struct stacks *stacks, struct span reason);
/* Whether it says that a test which this one needs did not pass. */
bool skipped_for_dependency(struct stacks *stacks, struct span reason);
