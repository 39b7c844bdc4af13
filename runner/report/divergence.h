/* What the launch traces have to say of a problem. */
#pragma once

#include "report/account.h"

/* Appends the sentences in the account's voice, and gives their label; NULL if there are none. */
const char *divergence_describe(const struct account *account, const struct problem *problem,
				struct buf *out);
/* Appends the member "divergence" to a test's open object, if it has one. */
void divergence_put_json(struct buf *out, const struct run *run, const struct test *test);
