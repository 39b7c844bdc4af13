/* Links to the source at the tested commit. */
#pragma once

#include "report/report.h"

/* The caller frees it. NULL unless the forge is known and the file is inside the repository. */
char *source_link(const struct report *report, const struct run *run, const char *file, int line);
