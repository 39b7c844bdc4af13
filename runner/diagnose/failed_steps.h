/* The steps of a script that ended with a failure, as the fence notes them in its output. */
#pragma once

#include "base/span.h"

#define STEP_NOTICE "culprit: a step ended with status "

struct failed_step {
	struct span command; /* in the output */
	int status;
	bool ends_script;  /* which has further commands */
	size_t start, end; /* of the output since the last step that failed */
};

struct failed_steps {
	struct failed_step *items;
	size_t len, cap;
	/* They only tell failures apart: a loop's rounds, and what `|| true` forgives but logs. */
	VEC(struct failed_step) asides;
	struct failed_step driver; /* the outermost that may have given up; else it is zeroed */
	struct failed_step helper; /* the last that nothing heeds, with all the output before it */
	bool has_other_driver;     /* than a build tool */
	bool too_many;             /* to read them all */
};

struct failed_steps failed_steps_read(struct span output);
/* The last line. A step's own says more than the notice of its end, if it printed any. */
struct span last_words_of(struct span output);
void failed_steps_release(struct failed_steps *steps);
/* Whether it is a tool that checks what other steps have written. */
bool step_only_reads(const struct failed_step *step);
/* Whether it cut its script short, or is a runner that was told to give up at the first failure. */
bool step_stops_early(const struct failed_step *step);
/* Whether it was told to write a file of results. */
bool step_writes_results(const struct failed_step *step);
