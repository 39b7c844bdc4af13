/* A failure's message without what nobody reads: explanations of expressions, and cut-off arrays.
 */
#pragma once

#include "model/cause.h"

/* Appends safe lines, each with its line end. */
void cause_gist(struct buf *out, const struct cause *cause);
