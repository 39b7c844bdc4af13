/* A suite's own run: list, precompile, run, and write the result files that it asked for. */
#pragma once

#include "session/state.h"

/* Lists and selects. A suite that dies first is a failed entry, and has no tests. */
int first_pass_open(struct suite_run *suite, struct error *err);
void first_pass_run(struct suite_run *suite);
/* Blocks, so it is for when no worker runs. */
void first_pass_conclude(struct suite_run *suite);
