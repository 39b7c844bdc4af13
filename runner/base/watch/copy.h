/* Copying a file that a watched process is about to alter. */
#pragma once

#include "base/alloc.h"

/* `to` must not exist. Of a folder, only the folder itself. Pipes and sockets hold nothing. */
bool entry_copy(const char *from, const char *to);
/* Puts a copy of `file` in place of a link to it, in one step. */
bool link_replace_with_copy(const char *link, const char *file);
