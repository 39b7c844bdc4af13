#include "support/fake_executor.h"

#include "support/stage.h"
#include "support/unit.h"
#include "verdict/judge.h"

#include <math.h>

#define STEP_SECONDS 0.01

void fake_init(struct fake *fake, int tests, int jobs, bool fed)
{
	*fake = (struct fake){.test_seconds = 0.1,
			      .build_seconds = 1,
			      .cpus = 4,
			      .run = xcalloc(1, sizeof(*fake->run)),
			      .options.live_trunk = true,
			      .options.has_build = true,
			      .suite_config.name = "unit",
			      .framework.fed = fed,
			      .devices.known = true};
	fake->spec = (struct suite_spec){
		0,           &fake->suite_config, &fake->config, &fake->framework, .timeout = 60,
		.jobs = jobs};
	fake->listed.spec = &fake->spec;
	for (int i = 0; i < tests; i++)
		listing_add(&fake->listed.listing, (struct listed_test){xasprintf("t%d", i)});
	listed_count_occurrences(&fake->listed);
	fake->run->facts.revision.base = xstrdup("base");
	VEC_PUSH(&fake->run->suites,
		 (struct suite){xstrdup("unit"), xstrdup("fake"), .listed = tests});
}

void fake_give_gpus(struct fake *fake, int count)
{
	for (int i = 0; i < count; i++)
		VEC_PUSH(&fake->devices.gpus,
			 (struct gpu){xasprintf("gpu%d", i), .health = GPU_HEALTHY});
	fake->suite_config.gpus = 1;
}

bool fake_chance(struct fake *fake, double probability)
{
	struct stage stage = {.random = fake->random};
	bool happens = stage_chance(&stage, probability);

	fake->random = stage.random;
	return happens;
}

static void tell(struct fake *fake, struct news news)
{
	news.at = fake->now;
	plan_hear(fake->plan, &news);
	news_release(&news);
}

static void drop_plan(struct fake *fake)
{
	VEC_EACH (task, &fake->tasks)
		order_release(&task->order);
	VEC_RELEASE(&fake->tasks);
	plan_free(fake->plan);
}

void fake_begin(struct fake *fake)
{
	drop_plan(fake);
	run_reopen(fake->run);
	fake->now = 0;
	fake->plan = plan_new(fake->run, &fake->options);
	tell(fake, (struct news){NEWS_SUITE_FOUND, .suite = &fake->spec});
	tell(fake, (struct news){NEWS_GPUS_CHECKED, .devices = &fake->devices});
}

void fake_release(struct fake *fake)
{
	drop_plan(fake);
	run_free(fake->run);
	listing_release(&fake->listed.listing);
	free(fake->listed.occurrences);
	VEC_EACH (gpu, &fake->devices.gpus)
		free(gpu->id);
	VEC_RELEASE(&fake->devices.gpus);
}

static void answer_earlier(struct fake *fake, const struct order *order)
{
	VEC_EACH (task, &fake->tasks) {
		if (task->order.id != order->id)
			continue;
		assert_true(order->type == ORDER_CANCEL || task->wanting);
		task->over |= !order->tests.len;
		task->wanting = false;
		task->due = fake->now + STEP_SECONDS;
		VEC_EACH (test, &order->tests)
			VEC_PUSH(&task->order.tests, *test);
	}
}

static void start(struct fake *fake, struct order order)
{
	int at_once = 1;

	fake->orders[order.type]++;
	if (order.type == ORDER_FEED || order.type == ORDER_CANCEL)
		answer_earlier(fake, &order);
	if (order.type == ORDER_CHECK_GPUS)
		VEC_EACH (gpu, &order.gpus)
			if (fake->broken_gpus & 1U << *gpu)
				fake->devices.gpus.items[*gpu].health = GPU_BAD;
	if (order.type > ORDER_END_SERVERS) {
		order_release(&order);
		return;
	}
	VEC_EACH (task, &fake->tasks) {
		at_once++;
		fake->runs_during_build +=
			order.type == ORDER_RUN && task->order.type == ORDER_BUILD;
	}
	VEC_EACH (gpu, &order.gpus)
		assert_int_not_equal(fake->devices.gpus.items[*gpu].health, GPU_BAD);
	fake->most_at_once = MAX(fake->most_at_once, at_once);
	VEC_PUSH(&fake->tasks,
		 (struct fake_task){order, .due = fake->now + (order.type == ORDER_BUILD
								       ? fake->build_seconds
								       : STEP_SECONDS)});
}

static struct selection select_all(struct fake *fake)
{
	size_t count = fake->listed.listing.tests.len;
	struct selection selection = {xcalloc(count, sizeof(int)),
				      xcalloc(count, sizeof(struct queue_item))};

	for (int listed = 0; (size_t)listed < count; listed++) {
		const char *name = fake->listed.listing.tests.items[listed].name;
		const struct test *known = NULL;

		VEC_EACH (test, &fake->run->tests)
			known = string_equals((*test)->name, name) ? *test : known;
		selection.test_of[listed] =
			(known ? known
			       : run_add_test(fake->run, (struct test){.name = xstrdup(name)}))
				->id;
		selection.items[listed] = (struct queue_item){listed_needs(&fake->listed, listed),
							      .state = QUEUE_PENDING};
	}
	return selection;
}

static void tell_attempt(struct fake *fake, const struct fake_task *task, int test,
			 struct attempt attempt, enum doubt doubt)
{
	attempt.process = task->order.process;
	attempt.conditions.start = task->order.conditions.start;
	attempt.duration = fake->test_seconds;
	attempt.started = fake->now - attempt.duration;
	if (task->order.conditions.tree != TREE_CHANGE)
		attempt_details(&attempt)->inputs.watched = true;
	attempt.note = doubt == DOUBT_UNCLEAR ? xstrdup("unclear") : NULL;
	tell(fake, (struct news){NEWS_ATTEMPT_ENDED, task->order.id, .test = test,
				 .attempt = attempt, .doubt = doubt});
}

static void finish(struct fake *fake, struct fake_task *ended)
{
	struct fake_task task = *ended;
	struct news news = {NEWS_ORDER_DONE, task.order.id,
			    .barren = task.order.type == ORDER_RUN && !task.next &&
				      task.order.tests.len};
	bool change = task.order.conditions.tree == TREE_CHANGE;

	*ended = fake->tasks.items[--fake->tasks.len];
	if (task.order.type == ORDER_RUN && !order_counts_each(&task.order) &&
	    (task.next < task.order.tests.len || task.order.goal == GOAL_ENTRY))
		tell_attempt(fake, &task, UNLISTED, (struct attempt){.seen = ENDING_UNUSABLE},
			     DOUBT_NONE);
	if (task.order.type <= ORDER_LIST &&
	    (task.over || (!change && fake_chance(fake, fake->mishap)))) {
		news.problem = xstrdup("it broke");
		news.error_kind = ERR_SYSTEM;
	} else if (task.order.type == ORDER_LIST) {
		fake->listings_with_spare += task.order.wants_spare;
		news.tests = &fake->listed;
		news.selection = change ? select_all(fake) : news.selection;
	}
	tell(fake, news);
	order_release(&task.order);
}

static void end_test(struct fake *fake, struct fake_task *task)
{
	int test = task->order.tests.items[task->next++];
	struct fate fate = fake->script(fake, &task->order, test);
	struct attempt attempt = {.seen = fate.doubt == DOUBT_UNCLEAR ? ENDING_UNFINISHED
								      : ENDING_PASSED};

	if (fate.kind) {
		attempt.cause = cause_of(fate.kind, "it failed");
		task->over = cause_is_severe(attempt.cause);
		attempt.seen = task->over ? ENDING_CRASHED : ENDING_FAILED;
	}
	if (fate.hangs) {
		attempt = (struct attempt){.seen = ENDING_TIMED_OUT, .signs = SIGN_CUT_SHORT};
		fake->now += task->order.timeout;
	}
	if (fate.breaks_gpu)
		fake->broken_gpus |= 1U << (task->order.gpus.len ? task->order.gpus.items[0] : 0);
	task->running = false;
	if (order_counts_each(&task->order) || test == order_subject(&task->order))
		tell_attempt(fake, task, test, attempt, fate.doubt);
	else
		attempt_release(&attempt);
}

static void die_between_tests(struct fake *fake, struct fake_task *task)
{
	struct attempt attempt = {.seen = ENDING_CRASHED};

	task->over = true;
	if (!task->order.reports_entries)
		return;
	attempt.cause = cause_of(KIND_HOST_CRASH, "it died");
	tell(fake, (struct news){NEWS_ENTRY, task->order.id, .suite = &fake->spec,
				 .attempt = attempt, .name = xstrdup("(outside any test)"),
				 .scope = SCOPE_PROCESS, .reached = task->next});
}

static void advance(struct fake *fake, struct fake_task *task)
{
	bool has_test = task->next < task->order.tests.len;

	task->due = fake->now + STEP_SECONDS;
	if (task->order.type != ORDER_RUN || task->over ||
	    (!has_test && !(fake->framework.fed && task->order.goal == GOAL_SUITE))) {
		finish(fake, task);
	} else if (task->running) {
		end_test(fake, task);
	} else if (fake_chance(fake, fake->mishap)) {
		die_between_tests(fake, task);
	} else if (has_test) {
		task->running = true;
		task->due = fake->now + fake->test_seconds;
		tell(fake, (struct news){NEWS_TEST_STARTED, task->order.id,
					 .test = task->order.tests.items[task->next]});
	} else {
		task->wanting = true;
		task->due = INFINITY;
		tell(fake, (struct news){NEWS_TEST_WANTED, task->order.id});
	}
}

/* False when there was none to give. */
static bool give_evidence(struct fake *fake)
{
	bool given = false;

	VEC_EACH (test, &fake->run->tests) {
		const struct attempt *first = test_first_attempt(*test);

		if (first && first->cause && !(*test)->evidence) {
			(*test)->evidence = xcalloc(1, sizeof(*(*test)->evidence));
			given = true;
		}
	}
	return given;
}

bool fake_play(struct fake *fake, int steps)
{
	for (; steps > 0; steps--, fake->steps++) {
		struct fake_task *soonest = NULL;
		struct plan_status status;
		struct order order;

		do
			while (plan_next(fake->plan, &(struct capacity){fake->cpus}, fake->now,
					 &order))
				start(fake, order);
		while (give_evidence(fake));
		status = plan_status(fake->plan);
		if (status.finished) {
			assert_int_equal(fake->tasks.len, 0);
			fake->run->end = plan_figures(fake->plan);
			fake->run->ended = true;
			judge_run(fake->run);
			return true;
		}
		VEC_EACH (task, &fake->tasks)
			soonest = !soonest || task->due < soonest->due ? task : soonest;
		/* Otherwise the real loop would wait for ever. */
		assert_true(!isinf(status.wake_at) || (soonest && !isinf(soonest->due)));
		fake->now = MAX(
			fake->now + 1e-6,
			MIN(status.wake_at, MIN(fake->now + 1, soonest ? soonest->due : INFINITY)));
		if (soonest && soonest->due <= fake->now)
			advance(fake, soonest);
	}
	return false;
}

void fake_play_all(struct fake *fake)
{
	fake_begin(fake);
	assert_true(fake_play(fake, 1000000));
}
