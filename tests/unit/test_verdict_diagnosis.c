/* The ladder, the reported cause, and groups of failures. */
#include "support/stage.h"
#include "support/unit.h"

static bool has(const struct request *request, unsigned switches)
{
	return request->conditions.method.switches & switches;
}

static struct act at(struct act act, enum frame_language language, const char *file, int line)
{
	string_replace(&act.cause->file, xstrdup(file));
	act.cause->line = line;
	VEC_PUSH(&act.cause->frames,
		 (struct frame){.language = language, .file = xstrdup(file), .line = line});
	return act;
}

static struct act in_kernel(enum cause_kind kind, const char *kernel, int line)
{
	struct act act = at(fails(kind, kernel), FRAME_DEVICE, "kernels.cu", line);

	act.cause->kernel = xstrdup(kernel);
	return act;
}

static struct act masked(struct act act)
{
	act.cause->masked = true;
	return act;
}

static struct act bare_fault(void)
{
	struct act act = masked(fails(KIND_ILLEGAL_ACCESS, "an illegal access"));

	act.cause->vague = true;
	return act;
}

static void play_without_trunk(struct stage *stage, int tests, script_fn script, int variant)
{
	stage_init(stage, tests, script);
	stage_give_gpu(stage);
	stage->resources.trunk = false;
	stage->variant = variant;
	stage_play(stage);
}

/* Trunk's fault is in another kernel in variant 1. */
static struct act silent_store(struct stage *stage, const struct request *request)
{
	if (has(request, SWITCH_CORE_DUMP))
		return in_kernel(KIND_ILLEGAL_ACCESS,
				 stage->variant && request->conditions.tree == TREE_TRUNK
					 ? "other"
					 : "far_store",
				 9);
	if (has(request, SWITCH_SYNC_LAUNCH))
		return at(fails(KIND_ILLEGAL_ACCESS, "at the launch"), FRAME_PYTHON, "test.py", 29);
	return bare_fault();
}

static void a_fault_gets_the_dumps_line_and_the_blocking_runs_stack(void **state)
{
	struct stage stage;
	const struct cause *cause;

	play_without_trunk(&stage, 1, silent_store, 0);
	cause = stage_judgement(&stage, 0)->cause;
	assert_string_equal(cause->kernel, "far_store");
	assert_int_equal(cause->line, 9);
	assert_int_equal(cause->frames.len, 2);
	assert_int_equal(cause->frames.items[1].line, 29);
	assert_int_equal(stage.reruns, 3);
	stage_release(&stage);
}

/* A native program that never checks for errors has no host stack to show. */
static struct act unchecked_store(struct stage *stage, const struct request *request)
{
	if (request->conditions.method.tool == TOOL_PROBE) {
		assert_false(has(request, SWITCH_CORE_DUMP));
		return at(fails(KIND_ILLEGAL_ACCESS, "far_store"), FRAME_NATIVE, "test.cu", 52);
	}
	return has(request, SWITCH_CORE_DUMP) ? in_kernel(KIND_ILLEGAL_ACCESS, "far_store", 9)
					      : bare_fault();
}

static void the_probe_adds_the_launch_in_a_run_of_its_own(void **state)
{
	struct stage stage;
	const struct cause *cause;

	play_without_trunk(&stage, 1, unchecked_store, 0);
	cause = stage_judgement(&stage, 0)->cause;
	assert_int_equal(cause->line, 9);
	assert_int_equal(VEC_LAST(&cause->frames)->line, 52);
	stage_release(&stage);
}

static struct act unread_dump(struct stage *stage, const struct request *request)
{
	struct act act;

	if (!has(request, SWITCH_CORE_DUMP))
		return bare_fault();
	act = fails(KIND_GPU_ERROR, "GPU core dump");
	act.cause->sticky = true;
	act.cause->kernel = xstrdup("far_store");
	return act;
}

static void an_unread_dump_gives_only_the_kernel(void **state)
{
	struct stage stage;
	const struct cause *cause;

	play_without_trunk(&stage, 1, unread_dump, 0);
	cause = stage_judgement(&stage, 0)->cause;
	assert_string_equal(cause->kernel, "far_store");
	assert_int_equal(cause->kind, KIND_ILLEGAL_ACCESS);
	assert_string_equal(cause->message, "an illegal access");
	stage_release(&stage);
}

static void expect_excuse_unless_variant(script_fn script)
{
	for (int variant = 0; variant < 2; variant++) {
		struct stage stage;

		stage_init(&stage, 1, script);
		stage_give_gpu(&stage);
		stage.variant = variant;
		stage_play(&stage);
		assert_int_equal(stage_judgement(&stage, 0)->verdict,
				 variant ? VERDICT_NEW : VERDICT_BROKEN_ON_TRUNK);
		stage_release(&stage);
	}
}

static void faults_that_look_alike_are_compared_by_their_kernels(void **state)
{
	expect_excuse_unless_variant(silent_store);
}

static void independent_attempts_overlap(void **state)
{
	struct stage stage;

	stage_init(&stage, 2, silent_store);
	stage_give_gpu(&stage);
	stage.resources.trunk = false;
	stage.resources.workers = 16;
	stage_play(&stage);
	assert_int_equal(stage.most_at_once, 6);
	assert_int_equal(stage.reruns, 6);
	stage_release(&stage);
}

/* The tool in `variant` finds the cause; plain reruns fail at the change's rate, trunk never. */
static struct act wrong_sum(struct stage *stage, const struct request *request)
{
	if (request->conditions.tree == TREE_TRUNK && stage->rates[TREE_TRUNK] == 0)
		return passes();
	if ((int)request->conditions.method.tool == stage->variant &&
	    request->conditions.method.tool == TOOL_RACECHECK)
		return in_kernel(KIND_RACE, "rotate", 14);
	if ((int)request->conditions.method.tool == stage->variant && has(request, SWITCH_NO_POOL))
		return in_kernel(KIND_ILLEGAL_ACCESS, "shift_left", 11);
	if (request->purpose != PURPOSE_FIRST && stage->rates[TREE_CHANGE] < 0)
		return passes();
	return at(fails(KIND_ASSERTION, "assert 7.0 == 1.0"), FRAME_PYTHON, "test.py", 40);
}

static void a_sanitizer_explains_a_wrong_result_and_ends_the_ladder(void **state)
{
	for (int tool = TOOL_MEMCHECK; tool <= TOOL_RACECHECK; tool++) {
		struct stage stage;

		play_without_trunk(&stage, 1, wrong_sum, tool);
		assert_int_equal(stage_judgement(&stage, 0)->cause->kind,
				 tool == TOOL_MEMCHECK ? KIND_ILLEGAL_ACCESS : KIND_RACE);
		assert_clue(&stage, 0, "the first run showed only: `assert 7.0 == 1.0`");
		assert_int_equal(stage.by_purpose[PURPOSE_DIAGNOSE], tool == TOOL_MEMCHECK ? 2 : 3);
		stage_release(&stage);
	}
}

static void a_rare_wrong_result_that_is_a_race_needs_the_race_on_trunk(void **state)
{
	for (int on_trunk = 0; on_trunk < 2; on_trunk++) {
		struct stage stage;

		stage_init(&stage, 1, wrong_sum);
		stage_give_gpu(&stage);
		stage.variant = TOOL_RACECHECK;
		stage.rates[TREE_CHANGE] = -1;
		stage.rates[TREE_TRUNK] = on_trunk;
		stage_play(&stage);
		assert_int_equal(stage_judgement(&stage, 0)->cause->kind, KIND_RACE);
		assert_int_equal(stage_judgement(&stage, 0)->verdict,
				 on_trunk ? VERDICT_FLAKY : VERDICT_NEW_FLAKY);
		stage_release(&stage);
	}
}

static void tools_need_a_gpu_and_missing_ones_are_named(void **state)
{
	for (int gpu = 0; gpu < 2; gpu++) {
		struct stage stage;

		stage_init(&stage, 1, wrong_sum);
		stage.variant = TOOL_MEMCHECK;
		stage.resources.gpu = gpu;
		stage_play(&stage);
		assert_int_equal(stage.by_purpose[PURPOSE_DIAGNOSE], 1);
		assert_int_equal((stage.missed_tools >> TOOL_MEMCHECK) & 1, gpu);
		stage_release(&stage);
	}
}

static struct act vanishes(struct stage *stage, const struct request *request)
{
	return has(request, (unsigned)stage->variant) ? passes() : fails(KIND_ASSERTION, "wrong");
}

static void a_failure_that_vanishes_is_narrowed_and_still_fails(void **state)
{
	static const struct {
		int switches;
		const char *clue;
	} rows[] = {
		{SWITCH_NO_CACHE, "passes with caches off: suspect a stale cache entry"},
		{SWITCH_SYNC_LAUNCH,
		 "passes with blocking launches: suspect a missing synchronisation"},
		{SWITCH_SERIAL_COMPILE, "passes with serial compilation: suspect a race"},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct stage stage;

		play_without_trunk(&stage, 1, vanishes, rows[i].switches);
		assert_clue(&stage, 0, rows[i].clue);
		/* The first rung, the classes up to this one, and racecheck. */
		assert_int_equal(stage.by_purpose[PURPOSE_DIAGNOSE], 1 + (i + 1) + 1);
		assert_int_equal(stage_judgement(&stage, 0)->verdict, VERDICT_UNCOMPARED);
		stage_release(&stage);
	}
}

enum change_script {
	POOL_HIDES_IT,
	POOL_UNKNOWN,
	CAPTURE_BREAKS,
	SKIPS,
	SLOWS_DOWN
};

static struct act changes(struct stage *stage, const struct request *request)
{
	if (stage->variant <= POOL_UNKNOWN && has(request, SWITCH_SERIAL_COMPILE))
		return fails(KIND_COMPILE_ERROR, "the real error");
	if (stage->variant == CAPTURE_BREAKS && has(request, SWITCH_SYNC_LAUNCH))
		return fails(KIND_EXCEPTION, "capture is broken");
	if (stage->variant == SKIPS && has(request, SWITCH_NO_CACHE))
		return (struct act){.ending = ENDING_SKIPPED};
	if (stage->variant == SLOWS_DOWN && has(request, SWITCH_NO_CACHE))
		return fails(KIND_TIMEOUT, "too slow");
	if (stage->variant == POOL_UNKNOWN)
		return fails(KIND_EXCEPTION, "the first error");
	return masked(fails(KIND_EXCEPTION, "the first error"));
}

static void another_error_replaces_the_first_only_if_it_was_behind_it(void **state)
{
	static const char *const clues[] = {
		"from the rerun with serial compilation", "from the rerun with serial compilation",
		"fails in another way with blocking launches", "which is not a pass", "too slow"};

	for (int variant = POOL_HIDES_IT; variant <= SLOWS_DOWN; variant++) {
		struct stage stage;

		play_without_trunk(&stage, 1, changes, variant);
		assert_string_equal(stage_judgement(&stage, 0)->cause->message,
				    variant <= POOL_UNKNOWN ? "the real error" : "the first error");
		assert_clue(&stage, 0, clues[variant]);
		stage_release(&stage);
	}
}

static struct act hangs(struct stage *stage, const struct request *request)
{
	return fails(KIND_TIMEOUT,
		     has(request, SWITCH_SYNC_LAUNCH) ? "in the launch" : "in the wait");
}

static void a_hang_that_moves_is_no_other_failure(void **state)
{
	struct stage stage;

	play_without_trunk(&stage, 1, hangs, 0);
	assert_int_equal(stage_judgement(&stage, 0)->clues.len, 0);
	assert_int_equal(stage.reruns, 2);
	stage_release(&stage);
}

static struct act once(struct stage *stage, const struct request *request)
{
	return request->purpose == PURPOSE_FIRST ? bare_fault() : passes();
}

static void a_fault_that_never_recurs_suggests_core_dumps(void **state)
{
	struct stage stage;

	play_without_trunk(&stage, 1, once, 0);
	assert_clue(&stage, 0, "--core-dumps");
	stage_release(&stage);
}

/* On trunk all fail in variant 1, and all but t100 in variant 2. */
static struct act all_fail(struct stage *stage, const struct request *request)
{
	if (request->conditions.tree == TREE_TRUNK &&
	    (!stage->variant || (stage->variant == 2 && request->test == 100)))
		return passes();
	return at(fails(KIND_COMPILE_ERROR, "wrong"), FRAME_PYTHON, "test.py", 1 + request->test);
}

static void many_failures_with_one_cause_cost_about_as_much_as_one(void **state)
{
	struct stage stage;

	stage_init(&stage, 5000, all_fail);
	stage_play(&stage);
	assert_int_equal(stage.by_purpose[PURPOSE_DIAGNOSE], 1);
	assert_in_range(stage.reruns, 11, 51);
	for (int test = 0; test < 5000; test++) {
		assert_int_equal(stage_judgement(&stage, test)->verdict, VERDICT_NEW);
		assert_int_equal(stage_judgement(&stage, test)->group, 0);
	}
	stage_release(&stage);
}

static void an_excuse_needs_each_tests_own_evidence(void **state)
{
	for (int budget = -1; budget < 200; budget += 100) {
		struct stage stage;

		stage_init(&stage, 500, all_fail);
		stage.variant = 2;
		stage.budget = budget;
		stage_play(&stage);
		assert_int_equal(stage_judgement(&stage, 100)->verdict,
				 budget < 0 ? VERDICT_NEW : VERDICT_UNCOMPARED);
		assert_int_equal(stage_judgement(&stage, 400)->verdict,
				 budget < 0 ? VERDICT_BROKEN_ON_TRUNK : VERDICT_UNCOMPARED);
		assert_int_equal(stage_judgement(&stage, 10)->verdict, VERDICT_BROKEN_ON_TRUNK);
		/* Two runs of trunk alone and one in order, as these cannot share a process. */
		assert_in_range(stage.reruns, 1, 1600);
		stage_release(&stage);
	}
}

/* One kernel is at fault, or in variant 1 a different one in odd tests. */
static struct act many_faults(struct stage *stage, const struct request *request)
{
	int odd = stage->variant && request->test % 2;

	if (has(request, SWITCH_CORE_DUMP))
		return in_kernel(KIND_ILLEGAL_ACCESS, odd ? "odd" : "even", 9 + odd);
	return bare_fault();
}

static void a_diagnosis_is_shared_only_when_the_sample_agrees(void **state)
{
	for (int variant = 0; variant < 2; variant++) {
		struct stage stage;

		play_without_trunk(&stage, 100, many_faults, variant);
		assert_string_equal(stage_judgement(&stage, 1)->cause->kernel,
				    variant ? "odd" : "even");
		assert_int_equal(stage_judgement(&stage, 71)->cause->kernel != NULL, !variant);
		assert_int_equal(stage_judgement(&stage, 0)->group ==
					 stage_judgement(&stage, 1)->group,
				 !variant);
		assert_int_equal(stage.reruns, 5 * 4);
		stage_release(&stage);
	}
}

static struct act each_its_own(struct stage *stage, const struct request *request)
{
	return fails(KIND_ASSERTION, stage->run->tests.items[request->test]->name);
}

static void the_first_causes_are_rerun_whatever_the_budget(void **state)
{
	struct stage stage;

	stage_init(&stage, 20, each_its_own);
	stage_give_gpu(&stage);
	stage.budget = 0;
	stage_play(&stage);
	assert_int_equal(stage.by_purpose[PURPOSE_CONFIRM], 3);
	assert_int_equal(stage.by_purpose[PURPOSE_DIAGNOSE], 3);
	assert_int_equal(stage.reruns, 6);
	assert_clue(&stage, 19,
		    "the time budget left out unchanged reruns, runs on trunk, a diagnostic rerun");
	stage_release(&stage);
}

/* The host notices at another line on trunk. In variant 1 the launch is another one too. */
static struct act noticed_late(struct stage *stage, const struct request *request)
{
	bool on_trunk = request->conditions.tree == TREE_TRUNK,
	     blocking = has(request, SWITCH_SYNC_LAUNCH);
	const char *launch = on_trunk && stage->variant ? "scatter(b)" : "gather(a)";
	const char *source = blocking ? launch : on_trunk ? "a * 2" : "a.item()";
	struct act act = at(fails(KIND_ILLEGAL_ACCESS, blocking ? "at the launch" : source),
			    FRAME_PYTHON, "test.py", 29);

	act.cause->frames.items[0].source = xstrdup(source);
	act.cause->sticky = true;
	return blocking ? act : masked(act);
}

static void a_fault_is_compared_by_its_launch_and_not_by_where_it_surfaced(void **state)
{
	expect_excuse_unless_variant(noticed_late);
}

static void trunk_waits_for_the_first_pass(void **state)
{
	struct stage stage;

	stage_init(&stage, 1, each_its_own);
	stage.resources.first_pass_done = false;
	stage_play(&stage);
	assert_int_equal(stage.by_side[TREE_CHANGE], 2);
	assert_int_equal(stage.by_side[TREE_TRUNK], 0);
	stage_release(&stage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fault_gets_the_dumps_line_and_the_blocking_runs_stack),
		cmocka_unit_test(the_probe_adds_the_launch_in_a_run_of_its_own),
		cmocka_unit_test(an_unread_dump_gives_only_the_kernel),
		cmocka_unit_test(a_hang_that_moves_is_no_other_failure),
		cmocka_unit_test(faults_that_look_alike_are_compared_by_their_kernels),
		cmocka_unit_test(a_fault_is_compared_by_its_launch_and_not_by_where_it_surfaced),
		cmocka_unit_test(independent_attempts_overlap),
		cmocka_unit_test(a_sanitizer_explains_a_wrong_result_and_ends_the_ladder),
		cmocka_unit_test(a_rare_wrong_result_that_is_a_race_needs_the_race_on_trunk),
		cmocka_unit_test(tools_need_a_gpu_and_missing_ones_are_named),
		cmocka_unit_test(a_failure_that_vanishes_is_narrowed_and_still_fails),
		cmocka_unit_test(another_error_replaces_the_first_only_if_it_was_behind_it),
		cmocka_unit_test(a_fault_that_never_recurs_suggests_core_dumps),
		cmocka_unit_test(many_failures_with_one_cause_cost_about_as_much_as_one),
		cmocka_unit_test(an_excuse_needs_each_tests_own_evidence),
		cmocka_unit_test(a_diagnosis_is_shared_only_when_the_sample_agrees),
		cmocka_unit_test(the_first_causes_are_rerun_whatever_the_budget),
		cmocka_unit_test(trunk_waits_for_the_first_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
