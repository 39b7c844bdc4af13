#pragma once

#include <stdbool.h>

/* Whether a process cannot use CUDA again after this CUresult. The rest are the test's business. */
bool result_is_sticky(int result);
