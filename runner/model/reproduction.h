/* What it takes to run a failed attempt again by hand. Only reports and `repro` read it. */
#pragma once

#include "base/shape.h"

struct reproduction {
	struct strvec words;       /* the project's own command, for just this test */
	struct strvec assignments; /* NAME=VALUE that belong to those words */
	char *directory;           /* as a suite's */
	bool whole;                /* no words choose the test, so they run all of the suite */
	bool shared;               /* other tests ran in its process, and their reads count too */
	/* The suite's variables that it needs: NAME=VALUE, or NAME if the value may be a secret. */
	struct strvec settings;
	struct strvec presumed; /* more of them, which a stack may have read unseen */
	char *seed;             /* NAME=VALUE that only culprit itself reads */
};
extern const struct shape reproduction_shape;
