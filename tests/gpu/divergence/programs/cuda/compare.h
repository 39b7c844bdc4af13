#pragma once
#include <cmath>
#include <gtest/gtest.h>
#include <vector>

// Repeatable values between -1 and 1.
inline std::vector<float> noise(int count, unsigned seed)
{
	std::vector<float> values(count);

	for (float &value : values) {
		seed = seed * 1664525u + 1013904223u;
		value = (seed >> 8) / 8388608.0f - 1.0f;
	}
	return values;
}

inline testing::AssertionResult all_close(const std::vector<float> &actual,
					  const std::vector<double> &expected)
{
	for (size_t i = 0; i < expected.size(); i++)
		if (!(std::fabs(actual[i] - expected[i]) <= 1e-4 * (1 + std::fabs(expected[i]))))
			return testing::AssertionFailure() << "Not equal to tolerance";
	return testing::AssertionSuccess();
}
