/* Times the choice of a framework for each program: the first time, and from then on. */
#include "frameworks/frameworks.h"

#include <stdio.h>
#include <time.h>

enum {
	ROUNDS = 1000
};

static double processor_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const struct framework *framework;
		struct command command = {0};
		double began, first;

		strvec_push(&command.argv, argv[i]);
		began = processor_seconds();
		framework = framework_choose(NULL, NULL, &command, NULL);
		first = processor_seconds();
		for (int round = 0; round < ROUNDS; round++)
			framework_choose(NULL, NULL, &command, NULL);
		printf("%s: %s; %.0f us at first, then %.1f us\n", argv[i], framework->name,
		       (first - began) * 1e6, (processor_seconds() - first) * 1e6 / ROUNDS);
		command_release(&command);
	}
	return 0;
}
