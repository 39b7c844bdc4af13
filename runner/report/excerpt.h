/* A cause in a few lines. */
#pragma once

#include "model/judgement.h"

/*
 * Appends safe lines: the message, then the few frames that matter. A cause that says too little
 * gets the end of the output instead, unless `folder` is NULL.
 */
void cause_excerpt(struct buf *out, const struct judgement *judgement, const char *folder);
