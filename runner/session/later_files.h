/* Finding an untracked file that was written or removed after a run had stopped. */
#pragma once

#include "session/state.h"

/* Gives its name, or NULL. */
char *later_file_find(const struct session *session, const struct run *run);
