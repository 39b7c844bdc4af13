/* From a suite's listing to the tests of this run: filters, shards and resuming. */
#pragma once

#include "session/state.h"

/* Adds the selected tests to the run. The caller owns what `selection` is given. */
int selection_make(struct session *session, const struct listed_suite *tests,
		   struct selection *selection, struct error *err);
/* Whether --filter and --exclude let a test of this name through. */
bool filters_take(const struct session_options *options, const char *name);
/* "; did you mean A or B?" for a --filter that left no test, or "". */
NEVER_NULL char *filters_hint(const struct session *session);
