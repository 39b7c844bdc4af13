/* How wrong a failed check was, from the numbers that patterns captured. */
#pragma once

#include "diagnose/finding.h"

/* An error that the message states outweighs one worked out from the operands. */
void measures_take(struct finding *finding, const struct span *groups);
