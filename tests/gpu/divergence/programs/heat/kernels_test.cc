#include "compare.h"
#include "kernels.h"

TEST(Heat, MatchesReference)
{
	const int width = 60, height = 44, cells = width * height, steps = 200;
	std::vector<float> start = noise(cells, 1), actual(cells);
	std::vector<double> field(start.begin(), start.end()), expected(cells);

	for (int step = 0; step < steps; step++) {
		for (int i = 0; i < cells; i++)
			field[i] += (step < 50 ? 0.125 : 0.0625) * (i % 7 ? 0.25 : 1);
		std::vector<double> old = field;
		auto exchange = [&](int a, int b) {
			field[a] += 0.1875 * (old[b] - old[a]);
			field[b] += 0.1875 * (old[a] - old[b]);
		};
		for (int i = 0; i < cells; i++) {
			if ((i + 1) % width)
				exchange(i, i + 1);
			if (i + width < cells)
				exchange(i, i + width);
		}
		for (int i = 0; i < cells; i++) {
			if (i < width || i >= cells - width)
				field[i] *= 0.875;
			expected[i] += (step < 180 ? 1 : 2) * field[i];
		}
	}
	heat_dose(start.data(), width, height, steps, actual.data());
	EXPECT_TRUE(all_close(actual, expected));
}
