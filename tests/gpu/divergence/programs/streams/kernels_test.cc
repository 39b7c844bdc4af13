#include "compare.h"
#include "kernels.h"

TEST(Streams, MatchesReference)
{
	const int count = 4000, batches = 100;
	std::vector<float> samples = noise(count, 2), actual(BINS);
	std::vector<double> expected(BINS);

	for (int batch = 0; batch < batches; batch++) {
		double weight = std::pow(0.96875, batches - 1 - batch);
		for (int i = 0; i < count; i++) {
			double mixed = (1 + batch / 128.0) * samples[i];
			mixed += 0.5 * samples[(3 * i + batch) % count];
			expected[i % BINS] += weight * std::fmin(mixed * mixed, 1);
		}
	}
	binned_energy(samples.data(), count, batches, actual.data());
	EXPECT_TRUE(all_close(actual, expected));
}
