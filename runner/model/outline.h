/* Which function an edit lies in, going by indentation, so that it holds for most languages. */
#pragma once

#include "model/diff.h"

/* Comments, directives and a signature's last bracket do not count. */
bool line_is_unindented(struct span line);
/* Sets `within` for the edits of one file, whose text in the change is given. */
void outline_place_edits(struct span text, struct edit *edits, size_t count);
