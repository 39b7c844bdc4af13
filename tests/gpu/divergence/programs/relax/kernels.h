#pragma once

// Relaxes a ring under a growing load, and gives the sum of each point's positions.
void relaxed_sum(const float *start_load, int count, int rounds, float *result);
