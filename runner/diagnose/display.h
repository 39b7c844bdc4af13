/* What shows a failure best to a person. It is kept out of all that verdicts compare. */
#pragma once

#include "diagnose/failure.h"

/* Appends the report without the lines that the Python agent adds for people. */
void display_strip(struct buf *out, struct span report);
/* Fills in the cause's `display`, and its frames' own files. */
void display_fill(struct cause *cause, const struct stacks *stacks, const struct failure *failure);
