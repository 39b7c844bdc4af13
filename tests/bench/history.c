/*
 * The history's size and speed: bench_history FILE [TESTS [COMMITS]]. Each commit replaces some
 * tests, three in ten are skipped at random places, and a hundredth fail with errors that differ
 * each time.
 */
#include "trunk/history.h"
#include "base/clock.h"
#include "base/files.h"
#include "verdict/judge.h"

#include <sys/stat.h>

enum {
	REPLACED_PER_COMMIT = 20,
	FAILING_ONE_IN = 100,
	RERUNS = 5,
	WINDOW = 100
};

static void require(int rc, const struct error *err)
{
	if (rc != 0) {
		fprintf(stderr, "%s\n", err->message);
		exit(1);
	}
}

static uint64_t scatter(int first, int second)
{
	int pair[] = {first, second};

	return hash_bytes(HASH_START, (struct span){(const char *)pair, sizeof(pair)}) >> 20;
}

static struct cause *mismatch(int number, int commit)
{
	struct cause *cause = xcalloc(1, sizeof(*cause));
	double error = 0.01 * (double)(10 + scatter(number, commit) % 30);

	cause->kind = KIND_NUMERIC_MISMATCH;
	cause->message = xasprintf("AssertionError: Tensor-likes are not close! Greatest absolute "
				   "difference: %g at index (%d,) (up to 1e-05 allowed)",
				   error, commit);
	VEC_PUSH(&cause->marks,
		 (struct failure_mark){.signature = xasprintf("assert_close in %d", number),
				       .magnitude = error});
	return cause;
}

static void add_test(struct run *run, int number, int commit)
{
	bool failing = number % FAILING_ONE_IN == 0, steady = number % (4 * FAILING_ONE_IN) != 0;
	struct test *test = run_add_test(
		run, (struct test){.name = xasprintf("test/test_ops_%d.py::TestCommonCUDA::"
						     "test_variant_consistency_%d_cuda_float32",
						     number / 1000, number)});
	struct attempt attempt = {.test = test->id,
				  .duration = (double)(1 + scatter(number, -2) % 300) / 1000 *
					      (1 + (double)(scatter(commit, number) % 20) / 100)};

	for (int i = 0; i <= (failing ? RERUNS : 0); i++) {
		bool fails = failing && (steady || scatter(number + i, commit) % 7 == 0);

		attempt.purpose = i ? PURPOSE_CONFIRM : PURPOSE_FIRST;
		attempt.ending = fails ? ENDING_FAILED : ENDING_PASSED;
		if (!failing && scatter(number, -1) % 10 < 3)
			attempt.ending = ENDING_SKIPPED;
		attempt.cause = fails ? mismatch(number, commit) : NULL;
		run_add_attempt(run, attempt);
		failing &= i || fails;
	}
}

static char *commit_id(int commit)
{
	return xasprintf("%010llx%030x", (unsigned long long)scatter(commit, -3) & 0xffffffffff,
			 commit);
}

static struct run *make_run(int tests, int commit)
{
	struct run *run = xcalloc(1, sizeof(*run));

	run->facts.id = xasprintf("run %d", commit);
	run->facts.revision.commit = commit_id(commit);
	run->facts.revision.base = commit_id(commit - 1);
	run->facts.platform.key = xstrdup("cpu");
	VEC_PUSH(&run->suites, (struct suite){.name = xstrdup("ops"), .listed = tests});
	for (int i = 0; i < tests; i++)
		add_test(run, i + commit * REPLACED_PER_COMMIT, commit);
	judge_run(run);
	return run;
}

static void time_judging(struct history *history, int tests, int commits)
{
	struct run *run = make_run(tests, commits + 1);
	struct strvec lineage = {0};
	struct history_scope scope = {.commits = &lineage, .window = WINDOW};
	double start = clock_now();
	struct history_view *view;
	struct error err;
	int failures = 0;

	strvec_push_owned(&lineage, commit_id(commits));
	require(history_view_open(&view, history, run, 0, &scope, &err), &err);
	VEC_EACH (each, &run->tests) {
		struct test *test = *each;

		if ((test->id + (commits + 1) * REPLACED_PER_COMMIT) % FAILING_ONE_IN)
			continue;
		test->evidence = xcalloc(1, sizeof(*test->evidence));
		require(history_evidence(view, test, test->evidence, &err), &err);
		failures++;
	}
	judge_run(run);
	printf("%d failures judged in %.2f s (target for 1,000: 1 s)\n", failures,
	       clock_now() - start);
	history_view_free(view);
	strvec_release(&lineage);
	run_free(run);
}

int main(int argc, char **argv)
{
	int tests = 100000, commits = 1000;
	double slowest = 0, total = 0;
	struct history *history;
	struct stat status;
	struct error err;

	if (argc < 2 || file_exists(argv[1]) || (argc > 2 && !string_to_int(argv[2], &tests)) ||
	    (argc > 3 && !string_to_int(argv[3], &commits))) {
		fputs("usage: bench_history NEW_FILE [TESTS [COMMITS]]\n", stderr);
		return 2;
	}
	require(history_open(&history, argv[1], true, &err), &err);
	for (int commit = 1; commit <= commits; commit++) {
		struct run *run = make_run(tests, commit);
		double start = clock_now(), seconds;

		require(history_record(history, run, &err), &err);
		seconds = clock_now() - start;
		slowest = MAX(slowest, seconds);
		total += seconds;
		run_free(run);
	}
	stat(argv[1], &status);
	printf("%d tests over %d commits: %.1f MB (target: 200 MB)\n", tests, commits,
	       (double)status.st_size / 1e6);
	printf("a run recorded in %.2f s on average, %.2f s at most (target: 2 s)\n",
	       total / commits, slowest);
	time_judging(history, tests, commits);
	history_close(history);
	return 0;
}
