/* The calls that name a socket. */
#pragma once

#include "base/watch/sight.h"

void see_connect(const struct sight *sight);
/* Gives 0, or the error with which the call fails. */
int see_bind(const struct sight *sight);
