/* What reruns show to be noise in a message, and what they show to be a difference. */
#include "support/unit.h"

#include "diagnose/failure.h"
#include "model/likeness.h"

enum {
	RUNS = 5
};

#define RAISED(error)                                                                              \
	"Traceback (most recent call last):\n  File \"t.py\", line 3, in test_a\n    go()\n"       \
	"RuntimeError: " error "\n"
#define ASSERTED(source, error)                                                                    \
	"    def test_a():\n>       " source "\nE       " error "\n\nt.py:7: AssertionError\n"
#define NEAR "a.cc:3: Failure\nThe difference between got and want is @, which exceeds 1e-6\n"
#define UNEQUAL(one, first, other, second)                                                         \
	"a.cc:3: Failure\nExpected equality of these values:\n  " one "\n    Which is: " first     \
	"\n  " other "\n    Which is: " second "\n"
#define EXPLAINED(line) "\nE        +  where " line
#define CHILD(fields, said)                                                                        \
	ASSERTED("assert 'OK' in child.stdout",                                                    \
		 "assert 'OK' in ''" EXPLAINED("'' = CompletedProcess(args=['a'], " fields         \
					       ").stdout") EXPLAINED("a child said last: " said))

static struct stacks *stacks;

/* Each run's text stands for the @ in `report`. They are parted by |, and start over at the end. */
struct pair {
	const char *what, *report, *here, *trunk;
};

static struct cause *cause_with(const char *report, struct span text)
{
	const char *at = strchr(report, '@');
	char *filled = xasprintf("%.*s%.*s%s", (int)(at - report), report, SPAN_ARGS(text), at + 1);
	struct cause *cause = failure_cause(
		stacks, &(struct failure){.ending = ENDING_FAILED, .report = span_of(filled)});

	free(filled);
	return cause;
}

/* As the first release stored it. */
static void forget_wording(struct cause *cause)
{
	VEC_EACH (mark, &cause->marks) {
		string_replace(&mark->site, NULL);
		strvec_release(&mark->texts);
	}
}

/* That of the failure here for which trunk accounts least. */
static enum likeness likeness_of(const struct pair *pair, int runs, bool released)
{
	struct samples *samples = samples_new();
	struct cause *causes[2][RUNS];
	enum likeness worst = LIKENESS_SAME;

	for (int tree = TREE_CHANGE; tree <= TREE_TRUNK; tree++) {
		struct span rest = {0}, text;

		for (int run = 0; run < runs; run++) {
			rest = rest.len ? rest : span_of(tree ? pair->trunk : pair->here);
			span_split(&rest, '|', &text);
			causes[tree][run] = cause_with(pair->report, text);
			if (released && tree == TREE_TRUNK)
				forget_wording(causes[tree][run]);
			samples_add(samples, tree, causes[tree][run], 1);
		}
	}
	for (int here = 0; here < runs; here++) {
		enum likeness best = LIKENESS_DIFFERENT;

		for (int trunk = 0; trunk < runs; trunk++) {
			enum likeness found = samples_compare(samples, causes[TREE_CHANGE][here],
							      causes[TREE_TRUNK][trunk], NULL);

			best = MAX(best, found);
		}
		worst = MIN(worst, best);
	}
	samples_free(samples);
	for (int run = 0; run < runs; run++) {
		cause_free(causes[TREE_CHANGE][run]);
		cause_free(causes[TREE_TRUNK][run]);
	}
	return worst;
}

static void expect_all(const struct pair *pairs, size_t count, int runs, bool released,
		       enum likeness expected)
{
	int wrong = 0;

	for (size_t i = 0; i < count; i++) {
		enum likeness found = likeness_of(&pairs[i], runs, released);

		if (found != expected)
			print_error("%s: likeness %d\n", pairs[i].what, found);
		wrong += found != expected;
	}
	assert_int_equal(wrong, 0);
}

static void what_varies_between_reruns_is_noise(void **state)
{
	static const struct pair pairs[] = {
		{"a random name", RAISED("cannot load ckpt_@.pt"), "ab|k_x|zz9|q|w-e",
		 "p0|rt|y_u|io|as"},
		{"one of three kernels", RAISED("no kernel '@'"), "add|mul|sub", "mul|add"},
		{"an index", RAISED("wrong at index @"), "3|400|77|212|9", "500|31|160|8|333"},
		{"ids from far apart", RAISED("job @ is lost"), "311|312|315|316|319",
		 "52011|52012|52014|52015|52018"},
		{"values", RAISED("bad logits [@]"), "0.5, -1.|2.5, 0.1|-0.3, 0.2",
		 "1.1, 1.2|-0.7, 0.4"},
		{"runs that share a seed", ASSERTED("assert x > 2", "assert @ > 2"),
		 "0.5|0.5|0.5|0.5|0.6", "0.8|0.8|0.8|0.8|0.9"},
		{"errors that overlap", NEAR, "0.2|0.9|0.4", "0.1|0.3|0.25"},
	};

	expect_all(pairs, COUNT_OF(pairs), RUNS, false, LIKENESS_SAME);
}

static void what_describes_the_day_or_the_machine_is_no_difference(void **state)
{
	static const struct pair pairs[] = {
		{"a date", RAISED("expired @"), "Tue Mar  4 12:30:01 2025",
		 "Mon Feb 24 09:00:00 2025"},
		{"an ISO date", RAISED("no file out_@.csv"), "2025-03-04", "2025-02-24"},
		{"a Unix time", RAISED("stale since @"), "1741091401", "1740387612"},
		{"a pod", RAISED("cannot reach @"), "ci-x7kq2", "ci-b9mzt"},
		{"a node", RAISED("lost @"), "gpu-node-07", "gpu-node-12"},
		{"an address", RAISED("connect to @ failed"), "10.0.3.7:29500", "10.0.9.21:29511"},
		{"a version", RAISED("unsupported in @"), "2.6.0.dev20250304+cu124", "2.5.1"},
		{"a described commit", RAISED("mylib @ has no CUDA"), "v1.0-3-g42a5db3",
		 "v1.0-2-g1859701"},
		{"a device", RAISED("found @"), "cuda:3 and GPU 3", "cuda:0 and GPU 0"},
		{"a line", RAISED("at @"), "\"ops.cpp\":120", "\"ops.cpp\":97"},
		{"free memory", RAISED("of which @ is free"), "1.5 GiB", "12.00 MiB"},
		{"a set", RAISED("missing: @"), "q_proj, gate, norm", "norm, q_proj, gate"},
		{"where a child's repr is cut",
		 CHILD("returncode=1, stderr='Tra...@\\n'", "KeyError: 3"), "or: 3", "Error: 3"},
		{"other quotes", ASSERTED("assert f() == @", "assert 'y' == 'x'"), "\"x\"", "'x'"},
	};

	expect_all(pairs, COUNT_OF(pairs), RUNS, false, LIKENESS_SAME);
}

static void a_measure_may_be_no_worse(void **state)
{
	static const struct pair pairs[] = {
		{"a smaller error", NEAR, "0.01", "0.5"},
		{"rounding", NEAR, "0.002", "0.001"},
		{"a better score", ASSERTED("assert f1 >= 0.75", "assert @ >= 0.75"), "0.7", "0.4"},
		{"an error in own words", RAISED("loss diverged by @"), "0.02", "0.5"},
		{"fewer wrong", RAISED("@ of 1000 rows are wrong"), "3", "70"},
		{"a lower count", UNEQUAL("mismatches", "@", "kOk", "0"), "3", "70"},
		{"rows", ASSERTED("assert rows.all()[0] == 'b'", "assert '@' == 'b'"), "a", "a"},
		{"nearer", ASSERTED("assert found == 10", "assert @ == 10"), "9", "4"},
	};

	expect_all(pairs, COUNT_OF(pairs), RUNS, false, LIKENESS_SAME);
}

static const struct pair steady_differences[] = {
	{"other dimensions", RAISED("shapes (1024,@) and (1024,4096)"), "1024", "4097"},
	{"another case", RAISED("MUL_MAT(m=@,n=1) is wrong"), "4096", "2048"},
	{"a temporary file", RAISED("no /tmp/x/@"), "config.json", "lora.bin"},
	{"a collapse", ASSERTED("assert f1 >= 0.75", "assert @ >= 0.75"), "0.4", "0.7"},
	{"a score in own words", RAISED("accuracy is @"), "0.10", "0.89"},
	{"an error in own words", RAISED("loss diverged by @"), "0.5", "0.1"},
	{"more wrong", RAISED("@ of 1000 rows are wrong"), "70", "30"},
	{"a larger request", RAISED("Tried to allocate @"), "8.00 GiB", "900.00 MiB"},
	{"a status", ASSERTED("assert get() == 200", "assert @ == 200"), "404", "500"},
	{"a shape", ASSERTED("assert x.shape[0] == 4", "assert @ == 4"), "3", "6"},
	{"another round", ASSERTED("assert got == want", "assert @"), "7.2 == 7.0", "1.5 == 1.0"},
};

static void what_is_steady_on_each_side_is_a_difference(void **state)
{
	static const struct pair pairs[] = {
		{"a word beside noise", RAISED("no @"), "lora_a|lora_b|lora_c",
		 "ckpt_x|ckpt_y|ckpt_z"},
		{"more wrong, below an explanation",
		 ASSERTED("assert (x == 0).all()",
			  "assert False" EXPLAINED("all = array([1, ..., 0]) == 0.all")
				  EXPLAINED("@ of 900 elements differ, by up to 1.00000")),
		 "700", "1"},
		{"a child's error", CHILD("returncode=1", "@: in src/k.cu"), "IndexError",
		 "KeyError"},
		{"an error's number", UNEQUAL("Launch()", "@", "cudaSuccess", "0"), "700", "801"},
		{"a result", ASSERTED("assert launch() == 0", "assert @ == 0"), "2", "700"},
		{"not the error that was wanted", UNEQUAL("err", "@", "kInvalid", "1"), "2", "700"},
		{"another size", RAISED("no kernel gemm_g@"), "1024128", "2048064"},
		{"other types", RAISED("no kernel gemm_@"), "bf16bf16", "bf16f32f"},
		{"swapped words", RAISED("expected @"), "half, got float", "float, got half"},
		{"a second message", RAISED("the input is @"), "empty|corrupt", "empty"},
		{"a second case", RAISED("wrong at n=@"), "65536|1024", "65536"},
		{"ranges far apart", NEAR, "0.8|0.9|0.7", "0.11|0.2|0.15"},
		{"one gross error", NEAR, "0.1|0.2|500.0", "0.11|0.2|0.15"},
		{"noisy scores", ASSERTED("assert psnr > 30", "assert @ > 30"), "11.1|11.4",
		 "29.2|29.5"},
	};

	expect_all(pairs, COUNT_OF(pairs), RUNS, false, LIKENESS_DIFFERENT);
	expect_all(steady_differences, COUNT_OF(steady_differences), RUNS, false,
		   LIKENESS_DIFFERENT);
}

static void what_is_not_shown_is_unsure(void **state)
{
	static const struct pair unmeasured[] = {
		{"arrays", ASSERTED("self.assertTrue(allclose(f(x), y))", "AssertionError: @"),
		 "False is not true", "False is not true"},
		{"elements", ASSERTED("self.assertTrue((f(x) == y).all())", "AssertionError: @"),
		 "False is not true", "False is not true"},
		{"a hidden value", ASSERTED("assert got == want", "assert {'password': '@'} == {}"),
		 "p%40ss/word", "localhost"},
		{"one in escaped quotes",
		 UNEQUAL("got", "\"{\\\"password\\\":\\\"@\\\"}\"", "want", "\"{}\""),
		 "p%40ss/word", "localhost"},
		{"a generator", ASSERTED("assert all(abs(a - 1) < 0.1 for a in out)", "assert @"),
		 "False", "False"},
		{"cut vectors", UNEQUAL("got", "{ 7, @, ... }", "want", "{ 7, 7, ... }"), "7", "7"},
	};
	static const struct pair visible = {
		"a vector that differs early",
		UNEQUAL("got", "{ 7, @, ... }", "want", "{ 7, 7, ... }"), "6", "6"};

	expect_all(steady_differences, 2, 1, false, LIKENESS_UNSURE);
	expect_all(unmeasured, COUNT_OF(unmeasured), RUNS, false, LIKENESS_UNSURE);
	expect_all(&visible, 1, RUNS, false, LIKENESS_SAME);
}

static void a_record_of_the_first_release_excuses_only_its_like(void **state)
{
	static const struct pair alike[] = {
		{"the same", RAISED("shapes (2,@)"), "3", "3"},
		{"noise", RAISED("no answer on port @"), "40001|51234", "33333"},
		{"a smaller error", NEAR, "0.01", "0.5"},
	};

	expect_all(alike, COUNT_OF(alike), RUNS, true, LIKENESS_SAME);
	for (size_t i = 0; i < COUNT_OF(steady_differences); i++)
		if (likeness_of(&steady_differences[i], RUNS, true) > LIKENESS_UNKNOWN)
			fail_msg("%s", steady_differences[i].what);
}

static void a_childs_bare_status_is_vague_in_any_words(void **state)
{
	static const struct {
		const char *message;
		bool vague;
	} rows[] = {
		{"process 0 terminated with exit code 1", true},
		{"Rank 2 died (signal SIGKILL), see the logs for details", true},
		{"trainer failed, returncode=3", true},
		{"the command returned non-zero 2\n  stdout: b''\n  stderr: b''", true},
		{"worker exit codes: [0, 1]", true},
		{"nvidia-smi exited with 9: no devices were found", false},
		{"expected 1 process, found 2", false},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cause *cause = cause_with(RAISED("@"), span_of(rows[i].message));

		if (cause->vague != rows[i].vague)
			fail_msg("%s", rows[i].message);
		cause_free(cause);
	}
}

static void only_nan_and_errors_far_beyond_rounding_are_gross(void **state)
{
	static const struct {
		const char *compared;
		bool gross;
	} rows[] = {
		{"nan < 0.001", true},  {"7.5 < 0.001", true},   {"0.002 < 0.001", false},
		{"0.1 >= 0.95", true},  {"0.9 >= 0.95", false},  {"0.01 > 0.05", false},
		{"0 == 4096", true},    {"4095 == 4096", false}, {"0 == 1", false},
		{"180.5 < 100", false},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cause *cause =
			cause_with(ASSERTED("assert ok", "assert @"), span_of(rows[i].compared));

		if (cause_is_gross(cause) != rows[i].gross)
			fail_msg("%s", rows[i].compared);
		cause_free(cause);
	}
}

static void so_is_a_failed_check_for_nan_that_prints_none(void **state)
{
	static const struct {
		const char *log, *said;
		bool gross;
	} rows[] = {
		{ASSERTED("assert not torch.isnan(out).any()", "@"), "assert not tensor(True)",
		 true},
		{ASSERTED("assert out.isnan().sum() == 0", "@"), "assert 3 == 0", true},
		{ASSERTED("self.assertTrue(np.isfinite(out).all())", "AssertionError: @"),
		 "np.False_ is not true", true},
		{RAISED("@"), "invalid value encountered in sqrt", true},
		{RAISED("@"), "array must not contain infs or NaNs", true},
		{ASSERTED("assert error[~isnan(y)].max() < 0.001", "@"), "assert 0.002 < 0.001",
		 false},
		{ASSERTED("assert same(x, y, equal_nan=True)", "@"), "assert False", false},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cause *cause = cause_with(rows[i].log, span_of(rows[i].said));

		if (cause_is_gross(cause) != rows[i].gross)
			fail_msg("%s", rows[i].log);
		cause_free(cause);
	}
}

static struct cause *cause_of_pieces(const char *order)
{
	static const char *const pieces[] = {
		"Traceback (most recent call last):\n",
		"  File \"a.py\", line 9, in main\n    step()\n",
		"  File \"a.py\", line 3, in step\n    assert x == 4\n", "AssertionError: got 3\n"};
	struct buf output = {0};
	struct cause *cause;

	for (; *order; order++)
		buf_puts(&output, pieces[*order - '0']);
	cause = failure_cause(stacks, &(struct failure){.ending = ENDING_FAILED,
							.output = buf_span(&output),
							.opaque = true});
	buf_release(&output);
	return cause;
}

static void ranks_that_print_at_once_fail_as_those_that_take_turns(void **state)
{
	static const char *const orders[] = {"00123123", "00112233", "01021323",
					     "01203123", "00121323", "01201233"};
	struct cause *in_turn = cause_of_pieces("01230123");

	for (size_t i = 0; i < COUNT_OF(orders); i++) {
		struct cause *mixed = cause_of_pieces(orders[i]);

		if (!cause_excused_by(mixed, in_turn) || !cause_excused_by(in_turn, mixed))
			fail_msg("%s", orders[i]);
		cause_free(mixed);
	}
	cause_free(in_turn);
}

static int set_up(void **state)
{
	return stacks_load(&stacks, NULL, NULL);
}

static int tear_down(void **state)
{
	stacks_free(stacks);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_varies_between_reruns_is_noise),
		cmocka_unit_test(what_describes_the_day_or_the_machine_is_no_difference),
		cmocka_unit_test(a_measure_may_be_no_worse),
		cmocka_unit_test(what_is_steady_on_each_side_is_a_difference),
		cmocka_unit_test(what_is_not_shown_is_unsure),
		cmocka_unit_test(a_record_of_the_first_release_excuses_only_its_like),
		cmocka_unit_test(a_childs_bare_status_is_vague_in_any_words),
		cmocka_unit_test(only_nan_and_errors_far_beyond_rounding_are_gross),
		cmocka_unit_test(so_is_a_failed_check_for_nan_that_prints_none),
		cmocka_unit_test(ranks_that_print_at_once_fail_as_those_that_take_turns),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
