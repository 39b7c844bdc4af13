/* Finding the results in a folder that another runner, or a download of artifacts, has filled. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* Whether it is one of ours, even one that has lost its journal. */
bool is_results_folder(const char *path);
/*
 * Appends the JUnit files and the results folders below `folder`, but for the folder `out`. It is
 * an ERR_USAGE error to find none, or something that may hold results and cannot be read.
 */
int junit_folder_list(const char *folder, const char *out, struct strvec *paths, struct error *err);
