/* failure_cause: what it concludes, and above all which two failures it takes for the same. */
#include "support/unit.h"

#include "base/files.h"
#include "base/secrets.h"
#include "diagnose/failure.h"
#include "diagnose/frames.h"

#include <signal.h>

#define PY(root, line, source, error)                                                              \
	"Traceback (most recent call last):\n  File \"" root "/t.py\", line " #line                \
	", in test_a\n    " source "\n" error "\n"
#define PYTEST(source, error, type)                                                                \
	"    def test_a():\n>       " source "\nE       " error "\n\nt.py:7: " type "\n"
#define CHECK(values) PYTEST("assert ok", "assert " values, "AssertionError")
#define GREATER(value) "a.cc:3: Failure\nExpected: (x) > (.99), actual: " value " vs 0.99\n"
#define HELPER(call)                                                                               \
	"t.py:9: in test_a\n    " call "\nt.py:3: in check\n    assert a == b\nE   assert 1 == "   \
	"2\n"
#define EQUAL(line, expression, value)                                                             \
	"a.cc:" #line ": Failure\nExpected equality of these values:\n  " expression               \
	"\n    Which is: " value "\n  4\n"
#define CLOSE(difference)                                                                          \
	PYTEST("assert_close(a, b)",                                                               \
	       "AssertionError: Tensor-likes are not close!\nE       \n"                           \
	       "E       Greatest absolute difference: " difference                                 \
	       " at index (9, 2) (up to 0.002 allowed)",                                           \
	       "AssertionError")
#define STACK(title, line, function)                                                               \
	title "Current thread 0x00007f (most recent call first):\n  File \"t.py\", line " #line    \
	      " in " function "\n"
#define SEGFAULT "Fatal Python error: Segmentation fault\n\n"
#define KERNEL_ASSERT(kernel, thread)                                                              \
	"k.cu:10: void " kernel "(int): block: [0,0,0], thread: [" #thread                         \
	",0,0] Assertion `i < n` failed.\n"
#define INNER(name, expression)                                                                    \
	"[ RUN      ] " name "\n" EQUAL(5, expression, "3") "[  FAILED  ] " name " (1 ms)\n"
#define SEGMENTS(first, second)                                                                    \
	PY("", 1, "run()",                                                                         \
	   "RuntimeError: Detected exception while compiling fusion segments in parallel.\n\n"     \
	   "Error from segmentation group 1: " first                                               \
	   "\n\nError from segmentation group 2: " second)

struct sample {
	const char *report, *output, *root;
	enum ending ending;
	int status, gpu_error;
	bool opaque, truncated, outside_tests;
};

#define REPORT(text)                                                                               \
	{                                                                                          \
		.report = (text)                                                                   \
	}
#define OPAQUE(text)                                                                               \
	{                                                                                          \
		.output = (text), .opaque = true, .status = 1 << 8                                 \
	}
#define CRASH(text)                                                                                \
	{                                                                                          \
		.output = (text), .ending = ENDING_CRASHED, .status = SIGSEGV                      \
	}
#define HANG(text)                                                                                 \
	{                                                                                          \
		.output = (text), .ending = ENDING_TIMED_OUT                                       \
	}
#define FENCE(text, code)                                                                          \
	{                                                                                          \
		.output = (text), .ending = ENDING_GPU_FAULT, .gpu_error = (code)                  \
	}
#define NOTICED(source)                                                                            \
	{                                                                                          \
		.report = PY("", 3, source,                                                        \
			     "RuntimeError: CUDA error: device-side assert triggered\nCUDA "       \
			     "kernel errors might be asynchronously reported"),                    \
		.output = KERNEL_ASSERT("pick", 1), .gpu_error = 710                               \
	}

static struct stacks *stacks;

static struct cause *cause_of(struct sample sample)
{
	return failure_cause(
		stacks, &(struct failure){.ending = sample.ending ? sample.ending : ENDING_FAILED,
					  .wait_status = sample.status,
					  .gpu_error = sample.gpu_error,
					  .timeout = 30,
					  .report = span_of(sample.report),
					  .output = span_of(sample.output),
					  .opaque = sample.opaque,
					  .outside_tests = sample.outside_tests,
					  .truncated = sample.truncated,
					  .root = sample.root});
}

struct pair {
	const char *what;
	struct sample here, trunk;
};

static void check_pairs(const struct pair *pairs, size_t count, bool excused)
{
	for (size_t i = 0; i < count; i++) {
		struct cause *here = cause_of(pairs[i].here), *trunk = cause_of(pairs[i].trunk);

		if (here->vague || trunk->vague || cause_excused_by(here, trunk) != excused)
			fail_msg("%s:\n%s (vague: %d)\n%s (vague: %d)", pairs[i].what,
				 here->marks.items[0].signature, here->vague,
				 trunk->marks.items[0].signature, trunk->vague);
		cause_free(here);
		cause_free(trunk);
	}
}

static void a_failed_check_does_not_account_for_a_death_after_it(void **state)
{
	static const int statuses[] = {SIGABRT, 0, 1 << 8};

	for (size_t i = 0; i < COUNT_OF(statuses); i++) {
		struct sample dies = {.output = EQUAL(5, "f()", "3"),
				      .ending = ENDING_CRASHED,
				      .status = statuses[i]};
		struct cause *cause = cause_of(dies);

		check_pairs(&(struct pair){"trunk lives on", dies, REPORT(EQUAL(5, "f()", "3"))}, 1,
			    false);
		check_pairs(&(struct pair){"both die", dies, dies}, 1, true);
		assert_int_equal(cause_is_severe(cause), statuses[i] == SIGABRT);
		cause_free(cause);
	}
}

static void the_same_failure_is_excused(void **state)
{
	static const struct pair pairs[] = {
		{"another checkout and shifted lines",
		 {.report = PY("/tmp/my tree", 3, "load()", "OSError: no /tmp/my tree/data/a.bin"),
		  .root = "/tmp/my tree"},
		 {.report = PY("/ci/trunk", 9, "load()", "OSError: no /ci/trunk/data/a.bin"),
		  .root = "/ci/trunk"}},
		{"addresses, process ids, temporary paths, timings and sizes",
		 REPORT(PY("", 3, "go()",
			   "OSError: <A at 0x7f10> pid 41 /tmp/tmpab_1x/q.so 1.5 s 512 MiB "
			   "3f2a9c1e-0b1d-4c6e-9a7f-1234567890ab job_81723")),
		 REPORT(PY("", 3, "go()",
			   "OSError: <A at 0x55aa00> pid 70211 /tmp/tmpzz9/r.so 80ms 1.75 GiB "
			   "aaaa9c1e-ffff-4c6e-9a7f-abcdefabcdef job_1002"))},
		{"with and without the type",
		 REPORT(PYTEST("assert a == 2", "assert 1 == 2", "AssertionError")),
		 REPORT(PYTEST("assert a == 2", "AssertionError: assert 1 == 2",
			       "AssertionError"))},
		{"the framework's own printing",
		 {.report = EQUAL(5, "f(1)", "3"), .output = INNER("A.x", "f(1)")},
		 REPORT(EQUAL(5, "f(1)", "3"))},
		{"more tests that pass", OPAQUE("FAIL: blur\n9 passed, 1 failed\n"),
		 OPAQUE("FAIL: blur\n3 passed, 1 failed\n")},
		{"a measured value", REPORT(CLOSE("0.03")), REPORT(CLOSE("0.011"))},
		{"a smaller error", REPORT(CLOSE("1e-05")), REPORT(CLOSE("0.011"))},
		{"a shifted check", REPORT(EQUAL(5, "f(1)", "3")), REPORT(EQUAL(50, "f(1)", "2"))},
		{"one check fewer", REPORT(EQUAL(5, "f(1)", "3")),
		 REPORT(EQUAL(5, "f(1)", "3") EQUAL(6, "g()", "3"))},
		{"harmless output",
		 {.report = EQUAL(5, "f(1)", "3"), .output = "CUDA error: out of memory\n"},
		 REPORT(EQUAL(5, "f(1)", "3"))},
		{"a crash", CRASH(STACK(SEGFAULT, 4, "walk")), CRASH(STACK(SEGFAULT, 8, "walk"))},
		{"a hang", HANG(STACK("", 4, "spin")), HANG(STACK("", 8, "spin"))},
		{"other GPU threads", FENCE(KERNEL_ASSERT("pick", 1) KERNEL_ASSERT("pick", 2), 710),
		 FENCE(KERNEL_ASSERT("pick", 7), 710)},
		{"where the host noticed a device assert", NOTICED("b = a * 2"),
		 NOTICED("assert b.sum().item()")},
		{"a device assert that only the fence noticed", NOTICED("b = a * 2"),
		 FENCE(KERNEL_ASSERT("pick", 7), 710)},
		{"a follow-on error of a device assert",
		 {.report = PY("", 3, "mm()",
			       "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"),
		  .output = KERNEL_ASSERT("pick", 1),
		  .gpu_error = 710},
		 NOTICED("b = a * 2")},
		{"segments in another order", REPORT(SEGMENTS("no vector", "bad merge")),
		 REPORT(SEGMENTS("bad merge", "no vector"))},
		{"the same inner tests", OPAQUE(INNER("A.x", "f(1)") INNER("A.y", "g()")),
		 OPAQUE(INNER("A.x", "f(1)") INNER("A.y", "g()"))},
		{"a script's own words", OPAQUE("FAIL: blur took 1.25 s\n"),
		 OPAQUE("FAIL: blur took 0.5 s\n")},
		{"a small process id", OPAQUE("error: pid 41 has no input\n"),
		 OPAQUE("error: pid 412 has no input\n")},
		{"the first of two checks mended", REPORT(EQUAL(6, "g()", "3")),
		 REPORT(EQUAL(5, "f(1)", "3") EQUAL(6, "g()", "3"))},
		{"an object's bytes",
		 REPORT(EQUAL(5, "a", "8-byte object <E0-69 37-02 F1-55 00-00>")),
		 REPORT(EQUAL(5, "a", "8-byte object <68-E9 FD-E1 FD-7F 00-00>"))},
		{"a set in another order", REPORT(PY("", 3, "go()", "OSError: no {'a', 'b c'}")),
		 REPORT(PY("", 3, "go()", "OSError: no {'b c', 'a'}"))},
		{"a shortened path", REPORT(CHECK("'/home/runner...long_name.txt' == 'x'")),
		 REPORT(CHECK("'/tmp/trunk/w...long_name.txt' == 'x'"))},
		{"a score", REPORT(CHECK("0.97 >= 0.99")), REPORT(CHECK("0.989 >= 0.999"))},
		{"a report in no known format", REPORT("the golden image differs"),
		 REPORT("the golden image differs")},
	};

	check_pairs(pairs, COUNT_OF(pairs), true);
}

static void another_failure_is_not_excused(void **state)
{
	static const struct pair pairs[] = {
		{"the type", REPORT(PY("", 3, "go()", "KeyError: x")),
		 REPORT(PY("", 3, "go()", "ValueError: x"))},
		{"the words", REPORT(PY("", 3, "go()", "TypeError: float16")),
		 REPORT(PY("", 3, "go()", "TypeError: float32"))},
		{"a later line of the message", REPORT(PY("", 3, "go()", "OSError: bad\nno disk")),
		 REPORT(PY("", 3, "go()", "OSError: bad\nno net"))},
		{"an error code", REPORT(PY("", 3, "go()", "OSError: errno 1")),
		 REPORT(PY("", 3, "go()", "OSError: errno 2"))},
		{"the assertion",
		 REPORT(PYTEST("assert f(1) == 2", "assert 1 == 2", "AssertionError")),
		 REPORT(PYTEST("assert f(2) == 2", "assert 1 == 2", "AssertionError"))},
		{"the helper's caller", REPORT(HELPER("check(x, 1)")),
		 REPORT(HELPER("check(y, 1)"))},
		{"NaN", REPORT(CLOSE("nan")), REPORT(CLOSE("0.011"))},
		{"NaN for infinity", REPORT(CLOSE("nan")), REPORT(CLOSE("inf"))},
		{"a tenfold error", REPORT(CLOSE("0.2")), REPORT(CLOSE("0.011"))},
		{"a tenfold error in a bare assert",
		 REPORT(PYTEST("assert e < 0.001", "assert 0.5 < 0.001", "AssertionError")),
		 REPORT(PYTEST("assert e < 0.001", "assert 0.002 < 0.001", "AssertionError"))},
		{"a tenfold difference", REPORT(EQUAL(5, "f(1)", "400")),
		 REPORT(EQUAL(5, "f(1)", "3"))},
		{"a tenfold error in own words",
		 REPORT(PY("", 3, "go()", "ValueError: max error 0.9")),
		 REPORT(PY("", 3, "go()", "ValueError: max error 0.002"))},
		{"a tenfold error on the right", REPORT(CHECK("0.001 > 0.5")),
		 REPORT(CHECK("0.001 > 0.002"))},
		{"a score that collapses", REPORT(CHECK("0.1 >= 0.99")),
		 REPORT(CHECK("0.989 >= 0.99"))},
		{"the same in GoogleTest", REPORT(GREATER("0.1")), REPORT(GREATER("0.989"))},
		{"a tenfold error in a list",
		 REPORT(EQUAL(5, "a", "{ 1, 50 }\n    Which is: { 1, 2 }")),
		 REPORT(EQUAL(5, "a", "{ 1, 2.5 }\n    Which is: { 1, 2 }"))},
		{"a list's length", REPORT(EQUAL(5, "a", "{ 1 }\n    Which is: { 1, 2 }")),
		 REPORT(EQUAL(5, "a", "{ 1, 3 }\n    Which is: { 1, 2 }"))},
		{"a tenfold error in a matcher",
		 REPORT(EQUAL(5, "a", "x") "  Actual: 1.5, which is 0.5 from 1\n"),
		 REPORT(EQUAL(5, "a", "x") "  Actual: 1.01, which is 0.01 from 1\n")},
		{"a tenfold error in a script", OPAQUE("FAIL: blur off by 5.0\n"),
		 OPAQUE("FAIL: blur off by 0.01\n")},
		{"an enum", REPORT(EQUAL(5, "a", "4-byte object <01-00 00-00>")),
		 REPORT(EQUAL(5, "a", "4-byte object <02-00 00-00>"))},
		{"a library's error number", REPORT(PY("", 3, "go()", "OSError: NVML error 8")),
		 REPORT(PY("", 3, "go()", "OSError: NVML error 3"))},
		{"a streamed message", REPORT("a.cc:3: Failure\nFailed\nno disk\n"),
		 REPORT("a.cc:3: Failure\nFailed\nno net\n")},
		{"a second kernel", FENCE(KERNEL_ASSERT("k1", 1) KERNEL_ASSERT("k2", 1), 710),
		 FENCE(KERNEL_ASSERT("k1", 1), 710)},
		{"the scope", REPORT(EQUAL(5, "f()", "3") "Google Test trace:\na.cc:2: n=1\n"),
		 REPORT(EQUAL(5, "f()", "3") "Google Test trace:\na.cc:2: n=2\n")},
		{"a failure that is only counted", OPAQUE("FAIL: blur\n3 passed, 2 failed\n"),
		 OPAQUE("FAIL: blur\n3 passed, 1 failed\n")},
		{"the expression", REPORT(EQUAL(5, "f(1)", "3")), REPORT(EQUAL(5, "f(2)", "3"))},
		{"an extra check", REPORT(EQUAL(5, "f(1)", "3") EQUAL(6, "g()", "3")),
		 REPORT(EQUAL(5, "f(1)", "3"))},
		{"the same check once more", REPORT(EQUAL(5, "f(1)", "3") EQUAL(6, "f(1)", "3")),
		 REPORT(EQUAL(5, "f(1)", "3"))},
		{"another subtest",
		 REPORT("____ (i=1) ____\n" PY("", 3, "assert ok", "AssertionError")),
		 REPORT("____ (i=2) ____\n" PY("", 3, "assert ok", "AssertionError"))},
		{"a child's error",
		 {.report = HELPER("run()"), .output = PY("", 1, "a()", "KeyError: a")},
		 {.report = HELPER("run()"), .output = PY("", 1, "b()", "OSError: b")}},
		{"the kernel", FENCE(KERNEL_ASSERT("pick", 1), 710),
		 FENCE(KERNEL_ASSERT("drop", 1), 710)},
		{"where it crashed", CRASH(STACK(SEGFAULT, 4, "walk")),
		 CRASH(STACK(SEGFAULT, 4, "parse"))},
		{"where it hangs", HANG(STACK("", 4, "spin")), HANG(STACK("", 4, "wait"))},
		{"another segment's error", REPORT(SEGMENTS("bad merge", "no vector")),
		 REPORT(SEGMENTS("bad merge", "bad merge"))},
		{"an extra inner test", OPAQUE(INNER("A.x", "f(1)") INNER("A.y", "f(1)")),
		 OPAQUE(INNER("A.x", "f(1)"))},
		{"another inner test", OPAQUE(INNER("A.y", "f(1)")), OPAQUE(INNER("A.x", "f(1)"))},
		{"another numbered case", OPAQUE("FAIL: case 2\n"), OPAQUE("FAIL: case 1\n")},
		{"an extra complaint", OPAQUE("FAIL: blur\nthe sharpen step failed\n"),
		 OPAQUE("FAIL: blur\n")},
	};

	check_pairs(pairs, COUNT_OF(pairs), false);
}

static void too_little_is_vague(void **state)
{
	static const struct sample samples[] = {
		{0},
		OPAQUE(""),
		OPAQUE("starting\n"),
		OPAQUE("FAILED\n"),
		OPAQUE("error: 2 tests failed\n"),
		OPAQUE("1/1 Test #1: scan ....***Failed    0.01 sec\n"),
		OPAQUE(INNER("A.x", "f(1)") "[  FAILED  ] A.silent (1 ms)\n"),
		{.output = INNER("A.x", "f(1)"), .opaque = true, .truncated = true},
		CRASH(""),
		CRASH("Segmentation fault (core dumped)\n"),
		{.report = EQUAL(5, "f(1)", "3"), .ending = ENDING_CRASHED, .status = SIGSEGV},
		{.ending = ENDING_CRASHED},
		HANG("culprit: hang: the GPU is idle\n"),
		FENCE("", 700),
		REPORT("a.cc:3: Failure\nFailed\n"),
		{.report = "exit status 1", .opaque = true},
		REPORT("exit status 1"),
		REPORT("Test failed"),
		REPORT(PY("", 3, "raise RuntimeError", "RuntimeError")),
	};

	for (size_t i = 0; i < COUNT_OF(samples); i++) {
		struct cause *cause = cause_of(samples[i]);

		if (!cause->vague || !cause->kind || !cause->marks.len || !*cause->message)
			fail_msg("sample %zu: %s", i, cause->message);
		cause_free(cause);
	}
}

static void too_many_failures_are_vague(void **state)
{
	struct buf output = {0};
	struct cause *cause;

	for (int i = 0; i < 1500; i++)
		buf_printf(&output, INNER("A.t%d", "f()"), i, i);
	cause = cause_of((struct sample)OPAQUE(output.data));
	assert_true(cause->vague);
	cause_free(cause);
	buf_release(&output);
}

static void the_best_evidence_gives_the_kind(void **state)
{
	static const struct {
		struct sample sample;
		enum cause_kind kind;
		const char *message;
	} cases[] = {
		{FENCE("", 700), KIND_ILLEGAL_ACCESS, "an illegal memory access"},
		{REPORT("a.cc:3: Failure\nFailed\nCUDA error: misaligned address\n"),
		 KIND_ILLEGAL_ACCESS, "misaligned"},
		{REPORT("a.cc:3: Failure\nExpected equality of these values:\n  cudaMalloc(&p, "
			"n)\n    Which is: 2\n  cudaSuccess\n    Which is: 0\n"),
		 KIND_GPU_OOM, "out of memory"},
		{{.report = "exit status 1",
		  .output = "ValueError: the real one\n",
		  .opaque = true},
		 KIND_EXCEPTION,
		 "the real one"},
		{{.report = "ended with exit status 1 before it listed its tests",
		  .output = "Fatal Python error: bad seed\n"},
		 KIND_HOST_CRASH,
		 "bad seed"},
		{{.report = "a.cc:3: Failure\nFailed\nCUDA error: misaligned address\n",
		  .output = "[  FAILED  ] A.x (0 ms)\n"},
		 KIND_ILLEGAL_ACCESS,
		 "misaligned"},
		{FENCE("", 12345), KIND_GPU_ERROR, "12345"},
		{{.report = EQUAL(5, "sum", "3"), .gpu_error = 715},
		 KIND_ILLEGAL_INSTRUCTION,
		 "illegal instruction"},
		{{.report = EQUAL(5, "sum", "3"), .output = KERNEL_ASSERT("child", 1)},
		 KIND_ASSERTION,
		 "values: sum, 4"},
		{{.report = EQUAL(5, "sum", "3"), .output = "========= Barrier error detected.\n"},
		 KIND_RACE,
		 "Barrier"},
		{{.report = PY("", 3, "mm()",
			       "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"),
		  .output = KERNEL_ASSERT("pick", 1)},
		 KIND_DEVICE_ASSERT,
		 "i < n"},
		{{.report = PY("", 3, "go()", "KeyError: 3"),
		  .output = PY("", 1, "a()", "RuntimeError: CUDA error: misaligned address")},
		 KIND_EXCEPTION,
		 "KeyError: 3"},
		{REPORT("unknown file: Failure\nC++ exception with description \"std::bad_alloc\" "
			"thrown in the test body.\n"),
		 KIND_HOST_OOM, "bad_alloc"},
		{{.ending = ENDING_CRASHED},
		 KIND_HOST_CRASH,
		 "middle of the test, with exit status 0"},
		{{.ending = ENDING_CRASHED, .outside_tests = true},
		 KIND_HOST_CRASH,
		 "the process ended with exit status 0"},
		{{.ending = ENDING_CRASHED, .status = SIGKILL}, KIND_HOST_OOM, "OOM"},
		{CRASH(PY("", 1, "a()", "KeyError: handled")), KIND_HOST_CRASH, "SIGSEGV"},
		{{.output = "Fatal Python error: Aborted\nculprit: GPU core dump of process "
			    "8:\nCUDA Exception: Warp Illegal Address\n",
		  .ending = ENDING_CRASHED,
		  .status = SIGABRT},
		 KIND_ILLEGAL_ACCESS,
		 "Warp Illegal Address"},
		{HANG("culprit: hang: the GPU is busy (100% in use)\n"), KIND_TIMEOUT,
		 "after 30 s\nthe GPU is busy"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct cause *cause = cause_of(cases[i].sample);

		assert_contains(cause->message, cases[i].message);
		assert_string_equal(cause_kind_names[cause->kind], cause_kind_names[cases[i].kind]);
		cause_free(cause);
	}
}

static void a_device_assert_keeps_the_python_stack(void **state)
{
	struct cause *cause = cause_of((struct sample){
		.report = PY("/src", 40, "rows = table[index]",
			     "RuntimeError: CUDA error: device-side assert triggered"),
		.output = KERNEL_ASSERT("gather", 0),
		.gpu_error = 710,
		.root = "/src"});

	assert_string_equal(cause->kernel, "gather");
	assert_int_equal(cause->line, 10);
	assert_true(cause->sticky && !cause->masked && !cause->vague);
	assert_string_equal(cause->frames.items[0].file, "t.py");
	assert_string_equal(cause->frames.items[0].source, "rows = table[index]");
	cause_free(cause);
}

static struct cause *cause_of_recording(const char *name, struct sample sample)
{
	char *path = xasprintf("%s/gpu/fixtures/%s.log", TESTS_DIR, name);
	struct buf output = {0};
	struct cause *cause;

	assert_int_equal(file_read(path, 1 << 20, &output, NULL), 0);
	sample.output = output.data;
	sample.root = "/src";
	cause = cause_of(sample);
	buf_release(&output);
	free(path);
	return cause;
}

static void recorded_faults_are_located(void **state)
{
	struct cause *race =
		cause_of_recording("gtest-racecheck", (struct sample)REPORT(EQUAL(45, "v", "9")));
	struct cause *dump = cause_of_recording(
		"gtest-dump", (struct sample){.ending = ENDING_CRASHED, .status = SIGABRT});
	struct cause *probe = cause_of_recording("gtest-probe", (struct sample)FENCE(NULL, 700));

	assert_true(race->kind == KIND_RACE && race->line == 14 && race->other_line == 16);
	assert_true(dump->kind == KIND_ILLEGAL_ACCESS && dump->line == 9 && !dump->vague);
	assert_string_equal(dump->file, "faults_test.cu");
	assert_string_equal(dump->thread, "0,0,0");
	assert_string_equal(probe->kernel, "far_store");
	assert_true(probe->line == 52 && !probe->vague);
	cause_free(race);
	cause_free(dump);
	cause_free(probe);
}

static void a_sanitizers_python_frames_are_folded(void **state)
{
	struct cause *cause = cause_of_recording("triton-memcheck", (struct sample){0});

	assert_string_equal(frames_first_of_user(cause, FRAME_PYTHON)->function,
			    "test_reads_one_past_the_end");
	cause_free(cause);
}

static void a_hang_names_the_running_kernel(void **state)
{
	struct cause *cause = cause_of(
		(struct sample)HANG("culprit: hang: process 7 (t): running\n#0  "
				    "spin[abi:v1]<<<(1,1,1),(1,1,1)>>> () at /x/t.cu:14\n"
				    "Thread 1 (Thread 0x7f (LWP 7) \"t\"):\n#0  0x01 in "
				    "cuCtxSynchronize () from /lib64/libcuda.so.1\n"
				    "#1  0x02 in Slow_Test::TestBody() () at /x/t.cu:50\n"));

	assert_string_equal(cause->kernel, "spin");
	assert_int_equal(cause->line, 14);
	assert_int_equal(frames_first_on_host(cause)->line, 50);
	cause_free(cause);
}

static void a_hang_in_python_is_placed_on_the_python_line(void **state)
{
	struct cause *cause = cause_of((struct sample)HANG(
		STACK("", 4, "wait") "Thread 1 (Thread 0x7f (LWP 7) \"python\"):\n#0  0x01 in "
				     "pysleep (t=1) at ../Modules/timemodule.c:2159\n"));

	assert_int_equal(cause->line, 4);
	assert_null(strstr(cause->marks.items[0].signature, "pysleep"));
	cause_free(cause);
}

static void the_rank_that_failed_is_named_in_a_hang(void **state)
{
	struct cause *cause = cause_of((struct sample)HANG(
		"[rank2]: Traceback (most recent call last):\n[rank2]: KeyError: 'x'\n" STACK(
			"", 4, "wait")));

	assert_int_equal(cause->kind, KIND_TIMEOUT);
	assert_string_equal(cause->rank, "2");
	assert_contains(cause->message, "KeyError: 'x'");
	cause_free(cause);
}

static void secrets_reach_no_field(void **state)
{
	struct buf json = {0};
	struct cause *cause;

	secrets_add("hunter-42-secret");
	cause = cause_of((struct sample)REPORT(
		PY("", 3, "log_in('hunter-42-secret')", "OSError: hunter-42-secret \xff")));
	secrets_forget();
	shape_write(&cause_shape, cause, &json);
	assert_null(strstr(json.data, "hunter"));
	assert_contains(cause->message, "***");
	cause_free(cause);
	buf_release(&json);
}

static void findings_and_skips_are_recognised(void **state)
{
	assert_true(output_has_sanitizer_finding(
		stacks, span_of("========= Invalid __global__ read of size 4 bytes\n")));
	assert_false(output_has_sanitizer_finding(
		stacks, span_of("========= Program hit cudaErrorInvalidValue (error 1)\n"
				"========= ERROR SUMMARY: 0 errors\n")));
	assert_true(skipped_for_memory(stacks, span_of("Insufficient cuda:0 memory")));
	assert_false(skipped_for_memory(stacks, span_of("needs 2 GPUs")));
	assert_false(skipped_for_memory(stacks, span_of("requires unified memory support")));
}

static struct cause *cause_of_program(const char *output)
{
	struct failure failure = {.ending = ENDING_FAILED,
				  .wait_status = 1 << 8,
				  .output = span_of(output),
				  .opaque = true};

	return failure_cause(stacks, &failure);
}

static bool program_is_excused(const char *here, const char *trunk)
{
	struct cause *ours = cause_of_program(here), *theirs = cause_of_program(trunk);
	bool excused = cause_excused_by(ours, theirs);

	cause_free(ours);
	cause_free(theirs);
	return excused;
}

static void a_likely_reason_is_shown_and_never_compared(void **state)
{
	static const char guessed[] = "cannot reach the mirror\nstopping\n";
	static const char shell[] = "run.sh: line 3: lsgpu: command not found\nstopping\n";
	struct cause *cause = cause_of_program(guessed);

	assert_string_equal(cause->display.detail,
			    "a guess at the reason: cannot reach the mirror");
	assert_true(cause->vague);
	assert_false(program_is_excused(guessed, guessed));
	assert_false(program_is_excused(shell, shell));
	cause_free(cause);
}

#define LABELLED(label)                                                                            \
	label "a.cc:3: Failure\n" label "Value of: ok\n" label "  Actual: false\n" label "\n"
#define CMAKE_ERROR(text) "CMake Error at CMakeLists.txt:3 (message):\n  " text "\n"

static void what_is_learnt_or_continued_tells_failures_apart(void **state)
{
	assert_true(
		program_is_excused(LABELLED("10:11:12  cuda | "), LABELLED("23:00:59  cuda | ")));
	assert_false(program_is_excused(LABELLED("cuda | "), LABELLED("rocm | ")));
	assert_false(program_is_excused(LABELLED("[shard 1] "), LABELLED("[shard 2] ")));
	assert_true(program_is_excused(CMAKE_ERROR("no toolkit"), CMAKE_ERROR("no toolkit")));
	assert_false(program_is_excused(CMAKE_ERROR("no toolkit"), CMAKE_ERROR("old compiler")));
}

#define TEN(line) line line line line line line line line line line
#define LIST(head, same, last) head TEN(same) TEN(same) TEN(same) TEN(same) last last last
#define RAISED(message) PY("", 3, "go()", "ValueError: " message)
#define UNDER_COLON(name) LIST(RAISED("wrong:"), "[base] is wrong\n", "[" name "] is wrong\n")
#define INDENTED(name) LIST(RAISED("wrong"), "  [base] is wrong\n", "  [base] " name "\n")
#define UNDER_CHECK(name) LIST("a.cc:3: Failure\n", "base | is wrong\n", name " | is wrong\n")
#define BOTH(macro)                                                                                \
	{                                                                                          \
#macro, OPAQUE(macro("conv")), OPAQUE(macro("pool"))                               \
	}
#define AFTER_CLOCK(name) LABELLED("10:11:12.1234 " name " ")
#define GLIBC(name) "t: a.c:3: int " name "(int): Assertion `ok' failed.\n"
#define BSD(name) "Assertion failed: (ok), function " name ", file a.c, line 3.\n"
#define JULIA(name) name ": Test Failed at t.jl:3\n  Expression: ok\n"
#define JULIA_ERROR(name) name ": Error During Test at t.jl:3\n  BoundsError: too far\n"

static void no_word_that_tells_failures_apart_is_dropped(void **state)
{
	static const struct pair pairs[] = {
		BOTH(UNDER_COLON),
		BOTH(INDENTED),
		BOTH(UNDER_CHECK),
		BOTH(AFTER_CLOCK),
		BOTH(GLIBC),
		BOTH(BSD),
		BOTH(JULIA),
		BOTH(JULIA_ERROR),
		{"a size", OPAQUE(LABELLED("[size=16384] ")), OPAQUE(LABELLED("[size=65536] "))}};

	check_pairs(pairs, COUNT_OF(pairs), false);
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		assert_true(program_is_excused(pairs[i].here.output, pairs[i].here.output));
	assert_true(program_is_excused(LABELLED("Dec 30 10:11:12 box t[81234]: "),
				       LABELLED("Dec 31 23:00:59 box t[90417]: ")));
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
		cmocka_unit_test(the_same_failure_is_excused),
		cmocka_unit_test(a_failed_check_does_not_account_for_a_death_after_it),
		cmocka_unit_test(another_failure_is_not_excused),
		cmocka_unit_test(too_little_is_vague),
		cmocka_unit_test(a_likely_reason_is_shown_and_never_compared),
		cmocka_unit_test(what_is_learnt_or_continued_tells_failures_apart),
		cmocka_unit_test(no_word_that_tells_failures_apart_is_dropped),
		cmocka_unit_test(too_many_failures_are_vague),
		cmocka_unit_test(the_best_evidence_gives_the_kind),
		cmocka_unit_test(a_device_assert_keeps_the_python_stack),
		cmocka_unit_test(recorded_faults_are_located),
		cmocka_unit_test(the_rank_that_failed_is_named_in_a_hang),
		cmocka_unit_test(a_sanitizers_python_frames_are_folded),
		cmocka_unit_test(a_hang_names_the_running_kernel),
		cmocka_unit_test(a_hang_in_python_is_placed_on_the_python_line),
		cmocka_unit_test(secrets_reach_no_field),
		cmocka_unit_test(findings_and_skips_are_recognised),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
