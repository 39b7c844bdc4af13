/* Merging results folders and JUnit files into one results folder. */
#pragma once

#include "model/folder.h"

/*
 * Reads every input, then makes `out` hold their journal and logs, and `results` their runs, not
 * yet judged. A run that is given twice counts once. `out` may be one of the inputs; otherwise the
 * results that it held are replaced, but not before all inputs have been read. The caller must not
 * hold `out`, and releases `folder` and `results` whatever the result.
 */
int merge_results(const char *out, const struct strvec *inputs, struct folder *folder,
		  struct results *results, struct error *err);
