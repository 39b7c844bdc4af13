/* Another runner's JUnit file as a run. */
#pragma once

#include "config/stacks.h"
#include "model/run.h"

/*
 * Appends one run to `results`. Each test keeps its own runner's result. The output of those that
 * failed goes to `log`, which the attempts call log 1.
 */
int import_junit(const char *path, struct stacks *stacks, struct results *results, struct buf *log,
		 struct error *err);
