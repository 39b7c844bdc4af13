/* Choosing the commit to compare with. docs/history.md lists the rules. */
#pragma once

#include "trunk/git.h"
#include "trunk/repository.h"

/* Fills all of `revision` but its root and commit, which the caller has set. */
int baseline_choose(const struct checkout *checkout, const struct baseline_query *query,
		    struct revision *revision, struct error *err);
/* Such a job never writes trunk's history. */
bool is_pull_request(const struct ci *ci);
