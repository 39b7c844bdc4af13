#include "compare.h"
#include "kernels.h"

TEST(Mirror, MatchesReference)
{
	const int steps = 177; // (255 / 256) ^ 177 is a half.
	std::vector<float> start = noise(LANES, 4), actual(LANES);
	std::vector<double> expected(LANES);

	for (int i = 0; i < LANES; i++)
		expected[i] = steps * (start[LANES - 1 - i] + (steps + 1) / 64.0);
	mirrored_sum(start.data(), steps, actual.data());
	EXPECT_TRUE(all_close(actual, expected));
}
