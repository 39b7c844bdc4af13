/* A cause in a few lines. */
#pragma once

#include "model/judgement.h"

/* One safe line, such as "Illegal memory access in kernel gather at gather.cu:41". */
void cause_title(struct buf *out, const struct cause *cause);
/*
 * Appends safe lines: the message, then the few frames that matter. A cause that says too little
 * gets the end of the output instead, unless `folder` is NULL.
 */
void cause_excerpt(struct buf *out, const struct judgement *judgement, const char *folder);
