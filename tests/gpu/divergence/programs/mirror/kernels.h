#pragma once

const int LANES = 32;

// Gives the sum, over the steps, of a rising signal in reverse order.
void mirrored_sum(const float *start, int steps, float *result);
