/*
 * The file behind --plan: each test's duration, fixed at one moment. Jobs that share it divide a
 * suite alike, whatever becomes of the history.
 */
#pragma once

#include "history/history.h"

/* Writes the durations that `history` knows, and counts them. */
int durations_write(struct history *history, const char *path, size_t *count, struct error *err);
/* NULL after an ERR_USAGE error. The caller releases it with json_decref. */
json_t *durations_read(const char *path, struct error *err);
/* Seconds; 0 when unknown, or when `durations` is NULL. */
double durations_find(const json_t *durations, const char *suite, const char *test);
