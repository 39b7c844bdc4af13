/* Reading how a checkout's tracked files differ from a commit. */
#pragma once

#include "git/git.h"
#include "model/diff.h"

/* Appends the hunks, without context. It writes nothing, not even the index. */
int checkout_read_diff(const struct checkout *checkout, const char *commit, struct diff *diff,
		       struct error *err);
