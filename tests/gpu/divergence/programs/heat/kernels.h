#pragma once

// Heats a plate for some steps, and gives the weighted sum of each cell's temperatures.
void heat_dose(const float *start, int width, int height, int steps, float *result);
