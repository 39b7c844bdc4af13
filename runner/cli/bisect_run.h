/* culprit bisect --run. */
#pragma once

#include "cli/history_common.h"

/* Gives the exit status, or -1. */
int bisect_run(struct history_context *context, const char *test, const struct strvec *command,
	       struct error *err);
/* "1a2b3c4d5e6f (its subject)". */
void put_commit(struct buf *out, const struct checkout *checkout, const char *commit);
