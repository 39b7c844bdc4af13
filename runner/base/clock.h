/* Time and chance. */
#pragma once

#include <stdint.h>

/* Seconds on a clock that never steps. */
double clock_now(void);
void clock_sleep(double seconds);
uint64_t random_bits(void);
