#include "support/unit.h"

#include "base/secrets.h"
#include "report/markdown_text.h"
#include "report/progress.h"
#include "report/reproduce.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void expect_sentence(const char *raw, const char *markdown)
{
	struct buf out = {0};

	markdown_sentence(&out, raw);
	assert_string_equal(out.data, markdown);
	buf_release(&out);
}

static void only_plain_words_stay_outside_code(void **state)
{
	const char *plain =
		"failed 9 of 30 runs here (30%), 0 of 1,050 on trunk's out-of-date base.";

	expect_sentence(plain, plain);
	expect_sentence("ask @dev, see #1: f(x) (a/b)", "ask `@dev`, see `#1`: `f(x)` (`a/b`)");
	expect_sentence("www.x.org GH-1 :tada: deadbeef", "`www.x.org` `GH-1` `:tada`: `deadbeef`");
	expect_sentence("run `git fetch`, then a`b\n/merge",
			"run `git fetch`, then `` a`b `` `/merge`");
	expect_sentence("`a``@dev`", "``` `a``@dev` ```");
}

static void a_block_cannot_be_closed_from_inside(void **state)
{
	struct buf out = {0};

	markdown_block(&out, "text", span_of("a\n```\n/merge"));
	assert_string_equal(out.data, "````text\na\n ```\n /merge\n````\n");
	buf_release(&out);
}

static int make_run(void **state)
{
	struct run *run = xcalloc(1, sizeof(*run));
	struct test *test;

	run->facts.revision.root = xstrdup("/ci/work");
	VEC_PUSH(&run->suites, (struct suite){.name = xstrdup("unit"), .timeout = 30});
	strvec_push(&run->suites.items[0].command, "/ci/work/build/unit");
	run_add_test(run, (struct test){.name = xstrdup("A.first")});
	test = run_add_test(run, (struct test){.name = xstrdup("A.second")});
	test->judgement = xcalloc(1, sizeof(*test->judgement));
	test->judgement->verdict = VERDICT_NEW;
	test->judgement->cause = xcalloc(1, sizeof(struct cause));
	*state = run;
	return 0;
}

static int free_run(void **state)
{
	run_free(*state);
	secrets_forget();
	return 0;
}

static void expect_command(const struct run *run, const char *command)
{
	struct commands commands = reproduce_commands(run, run->tests.items[1]);

	assert_string_equal(commands_best(&commands), command);
	commands_release(&commands);
}

static void paths_become_relative_to_the_suite(void **state)
{
	struct run *run = *state;
	struct suite *suite = &run->suites.items[0];

	expect_command(run, "culprit repro --test=A.second -- ./build/unit");
	suite->directory = xstrdup("build/gpu");
	strvec_push_each(&suite->command, "--data=/ci/work/build/gpu/x", "/ci/work", "/ci/worker",
			 "/x/ci/work");
	strvec_push_each(&suite->env, "P=/ci/work/src:/ci/work/build/gpu", "MY_TOKEN=1",
			 "CUDA_VISIBLE_DEVICES=3");
	expect_command(run, "culprit repro --test=A.second --dir build/gpu --env P=../../src:. -- "
			    "../unit --data=./x ../.. /ci/worker /x/ci/work");
}

static void the_command_holds_what_the_failure_needs(void **state)
{
	struct run *run = *state;
	struct judgement *judgement = run->tests.items[1]->judgement;

	strvec_push(&run->facts.seeds, "SEED=7");
	run->facts.method.tool = TOOL_MEMCHECK;
	VEC_PUSH(&judgement->after, 0);
	judgement->method.switches = SWITCH_NO_CACHE;
	judgement->cause->kind = KIND_TIMEOUT;
	judgement->here = (struct tally){3, 30};
	expect_command(run,
		       "culprit repro --test=A.second --env SEED=7 --after=A.first --timeout 30 "
		       "--cold-cache --sanitize memcheck --repeat 40 -- ./build/unit");
}

static void what_cannot_be_shown_is_read_from_the_results(void **state)
{
	const char *short_form = "culprit repro --test=A.second --from culprit-out";
	struct run *run = *state;
	char **word = &run->suites.items[0].command.items[0];

	string_replace(word, xstrdup("two\nlines"));
	expect_command(run, short_form);
	string_replace(word, xasprintf("%2000d", 1));
	expect_command(run, short_form);
	secrets_add("hunter22");
	string_replace(word, xstrdup("--password=hunter22"));
	expect_command(run, short_form);
}

static void the_own_command_is_followed_only_where_it_may_not_do(void **state)
{
	struct run *run = *state;
	struct attempt attempt = {.test = 1, .seen = ENDING_FAILED};
	struct reproduction *known = xcalloc(1, sizeof(*known));
	struct commands commands;

	strvec_push(&run->facts.seeds, "UNUSED_SEED=7");
	strvec_push_each(&known->words, "/ci/work/build/unit", "--gtest_filter=A.second");
	strvec_push_each(&known->settings, "LONG", "DEV=C L", "$(odd)=1", "CULPRIT_CALL=1");
	attempt_details(&attempt)->reproduction = known;
	run_add_attempt(run, attempt);
	expect_command(run, "DEV='C L' LONG=\"$LONG\" ./build/unit --gtest_filter=A.second");
	run->tests.items[1]->judgement->method.switches = SWITCH_NO_CACHE;
	commands = reproduce_commands(run, run->tests.items[1]);
	assert_string_equal(commands.addition, "If that passes, run it with empty caches");
	assert_string_equal(commands.repro, "culprit repro --test=A.second --env CULPRIT_CALL=1 "
					    "--env DEV='C L' --cold-cache -- ./build/unit");
	commands_release(&commands);
}

static void a_log_gets_plain_lines_for_first_failures(void **state)
{
	struct run *run = *state;
	char *text;
	size_t len;
	FILE *stream = open_memstream(&text, &len);
	struct progress *progress = progress_new(stream, false);

	progress_update(progress, &(struct progress_state){.activity = "running", .total = 2});
	progress_attempt(progress, run, &(struct attempt){.ending = ENDING_PASSED});
	progress_attempt(progress, run,
			 &(struct attempt){.ending = ENDING_FAILED, .displaced = true});
	progress_attempt(progress, run,
			 &(struct attempt){.test = 1, .ending = ENDING_GPU_FAULT, .duration = 2});
	progress_say(progress, "%s", "::error::x\033[2J ##[group]");
	progress_free(progress);
	fclose(stream);
	assert_string_equal(text, "GPU FAULT A.second (2.0 s)\n: :error::x # #[group]\n");
	free(text);
}

static char *shown_on_terminal(const struct run *run)
{
	char *text = xcalloc(1, 1000);
	struct progress *progress;
	int theirs = posix_openpt(O_RDWR | O_NOCTTY);
	FILE *stream;
	ssize_t got;

	assert_int_equal(unlockpt(theirs), 0);
	assert_int_equal(ioctl(theirs, TIOCSWINSZ, &(struct winsize){.ws_col = 24}), 0);
	stream = fdopen(open(ptsname(theirs), O_WRONLY | O_NOCTTY), "w");
	progress = progress_new(stream, false);
	progress_attempt(progress, run, &(struct attempt){.ending = ENDING_FAILED});
	progress_update(progress, &(struct progress_state){"running", 1, 2, 1, 8, NULL, 0});
	progress_free(progress);
	fclose(stream);
	for (size_t len = 0; (got = read(theirs, text + len, 999 - len)) > 0;)
		len += (size_t)got;
	close(theirs);
	return text;
}

static void a_terminal_gets_a_live_line_that_fits_and_is_cleared(void **state)
{
	char *text;

	setenv("TERM", "xterm", 1);
	unsetenv("NO_COLOR");
	text = shown_on_terminal(*state);
	assert_contains(text, "\033[31mFAIL\033[0m");
	assert_true(string_ends(text, "] running: 1/2, 1 \033[K\r\033[K"));
	free(text);
	setenv("NO_COLOR", "1", 1);
	text = shown_on_terminal(*state);
	assert_true(string_starts(text, "FAIL      A.first"));
	free(text);
}

#define TEST_WITH_RUN(test) cmocka_unit_test_setup_teardown(test, make_run, free_run)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_plain_words_stay_outside_code),
		cmocka_unit_test(a_block_cannot_be_closed_from_inside),
		TEST_WITH_RUN(paths_become_relative_to_the_suite),
		TEST_WITH_RUN(the_command_holds_what_the_failure_needs),
		TEST_WITH_RUN(what_cannot_be_shown_is_read_from_the_results),
		TEST_WITH_RUN(the_own_command_is_followed_only_where_it_may_not_do),
		TEST_WITH_RUN(a_log_gets_plain_lines_for_first_failures),
		TEST_WITH_RUN(a_terminal_gets_a_live_line_that_fits_and_is_cleared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
