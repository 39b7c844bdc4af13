/* Reads the folder that the probe has traced a run into. */
#pragma once

#include "model/diff.h"
#include "model/trace.h"

/* Quick: whether any process used the GPU. */
bool trace_exists(const char *dir);
/* Ranks and processes follow one another. `guilty` says which kernels are edited; may be NULL. */
void trace_read(const char *dir, const struct hunk_list *guilty, struct trace *trace);
