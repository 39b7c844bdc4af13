/* Times a command under a keeper, with and without the watcher, and prints the ratio. */
#include "base/clock.h"
#include "base/command.h"
#include "base/files.h"
#include "base/watch/record.h"
#include "base/watch/watch.h"

#include <math.h>
#include <unistd.h>

enum {
	ROUNDS = 25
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

int main(int argc, char **argv)
{
	struct watch_rules rules = {.record = xasprintf("/tmp/bench-watching-%d", getpid())};
	double plain = INFINITY, watched = INFINITY;
	struct command command = {0};
	struct record_reader reader;
	struct access access;
	size_t entries = 0;

	if (argc < 2 || record_create(&reader, rules.record) != 0) {
		fprintf(stderr, "usage: bench_watching COMMAND...\n");
		return 2;
	}
	strvec_push_array(&command.argv, argv + 1);
	/* In turns, and the fastest of each counts, as other work on the machine only adds time. */
	for (int round = 0; round < ROUNDS; round++) {
		plain = fmin(plain, seconds_for(&command, NULL));
		watched = fmin(watched, seconds_for(&command, &rules));
	}
	while (record_next(&reader, &access))
		entries++;
	printf("unwatched %.3f s, watched %.3f s with %zu entries: %.3f times\n", plain, watched,
	       entries / ROUNDS, watched / plain);
	unlink(rules.record);
	record_close(&reader);
	watch_rules_release(&rules);
	command_release(&command);
	return 0;
}
