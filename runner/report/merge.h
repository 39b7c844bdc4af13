/* Merging results folders and JUnit files into one results folder. */
#pragma once

#include "model/folder.h"

enum merge_purpose {
	MERGE_RUN,    /* the shards of one run, whose own folder it becomes */
	MERGE_REPORT, /* in a folder that the user named */
	/* In the default one, where a run that is not among the inputs is an ERR_USAGE error. */
	MERGE_REPORT_SAFELY,
};

/*
 * Reads every input, then makes `out` hold their journal and logs, and `results` their runs, not
 * yet judged. A run that is given twice counts once. `out` may be one of the inputs; otherwise the
 * results that it held are replaced, but not before all inputs have been read. The caller must not
 * hold `out`, and releases `folder` and `results` whatever the result.
 */
int merge_results(const char *out, enum merge_purpose purpose, const struct strvec *inputs,
		  struct folder *folder, struct results *results, struct error *err);
