/* Times a command under a keeper, with and without the watcher, and prints the ratio. */
#include "base/clock.h"
#include "base/command.h"
#include "base/files.h"
#include "base/watch/record.h"
#include "base/watch/watch.h"

#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	ROUNDS = 25
};

struct cost {
	double wall, processor; /* seconds; the second includes the keeper's */
};

static double processor_seconds(void)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void lower(struct cost *least, const struct command *command,
		  const struct watch_rules *rules)
{
	struct command_options options = {.watch = rules, .unit = "bench"};
	struct cost before = {clock_now(), processor_seconds()};
	struct error err = {.message = "the command failed"};
	struct command_result result;

	if (command_run(command, &options, NULL, &result, &err) || !command_succeeded(&result)) {
		fprintf(stderr, "%s\n", err.message);
		exit(1);
	}
	least->wall = fmin(least->wall, clock_now() - before.wall);
	least->processor = fmin(least->processor, processor_seconds() - before.processor);
}

int main(int argc, char **argv)
{
	struct watch_rules rules = {.record = xasprintf("/tmp/bench-watching-%d", getpid()),
				    .changed_since = file_clock_now()};
	struct cost plain = {INFINITY, INFINITY}, watched = plain;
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
		lower(&plain, &command, NULL);
		lower(&watched, &command, &rules);
	}
	while (record_next(&reader, &access))
		entries++;
	printf("%.2f s unwatched; watched, with %zu entries, %.3f times that and %.3f times the "
	       "processor time\n",
	       plain.wall, entries / ROUNDS, watched.wall / plain.wall,
	       watched.processor / plain.processor);
	unlink(rules.record);
	record_close(&reader);
	watch_rules_release(&rules);
	command_release(&command);
	return 0;
}
