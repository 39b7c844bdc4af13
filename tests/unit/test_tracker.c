/* Who is blamed when a process ends, from its events alone. */
#include "support/unit.h"
#include "worker/tracker.h"

#include <signal.h>

struct scene {
	struct host host;
	struct config config;
	struct suite_config suite_config;
	struct framework framework;
	struct suite_spec spec;
	struct target target;
	struct process process;
	struct tracker tracker;
	struct buf told;
};

/* A first pass of three tests, with `ranks` above 0 under a launcher. */
static struct scene *begin(int ranks)
{
	struct scene *scene = xcalloc(1, sizeof(*scene));
	struct order order = {ORDER_RUN, .suite = &scene->spec, .reports_entries = true};

	assert_int_equal(stacks_load(&scene->host.options.stacks, NULL, NULL), 0);
	scene->framework.fed = true;
	scene->spec =
		(struct suite_spec){0, &scene->suite_config, &scene->config, &scene->framework};
	scene->target = (struct target){&scene->host, &scene->spec, .launcher.ranks = ranks,
					.tests = {&scene->spec, .launched = ranks > 0}};
	for (int test = 0; test < 3; test++) {
		listing_add(&scene->target.tests.listing,
			    (struct listed_test){xasprintf("t%d", test)});
		VEC_PUSH(&order.tests, test);
	}
	tracker_init(&scene->tracker, &scene->target, order);
	scene->tracker.process = &scene->process;
	tracker_hear(&scene->tracker, &(struct event){EVENT_HELLO});
	return scene;
}

static void hear(struct scene *scene, enum event_type type, int rank, int test)
{
	tracker_hear(&scene->tracker,
		     &(struct event){type, rank, test, ENDING_PASSED, .gpu_error = 700});
}

static void pass(struct scene *scene, int test)
{
	hear(scene, EVENT_START, 0, test);
	hear(scene, EVENT_END, 0, test);
}

static void describe(struct buf *out, const struct news *news)
{
	enum ending ending = attempt_ending(&news->attempt);

	if (news->type == NEWS_ENTRY)
		buf_printf(out, "process %s after %zu%s; ", ending_names[ending], news->reached,
			   news->suspects.len ? " unless owned" : "");
	else if (news->type == NEWS_ATTEMPT_ENDED && news->doubt)
		buf_printf(out, "t%d again; ", news->test);
	else if (news->type == NEWS_ATTEMPT_ENDED && ending != news->attempt.seen)
		buf_printf(out, "t%d %s, seen %s; ", news->test, ending_names[ending],
			   ending_names[news->attempt.seen]);
	else if (news->type == NEWS_ATTEMPT_ENDED)
		buf_printf(out, "t%d %s; ", news->test, ending_names[ending]);
}

static void assert_ends(struct scene *scene, int wait_status, const char *expected)
{
	scene->process.ended = true;
	scene->process.wait_status = wait_status;
	tracker_finish(&scene->tracker);
	VEC_EACH (news, &scene->tracker.news)
		describe(&scene->told, news);
	assert_string_equal(buf_string(&scene->told), expected);
	tracker_release(&scene->tracker);
	listing_release(&scene->target.tests.listing);
	stacks_free(scene->host.options.stacks);
	buf_release(&scene->told);
	free(scene);
}

static void a_crash_in_a_test_is_that_tests(void **state)
{
	struct scene *scene = begin(0);

	pass(scene, 0);
	hear(scene, EVENT_START, 0, 1);
	assert_ends(scene, SIGSEGV, "t0 passed; t1 crashed; ");
}

static void a_crash_between_tests_is_no_tests(void **state)
{
	struct scene *scene = begin(0);

	pass(scene, 0);
	assert_ends(scene, SIGSEGV, "t0 passed; process crashed after 2; ");
}

static void a_crash_after_the_framework_is_done_still_counts(void **state)
{
	struct scene *scene = begin(0);

	for (int test = 0; test < 3; test++)
		pass(scene, test);
	hear(scene, EVENT_DONE, 0, 0);
	assert_ends(scene, SIGABRT, "t0 passed; t1 passed; t2 passed; process crashed after 3; ");
}

static void a_gpu_fault_keeps_the_ending_that_was_seen(void **state)
{
	struct scene *scene = begin(0);

	hear(scene, EVENT_START, 0, 0);
	hear(scene, EVENT_FAULT, 0, 0);
	hear(scene, EVENT_END, 0, 0);
	pass(scene, 1);
	assert_ends(scene, 0, "t0 gpu-fault, seen passed; ");
}

static void a_test_is_not_blamed_for_its_servers_death(void **state)
{
	struct scene *scene = begin(0);

	hear(scene, EVENT_START, 0, 0);
	scene->process.lost_parent = true;
	assert_ends(scene, SIGKILL, "t0 again; ");
}

static void ranks_in_different_tests_leave_the_blame_open(void **state)
{
	struct scene *scene = begin(2);

	pass(scene, 0);
	hear(scene, EVENT_START, 1, 0);
	hear(scene, EVENT_START, 0, 1);
	assert_ends(scene, SIGSEGV, "process crashed after 3 unless owned; t0 again; t1 again; ");
}

static void what_follows_a_timeout_does_not_count(void **state)
{
	struct scene *scene = begin(0);

	hear(scene, EVENT_START, 0, 0);
	tracker_time_out(&scene->tracker);
	hear(scene, EVENT_END, 0, 0);
	scene->process.stopped = true;
	assert_ends(scene, SIGTERM, "t0 timed-out; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_crash_in_a_test_is_that_tests),
		cmocka_unit_test(a_crash_between_tests_is_no_tests),
		cmocka_unit_test(a_crash_after_the_framework_is_done_still_counts),
		cmocka_unit_test(a_gpu_fault_keeps_the_ending_that_was_seen),
		cmocka_unit_test(a_test_is_not_blamed_for_its_servers_death),
		cmocka_unit_test(ranks_in_different_tests_leave_the_blame_open),
		cmocka_unit_test(what_follows_a_timeout_does_not_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
