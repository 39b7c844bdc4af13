/* The parts of report.json, which report.html holds too. Each appends members to an open object. */
#pragma once

#include "report/digest.h"

/* Everything but the tests. */
void json_put_overview(struct buf *out, const struct digest *digest);
/* All of a test but its attempts. */
void json_put_test(struct buf *out, const struct digest *digest, struct member member);
void json_put_attempt(struct buf *out, const struct run *run, const struct attempt *attempt);
