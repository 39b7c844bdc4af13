/* Which failures are one entry although their messages differ. No verdict depends on it. */
#pragma once

#include "model/run.h"

/* A key that kindred failures share; NULL for one that is joined with no other. To be freed. */
char *kinship_place(const struct test *test);
/* For two failed tests with the same key. */
bool kinship_holds(const struct test *a, const struct test *b);
