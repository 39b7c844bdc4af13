/* The one way in which text from tests, journals and strangers enters a report. */
#pragma once

#include "model/attempt.h"

#include <stdio.h>

/* Appends clean text without secrets. Past `limit` bytes it ends in an ellipsis. */
void safe_text(struct buf *out, struct span raw, size_t limit);
/* The same on one line, where line ends and tabs become spaces. NULL appends nothing. */
void safe_line(struct buf *out, const char *raw, size_t limit);
/* An attempt's output: past `limit` bytes, its head and tail. */
void safe_output(struct buf *out, const char *folder, const struct attempt *attempt, size_t limit);
/* The first line that is not blank. */
struct span first_line(const char *text);
/* Whether `url` is http(s) and can stand in any markup as it is. */
bool url_is_safe(const char *url);
/* Writes out and empties `text` once it is large enough to be worth a write. */
void stream_spill(FILE *stream, struct buf *text);
/* Writes out and releases `text`. */
void stream_finish(FILE *stream, struct buf *text);
