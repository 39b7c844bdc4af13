/* The variables that a failure needs, put together from what its attempts were seen to read. */
#pragma once

#include "model/run.h"

/* The attempt's, if it failed on the change and has one. */
const struct reproduction *reproduction_in(const struct attempt *attempt);
/* Adds NAME=VALUE, or NAME where the value is withheld. False if no attempt tells. */
bool settings_of_failure(const struct test *test, struct strvec *settings);
