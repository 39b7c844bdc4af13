#include "compare.h"
#include "kernels.h"

TEST(Relax, MatchesReference)
{
	const int count = 2000, rounds = 80;
	std::vector<float> load = noise(count, 3), actual(count);
	std::vector<double> x(count), expected(count);

	for (int round = 1; round <= rounds; round++) {
		for (int sweep = 0; sweep < 2; sweep++) {
			std::vector<double> old = x;
			for (int i = 0; i < count; i++) {
				double pull = old[(i + count - 1) % count] + old[(i + 1) % count];
				x[i] = old[i] / 4 + 3 * (pull + load[i] + round / 64.0) / 16;
			}
		}
		for (int i = 0; i < count; i++)
			expected[i] += x[i];
	}
	relaxed_sum(load.data(), count, rounds, actual.data());
	EXPECT_TRUE(all_close(actual, expected));
}
