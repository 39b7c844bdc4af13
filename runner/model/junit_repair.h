/*
 * Test runners copy whatever a test printed into their XML, though XML forbids control characters
 * and invalid UTF-8. These get such a file through a strict parser.
 */
#pragma once

#include "base/buf.h"

/* Moves about `size` bytes from *rest to `out`, as legal XML with the same lines. */
void junit_repair(struct buf *out, struct span *rest, size_t size);
/* Appends parsed text with its control characters back in place. */
void junit_restore(struct buf *out, struct span parsed);
