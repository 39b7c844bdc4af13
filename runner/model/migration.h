/* Records of earlier journal formats, turned into those of the present one as they are read. */
#pragma once

#include "model/run.h"

/* Edits one record of format 1 in place. `run` holds the records before it. */
void migrate_from_format_1(json_t *record, const struct run *run);
