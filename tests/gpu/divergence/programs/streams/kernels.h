#pragma once

const int BINS = 16;

// Filters the samples once for each batch, and gives a fading sum of the energy in each bin.
void binned_energy(const float *input, int count, int batches, float *result);
