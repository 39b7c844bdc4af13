/* The lines of --gtest_stream_result_to from one process, turned into results by name. */
#pragma once

#include "exec/framework.h"

struct gtest_stream;

enum {
	GTEST_UNWANTED = -1,
	GTEST_UNLISTED = -2, /* nobody else will run it, so its failure becomes an entry */
};

struct gtest_observer {
	/* Gives a number for the test, or one of the above. */
	int (*identify)(void *context, const struct gtest_stream *stream, const char *name);
	/* START, END, UNCLEAR and ENTRY. An END may follow a test's UNCLEAR. */
	void (*emit)(void *context, const struct gtest_stream *stream, const struct event *event);
	void *context;
};

/* What GoogleTest reported during one test, set-up or tear-down. A skip and a failure look alike.
 */
struct gtest_parts {
	struct buf as_failures;
	struct buf last_message;
	bool surely_failed; /* one has the words of a failed check */
};

/* A test that did not pass, and may have been skipped. */
struct gtest_doubt {
	int test;
	char *name;
	struct gtest_parts parts;
};

struct gtest_stream {
	const struct gtest_observer *observer;
	int rank;
	int expected; /* tests of interest that have yet to start */

	bool began, ended, passed;
	int gpu_error; /* the fence saw it, and the process is about to exit */
	bool any_suite, in_test, suite_has_tests;
	bool suite_explained, run_explained; /* a reported failure accounts for its result */
	struct buf suite;                    /* empty between suites */
	struct gtest_doubt current;
	bool awaiting_verdict; /* `current` has ended, and nothing has been emitted for that */
	VEC(struct gtest_doubt) doubts;
	size_t suite_doubts; /* how many of the last doubts are of this suite */
	struct gtest_parts environment_set_up, suite_set_up, suite_tear_down, environment_tear_down;
};

void gtest_stream_line(struct gtest_stream *stream, struct span line);
/*
 * The process has exited with 0. If no test was left, that is a normal end, as when a tear-down
 * leaves early to avoid the destructors.
 */
void gtest_stream_exited_well(struct gtest_stream *stream);
/* The process is gone. `lookup` (optional) gives a test's ending in the XML, or UNFINISHED. */
void gtest_stream_finish(struct gtest_stream *stream,
			 enum ending (*lookup)(void *context, const struct gtest_stream *stream,
					       int test));
void gtest_stream_release(struct gtest_stream *stream);
