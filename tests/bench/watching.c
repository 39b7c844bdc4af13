/* Times a command under a keeper, with and without the watcher, and prints the ratio. */
#include "base/clock.h"
#include "base/command.h"
#include "base/files.h"
#include "base/watch/record.h"
#include "base/watch/watch.h"

#include <math.h>
#include <unistd.h>

enum {
	ROUNDS = 15
};

static double seconds_for(const struct command *command, const struct watch_rules *rules)
{
	struct command_options options = {.watch = rules, .unit = "bench"};
	struct command_result result;
	double began = clock_now();
	struct error err = {.message = "the command failed"};

	if (command_run(command, &options, NULL, &result, &err) || !command_succeeded(&result)) {
		fprintf(stderr, "%s\n", err.message);
		exit(1);
	}
	return clock_now() - began;
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	struct watch_rules rules = {.record = xasprintf("/tmp/bench-watching-%d", getpid())};
	double ratios[ROUNDS], fastest = INFINITY;
	struct command command = {0};
	struct record_reader reader;
	struct access access;
	size_t entries = 0;

	if (argc < 2 || record_create(&reader, rules.record) != 0) {
		fprintf(stderr, "usage: bench_watching COMMAND...\n");
		return 2;
	}
	strvec_push_array(&command.argv, argv + 1);
	seconds_for(&command, NULL);
	/* In pairs, so that a change in the machine's load hits both sides. */
	for (int round = 0; round < ROUNDS; round++) {
		double plain = seconds_for(&command, NULL);

		fastest = MIN(fastest, plain);
		ratios[round] = seconds_for(&command, &rules) / plain;
	}
	while (record_next(&reader, &access))
		entries++;
	qsort(ratios, ROUNDS, sizeof(*ratios), ascending);
	printf("unwatched %.2f s, %zu entries a run; watched / unwatched: median %.3f, quartiles "
	       "%.3f and %.3f\n",
	       fastest, entries / ROUNDS, ratios[ROUNDS / 2], ratios[ROUNDS / 4],
	       ratios[3 * ROUNDS / 4]);
	unlink(rules.record);
	record_close(&reader);
	watch_rules_release(&rules);
	command_release(&command);
	return 0;
}
