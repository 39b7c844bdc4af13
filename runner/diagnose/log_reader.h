/* Reads a log of any size, piece by piece, into its findings. */
#pragma once

#include "diagnose/findings.h"

struct log_reader;

/* With `is_report`, the text is a framework's account of a failure, with no other output in it. */
NEVER_NULL struct log_reader *log_reader_new(struct findings *findings, bool is_report);
void log_reader_feed(struct log_reader *reader, struct span bytes);
/* Ends the log, and frees the reader. */
void log_reader_finish(struct log_reader *reader);
/* All three steps, for text that is at hand. */
void log_read(struct findings *findings, struct span text, bool is_report);
