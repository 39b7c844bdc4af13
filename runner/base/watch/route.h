/* What the way to a file says, beside the file itself. Only under `changed_since` in the rules. */
#pragma once

#include "base/watch/sight.h"

/* A folder's time moves when an entry comes or goes. If none came then, one went. */
bool folder_has_entry_from(const char *folder, int64_t time);
/* Records `name` if links may have led from it to `place`, and that place if it may be gone. */
void route_note(const struct sight *sight, int folder, const char *name, const struct place *place);
/* Records a folder that is being listed, if something is gone from it. */
void route_note_listing(const struct sight *sight, const struct place *folder);
