/*
 * The history's size and speed: bench_history FILE [TESTS [COMMITS]]. Each commit replaces some
 * tests, three in ten are skipped at random places, and a hundredth fail with errors that differ
 * each time.
 */
#include "base/clock.h"
#include "base/files.h"
#include "history/records.h"
#include "verdict/judge.h"

#include <sys/stat.h>

enum {
	REPLACED_PER_COMMIT = 20,
	FAILING_ONE_IN = 100,
	RERUNS = 5,
	WINDOW = 100,
	TIMED_COMMITS = 3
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

static bool is_skipped(int number)
{
	return number % FAILING_ONE_IN && scatter(number, -1) % 10 < 3;
}

static bool fails(int number, int commit, int attempt)
{
	bool flaky = number % (4 * FAILING_ONE_IN) == 0;

	return flaky ? scatter(number + attempt, commit) % 7 == 0 : number % FAILING_ONE_IN == 0;
}

static char *test_name(int number)
{
	return xasprintf(
		"test/test_ops_%d.py::TestCommonCUDA::test_variant_consistency_%d_cuda_float32",
		number / 1000, number);
}

static void add_test(struct run *run, int number, int commit)
{
	struct test *test = run_add_test(run, (struct test){.name = test_name(number)});
	double usual = (double)(1 + scatter(number, -2) % 300) / 1000;
	struct attempt attempt = {.test = test->id,
				  .duration = usual *
					      (1 + (double)(scatter(commit, number) % 20) / 100)};

	for (int i = 0; i <= (fails(number, commit, 0) ? RERUNS : 0); i++) {
		attempt.purpose = i ? PURPOSE_CONFIRM : PURPOSE_FIRST;
		attempt.cause = fails(number, commit, i) ? mismatch(number, commit) : NULL;
		attempt.seen = is_skipped(number) ? ENDING_SKIPPED : ENDING_PASSED;
		attempt.seen = attempt.cause ? ENDING_FAILED : attempt.seen;
		run_add_attempt(run, attempt);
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

static void add_stored_test(struct history *history, struct stored_run *run, int id, int number,
			    int commit)
{
	idset_add(&run->covered, id);
	if (is_skipped(number))
		idset_add(&run->skipped, id);
	for (int i = 0; i <= RERUNS && fails(number, commit, 0); i++) {
		struct cause *cause = fails(number, commit, i) ? mismatch(number, commit) : NULL;

		VEC_PUSH(&run->results,
			 (struct stored_result){id, cause ? stored_cause_save(history, cause) : 0,
						1});
		cause_free(cause);
	}
}

/* Stores what recording each commit would, without updating every test's duration every time. */
static void fill(struct history *history, int tests, int commits)
{
	struct error err;

	database_begin_writing(history);
	for (int id = 1; id <= tests + commits * REPLACED_PER_COMMIT; id++) {
		char *name = test_name(id - 1);
		struct stored_test test = {.suite = "ops", .name = name, .seen_at = commits};

		while (test.trend_len < TREND_LENGTH)
			stored_test_add_duration(&test,
						 (double)(1 + scatter(id - 1, -2) % 300) / 1000);
		stored_test_save(history, &test);
		free(name);
	}
	for (int commit = 1; commit <= commits; commit++) {
		struct stored_run run = {.uid = commit_id(commit),
					 .commit = commit_id(commit),
					 .parent = commit_id(commit - 1),
					 .series = {xstrdup("ops"), NULL, xstrdup("cpu")},
					 .recorded_at = commit,
					 .seconds = tests * 0.165};
		int first = commit * REPLACED_PER_COMMIT;

		for (int number = first; number < first + tests; number++)
			add_stored_test(history, &run, number + 1, number, commit);
		stored_run_save(history, &run);
		stored_run_release(&run);
	}
	require(database_end(history, &err), &err);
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
	fill(history, tests, commits - TIMED_COMMITS);
	for (int commit = commits - TIMED_COMMITS + 1; commit <= commits; commit++) {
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
	       total / TIMED_COMMITS, slowest);
	time_judging(history, tests, commits);
	history_close(history);
	return 0;
}
